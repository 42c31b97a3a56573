"""A checksum in a safetensors file's header. Other programs ignore it, and drop it if they save."""

import hashlib
import json
import mmap
from pathlib import Path

from .output import JsonObject, atomic_write

WEIGHTS = "model.safetensors"
_METADATA, _KEY = "__metadata__", "sha256"

Content = bytes | memoryview


def mapped(path: Path) -> memoryview:
    """A file that never changes, of which only the pages that are used get read."""
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def split_file(content: Content) -> tuple[JsonObject, memoryview]:
    """A safetensors file's header, and the bytes of its tensors."""
    start = 8 + int.from_bytes(content[:8], "little")
    return json.loads(bytes(content[8:start])), memoryview(content)[start:]


def _checksum(header: JsonObject, data: memoryview) -> str:
    """Of the tensors' names, types and places, and their bytes."""
    tensors = {name: own for name, own in header.items() if name != _METADATA}
    digest = hashlib.sha256(json.dumps(tensors, sort_keys=True).encode())
    digest.update(data)
    return digest.hexdigest()


def add_checksums(folder: Path) -> None:
    """To each of the files of weights that lie directly in the folder."""
    for path in folder.glob("*.safetensors"):
        header, data = split_file(path.read_bytes())
        header[_METADATA] = header.get(_METADATA, {}) | {_KEY: _checksum(header, data)}
        encoded = json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
        encoded += b" " * (-len(encoded) % 8)  # the tensors stay aligned
        with atomic_write(path, True) as draft, draft.open("wb") as file:
            file.writelines([len(encoded).to_bytes(8, "little"), encoded, data])


def stated_checksum(header: JsonObject) -> str:
    """The checksum in this header, or the empty string."""
    return header.get(_METADATA, {}).get(_KEY, "")


def check_weights(header: JsonObject, data: memoryview) -> None:
    """Raise `ValueError` if the file has a checksum, and fails it."""
    if (expected := stated_checksum(header)) and expected != _checksum(header, data):
        raise ValueError(f"{WEIGHTS} differs from its checksum")
