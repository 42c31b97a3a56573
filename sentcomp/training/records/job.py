"""A record model's part in a run, from its first weights to its report."""

import copy
import functools
import math
from typing import cast

import torch
from transformers import BertModel, TrainingArguments, set_seed

from ...codec import SentComp
from ...configuration import SentCompConfig
from ...data_prep.dataset import PreparedDataset
from ...evaluation.record_sizes import Sample, format_sizes, score_records
from ...evaluation.round_trips import record_trip
from ...evaluation.sample_text import SENTENCES
from ...evaluation.similarity import format_pairs
from ...hub.cards import Traits, start_name
from ...hub.export import Writer, describe_model, write_model
from ...modeling_causal import CausalAutoencoder
from ...modeling_sentcomp import SentCompForReconstruction
from ...runtime.output import JsonObject
from ..run.job import AutoencoderJob, tuned_config
from ..run.recipe import Recipe
from ..run.targets import digit_directions
from ..run.teacher import Teacher
from ..run.trainer import BaseTrainer
from .batches import DecoderBatches, EncoderBatches, StagedBatches
from .options import RecordOptions
from .start import start_decoder, start_encoder, teacher_targets
from .texts import Sentences, teacher_texts
from .trainer import DecoderStart, RecordTrainer

_SHARED_WITH_TEACHER = {
    "encoder_width": "hidden_size",
    "num_attention_heads": "num_attention_heads",
    "intermediate_size": "intermediate_size",
}
_DIGIT_WEIGHT = 0.8  # chosen on the STS Benchmark's dev set
_EXAMPLES = 6


class RecordJob(AutoencoderJob[RecordOptions]):
    """It has either a teacher or a base model."""

    score = "record_bytes"
    trainer_class = RecordTrainer
    traits = Traits(writes_records=True, has_meaning=True)

    def __init__(self, recipe: Recipe[RecordOptions], arguments: TrainingArguments) -> None:
        super().__init__(recipe, arguments)
        if self.base:
            self.tokenizer, self._config = self.base.tokenizer, tuned_config(recipe, self.base, ())
        elif self.teacher:
            self.tokenizer = self.teacher.tokenizer()
            self._config = self._fresh_config(self.teacher)
        self._config._attn_implementation = "eager"  # measured: on short texts it trains faster

    def _fresh_config(self, teacher: Teacher) -> SentCompConfig:
        """The recipe's config, checked against the teacher whose weights it starts from."""
        bert, tokenizer = teacher.model[0].auto_model, self.tokenizer
        if not isinstance(bert, BertModel):
            raise ValueError(
                f"{teacher.name}: is not a BERT, whose weights the encoder starts from"
            )
        config = SentCompConfig(
            **self.recipe.model | {"design": "causal"},
            vocab_size=len(tokenizer),
            pad_token_id=tokenizer.pad_token_id,
            bos_token_id=tokenizer.cls_token_id,
            eos_token_id=tokenizer.sep_token_id,
        )
        for ours, theirs in _SHARED_WITH_TEACHER.items():
            if getattr(config, ours) != getattr(bert.config, theirs):
                raise ValueError(
                    f"the encoder's {theirs} is {getattr(config, ours)}, and the teacher's is "
                    f"{getattr(bert.config, theirs)}; make them equal"
                )
        if config.hidden_size > config.encoder_width:
            raise ValueError(f"hidden_size is over the teacher's {config.encoder_width}; lower it")
        layers, depth = self.options.teacher_layers or [], bert.config.num_hidden_layers
        if len(layers) != config.num_hidden_layers - 1 or not set(layers) <= set(range(depth)):
            raise ValueError(
                f"teacher_layers is {layers}; it must name one of the teacher's layers, from 0 to "
                f"{depth - 1}, for each of the encoder's but the last"
            )
        return config

    def plan(self, dataset: PreparedDataset) -> None:
        options, arguments, seed = self.options, self.arguments, self.data_seed
        set_seed(arguments.seed)
        self.model = model = SentCompForReconstruction(self._config)
        if self.base:
            model.load_state_dict(self.base.model.state_dict())
        self._codec = codec = SentComp(model, self.tokenizer)
        sentences, self.validation = Sentences(dataset.split("train")), dataset.split("validation")
        decoder = DecoderBatches(sentences, codec.tokens, codec.records.speller, options, seed)
        encoder = self._start_encoder(self.teacher, sentences) if self.teacher else None

        in_epochs = arguments.max_steps < 0
        self.set_length(decoder.batches_per_epoch)
        if in_epochs:
            arguments.max_steps = min(arguments.max_steps, options.step_limit or math.inf)
        arguments.max_steps += options.encoder_steps
        count = arguments.max_steps * self.batches_per_step
        encoder_count = options.encoder_steps * self.batches_per_step
        self.batches = StagedBatches(count, seed, encoder, encoder_count, decoder)
        self._decoder_batches = decoder
        self._start = SentComp(copy.deepcopy(model), self.tokenizer)

    def _start_encoder(self, teacher: Teacher, sentences: Sentences) -> EncoderBatches:
        """Give the encoder its first weights, and return the batches of its stage."""
        options, size, tokens = self.options, self._config.hidden_size, self._codec.tokens
        texts = teacher_texts(sentences, options.teacher_sentences, options.teacher_weights or {})
        targets = teacher_targets(torch.from_numpy(teacher.vectors(texts)), size)
        pieces = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        digits = digit_directions(pieces, size, _DIGIT_WEIGHT)
        batches = EncoderBatches(
            texts, targets, digits, tokens, options.encoder_tokens_per_batch, self.data_seed
        )
        encoder = _design(self._codec).encoder
        start_encoder(encoder, teacher.bert(), options.teacher_layers or [], batches)
        return batches

    def begin(self, trainer: BaseTrainer) -> None:
        if not self.base:
            step = self.options.encoder_steps
            trainer.add_callback(DecoderStart(_design(self._codec), step, self._decoder_batches))

    def finish(self, trainer: BaseTrainer, dataset: PreparedDataset, results: JsonObject) -> Writer:
        """Each score is beside that of the model as that side's training began."""
        trainer.model.autoencoder.round_for_storage()
        codec = SentComp(trainer.model, self.tokenizer)
        sample = Sample.of(dataset, "test", self.options.max_test_sentences)
        results["model"] |= describe_model(codec)
        results["credits"] = self.options.credits or []
        results["test"] = score_records(codec, sample, start=self.base or self._between_stages())
        results["examples"] = [_example(codec, text) for text in SENTENCES[:_EXAMPLES]]
        if self.options.pairs:
            results["similarity"] = self.similarity(codec, untrained=self._start)
        return functools.partial(write_model, codec, results)

    def _between_stages(self) -> SentComp:
        """The model as it then was, made again, because a resumed run never saw it."""
        codec = SentComp(copy.deepcopy(self._start.model), self.tokenizer)
        _design(codec).encoder.load_state_dict(_design(self._codec).encoder.state_dict())
        set_seed(self.arguments.seed)
        start_decoder(_design(codec), self._decoder_batches)
        return codec

    def report(self, dataset: PreparedDataset, results: JsonObject) -> str:
        parts = ["Held out: " + format_sizes(results["test"], start_name(results))]
        if "similarity" in results:
            parts.append(format_pairs(results["similarity"]))
        return "\n\n".join(parts)


def _design(codec: SentComp) -> CausalAutoencoder:
    return cast(CausalAutoencoder, codec.model.autoencoder)


def _example(codec: SentComp, text: str) -> JsonObject:
    trip = record_trip(codec, text)
    sizes = {"utf8": len(text.encode()), "record": len(trip.record)}
    return {"text": text, **sizes, "guess": trip.guess}
