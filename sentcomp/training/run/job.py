"""What a kind of run does for itself. `loop.train` does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Generic, TypeVar

from datasets import Dataset
from torch import nn
from transformers import PreTrainedTokenizerFast, TrainingArguments

from ...codec import SentComp
from ...configuration import SentCompConfig
from ...data_prep.dataset import PreparedDataset
from ...evaluation.similarity import read_pairs, score_pairs
from ...hub.cards import Traits, write_model_card
from ...hub.export import Writer
from ...hub.publish import Publication, find_publication
from ...runtime.output import JsonObject
from .arguments import fit_to_length
from .batches import Batches
from .options import AutoencoderOptions
from .recipe import Options, Recipe
from .safeguards import Safeguards
from .teacher import Teacher
from .trainer import BaseTrainer

OwnOptions = TypeVar("OwnOptions", bound=AutoencoderOptions)


class Job(ABC, Generic[Options]):
    """Its methods are in order of use. Making one should refuse any bad setting."""

    score: str  # the validation score whose curve is kept
    # What the trainer gets. `plan` sets those that depend on the data.
    trainer_class: type[BaseTrainer]
    tokenizer: PreTrainedTokenizerFast
    model: nn.Module
    batches: Batches
    validation: Dataset

    def __init__(self, recipe: Recipe[Options], arguments: TrainingArguments) -> None:
        self.recipe, self.options, self.arguments = recipe, recipe.run, arguments
        self.data_seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
        self.batches_per_step = arguments.gradient_accumulation_steps * arguments.world_size
        # Inputs that decide the weights, beyond the recipe and the data, each by its known values.
        self.fingerprints: dict[str, list[str]] = {}

    def preparing_tokenizer(self) -> PreTrainedTokenizerFast | None:
        """The tokenizer to prepare sources with. `None` is `prepare`'s default."""
        return self.tokenizer

    @abstractmethod
    def plan(self, dataset: PreparedDataset) -> None:
        """Make the model and its batches. The main process goes first, and may write files."""

    def set_length(self, batches_per_epoch: float) -> int:
        """For `plan` to call: settles `arguments.max_steps`, and returns the batches in those."""
        self._steps_per_epoch = batches_per_epoch / self.batches_per_step
        fit_to_length(self.arguments, self._steps_per_epoch, self.options.decay_fraction)
        return self.arguments.max_steps * self.batches_per_step

    def trainer(self, safeguards: Safeguards) -> BaseTrainer:
        return self.trainer_class(
            self.options,
            safeguards,
            self._steps_per_epoch,
            model=self.model,
            args=self.arguments,
            train_dataset=self.batches,
            eval_dataset=self.validation,
            processing_class=self.tokenizer,
        )

    def begin(self, trainer: BaseTrainer) -> None:
        """Called while the model still has its first weights, even if the run is resuming."""

    @abstractmethod
    def complete_checkpoint(self, folder: Path, name: str) -> None:
        """Add what a checkpoint needs on the Hub."""

    @abstractmethod
    def finish(self, trainer: BaseTrainer, dataset: PreparedDataset, results: JsonObject) -> Writer:
        """Score the trained model, add that to the run's `results`, and return what saves both."""

    @abstractmethod
    def report(self, dataset: PreparedDataset, results: JsonObject) -> str:
        """The finished run's results, as text for a terminal."""

    @abstractmethod
    def publication(self) -> Publication:
        """The finished run, for the Hub."""


class AutoencoderJob(Job[OwnOptions]):
    """What the jobs of vector models and record models share."""

    traits = Traits()  # for the card of a checkpoint from the middle of the run

    def __init__(self, recipe: Recipe[OwnOptions], arguments: TrainingArguments) -> None:
        super().__init__(recipe, arguments)
        self.base = base_model(recipe.run)
        self.teacher = Teacher(recipe.run.teacher) if recipe.run.teacher else None
        self._pairs = read_pairs(recipe.run.pairs) if recipe.run.pairs else None

    def similarity(self, trained: SentComp, **controls: SentComp) -> JsonObject:
        """The part of the results that `--pairs` asks for."""
        assert self._pairs and self.options.pairs
        scores = {name: score_pairs(x, self._pairs)["spearman"] for name, x in controls.items()}
        own = score_pairs(trained, self._pairs)
        return {"file": Path(self.options.pairs).name, **own, **scores}

    def complete_checkpoint(self, folder: Path, name: str) -> None:
        write_model_card(None, folder, name, self.traits)

    def publication(self) -> Publication:
        return find_publication(self.recipe.output_dir)


def base_model(options: AutoencoderOptions) -> SentComp | None:
    """The checkpoint to fine-tune, if any."""
    if not options.model:
        return None
    trusted = options.trust_remote_code
    return SentComp.from_pretrained(options.model, device="cpu", trust_remote_code=trusted)


def tuned_config(recipe: Recipe, base: SentComp, free_fields: Collection[str]) -> SentCompConfig:
    """A checkpoint fixes its architecture. Only its dropout and `free_fields` may change."""
    saved = base.model.config.to_dict()
    for key, value in recipe.model.items():
        if saved[key] != value and key not in free_fields and not key.endswith("_dropout_prob"):
            raise ValueError(
                f"{key} is fixed by --model {recipe.run.model}; "
                "leave it out, or use --recipe finetune"
            )
    return SentCompConfig.from_dict(saved | recipe.model)
