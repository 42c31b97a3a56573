"""`Hit` and `Hits`, and `Run`: adjoining passages, from whose text a hit is cut."""

import copy
import itertools
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..store.entries import Id, Origin
from ..store.metadata import Metadata
from .view import Passage

FindMatches = Callable[[str], Iterable[slice]]


class _FirstFour(NamedTuple):
    id: Id
    text: str
    score: float
    line: int


class Hit(_FirstFour):
    """A passage, or with `regex` a line, that a search found. As a tuple, it is its first four.

    Attributes:
        id: its document's.
        text: the passage, without the white space at its ends.
        score: about a cosine, plus a bonus for the query's own words. Higher is better.
        line: where its best sentence starts in the document, from 1. For markup such as HTML it
            is the file's line, and for a PDF or the like it counts in the words that were read.
        path: its file's full path, or `None` if it has no file on disk.
        is_row: whether its document is one row of that file.
        start, end: its characters, so that `index.searched_text(id)[start:end]` is `text`.
        best, matches: slices of `text`: its best sentence or exact match, and the query's words.
        before, after: what is around it, if `context` was given. With `text` between them, they
            are one run of the document.
        indent, context_lines: the white space that comes before that run on its first line, and
            the lines on which `before` and `after` start.
        heading: the titles of the sections or definitions that it is in, or "".
        page, page_name: its page, slide or sheet, from 1 and as in "slide 3"; or `None` and "".
        metadata: its document's.
    """

    path: Path | None = None
    is_row: bool = False
    start: int = 0
    best: slice = slice(0, 0)
    before: str = ""
    after: str = ""
    indent: str = ""
    context_lines: tuple[int, int] = (0, 0)
    heading: str = ""
    page: int | None = None
    page_name: str = ""
    metadata: Metadata
    _find_matches: FindMatches | None = None
    _origin: Origin | None = None

    def __new__(cls, id: Id, text: str, score: float, line: int, **others: Any) -> Self:
        hit = super().__new__(cls, id, text, score, line)
        vars(hit).update({"metadata": {}} | others)
        return hit

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def matches(self) -> list[slice]:
        return list(self._find_matches(self.text)) if self._find_matches else [self.best]

    def _replace(self, **changes: Any) -> Self:
        hit = super()._replace(**changes)
        vars(hit).update(vars(self))
        return hit


class Hits(list[Hit]):
    """One query's hits, as a list.

    Attributes:
        notes: sentences on what could not be searched in full. They are logged too.
        outdated: by name, what has become of each hit's file that no longer has its text.
    """

    def __init__(self, hits: Iterable[Hit], notes: list[str], outdated: dict[str, str]) -> None:
        super().__init__(hits)
        self.notes, self.outdated = notes, outdated


def origins_of(hits: Iterable[Hit]) -> list[Origin]:
    """As they were searched, each once."""
    return list({hit._origin.number: hit._origin for hit in hits if hit._origin}.values())


def path_of(origin: Origin | None) -> Path | None:
    location = origin and origin.location
    return Path(location) if location and os.path.isfile(location) else None  # noqa: PTH113


def _page_name(origin: Origin | None, page: int) -> str:
    if not origin or not page:
        return ""
    names = origin.page_names or []
    return f"{origin.page_unit or 'page'} {names[page - 1] if page <= len(names) else page}"


class Run:
    """Some passages that follow each other in one document. Offsets count in their `text`."""

    def __init__(self, passages: Sequence[Passage], texts: Sequence[str]) -> None:
        self.passages, self.text = passages, "".join(texts)
        self.edges = [0, *itertools.accumulate(map(len, texts))]
        self._path = path_of(passages[0].origin)

    def place_of(self, offset: int) -> int:
        """Which of the passages has this character."""
        return min(bisect_right(self.edges, offset), len(self.passages)) - 1

    def line_of(self, offset: int) -> int:
        place = self.place_of(offset)
        passage, start = self.passages[place], self.edges[place]
        if marks := passage.stored.lines:
            return next(line for own, line in reversed(marks) if start + own <= offset)
        return passage.stored.line + self.text.count(passage.document.line_end, start, offset)

    def hit(
        self,
        own: slice,
        context: slice,
        best: slice,
        offset: int,
        score: float,
        find_matches: FindMatches,
    ) -> Hit:
        """Its text is `own`, which lies within `context`. Its line is that of `offset`."""
        text, (start, stop), (first, last) = self.text, self._trimmed(own), self._trimmed(context)
        first, last, offset = min(first, start), max(last, stop), max(offset, start)
        passage = self.passages[self.place_of(offset)]
        stored, space = passage.stored, text[context.start : first]
        after_start = self._trimmed(slice(stop, last))[0]
        return Hit(
            passage.id,
            text[start:stop],
            score,
            self.line_of(offset),
            path=self._path,
            is_row=bool(passage.origin) and not passage.document.is_file,
            start=self.passages[0].stored.start + start,
            best=slice(max(best.start - start, 0), max(min(best.stop, stop) - start, 0)),
            before=text[first:start],
            after=text[stop:last],
            indent=space[len(space.rstrip(" \t")) :],
            context_lines=(self.line_of(first), self.line_of(after_start)),
            heading=stored.heading,
            page=stored.page or None,
            page_name=_page_name(passage.origin, stored.page),
            metadata=copy.deepcopy(passage.metadata) if passage.metadata else {},
            _find_matches=find_matches,
            _origin=passage.origin,
        )

    def _trimmed(self, span: slice) -> tuple[int, int]:
        """Without the white space at its ends."""
        text = self.text[span]
        stop = span.start + len(text.rstrip())
        return stop - len(text.strip()), stop
