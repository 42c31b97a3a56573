"""A network's arithmetic, done so that every processor gets the very same bits.

IEEE 754 fixes the result of one addition, multiplication, division or square root. It does not
fix a long sum, whose order a library chooses, nor `exp`. So every sum here is of whole numbers
small enough to be exact in any order, and `exp` is a table or a polynomial.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SMALLEST_PEAK = np.float32(2**-20)  # clear of subnormals, which some processes flush to zero
_STEPS_PER_NAT, _LAST_STEP = 64, 1100
_BYTE_LEVELS = 2 * 123
# Apart from the first, no power is within 1e-5 of a whole number, so any `exp` will do.
FREQUENCY_TABLE = (2**24 * np.exp(-np.arange(_LAST_STEP + 1) / _STEPS_PER_NAT)).astype(np.int64) + 1
# Highest power first: the Taylor series of 2^x, and formula 7.1.28 of Abramowitz and Stegun (1964).
_POWER_OF_TWO = (0.00133335581, 0.00961812911, 0.0555041087, 0.240226507, 0.693147181, 1.0)
_ERFC = (0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1.0)


class Quantized(NamedTuple):
    """Rows of whole numbers in float32. Each row stands for itself times its scale."""

    numbers: np.ndarray  # (..., width)
    scales: np.ndarray  # (..., 1)


def quantize(values: np.ndarray, levels: int) -> Quantized:
    """Round each row to whole numbers from `-levels` to `levels`."""
    peaks = np.maximum(np.abs(values).max(-1, keepdims=True), _SMALLEST_PEAK)
    return Quantized(np.rint(values * (levels / peaks)), peaks / levels)


def quantize_to_bytes(rows: np.ndarray) -> Quantized:
    """As finely as the core's sums of 16 bits allow: see `kSpanColumns` in its kernels.hpp."""
    spans = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 16)]).reshape(len(rows), -1, 4, 2, 2)
    # Unlike `sum`, `cumsum` adds the tiles in order. These are (rows, spans, groups).
    magnitudes, sums = (x.cumsum(2)[:, :, -1].sum(-1) for x in (np.abs(spans), spans))
    peaks = np.maximum((magnitudes + np.abs(sums)).max((1, 2)), _SMALLEST_PEAK)[:, None]
    return Quantized(np.rint(rows * (_BYTE_LEVELS / peaks)), peaks / _BYTE_LEVELS)


def exact_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` as float32. The type of `right` must hold every sum exactly."""
    return (left.astype(right.dtype, copy=False) @ right).astype(np.float32, copy=False)


def normalize(
    values: np.ndarray, gain: np.ndarray, bias: np.ndarray, levels: int, epsilon: float
) -> np.ndarray:
    """What `nn.LayerNorm` would give."""
    (numbers, scales), width = quantize(values, levels), values.shape[-1]
    total = numbers.sum(-1, np.float64, keepdims=True)
    squares = np.square(numbers, dtype=np.float64).sum(-1, keepdims=True)
    unit = width / scales.astype(np.float64)
    spread = width * squares - total * total + 1 + epsilon * unit * unit
    mean, factor = (total / width).astype(np.float32), (width / np.sqrt(spread)).astype(np.float32)
    return (numbers - mean) * factor * gain + bias


def _polynomial(coefficients: Sequence[float], x: np.ndarray) -> np.ndarray:
    result = np.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        result *= x
        result += coefficient
    return result


def relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)


def gelu(values: np.ndarray) -> np.ndarray:
    magnitudes = np.minimum(np.abs(values), 10)
    powers = _polynomial(_ERFC, magnitudes * 0.70710678)
    for _ in range(4):
        powers *= powers
    return relu(values) - 0.5 * magnitudes / powers


def frequencies(logits: np.ndarray) -> np.ndarray:
    """Whole numbers in the proportions of the softmax. None is zero, so any choice can be coded."""
    steps = (logits.max(-1, keepdims=True) - logits) * _STEPS_PER_NAT
    return FREQUENCY_TABLE.take(np.fmin(steps, _LAST_STEP).astype(np.int32))


def fine_frequencies(logits: np.ndarray) -> np.ndarray:
    """The same to six digits, where some may be zero."""
    exponents = np.maximum(logits - logits.max(-1, keepdims=True), -20) * 1.44269504
    wholes = np.rint(exponents)
    series = _polynomial(_POWER_OF_TWO, exponents - wholes)
    return np.ldexp(series, wholes.astype(np.int32) + 20).astype(np.int64)


def log_sum_exp(logits: np.ndarray) -> np.ndarray:
    """Over the last axis, to within a step or two."""
    share_of_top = 2**48 // frequencies(logits).sum(-1)
    steps = np.searchsorted(-FREQUENCY_TABLE, -share_of_top)
    return logits.max(-1) + steps.astype(np.float32) / _STEPS_PER_NAT
