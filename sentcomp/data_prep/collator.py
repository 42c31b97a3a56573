"""Sentences as a batch for the stock `Trainer`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..modeling_design import IGNORED_LABEL


@dataclass
class DataCollatorForReconstruction:
    """Pads sentences on the right, and makes each one its own label.

    Args:
        tokenizer: the one that made the ids. `Trainer` saves it with the model.
        pad_to_multiple_of: round each batch's length up to a multiple of this.
    """

    tokenizer: PreTrainedTokenizerBase
    pad_to_multiple_of: int | None = None

    def __call__(self, features: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """`input_ids`, `attention_mask` and `labels`, each `(batch, length)`.

        Args:
            features: rows with `input_ids`, special tokens included, as `sentcomp prepare` writes
                them. Rows that are padded already need their `attention_mask` too.

        Raises:
            ValueError: a row has no `input_ids`.
        """
        if not all("input_ids" in row for row in features):
            raise ValueError(
                "each row needs input_ids; use a folder from `sentcomp prepare`, or tokenise first"
            )
        columns = ("input_ids", "attention_mask")
        batch = self.tokenizer.pad(
            [{key: row[key] for key in columns if key in row} for row in features],
            padding_side="right",
            pad_to_multiple_of=self.pad_to_multiple_of,
            return_attention_mask=True,
            return_tensors="pt",
        )
        input_ids, mask = batch["input_ids"].long(), batch["attention_mask"]
        labels = input_ids.masked_fill(mask == 0, IGNORED_LABEL)
        return {"input_ids": input_ids, "attention_mask": mask, "labels": labels}
