"""A `BertLayer`, as the encoder and the decoder both use it."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..weights import Arrays
from .kernels import exact_product, normalize, quantize
from .matrix import Matrix
from .precision import Precision

Function = Callable[[np.ndarray], np.ndarray]


class LayerSettings(NamedTuple):
    width: int
    heads: int
    precision: Precision
    activation: Function
    epsilon: float
    in_bytes: bool = False  # the inputs of its matrices


class Memory:
    """One layer's keys and values, `(2, texts, heads, positions, head size)`, and their scales."""

    def __init__(self, texts: int, capacity: int, settings: LayerSettings) -> None:
        shape = (2, texts, settings.heads, capacity)
        self.numbers = np.empty((*shape, settings.width // settings.heads), settings.precision.sums)
        self.scales = np.empty((*shape, 1), np.float32)
        self.positions = 0

    def move(self, sources: np.ndarray, targets: np.ndarray) -> None:
        """Copy some texts' memories over those of others."""
        for part in (self.numbers, self.scales):
            part[:, targets, :, : self.positions] = part[:, sources, :, : self.positions]


def load_norm(arrays: Arrays, name: str, settings: LayerSettings) -> Function:
    gain, bias, levels = (
        arrays[f"{name}.weight"],
        arrays[f"{name}.bias"],
        settings.precision.norm_levels,
    )
    return functools.partial(
        normalize, gain=gain, bias=bias, levels=levels, epsilon=settings.epsilon
    )


class Layer:
    """`hidden` is `(texts, new positions, width)`."""

    def __init__(self, arrays: Arrays, name: str, settings: LayerSettings) -> None:
        self._settings = settings
        self._query, self._key, self._value = (
            Matrix(arrays, f"{name}.attention.self.{part}", settings.precision, settings.in_bytes)
            for part in ("query", "key", "value")
        )
        self._merge, self._up, self._down = (
            Matrix(arrays, f"{name}.{part}.dense", settings.precision, settings.in_bytes)
            for part in ("attention.output", "intermediate", "output")
        )
        self._first_norm = load_norm(arrays, f"{name}.attention.output.LayerNorm", settings)
        self._second_norm = load_norm(arrays, f"{name}.output.LayerNorm", settings)

    def remember(self, hidden: np.ndarray, memory: Memory) -> None:
        """Add these positions' keys and values to the memory of its first texts."""
        precision, (texts, new, _) = self._settings.precision, hidden.shape
        keys = quantize(self._by_head(self._key(hidden)), precision.key_levels)
        values = quantize(self._by_head(self._value(hidden)), precision.value_levels)
        places = slice(memory.positions, memory.positions + new)
        memory.numbers[:, :texts, :, places] = keys.numbers, values.numbers
        memory.scales[:, :texts, :, places] = keys.scales, values.scales
        memory.positions += new

    def transform(
        self, hidden: np.ndarray, memory: Memory, visible: np.ndarray | bool = True
    ) -> np.ndarray:
        """Each position attends to all that is remembered, or to where `visible` is true."""
        mixed = self._attend(self._by_head(self._query(hidden)), memory, visible)
        hidden = self._first_norm(self._merge(mixed.swapaxes(1, 2).reshape(hidden.shape)) + hidden)
        return self._second_norm(self._down(self._settings.activation(self._up(hidden))) + hidden)

    def _by_head(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:2], self._settings.heads, -1).swapaxes(1, 2)

    def _attend(
        self, queries: np.ndarray, memory: Memory, visible: np.ndarray | bool
    ) -> np.ndarray:
        precision, texts = self._settings.precision, len(queries)
        keys, values = memory.numbers[:, :texts, :, : memory.positions]
        key_scales, value_scales = memory.scales[:, :texts, :, : memory.positions].mT
        query = quantize(queries * (1 / math.sqrt(queries.shape[-1])), precision.query_levels)
        scores = exact_product(query.numbers, keys.mT) * key_scales * query.scales
        counts = precision.softmax(np.where(visible, scores, -np.inf)) * visible
        share = (1 / counts.sum(-1, keepdims=True)).astype(np.float32)
        weights = quantize(
            counts.astype(np.float32) * share * value_scales, precision.weight_levels
        )
        return exact_product(weights.numbers, values) * weights.scales


def load_stack(arrays: Arrays, settings: LayerSettings) -> list[Layer]:
    names = (f"stack.layers.{number}" for number in itertools.count())
    present = itertools.takewhile(lambda name: f"{name}.output.dense.weight" in arrays, names)
    return [Layer(arrays, name, settings) for name in present]
