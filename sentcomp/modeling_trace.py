"""What the layers saw and gave, for `output_hidden_states` and `output_attentions`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from torch import Tensor, nn
from transformers.models.bert.modeling_bert import BertLayer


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
    """One side's calls to its layers, in order. What was not asked for is `None`."""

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
