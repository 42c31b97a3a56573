"""`Phrase`: a query's words in order, as `grep -iwF` finds them, but across any white space."""

import re
from collections.abc import Iterator

from ..text.words import is_unspaced, is_word_character, stem_of, terms

_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+")


def _is_edge(outside: str, inside: str) -> bool:
    """Whether a match may end between two characters. In Chinese, any may start a word."""
    return not is_word_character(outside) or is_unspaced(inside)


class Phrase:
    def __init__(self, query: str) -> None:
        self._pattern = re.compile(r"\s+".join(map(re.escape, query.split())), re.IGNORECASE)

    def spans(self, text: str, start: int = 0) -> Iterator[slice]:
        """Where it is in `text`, from `start` on."""
        while match := self._pattern.search(text, start):
            start, end = match.span()
            before, after = text[max(start - 1, 0) : start], text[end : end + 1]
            if _is_edge(before, text[start]) and _is_edge(after, text[end - 1]):
                yield slice(start, end)
            start += 1


def matched_words(text: str, query: str) -> Iterator[slice]:
    """Where `text` has a word that shares a stem with the query."""
    stems = set(map(stem_of, terms(query)))
    for word in _WORD.finditer(text):
        start, stop = word.span()
        is_one = not any(map(is_unspaced, word[0]))
        for span in (
            [slice(start, stop)] if is_one else (slice(x, x + 1) for x in range(start, stop))
        ):
            if not stems.isdisjoint(map(stem_of, terms(text[span]))):
                yield span
