"""The `Trainer` of a `RowModel`: Muon for the layers' matrices, and Adam for the rest."""

import dataclasses
from collections import defaultdict

import torch
from torch import Tensor, nn

from ...modeling_sentcomp import SentCompForReconstruction
from ..run.muon import TABLE_SETTINGS, MuonAndAdamW
from ..run.trainer import Batch
from .factored_trainer import FactoredTrainer
from .row_batches import RowBatches
from .row_model import RowModel

_TOKENS_FOR_MEANS = 8192
_WIDTH_FOR_RATES = 768  # a matrix that reads more numbers than this learns more slowly


class RowTrainer(FactoredTrainer):
    model: RowModel
    train_dataset: RowBatches

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            options, arguments = self.options, self.args
            reading_rate = options.projection_learning_rate or arguments.learning_rate
            table_rate = options.table_learning_rate
            settings: dict[str, dict[str, object]] = {
                "rest": {},
                "layers": {
                    "lr": options.muon_learning_rate,
                    "muon": True,
                    "momentum": options.muon_momentum,
                    "rank": options.muon_rank,
                    "weight_decay": arguments.weight_decay,
                },
                "tables": TABLE_SETTINGS | ({} if table_rate is None else {"lr": table_rate}),
                "readers": {"lr": reading_rate * _WIDTH_FOR_RATES / self.model.config.hidden_size},
            }
            weights = defaultdict(list)
            for name, weight in self.model.named_parameters():
                weights[_role(name, weight)].append(weight)
            groups = [{"params": weights[role], **own} for role, own in settings.items()]
            self.optimizer = MuonAndAdamW(groups, arguments)
        return self.optimizer

    def batch_loss(self, model: nn.Module, inputs: Batch, labels_in_step: Tensor | None) -> Tensor:
        return model(**inputs)  # rows are all but full, so a step's batches count alike

    def ordinary_model(self) -> SentCompForReconstruction:
        """Its means come from a large batch, of the lengths that training has reached."""
        batches, steps = self.train_dataset, max(self.args.max_steps, 1)
        large = dataclasses.replace(batches, rows=max(_TOKENS_FOR_MEANS // batches.row_length, 1))
        batch = self._prepare_inputs(large[self.state.global_step * len(batches) // steps])
        return self.model.multiplied_out(batch["input_ids"], batch["lengths"])

    def validated_model(self) -> SentCompForReconstruction:
        return self.model.with_thin_head(self.ordinary_model())

    def tested_model(self, saved: SentCompForReconstruction) -> SentCompForReconstruction:
        return saved if self.options.round_to_float16 else self.model.with_thin_head(saved)


def _role(name: str, weight: Tensor) -> str:
    if ".layers." in name and weight.ndim == 2:
        return "layers"
    if name.endswith("_table"):
        return "tables"
    return "readers" if name in ("down", "length_head.weight") else "rest"
