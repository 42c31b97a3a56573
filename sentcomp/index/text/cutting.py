"""Cutting a document where its pages and its base64 begin and end, and then into passages."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple, Self

from ...sources.documents import base64_spans
from ..store.entries import LineMarks, Stored
from .passages import line_end_of, passages

_DATA_CHARACTERS = 4096  # no search decodes such a passage, so it may be long


class Landmarks(NamedTuple):
    """What ties the words that were read out of a file to that file."""

    page_starts: tuple[int, ...] = ()  # in characters
    lines: LineMarks = ()

    @classmethod
    def of(cls, stored: Iterable[Stored]) -> Self:
        """Those that a document's passages were cut by."""
        page_starts: list[int] = []
        lines: list[tuple[int, int]] = []
        for passage in stored:
            page_starts += [passage.start] * (passage.page - len(page_starts))
            lines += ((passage.start + offset, line) for offset, line in passage.lines)
        return cls(tuple(page_starts), tuple(lines))

    def lines_within(self, start: int, stop: int) -> LineMarks:
        """The marks of a passage, counted from its start."""
        first = max(bisect_right(self.lines, start, key=itemgetter(0)) - 1, 0)
        own = self.lines[first : bisect_left(self.lines, stop, key=itemgetter(0))]
        return tuple((max(offset - start, 0), line) for offset, line in own)


class Cut(NamedTuple):
    """A passage and its place. The fields are those of `Stored`."""

    text: str
    start: int
    line: int
    page: int
    lines: LineMarks
    is_data: bool


def _parts(text: str, page_starts: tuple[int, ...]) -> Iterator[tuple[str, bool]]:
    """Each passage's text, and whether it is data."""
    data_edges = list(itertools.chain.from_iterable(base64_spans(text)))
    edges = sorted({0, len(text), *page_starts, *data_edges})
    for start, stop in itertools.pairwise(edges) if text else [(0, 0)]:
        part = text[start:stop]
        is_only_punctuation = not any(map(str.isalnum, part))  # as between two pictures
        if data_edges and (bisect_right(data_edges, start) % 2 or is_only_punctuation):
            for offset in range(0, len(part), _DATA_CHARACTERS):
                yield part[offset : offset + _DATA_CHARACTERS], True
        else:
            yield from ((passage.text, False) for passage in passages(part))


def cut(text: str, landmarks: Landmarks) -> Iterator[Cut]:
    """A document's passages, which join to give it back. There is always one."""
    line_end, start, line = line_end_of(text), 0, 1
    for part, is_data in _parts(text, landmarks.page_starts):
        stop, page = start + len(part), bisect_right(landmarks.page_starts, start)
        yield Cut(part, start, line, page, landmarks.lines_within(start, stop), is_data)
        start, line = stop, line + part.count(line_end)
