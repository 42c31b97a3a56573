"""A record model's part in a run, from its first weights to its report."""

import copy
import functools
from pathlib import Path
from typing import cast

from transformers import TrainingArguments, set_seed

from ...codec import SentComp
from ...data_prep.dataset import PreparedDataset
from ...evaluation.similarity import read_pairs
from ...hub.cards import Traits, write_model_card
from ...hub.export import Writer, describe_model, write_model
from ...hub.publish import Publication, find_publication
from ...modeling_causal import CausalAutoencoder
from ...runtime.output import JsonObject
from ..run.recipe import Recipe
from ..run.safeguards import Safeguards
from ..run.teacher import Teacher
from .options import RecordOptions
from .plan import fresh_config, new_codec, plan_stages, tuned_config
from .results import format_results, measure
from .start import start_decoder
from .trainer import DecoderStart, RecordTrainer


class RecordJob:
    """See `training.run.Job`."""

    score = "record_bytes"

    def __init__(self, recipe: Recipe[RecordOptions], arguments: TrainingArguments) -> None:
        self._recipe, self._arguments, options = recipe, arguments, recipe.run
        self._pairs = read_pairs(options.pairs) if options.pairs else None
        self.fingerprints: dict[str, list[str]] = {}
        self._base: SentComp | None = None
        self._teacher: Teacher | None = None
        if options.model:
            self._base = SentComp.from_pretrained(options.model, device="cpu")
            self.tokenizer = self._base.tokenizer
            self._config = tuned_config(recipe, self._base)
        else:
            self._teacher = Teacher(str(options.teacher))
            self.tokenizer = self._teacher.tokenizer()
            self._config = fresh_config(recipe, self._teacher, self.tokenizer)

    def plan(self, dataset: PreparedDataset) -> None:
        set_seed(self._arguments.seed)
        self._dataset, self._codec = dataset, new_codec(self._config, self.tokenizer)
        if self._base:
            self._codec.model.load_state_dict(self._base.model.state_dict())
        self._plan = plan_stages(
            self._recipe.run, self._arguments, dataset, self._codec, self._teacher
        )
        self._start = SentComp(copy.deepcopy(self._codec.model), self.tokenizer)

    def trainer(self, safeguards: Safeguards) -> RecordTrainer:
        trainer = RecordTrainer(
            self._recipe.run,
            safeguards,
            self._plan.steps_per_epoch,
            model=self._codec.model,
            args=self._arguments,
            train_dataset=self._plan.batches,
            eval_dataset=self._dataset.split("validation"),
            processing_class=self.tokenizer,
        )
        if not self._base:
            design = cast(CausalAutoencoder, self._codec.model.autoencoder)
            step = self._recipe.run.encoder_steps
            trainer.add_callback(DecoderStart(design, step, self._plan.decoder_batches))
        return trainer

    def complete_checkpoint(self, folder: Path, name: str) -> None:
        write_model_card(None, folder, name, Traits(writes_records=True, has_meaning=True))

    def finish(self, trainer: RecordTrainer, results: JsonObject) -> Writer:
        options = self._recipe.run
        trainer.model.autoencoder.round_for_storage()
        codec = SentComp(trainer.model, self.tokenizer)
        results["model"] |= describe_model(codec)
        results["credits"] = options.credits or []
        first_decoder = self._base or self._first_decoder(codec)
        results |= measure(codec, self._start, first_decoder, self._dataset, options, self._pairs)
        return functools.partial(write_model, codec, results)

    def _first_decoder(self, trained: SentComp) -> SentComp:
        """The model between its stages, made again, because a resumed run never saw that."""
        codec = SentComp(copy.deepcopy(self._start.model), self.tokenizer)
        design = cast(CausalAutoencoder, codec.model.autoencoder)
        encoder = cast(CausalAutoencoder, trained.model.autoencoder).encoder
        design.encoder.load_state_dict(encoder.state_dict())
        set_seed(self._arguments.seed)
        start_decoder(design, self._plan.decoder_batches)
        return codec

    def report(self, results: JsonObject, dataset: PreparedDataset) -> str:
        return format_results(results)

    def publication(self) -> Publication:
        return find_publication(self._recipe.output_dir)
