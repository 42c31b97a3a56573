"""`View`: an index as a search sees it, with changed files in place of their stored versions."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..store.entries import Document, Id, Origin, Searchable, Stored
from ..store.metadata import Metadata
from ..store.snapshot import Snapshot
from ..store.word_lists import WordList, contents_of
from ..text.file_names import FileNames
from ..text.passages import line_end_of
from .freshness import Changes, Fresh


class Passage(NamedTuple):
    """A passage with all that a hit needs from the file, so that the file can be let go."""

    number: int
    stored: Stored
    stop: int | None  # where the next one starts in their document
    document: Document
    origin: Origin | None
    metadata: Metadata

    @property
    def id(self) -> Id:
        return self.document.id_given(self.origin)


class View:
    """For use while reading. Any method may raise `Damaged`.

    Fresh documents are numbered on from the stored ones. Their files' stored documents keep their
    places, but are not among the `current` ones.
    """

    def __init__(self, snapshot: Snapshot, changes: Changes, fresh: Sequence[Fresh] = ()) -> None:
        self.snapshot, self.origins = snapshot, snapshot.origins
        self._first_fresh = number = snapshot.state.next_passage
        self._stale: list[int] = []
        self._renamed: list[Origin] = []
        if changes.touched or changes.files:
            self.origins = dict(self.origins)
            for key, origin in snapshot.origins.items():
                if origin.location in changes.files:
                    self._stale.append(key)
                elif (now := changes.touched.get(origin.location or "")) and now.number == key:
                    self.origins[key] = now
                    self._renamed += [origin] * (now.name != origin.name)
        self._fresh: list[tuple[Document, Fresh]] = []
        self._fresh_passages: dict[int, Passage] = {}
        keys: dict[str | None, int] = {}  # of the origins, which are below zero
        for own in fresh:
            part, key = own.part, keys.setdefault(own.origin.location, -1 - len(keys))
            self.origins[key] = origin = own.origin._replace(number=key)
            size, line_end = len(own.passages), line_end_of(part.text)
            document = Document(number, size, part.key, key, part.row, line_end)
            stops = [*(each.start for each in own.passages[1:]), None]
            for stored, stop in zip(own.passages, stops, strict=True):
                passage = Passage(number, stored, stop, document, origin, part.metadata)
                self._fresh_passages[number], number = passage, number + 1
            self._fresh.append((document, own))
        self._findable = [x for x in self._fresh_passages.values() if not x.stored.is_blank]
        self._metadata = functools.cache(snapshot.metadata)

    @functools.cached_property
    def searchable(self) -> Searchable:
        stored, fresh = self.snapshot.searchable, self._findable
        if not fresh:
            return stored
        signs = np.frombuffer(b"".join(each.stored.signs for each in fresh), np.uint8)
        return Searchable(
            np.append(stored.numbers, [each.number for each in fresh]),
            np.append(stored.firsts, [each.document.first for each in fresh]),
            np.concatenate([stored.signs, signs.reshape(len(fresh), -1)]),
        )

    @functools.cached_property
    def fresh_documents(self) -> list[Passage]:
        """A passage of each fresh document that can be found."""
        return list({each.document.first: each for each in self._findable}.values())

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """For each document that can be found, its key in `origins`, or 0."""
        fresh = np.array([each.document.origin for each in self.fresh_documents], np.int64)
        return np.append(self.snapshot.document_origins, fresh)

    def current(self) -> np.ndarray | None:
        """A mask of the documents that no change has outdated, or `None` for all."""
        return ~np.isin(self.owners, self._stale) if self._stale else None

    @property
    def word_lists(self) -> list[WordList]:
        terms = [each for _, own in self._fresh for each in own.terms]
        if not terms:
            return self.snapshot.word_lists
        packed = contents_of(range(self._first_fresh, self._first_fresh + len(terms)), terms).pack()
        return [*self.snapshot.word_lists, WordList(self._first_fresh, packed)]

    @property
    def file_names(self) -> FileNames:
        if self.origins is self.snapshot.origins:
            return self.snapshot.file_names
        pairs = zip(self.searchable.document_firsts.tolist(), self.owners.tolist(), strict=True)
        origins = ((first, self.origins[owner]) for first, owner in pairs if owner)
        return FileNames({first: origin.name for first, origin in origins if not origin.is_table})

    @functools.cached_property
    def _by_new_id(self) -> dict[Id, Document]:
        renamed = [x for y in self._renamed for x in self.snapshot.catalog.documents_of(y)]
        documents = [*renamed, *(document for document, _ in self._fresh)]
        return {each.id_given(self.origins[each.origin or 0]): each for each in documents}

    def document(self, key: Id) -> Document | None:
        """The current one that has this id."""
        found = self._by_new_id.get(key) or self.snapshot.catalog.by_id.get(key)
        if not found:
            self.snapshot.whole_catalog()  # damage may have hidden it
        return found if found and found.origin not in self._stale else None

    def fetch(self, numbers: range) -> list[Passage]:
        """Passages of one document."""
        if numbers[0] >= self._first_fresh:
            return [self._fresh_passages[number] for number in numbers]
        document, _ = self.snapshot.document_of(numbers[0])
        origin, metadata = self.origins.get(document.origin or 0), self._metadata(document.first)
        with_next = range(numbers.start, min(numbers.stop + 1, document.numbers.stop))
        stored = list(filter(None, map(self.snapshot.passage, with_next)))
        if len(stored) < len(with_next):
            raise self.snapshot.blocks.damaged(f"part of {document.id_given(origin)!r} is lost")
        stops = [*(each.start for each in stored[1:]), None]
        fetched = zip(numbers, stored, stops, strict=False)
        return [Passage(*own, document, origin, metadata) for own in fetched]

    def document_of(self, number: int) -> Document:
        fresh = self._fresh_passages.get(number)
        return fresh.document if fresh else self.snapshot.document_of(number)[0]

    def around(self, number: int, context: int) -> list[Passage]:
        """It, between up to `context` passages on each side. Data such as base64 ends those."""
        whole = self.document_of(number).numbers
        start = max(number - context, whole.start)
        run = self.fetch(range(start, min(number + context + 1, whole.stop)))
        place = number - start

        def side(passages: list[Passage]) -> list[Passage]:
            return list(itertools.takewhile(lambda each: not each.stored.is_data, passages))

        return [*side(run[:place][::-1])[::-1], run[place], *side(run[place + 1 :])]
