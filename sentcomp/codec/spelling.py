"""Any text as an uncased tokenizer's pieces, exactly.

Each piece has a form: the white space before it, and its capitals. What no piece spells is spelt
in UTF-8 bytes, which are numbered after the vocabulary. A symbol is a piece or a byte.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator

from transformers import PreTrainedTokenizerFast

SEPARATORS = (" ", "", "\n", "\r\n")
# On bytes these change only A to Z, so no version of Unicode can alter a stored text.
CASES: tuple[Callable[[bytes], bytes], ...] = (bytes, bytes.capitalize, bytes.upper)

Spelling = list[tuple[int, int]]  # (symbol, form), where form is separator × 3 + case

_CONTINUATION = "##"
_CACHED_WORDS = 2**16
_JOINED = SEPARATORS.index("") * len(CASES)  # the first form with no white space
_SENTENCE_ENDS = (b".", b"?", b"!")
# Ranges in place of \w, whose members grow with each version of Unicode.
_WORD = re.compile(r"( |\r?\n)?([0-9A-Za-z\u00c0-\u1fff]{1,48}|.|\Z)", re.DOTALL)


class Speller:
    """Turns text into symbols and forms, and back."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
        special = set(tokenizer.all_special_ids)
        self.end: int = tokenizer.sep_token_id
        self.first_byte = len(pieces)
        self._bytes: list[bytes] = []
        self._starts: dict[bytes, int] = {}
        self._continuations: dict[bytes, int] = {}
        for symbol, piece in enumerate(pieces):
            spelt = b"" if symbol in special else piece.removeprefix(_CONTINUATION).encode()
            self._bytes.append(spelt)
            if spelt:
                table = self._continuations if piece.startswith(_CONTINUATION) else self._starts
                table[spelt] = symbol
        self._longest = max(map(len, self._bytes))
        self._bytes += [bytes([value]) for value in range(256)]
        self.symbols = len(self._bytes)
        self._spell_word = functools.lru_cache(_CACHED_WORDS)(self._spell_new_word)

    def spell(self, text: str) -> Spelling:
        """The text's symbols and forms. The last is the end symbol, with any trailing separator."""
        return [pair for word in self._words(text) for pair in word]

    def segments(self, text: str, limit: int) -> Iterator[Spelling]:
        """`spell` in runs of at most `limit`, each of which reads as a text of its own."""
        waiting: Spelling = []
        for word in self._words(text):
            waiting += word
            while len(waiting) > limit:
                cut = max(range(limit // 2, limit), key=lambda x: self._merit_of_cut(waiting, x))
                symbol, form = waiting[cut]
                case = form % len(CASES)
                yield [*waiting[:cut], (self.end, form - case)]  # it takes the white space along
                waiting = [(symbol, _JOINED + case), *waiting[cut + 1 :]]
        yield waiting

    def _merit_of_cut(self, spelling: Spelling, place: int) -> tuple[bool, bool, int]:
        """Best is between sentences, then between words, and of those the latest."""
        starts_word = spelling[place][1] not in range(_JOINED, _JOINED + len(CASES))
        ends_sentence = self._bytes[spelling[place - 1][0]] in _SENTENCE_ENDS
        return starts_word, ends_sentence, place

    def _words(self, text: str) -> Iterator[Spelling]:
        for match in _WORD.finditer(text):
            separator, word = match.groups("")
            yield self._spell_word(separator, word)
            if not word:
                return

    def unspell(self, spelling: Iterable[tuple[int, int]]) -> bytes:
        """The UTF-8 that the symbols and forms stand for."""
        parts = []
        for symbol, form in spelling:
            separator, case = divmod(form, len(CASES))
            parts += [SEPARATORS[separator].encode(), CASES[case](self._bytes[symbol])]
        return b"".join(parts)

    def _spell_new_word(self, separator: str, word: str) -> Spelling:
        form = SEPARATORS.index(separator) * len(CASES)
        if not word:
            return [(self.end, form)]
        spelling, data, start = [], word.encode(), 0
        while start < len(data):
            symbol, case = self._longest_piece(data, start)
            spelling.append((symbol, form + case))
            form = _JOINED
            start += len(self._bytes[symbol])
        return spelling

    def _longest_piece(self, data: bytes, start: int) -> tuple[int, int]:
        """WordPiece's greedy match, among the pieces that some case spells exactly."""
        # A capital after a small letter starts a word, as in "McDonald" and "readLine".
        starts_word = not start or (
            data[start - 1 : start].islower() and data[start:][:1].isupper()
        )
        table = self._starts if starts_word else self._continuations
        for end in range(min(len(data), start + self._longest), start, -1):
            wanted = data[start:end]
            if (symbol := table.get(wanted.lower())) is not None:
                for case, apply in enumerate(CASES):
                    if apply(self._bytes[symbol]) == wanted:
                        return symbol, case
        return self.first_byte + data[start], 0
