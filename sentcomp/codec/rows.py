"""The two kinds of row that an encoded file can hold: vectors, and records."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa

from ..records.codec import RecordCodec
from ..runtime.batches import in_batches
from ..runtime.output import JsonObject
from .exact import exact_vectors, round_trips
from .precision import restore, store
from .text import SentComp

if TYPE_CHECKING:  # records need no torch
    from .tokens import TokenCodec

ROWS_PER_GROUP = 1024


class Rows(Protocol):
    noun: str  # what one row is called
    schema: pa.Schema

    def check(self, texts: list[str], places: list[str]) -> None:
        """Raise a `ValueError` that names the place of any text that one row cannot hold."""

    def write(self, texts: list[str]) -> tuple[pa.RecordBatch, list[bool]]:
        """A row for each text, and whether each is sure to give its text back."""

    def write_running_text(self, pieces: Iterable[str]) -> Iterator[tuple[pa.RecordBatch, int]]:
        """Rows that are sure to give back the pieces joined, and each batch's characters."""

    def read(self, batch: pa.RecordBatch) -> list[str]:
        """Each row's text."""


class VectorRows:
    noun = "vector"

    def __init__(self, tokens: "TokenCodec", dtype: str) -> None:
        self._tokens, self._dtype = tokens, dtype
        self._width = tokens.model.config.hidden_size
        fields = [("vector", pa.list_(pa.from_numpy_dtype(np.dtype(dtype)), self._width))]
        if dtype == "int8":
            fields.append(("scale", pa.float32()))
        self.schema = pa.schema(fields)

    def check(self, texts: list[str], places: list[str]) -> None:
        self._tokens.tokenize_within_limit(texts, places)

    def write(self, texts: list[str]) -> tuple[pa.RecordBatch, list[bool]]:
        vectors = self._tokens.encode(self._tokens.tokenize(texts))
        return self._batch(vectors), round_trips(self._tokens, texts, vectors, self._dtype)

    def write_running_text(self, pieces: Iterable[str]) -> Iterator[tuple[pa.RecordBatch, int]]:
        for vectors, characters in exact_vectors(self._tokens, pieces, self._dtype):
            yield self._batch(vectors), characters

    def read(self, batch: pa.RecordBatch) -> list[str]:
        values = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
        scales = batch["scale"].to_numpy() if "scale" in batch.column_names else None
        return self._tokens.decode_to_text(restore(values, scales))

    def _batch(self, vectors: np.ndarray) -> pa.RecordBatch:
        values, scales = store(vectors, self._dtype)
        columns = [pa.FixedSizeListArray.from_arrays(values.ravel(), self._width), scales]
        return pa.record_batch(columns[: len(self.schema)], schema=self.schema)


class RecordRows:
    """The signs have a column of their own, which is what a binary index takes."""

    noun = "record"
    schema = pa.schema([("signs", pa.binary()), ("rest", pa.binary())])

    def __init__(self, codec: RecordCodec) -> None:
        self._codec = codec

    def check(self, texts: list[str], places: list[str]) -> None:
        """A record holds any text."""

    def write(self, texts: list[str]) -> tuple[pa.RecordBatch, list[bool]]:
        records, head = self._codec.to_records(texts, searchable=True), self._codec.sign_bytes
        columns = [[record[:head] for record in records], [record[head:] for record in records]]
        return pa.record_batch(columns, schema=self.schema), [True] * len(texts)

    def write_running_text(self, pieces: Iterable[str]) -> Iterator[tuple[pa.RecordBatch, int]]:
        for batch in in_batches(pieces, ROWS_PER_GROUP):
            yield self.write(batch)[0], sum(map(len, batch))

    def read(self, batch: pa.RecordBatch) -> list[str]:
        parts = zip(batch["signs"].to_pylist(), batch["rest"].to_pylist(), strict=True)
        return self._codec.from_records([signs + rest for signs, rest in parts], searchable=True)


def rows_for(codec: SentComp, dtype: str = "float32") -> Rows:
    """The kind of row that this model writes. `dtype` is the type that vectors are stored in."""
    if not codec.writes_records:
        return VectorRows(codec.tokens, dtype)
    if dtype != "float32":
        raise ValueError("this model writes records, which have no number type; leave out --dtype")
    return RecordRows(codec.records)


class Checksum:
    """SHA-256 of a file's description and its rows in order, however those are grouped."""

    def __init__(self, about: JsonObject, columns: list[str]) -> None:
        self._about = json.dumps(about, sort_keys=True).encode()
        self._columns = {name: hashlib.sha256() for name in columns}

    def update(self, batch: pa.RecordBatch) -> None:
        for name, digest in self._columns.items():
            column = batch[name]
            if column.null_count:
                digest.update(b"null")
            elif name in RecordRows.schema.names:
                values = column.to_pylist()
                digest.update(b"".join(len(value).to_bytes(8) + value for value in values))
            else:
                numbers = column.flatten() if name == "vector" else column
                digest.update(numbers.to_numpy(zero_copy_only=False).tobytes())

    def hexdigest(self) -> str:
        parts = [digest.digest() for digest in self._columns.values()]
        return hashlib.sha256(self._about + b"".join(parts)).hexdigest()
