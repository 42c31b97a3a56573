"""`Index.remove`: erasing documents, and every other copy of their text that an index keeps."""

from collections import defaultdict

from ...runtime.terminal import logger
from .catalog import Catalog
from .changes import Change
from .entries import Document, Id
from .index_file import IndexFile
from .rebuilding import upgrade


def _find(file: IndexFile, catalog: Catalog, keys: list[Id]) -> tuple[set[Document], set[int]]:
    """The documents that have or had these ids, and the gone files and tables of these names."""
    gone_documents: dict[Id, list[Document]] = defaultdict(list)
    gone_files: dict[Id, list[int]] = defaultdict(list)
    for number in catalog.gone:
        gone_files[catalog.origins[number].name].append(number)
        for document in catalog.documents_of(catalog.origins[number]):
            gone_documents[catalog.id_of(document)].append(document)
    documents: set[Document] = set()
    origins: set[int] = set()
    for key in keys:
        table = catalog.by_name.get(key) if isinstance(key, str) else None
        if key in catalog.by_id:
            documents.add(catalog.by_id[key])
        elif table and catalog.origins[table].is_table:
            origins.add(table)
        elif key not in gone_documents and key not in gone_files:
            raise KeyError(f"{file.path} has no document with the id {key!r}")
        documents.update(gone_documents.get(key, ()))
        origins.update(gone_files.get(key, ()))
    return documents, origins


def known_ids(catalog: Catalog) -> set[Id]:
    """All that `remove` takes."""
    names = (x.name for x in catalog.origins.values() if x.is_table or x.number in catalog.gone)
    return {*map(catalog.id_of, catalog.documents.values()), *names}


def _after_removal(change: Change, number: int) -> None:
    """For an origin that has lost documents. If it is still on disk, it will be read again."""
    origin = change.catalog.origins[number]
    if origin.original and origin.is_table:
        logger.warning(f"{origin.name}: its original held a removed row, and so is erased too")
    if change.catalog.has_documents(origin):
        change.put_origin(origin._replace(is_partial=True), original=[])
    else:
        change.erase_origin(origin)


def remove(file: IndexFile, keys: list[Id]) -> None:
    """All of them or, with a `KeyError`, none."""
    if not keys:
        return
    with file.reading():
        _find(file, file.whole_catalog(), keys)  # so that a mistake does not even upgrade the file
    upgrade(file)
    with file.changing() as change:
        documents, origins = _find(file, change.catalog, keys)
        for document in documents:
            change.erase(document)
        for number in origins:
            change.erase_origin(change.catalog.origins[number])
        for number in {each.origin for each in documents if each.origin} - origins:
            _after_removal(change, number)
