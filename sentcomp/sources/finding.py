"""Sources of text: finding files, folders, standard input and Hub datasets, and reading them."""

import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..runtime.terminal import describe_error, first_line, logger
from .decoding import TextFile, inspect_text, standard_name
from .documents import Document, read_document
from .files import ByteFile
from .front_matter import front_matter
from .kinds import is_document, is_text_document, suffix_of
from .limits import MAX_DOCUMENT_BYTES, MAX_UNPACKED_BYTES
from .options import ReadOptions
from .readers import FORMATS, format_for_content, format_for_suffix, format_titles
from .rows import Row, TextRow, object_text_rows
from .secrets import refuse_private_key
from .walking import walk

_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|copying)(\.(md|txt|rst))?", re.IGNORECASE)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
_SHARD_NUMBER = re.compile(r"[-_.]\d+(-of-\d+)?$")
_PASSAGE_CHARACTERS = 2**20


class Passage(NamedTuple):
    """A document, or a run of its lines if it is a long text file."""

    source: str
    document: int
    text: str


@dataclass(frozen=True)
class LocalSource:
    """A file whose format is known, and whose encoding has been checked."""

    file: ByteFile  # a `TextFile` unless the format is binary
    format: str  # a key of FORMATS
    is_document: bool = False  # such as a PDF or a web page; its format is then "text"
    encoding: str | None = None  # the value of --encoding

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def text_file(self) -> TextFile | None:
        return self.file if isinstance(self.file, TextFile) else None

    def document(self) -> Document:
        """A document's words, or a text file's exact text. Raises `ValueError`."""
        if self.is_document or not self.text_file:
            return read_document(self.name, self.file, self.encoding)
        text = self.text_file.text()
        return Document(text, fields=front_matter(text))

    def require_text_or_table(self) -> None:
        """Raises `ValueError` for a document that is not a text file, and so has no lines."""
        if self.is_document and not self.text_file:
            raise ValueError(
                f"{self.name}: is not a text file or a table; `sentcomp split` prints its "
                "sentences, and `sentcomp index` stores it whole"
            )

    def text_rows(
        self, column: str | None, id_column: str | None = None, others: bool = False
    ) -> Iterator[TextRow]:
        """A table's rows, or a text file's lines."""
        self.require_text_or_table()
        return FORMATS[self.format].reader.text_rows(self.file, column, id_column, others)

    def rows(self) -> Iterator[Row]:
        """Every cell of a small table, row by row, with the names of its columns as a row too."""
        self.require_text_or_table()
        return FORMATS[self.format].reader.rows(self.file)


@dataclass(frozen=True)
class HubSource:
    """`owner/name`, `owner/name:config`, or an `hf://datasets/...` pattern of Parquet files."""

    name: str

    def text_rows(
        self, column: str | None, id_column: str | None = None, others: bool = False
    ) -> Iterator[TextRow]:
        """The rows of all its splits, streamed."""
        from datasets import load_dataset

        if self.name.startswith("hf://"):
            splits = load_dataset("parquet", data_files=self.name, streaming=True)
        else:
            splits = load_dataset(*self.name.split(":"), streaming=True)
        for split, rows in splits.items():
            places = ((f"{self.name}, {split} row {n}", row) for n, row in enumerate(rows, 1))
            yield from object_text_rows(places, column, id_column, others)


Source = LocalSource | HubSource


def source_label(name: str) -> str:
    """A source's name in a dataset's `source` column: `corpus/books-01.jsonl.gz` is `books`."""
    if name.startswith("hf://"):
        return name.split("/")[4]
    path = name.split(":")[0] if is_hub_id(name) else name
    stem = re.sub(r"\.gz$", "", Path(path).name, flags=re.IGNORECASE)
    if format_for_suffix(suffix_of(stem)) or is_document(stem):
        stem = stem.removesuffix(Path(stem).suffix)
    label = _SHARD_NUMBER.sub("", stem) or stem
    return label.encode("utf-8", "replace").decode()  # a file's name may be in any encoding


def is_hub_id(name: str) -> bool:
    """Whether `name` has a Hub id's shape, and nothing suggests that it is a mistyped path."""
    return (
        bool(_HUB_ID.fullmatch(name))
        and not format_for_suffix(suffix_of(name.split(":")[0]))
        and not is_document(name)
        and not Path(name.split(":")[0]).exists()
    )


def hub_dataset_files(name: str) -> list[str]:
    """The files of a Hub dataset. Raises `FileNotFoundError` if it cannot be reached."""
    from huggingface_hub import dataset_info

    try:
        files = dataset_info(name.split(":")[0], timeout=10).siblings or []
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise FileNotFoundError(
            f"{name}: no such file or folder, nor a Hub dataset within reach ({first_line(error)})"
        ) from error
    return [file.rfilename for file in files]


def local_source(
    content: Path | bytes, name: str, options: ReadOptions, is_held: bool = False
) -> LocalSource:
    """The file with its format and encoding found. Raises `ValueError` if it is not readable.

    `is_held` says that the caller will hold it in memory unless it is a table, so that the limit
    on unpacking is absolute.
    """
    file, encoding = ByteFile(content, name), options.encoding
    if is_document(name) and not options.format:
        if suffix_of(name) != ".mbox":
            file.measure(MAX_DOCUMENT_BYTES)
        elif is_held:
            file.measure(MAX_UNPACKED_BYTES)
        file = inspect_text(file, encoding, is_markup=True) if is_text_document(name) else file
        return LocalSource(file, "text", is_document=True, encoding=encoding)
    kind = options.format or format_for_suffix(suffix_of(name)) or format_for_content(file.head())
    if is_held and kind == "text":
        file.measure(MAX_UNPACKED_BYTES)
    return LocalSource(file if FORMATS[kind].is_binary else inspect_text(file, encoding), kind)


def _is_bookkeeping(path: Path) -> bool:
    """Whether `datasets` wrote this file beside the rows that `save_to_disk` saved."""
    if path.name in ("state.json", "dataset_info.json") or path.match("cache-*.arrow"):
        return any(path.parent.glob("data-*-of-*.arrow"))
    return path.name == "dataset_dict.json"


def _folder_sources(folder: Path, options: ReadOptions, **rules: Any) -> list[Source]:
    """A folder's text files and tables, each once. A warning names any other that might be one."""
    listing = walk(folder, **rules)
    listing.warn()
    sources: list[Source] = []
    skipped, seen = [], set()
    for name, status in listing.files.items():
        path, suffix = folder / name, suffix_of(name)
        identity = status.st_dev, status.st_ino or name  # a hard link is the same file
        if identity in seen or _is_bookkeeping(path):
            continue
        if _ABOUT_THE_FOLDER.fullmatch(path.name) or not (
            options.format or not suffix or format_for_suffix(suffix)
        ):
            skipped.append(name)
            continue
        seen.add(identity)
        try:
            refuse_private_key(str(path), ByteFile(path, str(path)).head())
            sources.append(local_source(path, str(path), options))
        except (ValueError, OSError) as error:
            logger.warning(f"skipped {describe_error(error)}")
    if skipped:
        names = ", ".join(skipped)
        logger.warning(f"{folder}: skipped {len(skipped):,} file(s): {names}; name one to read it")
    if ignored := list(listing.left_out.values()).count("ignored"):
        logger.info(f"{folder}: {ignored:,} file(s) or folder(s) are ignored; name one to read it")
    if not sources:
        raise ValueError(f"{folder}: holds no {format_titles()} files to read")
    return sources


def copy_of_pipe(name: str, cleanup: ExitStack) -> Path:
    """A pipe can be read only once and a source is read twice, so it goes to a temporary file."""
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "input")
    opened = nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb")  # noqa: SIM115
    with opened as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def check_has_columns(sources: Sequence[Source], flags: dict[str, str | None]) -> None:
    """Refuse those of the flags that name a column, if every source is plain text."""
    all_text = all(isinstance(x, LocalSource) and x.format == "text" for x in sources)
    for flag, column in flags.items():
        if column and sources and all_text:
            raise ValueError(
                f"{sources[0].name}: is plain text, which has no columns; leave out {flag}, or "
                "say what it is with --format"
            )


@contextmanager
def open_sources(
    names: Sequence[str], options: ReadOptions, **rules: Any
) -> Iterator[list[Source]]:
    """Find and check every source, so that a bad one shows before any is processed.

    Args:
        names: files, folders, Hub datasets, or `-` for standard input. A folder gives a source
            for each file in it.
        options: the format and encoding, if the user has named them.
        rules: for folders, the keywords of `walk`.

    Raises:
        FileNotFoundError: a name is neither on disk nor on the Hub.
        ValueError: a file is not readable text, or a folder holds no such file.
    """
    sources: list[Source] = []
    standard_name(options.encoding or "utf-8")  # a mistyped one is no fault of any file
    with ExitStack() as cleanup:
        for name in names:
            if name == "-":
                sources.append(local_source(copy_of_pipe(name, cleanup), "stdin", options))
            elif (path := Path(name)).is_dir():
                sources += _folder_sources(path, options, **rules)
            elif path.exists():
                path = path if path.is_file() else copy_of_pipe(name, cleanup)
                sources.append(local_source(path, name, options))
            elif name.startswith("hf://datasets/") or (is_hub_id(name) and hub_dataset_files(name)):
                sources.append(HubSource(name))
            else:
                raise FileNotFoundError(f"{name}: no such file or folder; check the path")
        check_has_columns(sources, {"--column": options.column})
        yield sources


def _ends_passage(line: str, size: int) -> bool:
    """A full passage ends at a blank line if one comes soon, or else at a sentence's end."""
    if size > 2 * _PASSAGE_CHARACTERS:
        return True
    if size > 1.5 * _PASSAGE_CHARACTERS and line.rstrip().endswith((".", "?", "!")):
        return True
    return size > _PASSAGE_CHARACTERS and line.isspace()


def _passages(all_lines: Iterable[str]) -> Iterator[str]:
    """A text file in runs of lines, so that a large one is never in memory at once."""
    lines: list[str] = []
    size = 0
    for line in all_lines:
        lines.append(line)
        size += len(line)
        if _ends_passage(line, size):
            yield "".join(lines)
            lines, size = [], 0
    yield "".join(lines)


def _documents(source: Source, column: str | None) -> Iterable[Iterable[str]]:
    """The passages of each document. A text file is one document, and so is a row.

    A file such as a PDF is read at once, and the others as their passages are taken.
    """
    if isinstance(source, LocalSource) and source.is_document:
        document = source.document()
        for warning in document.warnings:
            logger.warning(warning)
        return [_passages(document.text.splitlines(keepends=True))]
    if isinstance(source, LocalSource) and source.text_file and source.format == "text":
        return [_passages(source.text_file.lines())]
    return ([row.text or ""] for row in source.text_rows(column))


def read_passages(
    sources: Sequence[Source], column: str | None, counts: Counter[str]
) -> Iterator[Passage]:
    """The text of all the sources, in order.

    Adds `documents`, `empty_records` and `unreadable` to `counts`. A file that cannot be read, or
    the rest of one, is left out with a warning, or raises `ValueError` if it is the only source.
    """
    for source in sources:
        label, is_begun = source_label(source.name), False
        try:
            for passages in _documents(source, column):
                for text in filter(str.strip, passages):
                    is_begun = True
                    yield Passage(label, counts["documents"], text)
                counts["documents" if is_begun else "empty_records"] += 1
                is_begun = False
        except ValueError as error:
            if len(sources) == 1:
                raise
            logger.warning(str(error))
            counts["unreadable"] += 1
            counts["documents"] += is_begun  # so that the next one has a number of its own
