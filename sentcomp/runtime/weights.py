"""A checksum in a safetensors file's header. Other programs ignore it, and drop it if they save."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import IO

from .output import JsonObject, atomic_write

WEIGHTS = "model.safetensors"
_METADATA, _KEY = "__metadata__", "sha256"


def _read_header(file: IO[bytes]) -> JsonObject:
    return json.loads(file.read(int.from_bytes(file.read(8), "little")))


def _checksum(path: Path) -> str:
    """Of the tensors' names, types and places, and their bytes."""
    with path.open("rb") as file:
        tensors = {name: own for name, own in _read_header(file).items() if name != _METADATA}
        digest = hashlib.sha256(json.dumps(tensors, sort_keys=True).encode())
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def add_checksums(folder: Path) -> None:
    """To each of the files of weights that lie directly in the folder."""
    for path in folder.glob("*.safetensors"):
        with atomic_write(path, True) as draft, path.open("rb") as old, draft.open("wb") as new:
            header = _read_header(old)
            header[_METADATA] = header.get(_METADATA, {}) | {_KEY: _checksum(path)}
            encoded = json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
            encoded += b" " * (-len(encoded) % 8)  # the tensors stay aligned
            new.write(len(encoded).to_bytes(8, "little") + encoded)
            shutil.copyfileobj(old, new)


def check_weights(path: Path) -> None:
    """Raise `ValueError` if a file that safetensors can open has a checksum, and fails it."""
    with path.open("rb") as file:
        expected = _read_header(file).get(_METADATA, {}).get(_KEY)
    if expected and expected != _checksum(path):
        raise ValueError(f"{path.name} differs from its checksum")
