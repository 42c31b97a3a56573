"""CSV and its relatives, as spreadsheets save them: any common delimiter, perhaps under a title.

The header and the delimiter are found together, from the name of the text column. `csv.Sniffer`
goes by punctuation alone, which misleads it in a column of prose.
"""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...runtime.terminal import logger
from ..columns import choose_column, id_column_among, matching_columns, missing_column_error
from ..decoding import TextFile
from ..limits import MAX_ROW_CHARACTERS
from ..rows import Row, TextRow, checked_row

_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_LINES = 200
_SAMPLE_LINE_CHARACTERS = 2**16


class _Dialect(NamedTuple):
    delimiter: str
    padded: bool  # a space follows each delimiter
    lines_above: int = 0  # lines before the header, which are skipped


class _Header(NamedTuple):
    """A line that could be the header."""

    agreement: float  # the share of later rows with as many cells
    width: int  # in cells that are not empty
    dialect: _Dialect


def text_rows(
    file: TextFile, column: str | None, id_column: str | None, others: bool
) -> Iterator[TextRow]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    dialect = find_dialect(file, column)
    if dialect is None:
        return
    table = _parse(file, dialect, _quotes_are_syntax(file, dialect))
    place, names = next(table)
    if dialect.lines_above:
        logger.warning(f"{place}: read as the header; the lines above it are left out")
    index = names.index(choose_column(names, column, place))
    id_index = names.index(id_column_among(names, id_column, place)) if id_column else len(names)
    other_columns = [
        (name.strip(), at)
        for at, name in enumerate(names)
        if others and name.strip() and at not in (index, id_index)
    ]
    blank_lines: list[TextRow] = []  # with one column, empty cells, unless they end the file
    for place, cells in table:
        if cells:
            yield from blank_lines
            blank_lines = []
        elif len(names) == 1:
            blank_lines.append(TextRow(place, ""))
        key = cells[id_index] if id_column and id_index < len(cells) else None
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ValueError(
                f"{place}: {len(cells)} cells under a header of {len(names)}; "
                f"put quotes round text that holds {dialect.delimiter!r}"
            )
        if len(names) > 1 and [cell.lstrip("\ufeff") for cell in cells] == names:
            logger.warning(f"{place}: repeats the header, and is left out")
        elif index < len(cells):
            rest = {name: cells[at] for name, at in other_columns if at < len(cells)}
            yield checked_row(place, cells[index], key, rest if others else None)
        elif cells:
            if any(cell.strip(" \x1a") for cell in cells):
                logger.warning(f"{place}: ends before the column {names[index]!r}, and is left out")
            yield TextRow(place, None, key)


def rows(file: TextFile) -> Iterator[Row]:
    """The rows of a table of three or more columns, which need not have a header."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    lines = list(itertools.islice(file.lines(), _SAMPLE_LINES))

    def rows_of_one_width(delimiter: str) -> int:
        table = csv.reader(lines, delimiter=delimiter)
        widths = Counter(len(cells) for cells in table if len(cells) > 2)
        return max(widths.values(), default=0)

    # In a tie the comma loses, as it is the likeliest to be part of the text.
    dialect = _Dialect(max(reversed(_DELIMITERS), key=rows_of_one_width), padded=True)
    return (row for row in _parse(file, dialect, _quotes_are_syntax(file, dialect)) if any(row[1]))


def find_dialect(file: TextFile, column: str | None) -> _Dialect | None:
    """The dialect of the likeliest header, or `None` if the file is blank."""
    first_lines = itertools.islice(file.lines(), _SAMPLE_LINES)
    lines = [line[:_SAMPLE_LINE_CHARACTERS] for line in first_lines]
    if headers := [x for each in _DELIMITERS for x in _possible_headers(lines, each, column)]:
        # A lone heading says nothing of the delimiter, so a plausible wider one beats it.
        wide = [header for header in headers if header.width > 1 and header.agreement >= 0.5]
        return max(wide or headers, key=lambda x: (*x[:2], -x.dialect.lines_above)).dialect
    for number, line in enumerate(lines, 1):
        if line.strip():
            readings = [next(csv.reader([line], delimiter=each)) for each in _DELIMITERS]
            names = max(readings, key=len)
            cure = "name one with --column, or pass --format text if it has no header"
            raise missing_column_error(names, column, f"{file.name}, line {number}", cure)
    return None


def _possible_headers(lines: list[str], delimiter: str, column: str | None) -> Iterator[_Header]:
    """Each of these lines that names the text column when it is cut at this delimiter."""
    widths_above: set[int] = set()
    above: list[str] = []
    for index, line in enumerate(lines):
        names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        width = sum(bool(name.strip()) for name in names)
        # Under rows of its own shape, a cell that says "text" is data and not a heading.
        is_data = width > 1 and (widths_above == {width} or _is_same_table(above, names, column))
        if matching_columns(names, column) and not is_data:
            padded = line.count(delimiter) == line.count(delimiter + " ") > 0
            below = csv.reader(lines[index + 1 :], delimiter=delimiter, skipinitialspace=padded)
            agrees = [len(cells) == len(names) for cells in below if any(cells)]
            agreement = sum(agrees) / len(agrees) if agrees else float(not widths_above)
            yield _Header(round(agreement, 1), width, _Dialect(delimiter, padded, index))
        if width:
            widths_above.add(width)
        above = names


def _is_same_table(above: list[str], cells: list[str], column: str | None) -> bool:
    """Whether the line above is a header or a row with this line's shape, and not a title."""
    filled = [sum(bool(cell.strip()) for cell in line) for line in (above, cells)]
    if len(above) != len(cells) or not filled[0]:
        return False
    is_header = filled[0] > 1 and bool(matching_columns(above, column))
    has_unnamed_index = not above[0].strip() and filled[0] == len(above) - 1  # as pandas writes
    return filled[0] >= filled[1] or is_header or has_unnamed_index


def _quotes_are_syntax(file: TextFile, dialect: _Dialect) -> bool:
    """Tab-separated files often use no quoting, and then a quotation mark is just text."""
    if dialect.delimiter != "\t":
        return True
    try:
        rows = _parse(file, dialect, quoted=True)
        spanning = [place for place, cells in rows if any("\n" in x or "\r" in x for x in cells)]
    except ValueError:
        return False
    if not spanning:
        return True
    # A cell that truly spans lines leaves them ragged. If they are not, two quotes met by chance.
    widths = {len(cells) for _, cells in _parse(file, dialect, quoted=False) if cells}
    if len(widths) > 1 or widths == {1}:
        return True
    logger.warning(f"{spanning[0]}: every line is a whole row, so quotes are read as text")
    return False


def _parse(file: TextFile, dialect: _Dialect, quoted: bool) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row, from the header on."""
    reader = csv.reader(
        itertools.islice(file.lines(), dialect.lines_above, None),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=True,
    )
    while True:
        place = f"{file.name}, line {dialect.lines_above + reader.line_num + 1}"
        try:
            yield place, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cause = f"not valid CSV ({error}); close the quote, and double any inside a cell"
            if "field limit" in str(error):
                cause = f"a cell is over {MAX_ROW_CHARACTERS:,} characters; close its quote"
            raise ValueError(f"{place}: {cause}") from error
