"""JSON Lines, and files of JSON arrays or of objects that span several lines."""

import itertools
import json
import re
from collections.abc import Iterator

from ..decoding import TextFile
from ..limits import MAX_NESTING, MAX_ROW_CHARACTERS
from ..rows import Row, TextRow, object_rows, object_text_rows

_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_MOST_INTEGER_DIGITS = 4000  # Python refuses to parse an integer of over 4,300


def text_rows(
    file: TextFile, column: str | None, id_column: str | None, others: bool
) -> Iterator[TextRow]:
    return object_text_rows(_values(file), column, id_column, others)


def rows(file: TextFile) -> Iterator[Row]:
    return object_rows(_values(file))


def _values(file: TextFile) -> Iterator[tuple[str, object]]:
    """The place and the parsed value of each row."""
    is_first = True
    for number, raw_line in enumerate(file.lines(), 1):
        # Files that were joined keep their byte-order marks, and DOS's end-of-file marks.
        line = raw_line.strip().strip("\ufeff\x1a")
        if not line:
            continue
        if is_first and (line[0] == "[" or (line[0] == "{" and line.endswith(("{", "[", ",")))):
            with file.open() as handle:  # its first value goes on for several lines
                yield from _items_of_whole_file(
                    handle.read(MAX_ROW_CHARACTERS + 1), file.name, number
                )
            return
        is_first = False
        value, end = _parse(line, 0, file.name, number)
        if end < len(line):
            raise ValueError(
                f"{file.name}, line {number}: not valid JSON (extra data, column {end + 1}); "
                "mend or remove the row"
            )
        yield f"{file.name}, line {number}", value


def _items_of_whole_file(text: str, name: str, first_line: int) -> Iterator[tuple[str, object]]:
    if len(text) > MAX_ROW_CHARACTERS:
        raise ValueError(
            f"{name}, line {first_line}: one JSON value of over {MAX_ROW_CHARACTERS:,} "
            "characters; write one row per line"
        )
    numbers, start = itertools.count(1), _after_space(text, 0)
    while start < len(text):  # jq prints one indented value after another
        value, start = _parse(text, start, name, 1)
        for item in value if isinstance(value, list) else [value]:
            yield f"{name}, row {next(numbers)}", item


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _MOST_INTEGER_DIGITS else float(digits)


_DECODER = json.JSONDecoder(strict=False, parse_int=_integer)


def _parse(text: str, start: int, name: str, first_line: int) -> tuple[object, int]:
    """The value at `start`, and where the next one would start."""
    too_deep = ValueError(
        f"{name}, line {first_line}: nested over {MAX_NESTING} levels deep; flatten it"
    )
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{name}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}); mend or remove the row"
        ) from error
    except RecursionError:
        raise too_deep from None
    if _is_too_deep(value):
        raise too_deep
    return value, _after_space(text, end)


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
