"""What the wrong tokens are: how many of them repeat the sentence's own."""

from collections.abc import Sequence


class Repeats:
    """Takes predictions and references as token ids, special tokens included.

    A wrong token repeats if the original sentence has it in another place. Common words would do
    that anyway, so `by_chance` looks for it in the last sentence of the same length instead.
    """

    def __init__(self) -> None:
        self.counts = dict.fromkeys(("count", "repeats", "repeats_earlier", "by_chance"), 0)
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
