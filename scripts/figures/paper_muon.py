"""The tables of the paper's model from a random start, and the README's of both starts."""

from sentcomp.evaluation import paper
from sentcomp.runtime.output import JsonObject

from .results import Rows, load, percentages

_THEIRS = f"{paper.TRAINING_SENTENCES:,}"


def _cell_of_the_paper(depth: int, multiplier: int | str = "inf") -> JsonObject:
    scores = paper.table_1(depth, multiplier, 768)
    assert scores
    return scores


def paper_headline() -> Rows:
    def ours(name: str) -> tuple[str, JsonObject]:
        return f"{load(name)['training']['sentences']:,}", load(name)["test"]["told_length"]

    rows = {
        "The paper: random start, Adam": (_THEIRS, _cell_of_the_paper(2)),
        "**`paper-muon`: random start**": ours("paper-muon"),
        "**`paper-quick`: a start built to tell positions apart**": ours("paper-quick"),
        "Control: `paper-muon` untrained": ("0", load("paper-muon")["test"]["untrained"]),
    }
    header = ["Tokens right, in percent", "Sentences trained on", "Mean", "Weighted"]
    return [header, *([name, seen, *percentages(x)] for name, (seen, x) in rows.items())]


def full_size() -> Rows:
    """Both of our recipes on one cell, each beside its controls."""
    muon, quick = load("paper-muon")["test"], load("paper-quick")["test"]
    study = load("paper-quick-study")
    untrained = load("paper-quick-untrained")["test"]["told_length"]
    named = {
        "**Told the length**": (muon["told_length"], quick["told_length"]),
        "Control: shuffled words": (muon["shuffled_words_told_length"], study["shuffled_words"]),
        "Control: random tokens": (muon["random_tokens_told_length"], None),
        "Control: only the gated blocks and the pooling": (None, study["only_gated_blocks"]),
        "**From the vector alone**": (muon, quick),
        "Control: random tokens, from the vector": (muon["random_tokens"], quick["random_tokens"]),
        "Control: untrained": (muon["untrained"], untrained),
    }
    rows = [["Mean / weighted", "`paper-muon`", "`paper-quick`"]]
    for name, pair in named.items():
        rows.append([name, *(" / ".join(percentages(x)) if x else "" for x in pair)])
    return rows


def small_budget() -> Rows:
    groups = ("told_length", "shuffled_words_told_length", "random_tokens_told_length", "paper")
    rows = [["Mean / weighted", "Ours", "Shuffled words", "Random tokens", "The paper"]]
    for cell in load("paper-claims")["cells"]:
        rows.append([cell["name"], *(" / ".join(percentages(cell[group])) for group in groups)])
    return rows


TABLES = (paper_headline, full_size, small_budget)
