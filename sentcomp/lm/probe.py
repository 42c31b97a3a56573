"""`sentcomp lm probe`: can a small classifier tell from frozen vectors which sentence came first?

This is the sentence-order task of ALBERT (Lan et al., 2019).
"""

import copy
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from datasets import Dataset
from torch import Tensor, nn

from ..codec import SentComp
from ..codec.devices import describe_hardware
from ..data_prep.dataset import PreparedDataset
from ..data_prep.options import SPLITS
from ..runtime.output import JsonObject
from ..runtime.terminal import progress, table

if TYPE_CHECKING:
    from ..training.run.teacher import Teacher

_HELD_OUT_SHARES = {"validation": 0.1, "test": 0.25}  # of the number of training pairs
_HIDDEN_SIZE, _DROPOUT, _EPOCHS, _BATCH_SIZE = 64, 0.3, 8, 128


def neighbours(split: Dataset, codec: SentComp, count: int, seed: int) -> list[str]:
    """Up to `count` pairs of adjacent sentences, end to end. No row is in two pairs."""
    split = split.select_columns(["text", "document", "position"])
    pairs = len(split) // 2
    firsts = 2 * np.sort(np.random.default_rng(seed).choice(pairs, min(count, pairs), False))
    first, second = split[firsts.tolist()], split[(firsts + 1).tolist()]
    usable = np.equal(first["document"], second["document"])
    usable &= np.subtract(second["position"], first["position"]) == 1
    limit = codec.model.config.max_position_embeddings
    for side in (first, second):
        usable &= np.array([len(x) <= limit for x in codec.tokens.tokenize(side["text"])], bool)
    return [side["text"][index] for index in np.flatnonzero(usable) for side in (first, second)]


class _Classifier(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(_DROPOUT),
            nn.Linear(2 * width, _HIDDEN_SIZE),
            nn.GELU(),
            nn.Linear(_HIDDEN_SIZE, 1),
        )

    def forward(self, pairs: Tensor) -> Tensor:
        """Log odds that `(pairs, 2, width)` are in order. Swapping a pair negates them."""
        return (self.judge(pairs) - self.judge(pairs.flip(1)))[:, 0]

    @torch.no_grad()
    def accuracy(self, pairs: Tensor) -> float:
        """Over both orders of each pair. A tie is right in one of them."""
        return float(self.eval()(pairs).sign().mean() + 1) / 2


def order_accuracy(vectors: dict[str, np.ndarray], seed: int) -> float:
    """Test accuracy, at the epoch that did best on validation."""
    torch.manual_seed(seed)
    rows = {name: torch.from_numpy(x).float() for name, x in vectors.items()}
    mean, scale = rows["train"].mean(0), rows["train"].std(0).mean().clamp(min=1e-12)
    standardised = [(rows[name] - mean) / scale for name in SPLITS]
    train, validation, test = (split.unflatten(0, (-1, 2)) for split in standardised)
    classifier = _Classifier(train.shape[-1])
    optimizer = torch.optim.AdamW(classifier.parameters(), lr=1e-3, weight_decay=0.1)
    epochs = []
    for _ in range(_EPOCHS):
        for batch in torch.randperm(len(train)).split(_BATCH_SIZE):
            optimizer.zero_grad()
            (-F.logsigmoid(classifier.train()(train[batch]))).mean().backward()
            optimizer.step()
        epochs.append(copy.deepcopy(classifier))
    return max(epochs, key=lambda epoch: epoch.accuracy(validation)).accuracy(test)


def _lengths(texts: list[str]) -> np.ndarray:
    return np.log1p([[len(text), text.count(" ")] for text in texts])


def probe(
    codec: SentComp, teacher: "Teacher", dataset: PreparedDataset, count: int, seed: int
) -> JsonObject:
    """Train a classifier on up to `count` pairs for each kind of vector, and test it."""
    texts = {}
    for name in SPLITS:
        wanted = math.ceil(count * _HELD_OUT_SHARES.get(name, 1))
        texts[name] = neighbours(dataset.split(name), codec, wanted, seed)
        if not texts[name]:
            raise ValueError(
                f"found no neighbouring sentences in the {name} split; use longer documents"
            )
    readers: dict[str, Callable[[list[str]], np.ndarray]] = {
        "The teacher's vectors": teacher.vectors,
        "Whole vectors": codec.encode,
        **({"Their meaning part": codec.embed} if codec.model.config.meaning_size else {}),
        "Control: the sentences' lengths alone": _lengths,
    }
    accuracy = {}
    with progress("Probing", len(readers), "classifiers") as bar:
        for label, read in readers.items():
            accuracy[label] = order_accuracy({name: read(x) for name, x in texts.items()}, seed)
            bar.update()
    return {
        "weights": codec.tokens.fingerprint,
        "teacher": teacher.name,
        "hardware": describe_hardware(codec.model.device),
        "seed": seed,
        "pairs": {name: len(x) // 2 for name, x in texts.items()},
        "accuracy": accuracy,
    }


def probe_rows(results: JsonObject) -> list[list[str]]:
    rows = [["", "Accuracy", "95% interval"]]
    for label, accuracy in (*results["accuracy"].items(), ("Chance", 0.5)):
        error = 1.96 * math.sqrt(accuracy * (1 - accuracy) / results["pairs"]["test"])
        rows.append([label, f"{accuracy:.1%}", f"±{100 * error:.1f}"])
    return rows


def format_probe(results: JsonObject) -> str:
    pairs = results["pairs"]
    return (
        f"Trained on {pairs['train']:,} pairs of neighbours, and tested on {pairs['test']:,}\n"
        + table(probe_rows(results))
    )
