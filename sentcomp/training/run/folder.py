"""A run's output folder: whose it is, and whether this command may resume in it."""

import dataclasses
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from transformers import TrainingArguments

from ...hub.export import RESULTS, run_results
from ...lm.encoders import ENCODER
from ...runtime.output import atomic_write, is_vacant, read_json, remove, write_json
from ...runtime.terminal import logger
from . import checkpoints
from .recipe import Options, Recipe, Settings

_SETTINGS = "run.json"
_LOCK = ".lock"
# What a run may make before its first checkpoint, and keep in its folder.
DATA, TOKENIZER, TOKENS = "data", "tokenizer", "tokens"
# A finished run goes on if one of these is raised. Its model is first copied to `finished-STEP`.
_LENGTHS = ("max_steps", "num_train_epochs", "max_flops")
_KEPT = "finished-"
_NOT_THE_MODEL = (_SETTINGS, ".*", "checkpoint-*", f"{_KEPT}*", "runs", DATA, TOKENIZER, TOKENS)
# How the names start of those `TrainingArguments` that leave the weights as they are.
_FREE_ON_RESUME = (
    *("output_dir", "resume_from_checkpoint", "push_to_hub", "hub_", "save_", "eval_", "logging_"),
    *("log_", "report_to", "run_name", "disable_tqdm", "dataloader_", "ddp_", "use_cpu"),
)


class Identity(NamedTuple):
    """Everything that decides a run's weights."""

    settings: Settings  # as `run.json` holds them
    fingerprints: dict[str, list[str]]  # for some of those keys, every value that means the same

    def differences(self, saved: Settings) -> list[str]:
        """The keys by which `saved` describes another run."""
        return [
            key
            for key in sorted({*saved, *self.settings})
            if saved.get(key) not in self.fingerprints.get(key, [self.settings.get(key)])
        ]

    def lengthens(self, saved: Settings) -> bool:
        """Whether this is the run that `saved` describes, only longer."""
        keys = self.differences(saved)
        comparable = {*_LENGTHS} & saved.keys() & self.settings.keys()
        return bool(keys) and all(x in comparable and self.settings[x] > saved[x] for x in keys)


def identity(
    recipe: Recipe[Options], arguments: TrainingArguments, fingerprints: dict[str, list[str]]
) -> Identity:
    """`fingerprints` name the run's inputs, such as its data. The first of each is recorded."""
    settings = recipe.model | recipe.training
    for field in dataclasses.fields(recipe.run):
        value = getattr(recipe.run, field.name)
        if value != field.default and field.name not in recipe.run.free_on_resume:
            settings[field.name] = value
    settings |= {key: known[0] for key, known in fingerprints.items()}
    settings["seed"] = arguments.seed
    # A step's batches are the same, however they are shared between processes.
    settings.pop("gradient_accumulation_steps", None)
    settings["batches_per_step"] = arguments.gradient_accumulation_steps * arguments.world_size
    decisive = {
        key: value for key, value in settings.items() if not key.startswith(_FREE_ON_RESUME)
    }
    return Identity(decisive, fingerprints)


def _holds_work(folder: Path) -> bool:
    """Whether the folder has anything that would be costly to make again."""
    return bool(checkpoints.last_whole(folder)) or (folder / RESULTS).exists()


def _saved_settings(folder: Path) -> Settings:
    return read_json(folder / _SETTINGS, ["seed"], "restore it, or choose another --output_dir")


def check_owner(folder: Path, run: Identity) -> bool:
    """Whether the folder already holds this run. Refuses one that holds anything else of worth."""
    if not (folder / _SETTINGS).exists():
        if not is_vacant(folder):
            raise FileExistsError(f"{folder} is not an empty folder; choose another --output_dir")
        return False
    saved = _saved_settings(folder)
    differences = run.differences(saved)
    if differences and _holds_work(folder):
        key = differences[0]
        raise FileExistsError(
            f"{folder} holds another run, whose {key} is {saved.get(key)} and not "
            f"{run.settings.get(key)}; choose another --output_dir, or remove it"
        )
    return not differences


def extension_steps(folder: Path) -> list[int]:
    """The steps at which the folder's run had finished, and was then extended."""
    endings = (path.name.removeprefix(_KEPT) for path in folder.glob(f"{_KEPT}*"))
    return sorted(int(ending) for ending in endings if ending.isdecimal())


def _step_to_extend(folder: Path, run: Identity) -> int | None:
    """The last step of a finished run in the folder, if `run` is that run made longer."""
    if not (folder / _SETTINGS).exists() or not run.lengthens(_saved_settings(folder)):
        return None
    last = checkpoints.last_whole(folder)
    step = checkpoints.step_of(last) if last else 0
    if not (folder / RESULTS).exists():  # unfinished, unless `_extend` was cut short
        return step if step in extension_steps(folder) else None
    if step != run_results(folder)["training"]["steps"]:
        raise FileExistsError(
            f"{folder} holds another run, with no checkpoint of its last step to go on from; "
            f"to train its weights further, use --model {folder} with another --output_dir"
        )
    return step


def _extend(folder: Path, run: Identity, step: int) -> None:
    """Make the finished run an unfinished `run`. Vectors may depend on its model, so that stays."""
    kept = folder / f"{_KEPT}{step}"
    if not kept.exists():
        with atomic_write(kept) as draft:
            draft.mkdir()
            for path in folder.iterdir():
                if not any(map(path.match, _NOT_THE_MODEL)):
                    copy = shutil.copytree if path.is_dir() else shutil.copy
                    copy(path, draft / path.name)
    remove(folder / RESULTS)
    write_json(folder / _SETTINGS, run.settings)
    logger.info(f"extending the finished run; its model as it was is in {kept}")


@contextmanager
def claim(folder: Path, run: Identity) -> Iterator[None]:
    """Hold the folder for this run. If it fails before making anything, nothing is left."""
    if _step_to_extend(folder, run) is None:
        check_owner(folder, run)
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
        if (step := _step_to_extend(folder, run)) is not None:
            _extend(folder, run, step)
        elif not check_owner(folder, run):
            for name in (DATA, TOKENIZER, TOKENS, ENCODER):  # from a run that saved nothing
                remove(folder / name)
            write_json(folder / _SETTINGS, run.settings)
        checkpoints.prune(folder)
        yield
    finally:
        lock.release()
        if is_new and {x.name for x in folder.iterdir()} <= {_SETTINGS, _LOCK}:
            remove(folder)
