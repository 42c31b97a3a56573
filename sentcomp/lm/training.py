"""A language model's part in a run: its recipe, its batches, its length and its scores."""

import copy
import functools
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from transformers import TrainingArguments, set_seed

from ..codec import SentComp
from ..data_prep.dataset import PreparedDataset
from ..hub.export import Writer
from ..hub.publish import Publication
from ..runtime.output import JsonObject, atomic_write
from ..training.arguments import fit_to_length
from ..training.batches import ShuffledSampler, batch_seed
from ..training.folder import ENCODER
from ..training.recipe import RECIPES, Recipe, RecipeKind, Settings, read_recipe
from ..training.safeguards import Safeguards
from ..training.trainer import BaseTrainer, Batch, count_flops
from .checkpoint import LanguageModel, config_for, find_publication, write_card_and_encoder
from .configuration import DERIVED_FIELDS, SentenceLMConfig
from .modeling import SentenceLM
from .options import LanguageModelOptions
from .report import draw_samples, format_results
from .scoring import score
from .start import start
from .windows import as_batch, read_documents, windows

_BATCHES_FOR_FLOPS = 48
_KIND = RecipeKind(
    options=LanguageModelOptions,
    config=SentenceLMConfig,
    fixed_fields=DERIVED_FIELDS,
    folder=RECIPES / "lm",
    output_prefix="lm-",
)


def load_recipe(flags: Settings) -> Recipe[LanguageModelOptions]:
    """The recipe that `flags` name and override."""
    recipe = read_recipe(_KIND, flags, default="sentence")
    if recipe.training.get("load_best_model_at_end"):
        recipe.training.setdefault("metric_for_best_model", "bits_per_byte")
        recipe.training.setdefault("greater_is_better", False)
    return recipe


class _Batches(torch.utils.data.Dataset[Batch]):
    """Shuffled stretches of the split, each one window long. See `training.batches`."""

    def __init__(
        self, split: Dataset, encoder: SentComp, config: SentenceLMConfig, size: int, seed: int
    ) -> None:
        self._split = split.select_columns(["text", "document", "position"])
        self._backend, self._config, self._seed = encoder.tokens.backend, config, seed
        self._stretch = config.context_sentences + 1
        self.sampler = ShuffledSampler(np.arange(0, len(split), self._stretch), size, seed)
        self.count = 0

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, batch: int) -> Batch:
        found = []
        for first in self.sampler.rows(batch).tolist():
            rows = range(first, min(first + self._stretch, len(self._split)))
            for document in read_documents(self._split, rows, self._backend, self._config):
                found += windows(document, self._config, overlap=False)
        return as_batch(found, self._config) | {"seed": batch_seed(self._seed, batch)}


@torch.no_grad()
def _flops_per_batch(model: SentenceLM, batches: _Batches) -> float:
    """Matrix products, padding included. Backward is twice forward, except in the encoder.

    This overcounts the literal variant, whose frozen decoder needs no gradients for its weights.
    """
    total = 0
    for index in range(_BATCHES_FOR_FLOPS):
        batch = batches[index]
        torch.manual_seed(batch.pop("seed"))
        total += 3 * count_flops(functools.partial(model.train(), **batch))
        if model.config.has_core:
            sentences = batch["input_ids"], batch["attention_mask"]
            total -= 2 * count_flops(functools.partial(model.autoencoder.encode, *sentences))
    return total / _BATCHES_FOR_FLOPS


class LanguageModelTrainer(BaseTrainer):
    options: LanguageModelOptions

    def learning_rate_for(self, parameter: str) -> float | None:
        if parameter.startswith(("core", "from_vector", "to_input", "to_output")):
            return self.options.core_learning_rate
        is_table = parameter in ("head.transformer.wte.weight", "one_pass.bias_table")
        return self.options.table_learning_rate if is_table else None

    def validation_scores(self, split: Dataset) -> dict[str, float]:
        backend = self.processing_class.backend_tokenizer
        scores = score(self.model, backend, split, self.options.max_eval_sentences)
        return {"bits_per_byte": scores["bits_per_byte"]}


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
        options, arguments, self._dataset = self._recipe.run, self._arguments, dataset
        place, split = self._recipe.output_dir / ENCODER, dataset.split("train")
        if not self._config.encoder_name and not place.exists():
            with atomic_write(place) as draft:
                self._encoder.save_pretrained(draft)
        set_seed(arguments.seed)
        self._model = SentenceLM(self._config)
        self._model.use_encoder(self._encoder.model)
        start(self._model, self._encoder, split)
        self._untrained = copy.deepcopy(self._model)

        seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
        size = arguments.per_device_train_batch_size
        self._batches = _Batches(split, self._encoder, self._config, size, seed)
        batches_per_step = arguments.gradient_accumulation_steps * arguments.world_size
        self._flops_per_step = batches_per_step * _flops_per_batch(self._model, self._batches)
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
            eval_dataset=self._dataset.split("validation"),
            processing_class=self.tokenizer,
        )

    def complete_checkpoint(self, folder: Path, name: str) -> None:
        write_card_and_encoder(self._config, self._encoder, None, folder, name)

    def finish(self, trainer: BaseTrainer, record: JsonObject) -> Writer:
        trained = LanguageModel(self._model, self._encoder)
        test = self._encoder.tokens.backend, self._dataset.split("test")
        limit = self._recipe.run.max_test_sentences
        record["training"]["flops"] = self._flops_per_step * trainer.state.global_step
        record["model"] |= {"weights": trained.fingerprint(), "variant": self._config.variant}
        record["test"] = score(self._model, *test, limit)
        record["test"]["untrained"] = score(self._untrained.to(self._model.device), *test, limit)
        record["samples"] = draw_samples(trained)
        return functools.partial(trained.write, record)

    def report(self, results: JsonObject, dataset: PreparedDataset) -> str:
        return format_results(results)

    def publication(self) -> Publication:
        return find_publication(self._recipe.output_dir)
