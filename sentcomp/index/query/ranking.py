"""Ranking in two steps: every passage by its signs and listed words, then a few by their text."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ...records.scan import scan
from ..store.entries import Searchable
from ..store.index_file import Reader
from ..text.words import spellings, stem_of
from .bm25 import Matches, full_match, weights_among

# Chosen on Cranfield and XQuAD. docs/results.md has the scores on other sets.
_POOL = 8  # times the shortlist: the passages whose surroundings are weighed
_NEIGHBOURS = 4  # on each side, within the document
_SURROUNDINGS_WEIGHT = 0.5
_DOCUMENT_WORDS_WEIGHT = 0.25
_PASSAGE_WORDS_WEIGHT = 0.2
_WORDS_WEIGHT = _DOCUMENT_WORDS_WEIGHT + _PASSAGE_WORDS_WEIGHT
_BEST_SENTENCE_WEIGHT = 0.4
# For having every word as it was typed. The only passage that does must beat any that is merely
# near in meaning, and so this is large. Several share it.
_COMPLETE_WEIGHT = 0.8

_SAMPLE = 256  # scores, for each one that is wanted
_SIGN_COSINE = (2 / np.pi) ** 0.5  # of a normal vector with its own signs

Value = TypeVar("Value")


class Limits(NamedTuple):
    candidates: int
    hits: int
    per_document: int
    allowed: np.ndarray | None  # the places that may be hits, in order; or all of them


class Candidate(NamedTuple):
    number: int  # of the passage
    first: int  # the number of its document's first passage
    cosine: float  # with the query, from signs
    context: float  # the part of its score that its neighbours and its document's words give


class Sentence(NamedTuple):
    span: slice  # in its passage
    terms: set[int]
    vector: np.ndarray | None


class Decoded(NamedTuple):
    """A passage, for the second step."""

    sentences: list[Sentence]
    terms: set[int]
    spellings: set[str]
    vector: np.ndarray | None  # `None` if it was not embedded


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the highest scores, best first. Of equals, the earliest wins."""
    # The best of a sample bound the best of all from below, so only a few need to be sorted.
    sample = scores[:: max(len(scores) // (_SAMPLE * count), 1)]
    least = np.partition(sample, -count)[-count] if count < len(sample) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _pool(firsts: np.ndarray, scores: np.ndarray, limits: Limits) -> np.ndarray:
    """The likeliest places, and more if those are in too few documents to give all the hits."""
    if limits.allowed is not None:
        among = limits._replace(allowed=None)
        return limits.allowed[_pool(firsts[limits.allowed], scores[limits.allowed], among)]
    pool = _best(scores, _POOL * max(limits.candidates, limits.hits))
    if len(pool) == len(scores) or len(_leaders(firsts[pool].tolist(), limits)) == limits.hits:
        return pool
    edges = np.flatnonzero(np.diff(firsts, prepend=-1, append=-1))
    documents = _best(np.maximum.reduceat(scores, edges[:-1]), limits.hits)
    more = [
        edges[x] + _best(scores[edges[x] : edges[x + 1]], limits.per_document) for x in documents
    ]
    return np.union1d(pool, np.concatenate(more))


def _leaders(documents: Iterable[int], limits: Limits) -> list[int]:
    """Given the document of each passage, best first, which of those passages are hits."""
    leaders: list[int] = []
    taken: Counter[int] = Counter()
    for place, document in enumerate(documents):
        if len(leaders) == limits.hits:
            break
        taken[document] += 1
        if taken[document] <= limits.per_document:
            leaders.append(place)
    return leaders


def _with_neighbours(searchable: Searchable, places: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The query's cosine with the sum of each passage's signs and its neighbours'."""
    firsts = searchable.firsts
    around = places[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    inside = around.clip(0, len(firsts) - 1)
    counted = (around == inside) & (firsts[inside] == firsts[places, None])
    bits = np.unpackbits(searchable.signs[inside], axis=2) * counted[..., None]
    totals = 2 * bits.sum(1, dtype=np.float32) - counted.sum(1, keepdims=True)
    return np.vecdot(totals, query) / np.linalg.norm(totals, axis=1).clip(min=1) / _SIGN_COSINE


def _complete(matches: Matches) -> tuple[set[int], np.ndarray]:
    """The places that seem to have all the query's words, and if any do, its codes whole.

    Returns:
        The terms that they were chosen by, and those places.
    """
    for wanted in (matches.terms, matches.words):
        found = matches.having_all(wanted)
        if found is not None and len(found):
            return set(wanted), found
    return set(), np.empty(0, np.int64)


def _complete_bonus(sharing: int) -> float:
    return _COMPLETE_WEIGHT / sharing**0.5 if sharing else 0.0


class Ranking:
    """One query's. It takes the first step as it is made."""

    def __init__(self, query: str, vector: np.ndarray, reader: Reader, limits: Limits) -> None:
        """`candidates` are the likeliest passages, of which the first few are `needed` as hits.

        Words are weighed over the whole index, so that a filter leaves the scores much as they are.
        """
        searchable, lists = reader.searchable, reader.word_lists
        self._vector, self._has_lists, self._limits = vector, lists is not None, limits
        named = _by_opening_passage(searchable, reader.file_names.matching(query))
        self.titles = {number: title for number, (title, _) in named.items()}
        name_terms = {number: own for number, (_, own) in named.items()}
        matches = Matches(query, searchable, lists or [], name_terms)
        self._terms, self._weights = matches.terms, matches.weights()
        cosines = scan(searchable.signs, vector / np.float32(len(vector) ** 0.5 * _SIGN_COSINE))
        words = matches.by_passage(self._weights)
        self._full_match = full_match(words, sum(self._weights.values()))
        words *= _PASSAGE_WORDS_WEIGHT / self._full_match
        self._spellings = spellings(query)
        self._required, complete = _complete(matches)
        self._complete = searchable.numbers[complete]
        words[complete] += _complete_bonus(len(complete))
        by_document = _DOCUMENT_WORDS_WEIGHT * matches.by_document()

        scores = cosines + words + by_document.repeat(searchable.sizes)
        pool = _pool(searchable.firsts, scores, limits)
        surroundings = _with_neighbours(searchable, pool, vector) - cosines[pool]
        context = _SURROUNDINGS_WEIGHT * surroundings + by_document[searchable.documents_at(pool)]
        order = np.argsort(-(cosines[pool] + words[pool] + context), kind="stable")
        columns = searchable.numbers[pool], searchable.firsts[pool], cosines[pool], context
        rows = zip(*(column[order].tolist() for column in columns), strict=True)
        ordered = [Candidate(*row) for row in rows]
        leaders = dict.fromkeys(_leaders((each.first for each in ordered), limits))
        others = [each for place, each in enumerate(ordered) if place not in leaders]
        self.needed = len(leaders)
        self.candidates = [ordered[place] for place in leaders]
        self.candidates += others[: max(limits.candidates - self.needed, 0)]

    def finish(self, decoded: Sequence[Decoded]) -> list[tuple[float, int]]:
        """The second step, for the first few candidates.

        Returns:
            Each hit's score, and its place in `decoded`. Best first.
        """
        candidates = self.candidates[: len(decoded)]
        words = self._word_scores([set(map(stem_of, each.terms)) for each in decoded])
        are_complete = [
            self._required <= each.terms and self._spellings <= each.spellings for each in decoded
        ]
        refuted = [x.number for x, holds in zip(candidates, are_complete, strict=True) if not holds]
        bonus = _complete_bonus(len(self._complete) - int(np.isin(self._complete, refuted).sum()))
        scored = []
        for place, (candidate, passage) in enumerate(zip(candidates, decoded, strict=True)):
            score = self._meaning(candidate, passage) + candidate.context + float(words[place])
            scored.append((score + bonus * are_complete[place], place))
        scored.sort(key=lambda pair: -pair[0])
        documents = (candidates[place].first for _, place in scored)
        return [scored[rank] for rank in _leaders(documents, self._limits)]

    def best_sentence(self, passage: Decoded, match: slice | None) -> Sentence:
        """`match` is where the passage has the query's very words, if it does."""
        if match:
            return next(each for each in passage.sentences if each.span.stop > match.start)
        total = sum(self._weights.values()) or 1.0

        def score(sentence: Sentence) -> float:
            cosine = 0.0 if sentence.vector is None else float(sentence.vector @ self._vector)
            words = self._weight_of(set(map(stem_of, sentence.terms))) / total
            is_complete = bool(self._terms) and sentence.terms.issuperset(self._terms)
            return cosine + _WORDS_WEIGHT * words + _COMPLETE_WEIGHT * is_complete

        return max(passage.sentences, key=score)

    def _word_scores(self, stems: list[set[int]]) -> np.ndarray:
        """For passages that have these. With no word lists, they alone say what is rare."""
        if not self._has_lists:
            self._weights = weights_among(self._terms, stems)
        words = np.array([self._weight_of(own) for own in stems])
        if self._has_lists:
            return _PASSAGE_WORDS_WEIGHT * words / max(self._full_match, words.max())
        return _WORDS_WEIGHT * words / full_match(words, sum(self._weights.values()))

    def _weight_of(self, stems: set[int]) -> float:
        return sum((weight for stem, weight in self._weights.items() if stem in stems), 0.0)

    def _meaning(self, candidate: Candidate, passage: Decoded) -> float:
        if passage.vector is None:
            return candidate.cosine
        whole = float(passage.vector @ self._vector)
        best = max(float(each.vector @ self._vector) for each in passage.sentences)
        return whole + _BEST_SENTENCE_WEIGHT * (best - whole)


def _by_opening_passage(searchable: Searchable, by_first: dict[int, Value]) -> dict[int, Value]:
    """A document's first passage may be blank, so each moves to the first that can be found."""
    documents, can_be_found = searchable.documents_of(list(by_first))
    numbers = searchable.numbers[searchable.edges[documents]].tolist()
    return dict(zip(numbers, itertools.compress(by_first.values(), can_be_found), strict=True))
