"""The causal design's decoder: it predicts a text's symbols from the signs of its vector.

A symbol is a token or a byte, and its form is its capitals and the white space before it. Each
symbol has a slot in the decoder's table. The first slots hold the common symbols, and the rest
are in blocks of like ones. One softmax picks a common symbol or a block, a second picks inside
the block, and a third picks the form. So no step scores the whole vocabulary.
"""

import copy
import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache

from .configuration import SentCompConfig
from .modeling_layers import LayerStack

BYTE_SYMBOLS = 256  # they follow the vocabulary, and spell what it cannot
FORMS = 12  # four kinds of white space, times lower, Title and UPPER case
ROW_SCALE = 1 / 16  # rows are near unit RMS, and this brings products with them to logits
TOTAL_SCALE = 1 / 4  # brings the sum of a sentence's rows near unit RMS
_FORM_WIDTH = 64


class Context(NamedTuple):
    """What the decoder works out from the signs, once for each text."""

    given: Tensor  # (batch, 1): 1 where there are signs, and 0 where there are none
    offset: Tensor  # (batch, width), added to the input at every position
    first_prior: Tensor  # (batch, common + blocks), added to the first softmax's logits
    block_prior: Tensor  # (batch, blocks, block size), added to the second's


class CausalDecoder(nn.Module):
    """Signs are ±1, or all 0 for a text that is coded without its vector."""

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
