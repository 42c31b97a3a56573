"""`sentcomp encode` and `decode`: files to Parquet vectors and back, streaming."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..codec import SentComp
from ..codec.exact import exact_vectors, round_trips
from ..codec.precision import restore, store
from ..data_prep.decoding import TextFile
from ..data_prep.sources import LocalSource, Source
from ..runtime.output import JsonObject, atomic_write
from ..runtime.terminal import first_line, logger, progress
from .text_files import describe_text, original_bytes, read_pieces

_FORMAT_VERSION = 1
_METADATA_KEY = b"sentcomp"
_ROWS_PER_GROUP = 1024


def _text_vectors(codec: SentComp, file: TextFile, dtype: str) -> Iterator[np.ndarray]:
    width = len("a".encode(file.encoding))
    with progress("Encoding", file.size // width, "characters") as bar:
        for vectors, characters in exact_vectors(codec.tokens, read_pieces(file), dtype):
            yield vectors
            bar.update(characters)
        bar.total = bar.n  # the estimate was from bytes


def _record_batches(
    codec: SentComp, source: Source, column: str | None
) -> Iterator[tuple[list[str], list[str], list[list[int]]]]:
    """Places, texts and token ids. A null record is the empty string, so that rows stay aligned."""
    records = source.records(column)
    while batch := list(itertools.islice(records, _ROWS_PER_GROUP)):
        places, texts = [record.place for record in batch], [record.text or "" for record in batch]
        yield places, texts, codec.tokens.tokenize_within_limit(texts, places)


def _describe_records(codec: SentComp, source: Source, column: str | None) -> JsonObject:
    """Reads every record, so that a bad one shows before any is encoded."""
    rows = empty = 0
    line_breaks = False
    with progress("Checking", None, "records") as bar:
        for _, texts, _ in _record_batches(codec, source, column):
            rows, empty = rows + len(texts), empty + texts.count("")
            line_breaks = line_breaks or any("\n" in text or "\r" in text for text in texts)
            bar.update(len(texts))
    if empty:
        logger.warning(f"{source.name}: {empty:,} empty or null record(s) encoded as empty strings")
    return {"kind": "records", "rows": rows, "line_breaks": line_breaks}


def _record_vectors(
    codec: SentComp, source: Source, column: str | None, dtype: str, rows: int
) -> Iterator[np.ndarray]:
    inexact, first = 0, None
    with progress("Encoding", rows, "records") as bar:
        for places, texts, sentences in _record_batches(codec, source, column):
            vectors = codec.tokens.encode(sentences)
            exact = round_trips(codec.tokens, texts, vectors, dtype)
            inexact += exact.count(False)
            if first is None and not all(exact):
                first = places[exact.index(False)]
            yield vectors
            bar.update(len(texts))
    if inexact:
        logger.warning(f"{inexact:,} record(s) may not decode exactly; the first is {first}")


def encode_file(
    codec: SentComp,
    source: Source,
    out: Path,
    *,
    dtype: str,
    lines: bool,
    column: str | None,
    overwrite: bool,
) -> int:
    """Write a source's vectors to a Parquet file.

    Args:
        codec: the model.
        source: a text file is cut into pieces that decode byte for byte. Anything else gives a
            vector for each record.
        out: the file to write, which appears whole or not at all.
        dtype: the type to store vectors in.
        lines: take each line of a text file as a record.
        column: the column that holds a record's text, or `None` to look for it.
        overwrite: replace `out` if it exists.

    Returns:
        The number of vectors.

    Raises:
        ValueError: a record is over the token limit, or the text would not come back exactly.
    """
    text_file = None
    if isinstance(source, LocalSource) and source.format == "text":
        text_file = source.text_file
    if text_file and not lines:
        about = describe_text(text_file)
        batches = _text_vectors(codec, text_file, dtype)
    else:
        about = _describe_records(codec, source, column)
        batches = _record_vectors(codec, source, column, dtype, about["rows"])
    about |= {
        "format_version": _FORMAT_VERSION,
        "model": Path(codec.model.name_or_path).name,
        "weights": codec.tokens.fingerprint,
    }
    width = codec.model.config.hidden_size
    fields = [("vector", pa.list_(pa.from_numpy_dtype(np.dtype(dtype)), width))]
    if dtype == "int8":
        fields.append(("scale", pa.float32()))
    schema = pa.schema(fields, metadata={_METADATA_KEY: json.dumps(about)})
    settings = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    rows = 0
    with (
        atomic_write(out, overwrite) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", **settings) as writer,
    ):
        for vectors in batches:
            values, scales = store(vectors, dtype)
            columns = [pa.FixedSizeListArray.from_arrays(values.ravel(), width), scales]
            writer.write_table(pa.table(columns[: len(fields)], schema=schema))
            rows += len(vectors)
    return rows


class VectorFile:
    """A file written by `encode_file`, opened for decoding."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.is_file():
            raise FileNotFoundError(f"{path}: no such file; check the path")
        try:
            self._file = pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(first_line(error)) from error
        metadata = self._file.schema_arrow.metadata or {}
        if _METADATA_KEY not in metadata or "vector" not in self._file.schema_arrow.names:
            raise ValueError(
                f"{path}: was not written by `sentcomp encode`, or was rewritten since; "
                "decode its vectors with SentComp.decode"
            )
        self._about = json.loads(metadata[_METADATA_KEY])
        if self._about["format_version"] > _FORMAT_VERSION:
            raise ValueError(
                f"{path}: has vector file format {self._about['format_version']}, and this "
                f"sentcomp reads up to {_FORMAT_VERSION}; upgrade sentcomp"
            )
        self._rows = self._file.metadata.num_rows
        if self._about.get("rows", self._rows) != self._rows:
            raise self._damaged(f"{self._rows:,} of {self._about['rows']:,} rows")

    @property
    def encoding(self) -> str:
        return self._about.get("encoding", "utf-8")

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._path}: is cut short, damaged or not a vector file ({cause}); "
            "copy or encode it again"
        )

    def _sentences(self, codec: SentComp) -> Iterator[list[str]]:
        with progress("Decoding", self._rows, "vectors") as bar:
            try:
                for batch in self._file.iter_batches(_ROWS_PER_GROUP, use_threads=False):
                    values = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
                    scales = batch["scale"].to_numpy() if "scale" in batch.column_names else None
                    yield codec.tokens.decode_to_text(restore(values, scales))
                    bar.update(len(batch))
            except (pa.ArrowException, OSError) as error:
                raise self._damaged(first_line(error)) from error

    def _text(self, codec: SentComp) -> Iterator[bytes]:
        texts = map("".join, self._sentences(codec))
        digest = hashlib.sha256()
        for block in original_bytes(texts, self.encoding, self._about["byte_order_mark"]):
            digest.update(block)
            yield block
        if digest.hexdigest() != self._about["sha256"]:
            raise self._damaged("its text differs from the original")

    def _records(self, codec: SentComp, as_json: bool) -> Iterator[bytes]:
        for texts in self._sentences(codec):
            if as_json:
                texts = [json.dumps({"text": text}, ensure_ascii=False) for text in texts]
            yield "".join(f"{line}\n" for line in texts).encode()

    def decode(self, codec: SentComp, out_suffix: str = "") -> Iterator[bytes]:
        """Decode the file, a block of bytes at a time.

        Args:
            codec: the model that wrote it.
            out_suffix: the extension of the file that the bytes are for, if any.

        Returns:
            A text file's own bytes, or else a line for each record. The lines are JSON if
            `out_suffix` asks for that, or if a record holds a line break.

        Raises:
            ValueError: other weights wrote the file, or it is damaged.
        """
        if self._about["weights"] not in codec.tokens.known_fingerprints:
            raise ValueError(
                f"{self._path}: was written by other weights ({self._about['model']!r}, "
                f"{self._about['weights']}), not these ({codec.tokens.fingerprint}); "
                "name them with --model"
            )
        if self._about["kind"] == "text":
            return self._text(codec)
        if out_suffix in (".csv", ".tsv", ".parquet"):
            raise ValueError(f"records decode to lines or JSON Lines, not {out_suffix}; use .jsonl")
        as_json = out_suffix in (".jsonl", ".ndjson", ".json")
        if self._about["line_breaks"] and not as_json:
            logger.warning("some records hold line breaks, so they are written as JSON Lines")
        return self._records(codec, as_json or self._about["line_breaks"])
