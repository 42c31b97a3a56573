"""Which checkpoints are whole. A kill in the middle of a save leaves one that is not."""

import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import TypedDict

from ...runtime.output import flush_to_disk, write_json

_SEAL = "complete.json"


class Cost(TypedDict):
    """What a run has spent on training, over all the times that it was started."""

    seconds: float
    sentences: int


def _checkpoints(run_folder: Path) -> list[Path]:
    found = [x for x in run_folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", x.name)]
    return sorted(found, key=step_of)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.split("-")[1])


def seal(checkpoint: Path, cost: Cost) -> None:
    """Record each file's size and checksum once all are on disk, with the run's cost so far."""
    flush_to_disk(checkpoint)
    files = {}
    for path in checkpoint.iterdir():
        if path.is_file() and path.name != _SEAL:
            files[path.name] = path.stat().st_size
    checksums = {name: _checksum(checkpoint / name) for name in files}
    write_json(checkpoint / _SEAL, {"files": files, "checksums": checksums, "progress": cost})


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(checkpoint: Path) -> bool:
    """Whether it was saved completely and has not changed. This reads every file."""
    if not sealed_cost(checkpoint):
        return False
    checksums = json.loads((checkpoint / _SEAL).read_text("utf-8")).get("checksums", {})
    return all(_checksum(checkpoint / name) == own for name, own in checksums.items())


def sealed_cost(checkpoint: Path) -> Cost | None:
    """What `seal` recorded, or `None` if the checkpoint is not whole."""
    try:
        listing = json.loads((checkpoint / _SEAL).read_text("utf-8"))
        intact = all(
            (checkpoint / name).stat().st_size == size for name, size in listing["files"].items()
        )
        return listing["progress"] if intact else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def last_whole(run_folder: Path) -> Path | None:
    """The latest checkpoint that is intact, if there is one."""
    return next(filter(is_intact, reversed(_checkpoints(run_folder))), None)


def prune(run_folder: Path, keep: int | None = None, best: str | None = None) -> None:
    """Remove broken checkpoints, and whole ones but the `best` and the last `keep`."""
    intact = list(filter(sealed_cost, _checkpoints(run_folder)))
    kept = intact[-keep:] if keep else intact
    for checkpoint in _checkpoints(run_folder):
        if checkpoint not in kept and checkpoint.name != Path(best or "").name:
            shutil.rmtree(checkpoint)
