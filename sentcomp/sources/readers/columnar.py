"""Parquet, and Arrow as `datasets` saves its streams and as `write_feather` saves its files."""

import re
from collections import deque
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...runtime.terminal import first_line
from ..columns import choose_column
from ..files import ByteFile
from ..limits import MAX_UNPACKED_BYTES, USUAL_EXPANSION, check_unpacked
from ..rows import Row, TextRow, object_rows, object_text_rows

_ROWS_PER_READ = 64  # few, because a row may hold a whole book
_BYTES_PER_CHECK = 2**26
_COMPRESSED = re.compile(
    rb"(?s)(.{6})\0\0(?:\x28\xb5\x2f\xfd|\x04\x22\x4d\x18)"
)  # its size; zstd, LZ4


def text_rows(
    file: ByteFile, column: str | None, id_column: str | None, others: bool
) -> Iterator[TextRow]:
    return object_text_rows(
        _values(file, not (id_column or others), column), column, id_column, others
    )


def rows(file: ByteFile) -> Iterator[Row]:
    return object_rows(_values(file))


def _values(
    file: ByteFile, only_text: bool = False, column: str | None = None
) -> Iterator[tuple[str, object]]:
    number = 0
    try:
        with file.open_seekable() as handle:
            if USUAL_EXPANSION * file.stored_size < MAX_UNPACKED_BYTES:  # to refuse it at once
                deque(_batches(file, handle, is_trial=True), maxlen=0)
            for batch in _batches(file, handle):
                if only_text and "." not in (column or "") and not number:
                    column = choose_column(batch.schema.names, column, file.name)
                batch = (
                    batch.select([column]) if only_text and column in batch.schema.names else batch
                )
                for start in range(0, len(batch), _ROWS_PER_READ):
                    for row in batch.slice(start, _ROWS_PER_READ).to_pylist():
                        number += 1
                        yield f"{file.name}, row {number}", row
    except (pa.ArrowException, OSError, OverflowError) as error:
        raise ValueError(
            f"{file.name}: is cut short, or is not Parquet or Arrow ({first_line(error)}); "
            "copy the file again"
        ) from error


def _batches(file: ByteFile, handle: IO[bytes], is_trial: bool = False) -> Iterator[pa.RecordBatch]:
    """A few bytes can stand for a long text many times over, so all that is unpacked is counted."""
    handle.seek(0)
    signature, size, total = handle.read(6), file.stored_size, 0
    handle.seek(0)
    if signature.startswith(b"PAR1"):
        table = pq.ParquetFile(handle, buffer_size=2**20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
        check_unpacked(
            file.name, sum(x.total_uncompressed_size + x.num_values for x in chunks), size
        )
        longest = max((x.total_uncompressed_size for x in chunks), default=0)  # no value is longer
        at_once = min(_BYTES_PER_CHECK // (longest + 1) + 1, 2**16) if is_trial else _ROWS_PER_READ
        batches = table.iter_batches(at_once)
    else:
        sizes = _COMPRESSED.findall(handle.read()) if is_trial else []
        check_unpacked(file.name, sum(int.from_bytes(x, "little") for x in sizes), size)
        handle.seek(0)
        reader = pa.ipc.open_file(handle) if signature == b"ARROW1" else pa.ipc.open_stream(handle)
        batches = (
            map(reader.get_batch, range(reader.num_record_batches))
            if signature == b"ARROW1"
            else reader
        )
    for batch in batches:
        check_unpacked(file.name, total := total + sum(map(_size, batch.columns)), size)
        yield batch


def _size(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type) and "string" in str(values.type.value_type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes + len(values)
