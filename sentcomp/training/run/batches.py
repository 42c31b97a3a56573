"""A run's batches, each a pure function of the seed and its number.

That is what makes resumption exact, and several processes the same as one: whoever asks for
batch 1,234 gets the same sentences, and the same seed for dropout, noise and sampling.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from ...runtime.terminal import logger

# The arguments of the model's `forward`, the batch's "seed", and whatever `batch_loss` takes out.
# If a row of "input_ids" is not one sentence, "sentences" counts them.
Batch = dict[str, Any]

_SHUFFLE_ROUNDS = 4


@dataclass
class Batches(torch.utils.data.Dataset[Batch], ABC):
    """Item n is the whole of batch n, with its "seed"."""

    count: int
    seed: int

    @abstractmethod
    def make(self, number: int) -> Batch: ...

    def seed_of(self, number: int) -> int:
        """The seed for all that is random in this batch."""
        return int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])

    def __getitem__(self, number: int) -> Batch:
        return self.make(number) | {"seed": self.seed_of(number)}

    def __len__(self) -> int:
        return self.count

    def spread(self, most: int) -> range:
        """The numbers of up to so many batches, from all over the run."""
        return range(0, self.count, self.count // most + 1)


def sentences_in(batch: Batch) -> int:
    return batch.get("sentences", len(batch["input_ids"]))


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


Sampler = ShuffledSampler | LengthSampler  # chooses the rows of each numbered batch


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
