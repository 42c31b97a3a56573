"""`erase`, the one way in which content leaves an index.

Everything else adds, relabels or marks as gone. So a wrong guess may cost a name, but never a text.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from typing import NamedTuple

from ...runtime.terminal import logger
from .catalog import Catalog
from .changes import Change
from .coding import Coder
from .documents import read_documents
from .entries import Document, Id, Origin, stamp_of, with_parents


class Named(NamedTuple):
    """The user gave these ids to `remove` or `add`. Every copy of what they name goes."""

    ids: Collection[Id]
    coder: Coder  # to look for a row's text in older tables


class Pruned(NamedTuple):
    """The user asked for what is gone to be erased. Any of these that is not gone stays."""

    origins: Collection[Origin]


class Replaced(NamedTuple):
    """The same path was read again. The caller stores what was read in the same transaction."""

    old: Origin
    new: Origin
    is_whole: bool  # the file did not change while it was read
    is_empty: bool  # it has no text
    has_old_bytes: bool  # it is the old file, perhaps with more at its end
    unchanged: Set[Document] = frozenset()  # rows that stay as they are

    @property
    def is_allowed(self) -> bool:
        if (self.old.location or self.old.name) != (self.new.location or self.new.name):
            return False
        may_be_another_file = self.old.is_missing or self.old.is_guess or self.old.is_gone
        return self.has_old_bytes or (
            self.is_whole and not self.is_empty and not may_be_another_file
        )


def erase(change: Change, reason: Named | Pruned | Replaced) -> None:
    """Take content out of the index, and overwrite the bytes that held it.

    Raises:
        ValueError: the replacement is not one that may erase, or other rows would be lost.
    """
    catalog = change.catalog
    documents: set[Document] = set()
    origins: set[int] = set()  # which go with all that they hold
    match reason:
        case Named(ids, coder):
            names = Names(catalog)
            for key in ids:
                own_documents, own_origins = names.find(key)
                documents |= own_documents
                origins |= own_origins
            documents |= set(_older_copies(change, coder, documents))
            for number in {x.origin for x in documents if x.origin and not x.is_file} - origins:
                _check_has_all_rows(catalog.origins[number])
        case Pruned(unwanted):
            origins = {each.number for each in unwanted if catalog.origins[each.number].gone}
        case Replaced(old=old, unchanged=unchanged):
            if not reason.is_allowed:
                raise ValueError(f"{old.name} may not be replaced by what was read")
            documents = set(catalog.documents_of(old)) - unchanged
            change.discard_original(old.number)
            origins = {old.number} if old.gone else set()

    for number in origins:
        documents.update(catalog.documents_of(catalog.origins[number]))
    for document in documents:
        change.discard_document(document)
    if isinstance(reason, Named):
        for number in {each.origin for each in documents if each.origin} - origins:
            origin = catalog.origins[number]
            if not catalog.has_documents(origin):
                origins.add(number)
                continue
            if origin.original:
                logger.warning(f"{origin.name}: its original held an erased row, and so goes too")
            change.discard_original(number)
            change.put_origin(origin._replace(is_partial=True))
    erased = [catalog.origins[number] for number in origins]
    for number in origins:
        change.discard_original(number)
        change.discard_origin(number)
    if erased and not isinstance(reason, Replaced):
        _tell_sources(change, erased)


class Names:
    """What each id that `remove` takes stands for."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._hidden_documents: dict[Id, set[Document]] = defaultdict(set)
        self._hidden_origins: dict[Id, set[int]] = defaultdict(set)
        for origin in catalog.origins.values():
            if origin.gone:
                self._hidden_origins[origin.name].add(origin.number)
            for each in catalog.documents_of(origin) if origin.gone or origin.has_long_ids else ():
                key = catalog.id_of(each) if each.key is None else each.key
                self._hidden_documents[key].add(each)

    def __contains__(self, key: Id) -> bool:
        return any(self.find(key))

    def find(self, key: Id) -> tuple[set[Document], set[int]]:
        """The documents and origins that have this id, or had it."""
        catalog = self._catalog
        documents = set(self._hidden_documents.get(key, ()))
        origins = set(self._hidden_origins.get(key, ()))
        if document := catalog.by_id.get(key):
            # The same place in an older table may hold quite another row.
            documents = {document} if document.row else {document, *documents}
        elif isinstance(key, str) and key in catalog.by_name:
            origins.add(catalog.by_name[key].number)
        elif isinstance(key, str) and key.endswith("/"):
            origins |= {x.number for x in catalog.origins.values() if x.name.startswith(key)}
        return documents, origins


def _check_has_all_rows(table: Origin) -> None:
    """Its original goes with any row, and after damage it may be the only copy of the others."""
    if table.is_partial and table.original:
        raise ValueError(
            f"{table.name}: some of its rows are only in its original, so nothing was erased; "
            "extract it and index it again first, or remove the whole table"
        )


def _older_copies(change: Change, coder: Coder, erased: Iterable[Document]) -> Iterator[Document]:
    """The rows of gone tables that have the text of one of these rows, unless both have ids."""
    catalog = change.catalog
    rows = sorted(each for each in erased if each.origin and not each.is_file)
    tables = (x for x in catalog.origins.values() if rows and x.gone and x.is_table)
    have_ids = all(row.key is not None for row in rows)
    older = [x for y in tables for x in catalog.documents_of(y) if x.row or not have_ids]
    if not older:
        return
    change.write_passages()
    texts, of_rows_without_ids = set(), set()
    for read in read_documents(change.snapshot, coder, rows):
        if read.text and not read.text.isspace():
            texts.add(read.text)
            of_rows_without_ids.update([read.text] if read.document.row else [])
    for read in read_documents(change.snapshot, coder, older):
        if read.text in (texts if read.document.row else of_rows_without_ids):
            yield read.document


def _tell_sources(change: Change, erased: list[Origin]) -> None:
    """A source with nothing left is forgotten, since its path would tell what was there.

    The others note the files, so that a search does not take them for new ones.
    """
    stamps = defaultdict(list)
    for origin in erased:
        location = origin.location or origin.name
        for folder in with_parents(location):
            stamps[folder].append(stamp_of(location, origin.size, origin.modified))
    left = (x.location or x.name for x in change.catalog.origins.values())
    in_use = {folder for location in left for folder in with_parents(location)}
    change.state.sources = [
        source._replace(passed_over=source.passed_over + stamps.get(source.location, []))
        for source in change.state.sources
        if source.location in in_use or source.location not in stamps
    ]
