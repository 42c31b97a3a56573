"""What a record model's run starts from: its first weights and its batches."""

import math
from typing import NamedTuple, cast

import torch
from transformers import BertModel, PreTrainedTokenizerFast, TrainingArguments

from ...codec import SentComp
from ...configuration import SentCompConfig
from ...data_prep.dataset import PreparedDataset
from ...modeling_causal import CausalAutoencoder
from ...modeling_sentcomp import SentCompForReconstruction
from ..run.arguments import fit_to_length
from ..run.recipe import Recipe
from ..run.targets import digit_directions
from ..run.teacher import Teacher
from .batches import DecoderBatches, EncoderBatches, StagedBatches
from .options import RecordOptions
from .start import start_encoder, teacher_targets
from .texts import Sentences, teacher_texts

_SHARED_WITH_TEACHER = {
    "encoder_width": "hidden_size",
    "num_attention_heads": "num_attention_heads",
    "intermediate_size": "intermediate_size",
}
_DIGIT_WEIGHT = 0.8  # chosen on the STS Benchmark's dev set
_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob")


class Plan(NamedTuple):
    batches: StagedBatches
    decoder_batches: DecoderBatches
    steps_per_epoch: float


def tuned_config(recipe: Recipe[RecordOptions], base: SentComp) -> SentCompConfig:
    """A checkpoint fixes its architecture. Fine-tuning may change only its dropout."""
    saved = base.model.config.to_dict()
    for key, value in recipe.model.items():
        if key not in _DROPOUTS and saved[key] != value:
            raise ValueError(f"{key} is fixed by --model {recipe.run.model}; leave it out")
    return SentCompConfig.from_dict(saved | recipe.model)


def fresh_config(
    recipe: Recipe[RecordOptions], teacher: Teacher, tokenizer: PreTrainedTokenizerFast
) -> SentCompConfig:
    """The recipe's config, checked against the teacher whose weights it starts from."""
    bert = teacher.model[0].auto_model
    if not isinstance(bert, BertModel):
        raise ValueError(f"{teacher.name}: is not a BERT, whose weights the encoder starts from")
    config = SentCompConfig(
        **recipe.model | {"design": "causal"},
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
    layers, depth = recipe.run.teacher_layers or [], bert.config.num_hidden_layers
    if len(layers) != config.num_hidden_layers - 1 or not set(layers) <= set(range(depth)):
        raise ValueError(
            f"teacher_layers is {layers}; it must name one of the teacher's layers, from 0 to "
            f"{depth - 1}, for each of the encoder's but the last"
        )
    return config


def new_codec(config: SentCompConfig, tokenizer: PreTrainedTokenizerFast) -> SentComp:
    config._attn_implementation = "eager"  # measured: on short texts it trains faster than SDPA
    return SentComp(SentCompForReconstruction(config), tokenizer)


def plan_stages(
    options: RecordOptions,
    arguments: TrainingArguments,
    dataset: PreparedDataset,
    codec: SentComp,
    teacher: Teacher | None,
) -> Plan:
    """The batches, and with a teacher the encoder's start. Sets the length in `arguments`."""
    seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
    sentences = Sentences(dataset.split("train"))
    speller = codec.records.speller
    decoder_batches = DecoderBatches(sentences, codec.tokens, speller, options, seed)
    batches_per_step = arguments.gradient_accumulation_steps * arguments.world_size
    steps_per_epoch = decoder_batches.batches_per_epoch / batches_per_step
    in_epochs = arguments.max_steps < 0
    fit_to_length(arguments, steps_per_epoch, options.decay_fraction)
    if in_epochs:
        arguments.max_steps = min(arguments.max_steps, options.step_limit or math.inf)
    arguments.max_steps += options.encoder_steps

    encoder_batches = None
    if teacher:
        size = codec.model.config.hidden_size
        texts = teacher_texts(sentences, options.teacher_sentences, options.teacher_weights or {})
        targets = teacher_targets(torch.from_numpy(teacher.vectors(texts)), size)
        pieces = codec.tokenizer.convert_ids_to_tokens(range(len(codec.tokenizer)))
        digits = digit_directions(pieces, size, _DIGIT_WEIGHT)
        encoder_batches = EncoderBatches(
            texts, targets, digits, codec.tokens, options.encoder_tokens_per_batch, seed
        )
        encoder = cast(CausalAutoencoder, codec.model.autoencoder).encoder
        start_encoder(encoder, teacher.bert(), options.teacher_layers or [], encoder_batches)
    counts = (options.encoder_steps * batches_per_step, arguments.max_steps * batches_per_step)
    batches = StagedBatches(encoder_batches, decoder_batches, *counts, seed)
    return Plan(batches, decoder_batches, steps_per_epoch)
