"""Checksums of a split's rows, which do not depend on how those are grouped into files."""

import hashlib
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def _as_lines(strings: pa.Array) -> pa.Buffer:
    """The UTF-8 of each string and a line feed."""
    lines = pc.binary_join_element_wise(strings, "", "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


class SplitChecksums:
    """`text_digest` is of the text alone, as 0.1 wrote it. `rest_digest` is of the rest."""

    def __init__(self) -> None:
        self._text = hashlib.sha256()
        # A quick CRC for each column, because the ids are most of a split.
        self._rest: dict[str, int] = {}

    def update(self, table: pa.Table) -> None:
        for batch in filter(len, table.to_batches()):
            self._text.update(_as_lines(batch["text"]))
            numbers = {name: batch[name] for name in ("length", "document", "position")}
            numbers["input_ids"] = batch["input_ids"].flatten()
            parts = {name: np.asarray(column).data for name, column in numbers.items()}
            for name, content in (parts | {"source": _as_lines(batch["source"])}).items():
                self._rest[name] = zlib.crc32(content, self._rest.get(name, 0))

    def digests(self) -> dict[str, str]:
        rest = hashlib.sha256(repr(sorted(self._rest.items())).encode())
        return {"text_digest": self._text.hexdigest()[:16], "rest_digest": rest.hexdigest()[:16]}
