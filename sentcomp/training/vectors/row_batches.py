"""Batches of one fixed shape: sentences packed end to end into rows, the short ones first."""

from dataclasses import dataclass

import numpy as np
import torch
from datasets import Dataset

from ...configuration import SentCompConfig
from ...modeling_design import IGNORED_LABEL
from ...modeling_readout import sampling_correction
from ..run.batches import Batch, Batches, usable_rows
from .options import VectorOptions

_TOKENS_PER_SLOT = 6  # a row of 128 holds up to 21 sentences
_SENTENCES_FOR_COUNTS = 200_000


class SentencesByLength:
    """A split's sentences, grouped by length. Their tokens stay on disk."""

    def __init__(self, split: Dataset, limit: int, power: float) -> None:
        """A length is drawn in proportion to its share of the tokens, to this `power`."""
        rows, lengths = usable_rows(split, limit)
        self._input_ids = split.data.column("input_ids")
        self._by_length = rows[lengths.argsort(kind="stable")]
        self._counts = np.bincount(lengths, minlength=limit + 1)
        self._firsts = self._counts.cumsum() - self._counts
        tokens = self._counts * np.arange(limit + 1)
        self._chances_up_to = np.where(tokens > 0, tokens.astype(float) ** power, 0).cumsum()
        self.shortest, self.tokens = int(lengths.min()), int(tokens.sum())

    def draw_lengths(self, longest: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A length of at most each of `longest`, or 0 where no sentence is so short."""
        totals = self._chances_up_to[longest]
        lengths = self._chances_up_to.searchsorted(random.random(len(longest)) * totals, "right")
        return np.where(totals > 0, lengths, 0)

    def draw_tokens(self, lengths: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A sentence of each of these lengths, end to end."""
        rows = self._by_length[self._firsts[lengths] + random.integers(self._counts[lengths])]
        return np.concatenate([self._input_ids[row].values.to_numpy() for row in rows.tolist()])

    def token_counts(self, vocab_size: int) -> np.ndarray:
        """How often each token occurs, in a sample that is spread over the split."""
        chunks = self._input_ids.chunks
        sample = chunks[:: len(self._input_ids) // _SENTENCES_FOR_COUNTS + 1]
        counts = (np.bincount(chunk.flatten().to_numpy(), minlength=vocab_size) for chunk in sample)
        return sum(counts, np.zeros(vocab_size, np.int64))


@dataclass
class RowBatches(Batches):
    """Batches of the arguments of `RowModel.forward`.

    Each batch is packed as it is drawn, so nothing has to be prepared before a run.
    """

    sentences: SentencesByLength
    options: VectorOptions
    config: SentCompConfig
    rows: int
    row_length: int

    def make(self, number: int) -> Batch:
        random = np.random.default_rng([self.seed, number])
        lengths = self._fill_rows(self.length_limit(number), random)
        is_real = np.arange(self.row_length) < lengths.sum(1, keepdims=True)
        tokens = self.sentences.draw_tokens(lengths[lengths > 0], random)
        present, places = np.unique(tokens, return_inverse=True)
        candidates, corrections = self._candidates(present, random)
        input_ids, targets = np.zeros(is_real.shape, int), np.full(is_real.shape, IGNORED_LABEL)
        input_ids[is_real], targets[is_real] = tokens, places
        arrays = {
            "input_ids": input_ids,
            "lengths": lengths,
            "targets": targets,
            "candidates": candidates,
            "corrections": corrections,
        }
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return tensors | {"sentences": int((lengths > 0).sum())}

    def length_limit(self, batch: int) -> int:
        """It rises steadily over the share `short_first` of the run, and is then a whole row."""
        first, last = self.options.first_length_limit, self.options.last_length_limit
        rising_batches = self.options.short_first * self.count
        if batch >= rising_batches:
            return self.row_length
        limit = round(first + (last - first) * batch / rising_batches)
        return min(max(limit, self.sentences.shortest), self.row_length)

    def _fill_rows(self, limit: int, random: np.random.Generator) -> np.ndarray:
        """`(rows, slots)` lengths. Each is drawn from those that still fit, so rows end up full."""
        lengths = np.zeros((self.rows, max(self.row_length // _TOKENS_PER_SLOT, 1)), int)
        for slot in range(lengths.shape[1]):
            room = self.row_length - lengths.sum(1)
            lengths[:, slot] = self.sentences.draw_lengths(room.clip(max=limit), random)
        return lengths

    def _candidates(
        self, present: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The softmax's tokens, which start with those `present`, and what to add to each logit."""
        vocabulary = self.config.vocab_size
        wanted = self.rows * self.row_length + (self.config.num_sampled_tokens or vocabulary)
        absent = np.delete(np.arange(vocabulary), present)
        drawn = random.choice(absent, min(wanted, vocabulary) - len(present), replace=False)
        corrections = np.zeros(len(present) + len(drawn), np.float32)
        corrections[len(present) :] = sampling_correction(len(absent), len(drawn))
        return np.concatenate([present, drawn]), corrections
