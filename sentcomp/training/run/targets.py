"""From a teacher's vectors to the directions that a model's meaning should point along."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def whitened_axes(moments: Tensor, size: int, power: float) -> tuple[Tensor, Tensor]:
    """The `size` axes that keep most of the teacher's vectors, and a scale for each.

    Args:
        moments: the vectors' `(width, width)` second moments or covariance.
        size: how many axes to keep.
        power: each axis is divided by this power of its variance. 0.5 would whiten fully.

    Returns:
        The `(width, size)` axes and their `(size,)` scales, with the strongest axis last.
    """
    variances, axes = (part[..., -size:] for part in torch.linalg.eigh(moments))
    return axes, (variances / variances.mean()).clamp(min=1e-2) ** -power


def rotated(projection: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """A random rotation gives every number a like variance, which suits signs, Adam and int8."""
    size = projection.shape[1]
    noise = torch.randn(size, size, dtype=projection.dtype, generator=generator)
    return projection @ torch.linalg.qr(noise).Q


def digit_directions(spellings: Sequence[str], size: int, weight: float) -> Tensor:
    """`(spellings, size)`: a fixed random direction for each that has a digit, and else zero.

    To the teacher "3 dead" and "12 dead" are all but the same, and to people they are not.
    `weight` is a direction's length, where an average word's is 1.
    """
    has_digit = torch.tensor([any(map(str.isdigit, spelling)) for spelling in spellings])
    directions = torch.randn(len(spellings), size, generator=torch.Generator().manual_seed(0))
    return F.normalize(directions) * has_digit[:, None] * weight


def digit_offsets(directions: Tensor, rows: Tensor, mask: Tensor) -> Tensor:
    """What each text's digits add to its unit target. `rows` are its tokens' in `directions`."""
    # A token's share of a unit vector is one over the root of the tokens' count.
    return F.embedding_bag(rows, directions, mode="sum") / mask.sum(1, keepdim=True).sqrt()


def meaning_loss(meaning: Tensor, targets: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(meaning.float(), targets).mean()
