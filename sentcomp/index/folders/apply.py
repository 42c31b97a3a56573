"""Storing what has been read. A file replaces its old version within one transaction."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from ...runtime.terminal import logger
from ..store import coding
from ..store.catalog import Catalog
from ..store.changes import Change
from ..store.coding import Coded, Known
from ..store.documents import Read, decoded, fetch
from ..store.entries import Document, Id, Origin, digest_of
from ..store.erasure import Replaced, erase
from ..store.index_file import IndexFile
from ..store.packing import to_json
from .reading import Content, read
from .summary import Updated

# A table's first rows decide how it is read, so more of them may change the meaning of the others.
_ROWS_THAT_DECIDE = 200
_BATCHES_PER_CHANGE = 8  # of the model's; without the model, so many take about a second
_MOST_WAITING_BYTES = 2**26


class _Waiting(NamedTuple):
    """A file that is ready for the next transaction."""

    origin: Origin
    original: list[bytes]
    coded: Coded
    replaced: Replaced | None


class Storer:
    """For use during the run's turn. It has the numbers of the origins that it `set_aside`."""

    def __init__(self, file: IndexFile, done: Updated, due: set[int], is_dry: bool) -> None:
        """`due` are the origins that this run will read again."""
        self._file, self._done, self._due, self._is_dry = file, done, due, is_dry
        self._waiting: list[_Waiting] = []
        self._waiting_passages = self._waiting_bytes = 0
        self.set_aside: set[int] = set()
        with file.reading() as snapshot:
            self._remains = [x for x in snapshot.origins.values() if x.gone == "damaged"]

    def store(self, content: Content, old: Origin | None) -> None:
        """A small file waits for others, or for `flush`. Raises `ValueError` if ids clash."""
        replaced = None
        if old:
            self._due.discard(old.number)
            facts = content.is_whole, content.is_empty, content.starts_with(old)
            replaced = Replaced(old, content.origin, *facts)
        if part := content.file:
            known = self._known_text(replaced, part.text) if replaced else None
            coded = self._file.coder.prepare(part.text, part.landmarks, part.metadata, known)
            self._waiting.append(_Waiting(content.origin, content.original(), coded, replaced))
            self._waiting_passages += len(coded.passages)
            self._waiting_bytes += content.origin.size or 0
        else:
            self.flush()
            self._store_table(content, replaced)
        self._done.actions.append(("update" if old else "add", content.origin.name))
        self._done.bytes_read += content.origin.size or 0

    @property
    def is_full(self) -> bool:
        most_passages = _BATCHES_PER_CHANGE * coding.PASSAGES_PER_BATCH
        return self._waiting_passages >= most_passages or self._waiting_bytes >= _MOST_WAITING_BYTES

    def flush(self) -> None:
        if not self._waiting:
            return
        with self._file.changing() as change:
            for origin, original, coded, replaced in self._waiting:
                number = self._make_way(change, origin, replaced, staying={origin.name})
                key = _free_id(change.catalog, origin.name)
                origin = origin._replace(number=number, id=None if key == origin.name else key)
                change.add(coded, origin=change.put_origin(origin, original))
        self._done.written += len(self._waiting)
        self._waiting, self._waiting_passages, self._waiting_bytes = [], 0, 0

    def _store_table(self, content: Content, replaced: Replaced | None) -> None:
        self._refuse_clashes(content, replaced.old.number if replaced else None)
        known: Known = {}
        if replaced:
            unchanged, known = self._compare_rows(content, replaced)
            replaced = replaced._replace(unchanged=unchanged if replaced.is_allowed else set())
        spared = {(x.key, x.row) for x in replaced.unchanged} if replaced else set()
        original, written = content.original(), 0
        with self._file.changing() as change:
            number = self._make_way(change, content.origin, replaced, content.row_ids)
            catalog = change.catalog
            for key in content.row_ids & catalog.by_id.keys():
                holder = catalog.by_id.get(key)
                if holder and holder.origin != number and (other := catalog.origin_of(holder)):
                    if holder.is_file:
                        change.put_origin(other._replace(id=_free_id(catalog, str(key))))
                    else:
                        change.put_origin(other._replace(has_long_ids=True))
            origin = change.put_origin(content.origin._replace(number=number), original)
            for part in content.parts():
                if (part.key, part.row) not in spared:
                    coded = self._file.coder.prepare(part.text, None, part.metadata, known)
                    change.add(coded, part.key, origin, part.row)
                    written += 1
        self._done.written += written

    def _make_way(
        self, change: Change, new: Origin, replaced: Replaced | None, staying: set[Id]
    ) -> int:
        """Erase the old version, or else set it aside. Returns the new one's number, or 0.

        `staying` are the ids that the new one has.
        """
        catalog = change.catalog
        for remains in self._remains:
            if (remains.location, remains.digest) == (new.location, new.digest) and new.digest:
                erase(change, Replaced(remains, new, True, False, has_old_bytes=True))
        if not replaced:
            return 0
        old = catalog.origins[replaced.old.number]
        documents = catalog.documents_of(old)
        if replaced.is_allowed:
            ids = (x.id_given(new) for x in documents)
            self._done.removed += sum(key not in staying for key in ids)
            erase(change, replaced)
            return old.number
        if not catalog.holds_anything(old):
            return old.number
        self.set_aside.add(old.number)
        kept = old._replace(name=_name_when_kept(old), id=None, is_missing=True, is_guess=False)
        is_kept = change.state.keep_missing and old.base and (old.is_missing or old.is_guess)
        if is_kept and catalog.can_show(kept):
            change.put_origin(kept)
            logger.warning(
                f"{old.name}: is another file now, so the old one is kept as {kept.name}"
            )
        else:
            change.put_origin(old._replace(gone="replaced", has_long_ids=False, is_guess=False))
            self._done.removed += len(documents)
            logger.warning(f"{old.name}: {_why_not(replaced)}; `extract --gone` has the old one")
        return 0

    def _refuse_clashes(self, content: Content, own: int | None) -> None:
        """A row may move from one table to another, but no two may have its id."""
        with self._file.reading() as snapshot:
            catalog = snapshot.catalog
            holders = {x: catalog.by_id[x] for x in content.row_ids & catalog.by_id.keys()}
            owners = {holder.origin: catalog.origin_of(holder) for holder in holders.values()}
        ids_now = {x.number: self._ids_now(x) for x in owners.values() if x and x.number != own}
        for key, holder in holders.items():
            owner = owners[holder.origin]
            if not owner:
                raise ValueError(
                    f"{content.origin.name}: a document that a program added already has the id "
                    f"{key!r}; remove that one, or use another index"
                )
            if owner.number != own and not holder.is_file:
                ids = ids_now[owner.number]
                if holder.row or ids is None or key in ids:
                    raise ValueError(
                        f"{content.origin.name}: {owner.name} already has the id {key!r}; pass "
                        "--id-column '', or use another index"
                    )

    def _ids_now(self, table: Origin) -> set[Id] | None:
        """Those that its file still has, or `None` if its rows are to stay as they are."""
        if not table.location or not table.is_table:
            return None
        if not os.path.lexists(table.location):
            return set()
        if table.number in self._due:
            with suppress(OSError, ValueError), read(table.location, table, table, True) as content:
                return content.row_ids
        return None

    def _documents_of(self, origin: Origin) -> list[Document]:
        with self._file.reading() as snapshot:
            return snapshot.catalog.documents_of(origin)

    def _fetched(self, documents: Iterable[Document]) -> Iterator[Read]:
        for document in documents:
            with self._file.reading() as snapshot:
                fetched = fetch(snapshot, document)
            yield fetched

    def _known_text(self, replaced: Replaced, text: str) -> Known:
        """The old version's passages."""
        old, new = replaced.old, replaced.new
        if old.is_table or self._is_dry:
            return {}
        fetched = list(self._fetched(self._documents_of(old)))
        are_alike = old.is_plain_text and new.is_plain_text and old.encoding == new.encoding
        if fetched and replaced.has_old_bytes and are_alike and all(fetched[0].passages):
            # The text starts as it did, so there is no need to decode it.
            passages = list(filter(None, fetched[0].passages))
            known = {
                (x.heading, text[x.start : y.start]): x for x, y in itertools.pairwise(passages)
            }
            if old.digest == new.digest:
                known[passages[-1].heading, text[passages[-1].start :]] = passages[-1]
            return known
        reads = decoded(self._file.coder, fetched)
        return {key: passage for each in reads for key, passage in each.known().items()}

    def _compare_rows(self, content: Content, replaced: Replaced) -> tuple[set[Document], Known]:
        """The stored rows that are as they were, and the passages of the others."""
        old, documents = replaced.old, self._documents_of(replaced.old)
        if self._is_dry:
            return set(), {}
        with self._file.reading() as snapshot:  # as JSON, in which true is not 1
            stored = {(x.key, x.row): (x, to_json(snapshot.metadata(x.first))) for x in documents}
        has_grown = replaced.has_old_bytes and old.flags == content.origin.flags
        # Of the old rows only the last can then have changed, so the others are not decoded.
        is_trusted = has_grown and not old.is_partial and len(documents) > _ROWS_THAT_DECIDE
        unchanged, digests = set(), {}
        for place, part in enumerate(() if old.is_outdated else content.parts(), 1):
            document, metadata = stored.get((part.key, part.row), (None, None))
            if document and metadata == to_json(part.metadata):
                if is_trusted and place < len(documents):
                    unchanged.add(document)
                else:
                    digests[document] = digest_of([part.text.encode()])
        known: dict = {}
        others = [document for document in documents if document not in unchanged]
        for each in decoded(self._file.coder, self._fetched(others)):
            known |= each.known()
            if each.text is not None and digests.get(each.document) == digest_of(
                [each.text.encode()]
            ):
                unchanged.add(each.document)
        return unchanged, known


def _free_id(catalog: Catalog, name: str) -> str:
    """A file's name or, if that is taken, another way to write it."""
    while name in catalog.by_id:
        name = f"./{name}"
    return name


def _name_when_kept(origin: Origin) -> str:
    """`notes/plan.txt.gz` gives `notes/plan (kept 7).txt.gz`."""
    path = PurePosixPath(origin.name)
    stem, dot, suffixes = path.name.partition(".")
    return str(path.with_name(f"{stem} (kept {origin.number}){dot}{suffixes}"))


def _why_not(replaced: Replaced) -> str:
    if not replaced.is_whole:
        return "changed while it was read"
    return "is empty now" if replaced.is_empty else "may be another file now"
