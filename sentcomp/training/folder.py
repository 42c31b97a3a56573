"""A run's output folder: whose it is, and whether this command may resume in it."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from transformers import TrainingArguments

from ..hub.export import RESULTS
from ..runtime.output import remove, write_json
from . import checkpoints
from .recipe import Recipe

_SETTINGS = "run.json"
_LOCK = ".lock"
DATA, TOKENIZER, TOKENS, ENCODER = "data", "tokenizer", "tokens", "encoder"
# Settings that leave the weights as they are, and so may differ when a run resumes.
_HARMLESS = (
    *("output_dir", "resume_from_checkpoint", "push_to_hub", "hub_", "save_", "eval_", "logging_"),
    *("log_", "report_to", "run_name", "disable_tqdm", "dataloader_", "ddp_", "use_cpu", "threads"),
    *(
        "max_eval_sentences",
        "max_test_sentences",
        "test_conditions",
        "pairs",
        "license",
        "model_license",
        "demo_steps",
    ),
)


def identity(recipe: Recipe, arguments: TrainingArguments, data_digest: str) -> dict[str, Any]:
    """Everything that decides a run's weights."""
    run = dataclasses.asdict(recipe.run)
    changed = {
        x.name: run[x.name] for x in dataclasses.fields(recipe.run) if run[x.name] != x.default
    }
    settings = recipe.model | recipe.training | changed
    settings |= {"data": data_digest, "seed": arguments.seed}
    # A step's batches are the same, however they are shared between processes.
    settings.pop("gradient_accumulation_steps", None)
    settings["batches_per_step"] = arguments.gradient_accumulation_steps * arguments.world_size
    return {key: value for key, value in settings.items() if not key.startswith(_HARMLESS)}


def _holds_work(folder: Path) -> bool:
    return bool(checkpoints.last_whole(folder)) or (folder / RESULTS).exists()


def check_owner(folder: Path, settings: dict[str, Any]) -> bool:
    """Whether the folder already holds this run. Refuses one that holds anything else of worth."""
    if not (folder / _SETTINGS).exists():
        if folder.exists() and (
            not folder.is_dir() or any(x.name[0] != "." for x in folder.iterdir())
        ):
            raise FileExistsError(f"{folder} is not an empty folder; choose another --output_dir")
        return False
    saved = json.loads((folder / _SETTINGS).read_text("utf-8"))
    differences = [
        key for key in sorted({*saved, *settings}) if saved.get(key) != settings.get(key)
    ]
    if differences and _holds_work(folder):
        key = differences[0]
        raise FileExistsError(
            f"{folder} holds another run, whose {key} is {saved.get(key)} and not "
            f"{settings.get(key)}; choose another --output_dir, or remove it"
        )
    return not differences


@contextmanager
def claim(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Hold the folder for this run. If it fails before making anything, nothing is left."""
    check_owner(folder, settings)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(
            f"{folder} is in use by another run; choose another --output_dir"
        ) from None
    try:
        if not check_owner(folder, settings):
            for name in (DATA, TOKENIZER, TOKENS, ENCODER):  # from a run that saved nothing
                remove(folder / name)
            write_json(folder / _SETTINGS, settings)
        checkpoints.prune(folder)
        yield
    finally:
        lock.release()
        if is_new and {x.name for x in folder.iterdir()} <= {_SETTINGS, _LOCK}:
            remove(folder)
