"""What designs are built from: small tensor functions, int8 rows, and a stack of BERT layers."""

import copy
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.models.bert.modeling_bert import BertLayer

from .configuration import SentCompConfig

_INT8_LEVELS = 127
_LEAST_SCALE = 2.0**-17  # from here up, float16 holds every bfloat16 value


def unit_rms(values: Tensor) -> Tensor:
    """`values` scaled so that the root mean square along the last axis is 1."""
    return F.normalize(values, dim=-1) * math.sqrt(values.shape[-1])


def widened(values: Tensor) -> Tensor:
    """`values` in float32, if they are in half precision."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def resized(weight: Tensor, rows: int) -> nn.Parameter:
    """`weight` with so many rows. New ones are drawn with each column's mean and spread."""
    spread, mean = torch.std_mean(weight.detach().float(), 0)
    noise = torch.randn(max(rows - len(weight), 0), *weight.shape[1:], device=weight.device)
    values = torch.cat([weight.detach()[:rows], (mean + spread * noise).to(weight.dtype)])
    return nn.Parameter(values, weight.requires_grad)


def resize_table(table: nn.Embedding, rows: int) -> None:
    table.weight, table.num_embeddings = resized(table.weight, rows), rows


def add_noise(vectors: Tensor, level: Tensor | float, epsilon: Tensor) -> Tensor:
    """Mix in `epsilon`, which is standard normal, at `level` times each vector's RMS."""
    rms = vectors.detach().square().mean(-1, keepdim=True).sqrt()
    return (vectors + level * rms * epsilon) / (1 + level**2) ** 0.5


def length_mask(lengths: Tensor, width: int) -> Tensor:
    """`(batch, width)`, true at each row's first `lengths` places."""
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def quantize_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Int8 numbers, and a float32 scale for each row. Quantising their product gives them again."""
    matrix = matrix.detach().float()
    # A scale has 8 significant bits, so its product with an int8 number is exact in float32.
    scales = (matrix.abs().amax(1) / _INT8_LEVELS).bfloat16().float().clamp(min=_LEAST_SCALE)
    return (matrix / scales[:, None]).round().to(torch.int8), scales


def matrices(module: nn.Module) -> dict[str, Tensor]:
    """The module's weights that are stored as int8, in the order of their scales."""
    return {name: x for name, x in sorted(module.named_parameters()) if x.ndim == 2}


def _is_stock(layer: BertLayer) -> bool:
    """Whether nothing has wrapped or hooked the parts that `leading_token` does not call."""
    attention = layer.attention.self
    matrices = (attention.key, attention.value)
    parts = (layer, layer.attention, attention, *matrices)
    is_hooked = any(part._forward_hooks or part._forward_pre_hooks for part in parts)
    return not is_hooked and all(type(matrix) is nn.Linear for matrix in matrices)


class RelativePositions(nn.Module):
    """What the distance between two tokens adds to one layer's attention scores.

    As in XLNet, one term depends on the query and one does not. Each distance has learned numbers
    of its own, and those beyond `reach` share the last.
    """

    def __init__(self, reach: int, heads: int, width: int) -> None:
        super().__init__()
        self.reach = reach
        self.distance_table = nn.Parameter(torch.zeros(heads, width // heads, 2 * reach + 1))
        self.bias_table = nn.Parameter(torch.zeros(heads, 1, 2 * reach + 1))

    def forward(self, layer: BertLayer, hidden: Tensor) -> Tensor:
        """`(batch, heads, length, length)`, for this `(batch, length, width)` input."""
        attention = layer.attention.self
        queries = attention.query(hidden).unflatten(2, (len(self.bias_table), -1)).transpose(1, 2)
        scores = queries @ self.distance_table * attention.scaling + self.bias_table
        places = torch.arange(hidden.shape[1], device=hidden.device)
        distances = (places - places[:, None]).clamp(-self.reach, self.reach)
        return scores.gather(-1, (distances + self.reach).expand(*scores.shape[:2], -1, -1))


class LayerStack(nn.Module):
    """`BertLayer`s without cross-attention. Masks are `(batch, length)`, true at real tokens."""

    def __init__(self, config: SentCompConfig, width: int, depth: int, reach: int = 0) -> None:
        """A `reach` gives each depth `RelativePositions`, which `leading_token` does not use."""
        super().__init__()
        layer_config = copy.copy(config)
        layer_config.hidden_size = width
        self.repeats = max(depth, 1) if config.share_layers else 1
        self.layers = nn.ModuleList(BertLayer(layer_config) for _ in range(depth // self.repeats))
        self.relative_positions = nn.ModuleList(
            RelativePositions(reach, config.num_attention_heads, width)
            for _ in range(depth if reach else 0)
        )

    @property
    def in_order(self) -> list[BertLayer]:
        """The layer that is applied at each depth."""
        return list(self.layers) * self.repeats

    def forward(self, hidden: Tensor, mask: Tensor, depth: int | None = None) -> Tensor:
        """`(batch, length, width)` in and out, through the first `depth` layers or all of them."""
        # Additive, the one form that eager attention and SDPA read alike.
        bias = torch.zeros_like(mask, dtype=hidden.dtype).masked_fill(~mask, -math.inf)
        for index, layer in enumerate(self.in_order[:depth]):
            own_bias = bias[:, None, None, :]
            if self.relative_positions:
                own_bias = own_bias + self.relative_positions[index](layer, hidden)
            hidden = layer(hidden, own_bias)
        return hidden

    def leading_token(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """`self(hidden, mask)[:, 0]` for a fraction of the work; with no layers, the mean."""
        if not self.layers:
            return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        layer = self.in_order[-1]
        if not _is_stock(layer):
            return self(hidden, mask)[:, 0]
        hidden = self(hidden, mask, depth=-1)
        attention, leading = layer.attention.self, hidden[:, 0]
        by_head = (attention.num_attention_heads, attention.attention_head_size)
        # One query per head, so the key matrix folds into it.
        query = attention.query(leading).unflatten(1, by_head) * attention.scaling
        probe = torch.einsum("bhk,hkd->bhd", query, attention.key.weight.unflatten(0, by_head))
        # The key's bias cancels in softmax, but data-parallel training wants a gradient for it.
        scores = probe @ hidden.mT + 0 * attention.key.bias[0]
        scores = scores.masked_fill(~mask[:, None], -math.inf)
        weights = attention.dropout(scores.softmax(-1))  # (batch, heads, length)
        # Pool first: the value matrix then meets one vector per head, not one per token.
        value_weight = attention.value.weight.unflatten(0, by_head)
        context = torch.einsum("bhd,hkd->bhk", weights @ hidden, value_weight)
        context = context + weights.sum(-1, keepdim=True) * attention.value.bias.view(by_head)
        return layer.feed_forward_chunk(layer.attention.output(context.flatten(1), leading))

    def start_as_pass_through(self, average: bool) -> None:
        """Zero each residual branch. With `average`, the last attention takes the mean instead."""
        layers = self.in_order
        for layer in layers:
            layer.attention.output.dense.weight.zero_()
            layer.output.dense.weight.zero_()
        if average and layers:
            attention = layers[-1].attention
            attention.self.query.weight.zero_()
            nn.init.eye_(attention.self.value.weight)
            nn.init.eye_(attention.output.dense.weight)
            if len(layers) > 1:  # earlier layers bring the leading token to unit RMS: outweigh it
                attention.output.dense.weight.mul_(64)


class _Call(NamedTuple):
    layer: BertLayer
    hidden: Tensor  # (batch, length, width)
    bias: Tensor  # added to the attention scores
    output: Tensor

    def attention(self) -> Tensor:
        """`(batch, heads, length, length)`, worked out again because SDPA does not return it."""
        own = self.layer.attention.self
        by_head = (own.num_attention_heads, own.attention_head_size)
        queries = own.query(self.hidden).unflatten(2, by_head).transpose(1, 2)
        keys = own.key(self.hidden).unflatten(2, by_head).transpose(1, 2)
        return (queries @ keys.mT * own.scaling + self.bias).softmax(-1)


class Trace:
    """One side's calls to its layers, for `output_hidden_states` and `output_attentions`.

    What was not asked for is `None`.
    """

    def __init__(self, with_states: bool, with_attentions: bool) -> None:
        self._with_states, self._with_attentions = with_states, with_attentions
        self._calls: list[_Call] = []

    @contextmanager
    def recording(self, model: nn.Module) -> Iterator[None]:
        with ExitStack() as hooks:
            if self._with_states or self._with_attentions:
                for module in model.modules():
                    if isinstance(module, BertLayer):
                        hooks.enter_context(module.register_forward_hook(self._record))
            yield

    def _record(self, layer: BertLayer, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self._calls.append(_Call(layer, inputs[0], inputs[1], output))

    def hidden_states(self) -> tuple[Tensor, ...] | None:
        """The first layer's input, and then each layer's output."""
        if not self._with_states:
            return None
        return (*(call.hidden for call in self._calls[:1]), *(call.output for call in self._calls))

    def attentions(self) -> tuple[Tensor, ...] | None:
        return tuple(call.attention() for call in self._calls) if self._with_attentions else None
