"""Reading a file for an index: a text, a document's words or a table's rows.

The file is read once. Its text, its original and its digest all come from those same bytes.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import zstandard

from ...sources.columns import NoTextColumn
from ...sources.finding import HubSource, LocalSource, Source, local_source
from ...sources.kinds import is_document, is_text_document
from ...sources.metadata import rows_with_metadata
from ...sources.options import ReadOptions
from ...sources.secrets import refuse_private_key
from ...sources.text_files import original_bytes
from ..store.entries import (
    Flags,
    Id,
    Origin,
    blocks_of,
    checked_id,
    digest_of,
    row_id,
    versions_for,
)
from ..store.metadata import Metadata
from ..text.cutting import Landmarks
from ..text.source_lines import source_lines

_MOST_BYTES_IN_MEMORY = 2**25  # a larger file is read from a private copy
_ZSTD_LEVEL = 12


class Part(NamedTuple):
    """A document: a whole file, or a row with either its `key` or its number."""

    key: Id | None
    row: int | None
    text: str
    metadata: Metadata
    landmarks: Landmarks = Landmarks()


@dataclass
class Content:
    """A file or dataset, read."""

    origin: Origin
    data: bytes | Path  # the file's bytes, or a private copy of them
    is_whole: bool = True  # the file did not change meanwhile
    is_empty: bool = False  # it has no text
    keeps_original: bool = False
    warnings: list[str] = field(default_factory=list)
    file: Part | None = None
    table: Source | None = None
    row_ids: set[Id] = field(default_factory=set)

    def parts(self) -> Iterator[Part]:
        if self.file:
            yield self.file
        elif self.table:
            yield from (part for part, _ in _rows(self.table, self.origin.flags or {}))

    def original(self) -> list[bytes]:
        """Its compressed parts, if they are to be stored."""
        blocks = blocks_of(self.data) if self.keeps_original else ()
        return [zstandard.compress(block, _ZSTD_LEVEL) for block in blocks]

    def starts_with(self, old: Origin) -> bool:
        """Whether it has all the bytes of the old file, and perhaps more after them."""
        if old.size is None or old.size >= (self.origin.size or 0):
            return old.digest is not None and old.digest == self.origin.digest
        return digest_of(_first_bytes(blocks_of(self.data), old.size)) == old.digest


def _first_bytes(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        yield block[:count]
        if (count := count - len(block)) <= 0:
            return


def held_source(data: bytes | Path, label: str, options: ReadOptions) -> LocalSource:
    """An index reads a table a row at a time, and holds any other file whole."""
    return local_source(data, label, options, is_held=True)


def options_of(flags: Flags) -> ReadOptions:
    return ReadOptions(**{name: flags.get(name) for name in ("column", "encoding", "format")})


def pipe_name(source: LocalSource, flags: Flags) -> str:
    """It is named by its content, so that the next pipe does not replace it."""
    given = tuple(flags.get(name) for name in ("column", "encoding", "format", "id_column"))
    digest = hashlib.blake2b(repr(given).encode(), digest_size=16)
    for block in source.file.blocks():
        digest.update(block)
    return f"stdin-{digest.hexdigest()[:8]}"


@contextmanager
def read(
    path: str | Path, origin: Origin, old: Origin | None = None, is_named: bool = False
) -> Iterator[Content]:
    """A file's content. `origin` has its name and flags, and `old` is what is stored for it.

    Raises:
        OSError: it cannot be opened.
        ValueError: it has no text that can be read.
    """
    label = _label(origin.location or origin.name)
    with ExitStack() as cleanup:
        with Path(path).open("rb") as file:
            before, data = os.fstat(file.fileno()), Path()
            if before.st_size > _MOST_BYTES_IN_MEMORY:
                held_source(Path(path), label, options_of(origin.flags or {}))  # is it binary?
                data = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "copy")
                with data.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                content, size = Content(origin, data), data.stat().st_size
            else:
                content = Content(origin, whole := file.read())
                size = len(whole)
            after = os.fstat(file.fileno())
        content.is_whole = (size, after.st_mtime_ns) == (before.st_size, before.st_mtime_ns)
        content.origin = Origin(
            origin.name,
            origin.base,
            digest_of(blocks_of(content.data)),
            size,
            before.st_mode & 0o777 if origin.base else None,
            before.st_mtime_ns if origin.base else None,
            origin.folder_modes,
            origin.flags,
            versions_for(origin.name),
        )
        if not is_named:
            refuse_private_key(label, next(blocks_of(content.data), b""))
            if Path(path).match("cache-*.arrow"):
                raise ValueError(f"{label}: is a cache of other files' rows; name it to read it")
        yield _interpreted(content, label, old, is_named)


def read_dataset(name: str, flags: Flags) -> Content:
    origin = Origin(name, flags=flags or None, versions=versions_for(name))
    return _as_table(Content(origin, b""), HubSource(name))


def _label(location: str) -> str:
    """For messages: the path from the working folder, if the file is under that."""
    return location.removeprefix(f"{Path.cwd()}{os.sep}")


def _interpreted(content: Content, label: str, old: Origin | None, is_named: bool) -> Content:
    """What looks like a document or a table, and is not one, may still be text."""
    options = options_of(content.origin.flags or {})
    as_text = replace(options, format="text")
    if not content.origin.size:
        return _as_text(content, held_source(content.data, label, as_text))
    if is_document(label) and not options.format:
        try:
            return _as_words(content, held_source(content.data, label, options))
        except ValueError as error:
            if not is_text_document(label) or (old and old.is_document):
                raise
            content.warnings.append(f"indexed as plain text: {error}")
            return _as_text(content, held_source(content.data, label, as_text))
    source = held_source(content.data, label, options)
    if source.format == "text":
        return _as_text(content, source)
    was_text = bool(old and old.is_plain_text and old.flags == content.origin.flags)
    may_be_text = (was_text or not is_named) and source.text_file is not None
    try:
        table = _as_table(content, source)
        if not (may_be_text and table.is_empty):
            return table
    except ValueError as error:
        has_no_column = isinstance(error, NoTextColumn)
        # Rows that are stored stay, rather than go because of a typing mistake in a file or flag.
        is_meant = has_no_column and old and old.digest and old.flags == content.origin.flags
        if not may_be_text or (old and old.is_table and not is_meant):
            raise
        content.warnings += [] if has_no_column else [f"indexed as plain text: {error}"]
        return _as_text(content, held_source(content.data, label, as_text))
    text = _as_text(content, held_source(content.data, label, as_text))
    return replace(text, is_empty=text.is_empty or bool(old and old.is_table))


def _wants_originals(origin: Origin) -> bool:
    return (origin.flags or {}).get("originals", True)


def _described(origin: Origin, source: LocalSource) -> Origin:
    file = source.text_file
    return origin._replace(
        encoding=file.encoding if file else None,
        byte_order_mark=bool(file and file.byte_order_mark),
        gzipped=source.file.is_gzipped,
    )


def _as_text(content: Content, source: LocalSource) -> Content:
    """Its original is kept too, if its text alone would not give its bytes back."""
    document, origin = source.document(), _described(content.origin, source)
    try:
        again = original_bytes([document.text], origin.encoding or "", origin.byte_order_mark)
        comes_back = b"".join(again) == source.file.read()
    except UnicodeError:
        comes_back = False
    if not comes_back and not _wants_originals(origin):
        raise ValueError(
            f"{source.name}: {origin.encoding} would not write these bytes back; convert it to "
            "UTF-8, or pass --originals"
        )
    return replace(
        content,
        origin=origin,
        is_empty=not document.text.strip("\0 \t\r\n"),
        keeps_original=_wants_originals(origin) and (origin.gzipped or not comes_back),
        warnings=[*content.warnings, *document.warnings],
        file=Part(None, None, document.text, document.fields),
    )


def _as_words(content: Content, source: LocalSource) -> Content:
    """Markup always keeps its original, since that is its text."""
    document, markup = source.document(), source.text_file
    origin = _described(content.origin, source)._replace(
        is_document=True, page_unit=document.page_unit, page_names=list(document.page_names) or None
    )
    lines = source_lines(document.text, markup.text()) if markup else ()
    landmarks = Landmarks(document.page_starts, lines, document.headings)
    return replace(
        content,
        origin=origin,
        is_empty=not document.text.strip(),
        keeps_original=bool(markup) or _wants_originals(origin),
        warnings=list(document.warnings),
        file=Part(None, None, document.text, document.fields, landmarks),
    )


def _as_table(content: Content, source: Source) -> Content:
    """Every row is read, so that a bad one shows before any is stored."""
    origin, is_local = content.origin._replace(encoding=None), isinstance(source, LocalSource)
    ids: set[Id] = set()
    has_text = False
    for part, place in _rows(source, origin.flags or {}):
        key = row_id(origin.name, part.row or 0) if part.key is None else part.key
        if key in ids:
            raise ValueError(f"{place}: repeats the id {key!r}; ids must be unique")
        ids.add(key)
        has_text = has_text or bool(part.text.strip())
    return replace(
        content,
        origin=origin._replace(gzipped=isinstance(source, LocalSource) and source.file.is_gzipped),
        is_empty=not has_text,
        keeps_original=is_local and _wants_originals(origin),
        table=source,
        row_ids=ids,
    )


def _rows(source: Source, flags: Flags) -> Iterator[tuple[Part, str]]:
    """Each with its place, for messages. Raises `ValueError` for a bad one."""
    rows = rows_with_metadata(source, flags.get("column"), flags.get("id_column"))
    for number, (row, metadata) in enumerate(rows, 1):
        text, key = row.text or "", row.id
        if "id_column" not in flags:
            yield Part(None, number, text, metadata), row.place
        elif text or key is not None:
            if key == "" or isinstance(key, bool) or not isinstance(key, int | str):
                raise ValueError(f"{row.place}: needs an int or a string in --id-column")
            yield Part(checked_id(key), None, text, metadata), row.place
