"""Beam search for the texts that a vector's signs make likely."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from .configuration import SentCompConfig
from .modeling_causal_decoder import CausalDecoder, Context

BEAMS = 8
_LONGEST_GUESS = 64  # symbols


class Guess(NamedTuple):
    """A text without its leading symbol, and with its end symbol."""

    symbols: list[int]
    forms: list[int]
    log_probability: float


def beam_search(
    decoder: CausalDecoder, config: SentCompConfig, signs: Tensor, length: int | None
) -> list[Guess]:
    """Likely texts for one vector's signs, made of tokens alone.

    With a `length`, which counts the two special tokens, every text has that length.
    """
    (first, end), table = config.end_ids, decoder.symbol_table.weight
    context = decoder.context(signs[None], table)
    most = length - 1 if length else min(_LONGEST_GUESS, config.max_position_embeddings - 1)
    symbols = torch.full((1, 1), end, device=signs.device)  # it also leads a text
    forms, scores = torch.zeros_like(symbols), signs.new_zeros(1, dtype=torch.float32)
    cache, finished = DynamicCache(), []
    for step in range(1, most + 1):
        slots = decoder.slot_of[symbols].long()
        beams = Context(*(part.expand(len(symbols), *part.shape[1:]) for part in context))
        queries, form_states = decoder.read(beams, table[slots], forms, cache)
        totals = decoder.log_probabilities(beams, queries)[:, 0, : config.vocab_size]
        totals = totals + scores[:, None]
        ending = totals[:, end].clone()
        totals[:, [config.pad_token_id, first, end]] = -math.inf
        _forbid_repeats(totals, symbols)
        scores, best = totals.flatten().topk(BEAMS)

        # A beam ends where that is as likely as the least of the ways to go on.
        may_end = step == most or (step > 1 and not length)
        for beam in ((ending >= scores[-1]) | (step == most)).nonzero()[:, 0] if may_end else ():
            text, text_forms = symbols[beam, 1:].tolist(), forms[beam, 1:].tolist()
            finished.append(Guess([*text, end], [*text_forms, 0], float(ending[beam])))
        if len(finished) >= 2 * BEAMS:
            break

        parents, chosen = best // config.vocab_size, best % config.vocab_size
        chosen_slots = decoder.slot_of[chosen].long()
        form_logits = decoder.form_logits(
            form_states[parents, 0], table[chosen_slots], chosen_slots
        )
        form_scores, chosen_forms = form_logits.log_softmax(-1).max(-1)
        scores = scores + form_scores
        symbols = torch.cat([symbols[parents], chosen[:, None]], 1)
        forms = torch.cat([forms[parents], chosen_forms[:, None]], 1)
        cache.reorder_cache(parents)
    return finished


def _forbid_repeats(totals: Tensor, symbols: Tensor) -> None:
    """Rule out each token that would repeat a pair, for a small model soon goes in circles."""
    beams, places = (symbols[:, :-1] == symbols[:, -1:]).nonzero(as_tuple=True)
    totals[beams, symbols[beams, places + 1]] = -math.inf
