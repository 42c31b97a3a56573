"""Plain text. Where a command wants records, each line is one."""

from collections.abc import Iterator

from ..decoding import TextFile
from ..records import Record, Row
from . import csv_table


def records(file: TextFile, column: str | None) -> Iterator[Record]:
    """Each line without its line end. Plain text has no columns, so `column` is ignored."""
    for number, line in enumerate(file.lines(), 1):
        yield Record(f"{file.name}, line {number}", line.rstrip("\r\n"))


def rows(file: TextFile) -> Iterator[Row]:
    """A table in a text file is read as CSV, since spreadsheets often export one as `.txt`."""
    return csv_table.rows(file)
