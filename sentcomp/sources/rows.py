"""What the readers yield, and the steps that several of them share."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..runtime.terminal import logger
from .columns import choose_column, id_column_among, matching_columns, missing_column_error
from .limits import MAX_ROW_CHARACTERS

_SURROGATE = re.compile("[\ud800-\udfff]")


class TextRow(NamedTuple):
    """A row of a table, or a line of a text file."""

    place: str  # such as "notes.csv, line 7"
    text: str | None  # None if the row has no text
    id: object = None  # the value in the id column, if one was asked for
    others: dict[str, Any] | None = None  # its other columns, if they were asked for


Row = tuple[str, list[Any]]  # a place, and the cells there


def checked_row(
    place: str, value: object, key: object = None, others: dict[str, Any] | None = None
) -> TextRow:
    """Raises `ValueError` unless the value is null, or a string within the limit for one row."""
    if value is None:
        return TextRow(place, None, key, others)
    if not isinstance(value, str):
        raise ValueError(
            f"{place}: the text is of type {type(value).__name__}, not a string; "
            "mend the row, or choose another --column"
        )
    if len(value) > MAX_ROW_CHARACTERS:
        raise ValueError(
            f"{place}: over the limit of {MAX_ROW_CHARACTERS:,} characters in one row; split it"
        )
    if not value.isascii() and _SURROGATE.search(value):
        logger.warning(f"{place}: holds half of a surrogate pair, read as U+FFFD")
        value = _SURROGATE.sub("\ufffd", value)
    return TextRow(place, value, key, others)


def object_text_rows(
    objects: Iterable[tuple[str, object]], column: str | None, id_column: str | None, others: bool
) -> Iterator[TextRow]:
    """Rows from `(place, value)` pairs, where each value is a mapping, a string or null.

    A mapping without the text's key is an empty row, but it is an error if all lack it.
    """
    chosen: dict[tuple[str, ...], str] = {}  # for each set of keys that could hold the text
    first_miss: ValueError | None = None
    for place, value in objects:
        row_id = id_name = rest = None
        if isinstance(value, dict):
            if id_column:
                ids = _with_dotted_key(value, id_column)
                id_name = id_column_among(list(ids), id_column, place)
                row_id = ids[id_name]
            fields = _with_dotted_key(value, column)
            names = list(fields)
            matches = tuple(matching_columns(names, column))
            if matches and matches not in chosen:
                chosen[matches] = choose_column(names, column, place)
            elif not matches and names and first_miss is None:
                first_miss = missing_column_error(names, column, place)
            if others:
                rest = _without(_without(value, chosen.get(matches)), id_name)
            value = fields[chosen[matches]] if matches else None
        yield checked_row(place, value, row_id, rest)
    if not chosen and first_miss:
        raise first_miss


def _with_dotted_key(fields: dict[str, object], column: str | None) -> dict[str, object]:
    """If `column` is a path to a nested value, such as `page.text`, that value under that key."""
    if not column or "." not in column or column in fields:
        return fields
    value: object = fields
    for key in column.split("."):
        if not isinstance(value, dict) or key not in value:
            return fields
        value = value[key]
    return {column: value}


def _without(fields: dict[str, Any], column: str | None) -> dict[str, Any]:
    """A copy that lacks this key, or this path to a nested value."""
    outer, _, inner = (column or "").partition(".")
    if column not in fields and inner and isinstance(fields.get(outer), dict):
        return {**fields, outer: _without(fields[outer], inner) or None}
    return {name: value for name, value in fields.items() if name != column}


def object_rows(objects: Iterable[tuple[str, object]]) -> Iterator[Row]:
    """Rows from `(place, value)` pairs. The first mapping's keys come before it, as a header."""
    names: list[str] | None = None
    for place, value in objects:
        if isinstance(value, dict):
            if names is None:
                names = list(value)
                yield place, names
            yield place, [value.get(name) for name in names]
        elif value is not None:
            yield place, [value]
