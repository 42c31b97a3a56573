"""Matrices as int8 numbers with a scale for each row: a quarter of the file, and exact sums."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

LEVELS = 127
_LEAST_SCALE = 2.0**-17  # from here up, float16 holds every bfloat16 value


def quantize_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The int8 numbers and float32 scales. Quantising their product gives the same two again."""
    matrix = matrix.detach().float()
    # A scale has 8 significant bits, so its product with an int8 number is exact in float32.
    scales = (matrix.abs().amax(1) / LEVELS).bfloat16().float().clamp(min=_LEAST_SCALE)
    return (matrix / scales[:, None]).round().to(torch.int8), scales


def matrices(module: nn.Module) -> dict[str, Tensor]:
    """The module's weights that are stored as int8, in the order of their scales."""
    return {name: x for name, x in sorted(module.named_parameters()) if x.ndim == 2}


@torch.no_grad()
def round_for_storage(module: nn.Module) -> None:
    """Round each matrix to int8 and every other weight to float16, keeping their type."""
    for weight in module.parameters():
        if weight.ndim == 2:
            numbers, scales = quantize_rows(weight)
            weight.copy_(numbers * scales[:, None])
        else:
            weight.copy_(weight.half())


class SplitMatrix(NamedTuple):
    """A matrix as int8 rows, with its diagonal kept apart in float16.

    A pass-through layer is near the identity. Its ones would set the scale of each row, and all
    that it has learned would be rounded away.
    """

    numbers: Tensor  # (rows, columns), zero on the diagonal
    scales: Tensor  # (rows,)
    diagonal: Tensor

    @classmethod
    def nearest(cls, matrix: Tensor) -> "SplitMatrix":
        rest = matrix.detach().clone()
        rest.diagonal().zero_()
        return cls(*quantize_rows(rest), matrix.detach().diagonal().half().float())

    def joined(self) -> Tensor:
        matrix = self.numbers * self.scales[:, None]
        matrix.diagonal().add_(self.diagonal)
        return matrix
