"""Reading a vector model's recipe."""

from typing import cast

import torch

from ...configuration import FIXED_FIELDS, INFINITY, SentCompConfig, paper_heads, unused_fields
from ...evaluation import paper
from ..run.catalog import RECIPES, RECORD_RECIPES
from ..run.recipe import Recipe, RecipeKind, Settings, read_recipe
from .options import VectorOptions

_KIND = RecipeKind(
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


def load_recipe(flags: Settings) -> Recipe[VectorOptions]:
    """The recipe that `flags` name and override. `auto` takes the paper's value for the width."""
    recipe = read_recipe(_KIND, flags, default="finetune" if "model" in flags else "fast")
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
