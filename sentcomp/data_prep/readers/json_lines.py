"""JSON Lines, and files that hold a single JSON array or object."""

import json
import re
from collections.abc import Iterator

from ..decoding import TextFile
from ..options import MAX_NESTING, MAX_RECORD_CHARACTERS
from ..records import Record, Row, object_records, object_rows

_OPENS_AN_OBJECT = re.compile(r'\s*\{\s*"[^"\n]*"\s*:')
_MOST_INTEGER_DIGITS = 4000  # Python refuses to parse an integer of over 4,300


def recognises(head: bytes) -> bool:
    start = head[:4096].decode(json.detect_encoding(head), "replace")
    return bool(_OPENS_AN_OBJECT.match(start))


def records(file: TextFile, column: str | None) -> Iterator[Record]:
    return object_records(_values(file), column)


def rows(file: TextFile) -> Iterator[Row]:
    return object_rows(_values(file))


def _values(file: TextFile) -> Iterator[tuple[str, object]]:
    """The place and the parsed value of each record."""
    for number, raw_line in enumerate(file.lines(), 1):
        # Files that were joined keep their byte-order marks, and DOS's end-of-file marks.
        line = raw_line.strip().strip("\ufeff\x1a")
        if not line:
            continue
        if line == "{" or line.startswith("["):
            with file.open() as handle:
                text = handle.read(MAX_RECORD_CHARACTERS + 1)
            if text.lstrip().startswith(line):  # the file is one value, and not JSON Lines
                yield from _items_of_single_value(text, file.name, number)
                return
        yield f"{file.name}, line {number}", _parse(line, file.name, number)


def _items_of_single_value(text: str, name: str, first_line: int) -> Iterator[tuple[str, object]]:
    if len(text) > MAX_RECORD_CHARACTERS:
        raise ValueError(
            f"{name}, line {first_line}: one JSON value of over {MAX_RECORD_CHARACTERS:,} "
            "characters; write one record per line"
        )
    value = _parse(text, name, 1)
    items = value if isinstance(value, list) else [value]
    for number, item in enumerate(items, 1):
        yield f"{name}, record {number}", item


def _parse(text: str, name: str, first_line: int) -> object:
    too_deep = ValueError(
        f"{name}, line {first_line}: nested over {MAX_NESTING} levels deep; flatten it"
    )
    integer_type = float if len(text) > _MOST_INTEGER_DIGITS else int
    try:
        value = json.loads(text, strict=False, parse_int=integer_type)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{name}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}); mend or remove the record"
        ) from error
    except RecursionError:
        raise too_deep from None
    if _is_too_deep(value):
        raise too_deep
    return value


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [member for member in level if isinstance(member, list | dict)]
        if not containers:
            return False
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    return True
