"""The one reader: a file, a folder, standard input or a Hub dataset, as a stream of text."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..runtime.terminal import first_line, logger
from .decoding import TextFile, byte_blocks, inspect_text
from .options import ReadOptions
from .records import Record, csv_records, json_records, object_records, parquet_records

_FORMATS = {
    **dict.fromkeys((".txt", ".text", ".md", ".rst"), "text"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    ".parquet": "parquet",
}
_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|copying)(\.(md|txt|rst))?", re.IGNORECASE)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
_PASSAGE_CHARACTERS = 2**20


class Passage(NamedTuple):
    """A document, or a run of its lines if it is a long text file."""

    source: str
    document: int
    text: str


@dataclass(frozen=True)
class LocalSource:
    path: Path
    name: str
    format: str
    text_file: TextFile | None  # None for Parquet

    def records(self, column: str | None) -> Iterator[Record]:
        """A table's records, or a text file's lines."""
        if self.text_file is None:
            return parquet_records(self.path, self.name, column)
        if self.format == "text":
            lines = enumerate(self.text_file.lines(), 1)
            return (Record(f"{self.name}, line {n}", line.rstrip("\r\n")) for n, line in lines)
        return (json_records if self.format == "jsonl" else csv_records)(self.text_file, column)


@dataclass(frozen=True)
class HubSource:
    """`owner/name`, `owner/name:config`, or an `hf://datasets/...` pattern of Parquet files."""

    name: str

    def records(self, column: str | None) -> Iterator[Record]:
        from datasets import load_dataset

        if self.name.startswith("hf://"):
            splits = load_dataset("parquet", data_files=self.name, streaming=True)
        else:
            splits = load_dataset(*self.name.split(":"), streaming=True)
        for split, rows in splits.items():
            places = ((f"{self.name}, {split} row {n}", row) for n, row in enumerate(rows, 1))
            yield from object_records(places, column)


Source = LocalSource | HubSource


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def source_label(name: str) -> str:
    """`corpus/books-01.jsonl.gz` is `books`."""
    if name.startswith("hf://"):
        return name.split("/")[4]
    stem = re.sub(
        r"\.gz$", "", Path(name.split(":")[0] if is_hub_id(name) else name).name, flags=re.I
    )
    stem = stem.removesuffix(Path(stem).suffix) if _suffix(stem) in _FORMATS else stem
    label = re.sub(r"[-_.]\d+(-of-\d+)?$", "", stem) or stem
    return label.encode("utf-8", "replace").decode()  # a file's name may be in any encoding


def is_hub_id(name: str) -> bool:
    """Whether `name` has a Hub id's shape, and nothing suggests that it is a mistyped path."""
    return (
        bool(_HUB_ID.fullmatch(name))
        and _suffix(name.split(":")[0]) not in _FORMATS
        and not Path(name.split("/")[0]).exists()
    )


def hub_dataset_files(name: str) -> list[str]:
    from huggingface_hub import dataset_info

    try:
        return [
            file.rfilename for file in dataset_info(name.split(":")[0], timeout=10).siblings or []
        ]
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise FileNotFoundError(
            f"{name}: no such file or folder, nor a Hub dataset within reach ({first_line(error)})"
        ) from error


def _sniff_format(path: Path, name: str) -> str:
    head = next(byte_blocks(path, name), b"")
    if head.startswith(b"PAR1"):
        return "parquet"
    start = head[:4096].decode(json.detect_encoding(head), "replace")
    return "jsonl" if re.match(r'\s*\{\s*"[^"\n]*"\s*:', start) else "text"


def _local_source(path: Path, name: str, options: ReadOptions) -> LocalSource:
    kind = options.format or _FORMATS.get(_suffix(name)) or _sniff_format(path, name)
    text_file = None if kind == "parquet" else inspect_text(path, name, options.encoding)
    return LocalSource(path, name, kind, text_file)


def _files_in(folder: Path, options: ReadOptions) -> list[Path]:
    files: list[Path] = []
    skipped: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            readable = options.format or _suffix(path.name) in ("", *_FORMATS)
            (files if readable and not _ABOUT_THE_FOLDER.fullmatch(path.name) else skipped).append(
                path
            )
    if skipped:
        shown = ", ".join(path.name for path in sorted(skipped)[:5]) + (", …" * (len(skipped) > 5))
        logger.warning(f"{folder}: skipped {len(skipped)} file(s): {shown}; name one to read it")
    if not files:
        raise ValueError(f"{folder}: holds no text, JSON Lines, CSV or Parquet files")
    return sorted(files)


@contextmanager
def open_sources(names: Sequence[str], options: ReadOptions) -> Iterator[list[Source]]:
    """Find and check every source, so that a bad one shows before any is processed."""
    sources: list[Source] = []
    with ExitStack() as cleanup:
        for name in names:
            path = Path(name)
            if name != "-" and path.is_dir():
                sources += [_local_source(x, str(x), options) for x in _files_in(path, options)]
            elif name != "-" and path.is_file():
                sources.append(_local_source(path, name, options))
            elif name == "-" or path.exists():  # a pipe reads only once, and we read twice
                copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "input")
                pipe = sys.stdin.buffer if name == "-" else cleanup.enter_context(path.open("rb"))
                with copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                sources.append(_local_source(copy, "stdin" if name == "-" else name, options))
            elif name.startswith("hf://datasets/") or (is_hub_id(name) and hub_dataset_files(name)):
                sources.append(HubSource(name))
            else:
                raise FileNotFoundError(f"{name}: no such file or folder; check the path")
        yield sources


def _text_passages(file: TextFile) -> Iterator[str]:
    """Runs of lines, cut at a blank line if one comes soon, or else at a sentence's end."""
    lines: list[str] = []
    size = 0
    for line in file.lines():
        lines.append(line)
        size += len(line)
        if size > _PASSAGE_CHARACTERS and (
            line.isspace()
            or (size > 1.5 * _PASSAGE_CHARACTERS and line.rstrip().endswith((".", "?", "!")))
            or size > 2 * _PASSAGE_CHARACTERS
        ):
            yield "".join(lines)
            lines, size = [], 0
    yield "".join(lines)


def read_passages(
    sources: Sequence[Source], column: str | None, counts: Counter[str]
) -> Iterator[Passage]:
    """A text file or a record is a document. Adds `documents` and `empty_records` to `counts`."""
    for source in sources:
        label = source_label(source.name)
        documents: Iterator[Iterator[str]]
        if isinstance(source, LocalSource) and source.text_file and source.format == "text":
            documents = iter([_text_passages(source.text_file)])
        else:
            documents = (iter([record.text or ""]) for record in source.records(column))
        for texts in documents:
            empty = True
            for text in texts:
                if text and not text.isspace():
                    empty = False
                    yield Passage(label, counts["documents"], text)
            counts["empty_records" if empty else "documents"] += 1
