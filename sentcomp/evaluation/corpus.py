"""A corpus beside the paper's: its Tables 2 and 3, and its histograms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..data_prep.statistics import UNITS
from ..runtime.output import JsonObject
from ..runtime.terminal import table
from . import paper
from .figure import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARIES = {
    "mean": "Mean",
    "stddev": "Std. dev.",
    "median": "Median",
    "q25": "Q25",
    "q75": "Q75",
    "iqr": "IQR",
    "q95": "Q95",
    "q99": "Q99",
}
_BARS, _BAR_WIDTH = 16, 40


def _entries(statistics: JsonObject) -> list[tuple[str, JsonObject]]:
    return [*statistics["sources"].items(), ("Combined", statistics["combined"])]


def _total_row(name: str, totals: Sequence[int]) -> list[str]:
    *_, characters, words, tokens = totals
    row = [name, *(f"{total:,}" for total in totals)]
    for count, per in ((characters, words), (characters, tokens), (tokens, words)):
        row.append(f"{count / per:.2f}" if per else "")
    return row


def total_rows(statistics: JsonObject) -> list[list[str]]:
    """The paper's Table 2."""
    totals = ["Documents", "Sentences", "Characters", "Words", "Tokens"]
    rows = [["", *totals, "Chars/word", "Chars/token", "Tokens/word"]]
    for name, entry in _entries(statistics):
        by_unit = [entry[unit]["total"] for unit in UNITS]
        rows.append(_total_row(name, [entry["documents"], entry["sentences"], *by_unit]))
    for name, printed in paper.CORPUS_TOTALS.items():
        rows.append(_total_row(f"Paper: {name}", printed))
    return rows


def _length_row(name: str, unit: str, summaries: Sequence[float]) -> list[str]:
    mean, spread, *quantiles = summaries
    return [name, unit, f"{mean:.1f}", f"{spread:.1f}", *map(str, quantiles)]


def length_rows(statistics: JsonObject) -> list[list[str]]:
    """The paper's Table 3."""
    rows = [["", "Unit", *_SUMMARIES.values()]]
    for unit in UNITS:
        for name, entry in _entries(statistics):
            rows.append(_length_row(name, unit, [entry[unit][key] for key in _SUMMARIES]))
        for name, printed in paper.SENTENCE_LENGTHS.items():
            rows.append(_length_row(f"Paper: {name}", unit, printed[unit]))
    return rows


def _histogram(unit: str, counts: list[int], q99: int) -> str:
    step = q99 // _BARS + 1
    starts = range(0, q99 + 1, step)
    bars = {f"{start} to {start + step - 1}": sum(counts[start : start + step]) for start in starts}
    bars[f"{starts[-1] + step} or more"] = sum(counts[starts[-1] + step :])
    rows = [[unit.capitalize(), "Sentences", ""]]
    for name, count in bars.items():
        bar = "#" * round(_BAR_WIDTH * count / max(bars.values()))
        rows.append([name, f"{count:,}", bar.ljust(_BAR_WIDTH)])
    return table(rows)


def format_statistics(statistics: JsonObject) -> str:
    tokenizer = statistics["tokenizer"] or "the dataset's tokenizer"
    histograms = (
        _histogram(unit, counts, statistics["combined"][unit]["q99"])
        for unit, counts in statistics["histograms"].items()
    )
    title = table([[f"Words are NLTK's. Tokens are those of {tokenizer}, without special tokens."]])
    tables = table(total_rows(statistics)), table(length_rows(statistics))
    return "\n\n".join([title, *tables, *histograms])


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
