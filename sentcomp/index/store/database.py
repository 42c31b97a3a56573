"""An index's SQLite file: its transactions, and its errors in plain words."""

import errno
import functools
import io
import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"sntc")
PRIVATE = 0o600
WAIT_SECONDS = 60.0  # for another process's transaction, which usually takes a fraction of one
_SECONDS_PER_TRY = 0.1  # Ctrl-C is not seen while SQLite waits
_UNSPILT_PAGES = 65_536  # a transaction keeps readers out once it has more changed pages
_ROWS_PER_READ, _FAILURES_PER_STRIDE = 64, 256
_SMALLEST_DATABASE = 512  # SQLite would take a file of one byte for a blank one, and overwrite it
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_TRUNCATE")


class Damaged(ValueError):
    def __init__(self, path: object, cause: str) -> None:
        super().__init__(
            f"{path}: is damaged or not an index ({cause}); restore it from a copy, or save what "
            "is left with `sentcomp extract`"
        )
        self.cause = cause


class InterruptedWrite(OSError):
    """A writer was killed in a commit, which a connection that only reads may not undo."""


class _NoLocks(OSError):
    def __init__(self, path: Path) -> None:
        cause = "its file system has no locks, which writing needs; keep the index on a local disk"
        super().__init__(errno.ENOLCK, cause, str(path))


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes a Windows share's host as part of the path, and not as an authority."""
    rest = path.as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"


@functools.cache
def _has_locks(path: Path) -> bool:
    """SQLite reports a mount with no locks as busy."""
    with suppress(BlockingIOError, PermissionError, ImportError):
        import fcntl

        # Closing this would drop every lock that the process has on the file.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)
            fcntl.lockf(descriptor, fcntl.LOCK_UN, 1)
        except OSError as error:
            return error.errno != errno.ENOLCK
    return True


def _make_privately(path: Path) -> None:
    """A missing or blank file. SQLite gives its journal the same mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        with suppress(FileExistsError):
            os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE))
    elif not path.stat().st_size:
        with suppress(OSError):  # some file systems have no modes
            path.chmod(PRIVATE)


class Database:
    """One connection, which threads take in turn.

    It uses SQLite's rollback journal, so that an index at rest is always one whole file.
    """

    def __init__(
        self, path: Path, salvage: bool = False, is_draft: bool = False, is_read_only: bool = False
    ) -> None:
        """`salvage` opens even a file that was cut short.

        A draft is a private temporary file that stands for the one at `path`. SQLite deletes it,
        however the process ends.
        """
        self.path, self.lock = path, threading.RLock()
        self.is_read_only, self._salvage, self._writes = is_read_only, salvage, 0
        self.is_shared = not is_draft and str(path) != ":memory:"  # others can open it
        if not self.is_shared:
            self._connect("" if is_draft else ":memory:")
            return
        if path.is_file() and 0 < path.stat().st_size < _SMALLEST_DATABASE:
            raise Damaged(path, "it is too short")
        if not is_read_only:
            _make_privately(path)
        self.file_path = path.resolve()  # as the working folder may change
        uri = sqlite_uri(self.file_path)
        try:
            self._connect(f"{uri}?mode={'ro' if is_read_only else 'rw'}")
        except _NoLocks:
            if not is_read_only:
                raise
            self._connect(f"{uri}?mode=ro&nolock=1")  # nothing can write to it through this mount

    def _connect(self, uri: str) -> None:
        settings = [f"writable_schema = {self._salvage}", "cell_size_check = ON"]
        settings += ["secure_delete = ON", f"cache_spill = {_UNSPILT_PAGES}"]
        # A commit survives a power cut: its folder is flushed, and on macOS its drive.
        settings += ["synchronous = EXTRA", "fullfsync = ON"]
        with self._plain_errors():
            self._connection = sqlite3.connect(
                uri, _SECONDS_PER_TRY, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            with suppress(InterruptedWrite):  # each read will say so
                for setting in settings:
                    self.patiently(f"PRAGMA {setting}")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    def has_our_mark(self) -> bool:
        with self.reading() as sql:
            return sql.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,)

    def format(self) -> int | None:
        """The file's format version, or `None` if it is still blank."""
        with self.reading() as sql:
            is_ours = self.has_our_mark()
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if not is_ours and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                return None
        if not is_ours:
            raise ValueError(f"{self.path}: is another program's database; name another file")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.path}: has index format {version}, and this sentcomp reads up to "
                f"{FORMAT_VERSION}; upgrade sentcomp"
            )
        if version < 1:
            raise Damaged(self.path, "it names no format")
        return version

    def version(self) -> tuple[int, int]:
        """A value that changes whenever this process or another changes the file."""
        with self.reading() as sql:
            return self._writes, sql.execute("PRAGMA data_version").fetchone()[0]

    def rows_in_reach(self, select: str, limit: int = 2**32) -> Iterator[tuple]:
        """The rows that SQLite can still read, in order. The caller counts them to miss the rest.

        `select` starts with a table's key, `number`, whose values are from 1 and below `limit`.
        """
        query = f"{select} WHERE number >= ? ORDER BY number LIMIT ?"
        start, failures = 1, 0
        while start < limit:
            try:
                with self.scratch() as sql:
                    found = sql.execute(
                        query, (start, 1 if failures else _ROWS_PER_READ)
                    ).fetchall()
            except Damaged:  # go on a row at a time, and in longer strides if the damage is wide
                start += 2 ** (failures // _FAILURES_PER_STRIDE) if failures else 0
                failures += 1
                continue
            if not found:
                return
            sound = [row for row in found if isinstance(row[0], int) and start <= row[0] < limit]
            yield from sound
            start = sound[-1][0] + 1 if sound else start + 2 ** (failures // _FAILURES_PER_STRIDE)
            failures = 0 if sound else failures + 1

    def check_structure(self) -> None:
        """Have SQLite check its own pages. Raises `Damaged`."""
        with self.reading() as sql:
            (verdict,) = sql.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise Damaged(self.path, verdict.splitlines()[-1])

    @contextmanager
    def scratch(self) -> Iterator[sqlite3.Connection]:
        """The connection, with no transaction begun."""
        with self.lock, self._plain_errors():
            yield self._connection

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A view that does not change. Keep it brief, for it makes writers wait. It may nest."""
        with self.scratch() as sql:
            if sql.in_transaction:
                yield sql
                return
            sql.execute("BEGIN")
            try:
                self.patiently("PRAGMA user_version")  # the first read takes the lock
                yield sql
            finally:
                sql.rollback()  # a commit would fail again on any damage that was met

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Changes that reach the disk together or not at all."""
        with self.scratch() as sql:
            self.patiently("BEGIN IMMEDIATE")
            try:
                yield sql
                self.patiently("COMMIT")
            finally:
                self._writes += 1
                sql.rollback()

    @contextmanager
    def only_writer(self) -> Iterator[None]:
        """Keep other writers out across several transactions. Readers go on."""
        with self.scratch() as sql:
            self.patiently("BEGIN IMMEDIATE")
            sql.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the locks that it has
            try:
                sql.rollback()
                yield
            finally:
                sql.execute("PRAGMA locking_mode = NORMAL")
                with closing(sql.execute("PRAGMA user_version")) as releasing:
                    releasing.fetchall()

    def become(self, other: "Database") -> None:
        """Take on all of the other's pages, in one transaction."""
        with self.scratch() as sql, other.reading() as source:
            self._writes += 1
            source.backup(sql)

    def copy(self) -> "Database":
        """A draft with the content of the last commit, damage and all."""
        draft = Database(self.path, salvage=True, is_draft=True)
        try:
            draft.become(self)
        except InterruptedWrite:
            with tempfile.TemporaryDirectory() as folder:
                for ending in ("-journal", ""):
                    with suppress(FileNotFoundError):  # a writer has just undone it
                        shutil.copyfile(f"{self.file_path}{ending}", f"{folder}/index{ending}")
                with closing(Database(Path(folder, "index"), salvage=True)) as undone:
                    draft.become(undone)
        return draft

    def check_writable(self) -> None:
        if self.is_read_only:
            raise io.UnsupportedOperation(f"{self.path}: is open with read_only; leave that out")

    def patiently(self, statement: str) -> None:
        """Run a statement that may have to wait for a lock."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                with self.scratch() as sql:
                    sql.execute(statement).fetchall()
                return
            except TimeoutError as error:
                if not _has_locks(self.file_path):
                    raise _NoLocks(self.path) from error
                if time.monotonic() > deadline:
                    raise
                time.sleep(_SECONDS_PER_TRY / 10)  # SQLite does not wait where it might deadlock

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise ValueError(f"{self.path}: {error}") from error  # as after `close`
        except UnicodeDecodeError as error:  # SQLite's message quotes a damaged schema
            raise Damaged(self.path, "its tables cannot be read") from error
        except sqlite3.DatabaseError as error:
            raise _plain_error(self.path, error) from error


def busy(path: Path) -> TimeoutError:
    return TimeoutError(f"{path}: another process is using it; try again when that has finished")


def _plain_error(path: Path, error: sqlite3.DatabaseError) -> Exception:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return busy(path)
    if name in _NO_ROOM:
        return OSError(errno.ENOSPC, f"{error}; what was added before is safe", str(path))
    if name.startswith("SQLITE_IOERR") and name.endswith("LOCK"):
        return _NoLocks(path)
    if name.startswith("SQLITE_IOERR"):
        return OSError(errno.EIO, f"{error} ({name}); check its disk or mount", str(path))
    if name == "SQLITE_READONLY_ROLLBACK":
        return InterruptedWrite(f"{path}: a write was interrupted, and this user may not undo it")
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return OSError(f"{path}: {error}; check its path and permissions")
    return Damaged(path, str(error))
