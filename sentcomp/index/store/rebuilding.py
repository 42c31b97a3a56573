"""Checking an index, and writing it afresh, which both upgrades format 1 and mends damage."""

import gzip
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from ...runtime.terminal import progress
from ...sources.decoding import error_handler
from ...sources.text_files import original_bytes
from ..text.cutting import Landmarks
from .catalog import Catalog
from .coding import Job
from .database import FORMAT_VERSION, Damaged, Database
from .entries import Document, Origin, digest_of
from .index_file import IndexFile, Read
from .snapshot import original_blocks


class Verdict(NamedTuple):
    documents: int  # how many are sound
    damaged: list[str]  # the names of those that are not, where they are known
    lost: int  # how many are not, with or without a name
    fault: str | None  # the first that was found in the file itself


def text_bytes(text: str, origin: Origin) -> bytes | None:
    """A text file's bytes, unzipped, or `None` if they are not those that it had."""
    try:
        data = b"".join(original_bytes([text], origin.encoding or "", origin.byte_order_mark))
    except (UnicodeError, LookupError):
        return None
    # The digest is of the file as it was on disk, which only its original may match.
    can_check = origin.digest and not origin.gzipped and not origin.original
    return None if can_check and digest_of([data]) != origin.digest else data


def read_original(file: IndexFile, origin: Origin) -> list[bytes] | None:
    """Its compressed parts, or `None` if they are damaged."""
    try:
        with file.reading() as reader:
            origin = reader.catalog.origins.get(origin.number, origin)  # after any other writer
            parts = reader.original(origin)
    except Damaged:
        return None
    return parts if digest_of(original_blocks(parts)) == origin.digest else None


def markup_text(file: IndexFile, origin: Origin) -> str | None:
    """The exact text of a file in markup, from its original. `None` if that is damaged."""
    if not origin.encoding or not (parts := read_original(file, origin)):
        return None
    data = b"".join(original_blocks(parts))
    data = gzip.decompress(data) if origin.gzipped else data
    return data.decode(origin.encoding, error_handler(origin.encoding))[origin.byte_order_mark :]


def quick_fault(file: IndexFile) -> str | None:
    """What is wrong with the file, as far as can be told without decoding it."""
    try:
        with closing(Database(file.path)) as strict:  # the file's own may overlook what it can
            strict.check_structure()
        with file.reading() as reader:
            file.whole_catalog()
            reader.check()
    except Damaged as error:
        return error.cause
    return None


def _is_sound(read: Read) -> bool:
    if read.text is None or (read.document.origin and not read.origin):
        return False
    is_text_file = read.origin and read.origin.is_plain_text and read.document.is_file
    return not (read.origin and is_text_file) or text_bytes(read.text, read.origin) is not None


def _read_all(file: IndexFile, catalog: Catalog, title: str) -> Iterator[Read]:
    documents = list(catalog.documents.values())
    with progress(title, sum(each.size for each in documents), "passages") as bar:
        for read in file.read(catalog, documents):
            yield read
            bar.update(read.document.size)


def verify(file: IndexFile) -> Verdict:
    """Test every checksum, decode every document, and compare each file with its digest."""
    fault = quick_fault(file)
    with file.reading() as reader:
        catalog = reader.catalog
    sound, names, lost = 0, [], catalog.lost_documents
    for read in _read_all(file, catalog, "Verifying"):
        if _is_sound(read):
            sound += 1
            continue
        lost += 1
        if not catalog.is_orphan(read.document):
            names.append(str(read.document.id_given(read.origin)))
    for origin in list(catalog.origins.values()):
        if origin.original and read_original(file, origin) is None:
            names.append(f"the original of {origin.name}")
            lost += 1
    return Verdict(sound, names, lost, fault)


def upgrade(file: IndexFile) -> None:
    """Bring an older file to the present format, whole or not at all. Raises `Damaged`."""
    if file.database.format() != FORMAT_VERSION:
        with file.database.only_writer():
            if file.database.format() != FORMAT_VERSION:  # another process may have been first
                _rebuild(file, "Upgrading", may_lose=False)


def mend(file: IndexFile) -> int:
    """Keep only what is sound, and mark each file that lacks anything to be read again.

    Returns:
        How many documents and originals the index should have.
    """
    with file.database.only_writer():
        return _rebuild(file, "Mending", may_lose=True)


def holdings(catalog: Catalog) -> int:
    """How many documents and originals there are, with any that are lost."""
    originals = sum(bool(origin.original) for origin in catalog.origins.values())
    return len(catalog.documents) + catalog.lost_documents + originals


def _rebuild(file: IndexFile, title: str, may_lose: bool) -> int:
    with IndexFile(Database(file.path, is_draft=True), file.coder) as draft:
        expected = write_afresh(file, draft, title, may_lose)
        file.database.become(draft.database)
    return expected


def write_afresh(file: IndexFile, draft: IndexFile, title: str, may_lose: bool) -> int:
    """Store all that is sound in `file` in an empty index. Returns the `holdings` of `file`."""
    with file.reading() as reader:
        catalog = reader.catalog if may_lose else file.whole_catalog()
    tables = {origin.number for origin in catalog.origins.values() if origin.is_table}
    partial = tables if catalog.lost_documents else set()  # a lost one may have been any row

    def jobs() -> Iterator[Job[tuple[Document, Origin | None]]]:
        for read in _read_all(file, catalog, title):
            document, origin, text = read.document, read.origin, read.text or ""
            if not _is_sound(read):
                if not may_lose:
                    raise Damaged(file.path, "a document differs from its checksum")
                partial.add(document.origin or 0)
                continue
            if origin and document.is_file and not origin.digest and not origin.gzipped:
                data = text_bytes(text, origin) or b""  # format 1 had no digest of these alone
                origin = origin._replace(digest=digest_of([data]), size=len(data))
            landmarks = Landmarks.of(filter(None, read.passages))
            yield Job((document, origin), text, read.known(), read.metadata, landmarks)

    with draft.changing() as change:
        change.state.remember(file.choices())
        for origin in catalog.origins.values():
            original = read_original(file, origin) if origin.original else []
            change.put_origin(origin, original or [], origin.number in catalog.gone)
    for batch in file.coder.code(jobs(), lambda _: None):
        with draft.changing() as change:
            for (document, own), coded in batch:
                if own and document.is_file:
                    change.put_origin(own)  # which may have gained a digest
                change.add(coded, document.key, own, document.row)
    with draft.changing() as change:
        for origin in list(change.catalog.origins.values()):
            lacks_text = not origin.is_table and not change.catalog.has_documents(origin)
            if lacks_text or origin.number in partial:
                change.put_origin(origin._replace(is_partial=True))
    return holdings(catalog)
