"""From a file's bytes to its characters. chardet finds the encoding."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from ..runtime.terminal import logger
from .files import ByteFile
from .limits import MAX_ROW_CHARACTERS

# chardet has no option for which code pages are common, so these win its near ties. Larger leads
# misread short Polish and Turkish.
_LEADS: dict[str | None, float] = {"cp1252": 0.006, "cp1250": 0.002}
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {"\ufeff".encode(x): x for x in "utf-32-le utf-32-be utf-8 utf-16-le utf-16-be".split()}


def _as_latin_1(error: UnicodeError) -> tuple[str | bytes, int]:
    """Windows reads the five bytes that Windows-1252 leaves out as control codes."""
    assert isinstance(error, UnicodeDecodeError | UnicodeEncodeError)
    part = error.object[error.start : error.end]
    return part.decode("latin-1") if isinstance(part, bytes) else part.encode("latin-1"), error.end


codecs.register_error("sentcomp-latin-1", _as_latin_1)


def error_handler(encoding: str) -> str:
    """The `errors` argument with which to decode or encode a file in this encoding."""
    return "sentcomp-latin-1" if encoding == "cp1252" else "strict"


def standard_name(encoding: str) -> str:
    """Python's name for an encoding, in a form that neither reads nor writes a byte-order mark."""
    try:
        "".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def marked_encoding(head: bytes) -> str | None:
    return next((encoding for mark, encoding in _MARKS.items() if head.startswith(mark)), None)


def guess_encoding(file: ByteFile) -> str | None:
    """`None` if it is binary. It is judged from where it first is more than ASCII."""
    head, late = file.head(), itertools.dropwhile(bytes.isascii, file.blocks())
    sample = head if b"\0" in head else b"".join(itertools.islice(late, 2)) or head
    # Whatever its options, chardet takes a log's colours for binary, and UTF-8 with one stray byte
    # for a code page.
    text = sample.decode("utf-8", "ignore")
    accents = len(text) - len(text.encode("ascii", "ignore"))
    strays = len(sample) - len(text.encode())
    if strays <= accents / 2 and head.count(0) <= len(head) / 10 and head[:5] != b"%PDF-":
        return "utf-8"
    import chardet

    in_use = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    guesses = chardet.detect_all(
        sample, True, encoding_era=in_use, compat_names=False, prefer_superset=True
    )
    best = max(guesses, key=lambda x: x["confidence"] + _LEADS.get(x["encoding"], 0))
    return best["encoding"] and standard_name(best["encoding"])


def decode(data: bytes, *labels: str | None) -> str:
    """For a part of a document: in the first of these encodings that fits, or else by a guess.

    Sound UTF-8 overrules them, because editors convert a file and leave its label as it was.
    """
    for label in marked_encoding(data), None if data.isascii() else "utf-8", *labels:
        with suppress(LookupError, ValueError):
            label = re.sub("^x-|-i$", "", label or "").replace("windows-", "cp")  # as mail says
            name = re.sub("^iso8859-1$", "cp1252", codecs.lookup(label).name)
            if not re.search("puny|idna|escape", name):  # Python's own, which no file may choose
                return data.decode(name).removeprefix("\ufeff")
    if encoding := guess_encoding(ByteFile(data, "")):
        return data.decode(encoding, "replace")
    raise ValueError("is a binary file, whatever its name says; give it the right extension")


@dataclass(frozen=True)
class TextFile(ByteFile):
    """A file known to decode from end to end."""

    encoding: str
    byte_order_mark: bool
    size: int  # in bytes, unzipped
    is_raw: bool = False  # no encoding fits all of it, so each byte is taken for a character

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """The characters after the byte-order mark, with line ends as they are."""
        with self.open_bytes() as data:
            file = io.TextIOWrapper(data, self.encoding, error_handler(self.encoding), newline="")
            file.read(self.byte_order_mark)
            yield file

    def text(self) -> str:
        with self.open() as file:
            return file.read()

    def texts(self, size: int) -> Iterator[str]:
        """Its text, so many characters at a time."""
        with self.open() as file:
            yield from iter(lambda: file.read(size), "")

    def lines(self) -> Iterator[str]:
        """Each line with its line end. A line over the limit for a row raises `ValueError`."""
        with self.open() as file:
            lines = iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), "")
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise ValueError(
                        f"{self.name}, line {number}: over the limit of "
                        f"{MAX_ROW_CHARACTERS:,} characters in one row; break it into lines"
                    )
                yield line


def inspect_text(file: ByteFile, encoding: str | None = None, is_markup: bool = False) -> TextFile:
    """Find the encoding and check the whole file against it, before any slow work reads it.

    Args:
        file: its bytes.
        encoding: the value of `--encoding`. A byte-order mark overrides it, because the flag may
            be meant for other files in the folder.
        is_markup: it is a web page, mail or a notebook, whose parts may each have an encoding. If
            no single one fits, it is taken as Latin-1, which gives any bytes back.

    Raises:
        ValueError: the file is binary or damaged, or is not in the encoding.
    """
    size, marked = file.measure(), marked_encoding(file.head())
    named = encoding and standard_name(encoding)
    chosen = marked or guess_encoding(file)
    # The flag must not make text of a binary file, nor misread a web page that is sound UTF-8.
    is_binary = not chosen and b"\0" in file.head() and not (named or "").startswith("utf-")
    if named and not (marked or is_binary or (is_markup and chosen == "utf-8")):
        chosen = named
    fault = _first_fault(file, chosen) if chosen else ": is a binary file; export it as text"
    if chosen and not fault:
        if not (marked or named or is_markup) and chosen != "utf-8":
            logger.warning(
                f"{file.name}: guessed the encoding {chosen}; pass --encoding if that is wrong"
            )
        return TextFile(file.content, file.name, chosen, bool(marked), size)
    if is_markup:
        return TextFile(file.content, file.name, "iso8859-1", False, size, is_raw=True)
    raise ValueError(f"{file.name}{fault}")


def _first_fault(file: ByteFile, encoding: str) -> str | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(error_handler(encoding)), 1
    for block in itertools.chain(file.blocks(), [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            line += before.count("\n") or before.count("\r")
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding.upper()}"
            return f", line {line}: {cause}; mend it, or pass --encoding"
        line += text.count("\n") or text.count("\r")
    return None
