"""Finding a model by its name, and loading its weights."""

import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from ..configuration import SentCompConfig
from ..data_prep.tokenization import load_tokenizer
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.terminal import first_line

DEFAULT_MODEL = "sentcomp-small"
_BUNDLED = Path(__file__).parents[1] / "pretrained"


def is_bundled(name: object) -> bool:
    return name in [each.name for each in _BUNDLED.glob("*")]


def locate_model(name_or_path: str | os.PathLike[str]) -> str:
    """A folder or Hub id. A bundled model's name always means that model, wherever we run."""
    name = os.fspath(name_or_path)
    if is_bundled(name_or_path):
        return str(_BUNDLED / name)
    path = Path(name)
    if not path.is_dir() and (len(path.parts) != 2 or path.parent.exists()):
        raise FileNotFoundError(f"{name}: no such model folder; a Hub id looks like owner/name")
    return name


def load_model(
    name_or_path: str | os.PathLike[str], revision: str | None, token: str | bool | None
) -> tuple[SentCompForReconstruction, PreTrainedTokenizerFast]:
    """An autoencoder in float32 on the CPU, and its tokenizer."""
    location = locate_model(name_or_path)
    hub_options = {"revision": revision, "token": token}
    try:
        settings, _ = PreTrainedConfig.get_config_dict(location, **hub_options)
        if settings.get("model_type") != SentCompConfig.model_type:
            raise ValueError(f"{name_or_path}: is not a sentcomp model; train one, or name another")
        model, report = SentCompForReconstruction.from_pretrained(
            location, dtype=torch.float32, output_loading_info=True, **hub_options
        )
    except (OSError, SafetensorError) as error:
        raise OSError(f"{name_or_path}: cannot load a model ({first_line(error)})") from error
    if report["missing_keys"]:
        raise ValueError(f"{name_or_path}: its weights do not match its config.json")
    return model, load_tokenizer(location, **hub_options)
