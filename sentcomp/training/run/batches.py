"""A run's batches, each a pure function of the seed and its number.

That is what makes resumption exact, and several processes the same as one: whoever asks for
batch 1,234 gets the same sentences, and the same seed for dropout, noise and sampling.
"""

import math
from typing import Protocol

import numpy as np
from datasets import Dataset

from ...runtime.terminal import logger

_SHUFFLE_ROUNDS = 4


def batch_seed(seed: int, batch: int) -> int:
    """The seed for all that is random in this batch."""
    return int(np.random.SeedSequence([seed, batch]).generate_state(1)[0])


class Sampler(Protocol):
    """Chooses the rows of each numbered batch."""

    batches_per_epoch: float

    def rows(self, batch: int) -> np.ndarray: ...


def _shuffled(places: np.ndarray, size: int, keys: np.ndarray) -> np.ndarray:
    """Where `places` go under a permutation of `range(size)` that is never held in memory."""
    half = np.uint64(max(1, math.ceil(math.log2(size) / 2)))
    low = (np.uint64(1) << half) - np.uint64(1)
    values = places.astype(np.uint64)
    outside = np.ones(len(values), bool)
    while outside.any():  # a Feistel network permutes a power of 4: repeat until back in range
        left, right = values[outside] >> half, values[outside] & low
        for key in keys:
            mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            left, right = right, left ^ ((mixed >> np.uint64(32)) & low)
        values[outside] = (left << half) | right
        outside = values >= size
    return values.astype(np.int64)


class ShuffledSampler:
    """Batches of a fixed size that visit each row once an epoch."""

    def __init__(self, rows: np.ndarray, batch_size: int, seed: int) -> None:
        self._rows, self._batch_size, self._seed = rows, batch_size, seed
        self.batches_per_epoch = len(rows) / batch_size

    def rows(self, batch: int) -> np.ndarray:
        epochs, places = np.divmod(
            batch * self._batch_size + np.arange(self._batch_size), len(self._rows)
        )
        for epoch in np.unique(epochs):
            keys = np.random.SeedSequence([self._seed, epoch]).generate_state(
                _SHUFFLE_ROUNDS, np.uint64
            )
            places[epochs == epoch] = _shuffled(places[epochs == epoch], len(self._rows), keys)
        return self._rows[places]


class LengthSampler:
    """Batches of one length and no padding. A `power` under 1 favours rare, long sentences."""

    def __init__(
        self, rows: np.ndarray, lengths: np.ndarray, tokens: int, power: float, seed: int
    ) -> None:
        self._tokens, self._seed = tokens, seed
        self._groups = {int(length): rows[lengths == length] for length in np.unique(lengths)}
        totals = np.array([length * len(group) for length, group in self._groups.items()], float)
        self._chances = totals**power / (totals**power).sum()
        self.batches_per_epoch = totals.sum() / tokens

    def rows(self, batch: int) -> np.ndarray:
        random = np.random.default_rng([self._seed, batch])
        length = int(random.choice(list(self._groups), p=self._chances))
        group = self._groups[length]
        return random.choice(group, min(len(group), max(1, self._tokens // length)), replace=False)


def usable_rows(split: Dataset, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows within the token limit and their lengths: six bytes a sentence, and no text."""
    rows, lengths, start = [], [], 0
    for chunk in split.data.column("length").chunks:
        own = chunk.to_numpy()
        rows.append((start + np.flatnonzero(own <= limit)).astype(np.uint32))
        lengths.append(own[own <= limit].astype(np.uint16))
        start += len(own)
    kept = sum(map(len, rows))
    if not kept:
        raise ValueError(f"every sentence is over {limit} tokens; raise that limit")
    if kept < len(split):
        logger.warning(f"not training on {len(split) - kept:,} sentence(s) of over {limit} tokens")
    return np.concatenate(rows), np.concatenate(lengths)
