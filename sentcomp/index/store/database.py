"""An index's SQLite file: its transactions, and its errors in plain words."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"sntc")
_WAIT_SECONDS = 60.0  # for another process's transaction, which usually takes a fraction of one
_ROWS_PER_READ, _FAILURES_PER_STRIDE = 64, 256
_SMALLEST_DATABASE = 512  # SQLite would take a file of one byte for a blank one, and overwrite it


class Damaged(ValueError):
    def __init__(self, path: object, cause: str) -> None:
        super().__init__(
            f"{path}: is damaged or not an index ({cause}); restore it from a copy, or save what "
            "is left with `sentcomp extract`"
        )
        self.cause = cause


class Database:
    """One connection, which threads take in turn.

    It uses SQLite's rollback journal, so that an index at rest is always one whole file.
    """

    def __init__(
        self, path: Path, salvage: bool = False, is_draft: bool = False, is_read_only: bool = False
    ) -> None:
        """`salvage` opens even a file that was cut short.

        A draft is a temporary file that will replace the one at `path`. SQLite deletes it, however
        the process ends.
        """
        self.path, self.lock = path, threading.RLock()
        self.is_read_only, self._writes = is_read_only, 0
        if is_draft or str(path) == ":memory:":
            name = "" if is_draft else ":memory:"
        elif path.is_file() and 0 < path.stat().st_size < _SMALLEST_DATABASE:
            raise Damaged(path, "it is too short")
        else:
            name = str(path.absolute())  # or a name that starts with "file:" would be a URI
            name = f"{Path(name).as_uri()}?mode=ro" if is_read_only else name
        with self._plain_errors():
            self._connection = sql = sqlite3.connect(
                name, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=is_read_only
            )
            try:
                sql.execute(f"PRAGMA writable_schema = {salvage}")
                sql.execute("PRAGMA secure_delete = ON")  # zero what is removed
                sql.execute("PRAGMA cell_size_check = ON")
                # A commit survives a power cut: its folder is flushed, and on macOS its drive.
                sql.execute("PRAGMA synchronous = EXTRA")
                sql.execute("PRAGMA fullfsync = ON")
            except BaseException:
                sql.close()
                raise

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    def format(self) -> int | None:
        """The file's format version, or `None` if it is still blank."""
        with self.reading() as sql:
            (application,) = sql.execute("PRAGMA application_id").fetchone()
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if not application and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                return None
        if application != APPLICATION_ID:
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
            sql.execute("PRAGMA user_version")  # a transaction locks the file at its first read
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
                yield sql
            finally:
                sql.rollback()  # a commit would fail again on any damage that was met

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Changes that reach the disk together or not at all."""
        with self.scratch() as sql:
            try:
                with sql:
                    sql.execute("BEGIN IMMEDIATE")
                    yield sql
            finally:
                self._writes += 1

    @contextmanager
    def only_writer(self) -> Iterator[None]:
        """Keep other writers out across several transactions. Readers go on."""
        with self.scratch() as sql:
            sql.execute("BEGIN IMMEDIATE")
            sql.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the locks that it has
            try:
                sql.rollback()
                yield
            finally:
                sql.execute("PRAGMA locking_mode = NORMAL")
                with closing(sql.execute("PRAGMA user_version")) as releasing:
                    releasing.fetchall()

    def become(self, draft: "Database") -> None:
        """Take on all of the draft's content, in one transaction."""
        with self.scratch() as sql, draft.scratch() as source:
            self._writes += 1
            source.backup(sql)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise ValueError(f"{self.path}: {error}") from error  # as after `close`
        except UnicodeDecodeError as error:  # SQLite's message quotes a damaged schema
            raise Damaged(self.path, "its tables cannot be read") from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise TimeoutError(
                    f"{self.path}: another process is using it; try again when that has finished"
                ) from error
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                cause = f"{error}; what was added before is safe"
                raise OSError(errno.ENOSPC, cause, str(self.path)) from error
            if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
                raise OSError(
                    f"{self.path}: a write was interrupted, and a reader may not undo it; run "
                    "`sentcomp verify` on it, as a user who may write to it"
                ) from error
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
                raise OSError(f"{self.path}: {error}; check its path and permissions") from error
            raise Damaged(self.path, str(error)) from error
