"""The text of each record in JSON Lines, CSV and Parquet. `None` is a record without text."""

import csv
import itertools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..runtime.terminal import excerpt, first_line, logger
from .decoding import TextFile, byte_blocks, is_gzipped
from .options import MAX_NESTING, MAX_RECORD_CHARACTERS

_TEXT_NAMES = ("text", "sentence", "content")
_FALLBACK_NAMES = ("texts", "sentences", "contents", "body")
_DELIMITERS = (",", ";", "\t", "|")
_HEADER_SEARCH_LINES = 200
_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(NamedTuple):
    place: str  # such as "notes.csv, line 7"
    text: str | None


def _matches(names: Sequence[str], column: str | None) -> list[str]:
    if column is not None and column in names:
        return [name for name in names if name == column]
    for wanted in [[column.strip().casefold()]] if column else [_TEXT_NAMES, _FALLBACK_NAMES]:
        if found := [name for name in names if name.strip().casefold() in wanted]:
            return found
    return []


def _choose_column(names: Sequence[str], column: str | None, place: str) -> str:
    found = _matches(names, column)
    plain = _matches(found, "text")
    if len(found) == 1:
        return found[0]
    if len(plain) == 1:
        logger.warning(f"{place}: has {_listed(found)}; reading {plain[0]!r} (see --column)")
        return plain[0]
    if found:
        raise ValueError(f"{place}: {_listed(found)} could each hold the text; pass --column")
    if len(names) == 1 and column is None:
        return names[0]
    raise _no_column(names, column, place)


def _no_column(names: Sequence[str], column: str | None, place: str) -> ValueError:
    wanted = repr(column) if column else "text, sentence or content"
    return ValueError(
        f"{place}: no column called {wanted} among {_listed(names)}; name one with --column"
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(excerpt(name) for name in names[:12]) + (", …" if len(names) > 12 else "")


def _record(place: str, value: Any) -> Record:
    if value is not None and not isinstance(value, str):
        raise ValueError(
            f"{place}: the text is of type {type(value).__name__}, not a string; "
            "mend the record, or choose another --column"
        )
    if value and len(value) > MAX_RECORD_CHARACTERS:
        raise ValueError(
            f"{place}: over the limit of {MAX_RECORD_CHARACTERS:,} characters in one record; "
            "split it"
        )
    if value and not value.isascii() and _SURROGATE.search(value):
        logger.warning(f"{place}: holds half of a surrogate pair, read as U+FFFD")
        value = _SURROGATE.sub("\ufffd", value)
    return Record(place, value)


def object_records(objects: Iterable[tuple[str, Any]], column: str | None) -> Iterator[Record]:
    """Records from `(place, value)` pairs, where each value is a mapping, a string or null."""
    key, unmatched = None, None
    for place, value in objects:
        if isinstance(value, dict):
            if column and "." in column and column not in value:
                value = (
                    {column: nested} if (nested := _nested(value, column)) is not value else value
                )
            names = list(value)
            if key not in value and _matches(names, column):
                key = _choose_column(names, column, place)
            elif key is None and names:
                unmatched = unmatched or _no_column(names, column, place)
            value = value.get(key)
        yield _record(place, value)
    if key is None and unmatched:
        raise unmatched


def _nested(mapping: dict[str, Any], dotted: str) -> Any:
    """The value at a path such as `page.text`, or `mapping` itself if there is none."""
    value: Any = mapping
    for key in dotted.split("."):
        if not isinstance(value, dict) or key not in value:
            return mapping
        value = value[key]
    return value


def _parse_json(text: str, name: str, line: int) -> Any:
    too_deep = ValueError(f"{name}, line {line}: nested over {MAX_NESTING} levels deep; flatten it")
    try:
        value = json.loads(text, strict=False, parse_int=float if len(text) > 4000 else int)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}); mend or remove the record"
        ) from error
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return value
        level = [
            x for each in containers for x in (each.values() if isinstance(each, dict) else each)
        ]
    raise too_deep


def _json_values(file: TextFile) -> Iterator[tuple[str, Any]]:
    lines = (
        (number, line)
        for number, raw in enumerate(file.lines(), 1)
        if (line := raw.strip().strip("\ufeff\x1a"))  # joined files keep their inner marks
    )
    for number, line in lines:
        if line != "{" and not line.startswith("["):
            yield f"{file.name}, line {number}", _parse_json(line, file.name, number)
            continue
        # Not JSON Lines but one JSON value, which has to be read at once.
        with file.open() as handle:
            text = handle.read(MAX_RECORD_CHARACTERS + 1)
        if text.lstrip()[: len(line)] != line:
            yield f"{file.name}, line {number}", _parse_json(line, file.name, number)
            continue
        if len(text) > MAX_RECORD_CHARACTERS:
            raise ValueError(
                f"{file.name}, line {number}: one JSON value of over {MAX_RECORD_CHARACTERS:,} "
                "characters; write one record per line"
            )
        value = _parse_json(text, file.name, 1)
        for index, item in enumerate(value if isinstance(value, list) else [value], 1):
            yield f"{file.name}, record {index}", item
        return


def json_records(file: TextFile, column: str | None) -> Iterator[Record]:
    return object_records(_json_values(file), column)


class _Header(NamedTuple):
    agreement: float  # the share of later rows with as many cells
    width: int  # in cells that are not empty
    earliness: int  # minus the number of lines above it
    delimiter: str
    padded: bool  # a space follows each delimiter


def _headers(lines: list[str], delimiter: str, column: str | None) -> Iterator[_Header]:
    """Each of these lines that could be the header under this delimiter."""
    filled_above: set[int] = set()
    for index, line in enumerate(lines):
        names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        filled = sum(bool(name.strip()) for name in names)
        # Under rows of its own shape, a cell that says "text" is data and not a heading.
        if _matches(names, column) and (filled == 1 or filled_above != {filled}):
            padded = line.count(delimiter) == line.count(delimiter + " ") > 0
            rows = csv.reader(lines[index + 1 :], delimiter=delimiter, skipinitialspace=padded)
            widths = [len(row) == len(names) for row in rows if any(row)]
            agreement = sum(widths) / len(widths) if widths else float(not filled_above)
            yield _Header(round(agreement, 1), filled, -index, delimiter, padded)
        if filled:
            filled_above.add(filled)


def _find_header(file: TextFile, column: str | None) -> _Header | None:
    lines = [line[: 2**16] for line in itertools.islice(file.lines(), _HEADER_SEARCH_LINES)]
    headers = [header for each in _DELIMITERS for header in _headers(lines, each, column)]
    # A lone heading says nothing of the delimiter, unless no wider one competes with it.
    wide = [header for header in headers if header.width > 1 and header.agreement >= 0.5]
    if headers:
        return max(wide or headers, key=lambda header: header[:3])
    for number, line in enumerate(lines, 1):
        if line.strip():
            names = max((next(csv.reader([line], delimiter=each)) for each in _DELIMITERS), key=len)
            error = _no_column(names, column, f"{file.name}, line {number}")
            raise ValueError(f"{error}, or pass --format text if it has no header")
    return None


def _rows(file: TextFile, header: _Header, quoted: bool) -> Iterator[tuple[str, list[str]]]:
    above = -header.earliness
    reader = csv.reader(
        itertools.islice(file.lines(), above, None),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=header.padded,
        strict=True,
    )
    while True:
        place = f"{file.name}, line {above + reader.line_num + 1}"
        try:
            yield place, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise ValueError(
                    f"{place}: a cell is over the limit of {MAX_RECORD_CHARACTERS:,} characters; "
                    "close its quote, or split it"
                ) from error
            raise ValueError(
                f"{place}: not valid CSV ({error}); close the quote, and double any inside a cell"
            ) from error


def _quotes_are_syntax(file: TextFile, header: _Header) -> bool:
    """Tab-separated files often use no quoting, and then a quotation mark is just text."""
    if header.delimiter != "\t":
        return True
    try:
        for _ in _rows(file, header, quoted=True):
            pass
    except ValueError:
        return False
    return True


def csv_records(file: TextFile, column: str | None) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    header = _find_header(file, column)
    if header is None:
        return
    rows = _rows(file, header, _quotes_are_syntax(file, header))
    place, names = next(rows)
    if header.earliness:
        logger.warning(f"{place}: read as the header; the lines above it are left out")
    index = names.index(_choose_column(names, column, place))
    for place, row in rows:
        if any(cell.strip() for cell in row[len(names) :]):
            raise ValueError(
                f"{place}: {len(row)} cells under a header of {len(names)}; "
                f"put quotes round text that holds {header.delimiter!r}"
            )
        if len(names) > 1 and [cell.lstrip("\ufeff") for cell in row] == names:
            logger.warning(f"{place}: repeats the header, and is left out")
        elif row:
            if len(row) <= index and any(cell.strip(" \x1a") for cell in row):
                logger.warning(f"{place}: ends before the column {names[index]!r}, and is left out")
            yield _record(place, row[index] if index < len(row) else None)


def _parquet_values(
    path: Path, name: str, choose: Callable[[list[str]], list[str]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    with tempfile.TemporaryFile() if is_gzipped(path) else path.open("rb") as handle:
        if is_gzipped(path):  # Parquet is read from its end, which gzip cannot seek to
            handle.writelines(byte_blocks(path, name))
        try:
            file = pq.ParquetFile(handle, buffer_size=2**20, pre_buffer=False)
            batches = file.iter_batches(batch_size=64, columns=choose(file.schema_arrow.names))
            for number, row in enumerate((row for x in batches for row in x.to_pylist()), 1):
                yield f"{name}, row {number}", row
        except (pa.ArrowException, OSError) as error:
            raise ValueError(
                f"{name}: is cut short or not Parquet ({first_line(error)}); copy the file again"
            ) from error


def parquet_records(path: Path, name: str, column: str | None) -> Iterator[Record]:
    for place, row in _parquet_values(
        path, name, lambda names: [_choose_column(names, column, name)]
    ):
        yield _record(place, *row.values())


def table_rows(
    path: Path, name: str, kind: str, file: TextFile | None
) -> Iterator[tuple[str, list[Any]]]:
    """Every cell of a small table, row by row. Names of keys or columns come as rows too."""
    if file is None or kind == "jsonl":
        values = _json_values(file) if file else _parquet_values(path, name, lambda names: names)
        names = None
        for place, value in values:
            if isinstance(value, dict) and names is None:
                names = list(value)
                yield place, names
            if value is not None:
                yield (
                    place,
                    [value.get(key) for key in names or ()] if isinstance(value, dict) else [value],
                )
        return
    lines = list(itertools.islice(file.lines(), _HEADER_SEARCH_LINES))

    def regularity(delimiter: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 2)
        return max(widths.values(), default=0)

    header = _Header(1, 0, 0, max(reversed(_DELIMITERS), key=regularity), padded=True)
    for place, row in _rows(file, header, _quotes_are_syntax(file, header)):
        if any(row):
            yield place, row
