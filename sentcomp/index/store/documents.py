"""Reading whole documents and files back out of an index, checked."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import zstandard

from ...sources.decoding import error_handler
from ...sources.text_files import original_bytes
from . import coding
from .coding import Coder, Known
from .database import Damaged
from .entries import Document, Origin, Stored, digest_of
from .metadata import Metadata
from .snapshot import Snapshot


class Read(NamedTuple):
    """A document as it was read. A damaged passage is `None` in both lists."""

    document: Document
    origin: Origin | None
    passages: list[Stored | None]
    texts: list[str | None]
    metadata: Metadata

    @property
    def text(self) -> str | None:
        """`None` if any of it is damaged."""
        return None if None in self.texts else "".join(filter(None, self.texts))

    @property
    def is_sound(self) -> bool:
        """Whether it is whole, has its name, and gives its file's bytes if it should."""
        origin, text = self.origin, self.text
        if text is None or not origin:
            return text is not None and self.document.origin is None
        return not origin.is_plain_text or text_bytes(text, origin) is not None

    @property
    def remains(self) -> str:
        """What can be read of it, with a note at each gap."""
        gap = "\n[part of this text is lost]\n"
        pairs = zip(self.texts, ["", *self.texts], strict=False)
        parts = (gap * (before is not None) if text is None else text for text, before in pairs)
        return "".join(parts) if any(self.texts) else ""

    def known(self) -> Known:
        """Its sound passages."""
        pairs = zip(self.texts, self.passages, strict=True)
        return {(x.heading, text): x for text, x in pairs if text is not None and x}


def fetch(snapshot: Snapshot, document: Document) -> Read:
    """With no texts as yet, so that they can be decoded after the transaction."""
    metadata: Metadata = {}
    with suppress(Damaged):  # its first passage is then lost as well
        metadata = snapshot.metadata(document.first)
    passages = list(map(snapshot.passage, document.numbers))
    return Read(document, snapshot.origins.get(document.origin or 0), passages, [], metadata)


def decoded(coder: Coder, fetched: Iterable[Read]) -> Iterator[Read]:
    """Each with its texts. Short documents are decoded together."""
    for batch in coding.in_passage_batches(fetched, lambda read: len(read.passages)):
        texts = iter(coder.decode([passage for read in batch for passage in read.passages]))
        for read in batch:
            yield read._replace(texts=[next(texts) for _ in read.passages])


def read_documents(snapshot: Snapshot, coder: Coder, wanted: Iterable[Document]) -> Iterator[Read]:
    return decoded(coder, (fetch(snapshot, document) for document in wanted))


def text_bytes(text: str, origin: Origin) -> bytes | None:
    """A text file's bytes, unzipped, or `None` if they are not those that it had."""
    try:
        data = b"".join(original_bytes([text], origin.encoding or "", origin.byte_order_mark))
    except (UnicodeError, LookupError):
        return None
    # The digest is of the file as it was on disk, which in these cases the text never gave.
    is_other_bytes = origin.gzipped or origin.original or origin.gone == "damaged"
    can_check = origin.digest and not is_other_bytes
    return None if can_check and digest_of([data]) != origin.digest else data


def read_original(snapshot: Snapshot, origin: Origin) -> list[bytes] | None:
    """Its compressed parts, or `None` if it has none or they are damaged."""
    try:
        parts = snapshot.original(origin)
    except Damaged:
        return None
    return parts if parts and digest_of(original_blocks(parts)) == origin.digest else None


def original_blocks(parts: Iterable[bytes]) -> Iterator[bytes]:
    return map(zstandard.decompress, parts)


def markup_text(snapshot: Snapshot, origin: Origin) -> str | None:
    """The exact text of a file in markup, from its original. `None` if that is damaged."""
    if not origin.encoding or not (parts := read_original(snapshot, origin)):
        return None
    data = b"".join(original_blocks(parts))
    data = gzip.decompress(data) if origin.gzipped else data
    return data.decode(origin.encoding, error_handler(origin.encoding))[origin.byte_order_mark :]
