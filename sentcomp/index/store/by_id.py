"""Adding, getting and removing documents by their ids. `Index` documents these."""

import copy
from collections.abc import Iterable, KeysView, Set

from ...records.checks import checked_texts
from ...runtime.terminal import logger, progress
from .coding import in_passage_batches
from .database import Damaged
from .documents import decoded, fetch, markup_text
from .entries import Document, Id, checked_id, checked_ids
from .erasure import Named, Names, erase
from .index_file import IndexFile
from .metadata import Metadata, checked_metadata
from .repair import damaged_copies
from .snapshot import Snapshot


def add(
    file: IndexFile, texts: str | Iterable[str], ids: Id | Iterable[Id] | None, metadata: object
) -> list[Id]:
    file.database.check_writable()
    texts, coder = checked_texts(texts), file.coder
    if isinstance(ids, Set) and not isinstance(ids, KeysView) and len(ids) > 1:
        raise TypeError("a set of ids has no order to pair them with the texts by; pass a list")
    keys = [None] * len(texts) if ids is None else checked_ids(ids)
    if len(keys) != len(texts):
        raise ValueError(f"there are {len(texts):,} text(s) and {len(keys):,} id(s)")
    described = zip(texts, checked_metadata(metadata, len(texts)), strict=True)
    prepared = (coder.prepare(each, metadata=own) for each, own in described)
    added: list[Id] = []
    with progress("Indexing", sum(len(each.encode()) for each in texts), "bytes") as bar:
        for batch in in_passage_batches(prepared, lambda coded: len(coded.passages)):
            own_keys = keys[len(added) : len(added) + len(batch)]
            last_places = {key: place for place, key in enumerate(own_keys)}
            batch = coder.complete(batch, bar.update)
            with file.taking_turn():
                file.upgrade()
                with file.changing() as change:
                    in_use = [x for x in last_places if x is not None and x in change.catalog.by_id]
                    if in_use:
                        erase(change, Named(in_use, coder))
                    for place, (key, coded) in enumerate(zip(own_keys, batch, strict=True)):
                        added.append(change.next_int() if key is None else key)
                        if key is None or last_places[key] == place:
                            change.add(coded, added[-1])
    return added


def remove(file: IndexFile, keys: list[Id]) -> int:
    file.database.check_writable()
    if not keys:
        return 0
    with file.taking_turn():
        with file.reading() as snapshot:  # first, so that a mistake does not even upgrade the file
            names = Names(snapshot.whole_catalog())
            if absent := [key for key in keys if key not in names]:
                raise _absent(file, absent[0])
        file.upgrade()
        with file.changing() as change:
            before = len(change.catalog.documents)
            erase(change, Named(keys, file.coder))
            count = before - len(change.catalog.documents)
    for path in damaged_copies(file.real_path):
        logger.warning(f"{path}: is an older copy, which may still hold what was erased; delete it")
    return count


def holds(file: IndexFile, key: Id) -> bool:
    with file.reading() as snapshot:
        return key in snapshot.catalog.by_id or key in Names(snapshot.whole_catalog())


def contains(file: IndexFile, key: object) -> bool:
    try:
        checked = checked_id(key)
    except (TypeError, ValueError):
        return False
    with file.reading() as snapshot:
        return checked in snapshot.catalog.by_id or checked in snapshot.whole_catalog().by_id


def text(file: IndexFile, key: Id) -> str:
    """A file in markup gives its markup, unless damage has left only its words."""
    with file.reading() as snapshot:
        read = fetch(snapshot, _find(file, snapshot, key))
        markup = (
            read.origin if read.origin and read.origin.is_markup and read.origin.original else None
        )
        found = markup_text(snapshot, markup) if markup else None
    found = found if markup else next(decoded(file.coder, [read])).text
    if found is None:
        raise Damaged(file.path, f"{key!r} differs from its checksum")
    return found


def metadata(file: IndexFile, key: Id) -> Metadata:
    with file.reading() as snapshot:
        return copy.deepcopy(snapshot.metadata(_find(file, snapshot, key).first))


def _find(file: IndexFile, snapshot: Snapshot, key: Id) -> Document:
    # A catalog that lacks other documents, through damage, may still have this one.
    if found := snapshot.catalog.by_id.get(key) or snapshot.whole_catalog().by_id.get(key):
        return found
    raise _absent(file, key)


def _absent(file: IndexFile, key: Id) -> KeyError:
    return KeyError(f"{file.path} has no document with the id {key!r}")
