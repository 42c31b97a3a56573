"""What the wrong tokens are: how many repeat the sentence's own, and a sample to read."""

import random
from collections.abc import Sequence

_SAMPLE_SIZE = 30


class Errors:
    """Takes predictions and references as token ids, special tokens included.

    A wrong token repeats if the original sentence has it in another place. Common words would do
    that anyway, so `by_chance` looks for it in the last sentence of the same length instead.
    """

    def __init__(self, seed: int) -> None:
        self.counts = dict.fromkeys(("count", "repeats", "repeats_earlier", "by_chance"), 0)
        self.sample: list[tuple[list[int], list[int]]] = []
        self.eligible = 0  # sentences with an error, which the sample is drawn from
        self._random = random.Random(seed)
        self._last_of_length: dict[int, list[int]] = {}

    def add(self, predictions: Sequence[list[int]], references: Sequence[list[int]]) -> None:
        for prediction, reference in zip(predictions, references, strict=True):
            original = reference[1:-1]
            other = self._last_of_length.get(len(original), [])
            self._last_of_length[len(original)] = original
            if not prediction or prediction == reference:  # none, if over the model's limit
                continue
            for place, (token, right) in enumerate(zip(prediction[1:-1], original, strict=False)):
                if token != right:
                    self.counts["count"] += 1
                    self.counts["repeats"] += token in original
                    self.counts["repeats_earlier"] += token in original[:place]
                    self.counts["by_chance"] += token in other[:place] + other[place + 1 :]
            self._offer(prediction, reference)

    def _offer(self, prediction: list[int], reference: list[int]) -> None:
        """Reservoir sampling: every sentence has the same chance, however many come."""
        self.eligible += 1
        if len(self.sample) < _SAMPLE_SIZE:
            self.sample.append((prediction, reference))
        elif (place := self._random.randrange(self.eligible)) < _SAMPLE_SIZE:
            self.sample[place] = (prediction, reference)
