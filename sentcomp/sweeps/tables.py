"""A sweep's results as tables. The grid has the form of the paper's Table 1."""

import itertools
import math
from typing import Any

from ..evaluation import paper
from ..runtime.terminal import table

_SYMBOLS = {"num_hidden_layers": "ℓ", "hidden_size": "d", "multiplier": "m"}


def _percent(cell: dict[str, Any], group: str, score: str) -> str:
    if group in cell:
        return f"{100 * cell[group][score]:.2f}"
    return "failed" if "error" in cell else "-"


def _grid_size(results: dict[str, Any]) -> int:
    return math.prod(map(len, results["axes"].values())) if results["axes"] else 0


def grid_rows(results: dict[str, Any], group: str) -> list[list[str]]:
    """The first axis goes down the side, and the others across the top."""
    axes = {
        _SYMBOLS.get(key, key): ["∞" if str(x) == "inf" else str(x) for x in values]
        for key, values in results["axes"].items()
    }
    (side, side_values), *across = axes.items()
    columns = list(itertools.product(*(values for _, values in across)))
    rows = [["", name, *(x[depth] for x in columns)] for depth, (name, _) in enumerate(across)]
    cells = iter(results["cells"])
    for value in side_values:
        own = list(itertools.islice(cells, len(columns)))
        for label, score in ((f"{side} = {value}", "mean"), ("", "weighted")):
            rows.append([label, score, *(_percent(x, group, f"{score}_accuracy") for x in own)])
    return rows


def cell_rows(cells: list[dict[str, Any]]) -> list[list[str]]:
    """From the vector alone, then weighted accuracy under each control and condition."""
    conditions = list(dict.fromkeys(name for x in cells for name in x.get("conditions", ())))
    columns = {
        "Mean": ("scores", "mean_accuracy"),
        "Exact": ("scores", "exact_match"),
        "Weighted": ("scores", "weighted_accuracy"),
        "told the length": ("told_length", "weighted_accuracy"),
        **{name: (name, "weighted_accuracy") for name in conditions},
        "random tokens": ("random_tokens", "weighted_accuracy"),
        "untrained": ("untrained", "weighted_accuracy"),
    }
    return [["", *columns]] + [
        [x["name"], *(_percent(x | x.get("conditions", {}), *each) for each in columns.values())]
        for x in cells
    ]


def format_sweep(results: dict[str, Any]) -> str:
    parts = []
    if results["axes"]:
        titles = {
            "told_length": "Accuracy (%), told the length as in the paper",
            "scores": "From the vector alone",
            "random_tokens": "Control: random tokens",
            "untrained": "Control: untrained",
        }
        parts += [f"{title}\n{table(grid_rows(results, key))}" for key, title in titles.items()]
    if named := results["cells"][_grid_size(results) :]:
        parts.append(table(cell_rows(named)))
    finished = sum("scores" in cell for cell in results["cells"])
    return "\n\n".join([*parts, f"{finished} of {len(results['cells'])} cell(s) finished."])


def duration(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} seconds"


def seconds_at_paper_scale(cell: dict[str, Any]) -> float:
    return cell["seconds"] * paper.TRAINING_SENTENCES / max(cell["sentences"], 1)


def format_estimate(results: dict[str, Any]) -> str:
    cells, counts = results["cells"], ("parameters", "steps", "sentences")
    rows = [["Cell", *map(str.capitalize, counts), "Estimate"]]
    rows += [
        [f"{x['index']:>2} {x['name']}", *(f"{x[k]:,}" for k in counts), duration(x["seconds"])]
        for x in cells
    ]
    return (
        f"{table(rows)}\n\n"
        f"About {duration(sum(cell['seconds'] for cell in cells))} for {len(cells)} cell(s), one "
        "at a time, on {device} with {threads} thread(s).\n".format(**results["hardware"])
        + f"With the paper's {paper.TRAINING_SENTENCES:,} sentences in each, about "
        f"{duration(sum(map(seconds_at_paper_scale, cells)))}.\n"
        "This counts training steps alone: no scoring, saving or teacher."
    )
