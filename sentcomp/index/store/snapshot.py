"""`Snapshot`: reading an index as it is at one time. docs/index-format.md describes the file."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..text.file_names import FileNames
from .blocks import Block, Outline, read_metadata
from .catalog import Catalog
from .database import Damaged, Database
from .entries import Document, Origin, Searchable, Stored
from .metadata import Metadata
from .relocation import moved_bases, moved_source
from .state import StateTables
from .tables import Table
from .word_lists import WordList

Column = tuple[np.ndarray, list]  # places among the documents that can be found, and their values


class _Scan(NamedTuple):
    """What one pass over the blocks' outlines and signs gives."""

    searchable: Searchable
    blocks: list[int]
    files: dict[int, int]  # as `Outline.files`


class Snapshot:
    """For use inside a transaction. Any method may raise `Damaged`."""

    def __init__(self, database: Database, sign_bytes: int, home: str | None) -> None:
        """`home` is the folder that the index is in now, if it is in one."""
        self.sign_bytes, self.home = sign_bytes, home
        self.state_tables = StateTables(database)
        self.blocks, self.words = Table(database, "blocks"), Table(database, "words")
        self.originals = Table(database, "originals")
        self.state = self.state_tables.read_state()
        self._block: Block | None = None  # the last that was read
        self._columns: dict[str, Column] = {}
        if home and self.state.home not in (None, home):
            self._follow_the_index(home)

    def forget_passages(self) -> None:
        """After a change, which keeps only the catalog and the state up to date."""
        self._block, self._columns = None, {}
        for name in ("_scan", "word_lists", "file_names", "document_origins"):
            vars(self).pop(name, None)

    @functools.cached_property
    def origins(self) -> dict[int, Origin]:
        """Those that can still be read, by their numbers."""
        return self.state_tables.read_origins(self.state)

    @functools.cached_property
    def catalog(self) -> Catalog:
        """All that can still be read. It counts the rest."""
        catalog = Catalog(self.origins, (x for y in self.outlines() for x in y.documents()))
        catalog.lost_origins = self.state.origins - len(catalog.origins)
        catalog.lost_documents = self.state.documents - len(catalog.documents)
        return catalog

    def whole_catalog(self) -> Catalog:
        """Raises `Damaged` if any of it is lost."""
        if lost := max(self.catalog.lost_documents, self.catalog.lost_origins):
            raise self.blocks.damaged(f"the ids of {lost:,} document(s) are lost")
        return self.catalog

    def outlines(self) -> Iterator[Outline]:
        """Those that can still be read."""
        for number, (sealed,) in self.blocks.rows(self.state.next_passage, "outline"):
            with contextlib.suppress(Damaged):
                yield Outline(self.blocks, number, sealed)

    @property
    def searchable(self) -> Searchable:
        return self._scan.searchable

    @functools.cached_property
    def _scan(self) -> _Scan:
        table, state = self.blocks, self.state
        if len(self.origins) != state.origins:
            raise table.damaged("a file's name is missing")
        gone = {number for number, origin in self.origins.items() if origin.gone}
        numbers, firsts = np.empty(state.passages, np.int64), np.empty(state.passages, np.int64)
        signs = np.empty((state.passages, self.sign_bytes), np.uint8)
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
    def document_origins(self) -> np.ndarray:
        """The number of the origin of each document that can be found, or 0 if it has none."""
        origins = np.zeros(len(self.searchable.sizes), np.int64)
        for outline in self.outlines() if self.origins else ():
            documents, can_be_found = self.searchable.documents_of(outline.document_firsts)
            origins[documents] = np.array([x or 0 for x in outline.origins()])[can_be_found]
        return origins

    @functools.cached_property
    def file_names(self) -> FileNames:
        return FileNames({first: self.origins[x].name for first, x in self._scan.files.items()})

    def columns(self, keys: set[str]) -> dict[str, Column]:
        """Every document's values for these keys of its metadata, and perhaps for others."""
        firsts: dict[str, list[np.ndarray]] = {key: [] for key in keys - self._columns.keys()}
        values: dict[str, list] = {key: [] for key in firsts}
        for number in self._scan.blocks if firsts else ():
            for group in read_metadata(self.blocks, number):
                for key in firsts.keys() & group.columns.keys():
                    firsts[key].append(group.firsts)
                    values[key] += group.columns[key]
        for key, own in firsts.items():
            documents, can_be_found = self.searchable.documents_of(
                np.concatenate(own) if own else []
            )
            found = itertools.compress(values[key], can_be_found.tolist())
            self._columns[key] = documents, list(found)
        return self._columns

    def metadata(self, first: int) -> Metadata:
        """That of the document with this first passage."""
        return self.block_of(first).metadata(first)

    @functools.cached_property
    def word_lists(self) -> list[WordList]:
        rows = self.words.rows(self.state.next_passage, "data")
        lists = {number: WordList(number, self.words.unseal(number, x)) for number, (x,) in rows}
        if sum(each.passages for each in lists.values()) != self.state.passages:
            raise self.words.damaged("a list of words is missing")
        return [lists[number] for number in sorted(lists)]

    def block_of(self, number: int) -> Block:
        """The one that has this passage."""
        if not self.has_passage(number) or not self._block:
            raise self.blocks.damaged(f"passage {number} is missing")
        return self._block

    def has_passage(self, number: int) -> bool:
        """It may have been erased."""
        if not self._block or number not in self._block:
            start = self.blocks.number_before(number + 1)
            if start and not (self._block and self._block.outline.number == start):
                self._block = Block(self.blocks, start, self.sign_bytes)
        return self._block is not None and number in self._block

    def passage(self, number: int) -> Stored | None:
        """`None` if it is damaged."""
        try:
            return self.block_of(number).passage(number)
        except Damaged:
            return None

    def document_of(self, number: int) -> tuple[Document, Origin | None]:
        """That of a passage, without reading the whole catalog."""
        document = self.block_of(number).document_of(number)
        if document.origin is not None and document.origin not in self.origins:
            raise self.blocks.damaged("a file's name is missing")
        return document, self.origins.get(document.origin or 0)

    def original(self, origin: Origin) -> list[bytes]:
        """The file's bytes in parts, each of them compressed."""
        return list(map(self.originals.read, origin.original or ()))

    def check(self) -> None:
        """Test every checksum, without decoding."""
        self.state_tables.check(self.state)
        for number, _ in self.blocks.rows(self.state.next_passage):
            Block(self.blocks, number, self.sign_bytes).check()
        for origin in self.whole_catalog().origins.values():
            self.original(origin)
        _ = self.searchable, self.word_lists
        self.forget_passages()

    def _follow_the_index(self, home: str) -> None:
        """In memory only. The next change saves it."""
        moved = moved_bases(self.origins.values(), self.state.home or home, home)
        for number, origin in self.origins.items():
            if origin.base in moved:
                self.origins[number] = origin._replace(base=moved[origin.base], is_guess=True)
        self.state.sources = [moved_source(source, moved) for source in self.state.sources]
