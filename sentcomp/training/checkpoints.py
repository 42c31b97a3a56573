"""Which checkpoints are whole. A kill in the middle of a save leaves one that is not."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ..runtime.output import flush_to_disk, write_json

_SEAL = "complete.json"


def _checkpoints(run_folder: Path) -> list[Path]:
    found = [x for x in run_folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", x.name)]
    return sorted(found, key=lambda path: int(path.name.split("-")[1]))


def seal(checkpoint: Path, progress: dict[str, Any]) -> None:
    """Record each file's size once all are on disk, with what the run has cost so far."""
    flush_to_disk(checkpoint)
    files = {
        x.name: x.stat().st_size for x in checkpoint.iterdir() if x.is_file() and x.name != _SEAL
    }
    write_json(checkpoint / _SEAL, {"files": files, "progress": progress})


def sealed_progress(checkpoint: Path) -> dict[str, Any] | None:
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
    whole = (x for x in reversed(_checkpoints(run_folder)) if sealed_progress(x) is not None)
    return next(whole, None)


def prune(run_folder: Path, keep: int | None = None, best: str | None = None) -> None:
    """Remove broken checkpoints, and whole ones but the `best` and the last `keep`."""
    whole = [x for x in _checkpoints(run_folder) if sealed_progress(x) is not None]
    kept = whole[-keep:] if keep else whole
    for checkpoint in _checkpoints(run_folder):
        if checkpoint not in kept and checkpoint.name != Path(best or "").name:
            shutil.rmtree(checkpoint)
