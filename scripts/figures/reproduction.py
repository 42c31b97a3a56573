"""The tables of docs/reproduction.md but for the verdicts, and the README's of the paper."""

from sentcomp.evaluation import paper
from sentcomp.runtime.output import JsonObject

from .results import Rows, load, percentages


def paper_headline() -> Rows:
    def ours(name: str) -> tuple[int, JsonObject]:
        return load(name)["training"]["sentences"], load(name)["test"]["told_length"]

    theirs = paper.table_1(2, "inf", 768)
    assert theirs
    rows = {
        "The paper": (paper.TRAINING_SENTENCES, theirs),
        "**`paper-muon`**, from a random start": ours("paper-muon"),
        "**`paper-quick`**, from a built start": ours("paper-quick"),
        "Control: untrained": (0, load("paper-muon")["test"]["untrained"]),
    }
    header = ["Tokens right, in percent", "Sentences trained on", "Mean", "Weighted"]
    return [header, *([name, f"{seen:,}", *percentages(x)] for name, (seen, x) in rows.items())]


def _weighted(scores: JsonObject) -> str:
    return percentages(scores)[1]


def full_size() -> Rows:
    """Both of our recipes on one cell, each beside its controls."""
    muon, quick = load("paper-muon")["test"], load("paper-quick")["test"]
    study = load("paper-quick-study")
    untrained = load("paper-quick-untrained")["test"]["told_length"]
    named = {
        "**Told the length**": (muon["told_length"], quick["told_length"]),
        "Control: shuffled words": (muon["shuffled_words_told_length"], study["shuffled_words"]),
        "**From the vector alone**": (muon, quick),
        "Control: random tokens": (muon["random_tokens"], quick["random_tokens"]),
        "Control: untrained": (muon["untrained"], untrained),
    }
    rows = [[name, *map(_weighted, pair)] for name, pair in named.items()]
    return [["Weighted accuracy", "`paper-muon`", "`paper-quick`"], *rows]


def small_budget() -> Rows:
    groups = ("told_length", "shuffled_words_told_length", "random_tokens_told_length", "paper")
    rows = [["Weighted accuracy", "Ours", "Shuffled words", "Random tokens", "The paper"]]
    for cell in load("paper-claims")["cells"]:
        rows.append([cell["name"], *(_weighted(cell[group]) for group in groups)])
    return rows


def _cells(sweep: str, wanted: str) -> Rows:
    """The cells whose names start with `wanted`, clean and under noise."""
    rows = [["Weighted accuracy", "Clean", "Noise 0.3", "Untrained"]]
    for cell in load(sweep)["cells"]:
        if cell["name"].startswith(wanted):
            scores = cell["scores"], cell["conditions"]["noise 0.3"], cell["untrained"]
            rows.append([cell["name"], *map(_weighted, scores)])
    return rows


def ablations() -> Rows:
    return _cells("ablations", "")


def any_order() -> Rows:
    return _cells("any-order", "Binding")


TABLES = (paper_headline, full_size, small_budget, ablations, any_order)
