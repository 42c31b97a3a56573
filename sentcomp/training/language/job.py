"""A language model's part in a run: its batches, its length and its scores."""

import copy
import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from transformers import TrainingArguments, set_seed

from ...codec import SentComp
from ...data_prep.dataset import PreparedDataset
from ...data_prep.options import SPLITS
from ...hub.export import Writer
from ...hub.publish import Publication
from ...lm.checkpoint import (
    config_for,
    find_publication,
    fingerprint,
    write_card_and_encoder,
    write_model,
)
from ...lm.encoders import ENCODER
from ...lm.generation import generate, sampler
from ...lm.modeling import SentenceLMModel
from ...lm.reader import Reader
from ...lm.scoring import format_scores, of_sources, score
from ...lm.windows import windows
from ...runtime.output import JsonObject, atomic_write
from ...runtime.terminal import printable
from ..run.batches import Batch, Batches, ShuffledSampler
from ..run.job import Job
from ..run.recipe import Recipe
from ..run.trainer import BaseTrainer, count_flops
from .options import LanguageModelOptions
from .start import start

_BATCHES_FOR_FLOPS, _SLOW_BATCHES_FOR_FLOPS = 48, 4
_PROMPTS = ("", "The ferry left at six. By nine it had reached the island.")  # our own sentences
_CORE_PARAMETERS = ("core", "from_vector", "to_input", "to_output", "decoder_head.core")


@dataclass
class _Batches(Batches):
    """Stretches of the split, each one window long."""

    split: Dataset
    reader: Reader
    sampler: ShuffledSampler  # of their first rows

    def make(self, number: int) -> Batch:
        found, config = [], self.reader.config
        for first in self.sampler.rows(number).tolist():
            rows = range(first, min(first + config.context_sentences + 1, len(self.split)))
            for document in self.reader.documents(self.split, rows):
                found += windows(document, config, overlap=False)
        return self.reader.batch(found)


@torch.no_grad()
def _flops_per_batch(model: SentenceLMModel, batches: _Batches) -> float:
    """Matrix products, padding included. Backward is twice forward, except in the encoder.

    This overcounts the literal variant, whose frozen decoder needs no gradients for its weights.
    """
    total = 0
    for index in range(_BATCHES_FOR_FLOPS):
        batch = batches[index]
        torch.manual_seed(batch.pop("seed"))
        total += 3 * count_flops(functools.partial(model.train(), **batch))
        if model.config.reads_vectors:
            sentences = batch["input_ids"], batch["attention_mask"]
            total -= 2 * count_flops(functools.partial(model.autoencoder.encode, *sentences))
    return total / _BATCHES_FOR_FLOPS


def _decoder_head_flops(model: SentenceLMModel, batches: _Batches) -> float:
    """The same for a decoder head: both passes as they run, and the encoder's with no padding."""
    tokens, reader = model.encoder.tokens, batches.reader

    def train_on(batch: Batch) -> None:
        del batch["seed"]
        model.train()(**batch).loss.backward()
        model.zero_grad()
        if model.config.reads_vectors:  # the core made these, out of the counter's sight
            rows = zip(batch["input_ids"], batch["attention_mask"], strict=True)
            for ids in tokens.tokenize(reader.detokenize(x[mask].tolist() for x, mask in rows)):
                tokens.encode([ids])

    sample = [batches[index] for index in range(_SLOW_BATCHES_FOR_FLOPS)]
    return sum(count_flops(functools.partial(train_on, x)) for x in sample) / len(sample)


def _sample(model: SentenceLMModel, prompt: str) -> JsonObject:
    count, temperature, seed = 3, 0.8, 0
    text = list(generate(model, prompt, count, sampler(temperature, seed)))
    settings = {"prompt": prompt, "sentences": count, "temperature": temperature, "seed": seed}
    return {**settings, "text": text}


class LanguageModelTrainer(BaseTrainer):
    options: LanguageModelOptions
    score_names = ("loss", "bits_per_byte")

    def learning_rate_for(self, parameter: str) -> float | None:
        if parameter.startswith(_CORE_PARAMETERS):
            return self.options.core_learning_rate
        is_table = parameter == "head.transformer.wte.weight" or parameter.endswith("_table")
        return self.options.table_learning_rate if is_table else None

    def validation_scores(self, split: Dataset) -> dict[str, float]:
        scores = score(self.model, split, self.options.max_eval_sentences)
        bits = scores["bits_per_byte"]
        return {"loss": bits * math.log(2), "bits_per_byte": bits}  # the loss in nats for each byte


class LanguageModelJob(Job[LanguageModelOptions]):
    score = "bits_per_byte"
    trainer_class = LanguageModelTrainer
    model: SentenceLMModel

    def __init__(self, recipe: Recipe[LanguageModelOptions], arguments: TrainingArguments) -> None:
        super().__init__(recipe, arguments)
        self._encoder = SentComp.from_pretrained(recipe.run.encoder, device="cpu")
        self._config = config_for(recipe.run.encoder, self._encoder, recipe.model)
        self.tokenizer = self._encoder.tokenizer
        self.fingerprints = {"encoder": self._encoder.tokens.known_fingerprints}

    def plan(self, dataset: PreparedDataset) -> None:
        options, arguments, config = self.options, self.arguments, self._config
        splits = (of_sources(dataset.split(name), options.only_sources) for name in SPLITS)
        train, self.validation, self._test = splits
        place = self.recipe.output_dir / ENCODER
        if not config.encoder_name and not place.exists():
            with atomic_write(place) as draft:
                self._encoder.save_pretrained(draft)
        set_seed(arguments.seed)
        self.model = SentenceLMModel(config)
        start(self.model, self._encoder, train)
        self._untrained = copy.deepcopy(self.model)
        for model in (self.model, self._untrained):
            model.use_encoder(self._encoder)

        firsts = np.arange(0, len(train), config.context_sentences + 1)
        order = ShuffledSampler(firsts, arguments.per_device_train_batch_size, self.data_seed)
        text = train.select_columns(["text", "document", "position"])
        self.batches = _Batches(0, self.data_seed, text, Reader(config, self._encoder), order)
        flops = _decoder_head_flops if config.has_decoder_head else _flops_per_batch
        self._flops_per_step = self.batches_per_step * flops(self.model, self.batches)
        if options.max_flops is not None and arguments.max_steps < 0:
            arguments.max_steps = round(options.max_flops / self._flops_per_step)
        self.batches.count = self.set_length(order.batches_per_epoch)

    def complete_checkpoint(self, folder: Path, name: str) -> None:
        write_card_and_encoder(self.model, None, folder, name)

    def finish(self, trainer: BaseTrainer, dataset: PreparedDataset, results: JsonObject) -> Writer:
        trained, test = self.model, (self._test, self.options.max_test_sentences)
        if self._config.has_decoder_head:  # which is stored in float16, and so is tested in that
            trained.half().float()
        results["training"]["flops"] = self._flops_per_step * trainer.state.global_step
        results["model"] |= {"weights": fingerprint(trained), "variant": self._config.variant}
        results["test"] = score(trained, *test)
        results["test"]["untrained"] = score(self._untrained.to(trained.device), *test)
        prompts = _PROMPTS[:1] if self._config.variant == "no_context" else _PROMPTS
        results["samples"] = [_sample(trained, prompt) for prompt in prompts]
        return functools.partial(write_model, trained, results)

    def report(self, dataset: PreparedDataset, results: JsonObject) -> str:
        sample = "\n".join(map(printable, results["samples"][0]["text"]))
        return f"Held out: {format_scores(results['test'])}\n\nA new document:\n{sample}"

    def publication(self) -> Publication:
        return find_publication(self.recipe.output_dir)
