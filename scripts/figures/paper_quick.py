"""The tables and plots of the paper's model at its real size."""

import re

from matplotlib.figure import Figure

from sentcomp.evaluation import paper
from sentcomp.reporting import plots
from sentcomp.runtime.output import JsonObject

from .results import Rows, load

_SCORES = ("mean_accuracy", "weighted_accuracy")


def _percentages(scores: JsonObject) -> list[str]:
    return [f"{100 * scores[key]:.2f}" for key in _SCORES]


def _told_length(name: str) -> JsonObject:
    return load(name)["test"]["told_length"]


def paper_headline() -> Rows:
    theirs, ours = f"{paper.TRAINING_SENTENCES:,}", load("paper-quick")["training"]["sentences"]
    rows = [
        ("The paper, two layers", theirs, paper.table_1(2, "inf", 768)),
        ("**Ours, two layers**", f"{ours:,}", _told_length("paper-quick")),
        ("Ours, untrained", "0", _told_length("paper-quick-untrained")),
    ]
    header = ["Tokens right, in percent", "Sentences trained on", "Mean", "Weighted"]
    return [header, *([name, seen, *_percentages(scores)] for name, seen, scores in rows)]


def quick_scores() -> Rows:
    study, test = load("paper-quick-study"), load("paper-quick")["test"]
    named = {
        "**`paper-quick`**": test["told_length"],
        "The paper, ℓ = 2, on its own text": paper.table_1(2, "inf", 768),
        "The paper, ℓ = 1, on its own text": paper.table_1(1, "inf", 768),
        "Control: untrained": _told_length("paper-quick-untrained"),
        "Control: shuffled words": study["shuffled_words"],
        "Control: only the gated blocks and the pooling": study["only_gated_blocks"],
        "Not told the length": test,
        "Control: random tokens, not told the length": test["random_tokens"],
    }
    return [["", "Mean", "Weighted"], *([name, *_percentages(x)] for name, x in named.items())]


def quick_race() -> Rows:
    rows = [["Recipe", "Seconds", "Steps", "Sentences", "Mean", "Weighted"]]
    for name in ("paper", "paper-quick-short"):
        run = load(name)
        counts = [f"{run['training'][key]:,.0f}" for key in ("seconds", "steps", "sentences")]
        rows.append([f"`{run['recipe']}`", *counts, *_percentages(_told_length(name))])
    return rows


def quick_frequency() -> Rows:
    bands = load("paper-quick-study")["frequency"]["bands"]
    return [
        ["Rank by frequency", *("{:,} to {:,}".format(*band["ranks"]) for band in bands)],
        ["Tokens right", *(f"{band['accuracy']:.1%}" for band in bands)],
    ]


def quick_examples() -> Rows:
    def marked(piece: str) -> str:
        return re.sub(r"\S.*\S|\S", lambda match: f"**{match[0]}**", piece)

    rows = [["Original", "Reconstruction"]]
    for example in load("paper-quick-study")["examples"]:
        pieces = (marked(piece) if is_wrong else piece for piece, is_wrong in example["spans"])
        rows.append([example["text"], "".join(pieces)])
    return rows


def paper_quick_by_length() -> Figure:
    return plots.accuracy_by_length([(load("paper-quick")["test"]["by_length"], "ℓ = 2", ".-")])


TABLES = (paper_headline, quick_scores, quick_race, quick_frequency, quick_examples)
PLOTS = (paper_quick_by_length,)
