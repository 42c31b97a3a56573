"""A network's arithmetic, done so that every processor gets the very same bits.

IEEE 754 fixes the result of one addition, multiplication, division or square root. It does not
fix a long sum, whose order a library chooses, nor `exp`. So every sum here is of whole numbers
small enough to be exact in any order, and `exp` is a table. docs/format.md is the specification.

Divisions and roots are NumPy's, because torch may use a reciprocal or an approximation for them.
"""

import functools
from decimal import Context
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..modeling_int8 import LEVELS, quantize_rows

_EXACT = 2**24  # float32 holds every whole number up to this
_SMALLEST_PEAK = 2.0**-20  # keeps clear of subnormal numbers, which some processes flush to zero
_MOST_LEVELS = 255  # bfloat16 holds these too, in case matrix products are set to use it
_NORM_LEVELS = 2047
_STEPS_PER_NAT = 64
_LAST_STEP = 1100  # by here the table has fallen to 1


class Quantized(NamedTuple):
    """Rows of whole numbers in float32. Each row stands for itself times its scale."""

    numbers: Tensor  # (..., width)
    scales: Tensor  # (..., 1)


def quantize(values: Tensor, levels: int) -> Quantized:
    """Round each row to whole numbers from `-levels` to `levels`."""
    peaks = np.maximum(values.abs().amax(-1, keepdim=True).numpy(), _SMALLEST_PEAK)
    numbers = values * torch.from_numpy(levels / peaks)
    return Quantized(numbers.round_(), torch.from_numpy(peaks / levels))


def for_product(values: Tensor, terms: int | None = None) -> Quantized:
    """Round each row so that a sum of its products with int8 numbers is exact.

    `terms` is the most that such a sum can have, if that is not the row's width.
    """
    return quantize(values, min(_EXACT // (LEVELS * (terms or values.shape[-1])), _MOST_LEVELS))


def on_cpu(weight: Tensor) -> Tensor:
    return weight.detach().to("cpu", torch.float32)


class Matrix:
    """A weight matrix in int8, and perhaps a bias."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        numbers, self.scales = quantize_rows(on_cpu(weight))
        self.numbers = numbers.float()
        self._bias = None if bias is None else on_cpu(bias)

    def __getitem__(self, rows: Tensor | slice) -> Tensor:
        """The rows, as an embedding table would give them."""
        return self.numbers[rows] * self.scales[rows].unsqueeze(-1)

    def __call__(self, values: Tensor) -> Tensor:
        """What `nn.Linear` would give."""
        products = self.times(for_product(values))
        return products if self._bias is None else products.add_(self._bias)

    def times(self, inputs: Quantized, rows: slice = slice(None)) -> Tensor:
        """Each input's dot product with each of these rows."""
        return (inputs.numbers @ self.numbers[rows].T).mul_(self.scales[rows]).mul_(inputs.scales)


def linear(*layers: nn.Linear) -> Matrix:
    """One layer, or several with the same input and their outputs side by side."""
    biases: list[Tensor] = [layer.bias for layer in layers if layer.bias is not None]
    weight = torch.cat([layer.weight for layer in layers])
    matrix = Matrix(weight, torch.cat(biases) if biases else None)
    matrix.numbers = matrix.numbers.T.contiguous().T  # measured: a quarter faster by columns
    return matrix


class Norm:
    """What `nn.LayerNorm` would give."""

    def __init__(self, layer: nn.LayerNorm) -> None:
        self._gain, self._bias = on_cpu(layer.weight), on_cpu(layer.bias)

    def __call__(self, values: Tensor) -> Tensor:
        numbers, width = quantize(values, _NORM_LEVELS).numbers, values.shape[-1]
        total = numbers.sum(-1, keepdim=True).double().numpy()
        squares = (numbers * numbers).sum(-1, keepdim=True, dtype=torch.float64).numpy()
        mean = torch.from_numpy(total / width).float()
        factor = torch.from_numpy(width / np.sqrt(width * squares - total * total + 1)).float()
        return numbers.sub_(mean).mul_(factor).mul_(self._gain).add_(self._bias)


@functools.cache
def _falling_powers() -> Tensor:
    """`floor(2^24 exp(-step / 64)) + 1`, by `decimal`, whose `exp` is correctly rounded."""
    context = Context(prec=40)
    powers = (context.exp(context.divide(-step, _STEPS_PER_NAT)) for step in range(_LAST_STEP + 1))
    counts = [int(context.multiply(power, _EXACT)) + 1 for power in powers]
    return torch.tensor(counts, dtype=torch.int64, device="cpu")


def frequencies(logits: Tensor) -> Tensor:
    """Whole numbers in the proportions of the softmax. None is zero, so any choice can be coded."""
    steps = (logits.amax(-1, keepdim=True) - logits).mul_(_STEPS_PER_NAT).clamp_(max=_LAST_STEP)
    return _falling_powers().take(steps.long())


def shares(counts: Tensor) -> Tensor:
    """Each row of frequencies over its total, in float32."""
    return counts.float().mul_(torch.from_numpy(1 / counts.sum(-1, keepdim=True).numpy()).float())


def log_sum_exp(logits: Tensor) -> Tensor:
    """Over the last axis, to within a step or two."""
    share_of_peak = _EXACT**2 // frequencies(logits).sum(-1).numpy()
    steps = torch.searchsorted(-_falling_powers(), torch.from_numpy(-share_of_peak))
    return logits.amax(-1) + steps.float() * (1 / _STEPS_PER_NAT)
