"""Reading a text file in pieces, and writing those pieces back as the very same bytes."""

import codecs
import hashlib
from collections.abc import Iterable, Iterator

from ..runtime.output import JsonObject
from .decoding import TextFile, error_handler

_CHARACTERS_PER_READ = 2**17


def read_pieces(file: TextFile) -> Iterator[str]:
    """The file's text cut at sentences, with all its white space kept."""
    from .sentences import cut_at_sentences  # decoding should not wait for NLTK

    rest = ""
    for block in file.texts(_CHARACTERS_PER_READ):
        *pieces, rest = cut_at_sentences(rest + block)  # the last may go on in the next block
        yield from pieces
        if len(rest) > _CHARACTERS_PER_READ:
            yield rest
            rest = ""
    if rest:
        yield rest


def original_bytes(texts: Iterable[str], encoding: str, byte_order_mark: bool) -> Iterator[bytes]:
    """The texts joined, as a file with this encoding held them."""
    encoder = codecs.getincrementalencoder(encoding)(error_handler(encoding))
    yield encoder.encode("\ufeff" * byte_order_mark)
    yield from map(encoder.encode, texts)
    yield encoder.encode("", final=True)


def _digest(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


def describe_text(file: TextFile) -> JsonObject:
    """What is needed to write the file back and check it. Refuses one that would change."""
    digest = _digest(file.blocks())
    texts = file.texts(_CHARACTERS_PER_READ)
    if _digest(original_bytes(texts, file.encoding, file.byte_order_mark)) != digest:
        raise ValueError(
            f"{file.name}: {file.encoding} would not write these bytes back; convert it to UTF-8"
        )
    return {
        "kind": "text",
        "encoding": file.encoding,
        "byte_order_mark": file.byte_order_mark,
        "sha256": digest,
    }
