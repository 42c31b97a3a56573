"""Starting a run of any kind, from Python or from a command line."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..codec import SentComp
from ..runtime.provenance import recorded_command
from .records.recipe import trains_record_model
from .run.catalog import LM_RECIPES, names_in
from .run.recipe import Settings, read_settings

if TYPE_CHECKING:
    from ..lm.text import SentenceLM

PROGRAM = "accelerate launch train.py"


def train(
    recipe: str | os.PathLike[str] | None = None, **settings: object
) -> "SentComp | SentenceLM":
    """Do what `train.py` does, in this process. Calling it again resumes a stopped run.

    Args:
        recipe: a bundled recipe's name or a YAML file. By default it is `fast`, or `finetune` if
            `model` is given. A file trains a language model if its `base` does, or if it sets
            `variant`.
        **settings: any of the flags of `sentcomp train` or `sentcomp lm train`, such as `data`,
            `output_dir` and `max_steps`. They override the recipe.

    Returns:
        The trained model, which is also saved in `output_dir`: a `SentenceLM` for a language
        model's recipe, and otherwise a `SentComp`.

    Raises:
        ValueError: a setting is unknown or impossible, or the data cannot be read.
        OSError: a file is missing, or `output_dir` holds another run.
        FloatingPointError: the loss became NaN or infinite.
        SystemExit: an interrupt stopped the run, after it saved a checkpoint.
    """
    given = {"recipe": recipe, **settings} if recipe else settings
    flags = {key: _without_paths(value) for key, value in given.items()}
    words = []
    for key, value in flags.items():
        words += [f"--{key}", *map(str, value if isinstance(value, list) else [value])]
    if _trains_language_model(flags):
        from ..lm.text import SentenceLM

        folder = train_language_model(flags, recorded_command(f"{PROGRAM} lm", words))
        return SentenceLM.from_pretrained(folder)
    return SentComp.from_pretrained(run_recipe(flags, recorded_command(PROGRAM, words)))


def _without_paths(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_without_paths, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _trains_language_model(flags: Settings) -> bool:
    recipe, names = str(flags.get("recipe", "")), names_in(LM_RECIPES)
    from_file = read_settings(recipe, "recipe", LM_RECIPES) if Path(recipe).is_file() else {}
    return recipe in names or from_file.get("base") in names or "variant" in from_file | flags


def run_recipe(flags: Settings, command: str) -> Path:
    """Train a sentence model, and return the run's folder. `command` goes into its results."""
    start = _train_record_model if trains_record_model(flags) else _train_vector_model
    return start(flags, command)


# Each checks its recipe before the slow imports, so that a mistake shows sooner.
def _train_vector_model(flags: Settings, command: str) -> Path:
    from .vectors.recipe import load_recipe

    recipe = load_recipe(flags)
    from .run import loop
    from .vectors.job import VectorJob

    loop.train(VectorJob, recipe, command)
    return recipe.output_dir


def _train_record_model(flags: Settings, command: str) -> Path:
    from .records.recipe import load_recipe

    recipe = load_recipe(flags)
    from .records.job import RecordJob
    from .run import loop

    loop.train(RecordJob, recipe, command)
    return recipe.output_dir


def train_language_model(flags: Settings, command: str) -> Path:
    from .language.job import LanguageModelJob, load_recipe
    from .run import loop

    recipe = load_recipe(flags)
    loop.train(LanguageModelJob, recipe, command)
    return recipe.output_dir
