"""A block: some hundreds of passages, and the documents that they belong to, in one row.

Its columns are in the order that they are wanted. A scan reads the `outline` of its documents and
the `signs`. A filter goes on to the `layout`, which ends with their metadata, and only a hit reads
the `bodies`.
"""

import functools
import itertools
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import zstandard

from ..text.cutting import LineMarks
from .entries import Document, Kind, Stored
from .metadata import Group, Metadata, pack_groups, unpack_groups
from .packing import (
    join_parts,
    pack_json,
    pack_series,
    split_parts,
    to_json,
    unpack_json,
    unpack_series,
    without_seal,
)
from .tables import Table

# These bound what a damaged page can cost, and what a change has to write again.
_MOST_PASSAGES, _MOST_BODY_BYTES, _MOST_ORIGINS = 1024, 28_000, 32
_MOST_CHECKSUMS = 32
_ZSTD_LEVEL = 15  # a higher one would slow each change to a block
_QUICK_ZSTD_LEVEL = 3  # for a block that a later pass will write again
_ZSTD_RATIO = 4  # about what it gains on source code

_KINDS = list(Kind)  # by value, which is quicker than calling the class
_SERIES_PARTS, _CHECKSUMS_PART, _PLACES_PART, _METADATA_PART = slice(8), 8, 9, 10  # of a layout


class Member(NamedTuple):
    number: int
    document: Document
    passage: Stored
    metadata: Metadata | None  # its document's, which the first passage alone carries


def _steps(values: Iterable[Any]) -> list[Any]:
    """Each int as its difference from the int before it. Anything else stays."""
    steps, last = [], 0
    for value in values:
        steps.append(value - last if isinstance(value, int) else value)
        last = value if isinstance(value, int) else last
    return steps


def _from_steps(steps: Iterable[Any]) -> Iterator[Any]:
    last = 0
    for step in steps:
        yield (last := last + step) if isinstance(step, int) else step


def _run_length(passages: int) -> int:
    """How many passages share a checksum."""
    return -(-passages // _MOST_CHECKSUMS)


def _checksum(passages: Iterable[Stored]) -> int:
    return zlib.crc32(b"".join(passage.signs + passage.body for passage in passages))


def _stored_bytes(member: Member) -> int:
    """About what its body and metadata will take."""
    kind, _, body, *_ = passage = member.passage
    size = len(body) // _ZSTD_RATIO if kind != Kind.CODED and not passage.is_blank else len(body)
    return size + (len(to_json(member.metadata)) // _ZSTD_RATIO if member.metadata else 0)


def _fits(passages: int, size: int, origins: int) -> bool:
    return passages <= _MOST_PASSAGES and size <= _MOST_BODY_BYTES and origins <= _MOST_ORIGINS


def in_blocks(members: Iterable[Member]) -> Iterator[list[Member]]:
    block: list[Member] = []
    size, origins = 0, set()
    for member in members:
        size += _stored_bytes(member)
        origins.add(member.document.origin)
        if block and not _fits(len(block) + 1, size, len(origins)):
            yield block
            block, size, origins = [], _stored_bytes(member), {member.document.origin}
        block.append(member)
    if block:
        yield block


def has_room(table: Table, number: int, members: Sequence[Member]) -> bool:
    """Whether a stored block is likely to hold these as well."""
    sealed, layout, bodies = table.get(number, "outline", "layout", "bodies")
    metadata = _layout_parts(table, number, layout)[_METADATA_PART]
    outline = Outline(table, number, sealed)
    origins = {*outline.origins(), *(member.document.origin for member in members)}
    size = len(bodies) + len(metadata) + sum(map(_stored_bytes, members))
    return _fits(outline.size + len(members), size, len(origins))


def _outline(members: Sequence[Member]) -> bytes:
    documents = list(dict.fromkeys(member.document for member in members))
    ends = [members[0].number, *(document.first + document.size for document in documents)]
    return pack_json(
        {
            "stop": members[-1].number + 1,
            "gaps": [each.first - end for each, end in zip(documents, ends, strict=False)],
            "sizes": [each.size for each in documents],
            "keys": _steps(each.key for each in documents),
            "origins": _steps(each.origin for each in documents),
            "rows": _steps(each.row for each in documents),
            "cr": [place for place, each in enumerate(documents) if each.line_end == "\r"],
            "blank": [place for place, each in enumerate(members) if each.passage.is_blank],
            "awaits": max(member.passage.kind for member in members),
        }
    )


def _pack_places(passages: Sequence[Stored]) -> bytes:
    """Their pages, lines in a file of markup, and headings. Nothing, if they have none."""
    if not any(passage.page or passage.lines or passage.heading for passage in passages):
        return b""
    return pack_json(
        {
            "pages": _steps(passage.page for passage in passages),
            "marks": [len(passage.lines) for passage in passages],
            "offsets": [offset for passage in passages for offset, _ in passage.lines],
            "lines": _steps(line for passage in passages for _, line in passage.lines),
            "headings": [passage.heading for passage in passages],
        }
    )


def _unpack_places(packed: bytes, count: int) -> list[tuple[int, LineMarks, str]]:
    if not packed:
        return [(0, (), "")] * count
    fields = unpack_json(packed)
    marks = zip(fields["offsets"], _from_steps(fields["lines"]), strict=True)
    lines = [tuple(itertools.islice(marks, own)) for own in fields["marks"]]
    headings = fields.get("headings", [""] * count)
    return list(zip(_from_steps(fields["pages"]), lines, headings, strict=True))


def _layout(members: Sequence[Member]) -> bytes:
    numbers = np.array([member.number for member in members])
    follows = numbers != [member.document.first for member in members]  # the one before it
    passages = [member.passage for member in members]
    series = [
        np.array([passage.kind for passage in passages]),
        np.array([len(passage.body) for passage in passages]),
        np.diff([passage.start for passage in passages], prepend=0) * follows,
        np.diff([passage.line for passage in passages], prepend=1) * follows,
    ]
    length = _run_length(len(passages))
    checksums = [_checksum(passages[x : x + length]) for x in range(0, len(passages), length)]
    packed = itertools.chain.from_iterable(map(pack_series, series))
    parts = [*packed, struct.pack(f"<{len(checksums)}I", *checksums)]
    by_first = {member.number: member.metadata for member in members if member.metadata}
    if any(more := [_pack_places(passages), pack_groups(members[0].number, by_first)]):
        parts += more
    return join_parts(parts)


def _layout_parts(table: Table, number: int, sealed: bytes) -> list[bytes]:
    """The last two are empty if they were left out."""
    return [*split_parts(table.unseal(number, sealed, "layout")), b"", b""]


def read_metadata(table: Table, number: int) -> list[Group]:
    """That of the documents that start in a block. Raises `Damaged`."""
    (sealed,) = table.get(number, "layout")
    return unpack_groups(number, _layout_parts(table, number, sealed)[_METADATA_PART])


def write_block(table: Table, members: Sequence[Member]) -> None:
    number, passages = members[0].number, [member.passage for member in members]
    coded = b"".join(passage.body for passage in passages if passage.kind == Kind.CODED)
    plain = b"".join(passage.body for passage in passages if passage.kind != Kind.CODED)
    is_final = all(passage.kind <= Kind.PLAIN for passage in passages)
    level = _ZSTD_LEVEL if is_final else _QUICK_ZSTD_LEVEL
    table.put(
        number,
        table.seal(number, _outline(members), "outline"),
        table.seal(number, b"".join(passage.signs for passage in passages), "signs"),
        table.seal(number, _layout(members), "layout"),
        coded + (zstandard.compress(plain, level) if plain else b""),
    )


class Outline:
    """A block's documents. The first may start in an earlier block, and the last go on later."""

    def __init__(self, table: Table, number: int, sealed: bytes) -> None:
        self._fields = fields = unpack_json(table.unseal(number, sealed, "outline"))
        self.number, self.blank = number, fields["blank"]
        self.awaits = Kind(fields.get("awaits", Kind.CODED))  # its least finished passage's kind
        sizes = np.array(fields["sizes"])
        ends = (sizes + fields["gaps"]).cumsum() + number
        self.document_firsts = ends - sizes
        self._starts = np.maximum(self.document_firsts, number)
        self._counts = np.minimum(ends, fields["stop"]) - self._starts  # in this block
        self.size = int(self._counts.sum())

    def numbers(self) -> np.ndarray:
        """Those of its passages."""
        earlier = self._counts.cumsum() - self._counts
        return np.arange(self.size) + (self._starts - earlier).repeat(self._counts)

    def firsts(self) -> np.ndarray:
        """For each passage, the first of its document."""
        return self.document_firsts.repeat(self._counts)

    def origins(self) -> list[int | None]:
        """For each document."""
        return list(_from_steps(self._fields["origins"]))

    def files(self) -> dict[int, int]:
        """The origin of each document that is a whole file, by its first passage."""
        keys, rows = self._fields["keys"], self._fields["rows"]
        if None not in keys or None not in rows:
            return {}
        described = zip(self.document_firsts.tolist(), self.origins(), keys, rows, strict=True)
        return {first: x for first, x, key, row in described if x and key is None and row is None}

    def is_from(self, origins: set[int]) -> np.ndarray:
        """For each passage, whether it is from one of these."""
        return np.repeat([origin in origins for origin in self.origins()], self._counts)

    def documents(self) -> Iterator[Document]:
        return itertools.starmap(Document, self._described.values())

    def document(self, first: int) -> Document:
        return Document(*self._described[first])

    @functools.cached_property
    def _described(self) -> dict[int, tuple]:
        """The fields of each `Document`, by its first passage. A hit needs only one to be made."""
        fields, firsts = self._fields, self.document_firsts.tolist()
        keys, rows = _from_steps(fields["keys"]), _from_steps(fields["rows"])
        ends = ["\n"] * len(firsts)
        for place in fields["cr"]:
            ends[place] = "\r"
        described = zip(firsts, fields["sizes"], keys, self.origins(), rows, ends, strict=True)
        return dict(zip(firsts, described, strict=True))


class Block:
    """A stored block. It raises `Damaged`, or gives `None` for a passage that is."""

    def __init__(self, table: Table, number: int, sign_bytes: int) -> None:
        outline, signs, layout, bodies = table.get(number, "outline", "signs", "layout", "bodies")
        self.outline = Outline(table, number, outline)
        self._table, self._sign_bytes = table, sign_bytes
        self._signs, self._bodies = without_seal(signs), bodies  # each run has a checksum
        numbers, self._firsts = self.outline.numbers(), self.outline.firsts()
        self._place_of = {number: place for place, number in enumerate(numbers.tolist())}
        parts = _layout_parts(table, number, layout)
        series, self._metadata = parts[_SERIES_PARTS], parts[_METADATA_PART]
        self._checksums = np.frombuffer(parts[_CHECKSUMS_PART], "<u4")
        kinds, lengths, starts, lines = (unpack_series(series[x : x + 2]) for x in range(0, 8, 2))
        plain_lengths = lengths * (kinds != Kind.CODED)
        self._plain_bytes = int(plain_lengths.sum())
        self._coded_bytes = int(lengths.sum()) - self._plain_bytes
        ends = np.where(kinds, plain_lengths.cumsum(), (lengths - plain_lengths).cumsum())
        offsets = ends - lengths  # among the bodies of its kind
        columns = kinds, offsets, lengths, self._totals(starts), self._totals(lines) + 1
        self._layout, self._blank = np.transpose(columns).tolist(), set(self.outline.blank)
        self._places = _unpack_places(parts[_PLACES_PART], len(kinds))
        self._runs: dict[int, list[Stored] | None] = {}

    def __contains__(self, number: int) -> bool:
        return number in self._place_of

    def passage(self, number: int) -> Stored | None:
        length = _run_length(self.outline.size)
        run, place = divmod(self._place_of[number], length)
        if run not in self._runs:
            places = range(self.outline.size)[run * length : (run + 1) * length]
            passages = list(map(self._unchecked, places))
            self._runs[run] = passages if _checksum(passages) == self._checksums[run] else None
        checked = self._runs[run]
        return checked[place] if checked else None

    def document_of(self, number: int) -> Document:
        return self.outline.document(int(self._firsts[self._place_of[number]]))

    def metadata(self, first: int) -> Metadata:
        """That of a document that starts in this block."""
        columns, place = self._groups.get(first, ({}, 0))
        return {key: values[place] for key, values in columns.items()}

    def members(self) -> list[Member]:
        members = []
        for number in self._place_of:
            if not (passage := self.passage(number)):
                raise self._table.damaged(f"passage {number} differs from its checksum")
            members.append(Member(number, self.document_of(number), passage, self.metadata(number)))
        return members

    def check(self) -> None:
        """Raises `Damaged` unless the signs and bodies match their checksums."""
        for number in list(self._place_of)[:: _run_length(self.outline.size)]:
            if not self.passage(number):
                raise self._table.damaged(f"passage {number} differs from its checksum")

    def _totals(self, steps: np.ndarray) -> np.ndarray:
        """Running totals that start again with each document."""
        totals = steps.cumsum()
        return totals - (totals - steps)[self._firsts.searchsorted(self._firsts)]

    @functools.cached_property
    def _groups(self) -> dict[int, tuple[dict[str, list], int]]:
        """For each first passage that has metadata, its group's columns and its place in them."""
        return {
            first: (columns, place)
            for firsts, columns in unpack_groups(self.outline.number, self._metadata)
            for place, first in enumerate(firsts.tolist())
        }

    @functools.cached_property
    def _plain(self) -> bytes:
        """The text that zstd holds, or nothing if it cannot be read."""
        stream = zstandard.ZstdDecompressor().stream_reader(self._bodies[self._coded_bytes :])
        try:
            return stream.read(self._plain_bytes)  # a damaged frame may claim any size
        except zstandard.ZstdError:
            return b""

    def _unchecked(self, place: int) -> Stored:
        kind, offset, length, start, line = self._layout[place]
        bodies = self._bodies if kind == Kind.CODED else self._plain
        signs = self._signs[place * self._sign_bytes : (place + 1) * self._sign_bytes]
        body, is_blank = bodies[offset : offset + length], place in self._blank
        return Stored(_KINDS[kind], signs, body, start, line, is_blank, *self._places[place])
