"""Grouping lists of token ids into padded batches."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

_TOKENS_PER_BATCH = 4096  # measured: larger batches fall out of a CPU's cache


def pad(
    sentences: Sequence[Sequence[int]], pad_id: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """`(batch, longest)` ids and their mask, which is true at real tokens."""
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    mask = np.arange(lengths.max()) < lengths[:, None]
    input_ids = np.full(mask.shape, pad_id or 0, np.int64)
    input_ids[mask] = np.fromiter(itertools.chain.from_iterable(sentences), np.int64, lengths.sum())
    return torch.from_numpy(input_ids), torch.from_numpy(mask)


def length_batches(lengths: np.ndarray, tokens: int = _TOKENS_PER_BATCH) -> Iterator[np.ndarray]:
    """Indices in batches of like length, each of about `tokens` with its padding."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        size = max(1, tokens // int(lengths[order[0]]))
        yield order[:size]
        order = order[size:]
