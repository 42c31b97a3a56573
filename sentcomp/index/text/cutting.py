"""Cutting a document at its pages, sections, definitions and base64, and then into passages."""

import itertools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from .base64_text import base64_spans
from .outline import Headings, Span, outline
from .passages import LONGEST_WHOLE, line_end_of, passages

VERSION = 1  # raise it when cuts or listed terms change, and `index` reads its files again

_DATA_CHARACTERS = 4096  # no search decodes such a passage, so it may be long
_SHORTEST_CODE = 100  # less joins the definition that follows it
_LONGEST_HEADING = 160
_TITLE_LINES = re.compile(r".*+(?:\n[-=~^]{3,}+)?\s*+")


LineMarks = tuple[tuple[int, int], ...]  # from each of these characters on, a line of the file


class Landmarks(NamedTuple):
    """What ties the words that were read out of a file to that file."""

    page_starts: tuple[int, ...] = ()  # in characters
    lines: LineMarks = ()
    headings: Headings = ()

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
    heading: str = ""  # the titles of what it is inside of, and does not itself start


def _outline_edges(text: str, spans: list[Span]) -> Iterator[int]:
    """Where spans start and stop. A heading stays with what follows, and a short function whole."""
    edges: dict[int, bool] = {}
    whole_until = 0
    for span in spans:
        if span.start >= whole_until and span.kind != "table":
            is_code = span.kind == "definition"
            edges |= dict.fromkeys([span.start, span.stop], is_code)
            if is_code and span.stop - span.start <= LONGEST_WHOLE - _SHORTEST_CODE:
                whole_until = span.stop
    starts = (span.start for span in spans if span.kind == "section")
    after_titles = {title.end() for start in starts if (title := _TITLE_LINES.match(text, start))}
    last = 0
    for edge, is_code in sorted(edges.items()):
        if edge - last >= _SHORTEST_CODE if is_code else edge not in after_titles:
            yield (last := edge)


def _parts(text: str, edges: set[int], spans: list[Span]) -> Iterator[tuple[str, bool]]:
    """Each passage's text, and whether it is data."""
    data_edges = list(itertools.chain.from_iterable(base64_spans(text)))
    definitions = [span.start for span in spans if span.kind == "definition"]
    ordered = sorted({0, len(text), *edges, *data_edges})
    for start, stop in itertools.pairwise(ordered) if text else [(0, 0)]:
        part = text[start:stop]
        is_only_punctuation = not any(map(str.isalnum, part))  # as between two pictures
        has_definition = bisect_left(definitions, start) < bisect_left(definitions, stop)
        if data_edges and (bisect_right(data_edges, start) % 2 or is_only_punctuation):
            for offset in range(0, len(part), _DATA_CHARACTERS):
                yield part[offset : offset + _DATA_CHARACTERS], True
        elif has_definition and len(part) <= LONGEST_WHOLE:
            yield part, False
        else:
            yield from ((passage.text, False) for passage in passages(part))


def cut(text: str, landmarks: Landmarks) -> Iterator[Cut]:
    """A document's passages, which join to give it back. There is always one."""
    line_end, start, line = line_end_of(text), 0, 1
    by_line_feeds = text.replace(line_end, "\n")
    spans = outline(by_line_feeds, landmarks.headings)
    edges = {*landmarks.page_starts, *_outline_edges(by_line_feeds, spans)}
    ahead = spans[::-1]
    around: list[Span] = []
    for part, is_data in _parts(text, edges, spans):
        while ahead and ahead[-1].start < start:
            around.append(ahead.pop())
        around = [span for span in around if span.stop > start]
        heading = "" if is_data else " > ".join(x.title for x in around)[-_LONGEST_HEADING:]
        stop, page = start + len(part), bisect_right(landmarks.page_starts, start)
        yield Cut(part, start, line, page, landmarks.lines_within(start, stop), is_data, heading)
        start, line = stop, line + part.count(line_end)
