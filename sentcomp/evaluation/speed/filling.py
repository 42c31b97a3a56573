"""Filling an index with made-up passages that cost a search what real ones would."""

from collections import Counter

import numpy as np

from ...index import Index
from ...index.store.coding import Coded
from ...index.store.entries import Kind, Stored
from ...index.store.metadata import Metadata
from ...index.text.passages import passages
from ...index.text.words import TERM_BITS, common_terms, terms
from ...records.framing import as_segmented
from ...runtime.terminal import progress

_VOCABULARY = 2_000_000
_STOP_WORDS = 130  # the ranks that no word list has
_WORDS_PER_PASSAGE = 35  # as in Wikipedia's articles, less the stop words
_PASSAGES_PER_DOCUMENT = 10
_PASSAGES_PER_CHANGE = 16_000

SHELVES = 1000


def made_up_metadata(key: int) -> Metadata:
    """Each `SHELVES` documents in a row have every shelf once, in a scattered order."""
    return {"shelf": key * 617 % SHELVES}


def _vocabulary(text: str, random: np.random.Generator) -> np.ndarray:
    """Terms by rank: English's commonest, the text's own, and then random ones."""
    own = [term for term, _ in Counter(terms(text)).most_common()]
    real = list(dict.fromkeys([*common_terms(), *own]))
    return np.append(real, random.integers(2**TERM_BITS, size=_VOCABULARY))[:_VOCABULARY]


def fill(index: Index, text: str, count: int) -> None:
    """Add passages until there are `count`, without running the model on each.

    Each has random signs, and words that are drawn by Zipf's law. Its body is that of one of the
    text's passages, coded without signs, so a search that takes it has real text to decode.
    """
    codec, random = index.file.coder.codec, np.random.default_rng(0)
    codes = codec.to_records([passage.text for passage in passages(text)], searchable=False)
    bodies, vocabulary = list(map(as_segmented, codes)), _vocabulary(text, random)
    with index.file.reading() as reader:
        missing = max(count - len(reader.searchable.numbers), 0)
    with progress("Filling", missing, "passages", leave=False) as bar:
        for start in range(0, missing, _PASSAGES_PER_CHANGE):
            size = min(_PASSAGES_PER_CHANGE, missing - start)
            shares = random.random((size, _WORDS_PER_PASSAGE))
            ranks = _STOP_WORDS * (_VOCABULARY / _STOP_WORDS) ** shares - _STOP_WORDS
            words = list(map(np.unique, vocabulary[ranks.astype(int)]))
            stored = [
                Stored(Kind.CODED, random.bytes(codec.sign_bytes), bodies[choice])
                for choice in random.integers(len(bodies), size=size)
            ]
            with index.file.changing() as change:
                for first in range(0, size, _PASSAGES_PER_DOCUMENT):
                    own, key = slice(first, first + _PASSAGES_PER_DOCUMENT), change.next_int()
                    change.add(Coded(stored[own], words[own], "\n", made_up_metadata(key)), key)
            bar.update(size)
