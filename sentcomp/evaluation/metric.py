"""Reconstruction accuracy as an `evaluate` metric."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import datasets
import evaluate

from ..runtime.output import JsonObject

_DESCRIPTION = """\
How well token sequences were reconstructed. Each sequence holds its two special tokens, which
the scores leave out. A token is right if the prediction has it at the same position.
"""
_INPUTS = """
Args:
    predictions, references: lists of token ids.
Returns:
    mean_accuracy: the share of a sentence's tokens that are right, averaged over sentences.
    weighted_accuracy: the same over all tokens.
    exact_match: the share of sentences with every token and the length right.
    with_special_tokens: both accuracies counted as in the paper, with [CLS] and [SEP].
    by_length: the counts behind these, for each length in tokens.
"""


def summarise(rows: Iterable[dict[str, int]]) -> JsonObject:
    """The scores that `by_length` rows give. Rows may repeat a length, so parts can be merged."""
    tallies: dict[int, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for key in ("sentences", "right", "ends", "exact"):
            tallies[row["length"]][key] += row[key]
    sentences = sum(tally["sentences"] for tally in tallies.values())
    return {
        "sentences": sentences,
        **_accuracies(tallies, with_ends=False),
        "exact_match": sum(tally["exact"] for tally in tallies.values()) / sentences,
        "with_special_tokens": _accuracies(tallies, with_ends=True),
        "by_length": [{"length": length, **tallies[length]} for length in sorted(tallies)],
    }


def _accuracies(tallies: dict[int, Counter[str]], with_ends: bool) -> dict[str, float]:
    sentences = tokens = right_tokens = 0
    shares = []
    for length, tally in tallies.items():
        size = length + 2 if with_ends else length
        right = tally["right"] + tally["ends"] if with_ends else tally["right"]
        sentences += tally["sentences"]
        tokens += size * tally["sentences"]
        right_tokens += right
        # A sentence of no tokens is right if it comes back empty.
        shares.append(right / size if size else tally["exact"])
    mean = sum(shares) / sentences
    return {"mean_accuracy": mean, "weighted_accuracy": right_tokens / tokens if tokens else mean}


def _compare(prediction: Sequence[int], reference: Sequence[int]) -> dict[str, int]:
    ends = [index for index in (0, len(reference) - 1) if index < len(prediction)]
    return {
        "length": len(reference) - 2,
        "sentences": 1,
        "right": sum(a == b for a, b in zip(prediction[1:-1], reference[1:-1], strict=False)),
        "ends": sum(prediction[index] == reference[index] for index in ends),
        "exact": int(list(prediction) == list(reference)),
    }


class ReconstructionAccuracy(evaluate.Metric):
    def __init__(self) -> None:
        super().__init__(keep_in_memory=True)  # no cache file for parallel runs to fight over

    def _info(self) -> evaluate.MetricInfo:
        token_ids = datasets.List(datasets.Value("int32"))
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features(predictions=token_ids, references=token_ids),
        )

    def _compute(
        self, predictions: Sequence[list[int]], references: Sequence[list[int]]
    ) -> JsonObject:
        return summarise(map(_compare, predictions[:], references[:]))
