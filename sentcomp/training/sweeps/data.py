"""The dataset that a sweep's cells share, prepared once."""

import dataclasses
import hashlib
import json
from pathlib import Path

from filelock import FileLock

from ...data_prep.dataset import PreparedDataset
from ...data_prep.shrink import shrink
from ...sources.options import SplitOptions
from ..run.arguments import training_arguments
from ..run.data import as_dataset, data_digests, open_training_data, stand_in_tokenizer
from ..vectors.job import VectorJob
from .grid import Grid


def shared_dataset(grid: Grid, folder: Path) -> PreparedDataset:
    """`--data` itself if it is ready to use. Otherwise it is made under `folder`."""
    recipe = grid.cells[0].recipe(teacher=None)
    options = recipe.run
    with open_training_data(options) as data:
        if isinstance(data, PreparedDataset) and not grid.shrink:
            return data
        reading = [getattr(options, field.name) for field in dataclasses.fields(SplitOptions)]
        key = json.dumps([data_digests(data)[0], reading, grid.shrink], sort_keys=True)
        place = folder / "data" / hashlib.sha256(key.encode()).hexdigest()[:12]
        place.mkdir(parents=True, exist_ok=True)
        with FileLock(place / ".lock"):  # in a job array, the first job prepares and the rest wait
            if not grid.shrink:
                job = VectorJob(recipe, training_arguments(recipe))
                return as_dataset(data, options, place, job.preparing_tokenizer())
            if not (place / "short").exists():
                full = as_dataset(data, options, place, stand_in_tokenizer())
                shrink(full, place / "short", **grid.shrink)
    return PreparedDataset.require(place / "short")
