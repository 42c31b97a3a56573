"""`sentcomp bench`: speed beside the paper's best shape and the teacher, in one run."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from ..codec import SentComp
from ..configuration import SentCompConfig
from ..data_prep.tokenization import load_tokenizer
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.extras import require
from ..runtime.hardware import describe_hardware, has_fast_bfloat16
from ..runtime.terminal import progress

PAPER_BEST_SHAPE = {
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "num_hidden_layers": 3,
    "multiplier": 4,
}
_ROUND_TRIP_SHARE = 8  # the paper's shape is slow, so round trips use every eighth sentence
_LEAST_SECONDS = 1.0  # a fast model repeats its work for at least this long

Job = Callable[[list[str]], object]


def _rate(job: Job, texts: list[str]) -> float:
    started, done = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < _LEAST_SECONDS or not done:
        job(texts)
        done += len(texts)
    return done / elapsed


def _round_trip_told_length(codec: SentComp, texts: list[str]) -> list[str]:
    """As in the paper. With random weights, the length read from a vector would be far off."""
    sentences = codec.tokens.tokenize(texts)
    decoded = codec.tokens.decode(codec.tokens.encode(sentences), list(map(len, sentences)))
    return codec.tokens.detokenize(decoded.token_ids)


def _compare(
    name: str, ours: Job, peers: dict[str, Job], texts: list[str], repeats: int
) -> dict[str, Any]:
    """Take turns, so that a machine whose speed drifts treats all alike."""
    jobs = {"ours": ours, **peers}
    rates: dict[str, list[float]] = {key: [] for key in jobs}
    with progress(name, repeats * len(jobs), "runs") as bar:
        for job in jobs.values():
            job(texts[:8])
        for _ in range(repeats):
            for key, job in jobs.items():
                rates[key].append(_rate(job, texts))
                bar.update()
    ratios = {key: [a / b for a, b in zip(rates["ours"], rates[key], strict=True)] for key in peers}
    return {
        "sentences": len(texts),
        "per_second": {key: statistics.median(values) for key, values in rates.items()},
        "ratio": {key: statistics.median(values) for key, values in ratios.items()},
        "ratio_range": {key: [min(values), max(values)] for key, values in ratios.items()},
    }


def bench(
    codec: SentComp, texts: list[str], teacher: str, paper_tokenizer: str, repeats: int
) -> dict[str, Any]:
    library = require("sentence_transformers", "teacher")
    device, tokenizer = codec.model.device, load_tokenizer(paper_tokenizer)
    texts, limit = codec.tokens.texts_within_limit(texts), codec.tokens.limit
    if not texts:
        raise ValueError(
            f"no sentence is within the model's limit of {limit} tokens; name other text"
        )
    papers: dict[str, Job] = {}
    teachers: dict[str, Job] = {}
    for name in ("float32", *["bfloat16"] * has_fast_bfloat16(device.type)):
        dtype = getattr(torch, name)
        config = SentCompConfig(
            vocab_size=len(tokenizer), max_position_embeddings=514, **PAPER_BEST_SHAPE
        )
        paper = SentComp(SentCompForReconstruction(config).to(device, dtype), tokenizer)
        papers[name] = functools.partial(_round_trip_told_length, paper)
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
