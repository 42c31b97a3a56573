"""The causal decoder again, in arithmetic that is the same on every processor.

It follows `modeling_causal_decoder.py`. Records depend on the order of its operations, down to
which two numbers are added first, so none may ever be rearranged.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers.models.bert.modeling_bert import BertLayer

from ..modeling_causal_decoder import ROW_SCALE, TOTAL_SCALE, CausalDecoder
from ..modeling_int8 import LEVELS
from .arithmetic import (
    Matrix,
    Norm,
    Quantized,
    for_product,
    frequencies,
    linear,
    log_sum_exp,
    on_cpu,
    quantize,
    shares,
)

_LOGITS_AT_ONCE = 2**18  # so that they stay in a CPU's cache
_LEAST_CAPACITY = 32  # positions of keys and values


class _Memory:
    """A layer's keys and values so far, `(2, texts, heads, positions, head size)`."""

    def __init__(self) -> None:
        self._parts: list[Tensor] = []  # numbers and scales, with room to spare
        self._length = 0

    def extend(self, new: Quantized) -> Quantized:
        """Add positions, and return them all."""
        texts, start = new.numbers.shape[1], self._length
        self._length = end = start + new.numbers.shape[3]
        if not start:
            self._parts = list(new)
            return new
        for number, (part, addition) in enumerate(zip(self._parts, new, strict=True)):
            if end > part.shape[3]:
                capacity = max(2 * end, _LEAST_CAPACITY)
                grown = part.new_empty(2, texts, part.shape[2], capacity, part.shape[4])
                grown[:, :, :, :start] = part[:, :texts, :, :start]
                self._parts[number] = part = grown
            part[:, :texts, :, start:end] = addition
        return Quantized(*(part[:, :texts, :, :end] for part in self._parts))

    def move(self, sources: Tensor, targets: Tensor) -> None:
        for part in self._parts:
            part[:, targets, :, : self._length] = part[:, sources, :, : self._length]


class _Layer:
    def __init__(self, layer: BertLayer, most_positions: int) -> None:
        attention, self._most_positions = layer.attention.self, most_positions
        self._by_head = (attention.num_attention_heads, attention.attention_head_size)
        self._project = linear(attention.query, attention.key, attention.value)
        self._merge = linear(layer.attention.output.dense)
        self._first_norm = Norm(layer.attention.output.LayerNorm)
        self._up, self._down = linear(layer.intermediate.dense), linear(layer.output.dense)
        self._second_norm = Norm(layer.output.LayerNorm)

    def __call__(self, hidden: Tensor, memory: _Memory) -> Tensor:
        """`(texts, new positions, width)` in and out."""
        projected = self._project(hidden).unflatten(2, (3, *self._by_head)).permute(2, 0, 3, 1, 4)
        query = for_product(projected[0] * (1 / math.sqrt(self._by_head[1])))
        (keys, values), scales = memory.extend(quantize(projected[1:], LEVELS))
        key_scales, value_scales = scales.mT

        scores = (query.numbers @ keys.mT).mul_(key_scales).mul_(query.scales)
        new, length = scores.shape[2:]
        future = torch.from_numpy(~np.tri(new, length, length - new, dtype=bool))
        counts = frequencies(scores.masked_fill_(future, -math.inf)).masked_fill_(future, 0)
        weights = for_product(shares(counts).mul_(value_scales), self._most_positions)
        mixed = (weights.numbers @ values).mul_(weights.scales).transpose(1, 2).flatten(2)

        hidden = self._first_norm(self._merge(mixed).add_(hidden))
        return self._second_norm(self._down(self._up(hidden).relu_()).add_(hidden))


class Context(NamedTuple):
    """What the signs give. Each tensor is `(texts, 1, ...)`."""

    topic: Tensor  # added to a query that meets the symbols' rows
    offset: Tensor  # added to the input
    block_prior: Tensor  # added to each block's logit
    totals: Tensor | None  # with signs, the sum of each text's rows so far

    def select(self, texts: np.ndarray) -> "Context":
        topic, offset, block_prior, totals = self
        own_totals = None if totals is None else totals[texts]
        return Context(topic[texts], offset[texts], block_prior[texts], own_totals)


class Predictor:
    """A decoder's weights, ready for `Prediction`."""

    def __init__(self, decoder: CausalDecoder) -> None:
        self.common, self.blocks = decoder.common, decoder.blocks
        self.block_size, self.row_size = decoder.block_size, decoder.row_size
        self.limit = decoder.position_table.num_embeddings
        self.slot_of = decoder.slot_of.cpu().numpy().astype(np.int64)
        self.symbols = Matrix(decoder.symbol_table.weight)
        self.block_table = Matrix(decoder.block_table.weight)
        self.form_table = Matrix(decoder.form_table.weight)
        self.form_bias = Matrix(decoder.form_bias.weight)
        self.positions = Matrix(decoder.position_table.weight)
        self.bias_without_signs = on_cpu(decoder.symbol_bias)
        self.bias_with_signs = self.bias_without_signs + on_cpu(decoder.given_bias)
        self.signs_linear = linear(decoder.signs_linear)
        self.signs_up, self.signs_down = linear(decoder.signs_up), linear(decoder.signs_down)
        self.row_projection = linear(decoder.row_projection)
        self.total_projection = linear(decoder.total_projection)
        self.layers = [_Layer(layer, self.limit) for layer in decoder.stack.layers]
        self.output = linear(decoder.output)
        self.form_projection = linear(decoder.form_projection)
        self.form_output = linear(decoder.form_output)
        no_signs = self.bias_without_signs.new_zeros(1, decoder.signs_up.in_features)
        self._without_signs = self._context(no_signs, self.bias_without_signs)

    def block_slots(self, block: int, count: int = 1) -> slice:
        """The slots of `count` blocks in a row."""
        first = self.common + block * self.block_size
        return slice(first, first + count * self.block_size)

    def context(self, count: int, signs: np.ndarray | None) -> Context:
        """`signs` are `(count, hidden_size)` of ±1, or `None` if none of the texts has any."""
        if signs is None:
            return self._without_signs.select(np.zeros(count, np.int64))
        context = self._context(torch.from_numpy(signs), self.bias_with_signs)
        return context._replace(totals=torch.zeros_like(context.topic, dtype=torch.float64))

    def _context(self, signs: Tensor, bias: Tensor) -> Context:
        features = self.signs_linear(signs) + self.signs_down(self.signs_up(signs).relu_())
        topic, offset = features[:, : self.row_size] * ROW_SCALE, features[:, self.row_size :]
        query, priors = for_product(topic), []
        blocks_at_once = math.ceil(_LOGITS_AT_ONCE / (len(signs) * self.block_size))
        for block in range(0, self.blocks, blocks_at_once):
            slots = self.block_slots(block, blocks_at_once)
            logits = self.symbols.times(query, slots).add_(bias[slots])
            priors.append(log_sum_exp(logits.unflatten(1, (-1, self.block_size))))
        return Context(topic[:, None], offset[:, None], torch.cat(priors, 1)[:, None], None)


class Prediction:
    """A batch of texts, part of the way through. Its methods give frequencies for each choice.

    Those depend on a text's signs and earlier symbols alone: not on the other texts, nor on how
    many symbols are read at once. So a writer reads them all, and a reader one at a time.
    """

    def __init__(self, model: Predictor, context: Context) -> None:
        self._model, self._context = model, context
        self._bias = model.bias_without_signs if context.totals is None else model.bias_with_signs
        self._memories = [_Memory() for _ in model.layers]
        self._position = 0

    def next_symbols(self, slots: np.ndarray, forms: np.ndarray) -> Tensor:
        """Read `(texts, new)` symbols, and predict the one after each: common, or else its block.

        The result has a row for each symbol that was read, text by text.
        """
        model, context, start = self._model, self._context, self._position
        self._position += slots.shape[1]
        rows = model.symbols[torch.from_numpy(slots)]
        hidden = model.row_projection(rows).add_(context.offset)
        hidden += model.form_table[torch.from_numpy(forms)]
        hidden += model.positions[start : self._position]
        to_query: Tensor | float = 0.0
        if context.totals is not None:
            # Exact, for a row's numbers are multiples of 2^-24.
            totals = context.totals + rows.cumsum(1, dtype=torch.float64)
            self._context = context._replace(totals=totals[:, -1:])
            from_totals = model.total_projection(totals.float().mul_(TOTAL_SCALE))
            hidden += from_totals[..., : -model.row_size]
            to_query = from_totals[..., -model.row_size :]
        for layer, memory in zip(model.layers, self._memories, strict=True):
            hidden = layer(hidden, memory)

        output = model.output(hidden)
        query = (output[..., : model.row_size] + to_query).mul_(ROW_SCALE)
        self._form_states = output[..., model.row_size :].flatten(0, 1)
        self._query = for_product((query + context.topic).flatten(0, 1))
        common = model.symbols.times(self._query, slice(model.common))
        blocks = model.block_table(query).add_(context.block_prior).flatten(0, 1)
        return frequencies(torch.cat([common.add_(self._bias[: model.common]), blocks], 1))

    def inside_blocks(self, rows: np.ndarray, blocks: np.ndarray) -> Tensor:
        """For these `rows` of the last result, which chose `blocks`, predict the symbol inside."""
        model, table = self._model, self._model.symbols
        numbers, (queries, query_scales) = table.numbers.numpy(), self._query
        own_rows = (numbers[model.block_slots(block)] for block in blocks.tolist())
        products = torch.from_numpy(np.array(list(map(np.vecdot, own_rows, queries.numpy()[rows]))))
        slots = model.common + blocks[:, None] * model.block_size + np.arange(model.block_size)
        logits = products * table.scales[slots] * query_scales[rows] + self._bias[slots]
        return frequencies(logits)

    def forms(self, slots: np.ndarray) -> Tensor:
        """Given the symbol that each row of the last result chose, predict its form."""
        model, chosen = self._model, torch.from_numpy(slots)
        mixed = model.form_projection(model.symbols[chosen]).add_(self._form_states).relu_()
        return frequencies(model.form_output(mixed).add_(model.form_bias[chosen]))

    def keep(self, going_on: np.ndarray) -> np.ndarray:
        """Drop the texts where `going_on` is false. Returns the old place of each that is left."""
        count = np.count_nonzero(going_on)
        order = np.arange(count)
        if count < len(going_on):
            # The last texts fill the gaps, which copies far less than closing them up would.
            gaps = np.flatnonzero(~going_on[:count])
            order[gaps] = count + np.flatnonzero(going_on[count:])
            for memory in self._memories:
                memory.move(torch.from_numpy(order[gaps]), torch.from_numpy(gaps))
            self._context = self._context.select(order)
        return order
