"""Format 2. Its blocks, word lists and originals are today's.

It had the tables `state` and `origins`, with a row of JSON for each origin.
"""

import json
from contextlib import suppress
from typing import Any

from ..database import Damaged, Database
from ..entries import Origin
from ..packing import unpack_json
from ..snapshot import Snapshot
from ..state import State, StateTables, create, known_fields, row_of
from ..tables import COLUMNS, Table

_LISTED_FIELDS = ("name", "base", "digest", "size", "mode", "modified")  # the others are named


def read_state(database: Database) -> dict[str, Any]:
    table = Table(database, "state")
    try:
        return unpack_json(table.read(1))
    except Damaged:
        return unpack_json(table.read(2))


def convert(database: Database, draft: Database) -> None:
    old: dict[str, Any] = {"gitignore": False} | read_state(database)
    state = State(**known_fields(State.__annotations__, old))
    create(draft, state)
    origins, table, gone = {}, Table(database, "origins"), set(old["gone"])
    for number, (sealed,) in table.rows(state.next_origin, "data"):
        with suppress(Damaged):
            origin = _origin(json.loads(table.unseal(number, sealed)), old["bases"])
            origins[number] = origin._replace(
                number=number, gone="missing" if number in gone else None
            )
    in_use = {origin.base for origin in origins.values()}
    homes = [path for path, is_home in old["bases"] if is_home and path in in_use]
    state.home = homes[-1] if homes else None
    limits = {"blocks": state.next_passage, "words": state.next_passage}
    with draft.writing():
        for name, limit in (limits | {"originals": state.next_original}).items():
            for number, blobs in Table(database, name).rows(limit, *COLUMNS[name]):
                Table(draft, name).put(number, *blobs)
        tables = StateTables(draft)
        tables.write_origins(origins, set(map(row_of, origins)))
        catalog = Snapshot(draft, 0, None).catalog
        state.added = catalog.count_added() + catalog.lost_documents  # at most
        tables.write_state(state)


def _origin(values: list, bases: list[list]) -> Origin:
    listed, named = values[: len(_LISTED_FIELDS)], values[len(_LISTED_FIELDS) :] or [{}]
    fields = dict(zip(_LISTED_FIELDS, listed, strict=True)) | known_fields(Origin._fields, named[0])
    fields["base"] = None if fields["base"] is None else bases[fields["base"]][0]
    origin = Origin(**fields)
    needs_original = not origin.encoding or origin.gzipped
    if needs_original and origin.digest and not origin.original and not origin.is_partial:
        return origin._replace(flags=(origin.flags or {}) | {"originals": False})
    return origin
