"""`IndexFile`: an index of either format, with the model that reads it. The commands share it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from . import format_1
from .catalog import Catalog
from .changes import Change
from .coding import PASSAGES_PER_BATCH, Coder
from .database import Damaged, Database
from .entries import Choices, Document, Origin, Stored
from .format_1 import Format1
from .metadata import Metadata
from .snapshot import State, Store, create

Reader = Store | Format1


class Read(NamedTuple):
    """A document as it was read. A damaged passage is `None` in both lists."""

    document: Document
    origin: Origin | None
    passages: list[Stored | None]
    texts: list[str | None]
    metadata: Metadata

    @property
    def text(self) -> str | None:
        """`None` if any of it is damaged."""
        return None if None in self.texts else "".join(filter(None, self.texts))

    def known(self) -> dict[str, Stored]:
        """Its sound passages, by their text."""
        pairs = zip(self.texts, self.passages, strict=True)
        return {text: passage for text, passage in pairs if text is not None and passage}


class IndexFile:
    def __init__(self, database: Database, coder: Coder) -> None:
        """Take over the database, which becomes an index if it is blank.

        Raises:
            ValueError: it is damaged or not an index, or belongs to other weights.
        """
        self.database, self.path, self.coder = database, database.path, coder
        self._reader: tuple[object, Reader] | None = None  # with the version that it is of
        codec = coder.codec
        try:
            if database.format() is None:
                if database.is_read_only:
                    raise _blank(self.path)
                create(database, State(codec.name, codec.fingerprint, gitignore=True))
            with self.reading() as reader:
                name, weights = reader.model
            if weights not in codec.known_fingerprints:
                raise ValueError(
                    f"{self.path}: was written by other weights ({name!r}, {weights}), not these "
                    f"({codec.fingerprint}); name that model"
                )
        except BaseException:
            database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """A view that does not change. What it has loaded is kept until the file does."""
        with self.database.reading():
            version = self.database.version()
            if not self._reader or self._reader[0] != version:
                self._reader = None
                kind = Format1 if self.database.format() == 1 else Store
                self._reader = version, kind(self.database, self.coder.codec.sign_bytes)
            yield self._reader[1]

    @contextmanager
    def changing(self) -> Iterator[Change]:
        """One transaction, on a file of format 2."""
        with self.database.lock:
            with self.database.writing(), self.reading() as store:
                assert isinstance(store, Store)
                self.whole_catalog()
                change = Change(store)
                yield change
                change.finish()
                writes, others_writes = self.database.version()
            self._reader = (writes + 1, others_writes), store  # it has kept up with this change

    def choices(self) -> Choices:
        with self.reading() as reader:
            return reader.state.choices() if isinstance(reader, Store) else Choices()

    def whole_catalog(self) -> Catalog:
        """Raises `Damaged` if any of it is lost."""
        with self.reading() as reader:
            catalog = reader.catalog
        if catalog.lost_documents or catalog.lost_origins:
            lost = max(catalog.lost_documents, catalog.lost_origins)
            raise Damaged(self.path, f"the ids of {lost:,} document(s) are lost")
        return catalog

    def read(self, catalog: Catalog, documents: Iterable[Document]) -> Iterator[Read]:
        """These documents of the catalog, of which short ones are decoded together.

        The file is not held between batches. A document that another process replaces meanwhile
        comes as it now is, and one that it removes is left out.
        """
        remaining = iter(documents)
        while batch := self._fetch(catalog, remaining):
            stored = [passage for read in batch for passage in read.passages]
            starts = range(0, len(stored), PASSAGES_PER_BATCH)
            runs = (self.coder.decode(stored[x : x + PASSAGES_PER_BATCH]) for x in starts)
            texts = (text for run in runs for text in run)
            for read in batch:
                read.texts.extend(next(texts) for _ in read.passages)
                expected = read.document.checksum
                if expected is not None and expected != format_1.checksum(read.text or ""):
                    read.texts[:] = [None] * len(read.passages)
                yield read

    def _fetch(self, listed: Catalog, documents: Iterator[Document]) -> list[Read]:
        """Some of them, with no texts as yet."""
        batch, size = [], 0
        with self.reading() as reader:
            catalog = reader.catalog
            for wanted in documents:
                document: Document | None = wanted
                if catalog.documents.get(wanted.first) != wanted:
                    is_named = not listed.is_orphan(wanted)
                    document = catalog.by_id.get(listed.id_of(wanted)) if is_named else None
                if document:
                    metadata: Metadata = {}
                    with suppress(Damaged):  # its first passage is then lost as well
                        metadata = reader.metadata(document.first)
                    passages = list(map(reader.passage, document.numbers))
                    batch.append(
                        Read(document, catalog.origin_of(document), passages, [], metadata)
                    )
                    size += document.size
                if size >= PASSAGES_PER_BATCH:
                    break
        return batch


def _blank(path: Path) -> ValueError:
    return ValueError(f"{path}: is empty, and not an index; make one with `sentcomp index`")


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; an index is one file")


def check_exists(path: Path) -> None:
    refuse_folder(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such index; make one with `sentcomp index`")


def check_is_index(path: Path) -> None:
    """For the commands that only read, which must never make one. Raises if it is not."""
    check_exists(path)
    database = Database(path, salvage=True)
    try:
        if database.format() is None:
            raise _blank(path)
    finally:
        database.close()
