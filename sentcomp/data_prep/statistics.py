"""A prepared dataset's size and sentence lengths. Memory holds histograms, and never the text."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Features, Value
from nltk.tokenize import NLTKWordTokenizer

from ..runtime.terminal import progress
from .dataset import PreparedDataset
from .mapping import map_table
from .options import SPLITS

UNITS = ("characters", "words", "tokens")
_SENTENCES_PER_WORKER = 50_000
_FEATURES = Features(dict.fromkeys(UNITS, Value("int32")))


def _lengths(batch: dict[str, list[Any]]) -> dict[str, list[int]]:
    words = NLTKWordTokenizer().tokenize  # `nltk.word_tokenize`, for what is already a sentence
    return {
        "characters": [len(text) for text in batch["text"]],
        "words": [len(words(text)) for text in batch["text"]],
        "tokens": [length - 2 for length in batch["length"]],
    }


def _summary(histogram: Counter[int]) -> dict[str, float]:
    """A quantile is the shortest length that at least that share of sentences do not exceed."""
    lengths, counts = np.array(sorted(histogram.items())).T
    mean = np.average(lengths, weights=counts)
    q25, median, q75, q95, q99 = (
        int(lengths[np.searchsorted(100 * counts.cumsum(), percent * counts.sum())])
        for percent in (25, 50, 75, 95, 99)
    )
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


def describe(dataset: PreparedDataset, workers: int) -> dict[str, Any]:
    """Statistics of all three splits together, for each source and combined."""
    histograms: dict[str, dict[str, Counter[int]]] = {unit: defaultdict(Counter) for unit in UNITS}
    documents: Counter[str] = Counter()
    seen = np.zeros(0, bool)  # a byte a document, because splits by block share documents
    splits = [dataset.split(name).with_format("arrow") for name in SPLITS]
    with progress("Counting", sum(map(len, splits)), "sentences") as bar:
        for table in (x for split in splits for x in split.iter(workers * _SENTENCES_PER_WORKER)):
            lengths = map_table(table.select(["text", "length"]), _lengths, _FEATURES, workers)
            for unit in UNITS:
                pairs = pa.table({"source": table["source"], "length": lengths[unit]})
                counts = pairs.group_by(["source", "length"]).aggregate([([], "count_all")])
                for row in counts.to_pylist():
                    histograms[unit][row["source"]][row["length"]] += row["count_all"]
            numbers, firsts = np.unique(table["document"], return_index=True)
            seen = np.pad(seen, (0, max(numbers[-1] + 1 - len(seen), 0)))
            documents.update(table["source"].take(firsts[~seen[numbers]]).to_pylist())
            seen[numbers] = True
            bar.update(len(table))

    def entry(count: int, by_unit: dict[str, Counter[int]]) -> dict[str, Any]:
        summaries = {unit: _summary(histogram) for unit, histogram in by_unit.items()}
        return {"documents": count, "sentences": by_unit["tokens"].total(), **summaries}

    combined = {unit: sum(histograms[unit].values(), Counter[int]()) for unit in UNITS}
    return {
        "tokenizer": dataset.manifest["tokenizer"]["name"],
        "seed": dataset.manifest["seed"],
        "sources": {
            source: entry(count, {unit: histograms[unit][source] for unit in UNITS})
            for source, count in sorted(documents.items())
        },
        "combined": entry(documents.total(), combined),
        # The number of sentences of each length, from 0.
        "histograms": {unit: [x[n] for n in range(max(x) + 1)] for unit, x in combined.items()},
    }
