"""The tables of docs/paper.md, but for the verdicts."""

from sentcomp.evaluation import paper
from sentcomp.evaluation.corpus import length_rows, total_rows
from sentcomp.evaluation.parameters import size_rows
from sentcomp.training.sweeps.tables import cell_rows, duration, grid_rows, seconds_at_paper_scale

from .results import Rows, cell, load


def corpus_totals() -> Rows:
    return total_rows(load("stats"))


def corpus_lengths() -> Rows:
    return length_rows(load("stats"))


def sizes() -> Rows:
    return size_rows(load("sizes"))


def paper_cost() -> Rows:
    cells = load("paper-dry-run")["cells"]
    costs = list(map(seconds_at_paper_scale, cells))
    return [
        ["", "Cheapest cell", "Dearest cell", f"All {len(cells)}"],
        [
            f"With {paper.TRAINING_SENTENCES:,} sentences a cell",
            *map(duration, (min(costs), max(costs), sum(costs))),
        ],
    ]


def miniature() -> Rows:
    return grid_rows(load("miniature"), "told_length")


def miniature_controls() -> Rows:
    cells = [x for x in load("miniature")["cells"] if "=" in x["name"]]
    groups = {
        "Told the length": "told_length",
        "From the vector alone": "scores",
        "Control: random tokens": "random_tokens",
        "Control: untrained": "untrained",
    }
    rows = [["Weighted accuracy", "Worst cell", "Mean", "Best cell"]]
    for name, group in groups.items():
        scores = [100 * x[group]["weighted_accuracy"] for x in cells]
        summary = min(scores), sum(scores) / len(scores), max(scores)
        rows.append([name, *map("{:.2f}".format, summary)])
    return rows


def repeats() -> Rows:
    sweep = load("miniature")
    runs = ("paper-muon", "paper-quick", "fast")
    counts = {f"`{name}`": load(name)["test"]["wrong_tokens"] for name in runs}
    for depth in paper.DEPTHS:
        counts[f"Miniature, ℓ = {depth}"] = cell(sweep, num_hidden_layers=depth)["wrong_tokens"]
    shares = ("repeats", "by_chance", "repeats_earlier")
    return [
        ["", "Wrong tokens", "Repeat another", "Control: by chance", "Repeat an earlier one"]
    ] + [
        [name, f"{wrong['count']:,}", *(f"{wrong[key] / wrong['count']:.1%}" for key in shares)]
        for name, wrong in counts.items()
    ]


def ablations() -> Rows:
    return cell_rows(load("ablations")["cells"])


def any_order() -> Rows:
    return cell_rows(load("any-order")["cells"])


TABLES = (
    corpus_totals,
    corpus_lengths,
    sizes,
    paper_cost,
    miniature,
    miniature_controls,
    repeats,
    ablations,
    any_order,
)
