"""Scoring a model on sentences, beside its random-token control."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from ..codec import SentComp
from ..codec.precision import restore, store
from ..codec.tokens import TokenCodec
from ..data_prep.tokenization import ordinary_token_ids
from ..modeling_layers import LayerStack, add_noise
from ..runtime.terminal import progress
from .errors import Errors
from .options import CLEAN, Condition

_SENTENCES_PER_CHUNK = 2048


def without_layers(codec: SentComp) -> SentComp:
    model = copy.deepcopy(codec.model)
    for stack in [module for module in model.modules() if isinstance(module, LayerStack)]:
        stack.layers = torch.nn.ModuleList()
    return SentComp(model, codec.tokenizer)


def degrade(vectors: np.ndarray, condition: Condition, random: np.random.Generator) -> np.ndarray:
    """The vectors after the condition's noise and storage."""
    if condition.noise:
        epsilon = torch.from_numpy(random.standard_normal(vectors.shape, np.float32))
        vectors = add_noise(torch.from_numpy(vectors), condition.noise, epsilon).numpy()
    return restore(*store(vectors, condition.dtype))


def _reconstruct(
    tokens: TokenCodec,
    sentences: list[list[int]],
    condition: Condition,
    random: np.random.Generator,
    also_with_lengths: bool,
) -> tuple[list[list[int]], list[list[int]]]:
    """Predictions from the vector alone, and with the true length. Overlong sentences get none."""
    fitting = [ids for ids in sentences if len(ids) <= tokens.limit]
    vectors = degrade(tokens.encode(fitting), condition, random)
    alone = tokens.decode(vectors).token_ids
    with_lengths = list(alone)
    wrong_length = [row for row, ids in enumerate(fitting) if len(alone[row]) != len(ids)]
    if also_with_lengths and wrong_length:
        true_lengths = [len(fitting[row]) for row in wrong_length]
        again = tokens.decode(vectors[wrong_length], true_lengths).token_ids
        for row, ids in zip(wrong_length, again, strict=True):
            with_lengths[row] = ids

    def aligned(predictions: list[list[int]]) -> list[list[int]]:
        remaining = iter(predictions)
        return [next(remaining) if len(ids) <= tokens.limit else [] for ids in sentences]

    return aligned(alone), aligned(with_lengths)


def _random_like(
    sentences: list[list[int]], ordinary_ids: np.ndarray, random: np.random.Generator
) -> list[list[int]]:
    return [[x[0], *random.choice(ordinary_ids, len(x) - 2).tolist(), x[-1]] for x in sentences]


def score(
    codec: SentComp,
    batches: Iterable[Sequence[str]],
    total: int | None = None,
    condition: Condition = CLEAN,
    *,
    seed: int = 0,
    controls: bool = True,
    errors: Errors | None = None,
) -> dict[str, Any]:
    """Scores from the vector alone; with `controls`, also told the length and on random tokens."""
    from .metric import ReconstructionAccuracy, summarise  # `evaluate` takes seconds to import

    codec = without_layers(codec) if condition.without_layers else codec
    tokens, tokenizer = codec.tokens, codec.tokenizer
    ordinary_ids = ordinary_token_ids(tokenizer)
    noise_random, control_random = np.random.default_rng(seed).spawn(2)
    metric, errors = ReconstructionAccuracy(), errors or Errors(seed)
    rows: dict[str, list[dict[str, int]]] = defaultdict(list)
    counts: Counter[str] = Counter()

    def tally(name: str, predictions: list[list[int]], references: list[list[int]]) -> None:
        new = metric.compute(predictions=predictions, references=references)["by_length"]
        rows[name] = summarise(rows[name] + new)["by_length"]

    with progress("Scoring", total, "sentences", leave=False) as bar:
        for batch in batches:
            for start in range(0, len(batch), _SENTENCES_PER_CHUNK):
                texts = batch[start : start + _SENTENCES_PER_CHUNK]
                sentences = tokens.tokenize(texts)
                alone, with_lengths = _reconstruct(
                    tokens, sentences, condition, noise_random, controls
                )
                tally("real", alone, sentences)
                errors.add(alone, sentences)
                returned = tokens.detokenize(alone)
                counts["exact_text"] += sum(a == b for a, b in zip(texts, returned, strict=True))
                counts["over_limit"] += alone.count([])
                counts["unknown_tokens"] += sum(x.count(tokenizer.unk_token_id) for x in sentences)
                if controls:
                    tally("told_length", with_lengths, sentences)
                    noise = _random_like(sentences, ordinary_ids, control_random)
                    guesses, _ = _reconstruct(tokens, noise, condition, control_random, False)
                    tally("random_tokens", guesses, noise)
                bar.update(len(texts))

    scores = summarise(rows.pop("real"))
    by_length = [
        {
            "length": row["length"],
            "sentences": row["sentences"],
            "accuracy": summarise([row])["mean_accuracy"],
        }
        for row in scores.pop("by_length")
    ]
    headline = ("mean_accuracy", "weighted_accuracy", "exact_match")
    return {
        **asdict(condition),
        **scores,
        "exact_text": counts["exact_text"] / scores["sentences"],
        "over_limit": counts["over_limit"],
        "unknown_tokens": counts["unknown_tokens"],
        "wrong_tokens": errors.counts,
        **{name: {key: summarise(rows[name])[key] for key in headline} for name in rows},
        "by_length": by_length,
    }
