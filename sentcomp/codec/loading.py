"""Loading a model into torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import cached_file, logging

from ..configuration import SentCompConfig
from ..data_prep.tokenization import load_tokenizer
from ..modeling_sentcomp import SentCompForReconstruction
from ..records.locating import locate_model, plain_errors
from ..records.stored import StoredModel
from ..runtime.output import scratch_folder
from ..runtime.weights import WEIGHTS, check_weights, split_file

Model = TypeVar("Model", bound=PreTrainedModel)


def load_model(
    name_or_path: str | os.PathLike[str],
    revision: str | None,
    token: str | bool | None,
    trust_remote_code: bool = False,
) -> tuple[SentCompForReconstruction, PreTrainedTokenizerFast]:
    """An autoencoder in float32 on the CPU, and its tokenizer."""
    location = locate_model(name_or_path)
    hub_options = {"revision": revision, "token": token}
    with plain_errors(name_or_path):
        settings, _ = PreTrainedConfig.get_config_dict(location, **hub_options)
        model_type = settings.get("model_type")
    if model_type != SentCompConfig.model_type:
        raise ValueError(f"{name_or_path}: is not a sentcomp model; train one, or name another")
    model = load_checked(
        SentCompForReconstruction, location, name_or_path, trust_remote_code, **hub_options
    )
    return model, load_tokenizer(location, **hub_options)


def load_stored(stored: StoredModel) -> tuple[SentCompForReconstruction, PreTrainedTokenizerFast]:
    """The same, from the bytes that were read. Their folder may have changed since, or gone."""
    with scratch_folder() as folder, _no_progress_bar():
        for name, content in stored.files.items():
            (folder / name).write_bytes(content)
        model, tokenizer = load_model(folder, None, None)
    model.name_or_path = model.config.name_or_path = tokenizer.name_or_path = stored.location
    return model, tokenizer


@contextmanager
def _no_progress_bar() -> Iterator[None]:
    previous = logging.set_tqdm_hook(
        lambda make, arguments, options: make(*arguments, **options | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_tqdm_hook(previous)


def load_checked(
    kind: type[Model],
    location: str,
    name: object,
    trust_remote_code: bool = False,
    **hub_options: object,
) -> Model:
    """`from_pretrained` in float32, with one line for any fault. `name` is for that line."""
    with plain_errors(name):
        model, report = kind.from_pretrained(
            location,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=trust_remote_code,
            **hub_options,
        )
        optional = {"_raise_exceptions_for_missing_entries": False}  # as when weights are sharded
        if path := cached_file(location, WEIGHTS, **optional, **hub_options):
            check_weights(*split_file(Path(path).read_bytes()))
    if report["missing_keys"]:
        raise ValueError(f"{name}: its weights do not match its config.json; copy them again")
    return model
