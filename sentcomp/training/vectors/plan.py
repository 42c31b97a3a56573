"""What a run starts from: its checked config, its first weights and its batches."""

from transformers import PreTrainedTokenizerFast, TrainingArguments

from ...codec import SentComp
from ...configuration import SentCompConfig
from ...data_prep.dataset import TOKENIZER_FOLDER, PreparedDataset
from ...data_prep.tokenization import load_tokenizer
from ...modeling_registry import design_for
from ...modeling_sentcomp import SentCompForReconstruction
from ..run.arguments import fit_to_length
from ..run.batches import LengthSampler, Sampler, ShuffledSampler, usable_rows
from ..run.data import stand_in_tokenizer, trained_tokenizer, training_tokens
from ..run.recipe import Recipe
from ..run.teacher import Teacher, distillation_texts
from .batches import Batches
from .factored import check_factorable, factored_model
from .input_noise import InputNoise
from .meaning import MeaningTargets, shared_rows
from .options import BYTE_LEVEL_BPE, VectorOptions
from .row_batches import RowBatches, Sentences

# A checkpoint fixes its architecture. Fine-tuning may change only how it is trained.
_TRAINING_FIELDS = (
    "training_noise",
    "num_sampled_tokens",
    "num_passes",
    "hidden_dropout_prob",
    "attention_probs_dropout_prob",
)


def base_codec(recipe: Recipe[VectorOptions]) -> SentComp | None:
    """The checkpoint that the recipe fine-tunes, if any."""
    if not recipe.run.model:
        return None
    base = SentComp.from_pretrained(recipe.run.model, device="cpu")
    if base.model.config.writes_records:
        raise ValueError(f"{recipe.run.model}: fine-tune it with `sentcomp train --model`")
    return base


def given_tokenizer(
    recipe: Recipe[VectorOptions], base: SentComp | None
) -> PreTrainedTokenizerFast | None:
    """The tokenizer, unless it comes from the data."""
    if recipe.run.tokenizer not in (None, BYTE_LEVEL_BPE):
        return load_tokenizer(str(recipe.run.tokenizer))
    return base.tokenizer if base else None


def preparing_tokenizer(
    recipe: Recipe[VectorOptions], given: PreTrainedTokenizerFast | None
) -> PreTrainedTokenizerFast | None:
    """The tokenizer to prepare sources with. `None` is `prepare`'s default."""
    return stand_in_tokenizer() if recipe.run.tokenizer == BYTE_LEVEL_BPE else given


def tokenizer_from_data(
    recipe: Recipe[VectorOptions],
    dataset: PreparedDataset,
    vocab_size: int,
    teacher: Teacher | None,
) -> PreTrainedTokenizerFast:
    """The dataset's own tokenizer, or one trained on it."""
    if recipe.run.tokenizer == BYTE_LEVEL_BPE:
        return trained_tokenizer(dataset, vocab_size, recipe.output_dir, teacher)
    return load_tokenizer(dataset.folder / TOKENIZER_FOLDER)


def checked_config(recipe: Recipe[VectorOptions], base: SentComp | None) -> SentCompConfig:
    """The config as far as it is known before the tokenizer is, so that mistakes show at once."""
    config = _config(recipe, base)
    design_for(config)  # refuses an unknown one
    if not config.any_order and any((x.passes or 1) > 1 for x in recipe.run.conditions()):
        raise ValueError("test_conditions asks for several passes, which need any_order")
    if recipe.run.teacher and not config.meaning_size:
        raise ValueError("a teacher needs a model with a meaning_size; see the small recipe")
    if recipe.run.input_noise in ("delete", "infill") and config.position_encoding == "packing":
        raise ValueError(
            f"input_noise {recipe.run.input_noise} changes the length, which packing stores as it "
            "is; use mask"
        )
    if recipe.run.row_length:
        _check_rows(recipe.run, config)
    if recipe.run.gated_positions:
        if base:
            raise ValueError("gated_positions starts afresh; with --model, use --recipe finetune")
        check_factorable(
            config, list(recipe.model), recipe.run.gated_positions, recipe.run.code_size
        )
    return config


def _check_rows(options: VectorOptions, config: SentCompConfig) -> None:
    others = [x for x in ("model", "gated_positions", "input_noise") if getattr(options, x)]
    others += config.departures_from_paper
    others += ["training_noise"] if config.training_noise else []
    others += ["design"] if config.design_name != "paper" else []
    if others:
        raise ValueError(
            f"row_length trains the paper's own model afresh; leave out {others[0]}, or use "
            "--recipe paper"
        )
    if not (options.tokens_per_batch and config.num_hidden_layers):
        raise ValueError("row_length needs tokens_per_batch, and a layer or more on each side")


def _config(recipe: Recipe[VectorOptions], base: SentComp | None) -> SentCompConfig:
    if base is None:
        return SentCompConfig(**recipe.model, bos_token_id=0, eos_token_id=0)
    saved = base.model.config.to_dict()
    fixed = [k for k, v in recipe.model.items() if k not in _TRAINING_FIELDS and saved[k] != v]
    if recipe.run.tokenizer:
        fixed.append("tokenizer")
    if fixed:
        raise ValueError(
            f"{fixed[0]} is fixed by --model {recipe.run.model}; "
            "leave it out, or use --recipe finetune"
        )
    return SentCompConfig.from_dict(saved | recipe.model)


def starting_codec(
    recipe: Recipe[VectorOptions],
    config: SentCompConfig,
    base: SentComp | None,
    tokenizer: PreTrainedTokenizerFast,
) -> SentComp:
    """The model before training: a copy of `base`, or else a new one sized to the tokenizer."""
    if base is not None:
        model = SentCompForReconstruction(config)
        model.load_state_dict(base.model.state_dict())
        return SentComp(model, tokenizer)
    wanted_size = recipe.model.get("vocab_size")
    if recipe.run.tokenizer != BYTE_LEVEL_BPE and wanted_size not in (None, len(tokenizer)):
        raise ValueError(
            f"vocab_size comes from the tokenizer, which has {len(tokenizer)}; leave it out"
        )
    first, last = tokenizer("")["input_ids"]
    ids = {"pad_token_id": tokenizer.pad_token_id, "bos_token_id": first, "eos_token_id": last}
    sizes = {"vocab_size": len(tokenizer)}
    if config.meaning_size:
        spellings, rows = shared_rows(tokenizer)
        sizes["meaning_vocab_size"] = len(spellings)
    config = SentCompConfig(**recipe.model | ids | sizes)
    if recipe.run.gated_positions:
        model = factored_model(config, recipe.run.gated_positions, recipe.run.code_size)
        return SentComp(model, tokenizer)
    model = SentCompForReconstruction(config)
    if config.meaning_size:
        model.get_buffer("autoencoder.meaning_rows").copy_(rows)
    return SentComp(model, tokenizer)


def plan_batches(
    recipe: Recipe[VectorOptions],
    arguments: TrainingArguments,
    dataset: PreparedDataset,
    codec: SentComp,
    teacher: Teacher | None,
) -> tuple[Batches | RowBatches, float]:
    """The run's batches and its steps per epoch. Sets the run's length in `arguments`."""
    options, config = recipe.run, codec.model.config
    seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
    split = training_tokens(
        dataset, codec.tokenizer, options.max_train_sentences, recipe.output_dir
    )
    batches_per_step = arguments.gradient_accumulation_steps * arguments.world_size
    if options.row_length and options.tokens_per_batch:
        row_length = min(options.row_length, config.max_position_embeddings)
        sentences = Sentences(split, row_length, options.length_power)
        height = max(options.tokens_per_batch // row_length, 1)
        steps_per_epoch = sentences.tokens / (height * row_length * batches_per_step)
        fit_to_length(arguments, steps_per_epoch, options.decay_fraction)
        count = arguments.max_steps * batches_per_step
        packed = RowBatches(sentences, options, config, height, row_length, count, seed)
        return packed, steps_per_epoch

    rows, lengths = usable_rows(split, config.max_position_embeddings)
    sampler: Sampler
    if options.tokens_per_batch:
        sampler = LengthSampler(rows, lengths, options.tokens_per_batch, options.length_power, seed)
    else:
        sampler = ShuffledSampler(rows, arguments.per_device_train_batch_size, seed)
    steps_per_epoch = sampler.batches_per_epoch / batches_per_step
    fit_to_length(arguments, steps_per_epoch, options.decay_fraction)
    targets = None
    if teacher:
        texts = distillation_texts(dataset.split("train"), options.teacher_sentences)
        targets = MeaningTargets(
            codec, teacher, texts, options.teacher_batch_size, seed, not options.model
        )
    noise = None
    if options.input_noise:
        limit = config.max_position_embeddings
        noise = InputNoise(options.input_noise, options.input_noise_rate, codec.tokenizer, limit)
    count = arguments.max_steps * batches_per_step
    return Batches(split, sampler, count, config, seed, targets, noise), steps_per_epoch
