"""A vector model's batches of padded sentences."""

from dataclasses import dataclass

import numpy as np
from datasets import Dataset

from ...codec.batching import pad
from ...modeling_design import IGNORED_LABEL
from ..run.batches import Batch, Batches, Sampler
from .input_noise import InputNoise
from .meaning import MeaningTargets


@dataclass
class SentenceBatches(Batches):
    split: Dataset
    sampler: Sampler
    pad_id: int | None
    noise: InputNoise | None = None
    distillation: MeaningTargets | None = None  # adds other sentences, with the teacher's targets

    def make(self, number: int) -> Batch:
        sentences = self.split[self.sampler.rows(number).tolist()]["input_ids"]
        labels, label_mask = input_ids, mask = pad(sentences, self.pad_id)
        if self.noise:
            random = np.random.default_rng(self.seed_of(number))
            input_ids, mask = pad([self.noise.corrupt(x, random) for x in sentences], self.pad_id)
        return {
            "input_ids": input_ids,
            "attention_mask": mask,
            "decoder_attention_mask": label_mask,
            "labels": labels.masked_fill(~label_mask, IGNORED_LABEL),
            "distillation": self.distillation(number) if self.distillation else None,
        }
