"""The tables of the paper's model from a built start."""

import re

from .results import Rows, load, percentages


def quick_race() -> Rows:
    rows = [["Recipe", "Seconds", "Steps", "Sentences", "Mean", "Weighted"]]
    for name in ("paper", "paper-quick-short"):
        run = load(name)
        counts = [f"{run['training'][key]:,.0f}" for key in ("seconds", "steps", "sentences")]
        rows.append([f"`{run['recipe']}`", *counts, *percentages(run["test"]["told_length"])])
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


TABLES = (quick_race, quick_frequency, quick_examples)
