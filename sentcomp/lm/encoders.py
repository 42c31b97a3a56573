"""Finding a language model's folder, and the very encoder that it was trained with."""

import os
from pathlib import Path

from huggingface_hub import snapshot_download

from ..codec import SentComp
from ..records.locating import locate_model
from ..runtime.terminal import first_line
from .configuration import SentenceLMConfig

ENCODER = "encoder"  # the folder, in a run or a published model, of one that is not bundled


def find_folder(
    name: str | os.PathLike[str], revision: str | None = None, token: str | bool | None = None
) -> Path:
    try:
        location = locate_model(name)
        if Path(location).is_dir():
            return Path(location)
        return Path(snapshot_download(location, revision=revision, token=token))
    except OSError as error:
        raise OSError(f"{name}: cannot load a language model ({first_line(error)})") from error


def _own_encoder(config: SentenceLMConfig) -> str:
    if config.encoder_name:
        return config.encoder_name
    folder = find_folder(config.name_or_path)
    for place in (folder, folder.resolve().parent):  # a run's checkpoints share its copy
        if (place / ENCODER).is_dir():
            return str(place / ENCODER)
    raise FileNotFoundError(f"{folder / ENCODER} is missing; name its encoder with --encoder")


def load_encoder(config: SentenceLMConfig, name: str | os.PathLike[str] | None = None) -> SentComp:
    """The encoder of the model that `config` was loaded with. `name` says where, if it moved."""
    name = name or _own_encoder(config)
    encoder = SentComp.from_pretrained(name, device="cpu")
    if config.encoder_weights not in encoder.tokens.known_fingerprints:
        raise ValueError(
            f"{name}: is not the encoder that {config.name_or_path} was trained with (its weights "
            f"are {encoder.tokens.fingerprint}, not {config.encoder_weights}); "
            "name that one with --encoder"
        )
    return encoder
