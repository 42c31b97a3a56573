"""Cutting a document into passages, which join to give it back, and a passage into sentences.

A search does the second, and has no time to import NLTK. So both use a few plain rules. A wrong
cut loses nothing.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources import english
from .common_words import STOP_WORDS
from .outline import ROW
from .words import is_word_character, split_at_capitals

# In characters. A passage costs about 37 bytes before its text, so it should be long. But a search
# decodes whole passages, and one of over 127 tokens is coded without the help of its signs.
SHORTEST, _USUAL, LONGEST = 200, 320, 520
LONGEST_WHOLE = 1000  # a table's row or a function is not cut unless it is longer
_SHORTEST_WRAPPED_LINE = 45
_SHORTEST_TOPIC = 24

_OTHER_STOPS = "。｡！？।॥؟۔։።፧။។"
# White space stays with what is before it, but for a line's indentation.
_BREAK = re.compile(
    rf"""(?P<stop>[.?!…]["'”’)\]*_]{{0,4}}+(?=\s)|[{_OTHER_STOPS}][”’」』）]?)?"""
    r"(?P<line>[^\S\r\n]{0,80}+[\r\n](?:\s*[\r\n])?)?(?(line)|(?(stop)\s*+|(?!)))"
)
_MARK_OF_BREAK = re.compile(rf"[.?!…{_OTHER_STOPS}\r\n]")  # which is many times quicker to find
_MARK_OF_STRONG_BREAK = re.compile(rf"{_MARK_OF_BREAK.pattern}(?!(?<=\n)\S)")  # not a lone line end
_LAST_WORD = re.compile(r"[\w.]*$")
_ABBREVIATIONS = english.LEADING_ABBREVIATIONS | english.ABBREVIATIONS
_LIST_ITEM = re.compile(r"\s*(?:[-*•#>|]|\d+[.)]\s)")
_NEW_LINE = re.compile(r"\n(?:\s{0,80}\n|(?<![\w,]\n))(?=\w)")  # that may start a paragraph
_SPEECH_OR_CODE = re.compile(r"""^\W|[,?!]["”’]|[={}\t]""")  # which goes on in the next line
_REFERS_BACK = re.compile(r"(?:He|She|It|They|His|Her|Its|Their|Th(?:is|at|ese|en)|And|But|So)\b")
_TOPIC_WORD = re.compile(r"[^\W\d]{4,}")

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


def _breaks(text: str, start: int = 0, weakest: int = _WRAP) -> Iterator[tuple[int, int]]:
    """The kind and the place of each break, from `start` on."""
    marks = _MARK_OF_STRONG_BREAK if weakest == _SENTENCE else _MARK_OF_BREAK
    while mark := marks.search(text, start):
        place = mark.start()
        if mark[0].isspace():  # a line's last spaces are part of its break
            place = start + len(text[start:place].rstrip(" \t"))
        if not (match := _BREAK.match(text, place) or _BREAK.match(text, mark.start())):
            start = mark.end()
            continue
        start = match.end()
        line_ends = match["line"] or ""
        if len(line_ends.replace("\r\n", "\n").lstrip(" \t")) > 1:
            yield _PARAGRAPH, match.end()
        elif match["stop"] and (line_ends or _ends_sentence(text, match)):
            yield _SENTENCE, match.end()
        elif line_ends and weakest < _SENTENCE:
            yield _WRAP if _is_wrapped(text, match) else _LINE, match.end()


def _first_cut(window: str) -> int:
    """Where the passage that starts this text ends. It has one character more than `LONGEST`."""
    start = next((x for x in range(SHORTEST - 1, 0, -1) if window[x].isalnum()), 0)  # in no break
    for weakest in _SENTENCE, _WRAP:  # weak breaks are many, and are seldom needed
        if breaks := [x for x in _breaks(window, start, weakest) if SHORTEST <= x[1] <= LONGEST]:
            # The first of the strongest breaks after the usual length, or else the last before it.
            return max(breaks, key=lambda x: (x[0], x[1] >= _USUAL, -abs(x[1] - _USUAL)))[1]
    places = range(LONGEST, SHORTEST, -1)
    after_space = (place for place in places if window[place - 1].isspace())
    after_word = (place for place in places if not is_word_character(window[place - 1]))
    return next(itertools.chain(after_space, after_word), LONGEST)


def _topics(paragraph: str) -> Iterator[str]:
    return (x[0][:5] for x in _TOPIC_WORD.finditer(paragraph.lower()) if x[0] not in STOP_WORDS)


def _share_a_topic(*paragraphs: str) -> bool:
    shorter, longer = sorted(paragraphs, key=len)
    return not set(_topics(shorter)).isdisjoint(_topics(longer))  # it stops at the first


def _ends_paragraph(text: str, line_end: re.Match[str]) -> bool:
    last = text[: line_end.start()].rstrip()[-1:]
    return last in (".", "?", "!") or (len(line_end[0]) > 1 and last not in ":;,")


def _change_of_topic(window: str) -> int | None:
    """Where a paragraph starts that shares no word with those before it, as in a list of notes.

    One vector for both would be near neither.
    """
    ends = [match.end() for match in _NEW_LINE.finditer(window) if _ends_paragraph(window, match)]
    for end, next_end in itertools.pairwise([*ends, len(window)]):
        before, after = window[:end], window[end:next_end]
        is_long = min(len(before), len(after)) >= _SHORTEST_TOPIC
        if is_long and not _REFERS_BACK.match(after) and not _share_a_topic(before, after):
            return None if _SPEECH_OR_CODE.search(window, 0, next_end) else end
    return None


def _outside_row(window: str, cut: int) -> int:
    """The same cut, or else the start or the end of the table's row that it is in."""
    row = ROW.match(window, window.rfind("\n", 0, cut) + 1)
    if not row or row.start() == cut:
        return cut
    return row.start() or (row.end() if row.end() <= LONGEST_WHOLE else cut)


def passages(text: str) -> Iterator[Passage]:
    """The passages of a text that has no sections. There is always one."""
    line_end, start, line = line_end_of(text), 0, 1
    while True:
        window = text[start : start + LONGEST_WHOLE + 1]
        size = _change_of_topic(window[:LONGEST]) if len(text) > SHORTEST else None
        if not size and len(window) > LONGEST:
            size = _outside_row(window, _first_cut(window[: LONGEST + 1]))
        yield Passage(own := window[:size], start, line)
        start, line = start + len(own), line + own.count(line_end)
        if start == len(text):
            return


def with_heading(heading: str, text: str) -> str:
    """A passage as the models read it, for its meaning. They know no word like `userAvatar`."""
    return split_at_capitals(f"{heading}: {text}" if heading else text)


def sentences(passage: str) -> list[slice]:
    """Where its sentences are, or its lines if it is not prose. None is blank."""
    breaks = list(_breaks(passage))
    is_prose = any(kind >= _SENTENCE for kind, _ in breaks)
    cuts = [0, *(place for kind, place in breaks if kind > _WRAP or not is_prose), len(passage)]
    spans = itertools.starmap(slice, itertools.pairwise(cuts))
    return [span for span in spans if passage[span].strip()]
