"""A search by meaning and words, from queries to hits."""

import sys
from typing import NamedTuple

import numpy as np

from ..store.index_file import IndexFile
from .hits import Choice, Fetcher, Found, as_hits, checked_texts_of
from .ranking import Corpus, Limits, shortlist
from .reranking import rerank
from .selection import Selection

ALL = sys.maxsize


class Request(NamedTuple):
    """The arguments of `Index.search` but the queries, checked."""

    k: int
    candidates: int | None = None
    per_document: int = ALL
    context: int = 0
    min_score: float = -np.inf
    selection: Selection = Selection()


def search(file: IndexFile, queries: list[str], request: Request) -> list[list[Found]]:
    """See `Index.search`. A passage that several of the queries find is decoded once."""
    text_of: dict[int, str] = {}

    def read(numbers: list[int]) -> list[tuple[str, str]]:
        unread = [number for number in numbers if number not in text_of]
        texts = checked_texts_of(file, list(map(fetcher.fetch, unread)))
        text_of.update(zip(unread, texts, strict=True))
        return [(fetcher.fetched[number].stored.heading, text_of[number]) for number in numbers]

    with file.reading() as reader:
        mask = request.selection.mask(file)
        allowed = None if mask is None else np.flatnonzero(mask)
        if not len(reader.searchable.numbers if allowed is None else allowed):
            return [[] for _ in queries]
        corpus = Corpus(reader.searchable, reader.word_lists, reader.file_names)
        limits = Limits(request.candidates, request.k, request.per_document, allowed)
        fetcher = Fetcher(file, reader, request.context)
        shortlists = [shortlist(x, file.coder.codec, corpus, limits, read) for x in queries]

    results = []
    for own in shortlists:
        choices = (
            Choice(fetcher.fetched[number], text_of[number], best, offset, score)
            for number, score, best, offset in rerank(own)
            if score >= request.min_score
        )
        results.append(as_hits(file, choices))
    return results
