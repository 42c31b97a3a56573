"""Texts to stored passages and back. The model or zstd takes each, whichever is the smaller."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import zstandard

from ...records.codec import RecordCodec
from ...records.framing import DamagedRecord
from ...runtime.batches import in_batches
from ..text.cutting import Cut, Landmarks, cut
from ..text.passages import line_end_of
from ..text.words import listed_terms
from .entries import Kind, Stored
from .metadata import Metadata

PASSAGES_PER_BATCH = 512  # a few seconds of work, which is the most that a kill can lose
_ZSTD_LEVEL = 6  # only to judge by
_GAIN_FROM_NEIGHBOURS = 0.8  # measured on source files: a block's frame against each file's own
_BEYOND_THE_MODEL = 0.14  # a share of the text's length; on prose the model reaches about 0.19

Label = TypeVar("Label")


class Job(NamedTuple, Generic[Label]):
    """A document to be coded."""

    label: Label  # the caller's, which comes back with the result
    text: str
    known: Mapping[str, Stored] | None = None  # passages that need not be coded again, by text
    metadata: Metadata | None = None
    landmarks: Landmarks = Landmarks()
    work: float | None = None  # its share of the progress bar, if that is not its length


class Coded(NamedTuple):
    """A document that is ready to be stored."""

    passages: list[Stored]
    terms: list[np.ndarray]  # for each passage, without repeats
    line_end: str
    metadata: Metadata | None = None


class _Piece(NamedTuple):
    passage: Cut
    coded: Coded  # of its document, so far
    known: Stored | None
    work: float


def _zstd_bytes(texts: Iterable[str]) -> int:
    return len(zstandard.compress("".join(texts).encode(), _ZSTD_LEVEL))


def _distinct(documents: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(itertools.chain.from_iterable(documents)))


class Coder:
    def __init__(self, codec: RecordCodec) -> None:
        self.codec = codec

    def code(
        self, jobs: Iterable[Job[Label]], advance: Callable[[int], object]
    ) -> Iterator[list[tuple[Label, Coded]]]:
        """The documents that each batch finishes, in order. `advance` is told of the work done.

        Raises:
            FloatingPointError: a passage's record did not give it back.
        """
        finished: list[tuple[Label, Coded]] = []

        def pieces() -> Iterator[_Piece]:
            for job in jobs:
                coded = Coded([], [], line_end_of(job.text), job.metadata)
                rate = 1 if job.work is None else job.work / max(len(job.text), 1)
                for passage in cut(job.text, job.landmarks):
                    if passage.start + len(passage.text) == len(job.text):
                        finished.append((job.label, coded))
                    yield _Piece(
                        passage, coded, self._known(passage, job), rate * len(passage.text)
                    )

        for batch in in_batches(pieces(), PASSAGES_PER_BATCH):
            unknown = (piece for piece in batch if not piece.known)
            by_document = itertools.groupby(unknown, lambda piece: id(piece.coded))
            fresh = self._store([[each.passage.text for each in own] for _, own in by_document])
            for (text, start, line, page, lines, is_data, _), coded, known, _ in batch:
                kind, signs, body, *_ = known or next(fresh)
                is_blank = is_data or not text.strip()
                coded.passages.append(Stored(kind, signs, body, start, line, is_blank, page, lines))
                coded.terms.append(
                    np.fromiter(() if is_blank else listed_terms("", text), np.int32)
                )
            advance(round(sum(piece.work for piece in batch)))
            if finished:
                yield finished.copy()
                finished.clear()

    def decode(self, stored: Sequence[Stored | None]) -> list[str | None]:
        """Each passage's text, or `None` if it is missing or is not a record."""
        distinct = [passage for passage in dict.fromkeys(stored) if passage]
        coded = [passage for passage in distinct if passage.kind == Kind.CODED]
        texts = self._from_records([passage.signs + passage.body for passage in coded])
        text_of: dict[Stored | None, str | None] = dict(zip(coded, texts, strict=True))
        text_of |= {each: each.body.decode() for each in distinct if each.kind == Kind.PLAIN}
        return [text_of.get(passage) for passage in stored]

    def _known(self, passage: Cut, job: Job[Label]) -> Stored | None:
        """What it is stored as, if the model need not see it."""
        if passage.is_data:
            return Stored(Kind.PLAIN, bytes(self.codec.sign_bytes), passage.text.encode())
        known = job.known.get(passage.text) if job.known else None
        return None if known and known.is_data else known

    def _from_records(self, records: list[bytes]) -> list[str | None]:
        try:
            return list(self.codec.from_records(records, searchable=True)) if records else []
        except DamagedRecord:
            if len(records) == 1:
                return [None]
        middle = len(records) // 2
        return self._from_records(records[:middle]) + self._from_records(records[middle:])

    def _store(self, documents: list[list[str]]) -> Iterator[Stored]:
        """For the passages of each document in turn."""
        zstd_sizes = [_GAIN_FROM_NEIGHBOURS * _zstd_bytes(own) for own in documents]
        # Logs shrink so far that the model, which is slow on them, need not try.
        worth_trying = [
            size > _BEYOND_THE_MODEL * sum(map(len, own))
            for size, own in zip(zstd_sizes, documents, strict=True)
        ]
        coded = self._by_model(_distinct(itertools.compress(documents, worth_trying)))
        stored = coded | self._plain([text for text in _distinct(documents) if text not in coded])

        model_sizes = [sum(len(stored[text].body) for text in own) for own in documents]
        # Short documents may share so much that zstd wins on them only when they are together.
        together = _zstd_bytes(itertools.chain.from_iterable(documents))
        all_plain = together < sum(map(min, zstd_sizes, model_sizes))
        chosen = []
        for own, zstd_size, model_size in zip(documents, zstd_sizes, model_sizes, strict=True):
            for text in own:
                plain = Stored(Kind.PLAIN, stored[text].signs, text.encode())
                is_smaller = model_size <= zstd_size and len(stored[text].body) <= len(plain.body)
                chosen.append((text, stored[text] if is_smaller and not all_plain else plain))
        if self.decode([passage for _, passage in chosen]) != [text for text, _ in chosen]:
            raise FloatingPointError("a passage did not come back, so it was not stored")
        return (passage for _, passage in chosen)

    def _by_model(self, texts: list[str]) -> dict[str, Stored]:
        records = self.codec.to_records(texts, searchable=True)
        head = self.codec.sign_bytes
        return {
            text: Stored(Kind.CODED, record[:head], record[head:])
            for text, record in zip(texts, records, strict=True)
        }

    def _plain(self, texts: list[str]) -> dict[str, Stored]:
        return {
            text: Stored(Kind.PLAIN, row.tobytes(), text.encode())
            for text, row in zip(texts, self.codec.signs(texts), strict=True)
        }
