"""The trainer of both stages. Each has its own warm-up and decay, and trains only its own side."""

from typing import cast

import torch
from datasets import Dataset
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ...codec import SentComp
from ...data_prep.dataset import spread_evenly
from ...evaluation.reconstruction.scoring import mean_loss
from ...modeling_causal import CausalAutoencoder, round_for_storage, signs_of
from ..run.batches import Batch
from ..run.muon import TABLE_SETTINGS, MuonAndAdamW
from ..run.targets import meaning_loss
from ..run.trainer import BaseTrainer
from .batches import DecoderBatches
from .options import RecordOptions
from .start import start_decoder


class DecoderStart(TrainerCallback):
    """Between the stages, fixes the encoder as it will be stored, and starts the decoder on it."""

    def __init__(self, design: CausalAutoencoder, step: int, batches: DecoderBatches) -> None:
        self._design, self._step, self._batches = design, step, batches

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: object
    ) -> None:
        if state.global_step == self._step:
            torch.manual_seed(args.seed)
            round_for_storage(self._design.encoder)
            start_decoder(self._design, self._batches)


class StageLoss(nn.Module):
    """A batch's loss as a `forward`, the one method that data parallelism and autocast wrap."""

    def __init__(self, design: CausalAutoencoder) -> None:
        super().__init__()
        self.design = design

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """With `targets` the encoder's loss, and otherwise the decoder's nats for each symbol."""
        design, input_ids, mask = self.design, batch["input_ids"], batch["attention_mask"].bool()
        if "targets" in batch:
            return meaning_loss(design.encode(input_ids, mask), batch["targets"])
        given = batch["given"]
        signs = design.row_scales.new_zeros(len(given), design.config.hidden_size)
        if given.any():
            with torch.no_grad():
                signs[given] = signs_of(design.encode(input_ids[given], mask[given]))
        nats = design.decoder(signs, batch["symbols"], batch["forms"], batch["mask"])
        return nats.sum() / batch["mask"][:, 1:].sum()


class RecordTrainer(BaseTrainer):
    options: RecordOptions
    score_names = ("loss", "record_bytes")
    lr_scheduler: torch.optim.lr_scheduler.LRScheduler | None

    def new_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        settings: dict[str, dict[str, object]] = {
            "rest": {},
            "encoder": {"lr": self.options.encoder_learning_rate},
            "layers": {"lr": self.options.muon_learning_rate, "muon": True},
            "tables": {"lr": self.options.table_learning_rate, **TABLE_SETTINGS},
        }
        return MuonAndAdamW.by_role(self.model, _role, settings, self.args)

    def create_scheduler(
        self, num_training_steps: int, optimizer: torch.optim.Optimizer | None = None
    ) -> torch.optim.lr_scheduler.LRScheduler:
        def share_of_rate(step: int) -> float:
            change = self.options.encoder_steps
            first, last = (0, change) if step < change else (change, num_training_steps)
            rising = (step - first + 1) / max(self.args.get_warmup_steps(last - first), 1)
            falling = (last - step) / max(self.options.decay_fraction * (last - first), 1)
            return max(0.0, min(rising, 1.0, falling))

        if self.lr_scheduler is None:
            self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(
                optimizer or self.create_optimizer(), share_of_rate
            )
        return self.lr_scheduler

    def _wrap_model(self, model: nn.Module, *more: object, **options: object) -> nn.Module:
        """What a step calls. `self.model` is still what is saved and loaded."""
        return self.accelerator.prepare_model(StageLoss(self.model.autoencoder))

    def batch_loss(self, model: nn.Module, inputs: Batch, labels_in_step: Tensor | None) -> Tensor:
        return model(inputs)

    def validation_scores(self, split: Dataset) -> dict[str, float]:
        if self.state.global_step <= self.options.encoder_steps:
            return {}
        texts = spread_evenly(split, self.options.max_eval_sentences)["text"][:]
        codec = SentComp(self.model, self.processing_class)
        sizes = [len(record) for record in cast(list[bytes], codec.to_bytes(texts))]
        return {"loss": mean_loss(codec, texts), "record_bytes": sum(sizes) / len(sizes)}


def _role(name: str, weight: Tensor) -> str:
    if ".encoder." in name:
        return "encoder"
    if ".layers." in name and weight.ndim == 2:
        return "layers"
    by_symbol = ("symbol_table", "block_table", "symbol_bias", "given_bias", "form_bias")
    return "tables" if any(part in name for part in by_symbol) else "rest"
