"""JSON Lines, and files of JSON arrays or of objects that span several lines."""

import json
import re
from collections.abc import Iterator

from ..decoding import TextFile
from ..limits import MAX_NESTING, MAX_ROW_CHARACTERS
from ..rows import Row, TextRow, object_rows, object_text_rows

# Files that were joined keep their byte-order marks, and DOS's end-of-file marks.
_START = re.compile(r"[^\s\ufeff\x1a]")
_DECODER = json.JSONDecoder(strict=False)


def text_rows(
    file: TextFile, column: str | None, id_column: str | None, others: bool
) -> Iterator[TextRow]:
    return object_text_rows(_values(file), column, id_column, others)


def rows(file: TextFile) -> Iterator[Row]:
    return object_rows(_values(file))


def _values(file: TextFile) -> Iterator[tuple[str, object]]:
    """The place and the parsed value of each row."""
    lines = ((n, line) for n, line in enumerate(file.lines(), 1) if _START.search(line))
    for count, (number, line) in enumerate(lines):
        if not count and re.match(r"[\s\ufeff]*(\[|\{(.*[{\[,])?\s*$)", line):
            yield from _items_of_whole_file(file)  # its first value may go on for several lines
            return
        for value in _parse(line.rstrip(), file.name, number):
            yield f"{file.name}, line {number}", value


def _items_of_whole_file(file: TextFile) -> Iterator[tuple[str, object]]:
    with file.open() as handle:
        text = handle.read(MAX_ROW_CHARACTERS + 1)
    if len(text) > MAX_ROW_CHARACTERS:
        raise ValueError(
            f"{file.name}: one JSON value of over {MAX_ROW_CHARACTERS:,} characters; "
            "write one row per line"
        )
    arrays = (value if isinstance(value, list) else [value] for value in _parse(text, file.name, 1))
    for number, item in enumerate((item for array in arrays for item in array), 1):
        yield f"{file.name}, row {number}", item


def _parse(text: str, name: str, line: int) -> Iterator[object]:
    """Its values: jq prints one after another. `line` is the number of its first line."""
    end = 0
    while start := _START.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
            _check_depth(value)
        except RecursionError:
            cause = f"nested over {MAX_NESTING} levels deep; flatten it"
            raise ValueError(f"{name}, line {line}: {cause}") from None
        except ValueError as error:  # a number of thousands of digits has no place of its own
            line += getattr(error, "lineno", 1) - 1
            cause = re.sub(r"line \d+ (column \d+) .*", r"\1", str(error))
            raise ValueError(f"{name}, line {line}: not valid JSON ({cause}); mend it") from error
        yield value


def _check_depth(value: object, depth: int = 1) -> None:
    if isinstance(value, list | dict):
        if depth > MAX_NESTING:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)
