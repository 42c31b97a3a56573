"""`TrainingArguments` for a recipe on this machine."""

import math
import os

import torch
from transformers import TrainingArguments
from transformers.integrations import INTEGRATION_TO_CALLBACK, get_available_reporting_integrations

from ...codec.devices import best_device, has_fast_bfloat16
from ...runtime.hardware import core_count
from ...runtime.terminal import first_line
from .recipe import Recipe, Settings

_DEFAULTS = {
    "report_to": "none",
    "disable_tqdm": False,
    "logging_steps": 100,
    "logging_nan_inf_filter": False,  # it would hide a NaN in the logs
    "ddp_find_unused_parameters": False,
    "ddp_timeout": 7 * 24 * 3600,  # the others wait while the first prepares data or asks a teacher
    "remove_unused_columns": False,
}
# The run does these itself: it pushes only its own files, and prunes only after a whole save.
# The token stays out because Trainer pickles its arguments into every checkpoint.
_WITHHELD = ("push_to_hub", "hub_token", "save_total_limit", "resume_from_checkpoint")


def use_cores(threads: int | None) -> None:
    """`accelerate launch` and `torchrun` leave each process one thread, on any machine."""
    if threads is None and os.environ.get("OMP_NUM_THREADS", "1") == "1":
        threads = max(1, core_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    # Confident softmaxes underflow, and x86 is many times slower on subnormal numbers.
    torch.set_flush_denormal(True)
    if threads:
        torch.set_num_threads(threads)


def training_arguments(recipe: Recipe) -> TrainingArguments:
    """The recipe's arguments, with the device and precision that suit this machine."""
    given = {key: value for key, value in recipe.training.items() if key not in _WITHHELD}
    settings: Settings = _DEFAULTS | recipe.training_defaults | given
    device = "cpu" if settings.setdefault("use_cpu", best_device() == "cpu") else best_device()
    if not settings.get("fp16") and os.environ.get("ACCELERATE_MIXED_PRECISION", "no") == "no":
        settings.setdefault("bf16", has_fast_bfloat16(device))
    try:
        arguments = TrainingArguments(**settings)
    except ValueError as error:
        raise ValueError(f"bad training setting: {first_line(error)}") from error
    _check_trackers(arguments.report_to)
    if arguments.n_gpu > 1:
        raise ValueError(
            "one process sees several GPUs; start with `accelerate launch --multi_gpu`, or choose "
            "one with CUDA_VISIBLE_DEVICES"
        )
    return arguments


def _check_trackers(names: list[str]) -> None:
    """`Trainer` would find out only after the data is prepared, and with a traceback."""
    for name in names:
        if name not in INTEGRATION_TO_CALLBACK:
            known = ", ".join(sorted(INTEGRATION_TO_CALLBACK))
            raise ValueError(f"report_to is {name!r}; choose from {known}")
        if name not in get_available_reporting_integrations():
            raise ModuleNotFoundError(f"report_to {name} is not installed; run: pip install {name}")


def fit_to_length(
    arguments: TrainingArguments, steps_per_epoch: float, decay_fraction: float
) -> None:
    """Put in steps whatever was given in epochs or as a share of the run."""
    if arguments.max_steps < 0:
        arguments.max_steps = math.ceil(arguments.num_train_epochs * steps_per_epoch)
    for kind in ("save", "eval", "logging"):
        strategy = getattr(arguments, f"{kind}_strategy")
        if strategy == "epoch":
            setattr(arguments, f"{kind}_strategy", type(strategy)("steps"))
            setattr(arguments, f"{kind}_steps", math.ceil(steps_per_epoch))
    if arguments.report_to and arguments.logging_steps > arguments.max_steps / 2:
        arguments.logging_steps = max(1, arguments.max_steps // 10)  # or there is no curve to draw
    if arguments.lr_scheduler_type == "warmup_stable_decay" and not arguments.lr_scheduler_kwargs:
        after_warmup = max(arguments.max_steps - arguments.get_warmup_steps(arguments.max_steps), 0)
        decay_steps = min(round(decay_fraction * arguments.max_steps), after_warmup)
        arguments.lr_scheduler_kwargs = {"num_decay_steps": decay_steps, "decay_type": "linear"}
