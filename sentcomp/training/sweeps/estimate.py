"""`sentcomp sweep --dry-run`: each cell's training time, from a few timed steps."""

import dataclasses
import json
import statistics
import time

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ...codec.devices import describe_hardware
from ...data_prep.dataset import PreparedDataset
from ...runtime.output import JsonObject, scratch_folder
from ...runtime.terminal import progress
from ..run.arguments import training_arguments, use_cores
from ..run.batches import sentences_in
from ..run.recipe import Recipe
from ..run.safeguards import Safeguards
from ..vectors.job import VectorJob
from ..vectors.row_batches import RowBatches
from .data import shared_dataset
from .grid import Cell, Grid

_FEWEST_STEPS, _MOST_STEPS = 3, 30  # the first warms up, and is not counted
_ENOUGH_SECONDS = 2.0
_LONG_STEP_SECONDS = 5.0  # on a CPU, one such step is sample enough
_ROWS_ON_A_CPU = 4  # it is no quicker for each token with more
_BATCHES_FOR_SIZE = 100
_SAME_COST = ("multiplier", "seed", "learning_rate", "output_dir")


class _Stopwatch(TrainerCallback):
    """Times batches apart from the optimiser, because a real step may have many batches."""

    def __init__(self) -> None:
        self.batches: list[float] = []
        self.updates: list[float] = []
        self._last = time.perf_counter()

    def _lap(self) -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        last, self._last = self._last, time.perf_counter()
        return self._last - last

    def on_train_begin(self, *_: object, **__: object) -> None:
        self._lap()

    def on_pre_optimizer_step(self, *_: object, **__: object) -> None:
        self.batches.append(self._lap())

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: object
    ) -> None:
        self.updates.append(self._lap())
        is_long = args.use_cpu and self.batches[0] + self.updates[0] > _LONG_STEP_SECONDS
        is_enough = state.global_step >= _FEWEST_STEPS and sum(self.batches[1:]) > _ENOUGH_SECONDS
        if is_long or is_enough:
            control.should_training_stop = True


def _time(recipe: Recipe, dataset: PreparedDataset) -> JsonObject:
    use_cores(recipe.run.threads)
    arguments = training_arguments(recipe)
    job = VectorJob(recipe, arguments)
    job.plan(dataset)
    batches = job.batches
    cost = {"parameters": job.codec.model.num_parameters(), "steps": arguments.max_steps}
    if not arguments.max_steps:
        return cost | {"sentences": 0, "seconds": 0.0}

    brief = {"gradient_accumulation_steps": 1, "max_steps": min(_MOST_STEPS, len(batches))}
    quiet = dict.fromkeys(("save_strategy", "eval_strategy", "logging_strategy"), "no")
    quiet_flags = {"disable_tqdm": True, "load_best_model_at_end": False, "report_to": "none"}
    job.arguments = dataclasses.replace(arguments, **brief, **quiet, **quiet_flags)
    if isinstance(batches, RowBatches) and arguments.use_cpu:
        job.batches = dataclasses.replace(batches, rows=min(batches.rows, _ROWS_ON_A_CPU))
    trainer = job.trainer(Safeguards(None, None, lambda _: None))
    trainer.add_callback(watch := _Stopwatch())
    trainer.train()
    torch.compiler.reset()
    # Batches differ in size, so scale from the timed ones to the mean of many.
    timed = range(min(1, len(watch.batches) - 1), len(watch.batches))
    timed_tokens = sum(job.batches[n]["input_ids"].numel() for n in timed)
    per_token = sum(watch.batches[n] for n in timed) / timed_tokens
    sample = [batches[n] for n in batches.spread(_BATCHES_FOR_SIZE)]
    tokens = statistics.mean(batch["input_ids"].numel() for batch in sample) * len(batches)
    updating = statistics.mean(watch.updates[n] for n in timed) * arguments.max_steps
    return cost | {
        "sentences": round(statistics.mean(map(sentences_in, sample)) * len(batches)),
        "seconds": round(per_token * tokens + updating, 2),
    }


def estimate(grid: Grid, cells: list[Cell]) -> JsonObject:
    known: dict[str, JsonObject] = {}
    entries = []
    with scratch_folder() as scratch, progress("Timing", len(cells), "cells") as bar:
        dataset = shared_dataset(grid, scratch)
        for cell in cells:
            shape = json.dumps({k: v for k, v in cell.flags.items() if k not in _SAME_COST})
            if shape not in known:
                place = scratch / str(cell.index)
                recipe = cell.recipe(data=str(dataset.folder), output_dir=str(place), teacher=None)
                known[shape] = _time(recipe, dataset)
            entries.append({"index": cell.index, "name": cell.name, **known[shape]})
            bar.update()
    return {
        "hardware": describe_hardware(training_arguments(recipe).device),
        "seed": training_arguments(recipe).seed,
        "sources": dataset.manifest["sources"],
        "cells": entries,
    }
