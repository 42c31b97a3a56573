"""`sentcomp list`: the files, tables and other documents that an index holds."""

from typing import NamedTuple

from ...runtime.terminal import progress
from ..store.database import Damaged
from ..store.documents import decoded, fetch
from ..store.entries import Id
from ..store.index_file import IndexFile


class Entry(NamedTuple):
    """A file, a table, a row, or a document that a program added."""

    id: Id  # which `Index.remove` takes
    bytes: int  # of the file, or else of the text in UTF-8
    rows: int | None  # of a table
    gone: bool
    missing: bool  # from its folder, though it can still be found


def entries(file: IndexFile, with_rows: bool, only_gone: bool) -> list[Entry]:
    """Files and tables by name, and then the documents that programs added, oldest first."""
    with file.reading() as snapshot:
        catalog = snapshot.whole_catalog()
        origins = [x for x in catalog.origins.values() if x.gone or not only_gone]
        origins = sorted(filter(catalog.holds_anything, origins), key=lambda origin: origin.name)
        held = [(origin, catalog.documents_of(origin)) for origin in origins]
        added = [] if only_gone else [x for x in catalog.documents.values() if not x.origin]
        unsized = [own for x, own in held if x.size is None or (with_rows and x.is_table)]
        fetched = [fetch(snapshot, each) for own in (added, *unsized) for each in own]
    sizes = {}  # none is stored for them, so they are decoded
    for read in progress(
        "Measuring", len(fetched), "documents", decoded(file.coder, fetched), False
    ):
        if read.text is None:
            raise Damaged(
                file.path, f"{read.document.id_given(read.origin)!r} differs from its checksum"
            )
        sizes[read.document] = len(read.text.encode())
    listed = []
    for origin, own in held:
        state = origin.is_gone, origin.is_missing and not origin.gone
        size = origin.size or sum(sizes.get(each, 0) for each in own)
        rows = len(own) if origin.is_table else None
        listed.append(Entry(origin.id or origin.name, size, rows, *state))
        if with_rows and origin.is_table:
            listed += (Entry(row.id_given(origin), sizes[row], None, *state) for row in own)
    return listed + [Entry(x.id_given(None), sizes[x], None, False, False) for x in added]
