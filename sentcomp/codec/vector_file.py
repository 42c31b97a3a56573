"""`sentcomp encode` and `decode`: files to Parquet vectors or records and back, streaming."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..runtime.batches import in_batches
from ..runtime.bundled import RECORD_MODEL
from ..runtime.output import JsonObject, atomic_write
from ..runtime.terminal import first_line, logger, progress
from ..sources.decoding import TextFile
from ..sources.finding import LocalSource, Source
from ..sources.text_files import describe_text, original_bytes, read_pieces
from .rows import ROWS_PER_GROUP, Checksum, Rows, rows_for
from .text import SentComp

_FORMAT_VERSION = 1
_METADATA_KEY = b"sentcomp"
_MOST_ROWS_NAMED = 5
_COLUMNS = ("vector", "scale", "signs", "rest")


def _text_batches(rows: Rows, file: TextFile) -> Iterator[pa.RecordBatch]:
    width = len("a".encode(file.encoding))
    with progress("Encoding", file.size // width, "characters") as bar:
        for batch, characters in rows.write_running_text(read_pieces(file)):
            yield batch
            bar.update(characters)
        bar.total = bar.n  # the estimate was from bytes


def _read_table(source: Source, column: str | None) -> Iterator[tuple[list[str], list[str]]]:
    """Batches of texts and places. A null row is the empty string, so that rows stay aligned."""
    for batch in in_batches(source.text_rows(column), ROWS_PER_GROUP):
        yield [row.text or "" for row in batch], [row.place for row in batch]


def _describe_table(rows: Rows, source: Source, column: str | None) -> JsonObject:
    """Reads every row, so that a bad one shows before any is encoded."""
    count = empty = 0
    line_breaks = False
    with progress("Checking", None, "rows") as bar:
        for texts, places in _read_table(source, column):
            rows.check(texts, places)
            count, empty = count + len(texts), empty + texts.count("")
            line_breaks = line_breaks or any("\n" in text or "\r" in text for text in texts)
            bar.update(len(texts))
    if empty:
        logger.warning(f"{source.name}: {empty:,} empty or null row(s) encoded as empty strings")
    return {"kind": "records", "rows": count, "line_breaks": line_breaks}


def _table_batches(
    rows: Rows, source: Source, column: str | None, count: int, allow_inexact: bool
) -> Iterator[pa.RecordBatch]:
    inexact, first = 0, list[str]()
    with progress("Encoding", count, "rows") as bar:
        for texts, places in _read_table(source, column):
            batch, exact = rows.write(texts)
            inexact += exact.count(False)
            first += (place for place, is_exact in zip(places, exact, strict=True) if not is_exact)
            del first[_MOST_ROWS_NAMED:]
            yield batch
            bar.update(len(texts))
    if not inexact:
        return
    named = "; ".join(first + ["..."] * (inexact > len(first)))
    fault = f"{inexact:,} row(s) may not come back exactly from their vectors ({named})"
    if not allow_inexact:
        raise ValueError(f"{fault}; use --model {RECORD_MODEL}, or pass --inexact to accept that")
    logger.warning(fault)


def _write(
    path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: JsonObject
) -> int:
    settings = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    checksum, count = Checksum(about, schema.names), 0
    with pq.ParquetWriter(path, schema, compression="zstd", store_schema=False, **settings) as file:
        for batch in batches:
            file.write_batch(batch)
            checksum.update(batch)
            count += len(batch)
        # The writer would store the schema at the start, before the checksum is known.
        metadata = {_METADATA_KEY: json.dumps(about | {"checksum": checksum.hexdigest()})}
        stored_schema = base64.b64encode(schema.with_metadata(metadata).serialize())
        file.add_key_value_metadata({**metadata, b"ARROW:schema": stored_schema})
    return count


def encode_file(
    codec: SentComp,
    source: Source,
    out: Path,
    *,
    dtype: str,
    lines: bool,
    column: str | None,
    overwrite: bool,
    allow_inexact: bool = False,
) -> None:
    """Write a source's vectors, or with a record model its records, to a Parquet file.

    Args:
        codec: the model.
        source: a text file is cut into pieces that decode byte for byte. Anything else gives a
            row for each of its own.
        out: the file to write, which appears whole or not at all.
        dtype: the type to store vectors in.
        lines: take each line of a text file as a row.
        column: the column that holds a row's text, or `None` to look for it.
        overwrite: replace `out` if it exists.
        allow_inexact: only warn of rows whose vectors may not give them back.

    Raises:
        ValueError: a row is over the token limit, or the text would not come back exactly.
    """
    rows, text_file = rows_for(codec, dtype), None
    if isinstance(source, LocalSource) and source.format == "text":
        text_file = source.text_file
    if text_file and text_file.is_raw:
        fault = f"{source.name}: no known encoding fits all of it"
        if lines:
            raise ValueError(f"{fault}; pass --encoding, or leave out --lines")
        logger.warning(f"{fault}, so it is read as Latin-1; it will still decode exactly")
    if text_file and not lines:
        about = describe_text(text_file)
        batches = _text_batches(rows, text_file)
    else:
        about = _describe_table(rows, source, column)
        batches = _table_batches(rows, source, column, about["rows"], allow_inexact)
    about |= {
        "format_version": _FORMAT_VERSION,
        "model": codec.inner.name,
        "weights": codec.inner.fingerprint,
    }
    with atomic_write(out, overwrite) as draft:
        count = _write(draft, rows.schema, batches, about)
    logger.info(f"wrote {count:,} {rows.noun}(s) to {out}")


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
        metadata, names = self._file.schema_arrow.metadata or {}, self._file.schema_arrow.names
        # A user may have added columns, such as ids.
        self._columns = [name for name in _COLUMNS if name in names]
        if _METADATA_KEY not in metadata or not self._columns:
            raise ValueError(
                f"{path}: was not written by `sentcomp encode`, or was rewritten since; "
                "decode its rows with SentComp.decode or SentComp.from_bytes"
            )
        try:
            self._about = json.loads(metadata[_METADATA_KEY])
            version = self._about["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged("its description cannot be read") from error
        if version > _FORMAT_VERSION:
            raise ValueError(
                f"{path}: has vector file format {version}, and this "
                f"sentcomp reads up to {_FORMAT_VERSION}; upgrade sentcomp"
            )
        self._rows = self._file.metadata.num_rows
        if self._about.get("rows", self._rows) != self._rows:
            raise self._damaged(f"{self._rows:,} of {self._about['rows']:,} rows")
        self._check_rows()

    @property
    def model_name(self) -> str:
        """The name of the model's folder when it wrote the file."""
        return self._about["model"]

    @property
    def encoding(self) -> str:
        return self._about.get("encoding", "utf-8")

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._path}: is cut short, damaged or not a vector file ({cause}); "
            "copy or encode it again"
        )

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._file.iter_batches(ROWS_PER_GROUP, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(first_line(error)) from error

    def _check_rows(self) -> None:
        """The oldest files have no checksum but Parquet's own."""
        about = dict(self._about)
        if expected := about.pop("checksum", None):
            checksum = Checksum(about, self._columns)
            for batch in self._batches():
                checksum.update(batch)
            if checksum.hexdigest() != expected:
                raise self._damaged("its rows have changed")

    def _sentences(self, codec: SentComp) -> Iterator[list[str]]:
        rows = rows_for(codec)
        with progress("Decoding", self._rows, f"{rows.noun}s") as bar:
            for batch in self._batches():
                yield rows.read(batch)
                bar.update(len(batch))

    def _text(self, codec: SentComp) -> Iterator[bytes]:
        texts = map("".join, self._sentences(codec))
        digest = hashlib.sha256()
        for block in original_bytes(texts, self.encoding, self._about["byte_order_mark"]):
            digest.update(block)
            yield block
        if digest.hexdigest() != self._about["sha256"]:
            raise self._damaged("its text differs from the original")

    def _lines(self, codec: SentComp, as_json: bool) -> Iterator[bytes]:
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
            A text file's own bytes, or else a line for each row. The lines are JSON if
            `out_suffix` asks for that, or if a row holds a line break.

        Raises:
            ValueError: other weights wrote the file, or it is damaged.
        """
        if self._about["weights"] not in codec.inner.known_fingerprints:
            raise ValueError(
                f"{self._path}: was written by other weights ({self._about['model']!r}, "
                f"{self._about['weights']}), not these ({codec.inner.fingerprint}); "
                "name them with --model"
            )
        if self._about["kind"] == "text":
            return self._text(codec)
        if out_suffix in (".csv", ".tsv", ".parquet"):
            raise ValueError(f"rows decode to lines or JSON Lines, not {out_suffix}; use .jsonl")
        as_json = out_suffix in (".jsonl", ".ndjson", ".json")
        if self._about["line_breaks"] and not as_json:
            logger.warning("some rows hold line breaks, so they are written as JSON Lines")
        return self._lines(codec, as_json or self._about["line_breaks"])
