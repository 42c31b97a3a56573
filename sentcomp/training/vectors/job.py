"""A vector model's part in a run, from its first weights to its report."""

import copy
import functools
from pathlib import Path

import torch
from transformers import TrainingArguments, set_seed

from ...codec import SentComp
from ...data_prep.dataset import PreparedDataset
from ...evaluation.similarity import read_pairs
from ...hub.cards import Traits, write_model_card
from ...hub.export import Writer, describe_model, write_model
from ...hub.publish import Publication, find_publication
from ...runtime.output import JsonObject
from ..run.recipe import Recipe
from ..run.safeguards import Safeguards
from ..run.teacher import Teacher
from .batches import Batches
from .factored_trainer import FactoredTrainer
from .options import VectorOptions
from .plan import (
    base_codec,
    checked_config,
    given_tokenizer,
    plan_batches,
    preparing_tokenizer,
    starting_codec,
    tokenizer_from_data,
)
from .results import format_results, measure
from .row_batches import RowBatches
from .row_model import RowModel
from .row_trainer import RowTrainer
from .trainer import VectorTrainer


def vector_trainer(
    options: VectorOptions,
    safeguards: Safeguards,
    steps_per_epoch: float,
    start: SentComp,
    batches: Batches | RowBatches,
    **arguments: object,
) -> VectorTrainer:
    """The kind of trainer that the options ask for. `arguments` are `Trainer`'s."""
    kind = FactoredTrainer if options.gated_positions else VectorTrainer
    model: torch.nn.Module = start.model
    if isinstance(batches, RowBatches):
        counts = torch.from_numpy(batches.sentences.token_counts(start.model.config.vocab_size))
        kind, model = RowTrainer, RowModel(start.model, options.code_size, counts)
    parts = {"model": model, "train_dataset": batches, "processing_class": start.tokenizer}
    return kind(options, safeguards, steps_per_epoch, **parts, **arguments)


class VectorJob:
    """See `training.run.Job`."""

    score = "weighted_accuracy"

    def __init__(self, recipe: Recipe[VectorOptions], arguments: TrainingArguments) -> None:
        self._recipe, self._arguments, options = recipe, arguments, recipe.run
        self._base = base_codec(recipe)
        self._config = checked_config(recipe, self._base)
        self._teacher = Teacher(options.teacher) if options.teacher else None
        self._pairs = read_pairs(options.pairs) if options.pairs else None
        self._given_tokenizer = given_tokenizer(recipe, self._base)
        self.tokenizer = preparing_tokenizer(recipe, self._given_tokenizer)
        self.fingerprints: dict[str, list[str]] = {}

    def plan(self, dataset: PreparedDataset) -> None:
        recipe, self._dataset = self._recipe, dataset
        tokenizer = self._given_tokenizer or tokenizer_from_data(
            recipe, dataset, self._config.vocab_size, self._teacher
        )
        set_seed(self._arguments.seed)
        self._codec = starting_codec(recipe, self._config, self._base, tokenizer)
        self._batches, self._steps_per_epoch = plan_batches(
            recipe, self._arguments, dataset, self._codec, self._teacher
        )

    def trainer(self, safeguards: Safeguards) -> VectorTrainer:
        trainer = vector_trainer(
            self._recipe.run,
            safeguards,
            self._steps_per_epoch,
            self._codec,
            self._batches,
            args=self._arguments,
            eval_dataset=self._dataset.split("validation"),
        )
        self._start = SentComp(copy.deepcopy(trainer.ordinary_model()).cpu(), self._codec.tokenizer)
        return trainer

    def complete_checkpoint(self, folder: Path, name: str) -> None:
        write_model_card(None, folder, name, Traits())

    def finish(self, trainer: VectorTrainer, results: JsonObject) -> Writer:
        results["training"]["flops"] = trainer.estimate_flops()
        model = trainer.ordinary_model()
        if self._recipe.run.round_to_float16:
            model.half().float()
        with torch.no_grad():
            model.autoencoder.round_for_storage()
        codec = SentComp(model, self._codec.tokenizer)
        self._start.model.to(codec.model.device)
        results["model"] |= describe_model(codec) | {"parameters": model.num_parameters()}
        tested = SentComp(trainer.tested_model(model), codec.tokenizer)
        results |= measure(tested, self._start, self._dataset, self._recipe, self._pairs)
        return functools.partial(write_model, codec, results)

    def report(self, results: JsonObject, dataset: PreparedDataset) -> str:
        return format_results(results, SentComp.from_pretrained(self._recipe.output_dir), dataset)

    def publication(self) -> Publication:
        return find_publication(self._recipe.output_dir)
