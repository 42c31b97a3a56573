"""From a file's bytes to its characters: gzip, encodings, and what is not text at all."""

import codecs
import gzip
import io
import itertools
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import charset_normalizer

from ..runtime.terminal import logger
from .limits import MAX_ROW_CHARACTERS
from .options import GRACE_BYTES, MAX_EXPANSION

_BLOCK_BYTES = 2**20
_WINDOWS = "cp1252"
# Shift JIS, EUC-JP, GBK, Big5 and EUC-KR, each under the name of its widest common form.
_EAST_ASIAN = ["cp932", "euc_jp", "gb18030", "cp950", "cp949"]
_OTHER_SCRIPTS = ["cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"]
_FEWEST_BYTES_FOR_HINT = 100  # beyond ASCII; with a few words, most Japanese passes for Korean
_LATIN_1_FALLBACK = "sentcomp-latin-1"
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKED_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
_MOST_MESS = 0.7  # measured: 0.2 refuses some Finnish, and 1.0 accepts some Greek as Western
_BINARY_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ")
_CONTROL_CODES = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")


class _OtherCodePage(ValueError):
    def __init__(self, likely: str | None, sample: bytes) -> None:
        has_evidence = len(sample) - len(sample.decode("ascii", "ignore")) >= _FEWEST_BYTES_FOR_HINT
        hint = f" (it may be {likely})" if likely and has_evidence else ""
        super().__init__(f"is neither UTF-8 nor Western European text; pass --encoding{hint}")


def _unassigned_as_latin_1(error: UnicodeError) -> tuple[str | bytes, int]:
    """Windows reads the five bytes that its code page leaves out as control codes."""
    if isinstance(error, UnicodeDecodeError):
        return error.object[error.start : error.end].decode("latin-1"), error.end
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].encode("latin-1"), error.end


codecs.register_error(_LATIN_1_FALLBACK, _unassigned_as_latin_1)


def error_handler(encoding: str) -> str:
    """The `errors` argument with which to decode or encode a file in this encoding."""
    return _LATIN_1_FALLBACK if encoding == _WINDOWS else "strict"


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if is_gzipped(path) else path.open("rb"))


def byte_blocks(path: Path, name: str) -> Iterator[bytes]:
    """The file's bytes a block at a time, unzipped if need be. `name` is for messages."""
    limit = max(GRACE_BYTES, MAX_EXPANSION * path.stat().st_size)
    total = 0
    try:
        with _open_bytes(path) as file:
            while block := file.read(_BLOCK_BYTES):
                total += len(block)
                if total > limit:
                    raise ValueError(
                        f"{name}: expands over {MAX_EXPANSION} times, unlike real text; "
                        "if you trust it, unzip it first"
                    )
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(
            f"{name}: the gzip data is cut short or damaged ({error}); copy the file again"
        ) from error


def first_block(path: Path, name: str) -> bytes:
    return next(byte_blocks(path, name), b"")


@dataclass(frozen=True)
class ByteFile:
    """A file on disk, gzipped or not."""

    path: Path
    name: str  # for messages


@contextmanager
def open_seekable(file: ByteFile) -> Iterator[IO[bytes]]:
    """For formats that are read from their end. A gzipped file is unzipped to a temporary one."""
    if is_gzipped(file.path):
        with tempfile.TemporaryFile() as unzipped:
            unzipped.writelines(byte_blocks(file.path, file.name))
            unzipped.seek(0)
            yield unzipped
    else:
        with file.path.open("rb") as handle:
            yield handle


@dataclass(frozen=True)
class TextFile(ByteFile):
    """A file known to decode from end to end."""

    encoding: str
    byte_order_mark: bool
    size: int  # in bytes, unzipped
    is_raw: bool = False  # no encoding fits all of it, so each byte is taken for a character

    def open(self) -> IO[str]:
        """The characters after the byte-order mark, with line ends as they are."""
        file = io.TextIOWrapper(
            _open_bytes(self.path), self.encoding, error_handler(self.encoding), newline=""
        )
        if self.byte_order_mark:
            file.read(1)
        return file

    def lines(self) -> Iterator[str]:
        """Each line with its line end. A line over the limit for a row raises `ValueError`."""
        with self.open() as file:
            number = 0
            while line := file.readline(MAX_ROW_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_ROW_CHARACTERS:
                    raise ValueError(
                        f"{self.name}, line {number}: over the limit of "
                        f"{MAX_ROW_CHARACTERS:,} characters in one row; break it into lines"
                    )
                yield line


def inspect_text(path: Path, name: str, encoding: str | None = None) -> TextFile:
    """Find the encoding and check the whole file against it, before any slow work reads it.

    Args:
        path: the file.
        name: what messages call it.
        encoding: the value of `--encoding`. A byte-order mark overrides it, because the flag may
            be meant for other files in the folder.

    Raises:
        ValueError: the file is binary or damaged, or its encoding has to be named.
    """
    head = first_block(path, name)
    named = None if encoding is None else standard_name(encoding)
    marked = _marked_encoding(head)
    chosen = marked or named or _unmarked_utf_16(head)
    if _is_binary(head, chosen or "utf-8"):
        raise ValueError(f"{name}: is a binary file; export it as text, JSON Lines or CSV")
    try:
        chosen = chosen or _utf_8_or_windows(byte_blocks(path, name))
    except _OtherCodePage as error:
        raise ValueError(f"{name}: {error}") from None
    size = _check_decodes(path, name, chosen)
    if not marked and not named and chosen != "utf-8":
        label = "Windows-1252" if chosen == _WINDOWS else chosen.upper()
        logger.warning(f"{name}: guessed the encoding {label}; pass --encoding if that is wrong")
    return TextFile(path, name, chosen, marked is not None, size)


def encoding_of(data: bytes, declared: str | None, named: str | None) -> str:
    """`inspect_text`'s choice, for a web page or a part of a mail, which may declare its own.

    Sound UTF-8 overrules a declaration, because editors convert a file and leave that as it was.

    Raises:
        ValueError: it is binary, or its encoding has to be named. The message has no file name.
    """
    is_utf_8 = not data.isascii() and len(data.decode("utf-8", "ignore").encode()) == len(data)
    chosen = _marked_encoding(data) or ("utf-8" if is_utf_8 else None)
    chosen = chosen or declared or (named and standard_name(named)) or _unmarked_utf_16(data)
    if _is_binary(data, chosen or "utf-8"):
        raise ValueError("is a binary file, whatever its name says; give it the right extension")
    blocks = (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))
    return chosen or _utf_8_or_windows(blocks)


def standard_name(encoding: str) -> str:
    """Python's name for an encoding, in a form that neither reads nor writes a byte-order mark."""
    try:
        "".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def _marked_encoding(head: bytes) -> str | None:
    for encoding in _MARKED_ENCODINGS:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    return None


def _unmarked_utf_16(head: bytes) -> str | None:
    """Latin text in UTF-16 has a zero in every other byte.

    charset_normalizer goes by how the characters look, and takes "Hi.\\n" in ASCII for UTF-16.
    """
    start = head[:4096]
    pairs = max(len(start) // 2, 1)
    first_zeros = start[::2].count(0) / pairs
    second_zeros = start[1::2].count(0) / pairs
    if min(first_zeros, second_zeros) < 0.05 and max(first_zeros, second_zeros) > 0.5:
        return "utf-16-le" if second_zeros > first_zeros else "utf-16-be"
    return None


def _utf_8_or_windows(blocks: Iterable[bytes]) -> str:
    """Judge by two blocks, from the first that is not all ASCII.

    Raises:
        _OtherCodePage: it is neither. Guesses among the others are too often wrong to act on.
    """
    past_ascii = itertools.dropwhile(bytes.isascii, blocks)
    sample = b"".join(itertools.islice(past_ascii, 2))
    # charset_normalizer would read damaged UTF-8, and some sound UTF-8, as Windows-1252.
    text = sample.decode("utf-8", "ignore")
    valid = len(text) - len(text.encode("ascii", "ignore"))
    invalid = len(sample) - len(text.encode())
    if invalid <= 4 * valid:
        # In the two-byte code pages, many pairs of bytes are UTF-8 by chance.
        if invalid > valid / 2 and (likely := _likeliest(sample, _EAST_ASIAN)):
            raise _OtherCodePage(likely, sample)
        return "utf-8"
    # Other scripts put such bytes side by side. The library would refuse a file of prices, as "£5".
    if not re.search(rb"[\x80-\xff]{2}", sample):
        return _WINDOWS
    # Latin-1 is here to admit the five bytes that Windows-1252 leaves unassigned.
    western = charset_normalizer.from_bytes(
        sample, cp_isolation=[_WINDOWS, "latin_1"], threshold=_MOST_MESS, enable_fallback=False
    )
    if not western:
        raise _OtherCodePage(_likeliest(sample, _EAST_ASIAN + _OTHER_SCRIPTS), sample)
    return _WINDOWS


def _likeliest(sample: bytes, encodings: list[str]) -> str | None:
    if len(sample) > _BLOCK_BYTES:
        sample = sample.rpartition(b"\n")[0] or sample  # it may end inside a character
    lines = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    best = charset_normalizer.from_bytes(lines, cp_isolation=encodings, threshold=_MOST_MESS).best()
    return best.encoding if best else None


def _is_binary(head: bytes, encoding: str) -> bool:
    text = head[: 2**16].decode(encoding, "replace")
    if head.startswith(_BINARY_SIGNATURES) or ("\x00" in text and "\ufffd" in text):
        return True
    return len(_CONTROL_CODES.findall(text)) > max(2, len(text) // 25)


def _check_decodes(path: Path, name: str, encoding: str) -> int:
    """Return the file's size, or raise `ValueError` with the line of its first invalid byte."""
    decoder = codecs.getincrementaldecoder(encoding)(error_handler(encoding))
    size = line_feeds = carriage_returns = 0
    for block in itertools.chain(byte_blocks(path, name), [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            line_ends = max(line_feeds + before.count("\n"), carriage_returns + before.count("\r"))
            raise ValueError(
                f"{name}, line {line_ends + 1}: byte 0x{error.object[error.start]:02x} is not "
                f"valid {encoding.upper()}; mend it, or pass --encoding"
            ) from None
        line_feeds += text.count("\n")
        carriage_returns += text.count("\r")
        size += len(block)
    return size
