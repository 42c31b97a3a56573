"""A sweep's results: the few figures of each cell that tables and plots need."""

from ...data_prep.dataset import PreparedDataset
from ...evaluation.accuracy import HEADLINE_SCORES
from ...hub.export import RESULTS, run_results
from ...reporting.scores import describe_condition
from ...runtime.output import JsonObject
from ...runtime.provenance import public_path
from ..recipe import Settings
from .grid import Cell, Grid


def _brief(scores: JsonObject) -> dict[str, float]:
    return {key: round(scores[key], 5) for key in HEADLINE_SCORES}


def _public_value(value: object) -> object:
    return public_path(value) if isinstance(value, str) else value


def _public(settings: Settings) -> Settings:
    shown = {key: value for key, value in settings.items() if key not in ("data", "hub_token")}
    return {key: _public_value(value) for key, value in shown.items()}


def _entry(cell: Cell, error: str | None) -> JsonObject:
    entry = {"index": cell.index, "name": cell.name, "changes": _public(cell.changes)}
    if not (cell.folder / RESULTS).exists():
        return entry | ({"error": error} if error else {})
    run = run_results(cell.folder)
    test = run["test"]
    by_length = {}
    for key in ("length", "sentences", "accuracy"):
        by_length[key] = [round(row[key], 4) for row in test["by_length"]]
    return entry | {
        "commit": run.get("commit"),
        "seed": run["settings"]["seed"],
        "hardware": run["hardware"],
        "parameters": run["model"]["parameters"],
        "training": {key: run["training"][key] for key in ("sentences", "seconds", "flops")},
        "test_sentences": test["sentences"],
        "scores": _brief(test),
        **{key: _brief(test[key]) for key in ("told_length", "random_tokens", "untrained")},
        "conditions": {describe_condition(each): _brief(each) for each in run["conditions"]},
        "wrong_tokens": test["wrong_tokens"],
        "by_length": by_length,
    }


def summarise(grid: Grid, dataset: PreparedDataset, errors: dict[int, str]) -> JsonObject:
    """A cell has `scores` once it is finished, or `error` if it has just failed."""
    axes = {key: list(map(_public_value, values)) for key, values in grid.axes.items()}
    return {
        "settings": _public(grid.settings),
        "shrink": grid.shrink,
        "axes": axes,
        "data": {key: dataset.manifest[key] for key in ("sources", "splits")},
        "cells": [_entry(cell, errors.get(cell.index)) for cell in grid.cells],
    }
