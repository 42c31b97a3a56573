"""A search, from queries to hits: it looks for changes, ranks, and says what it has missed."""

import functools
import itertools
import math
import time
from collections.abc import Iterator

import numpy as np

from ...runtime.batches import in_batches
from ...runtime.terminal import logger, progress
from ..store.index_file import IndexFile
from .exact import find_lines, find_phrase
from .fresh_passages import prepare
from .freshness import Changes, Fresh, changed_files, changed_unseen, look, outdated
from .hits import Hit, Hits, origins_of
from .phrases import matched_words
from .ranking import Corpus, Limits, shortlist
from .request import Request
from .reranking import rerank
from .texts import Texts
from .view import Passage, View

_QUERIES_PER_BATCH = 512
# What a ranked search spends on changed files: in all as a rule, and at most on reading them.
_FRESH_SECONDS, _MOST_READING_SECONDS = 1.0, 4.0
_CURE = "run `sentcomp index` to catch up"


def search(file: IndexFile, queries: list[str], request: Request) -> list[Hits]:
    """See `Index.search`."""
    is_ranked, globs = request.kind == "ranked", request.selection.globs
    for query in queries:
        if not (query if request.kind == "regex" else query.strip()):
            raise ValueError("the query is empty; give some words to search for")
    deadline, changes = time.monotonic() + _FRESH_SECONDS, Changes({}, {})
    if request.fresh and queries:
        changes = look(
            file,
            lambda item: not globs or globs.allow(item.origin.name, item.origin.location),
            _MOST_READING_SECONDS if is_ranked else math.inf,
        )
    found, notes = _find(file, queries, request, changes, deadline)
    if request.fresh and (unseen := changed_unseen(origins_of(itertools.chain(*found)))):
        changes.files.update(changed_files(file, unseen).files)
        found, notes = _find(file, queries, request, changes, deadline + _FRESH_SECONDS)
    for note in notes:
        logger.warning(note)
    with file.reading() as snapshot:
        keep_missing = snapshot.state.keep_missing
    return [Hits(own, notes, outdated(origins_of(own), keep_missing)) for own in found]


def _find(
    file: IndexFile, queries: list[str], request: Request, changes: Changes, deadline: float
) -> tuple[list[list[Hit]], list[str]]:
    """Each query's hits, and notes on what was not searched in full."""
    if request.kind != "ranked":
        find = find_phrase if request.kind == "exact" else find_lines
        return [find(file, query, request, changes) for query in queries], []
    fresh, by_words = prepare(file, changes, queries, deadline)
    batches = in_batches(queries, _QUERIES_PER_BATCH)
    found = (hits for batch in batches for hits in _ranked(file, batch, request, changes, fresh))
    counted = progress("Searching", len(queries), "queries", found)
    return list(counted), list(_notes(file, by_words, changes.unread))


def _notes(file: IndexFile, by_words: int, unread: int) -> Iterator[str]:
    with file.reading() as snapshot:
        awaiting, total = snapshot.searchable.awaiting_signs, len(snapshot.searchable.numbers)
    if awaiting:
        share = 100 * (total - awaiting) // total
        yield f"{share}% of the index was searched by meaning, and the rest only by words; {_CURE}"
    if by_words:
        yield f"{by_words:,} new or changed file(s) could be matched only by words; {_CURE}"
    if unread:
        yield f"{unread:,} new or changed file(s) were not searched, for lack of time; {_CURE}"


def _ranked(
    file: IndexFile, queries: list[str], request: Request, changes: Changes, fresh: list[Fresh]
) -> Iterator[list[Hit]]:
    """A passage that several of the queries find is read once."""
    texts = Texts(file)
    around: dict[int, list[Passage]] = {}

    def read(numbers: list[int]) -> list[tuple[str, str]]:
        around.update((number, view.around(number, request.context)) for number in numbers)
        passages = [around[x][x - around[x][0].number] for x in numbers]
        return list(zip((x.stored.heading for x in passages), texts.of(passages), strict=True))

    with file.reading() as snapshot:
        view = View(snapshot, changes, fresh)
        mask = request.selection.mask(view)
        allowed = None if mask is None else np.flatnonzero(mask)
        shortlists = []
        if len(view.searchable.numbers if allowed is None else allowed):
            corpus = Corpus(view.searchable, view.word_lists, view.file_names)
            limits = Limits(request.candidates, request.k, request.per_document, allowed)
            shortlists = [shortlist(x, file.coder.codec, corpus, limits, read) for x in queries]
    for place, query in enumerate(queries):
        ranked = rerank(shortlists[place]) if shortlists else []
        ranked = [each for each in ranked if each.score >= request.min_score]
        texts.of([passage for each in ranked for passage in around[each.number]])
        hits, find_matches = [], functools.partial(matched_words, query=query)
        for number, score, best, offset in ranked:
            run = texts.run(around[number])
            start, stop = run.edges[number - run.passages[0].number :][:2]
            best, whole = slice(start + best.start, start + best.stop), slice(0, len(run.text))
            own = slice(start, stop)
            hits.append(run.hit(own, whole, best, start + offset, score, find_matches))
        yield hits
