"""The first step of a search: every passage is scored by its signs and its listed words."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...records.codec import RecordCodec
from ...records.scan import scan
from ...runtime.batches import in_batches
from ..store.entries import Searchable
from ..store.word_lists import WordList
from ..text.file_names import FileNames
from ..text.words import definition_term, respelt, split_at_capitals, terms
from .bm25 import Matches, full_match
from .parsing import Query

# Chosen on the tuning sets. docs/results.md names them, and has the scores on others.
_POOL = 8  # times the shortlist: the passages whose surroundings are weighed
_NEIGHBOURS = 4  # on each side, within the document
_SURROUNDINGS_WEIGHT = 0.25
_DOCUMENT_WORDS_WEIGHT = 0.15
PASSAGE_WORDS_WEIGHT = 0.25
# For having every word as it was typed. The only passage that does must beat any that is merely
# near in meaning, and so this is large. Several share it.
COMPLETE_WEIGHT = 0.8
_CANDIDATES = 20

# Guessed.
_REPEAT_COST, _MOST_REPEATS = 0.04, 4  # for each better passage in the same document
_UNKNOWN_COSINE = 0.4  # of a passage that awaits its signs, if it has all of the query's words
_MOST_READ_FOR_PHRASES, _READ_AT_ONCE = 512, 32

_SAMPLE = 256  # scores, for each one that is wanted
_SIGN_COSINE = (2 / np.pi) ** 0.5  # of a normal vector with its own signs

# The heading and the text of the passages that have these numbers, or `None` to leave one out.
Read = Callable[[list[int]], Sequence[tuple[str, str] | None]]


class Corpus(NamedTuple):
    searchable: Searchable
    word_lists: Sequence[WordList]
    file_names: FileNames


class Limits(NamedTuple):
    candidates: int | None
    hits: int
    per_document: int
    allowed: np.ndarray | None  # the places that may be hits, in order; or all of them


class Candidate(NamedTuple):
    number: int  # of the passage
    first: int  # the number of its document's first passage
    has_signs: bool
    cosine: float  # with the query, from signs
    surroundings: float  # the part of its score that its neighbours give
    document_words: float  # and the part that its document's words give
    heading: str = ""
    text: str = ""
    title: str = ""  # its file's, if it is the first passage and the query has some of that


class Words(NamedTuple):
    """What the word lists say of a query."""

    weights: dict[int, float]  # of each stem
    full_match: float  # the total weight that earns a passage all of `PASSAGE_WORDS_WEIGHT`
    required: set[int]  # the terms of a complete match
    complete: np.ndarray  # the numbers of the passages that seem to have them


class Shortlist(NamedTuple):
    """All that the second step needs, so that it can run with the file unlocked."""

    query: Query
    vector: np.ndarray
    words: Words
    candidates: list[Candidate]
    codec: RecordCodec
    limits: Limits


def shortlist(
    typed: str, codec: RecordCodec, corpus: Corpus, limits: Limits, read: Read
) -> Shortlist:
    """The likeliest passages, with their text. The corpus must not be empty.

    Words are weighed over all of it, so that a filter leaves the scores much as they are.
    """
    query, searchable = Query.of(typed), corpus.searchable
    (vector,) = codec.embed([split_at_capitals(query.text)], roughly=True)
    named = _titles(corpus, query)
    matches = Matches(query.text, searchable, corpus.word_lists, {x: y for x, (_, y) in named})
    weights = matches.weights()
    shares = matches.by_passage(weights)
    required, complete = _complete(query, matches)
    full = full_match(shares, sum(weights.values()))
    shares /= full

    cosines = _cosines(searchable.signs, vector, shares)
    by_document = _DOCUMENT_WORDS_WEIGHT * matches.by_document()
    scores = cosines + PASSAGE_WORDS_WEIGHT * shares + by_document.repeat(searchable.sizes)
    scores[complete] += complete_bonus(len(complete))
    for name in query.names:
        scores[matches.having(definition_term(name))] += COMPLETE_WEIGHT

    size = _CANDIDATES if limits.candidates is None else limits.candidates
    pool = _pool(searchable.firsts, scores, limits, _POOL * max(size, limits.hits))
    quoting = list(_with_phrases(query, matches, searchable, scores, limits, read))
    pool = np.array(sorted({*pool.tolist(), *quoting}))
    surroundings = _SURROUNDINGS_WEIGHT * _gain_from_neighbours(searchable, pool, vector)
    firsts = searchable.firsts[pool]
    varied = with_variety(scores[pool] + surroundings, firsts.tolist())
    order = np.lexsort((-varied, ~np.isin(pool, quoting, assume_unique=True)))
    columns = [searchable.numbers[pool], firsts, searchable.signs[pool].any(1), cosines[pool]]
    columns += [surroundings, by_document[searchable.documents_at(pool)]]
    rows = zip(*(column[order].tolist() for column in columns), strict=True)
    titles = {number: title for number, (title, _) in named}
    ordered = [Candidate(*row)._replace(title=titles.get(row[0], "")) for row in rows]
    words = Words(weights, full, required, searchable.numbers[complete])
    return Shortlist(query, vector, words, _read_best(ordered, size, limits, read), codec, limits)


def complete_bonus(sharing: int) -> float:
    return COMPLETE_WEIGHT / sharing**0.5 if sharing else 0.0


def with_variety(scores: np.ndarray, documents: Sequence[int]) -> np.ndarray:
    """Lower each document's later passages, so that others pass them if they are nearly as good."""
    repeats = np.zeros(len(scores))
    seen: Counter[int] = Counter()
    for place in np.argsort(-scores, kind="stable").tolist():
        repeats[place] = min(seen[documents[place]], _MOST_REPEATS)
        seen[documents[place]] += 1
    return scores - _REPEAT_COST * repeats


def leaders(documents: Iterable[int], limits: Limits) -> list[int]:
    """Given the document of each passage, best first, which of those passages are hits."""
    places: list[int] = []
    taken: Counter[int] = Counter()
    for place, document in enumerate(documents):
        if len(places) == limits.hits:
            break
        taken[document] += 1
        if taken[document] <= limits.per_document:
            places.append(place)
    return places


def _titles(corpus: Corpus, query: Query) -> list[tuple[int, tuple[str, set[int]]]]:
    """The files' names that match, each with its document's first passage that is not blank."""
    by_first, searchable = corpus.file_names.matching(query.text), corpus.searchable
    documents, can_be_found = searchable.documents_of(list(by_first))
    numbers = searchable.numbers[searchable.edges[documents]].tolist()
    return list(zip(numbers, itertools.compress(by_first.values(), can_be_found), strict=True))


def _complete(query: Query, matches: Matches) -> tuple[set[int], np.ndarray]:
    """The places that seem to have all the query's words, and if any do, its codes whole.

    Returns:
        The terms that they were chosen by, and those places.
    """
    for wanted in (matches.terms, matches.words, terms(respelt(query.text), compounds=False)):
        found = matches.having_all(wanted)
        if found is not None and len(found):
            return set(wanted), found
    return set(), np.empty(0, np.int64)


def _cosines(signs: np.ndarray, vector: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Signs that are all zero have yet to be made, and the share of words stands in for them."""
    scaled = vector / np.float32(len(vector) ** 0.5 * _SIGN_COSINE)
    cosines = scan(signs, scaled)
    unknown = cosines == scan(np.zeros_like(signs[:1]), scaled)
    unknown[unknown] = ~signs[unknown].any(1)
    cosines[unknown] = _UNKNOWN_COSINE * shares[unknown]
    return cosines


def _gain_from_neighbours(
    searchable: Searchable, places: np.ndarray, query: np.ndarray
) -> np.ndarray:
    """How much nearer the query is to the sum of a passage's signs and its neighbours'."""
    firsts = searchable.firsts
    around = places[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    inside = around.clip(0, len(firsts) - 1)
    signs = searchable.signs[inside]  # (places, around, bytes)
    counted = (around == inside) & (firsts[inside] == firsts[places, None]) & signs.any(2)
    counted &= counted[:, _NEIGHBOURS, None]
    rows = (2 * np.unpackbits(signs, axis=2).view(np.int8) - 1) * counted[..., None]
    sums = np.stack([rows.sum(1, dtype=np.float32), rows[:, _NEIGHBOURS]])
    together, alone = np.vecdot(sums, query) / np.linalg.norm(sums, axis=2).clip(min=1)
    return (together - alone) / _SIGN_COSINE


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the highest scores, best first. Of equals, the earliest wins."""
    # The best of a sample bound the best of all from below, so only a few need to be sorted.
    sample = scores[:: max(len(scores) // (_SAMPLE * count), 1)]
    least = np.partition(sample, -count)[-count] if count < len(sample) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _pool(firsts: np.ndarray, scores: np.ndarray, limits: Limits, size: int) -> np.ndarray:
    """The likeliest places, and more if those are in too few documents for a choice of hits.

    Some may come twice.
    """
    if (allowed := limits.allowed) is not None:
        return allowed[_pool(firsts[allowed], scores[allowed], limits._replace(allowed=None), size)]
    pool, wanted = _best(scores, size), size // _POOL
    if len(pool) == len(scores) or len(set(firsts[pool].tolist())) >= wanted:
        return pool
    edges = np.flatnonzero(np.diff(firsts, prepend=-1, append=-1))
    documents = _best(np.maximum.reduceat(scores, edges[:-1]), wanted)
    each = min(limits.per_document, limits.hits)
    more = [edges[x] + _best(scores[edges[x] : edges[x + 1]], each) for x in documents]
    return np.concatenate([pool, *more])


def _with_phrases(
    query: Query,
    matches: Matches,
    searchable: Searchable,
    scores: np.ndarray,
    limits: Limits,
    read: Read,
) -> Iterator[int]:
    """Places that have the query's phrases. The lists hold no order, so the likeliest are read."""
    if not query.phrases:
        return
    suspects = np.arange(len(scores)) if limits.allowed is None else limits.allowed
    for term in set(terms(" ".join(query.phrases), compounds=False)):
        suspects = suspects[matches.may_have(term)[suspects]]
    likeliest = suspects[_best(scores[suspects], _MOST_READ_FOR_PHRASES)]
    documents: list[int] = []
    for batch in in_batches(likeliest.tolist(), _READ_AT_ONCE):
        for place, passage in zip(batch, read(searchable.numbers[batch].tolist()), strict=True):
            if passage and query.has_phrases(passage[1]):
                documents.append(searchable.firsts[place])
                yield place
        if len(leaders(documents, limits)) == limits.hits:
            return


def _read_best(ordered: list[Candidate], size: int, limits: Limits, read: Read) -> list[Candidate]:
    """The best `size`, and any more that the hits need. Others replace those that `read` drops."""
    passages: dict[int, tuple[str, str] | None] = {}
    while True:
        ordered = [each for each in ordered if passages.get(each.number, True)]
        places = {*range(min(size, len(ordered))), *leaders((x.first for x in ordered), limits)}
        chosen = [ordered[place] for place in sorted(places)]
        if not (unread := [each.number for each in chosen if each.number not in passages]):
            texts = filter(None, (passages[each.number] for each in chosen))
            return [x._replace(heading=y, text=z) for x, (y, z) in zip(chosen, texts, strict=True)]
        passages |= zip(unread, read(unread), strict=True)
