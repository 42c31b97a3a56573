"""Reading one source for an index: a text file, a document's words or a table's rows."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import zstandard

from ...runtime.terminal import logger
from ...sources.decoding import error_handler, inspect_text
from ...sources.finding import LocalSource, Source, local_source
from ...sources.metadata import rows_with_metadata
from ...sources.options import ReadOptions
from ...sources.text_files import original_bytes
from ..api import checked_id
from ..store.entries import Choices, Id, Origin, digest_of, row_id
from ..store.metadata import Metadata
from ..text.cutting import Landmarks
from ..text.source_lines import source_lines
from .walk import BYTES_PER_READ, raw_blocks

_ZSTD_LEVEL = 12


class Settings(NamedTuple):
    """The flags of `sentcomp index`."""

    options: ReadOptions = ReadOptions()
    id_column: str | None = None
    originals: bool = True
    keep_missing: bool | None = None  # `None` leaves it as the index remembers it
    prune: bool = False
    gitignore: bool | None = None  # as `keep_missing`
    exclude: tuple[str, ...] = ()  # more globs; an empty one forgets those before it

    def choices_after(self, remembered: Choices) -> Choices:
        globs = list(remembered.exclude)
        for glob in self.exclude:
            globs = [*(each for each in globs if each != glob), glob] if glob else []
        return Choices(
            remembered.keep_missing if self.keep_missing is None else self.keep_missing,
            remembered.gitignore if self.gitignore is None else self.gitignore,
            tuple(globs),
        )

    def flags(self) -> dict[str, str] | None:
        """Those that decide how a file is read."""
        flags = vars(self.options) | {"id_column": self.id_column}
        return {name: value for name, value in flags.items() if value} or None

    def reads_as_before(self, origin: Origin) -> bool:
        """An encoding that was once named need not be named again for the same bytes."""
        old = dict(origin.flags or {})
        if not self.options.encoding:
            old.pop("encoding", None)
        return old == (self.flags() or {})


class Row(NamedTuple):
    number: int  # from 1
    id: Id
    text: str
    place: str  # for messages
    metadata: Metadata


class Text(NamedTuple):
    """A text file or a document, read."""

    origin: Origin
    text: str
    original: list[bytes]
    landmarks: Landmarks = Landmarks()


def pipe_name(source: LocalSource, settings: Settings) -> str:
    """It is named by its content, so that the next pipe does not replace it."""
    options = settings.options
    flags = (options.column, options.encoding, options.format, settings.id_column)
    digest = hashlib.blake2b(repr(flags).encode(), digest_size=16)
    for block in source.file.blocks():
        digest.update(block)
    return f"stdin-{digest.hexdigest()[:8]}"


def _compressed(blocks: Iterable[bytes]) -> list[bytes]:
    return [zstandard.compress(block, _ZSTD_LEVEL) for block in blocks]


def read_original(path: Path) -> tuple[list[bytes], str]:
    """The file's bytes in compressed parts, and the digest of just those bytes."""
    parts = _compressed(raw_blocks(path))
    return parts, digest_of(map(zstandard.decompress, parts))


def first_bytes(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        yield block[:count]
        if (count := count - len(block)) <= 0:
            return


def read_text(origin: Origin, source: LocalSource, settings: Settings) -> Text:
    """Its original is kept too, if its text alone would not give its bytes back.

    Raises:
        ValueError: it is not text, or it needs an original and may not have one.
    """
    path = source.file.content
    file = source.text_file or inspect_text(source.file, settings.options.encoding)
    gzipped, data = file.is_gzipped, file.read()
    try:
        text = data.decode(file.encoding, error_handler(file.encoding))[file.byte_order_mark :]
        text.encode()  # a few codecs give lone surrogates
        comes_back = b"".join(original_bytes([text], file.encoding, file.byte_order_mark)) == data
    except UnicodeError as error:
        raise ValueError(f"{file.name}: is not valid {file.encoding}, or is changing") from error
    if not comes_back and not settings.originals:
        raise ValueError(
            f"{file.name}: {file.encoding} would not write these bytes back; convert it to UTF-8, "
            "or leave out --no-originals"
        )
    # The digest is of the very bytes that are stored, in case the file has changed meanwhile.
    original: list[bytes] = []
    if settings.originals and (gzipped or not comes_back):
        original, digest = read_original(path)
        origin = origin._replace(digest=digest, is_partial=digest != origin.digest)
    elif not gzipped:
        origin = origin._replace(digest=digest_of([data]), size=len(data))
    origin = origin._replace(
        encoding=file.encoding, byte_order_mark=file.byte_order_mark, gzipped=gzipped
    )
    return Text(origin, text, original)


def read_words(origin: Origin, path: Path, settings: Settings) -> Text:
    """A document's words and its original, which markup always keeps, since that is its text.

    Raises:
        ValueError: it is scanned, encrypted or broken, or its reader is not installed.
    """
    data = path.read_bytes()
    source = local_source(data, str(path), settings.options)
    document, gzipped, is_markup = source.document(), source.file.is_gzipped, source.text_file
    words, page_starts = document.text, document.page_starts
    for warning in document.warnings:
        logger.warning(warning)
    origin = origin._replace(
        digest=digest_of([data]), size=len(data), gzipped=gzipped, encoding=None
    )
    landmarks, original = Landmarks(page_starts), []
    if is_markup:
        origin = origin._replace(
            encoding=is_markup.encoding, byte_order_mark=is_markup.byte_order_mark
        )
        landmarks = Landmarks(lines=source_lines(words, is_markup.text()))
    if is_markup or settings.originals:
        starts = range(0, len(data), BYTES_PER_READ)
        original = _compressed(data[start : start + BYTES_PER_READ] for start in starts)
    return Text(origin, words, original, landmarks)


def read_rows(name: str, source: Source, settings: Settings) -> Iterator[Row]:
    """A table's documents. Raises `ValueError` for a bad one."""
    rows = rows_with_metadata(source, settings.options.column, settings.id_column)
    for number, (row, metadata) in enumerate(rows, 1):
        text, key = row.text or "", row.id
        if not settings.id_column:
            yield Row(number, row_id(name, number), text, row.place, metadata)
        elif text or key is not None:
            if key == "" or isinstance(key, bool) or not isinstance(key, int | str):
                raise ValueError(f"{row.place}: needs an int or a string in --id-column")
            yield Row(number, checked_id(key), text, row.place, metadata)


def list_ids(rows: Iterable[Row]) -> tuple[set[Id], bool]:
    """Read every row, so that a bad one shows before any is stored. Says too if any has text."""
    ids: set[Id] = set()
    has_text = False
    for row in rows:
        if row.id in ids:
            raise ValueError(f"{row.place}: repeats the id {row.id!r}; ids must be unique")
        ids.add(row.id)
        has_text = has_text or bool(row.text.strip())
    return ids, has_text
