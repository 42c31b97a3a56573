"""Reconstruction accuracy as an `evaluate` metric."""

from collections.abc import Sequence

import datasets
import evaluate

from ...runtime.output import JsonObject
from .accuracy import compare, summarise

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
        return summarise(map(compare, predictions[:], references[:]))
