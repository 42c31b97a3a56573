"""Parquet, and Arrow as `datasets` saves its streams and as `write_feather` saves its files."""

import itertools
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...runtime.terminal import first_line
from ..columns import choose_column
from ..files import ByteFile
from ..limits import MAX_UNPACKED_BYTES, check_unpacked, stream_limit
from ..rows import Row, TextRow, object_rows, object_text_rows

_ROWS_PER_READ = 64  # few, because a row may hold a whole book
_BYTES_PER_CHECK = 2**26
# In Arrow, a buffer's size when unpacked, and then the signature of zstd or LZ4.
_COMPRESSED = re.compile(rb"(?s)(.{6})\0\0(?:\x28\xb5\x2f\xfd|\x04\x22\x4d\x18)")


def text_rows(
    file: ByteFile, column: str | None, id_column: str | None, others: bool
) -> Iterator[TextRow]:
    with _opened(file) as (table, names):
        is_nested = "." in (column or "") and column not in names
        column = column if is_nested else choose_column(names, column, file.name)
        wanted = None if is_nested or id_column or others else [column]
        yield from object_text_rows(_values(file, table, wanted), column, id_column, others)


def rows(file: ByteFile) -> Iterator[Row]:
    with _opened(file) as (table, _):
        yield from object_rows(_values(file, table, None))


@contextmanager
def _opened(file: ByteFile) -> Iterator[tuple[Any, list[str]]]:
    """The library's reader, and the names of the columns."""
    try:
        with file.open_seekable() as handle:
            if file.head().startswith(b"PAR1"):
                table = pq.ParquetFile(handle, buffer_size=2**20, pre_buffer=False)
                yield table, table.schema_arrow.names
            else:
                is_stream = not file.head().startswith(b"ARROW1")
                table = pa.ipc.open_stream(handle) if is_stream else pa.ipc.open_file(handle)
                yield table, table.schema.names
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise ValueError(
            f"{file.name}: is cut short, or is not Parquet or Arrow ({first_line(error)}); "
            "copy the file again"
        ) from error


def _values(file: ByteFile, table: Any, wanted: list[Any] | None) -> Iterator[tuple[str, object]]:
    if stream_limit(file.stored_size) <= MAX_UNPACKED_BYTES:  # to refuse it before any work
        with _opened(file) as (trial, _):
            deque(_batches(file, trial, wanted, is_trial=True), maxlen=0)
    numbers = itertools.count(1)
    for batch in _batches(file, table, wanted):
        for start in range(0, len(batch), _ROWS_PER_READ):
            for row in batch.slice(start, _ROWS_PER_READ).to_pylist():
                yield f"{file.name}, row {next(numbers)}", row


def _batches(
    file: ByteFile, table: Any, wanted: list[Any] | None, is_trial: bool = False
) -> Iterator[pa.RecordBatch]:
    """A few bytes can stand for a long text many times over, so all that is unpacked is counted."""
    limit, total, batches = stream_limit(file.stored_size), 0, table
    if isinstance(table, pq.ParquetFile):
        # Not each column's size: pyarrow ends the process if a column's description is damaged.
        sizes = [table.metadata.row_group(n).total_byte_size for n in range(table.num_row_groups)]
        declared = sum(sizes) + 4 * table.metadata.num_rows
        # No value is longer than its group. But a sound file must not be tried a row at a time.
        fewest = min(table.metadata.num_rows // 1000, _ROWS_PER_READ)
        at_once = min(max(_BYTES_PER_CHECK // max([1, *sizes]), fewest, 1), 2**16)
        batches = table.iter_batches(at_once if is_trial else _ROWS_PER_READ, columns=wanted)
    else:
        buffers = _COMPRESSED.findall(file.read()) if is_trial else []
        declared = sum(int.from_bytes(buffer, "little") for buffer in buffers)
        if isinstance(table, pa.ipc.RecordBatchFileReader):
            batches = map(table.get_batch, range(table.num_record_batches))
    check_unpacked(file.name, declared, limit)
    for batch in batches:
        batch.validate(full=True)  # a damaged offset would crash the process
        check_unpacked(file.name, total := total + sum(map(_size, batch.columns)), limit)
        yield batch.select(wanted) if wanted else batch


def _size(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type) and "string" in str(values.type.value_type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes + len(values)
