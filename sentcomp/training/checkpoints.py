"""Which checkpoints are whole. A kill in the middle of a save leaves one that is not."""

import json
import re
import shutil
from pathlib import Path
from typing import TypedDict

from ..runtime.output import flush_to_disk, write_json

_SEAL = "complete.json"


class Cost(TypedDict):
    """What a run has spent on training, over all the times that it was started."""

    seconds: float
    sentences: int


def _checkpoints(run_folder: Path) -> list[Path]:
    found = [x for x in run_folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", x.name)]
    return sorted(found, key=lambda path: int(path.name.split("-")[1]))


def seal(checkpoint: Path, cost: Cost) -> None:
    """Record each file's size once all are on disk, with what the run has cost so far."""
    flush_to_disk(checkpoint)
    files = {}
    for path in checkpoint.iterdir():
        if path.is_file() and path.name != _SEAL:
            files[path.name] = path.stat().st_size
    write_json(checkpoint / _SEAL, {"files": files, "progress": cost})


def sealed_cost(checkpoint: Path) -> Cost | None:
    """What `seal` recorded, or `None` if the checkpoint is not whole."""
    try:
        record = json.loads((checkpoint / _SEAL).read_text("utf-8"))
        intact = all(
            (checkpoint / name).stat().st_size == size for name, size in record["files"].items()
        )
    except (OSError, ValueError, KeyError):
        return None
    return record["progress"] if intact else None


def last_whole(run_folder: Path) -> Path | None:
    """The latest checkpoint that was saved completely, if there is one."""
    return next(filter(sealed_cost, reversed(_checkpoints(run_folder))), None)


def prune(run_folder: Path, keep: int | None = None, best: str | None = None) -> None:
    """Remove broken checkpoints, and whole ones but the `best` and the last `keep`."""
    intact = list(filter(sealed_cost, _checkpoints(run_folder)))
    kept = intact[-keep:] if keep else intact
    for checkpoint in _checkpoints(run_folder):
        if checkpoint not in kept and checkpoint.name != Path(best or "").name:
            shutil.rmtree(checkpoint)
