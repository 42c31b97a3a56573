"""An exact search: the word lists say where a phrase may be, and decoding says where it is."""

import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...runtime.batches import in_batches
from ...runtime.terminal import progress
from ..store.entries import Searchable
from ..store.index_file import IndexFile
from ..store.snapshot import Snapshot
from ..text.passages import SHORTEST
from ..text.words import is_word_character
from .bm25 import Matches
from .hits import Choice, Fetched, Fetcher, Found, as_hits, checked_texts_of
from .phrases import Phrase
from .search import Request

_PASSAGES_PER_BATCH = 256


class _Suspect(NamedTuple):
    run: int  # the same for passages that adjoin in one document
    passage: Fetched
    text: str


def _widened(mask: np.ndarray, searchable: Searchable, reach: int) -> np.ndarray:
    """With the places that are within `reach` of any in the mask, in the same document."""
    wider, firsts = mask.copy(), searchable.firsts
    for step in range(1, reach + 1):
        together = firsts[step:] == firsts[:-step]
        wider[step:] |= mask[:-step] & together
        wider[:-step] |= mask[step:] & together
    return wider


def _suspects(reader: Snapshot, query: str) -> np.ndarray:
    """A mask of all the places that a match could touch."""
    searchable = reader.searchable
    everywhere = np.ones(len(searchable.numbers), bool)
    if not len(everywhere):
        return everywhere
    matches = Matches(query, searchable, reader.word_lists)
    # A cut never falls inside one word. Among several, each may be in a passage of its own if
    # they are far apart, and a long run without spaces may be cut again and again.
    is_one_word = all(map(is_word_character, query.strip()))
    reach = 0 if is_one_word else max(len(query.split()) - 1, 1) + len(query) // SHORTEST
    masks = sorted(map(matches.may_have, set(matches.words)), key=np.count_nonzero)
    anchors, *others = masks or [everywhere]
    for mask in others:
        anchors = anchors & _widened(mask, searchable, reach)
    return _widened(anchors, searchable, reach)


def _adjoin(reader: Snapshot, earlier: Fetched, later: Fetched) -> bool:
    """Whether nothing but white space lies between them."""
    between = map(reader.passage, range(earlier.number + 1, later.number))
    is_space = (each and each.is_blank and not each.is_data for each in between)
    return earlier.document == later.document and all(is_space)


def _read_suspects(file: IndexFile, query: str, request: Request) -> Iterator[_Suspect]:
    with file.reading() as reader:
        mask, fetcher = _suspects(reader, query), Fetcher(file, reader, request.context)
        if (allowed := request.selection.mask(file)) is not None:
            mask &= allowed
        passages: list[Fetched] = []
        starts_run = []
        for number in reader.searchable.numbers[mask].tolist():
            passage = fetcher.fetch(number)
            starts_run.append(not passages or not _adjoin(reader, passages[-1], passage))
            passages.append(passage)
    runs = itertools.accumulate(starts_run)
    with progress("Reading", len(passages), "passages", leave=False) as bar:
        for batch in in_batches(passages, _PASSAGES_PER_BATCH):
            for passage, text in zip(batch, checked_texts_of(file, batch), strict=True):
                yield _Suspect(next(runs), passage, text)
            bar.update(len(batch))


def _with_what_follows(run: Iterable[_Suspect], letters: int) -> Iterator[tuple[_Suspect, str]]:
    """Each passage, and text after it that has over so many `letters`, if the run has them."""
    waiting: deque[_Suspect] = deque()

    def following() -> str:
        return "".join(each.text for each in itertools.islice(waiting, 1, None))

    for suspect in run:
        waiting.append(suspect)
        while sum(map(len, following().split())) > letters:
            yield waiting[0], following()
            waiting.popleft()
    while waiting:
        yield waiting[0], following()
        waiting.popleft()


def _matches(suspects: Iterable[_Suspect], query: str) -> Iterator[Choice]:
    phrase = Phrase(query)
    for _, run in itertools.groupby(suspects, lambda each: each.run):
        before = ""  # the character before the passage
        for (_, passage, text), after in _with_what_follows(run, len(query)):
            match = next(phrase.spans(before + text + after, len(before)), None)
            if match and (start := match.start - len(before)) < len(text):
                yield Choice(passage, text, slice(start, match.stop - len(before)), start, 1.0)
            before = text[-1:]


def search_exactly(file: IndexFile, query: str, request: Request) -> list[Found]:
    """A hit for each passage in which a match starts, in the order of the index."""
    choices: list[Choice] = []
    taken: Counter[int] = Counter()
    for choice in _matches(_read_suspects(file, query, request), query):
        taken[first := choice.passage.document.first] += 1
        if taken[first] <= request.per_document and choice.score >= request.min_score:
            choices.append(choice)
        if len(choices) == request.k:
            break
    return as_hits(file, choices)
