"""A table's other columns, as JSON values that a filter can compare."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..runtime.terminal import excerpt, logger
from .cells import ColumnType, as_json
from .finding import LocalSource, Source
from .readers.csv_table import find_dialect
from .rows import TextRow

_MOST_BYTES, _MOST_NUMBERS = 1024, 63  # more are a picture or an embedding

Metadata = dict[str, Any]


def rows_with_metadata(
    source: Source, column: str | None, id_column: str | None = None
) -> Iterator[tuple[TextRow, Metadata]]:
    """Each of `source.text_rows`, and its columns other than the text and the id.

    Null, NaN and blank cells are left out. Dates and times become ISO 8601 strings, which sort in
    order. A column of text has another type only if it does in every row that has text.

    Raises:
        ValueError: a row is broken.
    """
    types = _column_types(source, column, id_column) if isinstance(source, LocalSource) else {}
    bulky: set[str] = set()
    for row in source.text_rows(column, id_column, others=True):
        metadata = {}
        for name, cell in (row.others or {}).items():
            if _is_bulky(cell):
                if name not in bulky:
                    logger.warning(f"{row.place}: {excerpt(name)} is too large to be metadata")
                bulky.add(name)
                continue
            value = types[name].value(cell) if name in types and isinstance(cell, str) else cell
            if (value := as_json(value)) is not None:
                metadata[as_json(name)] = value
        yield row, metadata


def _column_types(
    source: LocalSource, column: str | None, id_column: str | None
) -> dict[str, ColumnType]:
    """By the whole column, so that the postcode 90210 stays text beside 02134."""
    dialect = source.format == "csv" and source.text_file and find_dialect(source.text_file, column)
    types: dict[str, ColumnType] = defaultdict(
        lambda: ColumnType(dialect.delimiter if dialect else None)
    )
    for row in source.text_rows(column, id_column, others=True):
        for name, cell in (row.others or {}).items():
            if isinstance(cell, str) and row.text:  # not a row of units or of totals
                types[name].add(cell)
    for name, found in types.items():
        if doubt := found.settle():
            logger.warning(f"{source.name}: the column {excerpt(name)} stays text, because {doubt}")
    return types


def _is_bulky(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_is_bulky, value.values()))
    if isinstance(value, list):
        is_vector = len(value) > _MOST_NUMBERS and isinstance(value[0], float)
        return is_vector or any(map(_is_bulky, value))
    return isinstance(value, bytes) and len(value) > _MOST_BYTES
