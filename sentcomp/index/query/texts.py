"""`Texts`: passages' text, from their files on disk where that is quicker than decoding."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...sources.decoding import error_handler
from ..store.database import Damaged
from ..store.entries import Id, Kind, Origin, digest_of
from ..store.index_file import IndexFile
from .hits import Run
from .view import Passage

# Rough costs, in passages that could be decoded meanwhile: of a byte of plain text, of a byte of a
# document or a table, and of importing their readers.
_PLAIN_BYTE, _OTHER_BYTE, _READERS = 1e-6, 2e-4, 32

_Documents = dict[tuple[Id | None, int | None], str]  # a file's texts, by their keys and rows


def _read(origin: Origin) -> _Documents:
    """Nothing, unless the file has the very bytes that were stored."""
    path = Path(origin.location or "")
    try:
        if not origin.size or path.stat().st_size != origin.size:
            return {}
        if origin.encoding and origin.is_plain_text and not origin.gzipped:
            if digest_of([data := path.read_bytes()]) != origin.digest:
                return {}
            text = data.decode(origin.encoding, error_handler(origin.encoding))
            return {(None, None): text[origin.byte_order_mark :]}
        if origin.is_outdated or origin.is_partial:
            return {}
        from ..folders.reading import read

        with read(path, origin, origin, is_named=True) as content:
            parts = content.parts() if content.origin.digest == origin.digest else ()
            return {(part.key, part.row): part.text for part in parts}
    except (OSError, ValueError):
        return {}


class Texts:
    """One search's. It needs no hold on the index's file."""

    def __init__(self, file: IndexFile) -> None:
        self._file = file
        self._known: dict[int, str] = {}
        self._asked: Counter[int] = Counter()  # passages, by origin
        self._latest: tuple[int, _Documents] = 0, {}

    def of(self, passages: Sequence[Passage]) -> list[str]:
        """Raises `Damaged`."""
        new = [x for x in {x.number: x for x in passages}.values() if x.number not in self._known]
        self._asked.update(x.document.origin or 0 for x in new if x.stored.kind == Kind.CODED)
        to_decode = []
        for passage in sorted(new, key=lambda each: each.document.origin or 0):
            stored = passage.stored
            if stored.kind != Kind.CODED:
                self._known[passage.number] = stored.body.decode()
            elif (whole := self._from_disk(passage)) is not None:
                self._known[passage.number] = whole[stored.start : passage.stop]
            else:
                to_decode.append(passage)
        decoded = self._file.coder.decode([each.stored for each in to_decode]) if to_decode else []
        for passage, text in zip(to_decode, decoded, strict=True):
            if text is None:
                raise Damaged(self._file.path, f"part of {passage.id!r} cannot be read")
            self._known[passage.number] = text
        return [self._known[each.number] for each in passages]

    def run(self, passages: Sequence[Passage]) -> Run:
        return Run(passages, self.of(passages))

    def forget(self) -> None:
        """For a search that goes through the index once."""
        self._known.clear()

    def _from_disk(self, passage: Passage) -> str | None:
        """Its document's text, once decoding the file's passages would have cost as much."""
        origin, document = passage.origin, passage.document
        if not origin or not origin.base or not origin.digest:
            return None
        if self._latest[0] != origin.number:
            size = origin.size or 0
            cost = size * _PLAIN_BYTE if origin.is_plain_text else size * _OTHER_BYTE + _READERS
            if self._asked[origin.number] < cost:
                return None
            self._latest = origin.number, _read(origin)
        return self._latest[1].get((document.key, document.row))
