"""Format 1, which had a row for each passage, no word lists, and a checksum for each document."""

import codecs
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ....runtime.terminal import logger, progress
from ..changes import Change
from ..coding import Coder, in_passage_batches
from ..database import Damaged, Database
from ..documents import text_bytes
from ..entries import Id, Kind, Origin, Stored, digest_of
from ..snapshot import Snapshot
from ..state import State, create

_ORIGINS = "SELECT number, name, base, digest, encoding, byte_order_mark, gzipped FROM sources"
_PASSAGES = """SELECT number, place, CAST(coalesce(record, '') AS BLOB), id, source, row, checksum
    FROM passages"""
_COUNT = """SELECT (SELECT count(*) FROM passages WHERE id IS NOT NULL)
    + (SELECT count(*) FROM passages WHERE row IS NOT NULL)"""
_WORTH_A_WARNING = 200  # documents


class _Document(NamedTuple):
    """Damage can give its fields any type."""

    passages: list[Stored]
    key: Any
    source: Any
    row: Any
    checksum: Any


def model_of(database: Database) -> tuple[str, str]:
    with database.reading() as sql:
        if model := sql.execute("SELECT name, weights FROM model").fetchone():
            return model
    raise Damaged(database.path, "it names no model")


def convert(database: Database, draft: Database, coder: Coder, is_to_keep: bool) -> None:
    """Each document is decoded, and cut as it would be today."""
    home, expected, seen = str(database.path.resolve().parent), 0, 0
    create(draft, State(*model_of(database), home, gitignore=False))
    with suppress(Damaged), database.reading() as sql:
        (expected,) = sql.execute(_COUNT).fetchone()
    if not is_to_keep and expected > _WORTH_A_WARNING:
        logger.warning(f"{database.path}: is converted each time; `sentcomp index` upgrades it")
    with draft.writing(), progress("Upgrading", expected, "documents", leave=is_to_keep) as bar:
        change = Change(Snapshot(draft, coder.codec.sign_bytes, None))
        for origin in _origins(database, home):
            change.put_origin(origin)
        documents = _documents(database, coder.codec.sign_bytes)
        for batch in in_passage_batches(documents, lambda each: len(each.passages)):
            _convert_batch(batch, change, coder, is_to_keep)
            seen += len(batch)
            bar.update(len(batch))
        change.finish()
        catalog, state = change.catalog, change.state
        text_files = (x for x in catalog.origins.values() if x.encoding and not x.is_partial)
        lost_files = sum(not catalog.has_documents(origin) for origin in text_files)
        if lost := max(max(expected, seen) - state.documents, lost_files):
            state.documents += lost
            state.passages += lost
            state.added += lost - lost_files
            change.snapshot.state_tables.write_state(state)


def _origins(database: Database, home: str) -> Iterator[Origin]:
    names = set()
    for number, name, base, digest, encoding, mark, gzipped in database.rows_in_reach(_ORIGINS):
        if isinstance(name, str) and isinstance(base, str | None) and name not in names:
            names.add(name)
            with suppress(LookupError, TypeError, ValueError):
                yield Origin(
                    name,
                    None if base is None else base or home,
                    encoding=None if encoding is None else codecs.lookup(encoding).name,
                    byte_order_mark=bool(mark),
                    gzipped=bool(gzipped),
                    is_partial=digest is None,
                    number=number,
                )


def _documents(database: Database, sign_bytes: int) -> Iterator[_Document]:
    document = None
    for _, place, record, *described in database.rows_in_reach(_PASSAGES):
        if place == 0:
            if document:
                yield document
            document = _Document([], *described)
        if document and place == len(document.passages):
            document.passages.append(Stored(Kind.CODED, record[:sign_bytes], record[sign_bytes:]))
    if document:
        yield document


def _convert_batch(batch: list[_Document], change: Change, coder: Coder, shrink: bool) -> None:
    """Those that differ from their checksums, or have lost their ids, are left out."""
    texts = iter(coder.decode([passage for each in batch for passage in each.passages]))
    sound, prepared = [], []
    for document in batch:
        own = {passage: next(texts) or "" for passage in document.passages}
        text = "".join(map(own.__getitem__, document.passages))
        checksum = hashlib.blake2b(text.encode(), digest_size=6).digest()
        if int.from_bytes(checksum, signed=True) == document.checksum:
            sound.append((document, text))
            prepared.append(coder.prepare(text, known={("", x): y for y, x in own.items()}))
    completed = coder.complete(prepared, lambda _: None, shrink)
    for (document, text), coded in zip(sound, completed, strict=True):
        _, key, source, row, _ = document
        origin = change.catalog.origins.get(source)
        is_row = origin and key is None and isinstance(row, int) and row > 0
        is_named = is_row or (isinstance(key, Id) and (origin or source is None))
        if (
            not is_named
            or (f"{origin.name}#{row}" if origin and is_row else key) in change.catalog.by_id
        ):
            continue
        if origin and origin.encoding and key == origin.name:
            key = None
            if not origin.gzipped and (data := text_bytes(text, origin)) is not None:
                origin = change.put_origin(
                    origin._replace(digest=digest_of([data]), size=len(data))
                )
        change.add(coded, key, origin, row if is_row else None)
