"""Scoring a model on sentences, beside its random-token control."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple, TypedDict

import numpy as np
import torch

from ...codec import SentComp
from ...codec.batching import pad
from ...codec.tokens import TokenCodec
from ...data_prep.tokenization import ordinary_token_ids
from ...modeling_design import IGNORED_LABEL
from ...runtime.batches import length_batches
from ...runtime.output import JsonObject
from ...runtime.terminal import progress
from ..controls import degrade, random_like, shuffled_words, with_passes, without_layers
from ..options import CLEAN, Condition
from .accuracy import HEADLINE_SCORES, summarise
from .repeats import Repeats

SENTENCES_PER_CHUNK = 2048
_TOKENS_WITH_LOGITS = 256  # 31 MB of them, with BERT's vocabulary


class LengthScore(TypedDict):
    length: int  # in tokens, without the special ones
    sentences: int
    accuracy: float


class Attempt(NamedTuple):
    """A sentence, and what came back from its vector alone."""

    original: str
    reconstruction: str
    original_ids: list[int]
    returned_ids: list[int]  # empty if the sentence is over the model's token limit


def _reconstruct(
    tokens: TokenCodec,
    sentences: list[list[int]],
    condition: Condition,
    random: np.random.Generator,
    also_with_lengths: bool,
    also_alone: bool = True,
) -> tuple[list[list[int]], list[list[int]]]:
    """Predictions from the vector alone, and with the true length. Overlong sentences get none."""
    fitting = [ids for ids in sentences if len(ids) <= tokens.limit]
    vectors = degrade(tokens.encode(fitting), condition, random)
    alone = tokens.decode(vectors).token_ids if also_alone else [[] for _ in fitting]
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


@torch.no_grad()
def mean_loss(codec: SentComp, texts: Sequence[str]) -> float:
    """The model's own loss for each token, over the whole vocabulary, on the texts that fit."""
    model, tokens = codec.model, codec.tokens
    sentences = [ids for ids in tokens.tokenize(texts) if len(ids) <= tokens.limit]
    lengths = np.array([len(ids) for ids in sentences])
    losses = []
    for rows in length_batches(lengths, _TOKENS_WITH_LOGITS):
        batch = pad([sentences[row] for row in rows], model.config.pad_token_id)
        input_ids, mask = (tensor.to(model.device) for tensor in batch)
        labels = input_ids.masked_fill(~mask, IGNORED_LABEL)
        losses.append(model(input_ids, mask, labels, num_items_in_batch=int(lengths.sum())).loss)
    return float(sum(losses)) if losses else math.nan


def score(
    codec: SentComp,
    batches: Iterable[Sequence[str]],
    total: int | None = None,
    condition: Condition = CLEAN,
    *,
    seed: int = 0,
    controls: bool = True,
    observe: Callable[[Iterable[Attempt]], None] | None = None,
) -> JsonObject:
    """Score how well sentences come back from their vectors alone.

    Args:
        codec: the model.
        batches: the sentences, in batches of any size.
        total: how many there are, for the progress bar.
        condition: the noise and the storage that the vectors go through.
        seed: for that noise, and for the random tokens.
        controls: also score with the true lengths (`told_length`), on `random_tokens`, and with
            the true lengths on `random_tokens_told_length` and `shuffled_words_told_length`.
        observe: is given every sentence's `Attempt`, in order and a batch at a time.

    Returns:
        The metrics as fractions, with the condition, counts and accuracy `by_length`, as
        `sentcomp evaluate --json` prints them. A sentence over the token limit counts as wrong.
    """
    from .metric import ReconstructionAccuracy

    codec = without_layers(codec) if condition.without_layers else codec
    codec = with_passes(codec, condition.passes) if condition.passes else codec
    tokens, tokenizer = codec.tokens, codec.tokenizer
    ordinary_ids = ordinary_token_ids(tokenizer)
    noise_random, control_random, shuffling_random = np.random.default_rng(seed).spawn(3)
    metric, repeats = ReconstructionAccuracy(), Repeats()
    rows: dict[str, list[dict[str, int]]] = defaultdict(list)
    counts: Counter[str] = Counter()

    def tally(name: str, predictions: list[list[int]], references: list[list[int]]) -> None:
        new = metric.compute(predictions=predictions, references=references)["by_length"]
        rows[name] = summarise(rows[name] + new)["by_length"]

    with progress("Scoring", total, "sentences", leave=False) as bar:
        for batch in batches:
            for start in range(0, len(batch), SENTENCES_PER_CHUNK):
                texts = batch[start : start + SENTENCES_PER_CHUNK]
                sentences = tokens.tokenize(texts)
                alone, with_lengths = _reconstruct(
                    tokens, sentences, condition, noise_random, controls
                )
                tally("real", alone, sentences)
                repeats.add(alone, sentences)
                returned = tokens.detokenize(alone)
                if observe:
                    observe(map(Attempt, texts, returned, sentences, alone))
                counts["exact_text"] += sum(a == b for a, b in zip(texts, returned, strict=True))
                counts["over_limit"] += alone.count([])
                counts["unknown_tokens"] += sum(x.count(tokenizer.unk_token_id) for x in sentences)
                if controls:
                    tally("told_length", with_lengths, sentences)
                    nonsense = random_like(sentences, ordinary_ids, control_random)
                    guesses, told = _reconstruct(tokens, nonsense, condition, control_random, True)
                    tally("random_tokens", guesses, nonsense)
                    tally("random_tokens_told_length", told, nonsense)
                    jumbled = tokens.tokenize([shuffled_words(x, shuffling_random) for x in texts])
                    _, told = _reconstruct(
                        tokens, jumbled, condition, shuffling_random, True, also_alone=False
                    )
                    tally("shuffled_words_told_length", told, jumbled)
                bar.update(len(texts))

    scores = summarise(rows.pop("real"))
    by_length: list[LengthScore] = [
        {
            "length": row["length"],
            "sentences": row["sentences"],
            "accuracy": summarise([row])["mean_accuracy"],
        }
        for row in scores.pop("by_length")
    ]
    control_scores = {}
    for name, control_rows in rows.items():
        summary = summarise(control_rows)
        control_scores[name] = {key: summary[key] for key in HEADLINE_SCORES}
    return {
        **asdict(condition),
        **scores,
        "exact_text": counts["exact_text"] / scores["sentences"],
        "over_limit": counts["over_limit"],
        "unknown_tokens": counts["unknown_tokens"],
        "wrong_tokens": repeats.counts,
        **control_scores,
        "by_length": by_length,
    }
