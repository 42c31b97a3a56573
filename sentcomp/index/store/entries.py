"""What an index holds: sources, origins, documents and stored passages."""

import base64
import enum
import functools
import hashlib
import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ...records.checks import checked_texts
from ...sources.kinds import reader_version
from ..text import cutting
from ..text.cutting import LineMarks

Id = int | str
Flags = dict[str, Any]  # how a file is read: `column`, `id_column`, `originals` and so on
WhyGone = Literal["missing", "ignored", "replaced", "damaged"]

INTEGER_IDS = range(-(2**63), 2**63)
_BYTES_PER_BLOCK = 2**20


class Source(NamedTuple):
    """What the user named, and the flags that its new files get."""

    kind: Literal["folder", "file", "dataset"]
    location: str  # a full path, or a dataset's name
    flags: Flags
    passed_over: list[str]  # the stamps of files that were skipped or erased, for a search to skip


class Origin(NamedTuple):
    """A file, pipe or dataset that documents came from. docs/index-format.md has its fields."""

    name: str
    base: str | None = None  # the folder that `name` starts from; `None` if it is not on disk
    digest: str | None = None
    size: int | None = None
    mode: int | None = None
    modified: int | None = None  # in nanoseconds since 1970
    folder_modes: list[int] | None = None  # for each folder in `name`
    flags: Flags | None = None
    versions: list[int] | None = None  # of the reader and the cutter that made its documents
    encoding: str | None = "utf-8"  # `None` for a table, or a file that is not text
    byte_order_mark: bool = False
    gzipped: bool = False
    is_document: bool = False  # its document is the words that were read out of it, as from a PDF
    page_unit: str = ""
    page_names: list[str] | None = None
    original: list[int] | None = None  # the numbers of the rows that hold its bytes
    id: str | None = None  # a text file's id, if another document has its name
    has_long_ids: bool = False  # another table has its rows' ids, so they start with its name
    is_partial: bool = False  # it has lost documents or its original, and must be read again
    is_missing: bool = False  # it was not on disk when last looked for
    is_guess: bool = False  # it was given this location, and has not been seen there
    gone: WhyGone | None = None  # why its documents are kept but hidden
    number: int = 0  # 0 until it is stored

    @property
    def is_gone(self) -> bool:
        return self.gone is not None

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
    def is_outdated(self) -> bool:
        """Whether the same bytes might give other passages today."""
        return self.versions != versions_for(self.name)

    @property
    def folders(self) -> list[str]:
        """The full path of each folder in its name."""
        names = list(with_parents(self.name))[-2:0:-1]
        return [location_in(self.base, name) for name in names] if self.base else []

    @property
    def location(self) -> str | None:
        """Its full path."""
        return location_in(self.base, self.name) if self.base else None


class Document(NamedTuple):
    """With an origin and neither a key nor a row, it is that file."""

    first: int  # the number of its first passage; the others follow, and none is ever reused
    size: int  # in passages
    key: Id | None = None
    origin: int | None = None
    row: int | None = None  # of its table, from 1, if that has no ids
    line_end: str = "\n"

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.size)

    @property
    def is_file(self) -> bool:
        return self.key is None and self.row is None

    def id_given(self, origin: Origin | None) -> Id:
        if self.key is not None:
            return f"{origin.name}#id={self.key!r}" if origin and origin.has_long_ids else self.key
        assert origin
        return row_id(origin.name, self.row) if self.row else origin.id or origin.name


class Kind(enum.IntEnum):
    """A passage goes from `BARE` to `SIGNED`, and then to whichever of the others is smaller."""

    CODED = 0  # the body is a record's; that of any other kind is UTF-8
    PLAIN = 1
    SIGNED = 2
    BARE = 3  # its signs are zeros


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
    heading: str = ""

    @property
    def is_data(self) -> bool:
        return self.is_blank and self.kind != Kind.CODED and bool(self.body.decode().strip())


@dataclass(frozen=True)
class Searchable:
    """Every passage that a search can find, in order. A *place* is a position among these."""

    numbers: np.ndarray
    firsts: np.ndarray  # the number of the first passage of each one's document
    signs: np.ndarray  # (passages, bytes)

    @functools.cached_property
    def awaiting_signs(self) -> int:
        """How many of them can be found only by their words, for now."""
        return int(np.count_nonzero(~self.signs.any(1)))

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


def checked_id(key: object) -> Id:
    """An int or a string that an index can hold. Raises `TypeError` or `ValueError` if not."""
    if isinstance(key, str):
        return str(checked_texts(key)[0])
    if isinstance(key, bool) or not isinstance(key, numbers.Integral):
        raise TypeError(f"an id is an int or a string, not {type(key).__name__}")
    if int(key) not in INTEGER_IDS:
        raise ValueError(f"the id {key} does not fit in 64 bits; give it as a string")
    return int(key)


def checked_ids(ids: Id | Iterable[Id]) -> list[Id]:
    is_one = isinstance(ids, str | bytes) or not isinstance(ids, Iterable)
    return [checked_id(key) for key in ([ids] if is_one else ids)]  # type: ignore[union-attr]


def versions_for(name: str) -> list[int]:
    """Those of today's reader for a file of this name, and of today's cutter."""
    return [reader_version(name), cutting.VERSION]


def stamp_of(location: str, size: int | None, modified: int | None) -> str:
    """It tells whether a file is one that was seen before, and does not hold the file's name."""
    return digest_of([os.fsencode(f"{os.path.split(location)[1]}/{size}/{modified}")])[:8]


def location_in(folder: str, name: str) -> str:
    location = f"{folder.rstrip('/')}/{name}"
    is_normal = os.sep == "/" and "/." not in location and "//" not in location and name[-1:] != "/"
    return location if is_normal and name else os.path.normpath(location)  # which is slow


def with_parents(location: str) -> Iterator[str]:
    """It, and then each folder above it. Strings are far quicker at this than paths."""
    while True:
        yield location
        location, name = os.path.split(location)
        if not name:
            return


def row_id(table: str, row: int) -> str:
    return f"{table}#{row}"


def blocks_of(data: bytes | Path) -> Iterator[bytes]:
    if isinstance(data, bytes):
        starts = range(0, len(data), _BYTES_PER_BLOCK)
        yield from (data[start : start + _BYTES_PER_BLOCK] for start in starts)
    else:
        with data.open("rb") as file:
            yield from iter(lambda: file.read(_BYTES_PER_BLOCK), b"")


def digest_of_file(path: Path) -> str | None:
    """`None` if it cannot be read."""
    try:
        return digest_of(blocks_of(path))
    except OSError:
        return None


def digest_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.blake2b(digest_size=12)
    for block in blocks:
        digest.update(block)
    return base64.b64encode(digest.digest()).decode()
