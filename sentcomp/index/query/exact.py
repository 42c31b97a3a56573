"""Searching for a phrase or a pattern. The word lists narrow the places, and the text decides."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...runtime.terminal import progress
from ..store.entries import Searchable
from ..store.index_file import IndexFile
from ..text.passages import SHORTEST, line_end_of
from ..text.words import is_word_character
from .bm25 import Matches
from .fresh_passages import with_matches
from .freshness import Changes
from .hits import Hit, Run
from .patterns import Pattern
from .phrases import Phrase
from .request import Request
from .texts import Texts
from .view import Passage, View

if TYPE_CHECKING:
    from ..folders.reading import Part

_PASSAGES_PER_BATCH = 256


class _Window(NamedTuple):
    """Adjoining passages, among which a match counts if it starts in those that are its `own`."""

    passages: list[Passage]
    own: range


def find_phrase(file: IndexFile, query: str, request: Request, changes: Changes) -> list[Hit]:
    """A hit for each passage in which a match starts."""
    phrase = Phrase(query)
    # A cut never falls inside one word. Among several, each may be in a passage of its own if
    # they are far apart, and a long run without spaces may be cut again and again.
    is_one_word = all(map(is_word_character, query.strip()))
    reach = 0 if is_one_word else max(len(query.split()) - 1, 1) + len(query) // SHORTEST

    def starts_in(_: object, part: Part) -> Iterator[int]:
        return (span.start for span in phrase.spans(part.text))

    fresh = list(with_matches(changes, starts_in, file.coder.codec.sign_bytes))
    with file.reading() as snapshot:
        view = View(snapshot, changes, fresh)
        mask = np.ones(len(view.searchable.numbers), bool)
        if len(stored := snapshot.searchable.numbers):
            matches = Matches(query, snapshot.searchable, snapshot.word_lists)
            mask[: len(stored)] = _suspects(matches, snapshot.searchable, reach)
        if (allowed := request.selection.mask(view)) is not None:
            mask &= allowed
        windows = list(_windows(view, np.flatnonzero(mask), reach, request.context))
    return _gather(file, windows, request, functools.partial(_phrase_hits, phrase))


def find_lines(file: IndexFile, query: str, request: Request, changes: Changes) -> list[Hit]:
    """A hit for each line that has a match."""
    pattern = Pattern(query)

    def starts_in(_: object, part: Part) -> Iterator[int]:
        lines, starts = _lines(part.text, line_end_of(part.text))
        return itertools.compress(starts, map(pattern.first, lines))

    fresh = list(with_matches(changes, starts_in, file.coder.codec.sign_bytes))
    with file.reading() as snapshot:
        view = View(snapshot, changes, fresh)
        searchable, allowed = view.searchable, request.selection.mask(view)
        firsts = searchable.firsts if allowed is None else searchable.firsts[allowed]
        numbers = (view.document_of(first).numbers for first in dict.fromkeys(firsts.tolist()))
        windows = [_Window(view.fetch(own), range(len(own))) for own in numbers]
    return _gather(file, windows, request, functools.partial(_line_hits, pattern))


def _widened(mask: np.ndarray, searchable: Searchable, reach: int) -> np.ndarray:
    """With the places that are within `reach` of any in the mask, in the same document."""
    wider, firsts = mask.copy(), searchable.firsts
    for step in range(1, reach + 1):
        together = firsts[step:] == firsts[:-step]
        wider[step:] |= mask[:-step] & together
        wider[:-step] |= mask[step:] & together
    return wider


def _suspects(matches: Matches, searchable: Searchable, reach: int) -> np.ndarray:
    """A mask of all the places that a match could touch."""
    masks = sorted(map(matches.may_have, set(matches.words)), key=np.count_nonzero)
    anchors, *others = masks or [np.ones(len(searchable.numbers), bool)]
    for mask in others:
        anchors = anchors & _widened(mask, searchable, reach)
    return _widened(anchors, searchable, reach)


def _windows(view: View, places: np.ndarray, reach: int, context: int) -> Iterator[_Window]:
    """The passages at these places, in batches, each with what a match or its context may need."""
    numbers, firsts = view.searchable.numbers, view.searchable.firsts
    is_apart = (np.diff(places) > 1) | (np.diff(firsts[places]) != 0)
    for run in np.split(places, np.flatnonzero(is_apart) + 1):
        for start in range(0, len(run), _PASSAGES_PER_BATCH):
            stop = min(start + _PASSAGES_PER_BATCH, len(run))
            # A match may end in a later batch, and the character before it says if a word starts.
            ends = [max(start - 1, 0), start, stop - 1, min(stop + reach, len(run) - 1)]
            lowest, first, last, highest = numbers[run[ends]].tolist()
            whole = view.document_of(first).numbers
            lowest = max(min(lowest, first - context), whole.start)
            highest = min(max(highest, last + context), whole.stop - 1)
            passages = view.fetch(range(lowest, highest + 1))
            yield _Window(passages, range(first - lowest, last + 1 - lowest))


def _phrase_hits(phrase: Phrase, run: Run, own: range, context: int) -> Iterator[Hit]:
    edges, start = run.edges, run.edges[own.start]
    while (match := next(phrase.spans(run.text, start), None)) and match.start < edges[own.stop]:
        low = high = place = run.place_of(match.start)
        start = edges[place + 1]
        while low > max(place - context, 0) and not run.passages[low - 1].stored.is_data:
            low -= 1
        last = min(place + context, len(run.passages) - 1)
        while high < last and not run.passages[high + 1].stored.is_data:
            high += 1
        if not run.passages[place].stored.is_blank:
            spans = slice(edges[place], start), slice(edges[low], edges[high + 1]), match
            yield run.hit(*spans, match.start, 1.0, phrase.spans)


def _lines(text: str, line_end: str) -> tuple[list[str], list[int]]:
    """Its lines without their ends, and where each starts."""
    lines = text.removesuffix(line_end).split(line_end)
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines, starts


def _line_hits(pattern: Pattern, run: Run, _: range, context: int) -> Iterator[Hit]:
    lines, starts = _lines(run.text, run.passages[0].document.line_end)
    for place, match in enumerate(map(pattern.first, lines)):
        if match:
            start, low, high = starts[place], max(place - context, 0), place + context + 1
            own = slice(start, starts[place + 1])
            best = slice(start + match.start, start + match.stop)
            around = slice(starts[low], starts[min(high, len(lines))])
            yield run.hit(own, around, best, best.start, 1.0, pattern.spans)


def _batches(windows: Iterable[_Window]) -> Iterator[list[_Window]]:
    """Short documents are decoded together."""
    batch, size = [], 0
    for window in windows:
        batch.append(window)
        if (size := size + len(window.passages)) >= _PASSAGES_PER_BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def _gather(
    file: IndexFile,
    windows: list[_Window],
    request: Request,
    hits_in: Callable[[Run, range, int], Iterator[Hit]],
) -> list[Hit]:
    """In the order of the index, with changed files last. It reads no more than it must."""
    hits: list[Hit] = []
    texts, taken = Texts(file), Counter[int]()

    def room(window: _Window) -> int:
        return request.per_document - taken[window.passages[0].document.first]

    total = sum(len(window.passages) for window in windows)
    with progress("Reading", total, "passages", leave=False) as bar:
        for batch in _batches(windows if request.min_score <= 1 else []):
            texts.of([each for window in batch if room(window) for each in window.passages])
            for window in filter(room, batch):
                found = hits_in(texts.run(window.passages), window.own, request.context)
                own = list(itertools.islice(found, min(room(window), request.k - len(hits))))
                taken[window.passages[0].document.first] += len(own)
                hits += own
                if len(hits) == request.k:
                    return hits
            texts.forget()
            bar.update(sum(len(window.passages) for window in batch))
    return hits
