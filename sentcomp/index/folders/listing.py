"""`sentcomp list`: the files, tables and other documents that an index holds."""

from collections.abc import Iterator
from typing import NamedTuple

from ...runtime.terminal import progress
from ..store.catalog import Catalog
from ..store.database import Damaged
from ..store.entries import Document, Id
from ..store.index_file import IndexFile


class Entry(NamedTuple):
    id: Id  # which `Index.remove` takes
    bytes: int  # of the file, or else of the text in UTF-8
    rows: int | None  # of a table
    gone: bool
    missing: bool  # from its folder, though it can still be found


def _text_sizes(file: IndexFile, catalog: Catalog, documents: list[Document]) -> dict[int, int]:
    """By their first passages. No size is stored for them, so they are decoded."""
    sizes = {}
    reads = file.read(catalog, documents)
    for read in progress("Measuring", len(documents), "documents", reads, leave=False):
        if (text := read.text) is None:
            raise Damaged(file.path, f"{catalog.id_of(read.document)!r} differs from its checksum")
        sizes[read.document.first] = len(text.encode())
    return sizes


def entries(file: IndexFile, with_rows: bool, only_gone: bool) -> Iterator[Entry]:
    """Files and tables by name, and then the documents that programs added, oldest first."""
    catalog = file.whole_catalog()
    origins = [x for x in catalog.origins.values() if not only_gone or x.number in catalog.gone]
    added = [] if only_gone else [x for x in catalog.documents.values() if not x.origin]
    unsized = [x for x in origins if x.size is None or (with_rows and x.is_table)]
    sizes = _text_sizes(
        file, catalog, [*added, *(x for y in unsized for x in catalog.documents_of(y))]
    )
    for origin in sorted(filter(catalog.holds_anything, origins), key=lambda origin: origin.name):
        documents, is_gone = catalog.documents_of(origin), origin.number in catalog.gone
        state = is_gone, origin.is_missing and not is_gone
        size = origin.size or sum(sizes.get(each.first, 0) for each in documents)
        yield Entry(
            origin.id or origin.name, size, len(documents) if origin.is_table else None, *state
        )
        for row in documents if with_rows and origin.is_table else ():
            yield Entry(catalog.id_of(row), sizes.get(row.first, 0), None, *state)
    for document in added:
        yield Entry(catalog.id_of(document), sizes.get(document.first, 0), None, False, False)
