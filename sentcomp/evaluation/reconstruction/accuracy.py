"""Counting the tokens that came back, for our own scoring and for `Trainer`. Light to import."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor
from transformers import EvalPrediction

from ...modeling_design import IGNORED_LABEL
from ...runtime.output import JsonObject

HEADLINE_SCORES = ("mean_accuracy", "weighted_accuracy", "exact_match")


def predicted_tokens(logits: Tensor | tuple[Tensor, ...], labels: Tensor | None = None) -> Tensor:
    """`Trainer`'s `preprocess_logits_for_metrics`, so that it keeps ids and not all the logits.

    Args:
        logits: `(batch, length, vocabulary)`, or the model's outputs, which start with those.
        labels: `(batch, length)`, with -100 at padding.

    Returns:
        The `(batch, length)` likeliest ids, with -100 wherever the labels have it.
    """
    token_ids = (logits[0] if isinstance(logits, tuple) else logits).argmax(-1)
    if labels is not None:
        token_ids[labels == IGNORED_LABEL] = IGNORED_LABEL
    return token_ids


def compute_metrics(evaluation: EvalPrediction) -> dict[str, float]:
    """`Trainer`'s `compute_metrics`: the paper's scores, for a decoder that is told the length.

    The special tokens at a sentence's ends are not counted. A record model's decoder is shown the
    earlier tokens too, so its scores are those of guessing the next one.

    Args:
        evaluation: labels, and the ids from `predicted_tokens`.

    Returns:
        As fractions: `mean_accuracy` over sentences, `weighted_accuracy` over tokens, and
        `exact_match`, the share of sentences with no wrong token.

    Raises:
        TypeError: the predictions are logits, because `Trainer` was not given `predicted_tokens`.
    """
    predictions, labels = evaluation.predictions, evaluation.label_ids
    if isinstance(predictions, list):  # with `eval_do_concat_batches=False`, an array a batch
        predictions, labels = itertools.chain(*predictions), itertools.chain(*labels)
    rows = []
    for predicted, padded in zip(predictions, labels, strict=False):
        if np.ndim(predicted) != 1:
            raise TypeError(
                "compute_metrics takes token ids; give Trainer "
                "preprocess_logits_for_metrics=sentcomp.predicted_tokens"
            )
        is_real = padded != IGNORED_LABEL
        reference = padded[is_real].tolist()
        inner = predicted[is_real][1:-1].tolist()
        rows.append(compare([reference[0], *inner, reference[-1]], reference))
    scores = summarise(rows)
    return {key: scores[key] for key in HEADLINE_SCORES}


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


def compare(prediction: Sequence[int], reference: Sequence[int]) -> dict[str, int]:
    """One sentence's row for `summarise`. Both lists of ids hold their special tokens."""
    ends = [index for index in (0, len(reference) - 1) if index < len(prediction)]
    return {
        "length": len(reference) - 2,
        "sentences": 1,
        "right": sum(a == b for a, b in zip(prediction[1:-1], reference[1:-1], strict=False)),
        "ends": sum(prediction[index] == reference[index] for index in ends),
        "exact": int(list(prediction) == list(reference)),
    }
