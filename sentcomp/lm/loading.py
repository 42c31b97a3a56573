"""Loading a saved language model."""

import json
import os
from pathlib import Path

from ..codec.loading import load_checked
from .configuration import SentenceLMConfig
from .encoders import find_folder
from .modeling import SentenceLMModel


def is_language_model(folder: Path) -> bool:
    try:
        settings = json.loads((folder / "config.json").read_text("utf-8"))
        return bool(settings["model_type"] == SentenceLMConfig.model_type)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def load_model(
    name: str | os.PathLike[str], revision: str | None, token: str | bool | None
) -> SentenceLMModel:
    """The trained weights alone, in float32 on the CPU."""
    folder = find_folder(name, revision, token)
    if not is_language_model(folder):
        raise ValueError(
            f"{name}: is not a sentcomp language model, or its config.json is damaged; "
            "train one with `sentcomp lm train`"
        )
    return load_checked(SentenceLMModel, str(folder), name)
