"""Where a query's words are, by the word lists, and what they are worth by BM25."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ..store.entries import Searchable
from ..store.word_lists import Pairs, WordList, joined, unlisted_counts
from ..text.words import FORM_BITS, stem_of, terms, variants

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75  # k1 and b, as in Lucene
_ONE_TOPIC = 16  # passages. A book has most words somewhere, which says little of any one page
_LEAST_FULL_MATCH = 0.2  # of the query's weight; a weaker best match counts for less


def _rarity(having: int, total: int) -> float:
    having = min(having, total)
    return math.log(1 + (total - having + 0.5) / (having + 0.5))


def _without_repeats(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a sorted array, and their counts. `np.unique` is slow to import."""
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    return ordered[starts], np.diff(starts, append=len(ordered))


class Matches:
    """A term is a hash, so now and then a passage matches by chance. Decoding it tells."""

    def __init__(
        self,
        query: str,
        searchable: Searchable,
        lists: Sequence[WordList],
        named: Mapping[int, set[int]] | None = None,
    ) -> None:
        """`named` has more terms for some passages, by their numbers: those of files' names."""
        self._searchable, self._lists = searchable, lists
        pairs = [(term, number) for number, own in (named or {}).items() for term in own]
        self._named = Pairs(*np.array(pairs, np.int64).reshape(-1, 2).T)
        self.terms = terms(query)
        self.words = terms(query, compounds=False)
        self._repeats = Counter(map(stem_of, self.terms))
        self._repeats |= Counter(set(map(stem_of, terms(variants(query)))))
        self._pairs: dict[int, Pairs] = {}
        self._places = {
            stem: _without_repeats(np.sort(self._with_stem(stem).passages))[0]
            for stem in self._repeats
        }

    def having_all(self, wanted: Sequence[int]) -> np.ndarray | None:
        """The places that have each of these terms that is listed, or `None` if none of them is."""
        found = None
        for term in set(wanted):
            if not unlisted_counts(self._lists, term, term + 1).any():
                own = self.having(term)
                found = own if found is None else np.intersect1d(found, own, assume_unique=True)
        return found

    def having(self, term: int) -> np.ndarray:
        """The places that are listed for a term, in order."""
        pairs = self._with_stem(stem_of(term))
        return pairs.passages[pairs.terms == term]

    def may_have(self, term: int) -> np.ndarray:
        """A mask of the places that are listed for it, or whose list only counted it."""
        numbers = self._searchable.numbers
        mask = np.zeros(len(numbers), bool)
        mask[self.having(term)] = True
        edges = [*numbers.searchsorted([each.first for each in self._lists]), len(numbers)]
        for place in np.flatnonzero(unlisted_counts(self._lists, term, term + 1)):
            mask[edges[place] : edges[place + 1]] = True
        return mask

    def weights(self) -> dict[int, float]:
        """Of each stem, by its rarity among passages."""
        total = len(self._searchable.numbers)
        return {
            stem: repeats * _rarity(len(self._places[stem]) + self._unlisted(stem), total)
            for stem, repeats in self._repeats.items()
        }

    def by_passage(self, weights: dict[int, float]) -> np.ndarray:
        """For each place, the total weight of the stems that it is listed for."""
        scores = np.zeros(len(self._searchable.numbers), np.float32)
        for stem, places in self._places.items():
            scores[places] += weights[stem]
        return scores

    def by_document(self) -> np.ndarray:
        """BM25 from 0 to 1, where a stem's frequency is the number of passages that have it."""
        sizes = self._searchable.sizes
        usual = len(self._searchable.numbers) / len(sizes)
        scores, ceiling = np.zeros(len(sizes), np.float32), 0.0
        for stem, places in self._places.items():
            documents, counts = _without_repeats(self._searchable.documents_at(places))
            weight = self._repeats[stem] * _rarity(
                len(documents) + self._unlisted(stem), len(sizes)
            )
            damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * sizes[documents] / usual)
            scores[documents] += weight * counts / (counts + damping)
            ceiling += weight / (1 + _SATURATION)
        return (
            scores
            / full_match(scores, ceiling)
            * np.minimum(_ONE_TOPIC / sizes, 1, dtype=np.float32)
        )

    def _with_stem(self, stem: int) -> Pairs:
        if stem not in self._pairs:
            self._pairs[stem] = self._look_up(stem)
        return self._pairs[stem]

    def _look_up(self, stem: int) -> Pairs:
        """With places in place of numbers."""
        pairs = joined(each.with_stem(stem) for each in self._lists)
        named = self._named.where(self._named.terms >> FORM_BITS == stem)
        if len(named.terms):
            pairs = joined([pairs, named])
            keys, _ = _without_repeats(np.sort(pairs.terms << 32 | pairs.passages))
            pairs = Pairs(keys >> 32, keys & 2**32 - 1)
        places, is_searchable = self._searchable.places_of(pairs.passages)
        return Pairs(pairs.terms[is_searchable], places)

    def _unlisted(self, stem: int) -> int:
        low, high = stem << FORM_BITS, (stem + 1) << FORM_BITS
        return int(unlisted_counts(self._lists, low, high).sum())


def full_match(scores: np.ndarray, ceiling: float) -> float:
    """What to divide scores by, so that the best is 1 unless it has few of the query's words."""
    return max(float(scores.max(initial=0)), _LEAST_FULL_MATCH * ceiling) or 1.0
