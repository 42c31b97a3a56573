"""Reading format 2. docs/index-format.md describes it, and `changes.py` writes it."""

import contextlib
import dataclasses
import functools
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import zstandard

from ..query.filters import Column
from ..text.file_names import FileNames
from .blocks import Block, Outline, read_metadata
from .catalog import Catalog
from .database import Damaged, Database
from .entries import Base, Choices, Document, Origin, Searchable, Stored
from .metadata import Metadata
from .packing import pack_json, to_json, unpack_json
from .tables import COLUMNS, Table, create_tables, set_page_layout
from .word_lists import WordList

_STATE_ROWS = (1, 2)  # nothing can be read without it, so it is kept twice
_USUAL_FIELDS = Origin._fields[:6]  # stored in a list; the others are named, if they are set


@dataclasses.dataclass
class State:
    """What concerns the whole index. Its counts show when a row has vanished."""

    model: str
    weights: str  # their fingerprint
    keep_missing: bool = False
    gitignore: bool = False
    exclude: list[str] = dataclasses.field(default_factory=list)
    next_passage: int = 1
    next_origin: int = 1
    next_original: int = 1
    documents: int = 0
    visible: int = 0  # the documents that are not gone
    origins: int = 0
    passages: int = 0
    bases: list[list] = dataclasses.field(default_factory=list)
    gone: list[int] = dataclasses.field(default_factory=list)  # origins

    def choices(self) -> Choices:
        return Choices(self.keep_missing, self.gitignore, tuple(self.exclude))

    def remember(self, choices: Choices) -> None:
        self.keep_missing, self.gitignore = choices.keep_missing, choices.gitignore
        self.exclude = list(choices.exclude)


def _only(fields: Iterable[str], values: dict) -> dict:
    """Less any keys that a later release has added."""
    return {name: values[name] for name in fields if name in values}


def write_state(table: Table, state: State) -> None:
    packed = pack_json(vars(state))
    for number in _STATE_ROWS:
        table.write(number, packed)


def create(database: Database, state: State) -> None:
    """Make a blank file an index, unless another process has just done so."""
    set_page_layout(database)
    with database.writing():
        if database.format() is None:
            create_tables(database)
            write_state(Table(database, "state"), state)


class _Scan(NamedTuple):
    """What one pass over the blocks' outlines and signs gives."""

    searchable: Searchable
    blocks: list[int]
    files: dict[int, int]  # as `Outline.files`


class Store:
    """The file at one time, for use inside a transaction. Any method may raise `Damaged`."""

    def __init__(self, database: Database, sign_bytes: int) -> None:
        self.database, self._sign_bytes = database, sign_bytes
        self.tables = {name: Table(database, name) for name in COLUMNS}
        self.state = self._read_state()
        self._block: Block | None = None  # the last that was read
        self._columns: dict[str, Column] = {}

    @property
    def model(self) -> tuple[str, str]:
        """The name and the fingerprint of the weights."""
        return self.state.model, self.state.weights

    def count(self) -> int:
        return self.state.visible

    def forget_passages(self) -> None:
        """After a change, which keeps only the catalog and the state up to date."""
        self._block, self._columns = None, {}
        for name in ("_scan", "word_lists", "file_names"):
            vars(self).pop(name, None)

    @functools.cached_property
    def catalog(self) -> Catalog:
        """All that can still be read. It counts the rest."""
        origins = []
        for number, (sealed,) in self.tables["origins"].rows(self.state.next_origin, "data"):
            with contextlib.suppress(Damaged):
                origins.append(self._origin(number, sealed))
        catalog = Catalog(origins, set(self.state.gone))
        for number, (sealed,) in self.tables["blocks"].rows(self.state.next_passage, "outline"):
            with contextlib.suppress(Damaged):
                for document in Outline(self.tables["blocks"], number, sealed).documents():
                    catalog.add(document)
        catalog.lost_origins = self.state.origins - len(catalog.origins)
        catalog.lost_documents = self.state.documents - len(catalog.documents)
        return catalog

    @property
    def searchable(self) -> Searchable:
        return self._scan.searchable

    @functools.cached_property
    def _scan(self) -> _Scan:
        table, state, gone = self.tables["blocks"], self.state, set(self.state.gone)
        numbers, firsts = np.empty(state.passages, np.int64), np.empty(state.passages, np.int64)
        signs = np.empty((state.passages, self._sign_bytes), np.uint8)
        seen = kept = previous = 0
        blocks: list[int] = []
        files: dict[int, int] = {}
        for number, (sealed, own_signs) in table.rows(state.next_passage, "outline", "signs"):
            outline = Outline(table, number, sealed)
            rows = np.frombuffer(table.unseal(number, own_signs, "signs"), np.uint8)
            if number <= previous:
                raise table.damaged("its blocks are out of order")
            seen, previous = seen + outline.size, number
            blocks.append(number)
            files |= outline.files()
            shown: np.ndarray | slice = slice(None)
            if gone or outline.blank:
                shown = ~outline.is_from(gone)
                shown[outline.blank] = False
            own_numbers = outline.numbers()[shown]
            places = slice(kept, kept := kept + len(own_numbers))
            numbers[places], firsts[places] = own_numbers, outline.firsts()[shown]
            signs[places] = rows.reshape(outline.size, -1)[shown]
        if seen != state.passages:
            raise table.damaged(f"{state.passages - seen:,} passage(s) are missing")
        return _Scan(Searchable(numbers[:kept], firsts[:kept], signs[:kept]), blocks, files)

    @functools.cached_property
    def file_names(self) -> FileNames:
        table, files = self.tables["origins"], self._scan.files
        rows = table.rows(self.state.next_origin, "data") if files else ()
        names = {number: json.loads(table.unseal(number, data))[0] for number, (data,) in rows}
        if not names.keys() >= set(files.values()):
            raise table.damaged("a file's name is missing")
        return FileNames({first: names[origin] for first, origin in files.items()})

    def columns(self, keys: set[str]) -> dict[str, Column]:
        """Every document's values for these keys of its metadata, and perhaps for others."""
        firsts: dict[str, list[np.ndarray]] = {key: [] for key in keys - self._columns.keys()}
        values: dict[str, list] = {key: [] for key in firsts}
        for number in self._scan.blocks if firsts else ():
            for group in read_metadata(self.tables["blocks"], number):
                for key in firsts.keys() & group.columns.keys():
                    firsts[key].append(group.firsts)
                    values[key] += group.columns[key]
        for key, own in firsts.items():
            documents, can_be_found = self.searchable.documents_of(
                np.concatenate(own) if own else []
            )
            found = itertools.compress(values[key], can_be_found.tolist())
            self._columns[key] = Column(documents, list(found))
        return self._columns

    def metadata(self, first: int) -> Metadata:
        """That of the document with this first passage."""
        return self.block_of(first).metadata(first)

    @functools.cached_property
    def word_lists(self) -> list[WordList]:
        table = self.tables["words"]
        rows = table.rows(self.state.next_passage, "data")
        lists = {number: WordList(number, table.unseal(number, data)) for number, (data,) in rows}
        if sum(each.passages for each in lists.values()) != self.state.passages:
            raise table.damaged("a list of words is missing")
        return [lists[number] for number in sorted(lists)]

    def block_of(self, number: int) -> Block:
        """The one that has this passage."""
        if not self._block or number not in self._block:
            table = self.tables["blocks"]
            self._block = Block(table, table.number_before(number + 1) or 0, self._sign_bytes)
            if number not in self._block:
                raise table.damaged(f"passage {number} is missing")
        return self._block

    def passage(self, number: int) -> Stored | None:
        """`None` if it is damaged."""
        try:
            return self.block_of(number).passage(number)
        except Damaged:
            return None

    def document_of(self, number: int) -> tuple[Document, Origin | None]:
        """That of a passage, without reading the whole catalog."""
        document = self.block_of(number).document_of(number)
        if document.origin is None:
            return document, None
        (sealed,) = self.tables["origins"].get(document.origin, "data")
        return document, self._origin(document.origin, sealed)

    def original(self, origin: Origin) -> list[bytes]:
        """The file's bytes in parts, each of them compressed."""
        return list(map(self.tables["originals"].read, origin.original or ()))

    def check(self) -> None:
        """Test every checksum, without decoding."""
        table = self.tables["blocks"]
        for number in _STATE_ROWS:
            self.tables["state"].read(number)
        for number, _ in table.rows(self.state.next_passage):
            Block(table, number, self._sign_bytes).members()
        for origin in self.catalog.origins.values():
            self.original(origin)
        _ = self.searchable, self.word_lists
        self.forget_passages()

    def pack_origin(self, origin: Origin) -> bytes:
        """Its base becomes a place in the state's list, which grows if need be."""
        values = origin._asdict()
        if origin.base:
            if list(origin.base) not in self.state.bases:
                self.state.bases.append(list(origin.base))
            values["base"] = self.state.bases.index(list(origin.base))
        del values["number"]
        usual = [values.pop(name) for name in _USUAL_FIELDS]
        unusual = {name: x for name, x in values.items() if x != Origin._field_defaults[name]}
        return to_json([*usual, unusual] if unusual else usual)

    def _origin(self, number: int, sealed: bytes) -> Origin:
        values = json.loads(self.tables["origins"].unseal(number, sealed))
        usual, unusual = values[: len(_USUAL_FIELDS)], values[len(_USUAL_FIELDS) :] or [{}]
        fields = dict(zip(_USUAL_FIELDS, usual, strict=True)) | _only(Origin._fields, unusual[0])
        if fields["base"] is not None:
            fields["base"] = Base(*self.state.bases[fields["base"]])
        return Origin(**fields, number=number)

    def _read_state(self) -> State:
        try:
            packed = self.tables["state"].read(_STATE_ROWS[0])
        except Damaged:
            packed = self.tables["state"].read(_STATE_ROWS[1])
        return State(**_only(State.__annotations__, unpack_json(packed)))


def original_blocks(parts: Iterable[bytes]) -> Iterator[bytes]:
    """A file's bytes, from what `Store.original` gave."""
    return map(zstandard.decompress, parts)
