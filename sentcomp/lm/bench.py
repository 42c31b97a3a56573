"""`sentcomp lm bench`: what a long context costs, beside a token model of the core's size."""

import itertools
import math
import statistics
import time

import torch
from torch import Tensor

from ..codec.devices import describe_hardware
from ..modeling_causal import FORMS
from ..runtime.output import JsonObject
from ..runtime.terminal import progress, table
from .configuration import SentenceLMConfig
from .generation import continuation
from .modeling import SentenceLMModel
from .reader import Reader
from .windows import Piece

_CONTINUED = 5  # sentences
_CONTEXTS: tuple[int, ...] = (10, 100, 1000)
SENTENCES_NEEDED = max(_CONTEXTS) + _CONTINUED


def _now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def _choices(piece: Piece, config: SentenceLMConfig) -> list[int]:
    """What a model must choose to write this piece: tokens, or symbols and their forms in turn."""
    if not config.has_decoder_head:
        return piece.ids[1:]
    return [x for pair in piece.ids[1:] for x in divmod(pair, FORMS)][:-1]


def _trial(
    model: SentenceLMModel, reader: Reader, context: list[str], following: list[str]
) -> dict[str, float]:
    """Read text, then write the real next sentences, so that each model writes as many tokens."""
    pieces = reader.pieces(following)
    script = itertools.chain.from_iterable(_choices(piece, model.config) for piece in pieces)

    def choose(_: Tensor) -> int:
        return next(script)

    started = _now()
    document = continuation(model, reader, reader.pieces(context))
    read = _now()
    for _ in pieces:
        document.write(choose)
    return {
        "read_seconds": read - started,
        "continue_seconds": (_now() - read) / len(following),
        "cache_bytes": document.cache_bytes(),
    }


def _stretched(
    trained: SentenceLMModel, pieces: list[Piece]
) -> dict[str, tuple[SentenceLMModel, Reader]]:
    """Both shapes with room for all `pieces`. Their weights are random, and take as long."""
    ours = trained.config.to_dict() | {"context_sentences": len(pieces)}
    theirs = ours | {"variant": "token", "context_tokens": sum(len(x.ids) for x in pieces)}
    if not trained.config.has_decoder_head:  # whose baseline has the core itself
        theirs |= {"head_size": ours["core_size"], "head_layers": ours["core_layers"]}
    models = {}
    for name, settings in (("ours", ours), ("token", theirs)):
        model = SentenceLMModel(SentenceLMConfig.from_dict(settings)).to(trained.device)
        model.use_encoder(trained.encoder)
        models[name] = model, Reader(model.config, model.encoder)
    return models


def _medians(trials: list[dict[str, float]]) -> dict[str, float]:
    by_measure = {key: [trial[key] for trial in trials] for key in trials[0]}
    return {key: statistics.median(values) for key, values in by_measure.items()}


def bench(trained: SentenceLMModel, texts: list[str], repeats: int) -> JsonObject:
    """Time both models at each length of context that `texts` is long enough for. Gives medians."""
    config, reader = trained.config, Reader(trained.config, trained.encoder)
    if config.variant not in ("sentence", "two_grains"):
        raise ValueError(
            f"bench needs a core and a head, and the {config.variant} variant lacks one"
        )
    wanted = _CONTEXTS
    if config.has_decoder_head:  # no further than it was trained
        longest = max(config.context_sentences - _CONTINUED, 1)
        wanted = tuple(sorted({math.ceil(longest / parts) for parts in (8, 2, 1)}))
    counts = [count for count in wanted if count + _CONTINUED <= len(texts)]
    if not counts:
        raise ValueError(f"bench needs at least {wanted[0] + _CONTINUED} sentences; add text")
    models = _stretched(trained, reader.pieces(texts[-counts[-1] - _CONTINUED :]))
    following = texts[-_CONTINUED:]
    contexts = []
    for model in models.values():  # warm up
        _trial(*model, following[:1], following[:1])
    with progress("Timing", len(counts) * repeats, "turns") as bar:
        for count in counts:
            context = texts[-count - _CONTINUED : -_CONTINUED]
            trials: dict[str, list[dict[str, float]]] = {name: [] for name in models}
            for _ in range(repeats):
                for name, model in models.items():
                    trials[name].append(_trial(*model, context, following))
                bar.update()
            tokens = sum(len(piece.ids) - 1 for piece in reader.pieces(context))
            ours, token = _medians(trials["ours"]), _medians(trials["token"])
            contexts.append({"sentences": count, "tokens": tokens, "ours": ours, "token": token})
    hardware = describe_hardware(trained.device)
    return {"hardware": hardware, "repeats": repeats, "contexts": contexts}


def bench_rows(results: JsonObject) -> list[list[str]]:
    measures = {
        "Reading (ms)": ("read_seconds", 1e3, 1),
        "Each further sentence (ms)": ("continue_seconds", 1e3, 1),
        "Cache (MB)": ("cache_bytes", 1e-6, 2),
    }
    rows = [["", "Sentences", "Tokens", "Ours", "Token model", "Ratio"]]
    for label, (key, scale, digits) in measures.items():
        for index, each in enumerate(results["contexts"]):
            ours, theirs = each["ours"][key], each["token"][key]
            sizes = f"{each['sentences']:,}", f"{each['tokens']:,}"
            costs = (f"{scale * cost:,.{digits}f}" for cost in (ours, theirs))
            rows.append(["" if index else label, *sizes, *costs, f"{theirs / ours:.1f}×"])
    return rows


def format_bench(results: JsonObject) -> str:
    hardware = results["hardware"]
    return f"{hardware['device']}, {hardware['threads']} thread(s)\n{table(bench_rows(results))}"
