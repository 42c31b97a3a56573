"""The `Trainer`s of vector models: their losses, learning rates and validation scores."""

import dataclasses
from pathlib import Path

import torch
from datasets import Dataset
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from ...codec import SentComp
from ...data_prep.dataset import spread_evenly
from ...evaluation.options import Condition
from ...evaluation.reconstruction.accuracy import HEADLINE_SCORES
from ...evaluation.reconstruction.scoring import mean_loss, score
from ...modeling_sentcomp import SentCompForReconstruction
from ..run.batches import Batch
from ..run.muon import TABLE_SETTINGS, MuonAndAdamW
from ..run.targets import meaning_loss
from ..run.trainer import BaseTrainer, count_flops
from .factored import multiplied_out
from .options import VectorOptions
from .row_batches import RowBatches
from .row_model import RowModel

_BATCHES_FOR_FLOPS = 16
_FACTORS = "factors.safetensors"
_TOKENS_FOR_MEANS = 8192
_WIDTH_FOR_RATES = 768  # a matrix that reads more numbers than this learns more slowly


class VectorTrainer(BaseTrainer):
    options: VectorOptions
    score_names = ("loss", *HEADLINE_SCORES, "exact_text")

    def learning_rate_for(self, parameter: str) -> float | None:
        if ".layers." in parameter:
            return None
        if "meaning_table" in parameter:
            return self.options.meaning_learning_rate
        if "position_table" in parameter:
            return self.options.key_learning_rate
        if "_table" in parameter or ".head." in parameter:
            return self.options.table_learning_rate
        return self.options.projection_learning_rate

    def ordinary_model(self) -> SentCompForReconstruction:
        """The model in the form that is saved and tested."""
        return self.model

    def cheapest_form(
        self, ordinary: SentCompForReconstruction | None = None
    ) -> SentCompForReconstruction:
        """For scoring: the weights as they are now. `ordinary` is their saved form, if made."""
        return ordinary or self.model

    def batch_loss(self, model: nn.Module, inputs: Batch, labels_in_step: Tensor | None) -> Tensor:
        distillation = inputs.pop("distillation")
        loss = super().batch_loss(model, inputs, labels_in_step)
        if not distillation:
            return loss
        meaning = self.model.autoencoder.meaning(distillation["input_ids"], distillation["mask"])
        distance = meaning_loss(meaning, distillation["targets"])
        return loss + distance / self.args.gradient_accumulation_steps

    def validation_scores(self, split: Dataset) -> dict[str, float]:
        """Accuracy is from the vector alone. Only the loss tells the decoder the length."""
        texts = spread_evenly(split, self.options.max_eval_sentences)["text"][:]
        condition = Condition(noise=self.model.config.training_noise)
        codec = SentComp(self.cheapest_form(), self.processing_class)
        scores = score(codec, [texts], len(texts), condition, controls=False)
        scores["loss"] = mean_loss(codec, texts)
        return {key: scores[key] for key in self.score_names}

    @torch.no_grad()
    def estimate_flops(self) -> float:
        """The run's matrix arithmetic: a few batches' forward passes, and twice that backward."""
        batches, model = self.train_dataset, self.model.train()
        sample = batches.spread(_BATCHES_FOR_FLOPS)
        forward = count_flops(
            lambda: [self.compute_loss(model, self._prepare_inputs(batches[x])) for x in sample]
        )
        model.eval()
        return 3 * forward * len(batches) / max(len(sample), 1)


class FactoredTrainer(VectorTrainer):
    """For `paper-quick`. Its checkpoints are ordinary models, plus their factors."""

    def learning_rate_for(self, parameter: str) -> float | None:
        if parameter.endswith(".keys") or ".length_head." in parameter:
            return self.options.key_learning_rate
        return super().learning_rate_for(parameter)

    def ordinary_model(self) -> SentCompForReconstruction:
        return multiplied_out(self.model)

    def _save(self, output_dir: str, state_dict: object = None) -> None:
        self.ordinary_model().save_pretrained(output_dir)
        self.processing_class.save_pretrained(output_dir)
        save_model(self.model, str(Path(output_dir, _FACTORS)))

    def _load_from_checkpoint(self, checkpoint: str, model: nn.Module | None = None) -> None:
        load_model(self.model, Path(checkpoint, _FACTORS))

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(self.state.best_model_checkpoint)


class RowTrainer(FactoredTrainer):
    """For `paper-muon`: Muon trains the layers' matrices, and Adam the rest."""

    model: RowModel
    train_dataset: RowBatches

    def new_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        options, rate = self.options, self.options.projection_learning_rate
        reading_rate = self.args.learning_rate if rate is None else rate
        muon = {"muon": True, "momentum": options.muon_momentum, "rank": options.muon_rank}
        settings: dict[str, dict[str, object]] = {
            "rest": {},
            "layers": {"lr": options.muon_learning_rate, **muon},
            "tables": {"lr": options.table_learning_rate, **TABLE_SETTINGS},
            "readers": {"lr": reading_rate * _WIDTH_FOR_RATES / self.model.config.hidden_size},
        }
        return MuonAndAdamW.by_role(self.model, _role, settings, self.args)

    def batch_loss(self, model: nn.Module, inputs: Batch, labels_in_step: Tensor | None) -> Tensor:
        return model(**inputs)  # rows are all but full, so a step's batches count alike

    def ordinary_model(self) -> SentCompForReconstruction:
        """Its means come from a large batch, of the lengths that training has reached."""
        batches, steps = self.train_dataset, max(self.args.max_steps, 1)
        large = dataclasses.replace(batches, rows=max(_TOKENS_FOR_MEANS // batches.row_length, 1))
        batch = self._prepare_inputs(large[self.state.global_step * len(batches) // steps])
        return self.model.multiplied_out(batch["input_ids"], batch["lengths"])

    def cheapest_form(
        self, ordinary: SentCompForReconstruction | None = None
    ) -> SentCompForReconstruction:
        return self.model.with_thin_head(ordinary or self.ordinary_model())


def _role(name: str, weight: Tensor) -> str:
    if ".layers." in name and weight.ndim == 2:
        return "layers"
    if name.endswith("_table"):
        return "tables"
    return "readers" if name in ("down", "length_head.weight") else "rest"
