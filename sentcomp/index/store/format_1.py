"""Reading format 1, which had a row for each passage, no word lists, and a checksum a document."""

import codecs
import contextlib
import functools
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..query.filters import Column
from ..text.file_names import FileNames
from .catalog import Catalog
from .database import Damaged, Database
from .entries import Base, Document, Kind, Origin, Searchable, Stored
from .metadata import Metadata
from .word_lists import WordList

_ROWS_PER_READ = 2**14
_ORIGINS = "SELECT number, name, base, digest, encoding, byte_order_mark, gzipped FROM sources"
_PASSAGES = "SELECT number, id, source, row, checksum, place FROM passages"
_RECORDS = "SELECT CAST(record AS BLOB), line FROM passages WHERE number"


def checksum(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest(), signed=True)


class Format1:
    """It reads as `Store` does. A passage's line is that of its first word, and it has no start."""

    word_lists: list[WordList] | None = None

    def __init__(self, database: Database, sign_bytes: int) -> None:
        self.database, self._sign_bytes = database, sign_bytes
        model = next(self._rows("SELECT name, weights FROM model"), None)
        if not model:
            raise self._damaged("it names no model")
        self.model: tuple[str, str] = model
        self._sizes: dict[int, int] = {}
        self._passages: dict[int, list[Stored | None]] = {}

    def count(self) -> int:
        kinds = "(SELECT count(*) FROM passages WHERE {} IS NOT NULL)"
        return next(self._rows(f"SELECT {kinds.format('id')} + {kinds.format('row')}"))[0]

    @functools.cached_property
    def catalog(self) -> Catalog:
        """All that can still be read. It counts the rest as well as it can."""
        origins = []
        for row in self.database.rows_in_reach(_ORIGINS):
            with contextlib.suppress(Damaged):
                origins.append(self._origin(*row))
        catalog, heads, sizes = Catalog(origins, set()), [], Counter[int]()
        for number, *described, place in self.database.rows_in_reach(_PASSAGES):
            if place == 0:
                heads.append((number, described))
            if isinstance(place, int):
                sizes[number - place] += 1
        for first, described in heads:
            with contextlib.suppress(Damaged):
                catalog.add(self._document(first, sizes[first], *described))

        documents, expected = catalog.documents.values(), len(heads)
        with contextlib.suppress(Damaged):
            expected = max(expected, self.count())
        text_files = {each.number for each in origins if each.encoding and not each.is_partial}
        lost_files = text_files - {each.origin for each in documents if each.is_file}
        catalog.lost_documents = max(expected - len(documents), len(lost_files))
        catalog.lost_origins = len({each.origin for each in documents if catalog.is_orphan(each)})
        return catalog

    @functools.cached_property
    def searchable(self) -> Searchable:
        query = """SELECT number, number - coalesce(place, 0),
            substr(CAST(coalesce(record, '') AS BLOB), 1, ?) FROM passages WHERE line > 0"""
        width = self._sign_bytes
        places, signs = [np.empty((2, 0), np.int64)], [np.empty((0, width), np.uint8)]
        with self.database.reading() as sql:
            cursor = sql.execute(query, (width,))
            while rows := cursor.fetchmany(_ROWS_PER_READ):
                numbers, firsts, packed = zip(*rows, strict=True)
                places.append(np.array([numbers, firsts], np.int64))
                signs.append(np.array(packed, f"S{width}").view(np.uint8).reshape(len(rows), -1))
        numbers_and_firsts = np.concatenate(places, 1)
        return Searchable(numbers_and_firsts[0], numbers_and_firsts[1], np.concatenate(signs))

    @functools.cached_property
    def file_names(self) -> FileNames:
        query = """SELECT passages.number, name FROM sources JOIN passages ON id = name
            WHERE source = sources.number AND encoding IS NOT NULL AND typeof(name) = 'text'"""
        return FileNames(dict(self._rows(query)))

    def columns(self, keys: set[str]) -> dict[str, Column]:
        """It had no metadata."""
        return dict.fromkeys(keys, Column(np.empty(0, int), []))

    def metadata(self, first: int) -> Metadata:
        return {}

    def passage(self, number: int) -> Stored | None:
        try:
            return self._stored(*next(self._rows(f"{_RECORDS} = ?", number), (None, None)))
        except Damaged:
            return None

    def passages_of(self, document: Document) -> list[Stored | None]:
        if document.first not in self._passages:
            bounds = document.first, document.numbers[-1]
            rows = self._rows(f"{_RECORDS} BETWEEN ? AND ? ORDER BY number", *bounds)
            self._passages[document.first] = list(itertools.starmap(self._stored, rows))
        return self._passages[document.first]

    def document_of(self, number: int) -> tuple[Document, Origin | None]:
        """That of a passage."""
        first = "(SELECT number - place FROM passages WHERE number = ?)"
        if not (head := next(self._rows(f"{_PASSAGES} WHERE number = {first}", number), None)):
            raise self._damaged("a passage has no document")
        document = self._document(head[0], self._size(head[0]), *head[1:-1])
        if document.origin is None:
            return document, None
        if not (row := next(self._rows(f"{_ORIGINS} WHERE number = ?", document.origin), None)):
            raise self._damaged("a document has no source")
        return document, self._origin(*row)

    def original(self, origin: Origin) -> list[bytes]:
        return []

    def check(self) -> None:
        """Its only checksums are of decoded text."""

    def _size(self, first: int) -> int:
        if first not in self._sizes:
            following = "(SELECT min(number) FROM passages WHERE number > ?1 AND place = 0)"
            query = f"SELECT max(number) FROM passages WHERE number < coalesce({following}, 1e18)"
            self._sizes[first] = next(self._rows(query, first))[0] + 1 - first
        return self._sizes[first]

    def _stored(self, record: bytes | None, line: object) -> Stored | None:
        if not record or not isinstance(line, int):
            return None
        head = self._sign_bytes
        return Stored(Kind.CODED, record[:head], record[head:], line=line, is_blank=not line)

    def _document(
        self, first: int, size: int, key: Any, source: Any, row: Any, own_checksum: Any
    ) -> Document:
        """Damage can give a value any type."""
        is_sound = isinstance(own_checksum, int) and isinstance(source, int | None)
        is_named = isinstance(key, int | str) or (source and isinstance(row, int) and row > 0)
        if not is_sound or not is_named:
            raise self._damaged("a document has no id")
        if source and key is not None:
            query = "SELECT 1 FROM sources WHERE number = ? AND name = ? AND encoding IS NOT NULL"
            key = None if next(self._rows(query, source, key), None) else key  # a text file
        return Document(first, size, key, source, row, "\n", own_checksum)

    def _origin(
        self, number: int, name: str, base: str | None, digest: bytes | None, *text_file: Any
    ) -> Origin:
        encoding, byte_order_mark, gzipped = text_file
        try:
            if encoding is not None:
                encoding = codecs.lookup(encoding).name
            is_sound = isinstance(name, str) and isinstance(base, str | None)
        except (LookupError, TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise self._damaged("a source cannot be read")
        home = str(self.database.path.resolve().parent)
        return Origin(
            name,
            None if base is None else Base(base or home, is_home=not base),
            encoding=encoding,
            byte_order_mark=bool(byte_order_mark),
            gzipped=bool(gzipped),
            is_partial=digest is None,
            number=number,
        )

    def _rows(self, query: str, *values: object) -> Iterator[tuple]:
        with self.database.reading() as sql:
            return iter(sql.execute(query, values).fetchall())

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(self.database.path, cause)
