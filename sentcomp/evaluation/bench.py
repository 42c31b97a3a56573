"""`sentcomp bench`: speed beside the paper's best shape and the teacher, in one run."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import TypedDict

import numpy as np
import torch

from ..codec import SentComp
from ..configuration import SentCompConfig
from ..data_prep.tokenization import load_tokenizer
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.extras import require
from ..runtime.hardware import Hardware, describe_hardware, has_fast_bfloat16
from ..runtime.terminal import progress

PAPER_BEST_SHAPE = {
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "num_hidden_layers": 3,
    "multiplier": 4,
}
_ROUND_TRIP_SHARE = 8  # the paper's shape is slow, so round trips use every eighth sentence
_LEAST_SECONDS = 1.0  # a fast model repeats its work for at least this long

Work = Callable[[list[str]], object]


class Comparison(TypedDict):
    """Medians over the turns. Each peer is named by its number type, and our model is "ours"."""

    sentences: int
    per_second: dict[str, float]
    ratio: dict[str, float]  # our speed over each peer's
    ratio_range: dict[str, list[float]]  # its lowest and highest


class BenchResults(TypedDict):
    hardware: Hardware
    repeats: int
    mean_tokens: float
    round_trip: Comparison  # against the paper's best shape
    encode: Comparison  # against the teacher


def _rate(work: Work, texts: list[str]) -> float:
    started, done = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < _LEAST_SECONDS or not done:
        work(texts)
        done += len(texts)
    return done / elapsed


def _round_trip_with_lengths(codec: SentComp, texts: list[str]) -> list[str]:
    """As in the paper. With random weights, the length read from a vector would be far off."""
    sentences = codec.tokens.tokenize(texts)
    decoded = codec.tokens.decode(codec.tokens.encode(sentences), list(map(len, sentences)))
    return codec.tokens.detokenize(decoded.token_ids)


def _compare(
    name: str, ours: Work, peers: dict[str, Work], texts: list[str], repeats: int
) -> Comparison:
    """Take turns, so that a machine whose speed drifts treats all alike."""
    contenders = {"ours": ours, **peers}
    rates: dict[str, list[float]] = {key: [] for key in contenders}
    with progress(name, repeats * len(contenders), "runs") as bar:
        for work in contenders.values():
            work(texts[:8])
        for _ in range(repeats):
            for key, work in contenders.items():
                rates[key].append(_rate(work, texts))
                bar.update()
    ratios = {key: np.divide(rates["ours"], rates[key]).tolist() for key in peers}
    return {
        "sentences": len(texts),
        "per_second": {key: statistics.median(values) for key, values in rates.items()},
        "ratio": {key: statistics.median(values) for key, values in ratios.items()},
        "ratio_range": {key: [min(values), max(values)] for key, values in ratios.items()},
    }


def bench(
    codec: SentComp, texts: list[str], teacher: str, paper_tokenizer: str, repeats: int
) -> BenchResults:
    """Time the model and its peers on the same sentences.

    Args:
        codec: the model.
        texts: the sentences. Those over its token limit are left out.
        teacher: a sentence-transformers model, to compare encoding with.
        paper_tokenizer: the tokenizer for the paper's shape, to compare round trips with.
        repeats: how many turns each gets.

    Raises:
        ValueError: no sentence is within the token limit.
    """
    library = require("sentence_transformers", "teacher")
    device, tokenizer = codec.model.device, load_tokenizer(paper_tokenizer)
    texts, limit = codec.tokens.texts_within_limit(texts), codec.tokens.limit
    if not texts:
        raise ValueError(
            f"no sentence is within the model's limit of {limit} tokens; name other text"
        )
    papers: dict[str, Work] = {}
    teachers: dict[str, Work] = {}
    type_names = ["float32", "bfloat16"] if has_fast_bfloat16(device.type) else ["float32"]
    for name in type_names:
        dtype = getattr(torch, name)
        config = SentCompConfig(
            vocab_size=len(tokenizer), max_position_embeddings=514, **PAPER_BEST_SHAPE
        )
        paper = SentComp(SentCompForReconstruction(config).to(device, dtype), tokenizer)
        papers[name] = functools.partial(_round_trip_with_lengths, paper)
        embedder = library.SentenceTransformer(teacher, device=str(device)).to(dtype)
        teachers[name] = functools.partial(embedder.encode, batch_size=64, show_progress_bar=False)

    def round_trip(batch: list[str]) -> list[str]:
        return codec.decode(codec.encode(batch))

    return {
        "hardware": describe_hardware(device),
        "repeats": repeats,
        "mean_tokens": statistics.mean(map(len, codec.tokens.tokenize(texts))),
        "round_trip": _compare(
            "Round trips", round_trip, papers, texts[::_ROUND_TRIP_SHARE], repeats
        ),
        "encode": _compare("Encoding", codec.encode, teachers, texts, repeats),
    }
