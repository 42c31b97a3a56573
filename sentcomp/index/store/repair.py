"""Making a damaged index sound again, so that `update` can write to it.

It is written afresh. What is left of a damaged document is kept as gone, and each file that lacks
anything is marked to be read again.
"""

import dataclasses
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ...runtime.output import atomic_write
from ...runtime.terminal import logger
from .changes import Change
from .coding import Coded, Coder, in_passage_batches, terms_of
from .database import PRIVATE, Damaged, Database
from .documents import Read, read_original
from .entries import Origin
from .index_file import IndexFile
from .snapshot import Snapshot
from .verification import quick_fault, read_all

DAMAGED_ENDING = ".damaged"


class _Losses(NamedTuple):
    files: list[Origin]  # each of which lacks something that its very bytes would bring back
    documents: int  # how many the index had
    are_all_known: bool  # nothing else was lost


@contextmanager
def made_sound(file: IndexFile) -> Iterator[bool]:
    """Upgrade or repair the file, and say whether it was damaged.

    What that cost it may then be read again from the sources. A copy of the damaged file stays
    beside it, unless everything has come back by the end.
    """
    fault = quick_fault(file)
    if not fault:
        try:
            file.upgrade()
        except Damaged as error:
            fault = error.cause
    if not fault:
        yield False
        return
    logger.warning(f"{file.path}: is damaged ({fault}); mending it")
    copy = _keep_copy(file.database.file_path)
    with file.database.only_writer(), file.frozen() as damaged:
        losses = _write_afresh(damaged, file)
    yield True
    with file.reading() as snapshot:
        catalog = snapshot.whole_catalog()
    whole = {x.digest for x in catalog.origins.values() if not x.is_partial}
    lost = [origin for origin in losses.files if not origin.digest or origin.digest not in whole]
    if losses.are_all_known and not lost:
        copy.unlink()
        return
    for origin in lost:
        logger.warning(f"{origin.name}: is damaged, and its file is not there to be read again")
    count = max(len(lost), losses.documents - len(catalog.documents), 1)
    logger.warning(
        f"{count:,} document(s) had no sound source; `sentcomp extract --gone` gives what is left "
        f"of them, and {copy} is the file as it was"
    )


def damaged_copies(index_path: Path) -> Iterator[Path]:
    """Those that repairs have left beside an index."""
    while (index_path := Path(f"{index_path}{DAMAGED_ENDING}")).exists():
        yield index_path


def _keep_copy(path: Path) -> Path:
    copy = Path(f"{[path, *damaged_copies(path)][-1]}{DAMAGED_ENDING}")
    with atomic_write(copy) as draft:
        draft.touch(PRIVATE)
        shutil.copyfile(path, draft)
    return copy


def _write_afresh(damaged: IndexFile, file: IndexFile) -> _Losses:
    draft = IndexFile(Database(file.path, is_draft=True), file.coder)
    with draft, damaged.reading() as old:
        with draft.changing() as change:
            hurt = _copy_origins(old, change)
        are_all_known, found = not old.catalog.lost_origins, 0
        reads = read_all(old, file.coder, "Mending")
        for batch in in_passage_batches(reads, lambda read: read.document.size):
            with draft.changing() as change:
                for read in batch:
                    found += read.document.origin is None
                    if read.is_sound:
                        _copy_document(read, change)
                    else:
                        are_all_known &= bool(read.origin)
                        hurt.add(read.document.origin or 0)
                        _keep_remains(read, change, file.coder)
        with draft.changing() as change:
            for origin in old.origins.values():
                has_lost_rows = origin.is_table and old.catalog.lost_documents
                has_lost_text = not origin.is_table and not old.catalog.has_documents(origin)
                if has_lost_rows or (has_lost_text and not origin.is_partial):
                    hurt.add(origin.number)
                if origin.number in hurt:
                    change.put_origin(origin._replace(is_partial=True))
        file.database.become(draft.database)
        are_all_known &= found == old.state.added
        files = [origin for origin in old.origins.values() if origin.number in hurt]
        return _Losses(files, old.state.documents, are_all_known)


def _copy_origins(old: Snapshot, change: Change) -> set[int]:
    """And the state. Returns the numbers of the origins whose originals are lost."""
    fresh = dataclasses.replace(old.state, next_original=1, passages=0)
    vars(change.state).update(vars(fresh))
    hurt = set()
    for origin in old.origins.values():
        if not (parts := read_original(old, origin)) and origin.original:
            hurt.add(origin.number)
        change.put_origin(origin, parts or ())
    return hurt


def _copy_document(read: Read, change: Change) -> None:
    passages = list(filter(None, read.passages))
    terms = [terms_of(x, text or "") for x, text in zip(passages, read.texts, strict=True)]
    coded = Coded(passages, terms, read.document.line_end, read.metadata)
    change.add(coded, read.document.key, read.origin, read.document.row)


def _keep_remains(read: Read, change: Change, coder: Coder) -> None:
    """As a gone file of its own, unless a sound original has all of it."""
    document, origin = read.document, read.origin
    if not read.remains or (origin and change.catalog.origins[origin.number].original):
        return
    name = origin.name if origin else str(document.first if document.key is None else document.key)
    base, digest = (origin.base, origin.digest) if origin else (None, None)
    remains = Origin(name, base, digest, is_partial=True, gone="damaged")
    change.add(coder.prepare(read.remains), origin=change.put_origin(remains))
