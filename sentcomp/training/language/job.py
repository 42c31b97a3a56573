"""A language model's part in a run: its recipe, its batches, its length and its scores."""

import copy
import functools
import math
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
    round_for_storage,
    write_card_and_encoder,
    write_model,
)
from ...lm.configuration import DERIVED_FIELDS, SentenceLMConfig
from ...lm.modeling import SentenceLMModel
from ...lm.reader import Reader
from ...lm.report import draw_samples, format_results
from ...lm.scoring import of_sources, score
from ...lm.windows import windows
from ...runtime.output import JsonObject, atomic_write
from ..run.arguments import fit_to_length
from ..run.batches import ShuffledSampler, batch_seed
from ..run.catalog import LM_RECIPES
from ..run.folder import ENCODER
from ..run.recipe import Recipe, RecipeKind, Settings, read_recipe
from ..run.safeguards import Safeguards
from ..run.trainer import BaseTrainer, Batch, count_flops
from .options import LanguageModelOptions
from .start import start

_BATCHES_FOR_FLOPS, _SLOW_BATCHES_FOR_FLOPS = 48, 4
_CORE_PARAMETERS = ("core", "from_vector", "to_input", "to_output", "decoder_head.core")
_KIND = RecipeKind(
    options=LanguageModelOptions,
    config=SentenceLMConfig,
    fixed_fields=DERIVED_FIELDS,
    folder=LM_RECIPES,
    output_prefix="lm-",
)


def load_recipe(flags: Settings) -> Recipe[LanguageModelOptions]:
    """The recipe that `flags` name and override."""
    recipe = read_recipe(_KIND, flags, default="base-sentence")
    if recipe.training.get("load_best_model_at_end"):
        recipe.training.setdefault("metric_for_best_model", "bits_per_byte")
        recipe.training.setdefault("greater_is_better", False)
    return recipe


class _Batches(torch.utils.data.Dataset[Batch]):
    """Shuffled stretches of the split, each one window long. See `training.batches`."""

    def __init__(self, split: Dataset, reader: Reader, size: int, seed: int) -> None:
        self._split = split.select_columns(["text", "document", "position"])
        self._reader, self._seed = reader, seed
        self._stretch = reader.config.context_sentences + 1
        self.sampler = ShuffledSampler(np.arange(0, len(split), self._stretch), size, seed)
        self.count = 0

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, batch: int) -> Batch:
        found = []
        for first in self.sampler.rows(batch).tolist():
            rows = range(first, min(first + self._stretch, len(self._split)))
            for document in self._reader.documents(self._split, rows):
                found += windows(document, self._reader.config, overlap=False)
        return self._reader.batch(found) | {"seed": batch_seed(self._seed, batch)}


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
    tokens, reader = model.encoder.tokens, Reader(model.config, model.encoder)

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


class LanguageModelJob:
    """See `training.run.Job`."""

    score = "bits_per_byte"

    def __init__(self, recipe: Recipe[LanguageModelOptions], arguments: TrainingArguments) -> None:
        self._recipe, self._arguments = recipe, arguments
        self._encoder = SentComp.from_pretrained(recipe.run.encoder, device="cpu")
        self._config = config_for(recipe.run.encoder, self._encoder, recipe.model)
        self.tokenizer = self._encoder.tokenizer
        self.fingerprints = {"encoder": self._encoder.tokens.known_fingerprints}

    def plan(self, dataset: PreparedDataset) -> None:
        options, arguments = self._recipe.run, self._arguments
        self._splits = {x: of_sources(dataset.split(x), options.only_sources) for x in SPLITS}
        place, split = self._recipe.output_dir / ENCODER, self._splits["train"]
        if not self._config.encoder_name and not place.exists():
            with atomic_write(place) as draft:
                self._encoder.save_pretrained(draft)
        set_seed(arguments.seed)
        self._model = SentenceLMModel(self._config)
        start(self._model, self._encoder, split)
        self._untrained = copy.deepcopy(self._model)
        for model in (self._model, self._untrained):
            model.use_encoder(self._encoder)

        seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
        size = arguments.per_device_train_batch_size
        self._batches = _Batches(split, Reader(self._config, self._encoder), size, seed)
        batches_per_step = arguments.gradient_accumulation_steps * arguments.world_size
        flops = _decoder_head_flops if self._config.has_decoder_head else _flops_per_batch
        self._flops_per_step = batches_per_step * flops(self._model, self._batches)
        if options.max_flops is not None and arguments.max_steps < 0:
            arguments.max_steps = round(options.max_flops / self._flops_per_step)
        self._steps_per_epoch = self._batches.sampler.batches_per_epoch / batches_per_step
        fit_to_length(arguments, self._steps_per_epoch, options.decay_fraction)
        self._batches.count = arguments.max_steps * batches_per_step

    def trainer(self, safeguards: Safeguards) -> LanguageModelTrainer:
        return LanguageModelTrainer(
            self._recipe.run,
            safeguards,
            self._steps_per_epoch,
            model=self._model,
            args=self._arguments,
            train_dataset=self._batches,
            eval_dataset=self._splits["validation"],
            processing_class=self.tokenizer,
        )

    def complete_checkpoint(self, folder: Path, name: str) -> None:
        write_card_and_encoder(self._model, None, folder, name)

    def finish(self, trainer: BaseTrainer, record: JsonObject) -> Writer:
        trained, test = self._model, (self._splits["test"], self._recipe.run.max_test_sentences)
        round_for_storage(trained)
        record["training"]["flops"] = self._flops_per_step * trainer.state.global_step
        record["model"] |= {"weights": fingerprint(trained), "variant": self._config.variant}
        record["test"] = score(trained, *test)
        record["test"]["untrained"] = score(self._untrained.to(trained.device), *test)
        record["samples"] = draw_samples(trained)
        return functools.partial(write_model, trained, record)

    def report(self, results: JsonObject, dataset: PreparedDataset) -> str:
        return format_results(results)

    def publication(self) -> Publication:
        return find_publication(self._recipe.output_dir)
