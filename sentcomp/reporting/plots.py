"""Plots of scores and of a corpus. Each function returns a matplotlib `Figure`."""

from typing import TYPE_CHECKING

import numpy as np

from ..evaluation import paper
from ..evaluation.scoring import LengthScore
from ..runtime.output import JsonObject

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 32

Curve = tuple[list[LengthScore], str, str]  # `by_length` rows, a label and a line format


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # slow to import, and few commands plot

    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def _points(by_length: list[LengthScore], step: int) -> tuple[np.ndarray, ...]:
    """Lengths, accuracy in percent and sentence counts, `step` lengths to a point."""
    lengths = np.array([row["length"] for row in by_length])
    percent = 100 * np.array([row["accuracy"] for row in by_length])
    sentences = np.array([row["sentences"] for row in by_length])
    _, bins = np.unique(lengths // step, return_inverse=True)
    counts = np.bincount(bins, sentences)
    mean_lengths = np.bincount(bins, lengths * sentences) / counts
    return mean_lengths, np.bincount(bins, percent * sentences) / counts, counts


def accuracy_by_length(curves: list[Curve]) -> "Figure":
    """The curves, above the number of sentences behind the first one's points."""
    figure = new_figure(7, 4.4)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3.5, 1))
    step = len(curves[0][0]) // _MOST_POINTS + 1
    for by_length, label, line in curves:
        top.plot(*_points(by_length, step)[:2], line, label=label)
    top.set(ylabel="Mean token accuracy (%)", ylim=(-3, 103))
    if len(curves) > 1:
        top.legend(frameon=False)
    top.grid(alpha=0.25)
    lengths, _, counts = _points(curves[0][0], step)
    bottom.bar(lengths, counts, width=0.6 * step, color="0.6", log=True)
    bottom.set(xlabel="Sentence length in tokens", ylabel="Sentences", ylim=(0.5, None))
    return figure


def length_histograms(statistics: JsonObject) -> "Figure":
    """The paper's Figures 1 to 3."""
    figure = new_figure(9, 2.9)
    for axes, (unit, counts) in zip(
        figure.subplots(1, 3), statistics["histograms"].items(), strict=True
    ):
        ours = statistics["combined"][unit]
        axes.stairs(counts, np.arange(len(counts) + 1) - 0.5, fill=True, alpha=0.6)
        axes.axvline(ours["mean"], color="C0", label="Mean")
        theirs = paper.SENTENCE_LENGTHS["combined"][unit][0]
        axes.axvline(theirs, color="C1", linestyle="--", label="The paper's mean")
        axes.set(xlabel=f"Length in {unit}", xlim=(0, 1.3 * max(ours["q99"], theirs)))
        axes.yaxis.set_major_formatter("{x:,.0f}")
    figure.axes[0].set(ylabel="Sentences")
    figure.axes[-1].legend(frameon=False, fontsize="small")
    return figure
