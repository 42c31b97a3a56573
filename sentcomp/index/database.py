"""An index's SQLite file: its schema, its transactions, and its errors in plain words."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"sntc")
_WAIT_SECONDS = 60.0  # for another process's transaction, which usually takes a fraction of one

# A document has no row of its own, which saves a short one a fifth of its bytes.
_SCHEMA = (
    "CREATE TABLE model (name TEXT, weights TEXT)",
    """CREATE TABLE sources (
        number INTEGER PRIMARY KEY,
        name TEXT UNIQUE,
        base TEXT,  -- the folder that the name is relative to; '' is the index's own
        digest BLOB,  -- of the file, while the index holds all of it
        encoding TEXT,  -- for a text file; NULL for a table
        byte_order_mark INTEGER,
        gzipped INTEGER
    )""",
    """CREATE TABLE passages (
        number INTEGER PRIMARY KEY,  -- a document's passages have consecutive numbers
        place INTEGER,  -- in its document, from 0
        line INTEGER,
        record BLOB,
        -- The rest describe the document, and are set at place 0 alone.
        id,
        row INTEGER,  -- in place of an id, for a row of a table that has none
        source INTEGER,
        checksum INTEGER
    )""",
    "CREATE UNIQUE INDEX by_id ON passages (id) WHERE id IS NOT NULL",
    "CREATE UNIQUE INDEX by_row ON passages (source, row) WHERE row IS NOT NULL",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def damaged(path: object, cause: str) -> ValueError:
    return ValueError(f"{path}: is damaged or not an index ({cause}); restore it from a copy")


class Database:
    """One connection, which threads take in turn.

    It uses SQLite's rollback journal, so that an index at rest is always one whole file.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.RLock()
        self._writes = 0
        with self._plain_errors():
            self._connection = sqlite3.connect(
                path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.execute("PRAGMA secure_delete = ON")  # zero what is removed

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    def model(self) -> tuple[str, str] | None:
        """The name and fingerprint of the index's model, or `None` if the file is still blank."""
        with self.reading() as sql:
            (application,) = sql.execute("PRAGMA application_id").fetchone()
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if not application and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                return None
            if application != _APPLICATION_ID:
                raise ValueError(f"{self.path}: is another program's database; name another file")
            if version > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path}: has index format {version}, and this sentcomp reads up to "
                    f"{FORMAT_VERSION}; upgrade sentcomp"
                )
            if model := sql.execute("SELECT name, weights FROM model").fetchone():
                return model
            raise damaged(self.path, "it names no model")

    def create(self, model_name: str, weights: str) -> None:
        """Give a blank file the schema, unless another process has just done so."""
        with self.scratch() as sql:
            sql.execute("PRAGMA page_size = 2048")  # so that a small index stays small
            sql.execute("PRAGMA auto_vacuum = FULL")
        with self.writing() as sql:
            if not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    sql.execute(statement)
                sql.execute("INSERT INTO model VALUES (?, ?)", (model_name, weights))

    def version(self) -> tuple[int, int]:
        """A value that changes whenever this process or another changes the file."""
        with self.scratch() as sql:
            return self._writes, sql.execute("PRAGMA data_version").fetchone()[0]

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
            else:
                with sql:
                    sql.execute("BEGIN")
                    yield sql

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Changes that reach the disk together or not at all."""
        with self.scratch() as sql, sql:
            sql.execute("BEGIN IMMEDIATE")
            self._writes += 1
            yield sql

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise ValueError(f"{self.path}: {error}") from error  # as after `close`
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise TimeoutError(
                    f"{self.path}: another process is using it; try again when that has finished"
                ) from error
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                cause = f"{error}; what was added before is safe"
                raise OSError(errno.ENOSPC, cause, str(self.path)) from error
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
                raise OSError(f"{self.path}: {error}; check its path and permissions") from error
            raise damaged(self.path, str(error)) from error
