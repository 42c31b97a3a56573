"""Texts to stored passages and back, in three steps: words, signs, and then records."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import zstandard

from ...records.codec import RecordCodec
from ...records.framing import DamagedRecord
from ...runtime.batches import in_batches
from ..text.cutting import Cut, Landmarks, cut
from ..text.passages import line_end_of, with_heading
from ..text.words import listed_terms
from .entries import Kind, Stored
from .metadata import Metadata

PASSAGES_PER_BATCH = 512  # a few seconds of the model's work, which is the most that a kill wastes
_ZSTD_LEVEL = 6  # only to judge by
_GAIN_FROM_NEIGHBOURS = 0.8  # measured on source files: a block's frame against each file's own
_BEYOND_THE_MODEL = 0.14  # a share of the text's length; on prose the model reaches about 0.19

Known = Mapping[tuple[str, str], Stored]  # passages that need no coding, by heading and text
Item = TypeVar("Item")


class Coded(NamedTuple):
    """A document that is ready to be stored."""

    passages: list[Stored]
    terms: list[np.ndarray]  # for each passage, without repeats
    line_end: str
    metadata: Metadata | None = None


def in_passage_batches(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Each batch ends with the item that fills it. `size` counts an item's passages."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        if (total := total + size(item)) >= PASSAGES_PER_BATCH:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def bare_passage(cut: Cut, sign_bytes: int) -> Stored:
    is_blank = cut.is_data or not cut.text.strip()
    form = Kind.PLAIN if is_blank else Kind.BARE, bytes(sign_bytes), cut.text.encode()
    return Stored(*form, cut.start, cut.line, is_blank, cut.page, cut.lines, cut.heading)


def terms_of(passage: Stored, text: str) -> np.ndarray:
    return np.fromiter(() if passage.is_blank else listed_terms(passage.heading, text), np.int32)


def _zstd_bytes(passages: Iterable[Stored]) -> int:
    return len(zstandard.compress(b"".join(each.body for each in passages), _ZSTD_LEVEL))


class Coder:
    def __init__(self, codec: RecordCodec) -> None:
        self.codec = codec

    def prepare(
        self,
        text: str,
        landmarks: Landmarks | None = None,
        metadata: Metadata | None = None,
        known: Known | None = None,
    ) -> Coded:
        """Cut a document and list its words, without running the model."""
        coded = Coded([], [], line_end_of(text), metadata)
        for each in cut(text, landmarks or Landmarks()):
            passage = bare_passage(each, self.codec.sign_bytes)
            old = known.get((each.heading, each.text)) if known and not passage.is_blank else None
            if old and not old.is_blank:
                passage = passage._replace(kind=old.kind, signs=old.signs, body=old.body)
            coded.passages.append(passage)
            coded.terms.append(terms_of(passage, each.text))
        return coded

    def sign(self, passages: Sequence[Stored]) -> list[Stored]:
        """The same passages, with signs for those that had none."""
        bare = {
            x: with_heading(x.heading, x.body.decode()) for x in passages if x.kind == Kind.BARE
        }
        texts = list(dict.fromkeys(bare.values()))
        signs = dict(zip(texts, map(bytes, self.codec.signs(texts, roughly=True)), strict=True))
        return [
            each._replace(kind=Kind.SIGNED, signs=signs[bare[each]]) if each in bare else each
            for each in passages
        ]

    def shrink(self, documents: Sequence[Sequence[Stored]]) -> list[Stored]:
        """The passages of each in turn. The model or zstd takes each document, whichever is better.

        Raises:
            FloatingPointError: a passage's record did not give it back.
        """
        waiting = [[x for x in own if x.kind == Kind.SIGNED] for own in documents]
        zstd_sizes = [_GAIN_FROM_NEIGHBOURS * _zstd_bytes(own) for own in waiting]
        # Logs shrink so far that the model, which is slow on them, need not try.
        worth_trying = [
            size > _BEYOND_THE_MODEL * sum(len(each.body.decode()) for each in own)
            for size, own in zip(zstd_sizes, waiting, strict=True)
        ]
        tried = itertools.chain.from_iterable(itertools.compress(waiting, worth_trying))
        records = self._to_records(tried)
        model_sizes = [sum(len(records.get(x, x).body) for x in own) for own in waiting]
        # Short documents may share so much that zstd wins on them only when they are together.
        together = _zstd_bytes(itertools.chain.from_iterable(waiting))
        all_plain = together < sum(map(min, zstd_sizes, model_sizes))
        chosen = {
            each: records[each]
            for own, zstd_size, model_size in zip(waiting, zstd_sizes, model_sizes, strict=True)
            for each in (() if all_plain or model_size > zstd_size else own)
            if each in records and len(records[each].body) <= len(each.body)
        }
        if self.decode(list(chosen.values())) != [each.body.decode() for each in chosen]:
            raise FloatingPointError("a record did not give its passage back, so it was not stored")
        return [
            chosen.get(x) or x._replace(kind=Kind.PLAIN) if x.kind == Kind.SIGNED else x
            for x in itertools.chain.from_iterable(documents)
        ]

    def complete(
        self, documents: Sequence[Coded], advance: Callable[[int], object], shrink: bool = True
    ) -> list[Coded]:
        """Take prepared documents through the other steps. `advance` is told of the bytes done."""
        placed = ((place, x) for place, coded in enumerate(documents) for x in coded.passages)
        done: list[Stored] = []
        for batch in in_batches(placed, PASSAGES_PER_BATCH):
            places, passages = zip(*batch, strict=True)
            signed = self.sign(passages)
            done += self.shrink(grouped(places, signed)) if shrink else signed
            advance(sum(len(each.body) for each in passages))
        remaining = iter(done)
        return [x._replace(passages=[next(remaining) for _ in x.passages]) for x in documents]

    def decode(self, stored: Sequence[Stored | None]) -> list[str | None]:
        """Each passage's text, or `None` if it is missing or is not a record."""
        distinct = [passage for passage in dict.fromkeys(stored) if passage]
        text_of: dict[Stored | None, str | None]
        text_of = {each: each.body.decode() for each in distinct if each.kind != Kind.CODED}
        for coded in in_batches((x for x in distinct if x.kind == Kind.CODED), PASSAGES_PER_BATCH):
            texts = self._from_records([passage.signs + passage.body for passage in coded])
            text_of.update(zip(coded, texts, strict=True))
        return [text_of.get(passage) for passage in stored]

    def _to_records(self, passages: Iterable[Stored]) -> dict[Stored, Stored]:
        listed = list(passages)
        forms = list(dict.fromkeys((each.body, each.signs) for each in listed))
        texts, signs = [body.decode() for body, _ in forms], [own for _, own in forms]
        bodies = dict(zip(forms, self.codec.to_records_given(texts, signs), strict=True))
        return {x: x._replace(kind=Kind.CODED, body=bodies[x.body, x.signs]) for x in listed}

    def _from_records(self, records: list[bytes]) -> list[str | None]:
        try:
            return list(self.codec.from_records(records, searchable=True))
        except DamagedRecord:
            if len(records) == 1:
                return [None]
        middle = len(records) // 2
        return self._from_records(records[:middle]) + self._from_records(records[middle:])


def grouped(documents: Iterable[object], passages: Iterable[Stored]) -> list[list[Stored]]:
    """Runs of passages that have the same document."""
    runs = itertools.groupby(zip(documents, passages, strict=True), lambda pair: pair[0])
    return [[passage for _, passage in run] for _, run in runs]
