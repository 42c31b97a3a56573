"""Decoding in any order, after XLNet (Yang et al., 2019).

In training the decoder is shown a random part of the sentence, and predicts the rest. In decoding
it is shown the tokens that it was surest of, and predicts the rest again.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration import SentCompConfig

_SHARE_SHOWN_NOTHING = 0.25  # of training sentences, because every first pass is like that


class Revealed(NamedTuple):
    """What a decoder is shown."""

    token_ids: Tensor  # (batch, length); any valid id outside `where`
    where: Tensor  # (batch, length), true at the tokens that it may see


class RevealedTokens(nn.Module):
    """What the revealed tokens add to the decoder's input, each at its own position."""

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        self.revealed_table = nn.Embedding(config.vocab_size, config.context_size)
        self.projection = nn.Linear(config.context_size, config.decoder_width)

    def forward(self, revealed: Revealed) -> Tensor:
        """`(batch, length, width)`, and zero at the other positions."""
        rows = self.projection(self.revealed_table(revealed.token_ids))
        return rows * revealed.where[..., None]


def reveal_at_random(token_ids: Tensor, allowed: Tensor) -> Revealed:
    """The start of a random order of each sentence's `allowed` tokens, cut at a random point."""
    draws = torch.rand(len(allowed), 1, device=allowed.device)
    shares = (draws - _SHARE_SHOWN_NOTHING) / (1 - _SHARE_SHOWN_NOTHING)
    where = allowed & (torch.rand(allowed.shape, device=allowed.device) < shares)
    return Revealed(token_ids * where, where)


def least_sure(leads: Tensor, candidates: Tensor, counts: Tensor) -> Tensor:
    """`(batch, length)`: true at the `counts` of each row's candidates that lead by the least."""
    order = leads.masked_fill(~candidates, math.inf).argsort(dim=1, stable=True)
    return candidates & (order.argsort(dim=1) < counts[:, None])
