"""Scoring a model on sentences, beside its random-token control."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from .._storage import restore, store
from .._token_codec import decode_ids, encode_ids
from ..codec import SentComp
from ..data_prep.tokenization import detokenize, ordinary_token_ids, tokenize
from ..modeling_sentcomp import SentCompForReconstruction, _add_noise, _Stack
from ..runtime.terminal import progress
from .errors import Errors
from .options import CLEAN, Condition

_SENTENCES_PER_CHUNK = 2048


def without_layers(codec: SentComp) -> SentComp:
    model = copy.deepcopy(codec.model)
    for stack in [module for module in model.modules() if isinstance(module, _Stack)]:
        stack.layers = torch.nn.ModuleList()
    return SentComp(model, codec.tokenizer)


def degrade(vectors: np.ndarray, condition: Condition, random: np.random.Generator) -> np.ndarray:
    """The vectors after the condition's noise and storage."""
    if condition.noise:
        epsilon = torch.from_numpy(random.standard_normal(vectors.shape, np.float32))
        vectors = _add_noise(torch.from_numpy(vectors), condition.noise, epsilon).numpy()
    return restore(*store(vectors, condition.dtype))


def _reconstruct(
    model: SentCompForReconstruction,
    sentences: list[list[int]],
    condition: Condition,
    random: np.random.Generator,
    also_told: bool,
) -> tuple[list[list[int]], list[list[int]]]:
    """Predictions from the vector alone, and told the length. Those over the limit get none."""
    limit = model.config.max_position_embeddings
    fitting = [ids for ids in sentences if len(ids) <= limit]
    vectors = degrade(encode_ids(model, fitting), condition, random)
    alone = decode_ids(model, vectors).token_ids
    told = list(alone)
    wrong = [row for row, ids in enumerate(fitting) if also_told and len(alone[row]) != len(ids)]
    if wrong:
        again = decode_ids(model, vectors[wrong], [len(fitting[row]) for row in wrong]).token_ids
        for row, ids in zip(wrong, again, strict=True):
            told[row] = ids

    def aligned(predictions: list[list[int]]) -> list[list[int]]:
        remaining = iter(predictions)
        return [next(remaining) if len(ids) <= limit else [] for ids in sentences]

    return aligned(alone), aligned(told)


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
    model, tokenizer = codec.model, codec.tokenizer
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
                sentences = tokenize(codec._backend, texts)
                alone, told = _reconstruct(model, sentences, condition, noise_random, controls)
                tally("real", alone, sentences)
                errors.add(alone, sentences)
                returned = detokenize(codec._backend, alone)
                counts["exact_text"] += sum(a == b for a, b in zip(texts, returned, strict=True))
                counts["over_limit"] += alone.count([])
                counts["unknown_tokens"] += sum(x.count(tokenizer.unk_token_id) for x in sentences)
                if controls:
                    tally("told_length", told, sentences)
                    noise = _random_like(sentences, ordinary_ids, control_random)
                    guesses, _ = _reconstruct(model, noise, condition, control_random, False)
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
