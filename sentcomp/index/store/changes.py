"""Writing format 2: one transaction's changes to documents, origins, blocks and word lists."""

import itertools
from collections.abc import Iterator

import numpy as np

from .blocks import Member, has_room, in_blocks, write_block
from .coding import Coded
from .entries import Document, Id, Origin
from .packing import to_json
from .snapshot import Store, write_state
from .word_lists import Contents, Pairs, WordList

# A longer list is smaller for each passage and quicker to search, but slower to change.
PASSAGES_PER_WORD_LIST = 16384
_MOST_GROWTH = 16  # a change rewrites at most so many times its own passages' words, in a merge
_HIGHEST_INT = 2**63 - 1


class Change:
    """It alters the store's catalog at once, and its passages and state in `finish`."""

    def __init__(self, store: Store) -> None:
        self._store, self.state, self.catalog = store, store.state, store.catalog
        self._blocks, self._words = store.tables["blocks"], store.tables["words"]
        self._state_before = to_json(vars(self.state))
        self._added: dict[Document, Coded] = {}
        self._erased: list[Document] = []

    def next_int(self) -> int:
        """The id after the highest int in use. Raises `ValueError` if there is none."""
        if (key := self.catalog.next_int()) > _HIGHEST_INT:
            raise ValueError(f"no id of 64 bits comes after {_HIGHEST_INT}; pass ids")
        return key

    def add(
        self,
        coded: Coded,
        key: Id | None = None,
        origin: Origin | None = None,
        row: int | None = None,
    ) -> None:
        """Store a document, in place of any that has its id. `origin` must be stored."""
        first, size = self.state.next_passage, len(coded.passages)
        number = origin.number if origin else None
        document = Document(first, size, key, number, row, coded.line_end)
        old = self.catalog.by_id.get(document.id_given(origin))
        if old and self.catalog.is_visible(document):
            self.erase(old)
            if old.origin != number and (former := self.catalog.origin_of(old)):
                self.put_origin(former._replace(is_partial=True), [] if old.is_file else None)
        self.state.next_passage += size
        self.catalog.add(document)
        self._added[document] = coded

    def erase(self, document: Document) -> None:
        self.catalog.remove(document)
        if not self._added.pop(document, None):
            self._erased.append(document)

    def put_origin(
        self, origin: Origin, original: list[bytes] | None = None, is_gone: bool | None = None
    ) -> Origin:
        """Store it, and return it as stored. One with no number takes that of its namesake.

        Args:
            origin: its own `original` is ignored.
            original: the file's compressed parts, or `None` to keep any that are stored.
            is_gone: whether to hide its documents, or `None` to leave them as they are.
        """
        number = origin.number or self.catalog.by_name.get(origin.name) or self.state.next_origin
        self.state.next_origin = max(self.state.next_origin, number + 1)
        old = self.catalog.origins.get(number)
        rows = old.original if old else None
        if original is not None:
            rows = self._replace_original(rows, original)
        origin = origin._replace(number=number, original=rows)
        is_gone = number in self.catalog.gone if is_gone is None else is_gone
        self.catalog.put_origin(origin, is_gone)
        self._store.tables["origins"].write(number, self._store.pack_origin(origin))
        return origin

    def erase_origin(self, origin: Origin) -> None:
        """With all that came from it."""
        origin = self.catalog.origins[origin.number]
        for document in self.catalog.documents_of(origin):
            self.erase(document)
        self._replace_original(origin.original, [])
        self.catalog.remove_origin(origin)
        self._store.tables["origins"].delete(origin.number)

    def finish(self) -> None:
        numbers = itertools.chain.from_iterable(each.numbers for each in self._erased)
        erased = np.sort(np.fromiter(numbers, np.int64))
        self._erase_from_blocks(erased)
        self._erase_from_word_lists(erased)
        if members := list(self._new_members()):
            self._write_blocks(members, must_fit=members[:1])
            for contents in self._new_word_lists():
                self._write_word_list(contents)
        state, catalog = self.state, self.catalog
        state.passages += sum(document.size for document in self._added) - len(erased)
        state.documents, state.visible = len(catalog.documents), len(catalog.by_id)
        state.origins, state.gone = len(catalog.origins), sorted(catalog.gone)
        if to_json(vars(state)) != self._state_before:
            write_state(self._store.tables["state"], state)
        self._store.forget_passages()

    def _replace_original(self, old_rows: list[int] | None, parts: list[bytes]) -> list[int] | None:
        table = self._store.tables["originals"]
        for number in old_rows or ():
            table.delete(number)
        rows = [self.state.next_original + place for place in range(len(parts))]
        self.state.next_original += len(parts)
        for number, part in zip(rows, parts, strict=True):
            table.write(number, part)
        return rows or None

    def _take_block(self, passage: int) -> list[Member]:
        """Delete the block that has this passage, and return what it held."""
        block = self._store.block_of(passage)
        members = block.members()
        self._blocks.delete(block.outline.number)
        self._store.forget_passages()
        return members

    def _erase_from_blocks(self, erased: np.ndarray) -> None:
        while len(erased):
            members = self._take_block(int(erased[0]))
            own, erased = np.split(erased, [erased.searchsorted(members[-1].number, "right")])
            unwanted = set(own.tolist())
            if left := [member for member in members if member.number not in unwanted]:
                self._write_blocks(left, must_fit=left)

    def _write_blocks(self, members: list[Member], must_fit: list[Member]) -> None:
        """They go on from the block before them, if it has room for those that `must_fit`."""
        before = self._blocks.number_before(members[0].number)
        if before and has_room(self._blocks, before, must_fit):
            members = self._take_block(before) + members
        for block in in_blocks(members):
            write_block(self._blocks, block)

    def _new_members(self) -> Iterator[Member]:
        for document, coded in self._added.items():
            for number, passage in zip(document.numbers, coded.passages, strict=True):
                metadata = coded.metadata if number == document.first else None
                yield Member(number, document, passage, metadata)

    def _erase_from_word_lists(self, erased: np.ndarray) -> None:
        by_list = {}
        while len(erased):
            first = self._words.number_before(int(erased[-1]) + 1) or 0
            erased, by_list[first] = np.split(erased, [erased.searchsorted(first)])
        for first in sorted(by_list):
            contents = WordList(first, self._words.read(first)).contents()
            self._words.delete(first)
            if (contents := contents.without(by_list[first])).passages:
                self._write_word_list(contents)

    def _new_word_lists(self) -> Iterator[Contents]:
        terms = (
            (number, own)
            for document, coded in self._added.items()
            for number, own in zip(document.numbers, coded.terms, strict=True)
        )
        while batch := list(itertools.islice(terms, PASSAGES_PER_WORD_LIST)):
            numbers, own_terms = zip(*batch, strict=True)
            passages = np.repeat(numbers, list(map(len, own_terms)))
            pairs = Pairs(np.concatenate(own_terms, dtype=np.int64), passages)
            yield Contents(numbers[0], len(batch), pairs)

    def _write_word_list(self, contents: Contents) -> None:
        """It takes in the lists before it that are not far longer, so few are ever short."""
        while first := self._words.number_before(contents.first):
            earlier = WordList(first, self._words.read(first))
            together = earlier.passages + contents.passages
            if together > min(PASSAGES_PER_WORD_LIST, _MOST_GROWTH * contents.passages):
                break
            self._words.delete(first)
            contents = earlier.contents().followed_by(contents)
        self._words.write(contents.first, contents.pack())
