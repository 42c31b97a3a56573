"""Cutting changed files into passages, with no more work than one search needs.

For a ranking, small files are cut and listed whole, and get signs while there is time. Of the
others, only the stretches that are likeliest to have the query's words are cut, and get no signs.
"""

from __future__ import annotations

import itertools
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...runtime.batches import in_batches
from ..store.coding import bare_passage, terms_of
from ..store.entries import Kind, Origin, Stored
from ..store.index_file import IndexFile
from ..text.cutting import Cut, Landmarks, cut
from ..text.passages import line_end_of
from ..text.words import fold, fragments, variants
from .freshness import Changed, Changes, Fresh

if TYPE_CHECKING:
    from ..folders.reading import Part

# In characters. One core was measured to cut and list 2,500,000 a second, and to sign 90,000.
_MOST_WHOLE, _MOST_TO_SIGN, _LEAST_TO_SIGN = 600_000, 200_000, 4000
_MOST_IN_STRETCHES, _STRETCH = 120_000, 2000
_SIGNED_AT_ONCE = 16
_SHORTEST_TO_BORROW = 24  # in passages; a shorter file takes a tenth of a second to sign


class _Stretch(NamedTuple):
    document: int  # its place among those that are not cut whole
    start: int
    stop: int


def prepare(
    file: IndexFile, changes: Changes, queries: Sequence[str], deadline: float
) -> tuple[list[Fresh], int]:
    """The documents, and how many of the changed files can be matched only by their words."""
    whole: list[Fresh] = []
    others: list[tuple[Origin, Part]] = []
    taken = 0
    for changed in changes.files.values():  # the smallest first
        size = sum(len(part.text) for part in changed.parts)
        most = _MOST_WHOLE if changed.old else _MOST_TO_SIGN  # an edit keeps most of its signs
        if taken + size <= (most if time.monotonic() < deadline else _LEAST_TO_SIGN):
            whole += _cut_whole(file, changed)
            taken += size
        else:
            others += ((changed.origin, part) for part in changed.parts)
    partial = list(_cut_in_part(others, queries, file.coder.codec.sign_bytes))

    bare = [(x.passages, n) for x in whole for n, y in enumerate(x.passages) if y.kind == Kind.BARE]
    for batch in in_batches(bare, _SIGNED_AT_ONCE):
        signed = file.coder.sign([passages[place] for passages, place in batch])
        for (passages, place), passage in zip(batch, signed, strict=True):
            passages[place] = passage
        if time.monotonic() > deadline:
            break
    unsigned = [x.origin for x in whole if any(each.kind == Kind.BARE for each in x.passages)]
    unsigned += (origin for origin, _ in others)
    return whole + partial, len({origin.location for origin in unsigned})


def with_matches(
    changes: Changes, starts_in: Callable[[Origin, Part], Iterable[int]], sign_bytes: int
) -> Iterator[Fresh]:
    """The documents in which any match starts, by their files' names, with no signs or terms."""
    for changed in sorted(changes.files.values(), key=lambda each: each.origin.name):
        for part in changed.parts:
            if not (starts := list(starts_in(changed.origin, part))):
                continue
            cuts = cut(part.text, part.landmarks)
            if len(part.text) > _MOST_WHOLE:
                edges = [start for start, _ in _stretches(part)]
                places = {bisect_right(edges, start) - 1 for start in starts}
                near = (edges[max(place - 1, 0) : place + 2] for place in places)
                cuts = _cuts(part, set(itertools.chain.from_iterable(near)))
            yield Fresh(changed.origin, part, [bare_passage(each, sign_bytes) for each in cuts])


def _cut_whole(file: IndexFile, changed: Changed) -> Iterator[Fresh]:
    for part in changed.parts:
        passages, terms, *_ = file.coder.prepare(part.text, part.landmarks)
        if changed.old and len(changed.parts) == 1 and len(passages) >= _SHORTEST_TO_BORROW:
            passages = _with_borrowed_signs(passages, _stored_passages(file, changed.old))
        yield Fresh(changed.origin, part, passages, terms)


def _stored_passages(file: IndexFile, origin: Origin) -> list[Stored]:
    with file.reading() as snapshot:
        firsts = snapshot.searchable.document_firsts[
            snapshot.document_origins == origin.number
        ].tolist()
        numbers = snapshot.document_of(firsts[0])[0].numbers if len(firsts) == 1 else range(0)
        return list(filter(None, map(snapshot.passage, numbers)))


def _shapes(passages: Sequence[Stored]) -> Iterator[tuple[int, tuple[object, ...]]]:
    """For each passage, its heading and length with each neighbour's length."""
    lengths = [later.start - earlier.start for earlier, later in itertools.pairwise(passages)]
    for place, pair in enumerate(itertools.pairwise(lengths)):
        for side in (0, 1):
            yield place + side, (passages[place + side].heading, side, *pair)


def _with_borrowed_signs(passages: list[Stored], stored: list[Stored]) -> list[Stored]:
    """An edit leaves most passages as they were, and their shapes tell which without decoding.

    A mistake costs a passage only its place in the first step, for the second reads its text.
    """
    signs = {shape: stored[place].signs for place, shape in _shapes(stored)}
    for place, shape in list(_shapes(passages)):
        if passages[place].kind == Kind.BARE and any(signs.get(shape, b"")):
            passages[place] = passages[place]._replace(kind=Kind.SIGNED, signs=signs[shape])
    return passages


def _stretches(part: Part) -> Iterator[tuple[int, int]]:
    """They end with a page, and otherwise with a line if they can."""
    text = part.text
    for start, end in itertools.pairwise([0, *part.landmarks.page_starts, len(text)]):
        while start < end:
            stop = min(start + _STRETCH, end)
            if stop < end:
                stop = (
                    text.rfind("\n", start, stop) + 1 or text.rfind(" ", start, stop) + 1
                ) or stop
            yield start, stop
            start = stop


def _likeliest(documents: list[tuple[Origin, Part]], queries: Sequence[str]) -> list[_Stretch]:
    """By how rare the query's words that they have are among them. In the documents' order."""
    stretches = [_Stretch(n, *x) for n, (_, part) in enumerate(documents) for x in _stretches(part)]
    wanted = [set(fragments(f"{query} {variants(query)}")) for query in queries]
    parts = sorted(set().union(*wanted))
    has = np.zeros((len(stretches), len(parts)), bool)
    for row, (document, start, stop) in zip(has, stretches, strict=True):
        origin, part = documents[document]
        name = "" if start or origin.is_table else origin.name.rpartition("/")[2]
        folded = fold(f"{name} {part.text[start:stop]}")
        row[:] = [each in folded for each in parts]
    rarity = np.log((len(stretches) + 1) / has.sum(0).clip(min=1))
    sizes = np.array([each.stop - each.start for each in stretches])
    chosen: set[int] = set()
    for own in wanted:
        scores = has @ (rarity * [each in own for each in parts])
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        chosen.update(order[sizes[order].cumsum() <= _MOST_IN_STRETCHES].tolist())
    return [stretches[place] for place in sorted(chosen)]


def _cut_in_part(
    documents: list[tuple[Origin, Part]], queries: Sequence[str], sign_bytes: int
) -> Iterator[Fresh]:
    stretches = _likeliest(documents, queries) if documents else []
    for document, own in itertools.groupby(stretches, lambda each: each.document):
        origin, part = documents[document]
        cuts = list(_cuts(part, {each.start for each in own}))
        passages = [bare_passage(each, sign_bytes) for each in cuts]
        terms = [terms_of(x, y.text) for x, y in zip(passages, cuts, strict=True)]
        yield Fresh(origin, part, passages, terms)


def _cuts(part: Part, chosen: Collection[int]) -> Iterator[Cut]:
    """The stretches that start at these places are cut, and the others passed over as data is."""
    text, landmarks, line_end = part.text, part.landmarks, line_end_of(part.text)
    if len(text) <= _STRETCH:
        yield from cut(text, landmarks)
        return
    done, line = 0, 1
    for start, stop in _stretches(part):
        pieces = [(text[start:stop], True)]
        if start in chosen:
            pieces = [(each.text, each.is_data) for each in cut(text[start:stop], Landmarks())]
        for piece, is_data in pieces:
            page = bisect_right(landmarks.page_starts, done)
            marks = landmarks.lines_within(done, done + len(piece))
            yield Cut(piece, done, line, page, marks, is_data)
            done, line = done + len(piece), line + piece.count(line_end)
