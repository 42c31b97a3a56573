"""`Hit`, and the way from a passage's number to one. No text is shown unless it is checked."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from ..store.database import Damaged
from ..store.entries import Document, Id, Origin, Stored
from ..store.index_file import IndexFile
from ..store.metadata import Metadata
from ..store.snapshot import Snapshot

_MOST_CHANGED_SIGNS = 1 / 32  # processors differ in a sign or two


class _FirstFour(NamedTuple):
    id: Id
    text: str
    score: float
    line: int


class Hit(_FirstFour):
    """A passage that a search found. As a tuple, it is its first four attributes.

    Attributes:
        id: its document's.
        text: the passage, without the white space at its ends.
        score: about a cosine, plus a bonus for the query's own words. Higher is better.
        line: where its best sentence starts in the document, from 1. For markup such as HTML it
            is the file's line, and for a PDF or the like it counts in the words that were read.
        start, end: its characters, so that `index.searched_text(id)[start:end]` is `text`.
        before, after: the passages around it, if `context` was given. With `text` between them,
            they are one run of the document.
        page: its page, from 1, or `None` if the document has no pages.
        metadata: its document's.
    """

    before: str
    after: str
    page: int | None
    metadata: Metadata
    _start: int | Callable[[], int]  # format 1 has to decode the document to tell

    def __new__(
        cls,
        id: Id,
        text: str,
        score: float,
        line: int,
        *,
        start: int | Callable[[], int] = 0,
        before: str = "",
        after: str = "",
        page: int | None = None,
        metadata: Metadata | None = None,
    ) -> Self:
        hit = super().__new__(cls, id, text, score, line)
        hit._start, hit.before, hit.after = start, before, after
        hit.page, hit.metadata = page, metadata or {}
        return hit

    @property
    def start(self) -> int:
        return self._start() if callable(self._start) else self._start

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def _replace(self, **changes: Any) -> Self:
        hit = super()._replace(**changes)
        vars(hit).update(vars(self))
        return hit

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_start": self.start}


class Fetched(NamedTuple):
    """A passage that may become a hit, with all that it would need from the file."""

    id: Id
    number: int
    document: Document
    origin: Origin | None
    stored: Stored
    metadata: Metadata
    before: list[Stored]
    after: list[Stored]


class Choice(NamedTuple):
    """A passage that is to be a hit."""

    passage: Fetched
    text: str
    best: slice  # its best sentence, or the phrase that it was found by
    offset: int  # of the character whose line is the hit's
    score: float


class Found(NamedTuple):
    """A hit, with what the command line says about it."""

    hit: Hit
    best: slice  # in `hit.text`
    context_lines: tuple[int, int]  # where `hit.before` and `hit.after` start
    document: Document
    origin: Origin | None


class Fetcher:
    """For use while reading. It raises `Damaged`."""

    def __init__(self, file: IndexFile, reader: Snapshot, context: int) -> None:
        self._file, self._reader, self._context = file, reader, context
        self.fetched: dict[int, Fetched] = {}
        self._passage = functools.cache(reader.passage)
        self._metadata = functools.cache(reader.metadata)

    def fetch(self, number: int) -> Fetched:
        if number not in self.fetched:
            document, origin = self._reader.document_of(number)
            key, numbers = document.id_given(origin), document.numbers
            place = number - document.first
            self.fetched[number] = Fetched(
                key,
                number,
                document,
                origin,
                self._sound(number, key),
                self._metadata(document.first),
                self._neighbours(numbers[:place][::-1], key)[::-1],
                self._neighbours(numbers[place + 1 :], key),
            )
        return self.fetched[number]

    def _sound(self, number: int, key: Id) -> Stored:
        if not (stored := self._passage(number)):
            raise Damaged(self._file.path, f"part of {key!r} is lost")
        return stored

    def _neighbours(self, numbers: range, key: Id) -> list[Stored]:
        passages = (self._sound(number, key) for number in numbers[: self._context])
        return list(itertools.takewhile(lambda passage: not passage.is_data, passages))


def checked_texts_of(file: IndexFile, passages: Sequence[Fetched]) -> list[str]:
    """Decode them. Raises `Damaged`."""
    decoded = file.coder.decode([each.stored for each in passages])
    texts = [text or "" for text in decoded]
    damaged = [each for each, text in zip(passages, decoded, strict=True) if text is None]
    if damaged:
        raise Damaged(file.path, f"part of {damaged[0].id!r} cannot be read")
    return texts


def as_hits(file: IndexFile, choices: Iterable[Choice]) -> list[Found]:
    """Their neighbours are decoded together. Raises `Damaged`."""
    choices = list(choices)
    text_of = {choice.passage.stored: choice.text for choice in choices}
    neighbours = {
        stored: passage._replace(stored=stored)
        for passage, *_ in choices
        for stored in (*passage.before, *passage.after)
        if stored not in text_of
    }
    if neighbours:
        text_of |= zip(neighbours, checked_texts_of(file, list(neighbours.values())), strict=True)
    return [_found(choice, text_of) for choice in choices]


def _line(passage: Fetched, stored: Stored, text: str, offset: int = 0) -> int:
    """That of a character in the passage or a neighbour. White space has the first word's."""
    indent = len(text) - len(text.lstrip())
    offset = max(offset, indent)
    if stored.lines:
        return next(line for start, line in reversed(stored.lines) if start <= offset)
    return stored.line + text.count(passage.document.line_end, 0, offset)


def _first_line(passage: Fetched, neighbours: list[Stored], text_of: dict[Stored, str]) -> int:
    lines = (_line(passage, each, text_of[each]) for each in neighbours if not each.is_blank)
    return next(lines, 0)


def _found(choice: Choice, text_of: dict[Stored, str]) -> Found:
    passage, text, best, offset, score = choice
    stored = passage.stored
    indent, end = len(text) - len(text.lstrip()), len(text.rstrip())
    before = "".join(text_of[each] for each in passage.before) + text[:indent]
    after = text[end:] + "".join(text_of[each] for each in passage.after)
    hit = Hit(
        passage.id,
        text[indent:end],
        score,
        _line(passage, stored, text, offset),
        start=stored.start + indent,
        before=before.lstrip(),
        after=after.rstrip(),
        page=stored.page or None,
        metadata=copy.deepcopy(passage.metadata),
    )
    lines = (
        _first_line(passage, passage.before, text_of),
        _first_line(passage, passage.after, text_of),
    )
    best = slice(best.start - indent, best.stop - indent)
    return Found(hit, best, lines, passage.document, passage.origin)
