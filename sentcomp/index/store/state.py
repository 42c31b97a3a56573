"""The table `catalog`: the state of the whole index, and then its origins, some dozens to a row.

Nothing can be read without the state, and no file has a name without its origin. So every row is
kept in the table `spare` too.
"""

import dataclasses
import itertools
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .database import Damaged, Database
from .entries import Origin, Source
from .packing import pack_json, unpack_json
from .tables import Table, create_tables, set_page_layout

_STATE_ROW, _ORIGINS_PER_ROW = 1, 64


@dataclasses.dataclass
class State:
    """What concerns the whole index. Its counts show when a row has vanished."""

    model: str
    weights: str  # their fingerprint
    home: str | None = None  # the index's folder, when it was last written
    sources: list[Source] = dataclasses.field(default_factory=list)
    keep_missing: bool = False
    gitignore: bool = True
    exclude: list[str] = dataclasses.field(default_factory=list)
    next_passage: int = 1
    next_origin: int = 1
    next_original: int = 1
    documents: int = 0
    visible: int = 0  # the documents that are not gone
    added: int = 0  # the documents that have no origin
    origins: int = 0
    passages: int = 0


def known_fields(fields: Iterable[str], values: dict[str, Any]) -> dict[str, Any]:
    """Less any keys that a later release has added."""
    return {name: values[name] for name in fields if name in values}


def row_of(origin: int) -> int:
    return _STATE_ROW + 1 + origin // _ORIGINS_PER_ROW


class StateTables:
    """Its methods run inside the caller's transaction."""

    def __init__(self, database: Database) -> None:
        self._tables = Table(database, "catalog"), Table(database, "spare")

    def read_state(self) -> State:
        """Raises `Damaged`."""
        state = State(**known_fields(State.__annotations__, self._read(_STATE_ROW)))
        state.sources = list(itertools.starmap(Source, state.sources))
        return state

    def write_state(self, state: State) -> None:
        self._write(_STATE_ROW, vars(state))

    def read_origins(self, state: State) -> dict[int, Origin]:
        """Those that can still be read, by their numbers."""
        origins: list[Origin] = []
        for row in range(row_of(0), row_of(state.next_origin) + 1):
            with suppress(Damaged):
                columns = self._read(row)
                values = (
                    columns.get(name) or itertools.repeat(Origin._field_defaults[name])
                    for name in Origin._fields
                )
                origins += map(Origin._make, zip(*values, strict=False))
        return {origin.number: origin for origin in origins}

    def write_origins(self, origins: dict[int, Origin], rows: Iterable[int]) -> None:
        """Write these rows again. A field that is at its default throughout is left out."""
        for row in sorted(rows):
            first = (row - row_of(0)) * _ORIGINS_PER_ROW
            own = filter(None, map(origins.get, range(first, first + _ORIGINS_PER_ROW)))
            columns = {
                name: values
                for name, values in zip(Origin._fields, zip(*own, strict=True), strict=False)
                if any(value != Origin._field_defaults.get(name) for value in values)
            }
            self._write(row, columns)

    def check(self, state: State) -> None:
        """Raises `Damaged` unless both copies are sound."""
        limit = row_of(state.next_origin) + 1
        first, second = (
            [table.unseal(number, data) for number, (data,) in table.rows(limit, "data")]
            for table in self._tables
        )
        if first != second:
            raise self._tables[0].damaged("a row of its catalog is missing")

    def _read(self, row: int) -> dict[str, Any]:
        try:
            return unpack_json(self._tables[0].read(row))
        except Damaged:
            return unpack_json(self._tables[1].read(row))

    def _write(self, row: int, value: dict[str, Any]) -> None:
        packed = pack_json(value)
        for table in self._tables:
            if value:
                table.write(row, packed)
            else:
                table.delete(row)


def create(database: Database, state: State) -> None:
    """Make a blank file an index, unless another process has just done so."""
    set_page_layout(database)
    with database.writing():
        if database.format() is None:
            create_tables(database)
            StateTables(database).write_state(state)
