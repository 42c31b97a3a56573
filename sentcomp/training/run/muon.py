"""AdamW, with Muon for the parameter groups that ask for it."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import TrainingArguments

# Muon's momentum, and its Newton-Schulz rounds and coefficients, from Jordan et al. (2024).
_MOMENTUM = 0.95
_ROUNDS = 5
_COEFFICIENTS = (3.4445, -4.775, 2.0315)
# For a token table's group. A rare token's row gets a large gradient now and then, and faint ones
# in between. A long memory and a floor keep Adam from blowing the faint ones up into a random walk.
TABLE_SETTINGS: dict[str, object] = {"betas": (0.9, 0.999), "eps": 2e-6}


def _orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring every singular value near 1, in a `(count, rows, columns)` stack of wide matrices."""
    linear, cubic, quintic = _COEFFICIENTS
    matrices = F.normalize(matrices.flatten(1)).view_as(matrices).to(dtype)
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


class MuonAndAdamW(torch.optim.AdamW):
    """One optimizer for both, so that `Trainer` saves and resumes it like any other.

    A group with `"muon": True` holds matrices, and may set its own "momentum" and "rank".
    torch's own Muon always computes in bfloat16, which most processors emulate very slowly.
    """

    def __init__(self, groups: list[dict[str, Any]], arguments: TrainingArguments) -> None:
        """A group that sets no rate has the run's. One that sets no weight decay has none."""
        super().__init__(
            groups,
            lr=arguments.learning_rate,
            betas=(arguments.adam_beta1, arguments.adam_beta2),
            eps=arguments.adam_epsilon,
            weight_decay=0,
            fused=True,
        )
        self._muon_dtype = torch.bfloat16 if arguments.bf16 else torch.float32
        # Under fp16, the scaler would leave it to AdamW's kernel to skip a step that overflowed,
        # and Muon would take it. This way the scaler skips the step for both.
        self._step_supports_amp_scaling = False

    @classmethod
    def by_role(
        cls,
        model: nn.Module,
        role_of: Callable[[str, Tensor], str],
        settings: dict[str, dict[str, object]],
        arguments: TrainingArguments,
    ) -> Self:
        """A group for each role in `settings`. Muon's decay, and a `None` rate, are the run's."""
        groups: dict[str, dict[str, Any]] = {}
        for role, own in settings.items():
            decay = arguments.weight_decay if own.get("muon") else 0
            given = {key: value for key, value in own.items() if value is not None}
            groups[role] = {"params": [], "weight_decay": decay, **given}
        for name, weight in model.named_parameters():
            groups[role_of(name, weight)]["params"].append(weight)
        return cls(list(groups.values()), arguments)

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("muon"):
                self._muon_step(group)
        super().step()

    @torch.no_grad()
    def _muon_step(self, group: dict[str, Any]) -> None:
        rate, momentum = group["lr"], group.get("momentum", _MOMENTUM)
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for (rows, columns), alike in by_shape.items():
            directions = torch.stack([self._nesterov_direction(x, momentum) for x in alike])
            wide = directions.mT if rows > columns else directions
            if (rank := group.get("rank")) and rank < min(rows, columns):
                updates = self._strongest_part(wide, rank, self.state[alike[0]])
            else:
                updates = _orthogonalise(wide, self._muon_dtype)
            updates = updates.mT if rows > columns else updates
            step_size = rate * max(1, rows / columns) ** 0.5
            for weight, update in zip(alike, updates, strict=True):
                weight.mul_(1 - rate * group["weight_decay"]).sub_(update, alpha=step_size)

    def _strongest_part(self, matrices: Tensor, rank: int, state: dict[str, Tensor]) -> Tensor:
        """`_orthogonalise` for only the `rank` strongest directions, which is far less work.

        They are followed from step to step, with one round of power iteration in each.
        """
        last_rows = state.get("strongest_rows", matrices[:, :rank])  # (count, rank, columns)
        basis = torch.linalg.qr(matrices @ last_rows.mT).Q  # (count, rows, rank)
        state["strongest_rows"] = _orthogonalise(basis.mT @ matrices, self._muon_dtype).float()
        return basis @ state["strongest_rows"]

    def _nesterov_direction(self, weight: Tensor, momentum: float) -> Tensor:
        gradient, weight.grad = weight.grad, None  # AdamW passes over a weight with no gradient
        assert gradient is not None
        state = self.state[weight]
        if not state:  # AdamW looks for a "step" in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - momentum), momentum)
