"""A vector model's config, checked against the rest of its recipe before any work starts."""

from ...codec import SentComp
from ...configuration import SentCompConfig
from ...modeling_registry import design_for
from ..run.job import tuned_config
from ..run.recipe import Recipe
from .factored import check_factorable
from .options import VectorOptions

_FREE_IN_TUNING = ("training_noise", "num_sampled_tokens", "num_passes")


def checked_config(recipe: Recipe[VectorOptions], base: SentComp | None) -> SentCompConfig:
    """The config as far as it is known before the tokenizer is. `base` is the model to tune."""
    options = recipe.run
    if base is None:
        config = SentCompConfig(**recipe.model, bos_token_id=0, eos_token_id=0)
    elif base.writes_records:
        raise ValueError(f"{options.model}: fine-tune it with `sentcomp train --model`")
    elif options.tokenizer:
        raise ValueError(
            f"tokenizer is fixed by --model {options.model}; leave it out, or use --recipe finetune"
        )
    else:
        config = tuned_config(recipe, base, _FREE_IN_TUNING)
    design_for(config)  # refuses an unknown one
    if not config.any_order and any((x.passes or 1) > 1 for x in options.conditions()):
        raise ValueError("test_conditions asks for several passes, which need any_order")
    if options.teacher and not config.meaning_size:
        raise ValueError("a teacher needs a model with a meaning_size; see the small recipe")
    if options.input_noise in ("delete", "infill") and config.position_encoding == "packing":
        raise ValueError(
            f"input_noise {options.input_noise} changes the length, which packing stores as it "
            "is; use mask"
        )
    if options.row_length:
        _check_rows(recipe, config)
    if options.gated_positions:
        if base:
            raise ValueError("gated_positions starts afresh; with --model, use --recipe finetune")
        check_factorable(config, list(recipe.model), options.gated_positions, options.code_size)
    return config


def _check_rows(recipe: Recipe[VectorOptions], config: SentCompConfig) -> None:
    others = [x for x in ("model", "gated_positions", "input_noise") if getattr(recipe.run, x)]
    others += config.departures_from_paper
    others += ["training_noise"] if config.training_noise else []
    others += ["design"] if config.design_name != "paper" else []
    others += ["optim"] if "optim" in recipe.training else []
    if others:
        raise ValueError(
            f"row_length trains the paper's own model afresh, with Muon; leave out {others[0]}, "
            "or use --recipe paper"
        )
    if not (recipe.run.tokens_per_batch and config.num_hidden_layers):
        raise ValueError("row_length needs tokens_per_batch, and a layer or more on each side")
