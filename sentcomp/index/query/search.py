"""A search by meaning and words, from queries to hits."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..store.entries import Kind
from ..store.index_file import IndexFile
from ..text.passages import sentences
from ..text.words import spellings, terms
from .hits import Choice, Fetcher, Found, as_hits, checked_texts_of
from .phrases import Phrase
from .ranking import Decoded, Limits, Ranking, Sentence
from .selection import Selection

# Unless it is told how many candidates to take, a search takes about as much text as ten long
# passages hold, for its time goes on decoding and embedding that.
_MOST_CANDIDATES, _CANDIDATE_BYTES = 30, 3600
_TEXT_PER_CODED_BYTE = 5

ALL = sys.maxsize


class Request(NamedTuple):
    """The arguments of `Index.search` but the queries, checked."""

    k: int
    candidates: int | None = None
    per_document: int = ALL
    context: int = 0
    min_score: float = -np.inf
    selection: Selection = Selection()


class _Titled(NamedTuple):
    text: str
    title: str  # its file's, if it is the first passage and the query has some of that


def search(file: IndexFile, queries: list[str], request: Request) -> list[list[Found]]:
    """See `Index.search`. A passage that several of the queries find is decoded once."""
    vectors, candidates = file.coder.codec.embed(queries), request.candidates
    size = _MOST_CANDIDATES if candidates is None else candidates
    rankings, shortlists = [], []
    with file.reading() as reader:
        mask = request.selection.mask(file)
        allowed = None if mask is None else np.flatnonzero(mask)
        if not len(reader.searchable.numbers if allowed is None else allowed):
            return [[] for _ in queries]
        limits = Limits(size, request.k, request.per_document, allowed)
        fetcher = Fetcher(file, reader, request.context)
        for query, vector in zip(queries, vectors, strict=True):
            rankings.append(Ranking(query, vector, reader, limits))
            shortlists.append(_fetch_shortlist(fetcher, rankings[-1], candidates is None))

    fetched = fetcher.fetched
    text_of = dict(zip(fetched, checked_texts_of(file, list(fetched.values())), strict=True))
    titled = [
        [_Titled(text_of[number], ranking.titles.get(number, "")) for number in numbers]
        for ranking, numbers in zip(rankings, shortlists, strict=True)
    ]
    decoded = _examine(file, (each for own in titled for each in own), embed=candidates != 0)
    results = []
    for query, ranking, numbers, own in zip(queries, rankings, shortlists, titled, strict=True):
        choices, phrase = [], Phrase(query)
        for score, place in ranking.finish([decoded[each] for each in own]):
            if score < request.min_score:
                break
            passage, text = fetched[numbers[place]], own[place].text
            # The query's very words may be on a later line of their sentence.
            match = next(phrase.spans(text), None)
            best = ranking.best_sentence(decoded[own[place]], match).span
            # Format 1's passages are short, and its hits have always had their first lines.
            offset = 0 if passage.is_format_1 else (match or best).start
            choices.append(Choice(passage, text, best, offset, score))
        results.append(as_hits(file, choices))
    return results


def _fetch_shortlist(fetcher: Fetcher, ranking: Ranking, is_rationed: bool) -> list[int]:
    """The numbers of the candidates to decode."""
    numbers: list[int] = []
    size = 0
    for candidate in ranking.candidates:
        if is_rationed and size >= _CANDIDATE_BYTES and len(numbers) >= ranking.needed:
            break
        stored = fetcher.fetch(candidate.number).stored
        size += len(stored.body) * (_TEXT_PER_CODED_BYTE if stored.kind == Kind.CODED else 1)
        numbers.append(candidate.number)
    return numbers


def _parts(passage: _Titled) -> list[tuple[slice, str]]:
    """Its sentences, each with its place. A title is one more, in the place of the first."""
    parts = []
    for span in sentences(passage.text):
        sentence = passage.text[span]
        start = span.stop - len(sentence.lstrip())
        parts.append((slice(start, start + len(sentence.strip())), sentence))
    return [*parts, (parts[0][0], passage.title)] if passage.title else parts


def _examine(file: IndexFile, passages: Iterable[_Titled], embed: bool) -> dict[_Titled, Decoded]:
    """Only the sentences are embedded. Their mean, by length, stands for the passage."""
    parts = {passage: _parts(passage) for passage in dict.fromkeys(passages)}
    distinct = list(dict.fromkeys(sentence for own in parts.values() for _, sentence in own))
    vector_of = dict(zip(distinct, file.coder.codec.embed(distinct), strict=True)) if embed else {}
    decoded = {}
    for passage, own in parts.items():
        examined = [Sentence(span, set(terms(x)), vector_of.get(x)) for span, x in own]
        vector = None
        if embed:
            total = np.sum([len(sentence) * vector_of[sentence] for _, sentence in own], axis=0)
            vector = total / np.linalg.norm(total)
        own_terms = set().union(*(sentence.terms for sentence in examined))
        decoded[passage] = Decoded(examined, own_terms, spellings(" ".join(passage)), vector)
    return decoded
