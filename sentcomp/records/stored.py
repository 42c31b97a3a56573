"""A record model's checkpoint, read without torch or transformers."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from ..runtime.output import JsonObject
from ..runtime.weights import WEIGHTS, Content, check_weights, split_file, stated_checksum
from .codec import RecordCodec
from .fingerprints import tokenizer_fingerprints, weights_fingerprints
from .shape import ACTIVATIONS, Shape
from .spelling import Speller
from .tokenization import load_tokenizer
from .weights import Arrays, Weights

CONFIG, _TOKENIZER, _TOKENIZER_CONFIG = "config.json", "tokenizer.json", "tokenizer_config.json"
_FORMAT_VERSION = 1
_NUMBER_TYPES = {"I8": "i1", "I32": "<i4", "F16": "<f2", "F32": "<f4"}

# Working these out takes longer than all the rest of a search, so the bundled model's are listed,
# under the SHA-256 of its weights and of its tokenizer. A test works them out again.
_KNOWN_FINGERPRINTS = {
    (
        "adb2cf799e5e45fb099ff908b91df394da561b16d49a839cd9d9ae93514fb98f",
        "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
    ): ["3c60850be1d1b952", "fafe10e7a0e11c40"]
}


class StoredModel:
    """It keeps its files' bytes, so that it does not matter what then happens to the folder."""

    def __init__(self, location: str, files: dict[str, Content]) -> None:
        """Raises `ValueError`, or whatever a parser does, if a file is damaged.

        Mapped weights are checked only once they are needed for more than ranking.
        """
        self.location, self.files = location, files
        header, data = split_file(files[WEIGHTS])
        tensors = tensors_in(header, data)
        self._is_checked = isinstance(files[WEIGHTS], bytes)
        if self._is_checked:
            check_weights(header, data)
        self._tokenizer = load_tokenizer(bytes(files[_TOKENIZER]))
        self._checksum = stated_checksum(header)
        self._weights = Weights.from_file(Shape.of(json.loads(bytes(files[CONFIG]))), tensors)
        speller = _speller(self._tokenizer, json.loads(bytes(files[_TOKENIZER_CONFIG])))
        self.records = RecordCodec(
            Path(location).name,
            self._weights,
            self._tokenizer,
            speller,
            self._fingerprints,
            check=self._check,
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        files = {name: bytes(content) for name, content in self.files.items()}
        return StoredModel, (self.location, files)  # the rest is quicker to make again

    @classmethod
    def find(cls, location: str, read: Callable[[str], Content | None]) -> Self | None:
        """The model whose files `read` gives, or `None` if it is one that only torch can load.

        That is another design, a newer format, or a model in the middle of its training.
        """
        config = json.loads(bytes(read(CONFIG) or b"{}"))
        if (
            (config.get("model_type"), config.get("design")) != ("sentcomp", "causal")
            or config.get("format_version") != _FORMAT_VERSION
            or config.get("hidden_act") not in ACTIVATIONS
        ):
            return None
        files = {}
        for name in (CONFIG, WEIGHTS, _TOKENIZER, _TOKENIZER_CONFIG):
            if (content := read(name)) is None:
                return None
            files[name] = content
        return cls(location, files) if _has_int8_matrices(files[WEIGHTS]) else None

    def _check(self) -> None:
        if not self._is_checked:
            try:
                check_weights(*split_file(self.files[WEIGHTS]))
            except ValueError as error:
                raise ValueError(f"{self.location}: {error}; install sentcomp again") from None
            self._is_checked = True

    def _fingerprints(self) -> list[str]:
        key = (self._checksum, hashlib.sha256(self.files[_TOKENIZER]).hexdigest())
        return _KNOWN_FINGERPRINTS.get(key) or weights_fingerprints(
            self._weights.as_floats(), tokenizer_fingerprints(self._tokenizer)
        )


def _tensor_entries(header: JsonObject) -> JsonObject:
    return {name: entry for name, entry in header.items() if "dtype" in entry}


def _has_int8_matrices(content: Content) -> bool:
    entries = _tensor_entries(split_file(content)[0]).values()
    return all(
        entry["dtype"] in (["I8"] if len(entry["shape"]) == 2 else _NUMBER_TYPES)
        for entry in entries
    )


def tensors_in(header: JsonObject, data: memoryview) -> Arrays:
    """Views of the file's bytes. The safetensors library would copy them."""
    tensors = {}
    for name, entry in _tensor_entries(header).items():
        start, end = entry["data_offsets"]
        if end > len(data):
            raise OSError(f"{WEIGHTS} is cut short")
        numbers = np.frombuffer(data[start:end], _NUMBER_TYPES[entry["dtype"]])
        tensors[name] = numbers.reshape(entry["shape"])
    return tensors


def _speller(tokenizer: Tokenizer, settings: JsonObject) -> Speller:
    """The special tokens are those that transformers would list."""
    named = [x for key, x in settings.items() if key.endswith("_token") and isinstance(x, str)]
    special = map(tokenizer.token_to_id, [*named, *settings.get("extra_special_tokens", [])])
    end = tokenizer.token_to_id(settings["sep_token"])
    if end is None:
        raise ValueError(f"{_TOKENIZER} does not match {_TOKENIZER_CONFIG}")
    return Speller(tokenizer, (token for token in special if token is not None), end)
