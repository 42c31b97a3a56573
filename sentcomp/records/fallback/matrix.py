"""An int8 matrix, as a table to look rows up in or as a linear layer."""

import numpy as np

from ..weights import Arrays
from .kernels import Quantized, exact_product, quantize, quantize_to_bytes
from .precision import Precision


def table_rows(arrays: Arrays, name: str, rows: np.ndarray | int | slice) -> np.ndarray:
    """The rows, as an embedding table would give them."""
    return arrays[f"{name}.weight"][rows] * arrays[f"{name}.scales"][rows, None]


class Matrix:
    def __init__(
        self, arrays: Arrays, name: str, precision: Precision, in_bytes: bool = False
    ) -> None:
        self.numbers = arrays[f"{name}.weight"].astype(precision.sums)
        self.scales, self._bias = arrays[f"{name}.scales"], arrays.get(f"{name}.bias", 0)
        self.levels = precision.input_levels(self.numbers.shape[1])
        self._in_bytes = in_bytes

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """What `nn.Linear` would give."""
        rows = values.reshape(-1, values.shape[-1])
        inputs = quantize_to_bytes(rows) if self._in_bytes else quantize(rows, self.levels)
        return (self.times(inputs) + self._bias).reshape(*values.shape[:-1], -1)

    def times(self, inputs: Quantized, rows: slice = slice(None)) -> np.ndarray:
        """Each input's dot product with each of these rows."""
        products = exact_product(inputs.numbers, self.numbers[rows].T)
        return products * self.scales[rows] * inputs.scales
