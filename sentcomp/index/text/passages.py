"""Cutting a document into passages, which join to give it back, and a passage into sentences.

A search does the second, and has no time to import NLTK. So both use a few plain rules. A wrong
cut loses nothing.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources import english
from .words import is_word_character

# In characters. A passage costs about 37 bytes before its text, so it should be long. But a search
# decodes whole passages, and one of over 127 tokens is coded without the help of its signs.
SHORTEST, _USUAL, LONGEST = 200, 320, 520
_SHORTEST_WRAPPED_LINE = 45

_OTHER_STOPS = "。｡！？।॥؟۔։።፧။។"
# White space stays with what is before it, but for a line's indentation.
_BREAK = re.compile(
    rf"""(?P<stop>[.?!…]["'”’)\]*_]{{0,4}}+(?=\s)|[{_OTHER_STOPS}][”’」』）]?)?"""
    r"(?P<line>[^\S\r\n]{0,80}+[\r\n](?:\s*[\r\n])?)?(?(line)|(?(stop)\s*+|(?!)))"
)
_LAST_WORD = re.compile(r"[\w.]*$")
_ABBREVIATIONS = english.LEADING_ABBREVIATIONS | english.ABBREVIATIONS
_LIST_ITEM = re.compile(r"\s*(?:[-*•#>|]|\d+[.)]\s)")

_WRAP, _LINE, _SENTENCE, _PARAGRAPH = range(4)  # kinds of break, weakest first


class Passage(NamedTuple):
    text: str
    start: int  # in its document, in characters
    line: int  # of its first character, from 1


def line_end_of(text: str) -> str:
    """Lines end at a line feed, as they do for grep, unless the text has only carriage returns."""
    return "\r" if "\n" not in text and "\r" in text else "\n"


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    if stop["stop"][0] in _OTHER_STOPS:
        return True
    before = text[max(stop.start() - 12, 0) : stop.start()]
    word = _LAST_WORD.findall(before)[0].lower()
    if not word:
        return True
    is_abbreviation = stop["stop"] == "." and (len(word) == 1 or word in _ABBREVIATIONS)
    return not is_abbreviation and not text[stop.end() : stop.end() + 1].islower()


def _is_wrapped(text: str, end: re.Match[str]) -> bool:
    """Whether a line of prose seems to go on in the next one."""
    line = text[max(end.start() - _SHORTEST_WRAPPED_LINE, 0) : end.start()]
    is_full = len(line) == _SHORTEST_WRAPPED_LINE and "\n" not in line and "\r" not in line
    goes_on = line[-1:].isalpha() or line.endswith((",", ";", "-"))
    following = text[end.end() : end.end() + 8]
    return is_full and goes_on and not _LIST_ITEM.match(following) and not following[:1].isdigit()


def _breaks(text: str) -> Iterator[tuple[int, int]]:
    """The kind and the place of each break."""
    for match in _BREAK.finditer(text):
        line_ends = match["line"] or ""
        if len(line_ends.replace("\r\n", "\n").lstrip(" \t")) > 1:
            yield _PARAGRAPH, match.end()
        elif match["stop"] and (line_ends or _ends_sentence(text, match)):
            yield _SENTENCE, match.end()
        elif line_ends:
            yield _WRAP if _is_wrapped(text, match) else _LINE, match.end()


def _first_cut(window: str) -> int:
    """Where the passage that starts this text ends. It has one character more than `LONGEST`."""
    breaks = [(kind, place) for kind, place in _breaks(window) if SHORTEST <= place <= LONGEST]
    if breaks:
        # The first of the strongest breaks after the usual length, or else the last before it.
        return max(breaks, key=lambda x: (x[0], x[1] >= _USUAL, -abs(x[1] - _USUAL)))[1]
    places = range(LONGEST, SHORTEST, -1)
    after_space = (place for place in places if window[place - 1].isspace())
    after_word = (place for place in places if not is_word_character(window[place - 1]))
    return next(itertools.chain(after_space, after_word), LONGEST)


def passages(text: str) -> Iterator[Passage]:
    """A document's passages. There is always one, and only the last is under `SHORTEST`."""
    line_end, start, line = line_end_of(text), 0, 1
    while len(text) - start > LONGEST:
        end = start + _first_cut(text[start : start + LONGEST + 1])
        yield Passage(text[start:end], start, line)
        line += text.count(line_end, start, end)
        start = end
    yield Passage(text[start:], start, line)


def sentences(passage: str) -> list[slice]:
    """Where its sentences are, or its lines if it is not prose. None is blank."""
    breaks = list(_breaks(passage))
    is_prose = any(kind >= _SENTENCE for kind, _ in breaks)
    cuts = [0, *(place for kind, place in breaks if kind > _WRAP or not is_prose), len(passage)]
    spans = itertools.starmap(slice, itertools.pairwise(cuts))
    return [span for span in spans if passage[span].strip()]
