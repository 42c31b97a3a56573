"""The three kinds of run: which keys each one's recipes take, and which kind some flags ask for."""

from contextlib import suppress
from pathlib import Path
from typing import cast

import torch
from transformers import PreTrainedConfig

from ..configuration import FIXED_FIELDS, INFINITY, SentCompConfig, paper_heads, unused_fields
from ..evaluation import paper
from ..lm.configuration import DERIVED_FIELDS, SentenceLMConfig
from ..records.locating import locate_model
from .language.options import LanguageModelOptions
from .records.options import RecordOptions
from .run.catalog import LM_RECIPES, RECIPES, RECORD_RECIPES, names_in
from .run.recipe import Recipe, RecipeKind, Settings, read_recipe, read_settings
from .vectors.options import VectorOptions

_VECTORS = RecipeKind(
    options=VectorOptions,
    config=SentCompConfig,
    fixed_fields=FIXED_FIELDS | unused_fields("pooled", "packed"),
    folder=RECIPES,
    other_folders=(RECORD_RECIPES,),
    special_values={
        "multiplier": dict.fromkeys(INFINITY),
        "num_attention_heads": {"auto": "auto"},
        "learning_rate": {"auto": "auto"},
    },
)
# The teacher decides these, because a record model's encoder starts from its weights.
_FROM_TEACHER = {"vocab_size", "hidden_act", "layer_norm_eps", "initializer_range"}
_RECORDS = RecipeKind(
    options=RecordOptions,
    config=SentCompConfig,
    fixed_fields=FIXED_FIELDS | _FROM_TEACHER | unused_fields("causal"),
    folder=RECORD_RECIPES,
)
_LANGUAGE = RecipeKind(
    options=LanguageModelOptions,
    config=SentenceLMConfig,
    fixed_fields=DERIVED_FIELDS,
    folder=LM_RECIPES,
    output_prefix="lm-",
)


def vector_recipe(flags: Settings) -> Recipe[VectorOptions]:
    """The recipe that `flags` name and override. `auto` takes the paper's value for the width."""
    recipe = read_recipe(_VECTORS, flags, default="finetune" if flags.get("model") else "fast")
    if recipe.model.get("design") == "causal":
        raise ValueError("a record model trains in two stages; use `train --recipe base`")
    width = cast(int, recipe.model.get("hidden_size", SentCompConfig.hidden_size))
    if recipe.model.get("num_attention_heads") == "auto":
        recipe.model["num_attention_heads"] = paper_heads(width)
    if recipe.training.get("learning_rate") == "auto":
        recipe.training["learning_rate"] = paper.learning_rate(width)
    # Narrow codes need float32's precision, and are too small to gain from bfloat16.
    if recipe.model.get("embedding_size") or recipe.run.model:
        recipe.training_defaults["bf16"] = False
    if recipe.run.row_length and torch.cuda.is_available() and not recipe.training.get("use_cpu"):
        recipe.training_defaults["torch_compile"] = True
    if recipe.training.get("load_best_model_at_end"):
        recipe.training_defaults["metric_for_best_model"] = "weighted_accuracy"
    return recipe


def record_recipe(flags: Settings) -> Recipe[RecordOptions]:
    recipe = read_recipe(_RECORDS, flags, default="finetune" if flags.get("model") else "base")
    for key in ("optim", "lr_scheduler_type"):
        if key in recipe.training:
            raise ValueError(f"{key} does not work with a record model's stages; leave it out")
    recipe.training_defaults["ddp_find_unused_parameters"] = True  # each stage trains one side
    recipe.training_defaults["greater_is_better"] = False  # of the loss and of the bytes alike
    return recipe


def language_recipe(flags: Settings) -> Recipe[LanguageModelOptions]:
    recipe = read_recipe(_LANGUAGE, flags, default="base-sentence")
    if recipe.training.get("load_best_model_at_end"):
        recipe.training.setdefault("metric_for_best_model", "bits_per_byte")
        recipe.training.setdefault("greater_is_better", False)
    return recipe


def autoencoder_recipe(flags: Settings) -> Recipe:
    """A record model's or a vector model's: the model to tune decides, or else the recipe."""
    settings = _with_file(flags)
    writes_records = "base" in (settings.get("recipe"), settings.get("base"))
    writes_records |= settings.get("design") == "causal"
    if model := settings.get("model"):
        with suppress(OSError, AttributeError):  # the run itself says what is wrong with the model
            config, _ = PreTrainedConfig.get_config_dict(locate_model(str(model)))
            writes_records = config.get("design") == "causal"
    return record_recipe(flags) if writes_records else vector_recipe(flags)


def any_recipe(flags: Settings) -> Recipe:
    """The same, unless the recipe is a language model's or a `variant` is set."""
    settings, names = _with_file(flags), names_in(LM_RECIPES)
    if settings.get("recipe") in names or settings.get("base") in names or "variant" in settings:
        return language_recipe(flags)
    return autoencoder_recipe(flags)


def _with_file(flags: Settings) -> Settings:
    """The flags, over the keys of their recipe if that is a user's file."""
    name = str(flags.get("recipe", ""))
    is_own = Path(name).is_file() and name not in names_in(RECIPES, RECORD_RECIPES, LM_RECIPES)
    return (read_settings(name, "recipe", RECIPES) if is_own else {}) | flags
