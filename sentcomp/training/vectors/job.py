"""A vector model's part in a run, from its first weights to its report."""

import copy
import functools

import torch
from datasets import Dataset
from transformers import PreTrainedTokenizerFast, TrainingArguments, set_seed

from ...codec import SentComp
from ...configuration import SentCompConfig
from ...data_prep.dataset import TOKENIZER_FOLDER, PreparedDataset, sample_texts
from ...data_prep.tokenization import load_tokenizer
from ...evaluation.controls import without_layers
from ...evaluation.options import CLEAN
from ...evaluation.reconstruction.scoring import score
from ...evaluation.reconstruction.tables import control_rows, format_scores
from ...evaluation.round_trips import format_round_trip, round_trip
from ...evaluation.sample_text import LONG_SENTENCE, SENTENCES
from ...evaluation.similarity import format_pairs
from ...hub.export import Writer, describe_model, write_model
from ...modeling_sentcomp import SentCompForReconstruction
from ...runtime.output import JsonObject
from ..run.batches import LengthSampler, Sampler, ShuffledSampler, usable_rows
from ..run.data import stand_in_tokenizer, trained_tokenizer, training_tokens
from ..run.job import AutoencoderJob
from ..run.recipe import Recipe
from ..run.teacher import distillation_texts
from .batches import SentenceBatches
from .config import checked_config
from .factored import factored_model
from .input_noise import InputNoise
from .meaning import MeaningTargets, shared_rows
from .options import BYTE_LEVEL_BPE, VectorOptions
from .row_batches import RowBatches, SentencesByLength
from .row_model import RowModel
from .trainers import FactoredTrainer, RowTrainer, VectorTrainer

_EXAMPLE_NOISE_LEVELS = (0.0, 0.3, 0.6, 1.0)


class VectorJob(AutoencoderJob[VectorOptions]):
    score = "weighted_accuracy"

    def __init__(self, recipe: Recipe[VectorOptions], arguments: TrainingArguments) -> None:
        super().__init__(recipe, arguments)
        self._config, name = checked_config(recipe, self.base), recipe.run.tokenizer
        self.tokenizer = self.base.tokenizer if self.base else None  # `None` comes from the data
        if name and name != BYTE_LEVEL_BPE:
            self.tokenizer = load_tokenizer(name)

    def preparing_tokenizer(self) -> PreTrainedTokenizerFast | None:
        return stand_in_tokenizer() if self.options.tokenizer == BYTE_LEVEL_BPE else self.tokenizer

    def plan(self, dataset: PreparedDataset) -> None:
        options, folder = self.options, self.recipe.output_dir
        if options.tokenizer == BYTE_LEVEL_BPE:
            size = self._config.vocab_size
            self.tokenizer = trained_tokenizer(dataset, size, folder, self.teacher)
        elif self.tokenizer is None:
            self.tokenizer = load_tokenizer(dataset.folder / TOKENIZER_FOLDER)
        set_seed(self.arguments.seed)
        self.codec = SentComp(self._first_model(), self.tokenizer)
        self.validation = dataset.split("validation")
        split = training_tokens(dataset, self.tokenizer, options.max_train_sentences, folder)
        if options.row_length and options.tokens_per_batch:
            self._plan_rows(split, options.row_length, options.tokens_per_batch)
        else:
            self._plan_sentences(split, dataset)

    def _first_model(self) -> SentCompForReconstruction:
        """A copy of the base model, or else a new one that is sized to the tokenizer."""
        options, tokenizer = self.options, self.tokenizer
        if self.base:
            model = SentCompForReconstruction(self._config)
            model.load_state_dict(self.base.model.state_dict())
            return model
        wanted_size = self.recipe.model.get("vocab_size")
        if options.tokenizer != BYTE_LEVEL_BPE and wanted_size not in (None, len(tokenizer)):
            raise ValueError(
                f"vocab_size comes from the tokenizer, which has {len(tokenizer)}; leave it out"
            )
        first, last = tokenizer("")["input_ids"]
        ids = {"pad_token_id": tokenizer.pad_token_id, "bos_token_id": first, "eos_token_id": last}
        sizes = {"vocab_size": len(tokenizer)}
        if self._config.meaning_size:
            spellings, rows = shared_rows(tokenizer)
            sizes["meaning_vocab_size"] = len(spellings)
        config = SentCompConfig(**self.recipe.model | ids | sizes)
        if options.gated_positions:
            return factored_model(config, options.gated_positions, options.code_size)
        model = SentCompForReconstruction(config)
        if config.meaning_size:
            model.get_buffer("autoencoder.meaning_rows").copy_(rows)
        return model

    def _plan_rows(self, split: Dataset, row_length: int, tokens_per_batch: int) -> None:
        options, config = self.options, self.codec.model.config
        row_length = min(row_length, config.max_position_embeddings)
        sentences = SentencesByLength(split, row_length, options.length_power)
        rows = max(tokens_per_batch // row_length, 1)
        count = self.set_length(sentences.tokens / (rows * row_length))
        self.batches = RowBatches(
            count, self.data_seed, sentences, options, config, rows, row_length
        )
        counts = torch.from_numpy(sentences.token_counts(config.vocab_size))
        self.model = RowModel(self.codec.model, options.code_size, counts)
        self.trainer_class = RowTrainer

    def _plan_sentences(self, split: Dataset, dataset: PreparedDataset) -> None:
        options, seed, limit = self.options, self.data_seed, self.codec.tokens.limit
        rows, lengths = usable_rows(split, limit)
        sampler: Sampler = (
            LengthSampler(rows, lengths, options.tokens_per_batch, options.length_power, seed)
            if options.tokens_per_batch
            else ShuffledSampler(rows, self.arguments.per_device_train_batch_size, seed)
        )
        targets = noise = None
        if self.teacher:
            texts = distillation_texts(dataset.split("train"), options.teacher_sentences)
            size, is_fresh = options.teacher_batch_size, not self.base
            targets = MeaningTargets(self.codec, self.teacher, texts, size, seed, is_fresh)
        if options.input_noise:
            noise = InputNoise(options.input_noise, options.input_noise_rate, self.tokenizer, limit)
        count, ids = self.set_length(sampler.batches_per_epoch), split.select_columns("input_ids")
        padding = self.codec.model.config.pad_token_id
        self.batches = SentenceBatches(count, seed, ids, sampler, padding, noise, targets)
        self.model = self.codec.model
        self.trainer_class = FactoredTrainer if options.gated_positions else VectorTrainer

    def begin(self, trainer: VectorTrainer) -> None:
        self._start = SentComp(copy.deepcopy(trainer.ordinary_model()).cpu(), self.tokenizer)

    def finish(
        self, trainer: VectorTrainer, dataset: PreparedDataset, results: JsonObject
    ) -> Writer:
        options, start = self.options, self._start
        results["training"]["flops"] = trainer.estimate_flops()
        model = trainer.ordinary_model()
        if options.round_to_float16:
            model.half().float()
        with torch.no_grad():
            model.autoencoder.round_for_storage()
        codec = tested = SentComp(model, self.tokenizer)
        if not options.round_to_float16:  # which the cheaper form would not follow
            tested = SentComp(trainer.cheapest_form(model), self.tokenizer)
        start.model.to(model.device)

        sample = functools.partial(sample_texts, dataset.split("test"), options.max_test_sentences)
        tests = [
            score(tested, *sample(), condition)
            | {"untrained": score(start, *sample(), condition, controls=False)}
            for condition in [CLEAN, *options.conditions()]
        ]
        results["model"] |= describe_model(codec) | {"parameters": model.num_parameters()}
        results |= {"test": tests[0], "conditions": tests[1:], "examples": _examples(tested)}
        if options.pairs:
            controls = {"untrained": start, "without_layers": without_layers(tested)}
            results["similarity"] = self.similarity(tested, **controls)
        return functools.partial(write_model, codec, results)

    def report(self, dataset: PreparedDataset, results: JsonObject) -> str:
        """The scores, and a few held-out sentences with their reconstructions."""
        parts = ["Held out: " + format_scores(results["test"], control_rows(results))]
        if "similarity" in results:
            parts.append(format_pairs(results["similarity"]))
        codec = SentComp.from_pretrained(self.recipe.output_dir)
        batches, _ = sample_texts(dataset.split("test"), 40)
        texts = codec.tokens.texts_within_limit(next(batches))
        typical = sorted(texts, key=lambda text: abs(len(text) - 75))[:3]
        return "\n\n".join(parts + [format_round_trip(round_trip(codec, text)) for text in typical])


def _examples(codec: SentComp) -> list[JsonObject]:
    """Our own sentences, each at the lowest of a few noise levels at which a token goes wrong."""
    examples = []
    for text in codec.tokens.texts_within_limit([*SENTENCES[:3], LONG_SENTENCE]):
        for noise in _EXAMPLE_NOISE_LEVELS:
            trip = round_trip(codec, text, noise)
            if trip.wrong_tokens:
                break
        examples.append({"text": text, "noise": noise, "spans": trip.spans})
    return examples
