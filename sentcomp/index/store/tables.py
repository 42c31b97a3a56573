"""An index's tables. Each row is a number and some blobs, which carry their own checksums."""

from collections.abc import Iterator, Sequence

from .database import APPLICATION_ID, FORMAT_VERSION, Damaged, Database
from .packing import seal, unseal

COLUMNS = {
    "catalog": ("data",),
    "spare": ("data",),
    "blocks": ("outline", "signs", "layout", "bodies"),
    "words": ("data",),
    "originals": ("data",),
}
_PAGE_BYTES = 1024  # so that a small index stays small
# From SQLite's file format: what an overflow page holds, and the least of a row that stays behind.
_OVERFLOW_BYTES, _LEAST_LOCAL_BYTES = _PAGE_BYTES - 4, (_PAGE_BYTES - 12) * 32 // 255 - 23
_MOST_HEADER_BYTES = 32


def create_tables(database: Database) -> None:
    """Inside a transaction, on a blank file that `set_page_layout` has seen."""
    with database.scratch() as sql:
        for name, columns in COLUMNS.items():
            blobs = ", ".join(("padding", *columns))
            sql.execute(f"CREATE TABLE {name} (number INTEGER PRIMARY KEY, {blobs})")
        sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def set_page_layout(database: Database) -> None:
    database.patiently(f"PRAGMA page_size = {_PAGE_BYTES}")
    database.patiently("PRAGMA auto_vacuum = FULL")


def _padding(blobs: Sequence[bytes]) -> bytes:
    """Zeros that push all of a row's content out of SQLite's tree, into overflow pages.

    When SQLite rebalances a tree it can leave copies of rows behind, which `secure_delete` never
    finds. An overflow page belongs to one row, and is zeroed with it. A row that nearly fills its
    last one keeps only its first `_LEAST_LOCAL_BYTES` in the tree.
    """
    to_fill = -(sum(map(len, blobs)) + _MOST_HEADER_BYTES) % _OVERFLOW_BYTES
    return bytes(_LEAST_LOCAL_BYTES + to_fill)


class Table:
    """Its methods run inside the caller's transaction."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self.name = database, name

    def seal(self, number: int, data: bytes, column: str = "data") -> bytes:
        return seal(f"{self.name} {number} {column}", data)

    def unseal(self, number: int, sealed: bytes, column: str = "data") -> bytes:
        """Raises `Damaged` unless it is what `seal` gave."""
        data = unseal(f"{self.name} {number} {column}", sealed)
        if data is None:
            raise self.damaged(f"row {number} of its {self.name} differs from its checksum")
        return data

    def damaged(self, cause: str) -> Damaged:
        return Damaged(self._database.path, cause)

    def put(self, number: int, *blobs: bytes) -> None:
        row = {"number": number, **dict(zip(COLUMNS[self.name], blobs, strict=True))}
        row["padding"] = _padding(blobs)
        names, marks = ", ".join(row), ", ".join(f":{name}" for name in row)
        with self._database.scratch() as sql:
            sql.execute(f"REPLACE INTO {self.name} ({names}) VALUES ({marks})", row)

    def delete(self, number: int) -> None:
        with self._database.scratch() as sql:
            sql.execute(f"DELETE FROM {self.name} WHERE number = ?", (number,))

    def write(self, number: int, data: bytes) -> None:
        """`put`, with a checksum, for a table whose one blob is `data`."""
        self.put(number, self.seal(number, data))

    def read(self, number: int) -> bytes:
        """What `write` was given. Raises `Damaged`."""
        (sealed,) = self.get(number, "data")
        return self.unseal(number, sealed)

    def get(self, number: int, *columns: str) -> list[bytes]:
        """Raises `Damaged` if the row is missing."""
        with self._database.scratch() as sql:
            found = sql.execute(f"{self._select(columns)} WHERE number = ?", (number,)).fetchone()
        if not found:
            raise self.damaged(f"row {number} of its {self.name} is missing")
        return list(found[1:])

    def number_before(self, limit: int) -> int | None:
        """The highest number in use that is below `limit`."""
        query = f"SELECT max(number) FROM {self.name} WHERE number < ?"
        with self._database.scratch() as sql:
            return sql.execute(query, (limit,)).fetchone()[0]

    def rows(self, limit: int, *columns: str) -> Iterator[tuple[int, list[bytes]]]:
        """`Database.rows_in_reach`, as numbers and blobs."""
        found = self._database.rows_in_reach(self._select(columns), limit)
        return ((number, blobs) for number, *blobs in found)

    def _select(self, columns: Sequence[str]) -> str:
        # Damage can give a value any type.
        blobs = "".join(f", CAST(coalesce({column}, '') AS BLOB)" for column in columns)
        return f"SELECT number{blobs} FROM {self.name}"
