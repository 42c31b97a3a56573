"""A sweep's results as tables. The grid has the form of the paper's Table 1."""

import itertools
import math

from ...evaluation import paper
from ...runtime.output import JsonObject
from ...runtime.terminal import table

_SYMBOLS = {"num_hidden_layers": "ℓ", "hidden_size": "d", "multiplier": "m"}
_BESIDE_TOLD_LENGTH = {"the paper's": "paper", "shuffled words": "shuffled_words_told_length"}


def _percent(cell: JsonObject, group: str, score: str) -> str:
    if group in cell:
        return f"{100 * cell[group][score]:.2f}"
    return "failed" if "error" in cell and group != "paper" else "-"


def _grid_size(results: JsonObject) -> int:
    return math.prod(map(len, results["axes"].values())) if results["axes"] else 0


def grid_rows(results: JsonObject, group: str) -> list[list[str]]:
    """The first axis goes down the side, and the others across the top.

    Scores that are told the length have the paper's below them, where it has such cells.
    """
    axes = {}
    for key, values in results["axes"].items():
        axes[_SYMBOLS.get(key, key)] = ["∞" if str(x) == "inf" else str(x) for x in values]
    side, *across = axes
    columns = list(itertools.product(*(axes[name] for name in across)))
    rows = []
    for depth, name in enumerate(across):
        rows.append(["", name, *(column[depth] for column in columns)])
    cells = iter(results["cells"])
    for value in axes[side]:
        own = list(itertools.islice(cells, len(columns)))
        for label, score in ((f"{side} = {value}", "mean"), ("", "weighted")):
            rows.append([label, score, *(_percent(x, group, f"{score}_accuracy") for x in own)])
            if group == "told_length" and any("paper" in x for x in own):
                theirs = (_percent(x, "paper", f"{score}_accuracy") for x in own)
                rows.append(["", "the paper's", *theirs])
    return rows


def cell_rows(cells: list[JsonObject]) -> list[list[str]]:
    """From the vector alone, then weighted accuracy under each control and condition."""
    conditions = list(dict.fromkeys(name for x in cells for name in x.get("conditions", ())))
    columns = {
        "Mean": ("scores", "mean_accuracy"),
        "Exact": ("scores", "exact_match"),
        "Weighted": ("scores", "weighted_accuracy"),
        "told the length": ("told_length", "weighted_accuracy"),
        **{
            label: (group, "weighted_accuracy")
            for label, group in _BESIDE_TOLD_LENGTH.items()
            if any(group in cell for cell in cells)
        },
        **{name: (name, "weighted_accuracy") for name in conditions},
        "random tokens": ("random_tokens", "weighted_accuracy"),
        "untrained": ("untrained", "weighted_accuracy"),
    }
    rows = [["", *columns]]
    for cell in cells:
        groups = cell | cell.get("conditions", {})
        percentages = [_percent(groups, group, score) for group, score in columns.values()]
        rows.append([cell["name"], *percentages])
    return rows


def format_sweep(results: JsonObject) -> str:
    parts = []
    if results["axes"]:
        titles = {
            "told_length": "Accuracy (%), told the length as in the paper",
            "shuffled_words_told_length": "Control: shuffled words, told the length",
            "random_tokens_told_length": "Control: random tokens, told the length",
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


def seconds_at_paper_scale(cell: JsonObject) -> float:
    return cell["seconds"] * paper.TRAINING_SENTENCES / max(cell["sentences"], 1)


def format_estimate(results: JsonObject) -> str:
    cells, hardware = results["cells"], results["hardware"]
    rows = [["Cell", "Parameters", "Steps", "Sentences", "Estimate"]]
    for cell in cells:
        counts = [f"{cell[key]:,}" for key in ("parameters", "steps", "sentences")]
        rows.append([f"{cell['index']:>2} {cell['name']}", *counts, duration(cell["seconds"])])
    total = duration(sum(cell["seconds"] for cell in cells))
    at_paper_scale = duration(sum(map(seconds_at_paper_scale, cells)))
    return (
        f"{table(rows)}\n\n"
        f"About {total} for {len(cells)} cell(s), one at a time, on {hardware['device']} with "
        f"{hardware['threads']} thread(s).\n"
        f"With the paper's {paper.TRAINING_SENTENCES:,} sentences in each, about "
        f"{at_paper_scale}.\n"
        "This counts training steps alone: no scoring, saving or teacher."
    )
