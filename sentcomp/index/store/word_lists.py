"""A word list: which of some consecutive passages have each term, in about 12 bits a pair.

The terms are dealt into buckets by their first bits, so that a look-up unpacks only one bucket.
A bucket holds three series: the gaps between its terms, how many passages have each term, and the
gaps between those passages.
"""

import functools
import itertools
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..text.words import FORM_BITS, TERM_BITS, common_terms
from .packing import join_parts, pack_series, split_parts, unpack_series

_PAIRS_PER_BUCKET = 8192
# A list of so many passages only counts a common word that is in so many of them, which saves a
# quarter of its bytes. A shorter list has few bytes to save.
_PASSAGES_TO_THIN, _TOO_COMMON = 512, 4
_PARTS_IN_HEAD, _PARTS_PER_BUCKET = 2, 6


class Pairs(NamedTuple):
    """`terms[n]` is in the passage that has the number `passages[n]`. Both are int64."""

    terms: np.ndarray
    passages: np.ndarray

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.terms[chosen], self.passages[chosen])


def joined(parts: Iterable[Pairs]) -> Pairs:
    nothing = np.empty(0, np.int64)
    terms, passages = zip(Pairs(nothing, nothing), *parts, strict=True)
    return Pairs(np.concatenate(terms), np.concatenate(passages))


@functools.cache
def _common() -> np.ndarray:
    return np.array(common_terms(), np.int64)


class Contents(NamedTuple):
    """A word list unpacked, to be changed."""

    first: int  # no passage in it has a lower number
    passages: int  # how many
    pairs: Pairs
    unlisted: np.ndarray | int = 0  # for each common term, the passages that were only counted

    def followed_by(self, later: "Contents") -> "Contents":
        pairs, unlisted = joined([self.pairs, later.pairs]), self.unlisted + later.unlisted
        return Contents(self.first, self.passages + later.passages, pairs, unlisted)

    def without(self, numbers: np.ndarray) -> "Contents":
        """Less these passages. Its counts stay as they are, and so become upper bounds."""
        left = self.passages - len(numbers)
        pairs = self.pairs.where(~np.isin(self.pairs.passages, numbers))
        return Contents(self.first, left, pairs, np.minimum(self.unlisted, left))

    def pack(self) -> bytes:
        pairs, unlisted = self._thinned()
        keys = np.sort(pairs.terms << 32 | (pairs.passages - self.first))
        terms, places = keys >> 32, keys & (2**32 - 1)
        bucket_bits = (len(keys) // _PAIRS_PER_BUCKET).bit_length()
        width = 2 ** (TERM_BITS - bucket_bits)
        parts = pack_series(np.append(self.passages, unlisted))
        edges = np.searchsorted(terms, np.arange(0, 2**TERM_BITS + 1, width))
        for start, stop in itertools.pairwise(edges):
            parts += _bucket(terms[start:stop] % width, places[start:stop])
        return join_parts(parts)

    def _thinned(self) -> tuple[Pairs, np.ndarray]:
        """The pairs to list, and the counts that stand for the others."""
        common = _common()
        places = common.searchsorted(self.pairs.terms).clip(max=len(common) - 1)
        is_common = common[places] == self.pairs.terms
        counts = np.bincount(places[is_common], minlength=len(common)) + self.unlisted
        is_long = self.passages >= _PASSAGES_TO_THIN
        only_counted = np.greater(self.unlisted, 0) | (is_long & (counts >= _TOO_COMMON))
        return self.pairs.where(~(is_common & only_counted[places])), counts * only_counted


def contents_of(numbers: Sequence[int], terms: Sequence[np.ndarray]) -> Contents:
    """A list of the passages with these numbers, which ascend, from the terms of each."""
    passages = np.repeat(numbers, list(map(len, terms)))
    pairs = Pairs(np.concatenate(terms, dtype=np.int64), passages)
    return Contents(numbers[0], len(numbers), pairs)


def _bucket(terms: np.ndarray, places: np.ndarray) -> list[bytes]:
    """For sorted pairs, whose terms count from the start of the bucket."""
    distinct, starts, counts = np.unique(terms, return_index=True, return_counts=True)
    gaps = np.diff(places, prepend=-1) - 1
    gaps[starts] = places[starts]
    term_gaps = np.diff(distinct, prepend=-1) - 1
    return [*pack_series(term_gaps), *pack_series(counts - 1), *pack_series(gaps)]


class WordList:
    """The stored list for the passages from the number `first` up to the next list's."""

    def __init__(self, first: int, data: bytes) -> None:
        parts = split_parts(data)
        head, self._parts = unpack_series(parts[:_PARTS_IN_HEAD]), parts[_PARTS_IN_HEAD:]
        self.first, self.passages, self.unlisted = first, int(head[0]), head[1:]
        self._width = 2**TERM_BITS // (len(self._parts) // _PARTS_PER_BUCKET)  # of a bucket

    def contents(self) -> Contents:
        lows = range(0, 2**TERM_BITS, self._width)
        pairs = joined(self._between(low, low + self._width) for low in lows)
        return Contents(self.first, self.passages, pairs, self.unlisted)

    def with_stem(self, stem: int) -> Pairs:
        """The pairs of every form of a stem."""
        return self._between(stem << FORM_BITS, (stem + 1) << FORM_BITS)

    def _between(self, low: int, high: int) -> Pairs:
        """The pairs whose terms are from `low` and below `high`, which are in one bucket."""
        bucket = low // self._width
        parts = self._parts[bucket * _PARTS_PER_BUCKET : (bucket + 1) * _PARTS_PER_BUCKET]
        terms = (unpack_series(parts[0:2]) + 1).cumsum() + (bucket * self._width - 1)
        start, stop = terms.searchsorted((low, high)).tolist()
        if start == stop:
            return Pairs(terms[:0], terms[:0])
        counts = unpack_series(parts[2:4], stop=stop) + 1
        skipped, counts = counts[:start].sum(), counts[start:]
        steps = unpack_series(parts[4:6], skipped, skipped + counts.sum()) + 1
        totals = steps.cumsum()
        of_earlier_terms = (totals - steps)[counts.cumsum() - counts]
        passages = totals - of_earlier_terms.repeat(counts) + (self.first - 1)
        return Pairs(terms[start:stop].repeat(counts), passages)


def unlisted_counts(lists: Sequence[WordList], low: int, high: int) -> np.ndarray:
    """For each list, how often the terms from `low` and below `high` were only counted."""
    start, stop = bisect_left(common_terms(), low), bisect_left(common_terms(), high)
    if start == stop or not lists:
        return np.zeros(len(lists), np.int64)
    return np.array([each.unlisted[start:stop] for each in lists]).sum(1)
