"""Accuracy against a sentence's length."""

from typing import TYPE_CHECKING

import numpy as np

from ..figure import new_figure
from .scoring import LengthScore

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 32

Curve = tuple[list[LengthScore], str, str]  # `by_length` rows, a label and a line format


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
