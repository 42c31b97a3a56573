"""Storing sources that are new or have changed. Only the passages that differ are coded."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...runtime.batches import in_batches
from ...runtime.terminal import Progress
from ...sources.finding import LocalSource, Source
from ...sources.text_files import original_bytes
from ..store.changes import Change
from ..store.coding import Coded, Job
from ..store.entries import Document, Id, Origin, Stored, digest_of
from ..store.index_file import IndexFile
from ..store.packing import to_json
from .reading import Settings, Text, first_bytes, read_original, read_rows
from .walk import raw_blocks

# A table's first rows decide how it is read, so more of them may change the meaning of the others.
_ROWS_THAT_DECIDE = 200
_ROWS_PER_READ = 4096


class Update(NamedTuple):
    origin: Origin  # as it is to be stored
    old: Origin | None  # what is stored under its name
    source: Source

    @property
    def path(self) -> Path | None:
        return self.source.file.content if isinstance(self.source, LocalSource) else None


def _has_only_grown(old: Origin | None, new: Origin, blocks: Iterable[bytes]) -> bool:
    """Whether these bytes of a file start with all that it had before."""
    if not old or old.is_partial or (old.flags, old.encoding) != (new.flags, new.encoding):
        return False
    return digest_of(first_bytes(blocks, old.size or 0)) == old.digest


def _is_another_file(old: Origin, new: Origin) -> bool:
    """Whether the file had been missing or has been emptied, so that this is no edit of it."""
    return old.digest != new.digest and old.size != 0 and (old.is_missing or new.size == 0)


def _free_id(change: Change, name: str) -> str:
    """Another way to write a file's name."""
    while name in change.catalog.by_id:
        name = f"./{name}"
    return name


class Updater:
    """It counts documents `written` and `removed`, and lists the old files that it has `kept`."""

    def __init__(
        self, file: IndexFile, settings: Settings, counts: Counter[str], bar: Progress
    ) -> None:
        """`bar` counts the sources' bytes."""
        self._file, self._settings, self._counts, self._bar = file, settings, counts, bar
        self.kept: list[str] = []

    def store_texts(self, texts: Iterable[tuple[Origin | None, Text]]) -> None:
        """Each comes with the origin that it replaces. Small ones share a batch."""
        jobs = (
            Job(
                (read.origin, read.original),
                read.text,
                self._known(old, read),
                landmarks=read.landmarks,
                work=read.origin.size,
            )
            for old, read in texts
        )
        for batch in self._file.coder.code(jobs, self._bar.update):
            with self._file.changing() as change:
                for (origin, original), coded in batch:
                    self._put_text(change, origin, original, coded)

    def store_table(self, update: Update, ids: set[Id]) -> None:
        """Its rows a batch at a time, and at last its original. `ids` are all the rows'."""
        origin, path, settings = update.origin, update.path, self._settings
        original: list[bytes] = []
        if path and settings.originals:
            original, digest = read_original(path)
            origin = origin._replace(digest=digest)
        size, done_before = origin.size or 0, self._bar.n
        work = size / max(len(ids), 1) if size else None
        jobs = (job._replace(work=work) for job in self._changed_rows(update))
        for batch in self._file.coder.code(jobs, self._bar.update):
            with self._file.changing() as change:
                # Until the end it keeps its old digest and original, which belong together.
                stored = self._make_way(change, origin) or origin._replace(digest=None)
                stored = change.put_origin(stored._replace(is_partial=True))
                for (key, number), coded in batch:
                    holder = change.catalog.by_id.get(key)
                    if holder and holder.is_file and (other := change.catalog.origin_of(holder)):
                        change.put_origin(other._replace(id=_free_id(change, str(key))))
                    if settings.id_column:
                        change.add(coded, key, stored)
                    else:
                        change.add(coded, None, stored, number)
                self._counts["written"] += len(batch)
        self._bar.update(
            max(done_before + size - self._bar.n, 0)
        )  # for the rows that were unchanged
        is_changing = path is not None and digest_of(raw_blocks(path)) != origin.digest
        with self._file.changing() as change:
            if stored_now := self._make_way(change, origin):
                for document in change.catalog.documents_of(stored_now):
                    if document.is_file or change.catalog.id_of(document) not in ids:
                        change.erase(document)
                        self._counts["removed"] += 1
            change.put_origin(origin._replace(is_partial=is_changing), original)

    def _put_text(
        self, change: Change, origin: Origin, original: list[bytes], coded: Coded
    ) -> None:
        old = self._make_way(change, origin)
        for document in change.catalog.documents_of(old) if old else []:
            self._counts["removed"] += not document.is_file  # it was a table
            change.erase(document)
        key = old.id if old and old.id else origin.name
        holder = change.catalog.by_id.get(key)
        # A document that a program put in this file's place gives way. No other does.
        if holder and not (old and old.is_partial and holder.origin is None):
            key = _free_id(change, key)
        origin = origin._replace(id=None if key == origin.name else key)
        change.add(coded, origin=change.put_origin(origin, original))
        self._counts["written"] += 1

    def _make_way(self, change: Change, origin: Origin) -> Origin | None:
        """The stored origin that this one is to replace. If it is another file, it is kept."""
        old = change.catalog.origins.get(change.catalog.by_name.get(origin.name, 0))
        if not old or not _is_another_file(old, origin) or not change.catalog.holds_anything(old):
            return old
        change.put_origin(old._replace(is_missing=True), is_gone=True)
        self._counts["removed"] += len(change.catalog.documents_of(old))
        self.kept.append(old.name)
        return None

    def _documents_of(self, origin: Origin | None) -> list[Document]:
        with self._file.reading() as reader:
            return reader.catalog.documents_of(origin) if origin else []

    def _known(self, former: Origin | None, read: Text) -> dict[str, Stored]:
        """The old version's passages, by their text."""
        documents = self._documents_of(former)
        if len(documents) != 1 or not documents[0].is_file:
            return {}
        new = read.origin
        blocks = original_bytes([read.text], new.encoding or "", new.byte_order_mark)
        are_plain = former and former.is_plain_text and new.is_plain_text and not read.original
        if are_plain and _has_only_grown(former, new, blocks):  # no need to decode it
            with self._file.reading() as reader:
                old = list(filter(None, map(reader.passage, documents[0].numbers)))
            if len(old) == documents[0].size:
                return {read.text[x.start : later.start]: x for x, later in itertools.pairwise(old)}
        reads = self._file.read(self._file.whole_catalog(), documents)
        return {text: passage for each in reads for text, passage in each.known().items()}

    def _changed_rows(self, update: Update) -> Iterator[Job[tuple[Id, int]]]:
        catalog, documents = self._file.whole_catalog(), self._documents_of(update.old)
        rows = read_rows(update.origin.name, update.source, self._settings)
        stays = update.old is not None and not _is_another_file(update.old, update.origin)
        blocks = raw_blocks(update.path) if update.path else ()
        is_long = len(documents) > _ROWS_THAT_DECIDE
        has_grown = stays and is_long and _has_only_grown(update.old, update.origin, blocks)
        if has_grown and self._has_same_metadata(update, len(documents) - 1):
            # Of the old rows only the last can have changed, so the others are not decoded.
            later = list(itertools.islice(rows, len(documents) - 1, None))
            documents = [x for x in documents if later and catalog.id_of(x) == later[0].id]
            rows = iter(later)
        old_rows: dict[Id, tuple[str | None, bytes]] = {}  # as JSON, in which true is not 1
        known: dict[str, Stored] = {}
        for read in self._file.read(catalog, documents):
            known |= read.known()
            if stays and not read.document.is_file:
                old_rows[read.document.id_given(read.origin)] = read.text, to_json(read.metadata)
        for row in rows:
            if old_rows.get(row.id) != (row.text, to_json(row.metadata)):
                yield Job((row.id, row.number), row.text, known, row.metadata)

    def _has_same_metadata(self, update: Update, count: int) -> bool:
        """Of its first rows. A new cell can turn a CSV's column of numbers into one of strings."""
        rows = itertools.islice(read_rows(update.origin.name, update.source, self._settings), count)
        for batch in in_batches(rows, _ROWS_PER_READ):
            with self._file.reading() as reader:
                for row in batch:
                    old = reader.catalog.by_id.get(row.id)
                    if not old or to_json(reader.metadata(old.first)) != to_json(row.metadata):
                        return False
        return True
