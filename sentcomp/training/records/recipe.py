"""Reading a recipe for a record model."""

from contextlib import suppress
from pathlib import Path

from transformers import PreTrainedConfig

from ...configuration import FIXED_FIELDS, SentCompConfig, unused_fields
from ...records.locating import locate_model
from ..run.catalog import RECORD_RECIPES
from ..run.recipe import Recipe, RecipeKind, Settings, read_recipe, read_settings
from .options import RecordOptions

# The teacher decides these, because the encoder starts from its weights.
_FROM_TEACHER = {"vocab_size", "hidden_act", "layer_norm_eps", "initializer_range"}
_KIND = RecipeKind(
    options=RecordOptions,
    config=SentCompConfig,
    fixed_fields=FIXED_FIELDS | _FROM_TEACHER | unused_fields("causal"),
    folder=RECORD_RECIPES,
)


def trains_record_model(flags: Settings) -> bool:
    """Whether these flags train a record model: by their recipe, or by the model to tune."""
    recipe = str(flags.get("recipe", ""))
    from_file = read_settings(recipe, "recipe", _KIND.folder) if Path(recipe).is_file() else {}
    settings = from_file | flags
    if model := settings.get("model"):
        with suppress(OSError, AttributeError):  # the run itself says what is wrong with the model
            config, _ = PreTrainedConfig.get_config_dict(locate_model(str(model)))
            return config.get("design") == "causal"
    return "base" in (recipe, settings.get("base")) or settings.get("design") == "causal"


def load_recipe(flags: Settings) -> Recipe[RecordOptions]:
    """The recipe that `flags` name and override."""
    recipe = read_recipe(_KIND, flags, default="finetune" if "model" in flags else "base")
    for key in ("optim", "lr_scheduler_type"):
        if key in recipe.training:
            raise ValueError(f"{key} does not work with a record model's stages; leave it out")
    recipe.training_defaults["ddp_find_unused_parameters"] = True  # each stage trains one side
    recipe.training_defaults["greater_is_better"] = False  # of the loss and of the bytes alike
    return recipe
