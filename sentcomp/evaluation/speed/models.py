"""`sentcomp bench`: speed beside the paper's best shape and the teacher, in one run."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import TypedDict

import numpy as np
import torch

from ...codec import SentComp
from ...codec.devices import describe_hardware, has_fast_bfloat16
from ...configuration import SentCompConfig
from ...data_prep.tokenization import load_tokenizer
from ...modeling_sentcomp import SentCompForReconstruction
from ...records.engine import NUMPY, kernel_in_use
from ...runtime.output import JsonObject
from ...runtime.terminal import logger, progress, table
from ..onnx_peer import INT8_MINILM, onnx_embedding
from ..peer import load_embedder
from .peak import multiply_adds, peak_rate, peak_rows

PAPER_BEST_SHAPE = {
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "num_hidden_layers": 3,
    "multiplier": 4,
}
_IN_INT8 = {"sentence-transformers/all-MiniLM-L6-v2": INT8_MINILM}  # as ONNX
_ROUND_TRIP_SHARE = 8  # the paper's shape is slow, so round trips use every eighth sentence
_LEAST_SECONDS = 1.0  # a fast model repeats its work for at least this long

_TITLES = {
    "round_trip": "Round trip, against the paper's best shape",
    "encode": "Encoding, against the teacher",
    "embed": "embed, against the teacher",
    "to_bytes": "to_bytes, against the teacher",
    "from_bytes": "from_bytes, against the teacher",
}

Work = Callable[[list[str]], object]


class Comparison(TypedDict):
    """Medians over the turns. Each peer is named by its number type, and our model is "ours"."""

    sentences: int
    per_second: dict[str, float]
    ratio: dict[str, float]  # our speed over each peer's
    ratio_range: dict[str, list[float]]  # its lowest and highest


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


def _take_turns(
    name: str, contenders: dict[str, Work], texts: list[str], repeats: int
) -> dict[str, list[float]]:
    """Each one's rates. They take turns, so that a machine whose speed drifts treats all alike."""
    rates: dict[str, list[float]] = {key: [] for key in contenders}
    with progress(name, repeats * len(contenders), "runs") as bar:
        for work in contenders.values():
            work(texts[:8])
        for _ in range(repeats):
            for key, work in contenders.items():
                rates[key].append(_rate(work, texts))
                bar.update()
    return rates


def _compare(
    name: str, jobs: dict[str, Work], peers: dict[str, Work], texts: list[str], repeats: int
) -> dict[str, Comparison]:
    """Each of our `jobs` against each of the `peers`."""
    measured = _take_turns(name, jobs | peers, texts, repeats)
    comparisons: dict[str, Comparison] = {}
    for job in jobs:
        rates = {"ours": measured[job], **{key: measured[key] for key in peers}}
        ratios = {key: np.divide(rates["ours"], rates[key]).tolist() for key in peers}
        comparisons[job] = {
            "sentences": len(texts),
            "per_second": {key: statistics.median(values) for key, values in rates.items()},
            "ratio": {key: statistics.median(values) for key, values in ratios.items()},
            "ratio_range": {key: [min(values), max(values)] for key, values in ratios.items()},
        }
    return comparisons


def _peer_types(device: torch.device) -> dict[str, torch.dtype]:
    fast = {"bfloat16": torch.bfloat16} if has_fast_bfloat16(device.type) else {}
    return {"float32": torch.float32, **fast}


def _paper_shapes(tokenizer_name: str, device: torch.device) -> dict[str, Work]:
    tokenizer = load_tokenizer(tokenizer_name)
    shapes: dict[str, Work] = {}
    for name, dtype in _peer_types(device).items():
        config = SentCompConfig(
            vocab_size=len(tokenizer), max_position_embeddings=514, **PAPER_BEST_SHAPE
        )
        paper = SentComp(SentCompForReconstruction(config).to(device, dtype), tokenizer)
        shapes[name] = functools.partial(_round_trip_with_lengths, paper)
    return shapes


def _record_jobs(codec: SentComp, texts: list[str]) -> dict[str, Work]:
    record_of = dict(zip(texts, codec.to_bytes(texts), strict=True))
    return {
        "embed": codec.embed,
        "to_bytes": codec.to_bytes,
        "from_bytes": lambda batch: codec.from_bytes([record_of[x] for x in batch], check=False),
    }


def _shares_of_peak(
    codec: SentComp, jobs: dict[str, Work], texts: list[str], repeats: int
) -> JsonObject:
    """Each job's multiply-adds a second over the peak, which is measured just before and after."""
    tokens = list(map(len, codec.tokens.tokenize(texts)))
    needed = multiply_adds(codec.records, texts, tokens)
    peaks, shares = [peak_rate()], {job: list[float]() for job in jobs}
    for job in progress("Peak", repeats * len(jobs), "runs", iterable=list(jobs) * repeats):
        reached = _rate(jobs[job], texts) * needed[job]
        peaks.append(peak_rate())
        shares[job].append(reached / statistics.mean(peaks[-2:]))
    return {
        "multiply_adds_per_second": statistics.median(peaks),
        "multiply_adds_per_text": needed,
        "share": {job: statistics.median(values) for job, values in shares.items()},
    }


def bench(
    codec: SentComp,
    texts: list[str],
    teacher: str,
    paper_tokenizer: str,
    repeats: int,
) -> JsonObject:
    """Time the model and its peers on the same sentences.

    Args:
        codec: the model.
        texts: the sentences. Those over its token limit are left out.
        teacher: a sentence-transformers model, to compare encoding with.
        paper_tokenizer: the tokenizer for the paper's shape, to compare round trips with.
        repeats: how many turns each gets.

    Returns:
        The hardware, and a `Comparison` for each job: `round_trip` and `encode`, or for a model
        that writes records `embed`, `to_bytes` and `from_bytes`, with its `kernel` and the
        `peak` that it is measured against.

    Raises:
        ValueError: no sentence is within the token limit.
    """
    device, limit = codec.tokens.model.device, codec.tokens.limit
    texts = codec.tokens.texts_within_limit(texts)
    if not texts:
        raise ValueError(
            f"no sentence is within the model's limit of {limit} tokens; name other text"
        )
    teachers: dict[str, Work] = {}
    for name, dtype in _peer_types(device).items():
        embedder = load_embedder(teacher).to(device, dtype)
        teachers[name] = functools.partial(embedder.encode, batch_size=64, show_progress_bar=False)
    results: JsonObject = {
        "hardware": describe_hardware(device),
        "repeats": repeats,
        "mean_tokens": statistics.mean(map(len, codec.tokens.tokenize(texts))),
    }
    if codec.writes_records:
        jobs = _record_jobs(codec, texts)
        try:
            if teacher in _IN_INT8:
                teachers["int8"] = onnx_embedding(_IN_INT8[teacher], texts)
        except (ModuleNotFoundError, FileNotFoundError) as error:
            logger.warning(f"the teacher in int8 is left out: {error}")
        results["kernel"] = kernel_in_use()
        results |= _compare("Timing", jobs, teachers, texts, repeats)
        if kernel_in_use() != NUMPY and device.type == "cpu":
            results["peak"] = _shares_of_peak(codec, jobs, texts, repeats)
        return results

    round_trip: dict[str, Work] = {"round_trip": lambda batch: codec.decode(codec.encode(batch))}
    papers = _paper_shapes(paper_tokenizer, device)
    results |= _compare("Round trips", round_trip, papers, texts[::_ROUND_TRIP_SHARE], repeats)
    return results | _compare("Encoding", {"encode": codec.encode}, teachers, texts, repeats)


def bench_rows(results: JsonObject) -> list[list[str]]:
    rows = [["Sentences per second", "Ours", "Peer", "Ratio", "Range"]]
    comparisons = {title: results[job] for job, title in _TITLES.items() if job in results}
    for title, comparison in comparisons.items():
        rates = comparison["per_second"]
        for dtype, ratio in comparison["ratio"].items():
            lowest, highest = comparison["ratio_range"][dtype]
            speeds = [f"{rates['ours']:,.0f}", f"{rates[dtype]:,.1f}"]
            digits = 2 if ratio < 10 else 0
            ratios = [f"{ratio:.{digits}f}×", f"{lowest:.{digits}f} to {highest:.{digits}f}"]
            rows.append([f"{title} in {dtype}", *speeds, *ratios])
    return rows


def format_bench(results: JsonObject) -> str:
    hardware = results["hardware"]
    parts = [f"{hardware['device']}, {hardware['threads']} threads", table(bench_rows(results))]
    if "peak" in results:
        parts.append(table(peak_rows(results)))
    return "\n\n".join(parts)
