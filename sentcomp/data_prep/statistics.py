"""A prepared dataset's size and sentence lengths. Memory holds histograms, and never the text."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Features, Value
from nltk.tokenize import NLTKWordTokenizer

from ..runtime.terminal import progress
from .dataset import PreparedDataset
from .mapping import Batch, map_table
from .options import SPLITS

UNITS = ("characters", "words", "tokens")
_SENTENCES_PER_WORKER = 50_000
_FEATURES = Features(dict.fromkeys(UNITS, Value("int32")))

_Histograms = dict[str, Counter[int]]  # for each unit, the number of sentences of each length


def _lengths(batch: Batch) -> Batch:
    words = NLTKWordTokenizer().tokenize  # `nltk.word_tokenize`, for what is already a sentence
    return {
        "characters": [len(text) for text in batch["text"]],
        "words": [len(words(text)) for text in batch["text"]],
        "tokens": [length - 2 for length in batch["length"]],  # without the special tokens
    }


def _summary(histogram: Counter[int]) -> dict[str, float]:
    """A quantile is the shortest length that at least that share of sentences do not exceed."""
    lengths, counts = np.array(sorted(histogram.items())).T
    mean = np.average(lengths, weights=counts)
    cumulative_percent = 100 * counts.cumsum()
    places = np.searchsorted(cumulative_percent, np.array([25, 50, 75, 95, 99]) * counts.sum())
    q25, median, q75, q95, q99 = lengths[places].tolist()
    return {
        "total": int(lengths @ counts),
        "mean": float(mean),
        "stddev": float(np.average((lengths - mean) ** 2, weights=counts) ** 0.5),
        "median": median,
        "q25": q25,
        "q75": q75,
        "iqr": q75 - q25,
        "q95": q95,
        "q99": q99,
    }


class _Tally:
    """Each source's number of documents, and its histogram of sentence lengths in each unit."""

    def __init__(self) -> None:
        self.documents: Counter[str] = Counter()
        self.histograms: dict[str, _Histograms] = defaultdict(_empty_histograms)
        self._seen = np.zeros(0, bool)  # a byte a document, because splits by block share them

    def add(self, table: pa.Table, workers: int) -> None:
        lengths = map_table(table.select(["text", "length"]), _lengths, _FEATURES, workers)
        for unit in UNITS:
            pairs = pa.table({"source": table["source"], "length": lengths[unit]})
            counts = pairs.group_by(["source", "length"]).aggregate([([], "count_all")])
            for row in counts.to_pylist():
                self.histograms[row["source"]][unit][row["length"]] += row["count_all"]

        documents, first_rows = np.unique(table["document"], return_index=True)
        missing = max(documents[-1] + 1 - len(self._seen), 0)
        self._seen = np.pad(self._seen, (0, missing))
        first_rows_of_new = first_rows[~self._seen[documents]]
        self.documents.update(table["source"].take(first_rows_of_new).to_pylist())
        self._seen[documents] = True

    def combined_histograms(self) -> _Histograms:
        combined = _empty_histograms()
        for histograms in self.histograms.values():
            for unit in UNITS:
                combined[unit] += histograms[unit]
        return combined


def _empty_histograms() -> _Histograms:
    return {unit: Counter() for unit in UNITS}


def _entry(documents: int, histograms: _Histograms) -> dict[str, object]:
    summaries = {unit: _summary(histogram) for unit, histogram in histograms.items()}
    return {"documents": documents, "sentences": histograms["tokens"].total(), **summaries}


def _as_list(histogram: Counter[int]) -> list[int]:
    """The number of sentences of each length, from 0."""
    return [histogram[length] for length in range(max(histogram) + 1)]


def describe(dataset: PreparedDataset, workers: int) -> dict[str, Any]:
    """Statistics of all three splits together, for each source and combined."""
    tally = _Tally()
    splits = [dataset.split(name).with_format("arrow") for name in SPLITS]
    with progress("Counting", sum(map(len, splits)), "sentences") as bar:
        for split in splits:
            for table in split.iter(workers * _SENTENCES_PER_WORKER):
                tally.add(table, workers)
                bar.update(len(table))
    combined = tally.combined_histograms()
    return {
        "tokenizer": dataset.manifest["tokenizer"]["name"],
        "seed": dataset.manifest["seed"],
        "sources": {
            source: _entry(documents, tally.histograms[source])
            for source, documents in sorted(tally.documents.items())
        },
        "combined": _entry(tally.documents.total(), combined),
        "histograms": {unit: _as_list(histogram) for unit, histogram in combined.items()},
    }
