"""The paper's Tables 2 and 3 and its histograms, as text, with ours above its own."""

from collections.abc import Sequence
from typing import Any

from ..data_prep.statistics import UNITS
from ..evaluation import paper
from ..runtime.terminal import table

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


def _entries(statistics: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    return [*statistics["sources"].items(), ("Combined", statistics["combined"])]


def total_rows(statistics: dict[str, Any]) -> list[list[str]]:
    def row(name: str, totals: Sequence[int]) -> list[str]:
        *_, characters, words, tokens = totals
        ratios = ((characters, words), (characters, tokens), (tokens, words))
        return [
            name,
            *map("{:,}".format, totals),
            *(f"{a / b:.2f}" if b else "" for a, b in ratios),
        ]

    totals = ["Documents", "Sentences", "Characters", "Words", "Tokens"]
    return [
        ["", *totals, "Chars/word", "Chars/token", "Tokens/word"],
        *(
            row(name, [x["documents"], x["sentences"], *(x[unit]["total"] for unit in UNITS)])
            for name, x in _entries(statistics)
        ),
        *(row(f"Paper: {name}", totals) for name, totals in paper.CORPUS_TOTALS.items()),
    ]


def length_rows(statistics: dict[str, Any]) -> list[list[str]]:
    rows = [["", "Unit", *_SUMMARIES.values()]]
    for unit in UNITS:
        ours = [(name, [x[unit][key] for key in _SUMMARIES]) for name, x in _entries(statistics)]
        theirs = [(f"Paper: {name}", list(x[unit])) for name, x in paper.SENTENCE_LENGTHS.items()]
        for name, (mean, spread, *quantiles) in ours + theirs:
            rows.append([name, unit, f"{mean:.1f}", f"{spread:.1f}", *map(str, quantiles)])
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


def format_statistics(statistics: dict[str, Any]) -> str:
    tokenizer = statistics["tokenizer"] or "the dataset's tokenizer"
    histograms = (
        _histogram(unit, counts, statistics["combined"][unit]["q99"])
        for unit, counts in statistics["histograms"].items()
    )
    title = table([[f"Words are NLTK's. Tokens are those of {tokenizer}, without special tokens."]])
    tables = table(total_rows(statistics)), table(length_rows(statistics))
    return "\n\n".join([title, *tables, *histograms])
