"""From a file's bytes to its characters: gzip, encodings, and what is not text at all."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from ..runtime.terminal import logger
from .options import MAX_GZIP_RATIO, MAX_RECORD_CHARACTERS

_BLOCK = 2**20
_GZIP_GRACE_BYTES = 16 * _BLOCK  # a small file may expand as much as it likes
_WINDOWS = "cp1252"
# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKED_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
_BINARY_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ")
_CONTROL_CODES = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")


def _unassigned_as_latin_1(error: UnicodeError) -> tuple[str | bytes, int]:
    """Windows reads the five bytes that its code page leaves out as control codes."""
    if isinstance(error, UnicodeDecodeError):
        return error.object[error.start : error.end].decode("latin-1"), error.end
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].encode("latin-1"), error.end


codecs.register_error("sentcomp-latin-1", _unassigned_as_latin_1)


def error_handler(encoding: str) -> str:
    return "sentcomp-latin-1" if encoding == _WINDOWS else "strict"


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if is_gzipped(path) else path.open("rb"))


def byte_blocks(path: Path, name: str) -> Iterator[bytes]:
    """The file's bytes, unzipped if need be."""
    limit, total = max(_GZIP_GRACE_BYTES, MAX_GZIP_RATIO * path.stat().st_size), 0
    try:
        with _open_bytes(path) as file:
            while block := file.read(_BLOCK):
                total += len(block)
                if total > limit:
                    raise ValueError(
                        f"{name}: expands over {MAX_GZIP_RATIO} times, unlike real text; "
                        "if you trust it, unzip it first"
                    )
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(
            f"{name}: the gzip data is cut short or damaged ({error}); copy the file again"
        ) from error


@dataclass(frozen=True)
class TextFile:
    """A file known to decode from end to end."""

    path: Path
    name: str  # for messages
    encoding: str
    byte_order_mark: bool
    size: int  # in bytes, unzipped

    def open(self) -> IO[str]:
        """The characters after the byte-order mark, with line ends as they are."""
        file = io.TextIOWrapper(
            _open_bytes(self.path), self.encoding, error_handler(self.encoding), newline=""
        )
        file.read(self.byte_order_mark)
        return file

    def lines(self) -> Iterator[str]:
        with self.open() as file:
            for number, line in enumerate(
                iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), "")
            ):
                if len(line) > MAX_RECORD_CHARACTERS:
                    raise ValueError(
                        f"{self.name}, line {number + 1}: over the limit of "
                        f"{MAX_RECORD_CHARACTERS:,} characters in one record; break it into lines"
                    )
                yield line


def inspect_text(path: Path, name: str, encoding: str | None = None) -> TextFile:
    """Find the encoding and check the whole file against it, before any slow work reads it."""
    head = next(byte_blocks(path, name), b"")
    marked = next(
        (each for each in _MARKED_ENCODINGS if head.startswith("\ufeff".encode(each))), None
    )
    if encoding is not None:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le"  # Python's plain forms would write a mark that the file may not have
    # A mark is surer than a flag, which may be meant for other files in the folder.
    chosen = marked or encoding or _unmarked_utf_16(head)
    sample = head[: 2**16].decode(chosen or "utf-8", "replace")
    if head.startswith(_BINARY_SIGNATURES) or _looks_binary(sample):
        raise ValueError(f"{name}: is a binary file; export it as text, JSON Lines or CSV")
    chosen = chosen or _utf_8_or_windows(path, name)
    size = _check_decodes(path, name, chosen)
    if not marked and not encoding and chosen != "utf-8":
        label = "Windows-1252" if chosen == _WINDOWS else chosen.upper()
        logger.warning(f"{name}: guessed the encoding {label}; pass --encoding if that is wrong")
    return TextFile(path, name, chosen, marked is not None, size)


def _looks_binary(sample: str) -> bool:
    if "\x00" in sample and "\ufffd" in sample:
        return True
    return len(_CONTROL_CODES.findall(sample)) > max(2, len(sample) // 25)


def _unmarked_utf_16(head: bytes) -> str | None:
    """Latin text in UTF-16 has a zero in every other byte."""
    even, odd = (
        head[start : 2**12 : 2].count(0) / max(len(head[: 2**12]) // 2, 1) for start in (0, 1)
    )
    if min(even, odd) < 0.05 and max(even, odd) > 0.5:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _utf_8_or_windows(path: Path, name: str) -> str:
    """UTF-8, unless its errors far outnumber its accented characters: then Windows-1252."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    size = valid = invalid = 0
    for block in _blocks_then_end(path, name):
        text = decoder.decode(block, final=not block)
        errors = len(text.encode("utf-8", "replace")) - len(text.encode("utf-8", "ignore"))
        valid += len(text) - len(text.encode("ascii", "ignore")) - errors
        invalid += errors
        size += len(block)
    if invalid <= 4 * valid:
        return "utf-8"
    if invalid > max(40, size // 3):
        raise ValueError(f"{name}: is neither UTF-8 nor Western European text; pass --encoding")
    return _WINDOWS


def _check_decodes(path: Path, name: str, encoding: str) -> int:
    decoder = codecs.getincrementaldecoder(encoding)(error_handler(encoding))
    size = line_feeds = carriage_returns = 0
    for block in _blocks_then_end(path, name):
        failure = None
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            failure, text = error, error.object[: error.start].decode(encoding, "replace")
        line_feeds += text.count("\n")
        carriage_returns += text.count("\r")
        if failure:
            raise ValueError(
                f"{name}, line {max(line_feeds, carriage_returns) + 1}: byte "
                f"0x{failure.object[failure.start]:02x} is not valid {encoding.upper()}; the file "
                "is damaged or mixes encodings: mend it, or pass --encoding"
            )
        size += len(block)
    return size


def _blocks_then_end(path: Path, name: str) -> Iterator[bytes]:
    yield from byte_blocks(path, name)
    yield b""
