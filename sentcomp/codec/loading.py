"""Finding a model by its name, and loading its weights."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import cached_file

from ..configuration import SentCompConfig
from ..data_prep.tokenization import load_tokenizer
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.bundled import bundled_folder
from ..runtime.terminal import one_line
from ..runtime.weights import WEIGHTS, check_weights

Model = TypeVar("Model", bound=PreTrainedModel)


def locate_model(name_or_path: str | os.PathLike[str]) -> str:
    """A folder or Hub id. A bundled model's name always means that model, wherever we run."""
    name = os.fspath(name_or_path)
    if folder := bundled_folder(name_or_path):
        return str(folder)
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
    with _plain_errors(name_or_path):
        settings, _ = PreTrainedConfig.get_config_dict(location, **hub_options)
        model_type = settings.get("model_type")
    if model_type != SentCompConfig.model_type:
        raise ValueError(f"{name_or_path}: is not a sentcomp model; train one, or name another")
    model = load_checked(SentCompForReconstruction, location, name_or_path, **hub_options)
    return model, load_tokenizer(location, **hub_options)


def load_checked(kind: type[Model], location: str, name: object, **hub_options: object) -> Model:
    """`from_pretrained` in float32, with one line for any fault. `name` is for that line."""
    with _plain_errors(name):
        model, report = kind.from_pretrained(
            location, dtype=torch.float32, output_loading_info=True, **hub_options
        )
        optional = {"_raise_exceptions_for_missing_entries": False}  # as when weights are sharded
        if path := cached_file(location, WEIGHTS, **optional, **hub_options):
            check_weights(Path(path))
    if report["missing_keys"]:
        raise ValueError(f"{name}: its weights do not match its config.json; copy them again")
    return model


@contextmanager
def _plain_errors(name: object) -> Iterator[None]:
    """A damaged file can make the libraries raise almost anything."""
    try:
        yield
    except Exception as error:
        kind = ValueError if type(error) is ValueError else OSError
        raise kind(
            f"{name}: cannot load a model ({one_line(error)}); if its files are damaged, copy or "
            "download them again"
        ) from error
