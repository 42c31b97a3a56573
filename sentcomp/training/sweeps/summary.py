"""A sweep's results: the few figures of each cell that tables and plots need."""

from ...data_prep.dataset import PreparedDataset
from ...evaluation import paper
from ...evaluation.reconstruction.accuracy import HEADLINE_SCORES
from ...evaluation.reconstruction.tables import describe_condition
from ...hub.export import RESULTS, run_results
from ...runtime.output import JsonObject
from ..run.recipe import Settings, public_value
from ..vectors.config import checked_config
from .grid import Cell, Grid

_CONTROLS = (
    *("told_length", "random_tokens", "untrained"),
    *("shuffled_words_told_length", "random_tokens_told_length"),
)


def _brief(scores: JsonObject) -> dict[str, float]:
    return {key: round(scores[key], 5) for key in HEADLINE_SCORES}


def _public(settings: Settings) -> Settings:
    shown = {key: value for key, value in settings.items() if key not in ("data", "hub_token")}
    return {key: public_value(value) for key, value in shown.items()}


def _papers_scores(cell: Cell) -> JsonObject:
    """Under "paper", what Table 1 has for this model, if it is one of its cells."""
    recipe = cell.recipe()
    if recipe.run.model:
        return {}
    config = checked_config(recipe, None)
    scores = paper.table_1(config.num_hidden_layers, config.multiplier or "inf", config.hidden_size)
    return {"paper": scores} if scores and config.design_name == "paper" else {}


def _entry(cell: Cell, error: str | None) -> JsonObject:
    entry = {"index": cell.index, "name": cell.name, "changes": _public(cell.changes)}
    entry |= _papers_scores(cell)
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
        **{key: _brief(test[key]) for key in _CONTROLS if key in test},
        "conditions": {describe_condition(each): _brief(each) for each in run["conditions"]},
        "wrong_tokens": test["wrong_tokens"],
        "by_length": by_length,
    }


def summarise(grid: Grid, dataset: PreparedDataset, errors: dict[int, str]) -> JsonObject:
    """A cell has `scores` once it is finished, or `error` if it has just failed."""
    axes = {key: list(map(public_value, values)) for key, values in grid.axes.items()}
    return {
        "settings": _public(grid.settings),
        "shrink": grid.shrink,
        "axes": axes,
        "data": {key: dataset.manifest[key] for key in ("sources", "splits")},
        "cells": [_entry(cell, errors.get(cell.index)) for cell in grid.cells],
    }
