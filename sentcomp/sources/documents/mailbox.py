"""A mailbox, read a message at a time. The standard library's `mailbox` reads only from a path."""

import io
import itertools
import re
from collections.abc import Iterator

from ..decoding import marked_encoding
from ..files import ByteFile
from ..limits import MAX_UNPACKED_BYTES, check_unpacked, stream_limit
from .reading import Part, Reading

# Not every program escapes "From " in a body, so the line must have a time, and a header after it.
_SEPARATOR = re.compile(r"From (?=.*\d:\d\d|- ?$| ?$).*\n[!-9;-~]+:")


def read(file: ByteFile, reading: Reading) -> Iterator[Part]:
    """Its words are held. What packed attachments add to them has an absolute limit."""
    unpacked = added = 0
    for number, message in enumerate(_messages(file), 1):
        own = Reading(reading.encoding)
        yield from (parts := own.inner_parts("message.eml", message))
        reading.warnings += [f"message {number:,}: {warning}" for warning in own.warnings]
        unpacked += own.unpacked
        added += max(sum(len(str(part)) for part in parts) - len(message), 0)
        check_unpacked(file.name, unpacked, stream_limit(file.stored_size))
        check_unpacked(file.name, added, MAX_UNPACKED_BYTES)


def _messages(file: ByteFile) -> Iterator[bytes]:
    marked = marked_encoding(file.head())  # as when Notepad has saved it
    with file.open_bytes() as data:
        text = io.TextIOWrapper(data, marked or "utf-8", "replace" if marked else "surrogateescape")
        text.read(bool(marked))
        lines = itertools.dropwhile(str.isspace, text)
        if not (first := next(lines, "")).startswith("From "):
            raise ValueError(
                'does not start with "From ", so it is not a mailbox; export it as mbox'
            )
        message = [first]
        for line, following in itertools.pairwise(itertools.chain(lines, ["", ""])):
            if not line or (line.startswith("From ") and _SEPARATOR.match(line + following)):
                yield "".join(message).encode("utf-8", "surrogateescape")
                message = [line]
            else:
                message.append(re.sub("^>(>*From )", r"\1", line) if line[0] == ">" else line)
