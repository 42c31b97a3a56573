"""Reading results/."""

import json
from pathlib import Path
from typing import Any

from sentcomp.runtime.output import JsonObject

Rows = list[list[str]]


def load(name: str) -> Any:
    return json.loads(Path("results", f"{name}.json").read_text("utf-8"))


def percentages(scores: JsonObject) -> list[str]:
    return [f"{100 * scores[key]:.2f}" for key in ("mean_accuracy", "weighted_accuracy")]


def cell(sweep: JsonObject, **wanted: object) -> JsonObject:
    """The cell of the grid with these values, and the sweep's own settings on its other axes."""
    changes = {axis: sweep["settings"][axis] for axis in sweep["axes"]} | wanted
    return next(each for each in sweep["cells"] if each["changes"] == changes)


def named_cells(sweep: JsonObject) -> list[JsonObject]:
    return [each for each in sweep["cells"] if "=" not in each["name"]]


def accuracy_given_length(entry: JsonObject) -> float:
    """Weighted accuracy in percent, told the length: the paper's own measure."""
    return 100 * entry["told_length"]["weighted_accuracy"]


def seeds(sweep: JsonObject) -> list[JsonObject]:
    """The cell that the named ones change, under each seed."""
    return [cell(sweep), *(x for x in sweep["cells"] if x["changes"].keys() == {"seed"})]


def spread(sweep: JsonObject) -> float:
    scores = list(map(accuracy_given_length, seeds(sweep)))
    return max(scores) - min(scores)
