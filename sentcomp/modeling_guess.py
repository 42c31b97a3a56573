"""Beam search for a text that a vector's signs make likely, and whose own vector is near."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache

from .configuration import SentCompConfig
from .modeling_causal_decoder import CausalDecoder, Context

_BEAMS = 3
_TRIED = 12  # at each step, the likeliest ways to go on, which the encoder then reads
_NATS_PER_COSINE = 60.0  # how much likelihood a text may give up to come nearer
_LONGEST_GUESS = 64  # symbols


class Guess(NamedTuple):
    """A text without its leading symbol, and with its end symbol."""

    symbols: list[int]
    forms: list[int]
    cosine: float  # of its own vector with the one that it guesses at


def beam_search(
    decoder: CausalDecoder,
    config: SentCompConfig,
    signs: Tensor,
    nearness: Callable[[Tensor], Tensor],
    length: int | None,
) -> Guess:
    """The best text that it finds for one vector, made of tokens alone.

    Args:
        decoder: it proposes each next token.
        config: the model's.
        signs: the vector's.
        nearness: gives the vector's cosine with each of `(texts, tokens)` ids.
        length: if given, the text has this many tokens, with the two special ones.
    """
    (first, end), table = config.end_ids, decoder.symbol_table.weight
    context = decoder.context(signs[None], table)
    most = length - 1 if length else min(_LONGEST_GUESS, config.max_position_embeddings - 1)
    symbols = torch.full((1, 1), end, device=signs.device)  # it also leads a text
    forms, scores = torch.zeros_like(symbols), signs.new_zeros(1, dtype=torch.float32)
    cosines, cache, finished = torch.zeros_like(scores), DynamicCache(), []
    for step in range(1, most + 1):
        slots = decoder.slot_of[symbols].long()
        beams = Context(*(part.expand(len(symbols), *part.shape[1:]) for part in context))
        queries, form_states = decoder.read(beams, table[slots], forms, cache)
        totals = decoder.log_probabilities(beams, queries)[:, 0, : config.vocab_size]
        totals = totals + scores[:, None]
        ending = totals[:, end].clone()
        totals[:, [config.pad_token_id, first, end]] = -math.inf
        _forbid_repeats(totals, symbols)
        scores, best = totals.flatten().topk(min(_TRIED, config.vocab_size // 2))

        # A beam ends where that is as likely as the least of the ways to go on.
        may_end = step == most or (step > 1 and not length)
        for beam in ((ending >= scores[-1]) | (step == most)).nonzero()[:, 0] if may_end else ():
            text, text_forms = symbols[beam, 1:].tolist(), forms[beam, 1:].tolist()
            finished.append(Guess([*text, end], [*text_forms, 0], float(cosines[beam])))
        if len(finished) >= 2 * _BEAMS:
            break

        parents, chosen = best // config.vocab_size, best % config.vocab_size
        texts = F.pad(torch.cat([symbols[parents, 1:], chosen[:, None]], 1), (1, 1), value=end)
        texts[:, 0] = first
        cosines = nearness(texts)
        kept = (scores + _NATS_PER_COSINE * cosines).argsort(descending=True)[:_BEAMS]
        parents, chosen, scores, cosines = (x[kept] for x in (parents, chosen, scores, cosines))

        chosen_slots = decoder.slot_of[chosen].long()
        form_logits = decoder.form_logits(
            form_states[parents, 0], table[chosen_slots], chosen_slots
        )
        form_scores, chosen_forms = form_logits.log_softmax(-1).max(-1)
        scores = scores + form_scores
        symbols = torch.cat([symbols[parents], chosen[:, None]], 1)
        forms = torch.cat([forms[parents], chosen_forms[:, None]], 1)
        cache.reorder_cache(parents)
    return max(finished, key=lambda guess: guess.cosine)


def _forbid_repeats(totals: Tensor, symbols: Tensor) -> None:
    """Rule out each token that would repeat a pair, for a small model soon goes in circles."""
    beams, places = (symbols[:, :-1] == symbols[:, -1:]).nonzero(as_tuple=True)
    totals[beams, symbols[beams, places + 1]] = -math.inf
