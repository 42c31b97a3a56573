"""`IndexFile`: an open index, with the model that reads it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from . import migration
from .changes import Change
from .coding import Coder
from .database import FORMAT_VERSION, Database, InterruptedWrite
from .snapshot import Snapshot
from .state import State, create
from .turns import turn

NEAREST_NAME = ".sentcomp.index"


class IndexFile:
    def __init__(self, database: Database, coder: Coder) -> None:
        """Take over the database, which becomes an index if it is blank.

        Raises:
            ValueError: it is damaged or not an index, or belongs to other weights.
        """
        self.database, self.path, self.coder = database, database.path, coder
        self.real_path = self.path.resolve()  # the working folder may change
        self.home = None if str(self.path) == ":memory:" else str(self.real_path.parent)
        self._loaded: tuple[object, Snapshot] | None = None  # with the version that it is of
        self._stand_in: Database | None = None
        try:
            try:
                self._check_model(database)
            except InterruptedWrite:
                with closing(database.copy()) as undone:
                    self._check_model(undone)
        except BaseException:
            database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self.database.lock:
            self._unload()
            self.database.close()

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        """A view that does not change. What it has loaded is kept until the file does.

        A file of an older format, or with a write that may not be undone, is read through a copy.
        """
        database, version = self.database, object()
        with database.lock, ExitStack() as transaction:
            try:
                transaction.enter_context(database.reading())
                version, is_interrupted = database.version(), False
            except InterruptedWrite:
                version, is_interrupted = database.file_path.stat().st_mtime_ns, True
            if not self._loaded or self._loaded[0] != version:
                self._unload()
                if is_interrupted or database.format() != FORMAT_VERSION:
                    self._stand_in = self._readable_copy(is_interrupted)
                self._loaded = version, self.snapshot_of(self._stand_in or database)
            yield self._loaded[1]

    @contextmanager
    def changing(self) -> Iterator[Change]:
        """One transaction, on a file of today's format."""
        with self.database.lock:
            with self.database.writing(), self.reading() as snapshot:
                assert not self._stand_in
                change = Change(snapshot)
                yield change
                change.finish()
                writes, others_writes = self.database.version()
            self._loaded = (writes + 1, others_writes), snapshot  # it has kept up with this change

    @contextmanager
    def taking_turn(self, is_patient: bool = False) -> Iterator[None]:
        """Keep other runs that write waiting, and this one's other threads too."""
        database = self.database
        database.check_writable()
        with turn(self.real_path, is_patient) if database.is_shared else database.lock:
            yield

    def upgrade(self) -> None:
        """Bring an older file to today's format, whole or not at all. Raises `Damaged`."""
        if self.database.format() != FORMAT_VERSION:
            with self.database.only_writer():
                if self.database.format() != FORMAT_VERSION:  # another process may have been first
                    self.database.check_structure()
                    with closing(migration.converted(self.database, self.coder, True)) as draft:
                        self.snapshot_of(draft).check()
                        self.database.become(draft)

    def frozen(self) -> "IndexFile":
        """A private copy in today's format, in which long work sees one state and delays nobody."""
        with self.reading():
            copy = IndexFile((self._stand_in or self.database).copy(), self.coder)
        copy.home = self.home
        return copy

    def snapshot_of(self, database: Database) -> Snapshot:
        """Of this file's own database, or of one that stands for it."""
        return Snapshot(database, self.coder.codec.sign_bytes, self.home)

    def _readable_copy(self, is_interrupted: bool) -> Database:
        if not is_interrupted:
            return migration.converted(self.database, self.coder, is_to_keep=False)
        copy = self.database.copy()
        if copy.format() == FORMAT_VERSION:
            return copy
        with closing(copy):
            return migration.converted(copy, self.coder, is_to_keep=False)

    def _unload(self) -> None:
        if self._stand_in:
            self._stand_in.close()
        self._loaded = self._stand_in = None

    def _check_model(self, database: Database) -> None:
        codec = self.coder.codec
        if database.format() is None:
            if self.database.is_read_only:
                raise ValueError(
                    f"{self.path}: is empty, and not an index; make one with `sentcomp index`"
                )
            create(database, State(codec.name, codec.fingerprint, self.home))
        name, weights = migration.model_of(database)
        if weights not in codec.known_fingerprints:
            raise ValueError(
                f"{self.path}: was written by other weights ({name!r}, {weights}), not these "
                f"({codec.fingerprint}); name that model"
            )


def open_file(path: Path, coder: Coder, read_only: bool, salvage: bool = False) -> IndexFile:
    """`salvage` is that of `Database`."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; an index is one file")
    if read_only and not path.is_file():
        raise FileNotFoundError(f"{path}: no such index; make one with `sentcomp index`")
    return IndexFile(Database(path, salvage, is_read_only=read_only), coder)


def is_index(path: str | Path) -> bool:
    """Whether this is a file that starts as an index does."""
    if not os.path.isfile(path):  # noqa: PTH113, for a path raises if it is too long
        return False
    try:
        with closing(Database(Path(path), salvage=True, is_read_only=True)) as database:
            return database.has_our_mark()
    except InterruptedWrite:
        return True
    except (OSError, ValueError):
        return False


def nearest_index(folder: str | Path = ".") -> Path | None:
    """The `.sentcomp.index` in this folder or in the closest one above it, if there is any."""
    start = Path(folder).resolve()
    candidates = (each / NEAREST_NAME for each in (start, *start.parents))
    return next(filter(Path.is_file, candidates), None)
