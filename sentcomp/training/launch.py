"""Starting a run of any kind, from Python or from a command line."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..codec import SentComp
from ..runtime.provenance import recorded_command
from .kinds import any_recipe
from .language.options import LanguageModelOptions
from .records.options import RecordOptions
from .run.recipe import Recipe, as_words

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
    checked = any_recipe(flags)
    run_recipe(checked, as_words(flags))
    if isinstance(checked.run, LanguageModelOptions):
        from ..lm.text import SentenceLM

        return SentenceLM.from_pretrained(checked.output_dir)
    return SentComp.from_pretrained(checked.output_dir)


def _without_paths(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_without_paths, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def run_recipe(recipe: Recipe, words: Sequence[str]) -> None:
    """Start, resume or report a run of any kind. `words` are its flags, for the record."""
    # These are slow, and so wait until the recipe has been checked.
    from .language.job import LanguageModelJob
    from .records.job import RecordJob
    from .run import loop
    from .vectors.job import VectorJob

    if isinstance(recipe.run, LanguageModelOptions):
        loop.train(LanguageModelJob, recipe, recorded_command(f"{PROGRAM} lm", words))
    else:
        job = RecordJob if isinstance(recipe.run, RecordOptions) else VectorJob
        loop.train(job, recipe, recorded_command(PROGRAM, words))
