"""Checking an index: quickly by its checksums, or by decoding all of it."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import NamedTuple

from ...runtime.terminal import progress
from .coding import Coder
from .database import FORMAT_VERSION, Damaged, Database, InterruptedWrite
from .documents import Read, read_documents, read_original
from .index_file import IndexFile
from .snapshot import Snapshot


class Verified(NamedTuple):
    """What `Index.verify` found. It is true if nothing is wrong.

    Attributes:
        sound: how many documents can be read back.
        lost: how many documents and originals cannot.
        damaged: the names of those, where they are known.
        fault: the first fault that was found in the file itself.
    """

    sound: int
    lost: int
    damaged: list[str]
    fault: str | None

    def __bool__(self) -> bool:
        return not self.lost and not self.fault


def quick_fault(file: IndexFile) -> str | None:
    """What is wrong with the file, as far as can be told without decoding it."""
    try:
        with _strictly(file) as database, database.reading():
            database.check_structure()
            if database.format() == FORMAT_VERSION:
                file.snapshot_of(database).check()
    except Damaged as error:
        return error.cause
    return None


def _strictly(file: IndexFile) -> closing[Database] | nullcontext[Database]:
    """The file's own connection has pages in its cache, and may overlook what it can."""
    own = file.database
    if not own.is_shared:
        return nullcontext(own)
    return closing(Database(own.file_path, is_read_only=own.is_read_only))


def read_all(snapshot: Snapshot, coder: Coder, title: str) -> Iterator[Read]:
    documents = list(snapshot.catalog.documents.values())
    with progress(title, sum(each.size for each in documents), "passages") as bar:
        for read in read_documents(snapshot, coder, documents):
            yield read
            bar.update(read.document.size)


def verify(file: IndexFile) -> Verified:
    """Test every checksum, decode every document, and compare each file with its digest."""
    fault = None
    with file.frozen() as copy, copy.reading() as snapshot:
        try:
            with _strictly(file) as database:  # a copy would hide that it was cut short
                database.check_structure()
        except Damaged as error:
            fault = error.cause
        except InterruptedWrite:
            pass  # only the copy has the write undone
        fault, catalog = fault or quick_fault(copy), snapshot.catalog
        sound, names, lost = 0, [], catalog.lost_documents
        for read in read_all(snapshot, file.coder, "Verifying"):
            if read.is_sound:
                sound += 1
                continue
            lost += 1
            if not catalog.is_orphan(read.document):
                names.append(str(catalog.id_of(read.document)))
        for origin in catalog.origins.values():
            if origin.original and not read_original(snapshot, origin):
                names.append(f"the original of {origin.name}")
                lost += 1
    return Verified(sound, lost, names, fault)
