"""What an index holds, in any format: origins, documents and stored passages."""

import base64
import enum
import functools
import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Id = int | str
LineMarks = tuple[tuple[int, int], ...]  # from each of these characters on, a line of the file


class Choices(NamedTuple):
    """The flags of `sentcomp index` that an index remembers. The defaults are format 1's ways."""

    keep_missing: bool = False
    gitignore: bool = False
    exclude: tuple[str, ...] = ()


class Base(NamedTuple):
    """A folder that files' names are relative to."""

    path: str
    is_home: bool  # the index was in it, so the two may since have moved together


class Origin(NamedTuple):
    """A file, pipe or dataset that documents came from."""

    name: str
    base: Base | None = None  # `None` if it is not a file on disk
    digest: str | None = None  # of the bytes that it had
    size: int | None = None
    mode: int | None = None
    modified: int | None = None  # in nanoseconds since 1970
    encoding: str | None = "utf-8"  # `None` for a table, or a file that is not text
    byte_order_mark: bool = False
    gzipped: bool = False
    flags: dict[str, str] | None = None  # those of the command line that decided how it was read
    original: list[int] | None = None  # the numbers of the rows that hold its bytes
    is_partial: bool = False  # some documents are missing or replaced, so it must be read again
    is_missing: bool = False  # it was not on disk when last looked for
    id: str | None = None  # a text file's id, if another document has its name
    is_document: bool = False  # its document is the words that were read out of it, as from a PDF
    number: int = 0  # 0 until it is stored

    @property
    def is_table(self) -> bool:
        return not self.encoding and not self.is_document

    @property
    def is_plain_text(self) -> bool:
        return bool(self.encoding) and not self.is_document

    @property
    def is_markup(self) -> bool:
        """Whether it is a text file whose words alone are searched, as with HTML."""
        return bool(self.encoding) and self.is_document

    @property
    def location(self) -> str | None:
        """Its full path, when it was last seen."""
        return os.path.normpath(f"{self.base.path.rstrip('/')}/{self.name}") if self.base else None


class Document(NamedTuple):
    """With an origin and neither a key nor a row, it is that file."""

    first: int  # the number of its first passage; the others follow, and none is ever reused
    size: int  # in passages
    key: Id | None = None
    origin: int | None = None
    row: int | None = None  # of its table, from 1, if that has no ids
    line_end: str = "\n"
    checksum: int | None = None  # of its text, in format 1 only

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.size)

    @property
    def is_file(self) -> bool:
        return self.key is None and self.row is None

    def id_given(self, origin: Origin | None) -> Id:
        if self.key is not None:
            return self.key
        assert origin
        return row_id(origin.name, self.row) if self.row else origin.id or origin.name


class Kind(enum.IntEnum):
    CODED = 0  # the body is a record's
    PLAIN = 1  # the body is UTF-8, which its block compresses


class Stored(NamedTuple):
    """A passage as an index holds it."""

    kind: Kind
    signs: bytes
    body: bytes
    start: int = 0  # in its document, in characters
    line: int = 1  # of its first character
    is_blank: bool = False  # no search finds it: it is white space, or data such as base64
    page: int = 0  # from 1, if its document has pages
    lines: LineMarks = ()  # if its document is the words of a file in markup

    @property
    def is_data(self) -> bool:
        return self.is_blank and self.kind == Kind.PLAIN and bool(self.body.decode().strip())


@dataclass(frozen=True)
class Searchable:
    """Every passage that a search can find, in order. A *place* is a position among these."""

    numbers: np.ndarray
    firsts: np.ndarray  # the number of the first passage of each one's document
    signs: np.ndarray  # (passages, bytes)

    @functools.cached_property
    def edges(self) -> np.ndarray:
        """The place where each document starts, and then the end of the last."""
        return np.flatnonzero(np.diff(self.firsts, prepend=-1, append=-1))

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """How many places each document has."""
        return np.diff(self.edges)

    @functools.cached_property
    def document_firsts(self) -> np.ndarray:
        return self.firsts[self.edges[:-1]]

    def documents_of(self, firsts: np.ndarray | Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """As `places_of`, for the documents that have these first passages."""
        return _positions(self.document_firsts, np.asarray(firsts, np.int64))

    def mask_of(self, firsts: Sequence[int]) -> np.ndarray:
        """For each document, whether it has one of these first passages."""
        mask = np.zeros(len(self.sizes), bool)
        mask[self.documents_of(firsts)[0]] = True
        return mask

    def documents_at(self, places: np.ndarray) -> np.ndarray:
        """Which document each place is in, counting them from 0."""
        return self.edges.searchsorted(places, "right") - 1

    def places_of(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of those of these passages that can be found, and a mask of which they are."""
        return _positions(self.numbers, numbers)


def _positions(ordered: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(ordered):
        return wanted[:0], np.zeros(len(wanted), bool)
    positions = ordered.searchsorted(wanted).clip(max=len(ordered) - 1)
    is_here = ordered[positions] == wanted
    return positions[is_here], is_here


def row_id(table: str, row: int) -> str:
    return f"{table}#{row}"


def digest_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.blake2b(digest_size=12)
    for block in blocks:
        digest.update(block)
    return base64.b64encode(digest.digest()).decode()
