"""A vector model's `Trainer`: its loss, its learning rates and its validation scores."""

import torch
from datasets import Dataset
from torch import Tensor, nn

from ...codec import SentComp
from ...data_prep.dataset import spread_evenly
from ...evaluation.options import Condition
from ...evaluation.reconstruction.accuracy import HEADLINE_SCORES
from ...evaluation.reconstruction.scoring import mean_loss, score
from ...modeling_sentcomp import SentCompForReconstruction
from ..run.targets import meaning_loss
from ..run.trainer import BaseTrainer, Batch, count_flops
from .options import VectorOptions

_BATCHES_FOR_FLOPS = 16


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

    def validated_model(self) -> SentCompForReconstruction:
        """The weights as they are now, in whichever form is cheapest to score."""
        return self.model

    def tested_model(self, saved: SentCompForReconstruction) -> SentCompForReconstruction:
        """The weights that are about to be saved, in whichever form is cheapest to score."""
        return saved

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
        codec = SentComp(self.validated_model(), self.processing_class)
        scores = score(codec, [texts], len(texts), condition, controls=False)
        scores["loss"] = mean_loss(codec, texts)
        return {key: scores[key] for key in self.score_names}

    @torch.no_grad()
    def estimate_flops(self) -> float:
        """The run's matrix arithmetic: a few batches' forward passes, and twice that backward."""
        batches, model = self.train_dataset, self.model.train()
        sample = range(0, len(batches), len(batches) // _BATCHES_FOR_FLOPS + 1)
        forward = count_flops(
            lambda: [self.compute_loss(model, self._prepare_inputs(batches[x])) for x in sample]
        )
        model.eval()
        return 3 * forward * len(batches) / max(len(sample), 1)
