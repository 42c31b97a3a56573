"""`sentcomp bench`: speed beside the paper's best shape and the teacher, in one run."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from .._token_codec import decode_ids, encode_ids
from ..codec import SentComp
from ..configuration import SentCompConfig
from ..data_prep.tokenization import detokenize, load_tokenizer, tokenize
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.extras import require
from ..runtime.hardware import describe_hardware, has_fast_bfloat16
from ..runtime.terminal import progress, table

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
    sentences = tokenize(codec._backend, texts)
    decoded = decode_ids(codec.model, encode_ids(codec.model, sentences), list(map(len, sentences)))
    return detokenize(codec._backend, decoded.token_ids)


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
    limit = codec.model.config.max_position_embeddings
    texts = [
        x
        for x, ids in zip(texts, tokenize(codec._backend, texts), strict=True)
        if len(ids) <= limit
    ]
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
        "mean_tokens": statistics.mean(map(len, tokenize(codec._backend, texts))),
        "round_trip": _compare(
            "Round trips", round_trip, papers, texts[::_ROUND_TRIP_SHARE], repeats
        ),
        "encode": _compare("Encoding", codec.encode, teachers, texts, repeats),
    }


def bench_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Sentences per second", "Ours", "Peer", "Ratio", "Range"]]
    peers = {
        "round_trip": "Round trip, against the paper's best shape",
        "encode": "Encoding, against the teacher",
    }
    for key, title in peers.items():
        rates = results[key]["per_second"]
        for dtype, ratio in results[key]["ratio"].items():
            spread = "{:.0f} to {:.0f}".format(*results[key]["ratio_range"][dtype])
            rows.append(
                [
                    f"{title} in {dtype}",
                    f"{rates['ours']:,.0f}",
                    f"{rates[dtype]:,.1f}",
                    f"{ratio:.0f}×",
                    spread,
                ]
            )
    return rows


def format_bench(results: dict[str, Any]) -> str:
    return "{device}, {threads} threads\n\n".format(**results["hardware"]) + table(
        bench_rows(results)
    )
