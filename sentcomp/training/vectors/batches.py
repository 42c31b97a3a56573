"""A vector model's batches. Each is a pure function of the seed and its number."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from datasets import Dataset

from ...codec.batching import pad
from ...configuration import SentCompConfig
from ...modeling_design import IGNORED_LABEL
from ..run.batches import Sampler, batch_seed
from ..run.trainer import Batch
from .input_noise import InputNoise


class Batches(torch.utils.data.Dataset[Batch]):
    """Item n is the whole of batch n. `distillation` adds sentences with the teacher's targets."""

    def __init__(
        self,
        split: Dataset,
        sampler: Sampler,
        count: int,
        config: SentCompConfig,
        seed: int,
        distillation: Callable[[int], dict[str, torch.Tensor]] | None = None,
        noise: InputNoise | None = None,
    ) -> None:
        self._noise = noise
        self._split = split.select_columns("input_ids")
        self._sampler, self._count, self._seed, self._distillation = (
            sampler,
            count,
            seed,
            distillation,
        )
        self._pad = functools.partial(pad, pad_id=config.pad_token_id)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, batch: int) -> Batch:
        sentences = self._split[self._sampler.rows(batch).tolist()]["input_ids"]
        seed = batch_seed(self._seed, batch)
        labels, label_mask = input_ids, mask = self._pad(sentences)
        if self._noise:
            random = np.random.default_rng(seed)
            input_ids, mask = self._pad([self._noise.corrupt(ids, random) for ids in sentences])
        return {
            "input_ids": input_ids,
            "attention_mask": mask,
            "decoder_attention_mask": label_mask,
            "labels": labels.masked_fill(~label_mask, IGNORED_LABEL),
            "seed": seed,
            "distillation": self._distillation(batch) if self._distillation else None,
        }
