"""The causal design: a vector of meaning alone, and a decoder that predicts text from its signs.

The vector is too small to hold the text. An entropy coder stores what the decoder gets wrong.
In order, this file has the encoder, the decoder, the search for a best guess, and the design.
"""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache, DynamicCache

from .configuration import SentCompConfig
from .modeling_design import Decoding, Design, Reconstruction
from .modeling_layers import LayerStack, length_mask, matrices, quantize_rows, unit_rms

BYTE_SYMBOLS = 256  # they follow the vocabulary, and spell what it cannot
FORMS = 12  # four kinds of white space, times lower, Title and UPPER case
ROW_SCALE = 1 / 16  # rows are near unit RMS, and this brings products with them to logits
TOTAL_SCALE = 1 / 4  # brings the sum of a sentence's rows near unit RMS
_FORM_WIDTH = 64

_BEAMS = 3
_TRIED = 12  # at each step, the likeliest ways to go on, which the encoder then reads
_NATS_PER_COSINE = 60.0  # how much likelihood a text may give up to come nearer
_LONGEST_GUESS = 64  # symbols


def signs_of(vectors: Tensor) -> Tensor:
    """1 where a number is above zero, and -1 elsewhere."""
    return torch.where(vectors > 0, 1, -1).to(vectors.dtype)


class MeaningEncoder(nn.Module):
    """A small BERT. Its leading token, projected, is the vector."""

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        width = config.encoder_width
        self.token_table = nn.Embedding(config.vocab_size, width)
        self.position_table = nn.Embedding(config.max_position_embeddings, width)
        self.norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.stack = LayerStack(config, width, config.num_hidden_layers)
        self.projection = nn.Linear(width, config.hidden_size)

    def pool(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """The `(batch, width)` leading tokens."""
        hidden = self.token_table(input_ids) + self.position_table.weight[: input_ids.shape[1]]
        return self.stack.leading_token(self.norm(hidden), mask)

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """The `(batch, hidden_size)` vectors, at unit RMS."""
        vectors = self.projection(self.pool(input_ids, mask))
        return unit_rms(vectors.to(self.projection.weight.dtype))


class Context(NamedTuple):
    """What the decoder works out from the signs, once for each text."""

    given: Tensor  # (batch, 1): 1 where there are signs, and 0 where there are none
    offset: Tensor  # (batch, width), added to the input at every position
    first_prior: Tensor  # (batch, common + blocks), added to the first softmax's logits
    block_prior: Tensor  # (batch, blocks, block size), added to the second's


class CausalDecoder(nn.Module):
    """Predicts a text's symbols from the signs of its vector.

    A symbol is a token or a byte, and its form is its capitals and the white space before it. Each
    symbol has a slot in the decoder's table. The first slots hold the common symbols, and the rest
    are in blocks of like ones. One softmax picks a common symbol or a block, a second picks inside
    the block, and a third picks the form. So no step scores the whole vocabulary.

    Signs are ±1, or all 0 for a text that is coded without its vector.
    """

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        layer_config = copy.copy(config)
        layer_config.hidden_act = "relu"  # unlike GELU, it is the same on every processor
        layer_config.num_attention_heads = config.decoder_heads
        layer_config.intermediate_size = inner = config.decoder_inner_size
        self.width, self.row_size = width, row_size = config.decoder_width, config.row_size
        self.common, self.block_size = config.num_common_tokens, config.token_block_size
        symbols = config.vocab_size + BYTE_SYMBOLS
        self.blocks = math.ceil((symbols - self.common) / self.block_size)
        slots = self.common + self.blocks * self.block_size

        self.slot_of = nn.Buffer(torch.arange(symbols, dtype=torch.int32))
        self.symbol_table = nn.Embedding(slots, row_size)
        self.block_table = nn.Embedding(self.blocks, row_size)
        self.symbol_bias = nn.Parameter(torch.zeros(slots))
        self.given_bias = nn.Parameter(torch.zeros(slots))
        self.form_bias = nn.Embedding(slots, FORMS)
        self.form_table = nn.Embedding(FORMS, width)
        self.position_table = nn.Embedding(config.max_position_embeddings, width)
        self.signs_linear = nn.Linear(config.hidden_size, row_size + width, bias=False)
        self.signs_up = nn.Linear(config.hidden_size, inner, bias=False)
        self.signs_down = nn.Linear(inner, row_size + width, bias=False)
        self.row_projection = nn.Linear(row_size, width)
        self.total_projection = nn.Linear(row_size, width + row_size, bias=False)
        self.stack = LayerStack(layer_config, width, config.decoder_depth)
        self.output = nn.Linear(width, row_size + _FORM_WIDTH)
        self.form_projection = nn.Linear(row_size, _FORM_WIDTH, bias=False)
        self.form_output = nn.Linear(_FORM_WIDTH, FORMS, bias=False)
        for number, layer in enumerate(self.stack.in_order):
            layer.attention.self.layer_idx = number  # its place in a cache

    def start(self) -> None:
        """Set the weights that do not start as in BERT."""
        self.symbol_table.weight.normal_()
        self.row_projection.weight.normal_(std=self.row_size**-0.5)
        for layer in (self.signs_down, self.total_projection, self.form_output, self.form_bias):
            layer.weight.zero_()

    def context(self, signs: Tensor, table: Tensor) -> Context:
        """The signs favour the symbols whose rows in `table` agree with them."""
        given = signs[:, :1].abs()
        features = self.signs_linear(signs) + self.signs_down(F.relu(self.signs_up(signs)))
        topic, offset = features.split([self.row_size, self.width], -1)
        prior = F.linear(topic * ROW_SCALE, table).float()
        prior = prior + torch.addcmul(self.symbol_bias, given, self.given_bias)
        common, rare = self._common_and_blocks(prior, dim=1)
        return Context(given, offset, torch.cat([common, rare.logsumexp(-1)], -1), rare)

    def read(
        self, context: Context, rows: Tensor, forms: Tensor, cache: Cache | None = None
    ) -> tuple[Tensor, Tensor]:
        """For each symbol so far, a query for the next symbol and a state for that one's form.

        `rows` are `(batch, length, row size)`. Positions that `cache` holds get no result.
        """
        done, length = cache.get_seq_length() if cache else 0, rows.shape[1]
        # Beside the signs, the sum of the rows so far tells what is still to be said.
        totals = rows.float().cumsum(1)[:, done:] * (context.given[:, None] * TOTAL_SCALE)
        from_totals = self.total_projection(totals.to(rows.dtype))
        to_input, to_query = from_totals.split([self.width, self.row_size], -1)
        hidden = self.row_projection(rows[:, done:]) + to_input + context.offset[:, None]
        hidden = hidden + self.form_table(forms[:, done:]) + self.position_table.weight[done:length]
        future = hidden.new_full((1, 1, length - done, length), -math.inf).triu(done + 1)
        for layer in self.stack.layers:
            hidden = layer(hidden, future, cache=cache)
        queries, form_states = self.output(hidden).split([self.row_size, _FORM_WIDTH], -1)
        return (queries + to_query) * ROW_SCALE, form_states

    def form_logits(self, form_states: Tensor, rows: Tensor, slots: Tensor) -> Tensor:
        """Logits for the forms of the symbols in `slots`, whose rows are `rows`."""
        mixed = F.relu(form_states + self.form_projection(rows))
        return self.form_output(mixed).float() + self.form_bias(slots)

    def log_probabilities(self, context: Context, queries: Tensor) -> Tensor:
        """`(batch, length, symbols)`: both softmaxes in full, in order of symbol and not slot."""
        common_rows, block_rows = self._common_and_blocks(self.symbol_table.weight, dim=0)
        first = self._first_logits(context, queries, common_rows).log_softmax(-1)
        # Measured: for the few queries of a beam search, this is four times as fast as F.linear.
        products = block_rows @ queries.flatten(0, 1).T.expand(self.blocks, -1, -1)
        inside = products.permute(2, 0, 1).unflatten(0, queries.shape[:2])
        inside = inside + context.block_prior[:, None]
        rare = inside.log_softmax(-1) + first[..., self.common :, None]
        by_slot = torch.cat([first[..., : self.common], rare.flatten(2)], -1)
        return by_slot.index_select(-1, self.slot_of)

    def forward(self, signs: Tensor, symbols: Tensor, forms: Tensor, mask: Tensor) -> Tensor:
        """`(batch, length - 1)` nats for each symbol after the first, its form included."""
        table = self.symbol_table.weight
        if torch.is_autocast_enabled(table.device.type):  # cast once, for its four uses
            table = table.to(torch.get_autocast_dtype(table.device.type))
        common_rows, block_rows = self._common_and_blocks(table, dim=0)
        slots = self.slot_of[symbols].long()
        rows = F.embedding(slots, table)
        context = self.context(signs, table)
        queries, form_states = self.read(context, rows[:, :-1], forms[:, :-1])

        slots, forms, mask = slots[:, 1:], forms[:, 1:], mask[:, 1:]
        blocks = (slots - self.common) // self.block_size  # negative for a common symbol
        first_choices = torch.where(blocks < 0, slots, self.common + blocks)
        nats = _nats(self._first_logits(context, queries, common_rows), first_choices)
        nats = nats + _nats(self.form_logits(form_states, rows[:, 1:], slots), forms)

        text, place = ((blocks >= 0) & mask).nonzero(as_tuple=True)
        blocks = blocks[text, place]
        logits = _block_products(queries[text, place], block_rows, blocks)
        inside = (slots[text, place] - self.common) % self.block_size
        rare_nats = _nats(logits + context.block_prior[text, blocks], inside)
        return nats.index_put((text, place), rare_nats, accumulate=True) * mask

    def _common_and_blocks(self, by_slot: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        common, rare = by_slot.split([self.common, self.blocks * self.block_size], dim)
        return common, rare.unflatten(dim, (self.blocks, self.block_size))

    def _first_logits(self, context: Context, queries: Tensor, common_rows: Tensor) -> Tensor:
        rows = torch.cat([common_rows, self.block_table.weight.to(common_rows.dtype)])
        return F.linear(queries, rows) + context.first_prior[:, None]


def _nats(logits: Tensor, choices: Tensor) -> Tensor:
    flat = F.cross_entropy(logits.flatten(0, -2).float(), choices.flatten(), reduction="none")
    return flat.view(choices.shape)


def _block_products(queries: Tensor, block_rows: Tensor, blocks: Tensor) -> Tensor:
    """`(queries, block size)`: each query against its own block's rows, in one batched product."""
    counts = blocks.bincount(minlength=len(block_rows))
    order = blocks.argsort(stable=True)
    starts = counts.cumsum(0) - counts
    places = torch.empty_like(blocks)  # each query's number among those of its block
    places[order] = torch.arange(len(blocks), device=blocks.device) - starts[blocks[order]]
    grouped = queries.new_zeros(len(block_rows), int(counts.max()), queries.shape[1])
    return (block_rows @ grouped.index_put((blocks, places), queries).mT)[blocks, :, places]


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


@torch.no_grad()
def round_for_storage(module: nn.Module) -> None:
    """Round each matrix to int8 and every other weight to float16, keeping their type."""
    for weight in module.parameters():
        if weight.ndim == 2:
            numbers, scales = quantize_rows(weight)
            weight.copy_(numbers * scales[:, None])
        else:
            weight.copy_(weight.half())


class CausalAutoencoder(Design):
    """The design of sentcomp-base. Its two sides are trained apart, and stored as int8."""

    encodes_any_length = True
    row_scales: Tensor
    _was_saved_in_half = False

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__(config)
        self.encoder = MeaningEncoder(config)
        self.decoder = CausalDecoder(config)
        # In a file of int8 matrices, the scale of each of their rows. In memory, ones.
        self.row_scales = nn.Buffer(torch.ones(sum(map(len, matrices(self).values()))))

    @property
    def token_table(self) -> nn.Embedding:  # type: ignore[override]
        return self.encoder.token_table

    def start(self) -> None:
        self.encoder.stack.start_as_pass_through(average=True)
        self.decoder.start()

    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """A long text's vector is the mean of its windows', each weighted by its tokens."""
        config = self.config
        if input_ids.shape[1] <= config.max_position_embeddings:
            return self.encoder(input_ids, mask)
        first, last = config.end_ids
        room, counts = config.max_position_embeddings - 2, mask.sum(1) - 2
        totals = self.row_scales.new_zeros(len(input_ids), config.hidden_size)
        for start in range(0, input_ids.shape[1] - 2, room):
            rows = ((counts > start) | (start == 0)).nonzero()[:, 0]
            sizes = (counts[rows] - start).clamp(0, room)
            window = input_ids[rows, start : start + room + 2]  # a copy, with a token at each end
            window[:, 0] = first
            window[torch.arange(len(rows), device=rows.device), sizes + 1] = last
            if len(rows):
                vectors = self.encoder(window, length_mask(sizes + 2, window.shape[1]))
                totals = totals.index_add(0, rows, vectors * sizes.clamp(min=1)[:, None])
        return unit_rms(totals)

    def reconstruct(
        self, vectors: Tensor, input_ids: Tensor, mask: Tensor, labels: Tensor | None
    ) -> Reconstruction:
        """A token's logits come from the signs and the earlier tokens, in their usual forms."""
        config, decoder = self.config, self.decoder
        symbols = F.pad(input_ids[:, 1:-1], (1, 0), value=config.eos_token_id)
        slots = decoder.slot_of[symbols].long()
        forms = F.pad(decoder.form_bias(slots[:, 1:]).argmax(-1), (1, 0))
        context = decoder.context(signs_of(vectors), decoder.symbol_table.weight)
        queries, _ = decoder.read(context, decoder.symbol_table(slots), forms)
        later = decoder.log_probabilities(context, queries)[..., : config.vocab_size]
        leading = torch.full_like(later[:, :1], -1e4)
        leading[..., config.bos_token_id] = 0
        logits = torch.cat([leading, later], 1)[:, : mask.shape[1]]
        if labels is None:
            return Reconstruction(None, logits)
        return Reconstruction(F.cross_entropy(logits[mask], labels[mask], reduction="sum"), logits)

    def guess(self, vector: Tensor, length: int | None = None) -> Guess:
        """A text that the vector's signs make likely, and whose own vector is near."""

        def nearness(token_ids: Tensor) -> Tensor:
            vectors = self.encode(token_ids, torch.ones_like(token_ids, dtype=torch.bool))
            return F.cosine_similarity(vectors, vector[None]).float()

        return beam_search(self.decoder, self.config, signs_of(vector), nearness, length)

    def decode(self, vectors: Tensor, lengths: Tensor | None) -> Decoding:
        """Best guesses. They are never sure, so their margins are zero."""
        wanted = [None] * len(vectors) if lengths is None else lengths.clamp(min=2).tolist()
        guesses = [self.guess(*pair) for pair in zip(vectors, wanted, strict=True)]
        rows = [torch.tensor([self.config.bos_token_id, *guess.symbols]) for guess in guesses]
        token_ids = nn.utils.rnn.pad_sequence(rows, True, self.config.pad_token_id)
        lengths = torch.tensor([len(row) for row in rows], device=vectors.device)
        return Decoding(token_ids.to(vectors.device), lengths, vectors.new_zeros(len(vectors)))

    def round_for_storage(self) -> None:
        round_for_storage(self)

    def stored_weights(self) -> dict[str, Tensor]:
        """With int8 matrices, if that loses nothing."""
        weights, row_scales = self.state_dict(), []
        for name, matrix in matrices(self).items():
            weights[name], scales = quantize_rows(matrix)
            restored = weights[name] * scales[:, None]
            # A fingerprint also sees the sign of a zero, which int8 would lose.
            if not torch.equal(restored, matrix) or (restored.signbit() != matrix.signbit()).any():
                return self.state_dict()
            row_scales.append(scales)
        return weights | {"row_scales": torch.cat(row_scales)}

    def finish_loading(self) -> None:
        weights = matrices(self).values()
        scales = self.row_scales.split([len(matrix) for matrix in weights])
        for matrix, own_scales in zip(weights, scales, strict=True):
            matrix.mul_(own_scales[:, None].to(matrix.device))
        self.row_scales.fill_(1)
        self._was_saved_in_half = self.row_scales.element_size() > 2 and self._fits_half()

    def was_rounded(self) -> bool:
        """Whether the decoder has been through half precision since it was saved.

        Its records are then no longer those of the saved model, even if it is in float32 again.
        """
        return self._fits_half() and not self._was_saved_in_half

    def _fits_half(self) -> bool:
        weights = matrices(self.decoder).values()
        return any(
            all(torch.equal(matrix.to(half).to(matrix.dtype), matrix) for matrix in weights)
            for half in (torch.bfloat16, torch.float16)
        )
