"""`Change`: one transaction's changes to documents, origins, blocks and word lists."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .blocks import Member, has_room, in_blocks, write_block
from .coding import Coded
from .entries import INTEGER_IDS, Document, Id, Origin, Stored
from .packing import to_json
from .snapshot import Snapshot
from .state import row_of
from .word_lists import Contents, WordList, contents_of

# A longer list is smaller for each passage and quicker to search, but slower to change.
PASSAGES_PER_WORD_LIST = 16384
_MOST_GROWTH = 16  # a change rewrites at most so many times its own passages' words, in a merge


class Change:
    """It adds and relabels. Its `discard` methods are for `erasure.erase` alone.

    It alters the snapshot's catalog at once, and its passages and state by the end of `finish`.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        """Raises `Damaged` if any of the catalog is lost."""
        self.snapshot, self.state = snapshot, snapshot.state
        self.catalog = snapshot.whole_catalog()
        self._blocks, self._words = snapshot.blocks, snapshot.words
        self._state_before = to_json(vars(self.state))
        self._added: dict[Document, Coded] = {}
        self._unwritten = 0  # passages
        self._discarded: list[Document] = []
        self._changed_origins: set[int] = set()

    def next_int(self) -> int:
        """The id after the highest int in use. Raises `ValueError` if there is none."""
        if (key := self.catalog.next_int()) not in INTEGER_IDS:
            raise ValueError(f"no id of 64 bits comes after {key - 1}; pass ids")
        return key

    def add(
        self,
        coded: Coded,
        key: Id | None = None,
        origin: Origin | None = None,
        row: int | None = None,
    ) -> None:
        """Store a document. Its `origin` must be stored, and its id must be free."""
        first, size = self.state.next_passage, len(coded.passages)
        document = Document(
            first, size, key, origin.number if origin else None, row, coded.line_end
        )
        self.catalog.add(document)
        self.state.next_passage += size
        self._added[document] = coded
        self._unwritten += size
        if self._unwritten >= PASSAGES_PER_WORD_LIST:  # so that a huge table needs little memory
            self.write_passages()

    def put_origin(self, origin: Origin, original: Sequence[bytes] = ()) -> Origin:
        """Store a new origin, or relabel the one with its number. Returns it as stored.

        `original` is the file's compressed parts. An origin that has some already keeps those.
        """
        old = self.catalog.origins.get(origin.number)
        rows = old.original if old else None
        if original and not rows:
            rows = [self.state.next_original + place for place in range(len(original))]
            self.state.next_original += len(rows)
            for row, part in zip(rows, original, strict=True):
                self.snapshot.originals.write(row, part)
        origin = origin._replace(number=origin.number or self.state.next_origin, original=rows)
        self.state.next_origin = max(self.state.next_origin, origin.number + 1)
        if origin != old:
            self.catalog.put_origin(origin)
            self._changed_origins.add(origin.number)
        return origin

    def recode(self, passages: Mapping[int, tuple[Stored, Stored]]) -> None:
        """Give passages another form of the same text. Each number has the old form and the new.

        One that is no longer as it was, through another writer, is left alone.
        """
        remaining = set(passages)
        for number in sorted(passages):
            if number in remaining and self.snapshot.has_passage(number):
                members = self._take_block(number)
                for place, member in enumerate(members):
                    old, new = passages.get(member.number, (None, member.passage))
                    members[place] = (
                        member._replace(passage=new) if old == member.passage else member
                    )
                    remaining.discard(member.number)
                write_block(self._blocks, members)  # it shrinks, so it is never split

    def discard_document(self, document: Document) -> None:
        self.catalog.remove(document)
        if not self._added.pop(document, None):
            self._discarded.append(document)

    def discard_original(self, number: int) -> None:
        origin = self.catalog.origins[number]
        for row in origin.original or ():
            self.snapshot.originals.delete(row)
        self.catalog.put_origin(origin._replace(original=None))
        self._changed_origins.add(number)

    def discard_origin(self, number: int) -> None:
        """One that holds nothing any more."""
        self.catalog.remove_origin(self.catalog.origins[number])
        self._changed_origins.add(number)

    def write_passages(self) -> None:
        """Bring the blocks and word lists up to date, so that the snapshot can read them."""
        numbers = itertools.chain.from_iterable(each.numbers for each in self._discarded)
        discarded = np.sort(np.fromiter(numbers, np.int64))
        self._remove_from_blocks(discarded)
        self._remove_from_word_lists(discarded)
        if members := list(self._new_members()):
            self._write_blocks(members, must_fit=members[:1])
            for contents in self._new_word_lists():
                self._write_word_list(contents)
        self.state.passages += len(members) - len(discarded)
        self._added, self._unwritten, self._discarded = {}, 0, []
        self.snapshot.forget_passages()

    def finish(self) -> None:
        self.write_passages()
        state, catalog, home = self.state, self.catalog, self.snapshot.home
        if home and home != state.home:  # any origin may have followed the index
            state.home = home
            self._changed_origins.update(catalog.origins)
        state.documents, state.visible = len(catalog.documents), len(catalog.by_id)
        state.origins, state.added = len(catalog.origins), catalog.count_added()
        tables = self.snapshot.state_tables
        tables.write_origins(catalog.origins, set(map(row_of, self._changed_origins)))
        if to_json(vars(state)) != self._state_before:
            tables.write_state(state)

    def _take_block(self, passage: int) -> list[Member]:
        """Delete the block that has this passage, and return what it held."""
        block = self.snapshot.block_of(passage)
        members = block.members()
        self._blocks.delete(block.outline.number)
        self.snapshot.forget_passages()
        return members

    def _remove_from_blocks(self, discarded: np.ndarray) -> None:
        while len(discarded):
            members = self._take_block(int(discarded[0]))
            own, discarded = np.split(
                discarded, [discarded.searchsorted(members[-1].number, "right")]
            )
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

    def _remove_from_word_lists(self, discarded: np.ndarray) -> None:
        by_list = {}
        while len(discarded):
            first = self._words.number_before(int(discarded[-1]) + 1) or 0
            discarded, by_list[first] = np.split(discarded, [discarded.searchsorted(first)])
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
            yield contents_of(numbers, own_terms)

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
