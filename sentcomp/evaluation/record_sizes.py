"""The size of a model's records, beside other compressors and its own controls."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from ..codec import SentComp
from ..data_prep.dataset import PreparedDataset, spread_evenly
from ..data_prep.tokenization import ordinary_token_ids
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.output import JsonObject
from ..runtime.terminal import logger, progress, table
from .compressors import PEERS, Size, unigram
from .controls import random_like

_REFERENCE_TEXTS = 200_000  # about 20 times the dictionary's size
_MOST_SOURCES = 20


class Sample(NamedTuple):
    texts: list[str]
    sources: list[str] | None = None  # one for each text
    # Text for zstd and the unigram model to learn from. With none, each half learns from the other.
    reference: list[str] | None = None

    @classmethod
    def of(cls, dataset: PreparedDataset, split: str, limit: int | None) -> Self:
        """Held-out sentences, with training sentences as the reference."""
        held_out = spread_evenly(dataset.split(split).select_columns(["text", "source"]), limit)[:]
        training = spread_evenly(dataset.split("train").select_columns("text"), _REFERENCE_TEXTS)
        return cls(held_out["text"], held_out["source"], training[:]["text"])


def _fitted_sizes(name: str, fit: Callable[[list[str]], Size], sample: Sample) -> list[int]:
    """No text is ever coded by a compressor that learned from it."""
    if sample.reference is None:
        middle = len(sample.texts) // 2
        first, second = sample.texts[:middle], sample.texts[middle:]
        folds = [(first, second[:_REFERENCE_TEXTS]), (second, first[:_REFERENCE_TEXTS])]
    else:
        folds = [(sample.texts, sample.reference)]
    sizes: list[int] = []
    for texts, reference in folds:
        size = fit(reference)
        sizes += map(size, progress(name, len(texts), "texts", iterable=texts, leave=False))
    return sizes


def _lengths(records: Sequence[bytes]) -> list[int]:
    return [len(record) for record in records]


def _untrained(codec: SentComp, seed: int) -> SentComp:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return SentComp(SentCompForReconstruction(codec.model.config), codec.tokenizer)


def _random_strings(codec: SentComp, texts: list[str], seed: int) -> list[str]:
    """Random tokens, as many as each text has."""
    tokens, random = codec.tokens, np.random.default_rng(seed)
    ordinary_ids = ordinary_token_ids(codec.tokenizer)
    return tokens.detokenize(random_like(tokens.tokenize(texts), ordinary_ids, random))


def score_records(
    codec: SentComp, sample: Sample, seed: int = 0, start: SentComp | None = None
) -> JsonObject:
    """Write and read back each text, alone, and count whole bytes.

    Args:
        codec: a model that writes records.
        sample: the texts.
        seed: for the untrained model and the random strings.
        start: the model as its training began, as a further control.

    Returns:
        `sentences`, the share that came back as `exact_text`, and the mean `bytes` for each way
        of storing a text. With sources, `by_source` has the first and last of those for each.

    Raises:
        ValueError: there are no texts.
    """
    texts = sample.texts
    if not texts:
        raise ValueError("there are no sentences to score; name other text")
    records, nonsense = codec.to_bytes(texts), _random_strings(codec, texts, seed)
    exact = np.mean([a == b for a, b in zip(texts, codec.from_bytes(records), strict=True)])
    speller = codec.records.speller
    sizes = {
        "utf8": _lengths([text.encode() for text in texts]),
        "record": _lengths(records),
        "text_alone": _lengths(codec.to_bytes(texts, searchable=False)),
        "untrained": _lengths(_untrained(codec, seed).to_bytes(texts, searchable=False)),
        "unigram": _fitted_sizes("unigram", functools.partial(unigram, speller), sample),
        "random_utf8": _lengths([text.encode() for text in nonsense]),
        "random_alone": _lengths(codec.to_bytes(nonsense, searchable=False)),
    }
    if start:
        sizes["start_record"] = _lengths(start.to_bytes(texts))
        sizes["start_alone"] = _lengths(start.to_bytes(texts, searchable=False))
    for name, fit in PEERS.items():
        try:
            sizes[name] = _fitted_sizes(name, fit, sample)
        except ModuleNotFoundError as error:
            logger.warning(f"{name} is left out: {error}")

    frame = pd.DataFrame(sizes)
    results = {
        "sentences": len(texts),
        "exact_text": float(exact),
        "sign_bytes": codec.records.sign_bytes,
        "reference": "other half" if sample.reference is None else "training text",
        "bytes": frame.mean().round(3).to_dict(),
    }
    if sample.sources:
        results["by_source"] = {
            source: {"sentences": len(own), "bytes": own.mean().round(3).to_dict()}
            for source, own in frame.groupby(np.array(sample.sources))
        }
    return results


def size_rows(scores: JsonObject, start: str = "as it started") -> list[list[str]]:
    """The results of `score_records`. `start` names the model that training began from."""
    sizes, reference = scores["bytes"], scores["reference"]
    names = {
        "utf8": "UTF-8",
        "record": f"Record: {scores['sign_bytes']} bytes of signs, and the text given them",
        "text_alone": "The text alone, by the decoder without the signs",
        "zstd_dictionary": f"zstd, with a dictionary from the {reference}",
        "brotli": "brotli",
        "ppmd": "PPMd",
        "start_record": f"Control: a record, by the decoder {start}",
        "start_alone": f"Control: the text alone, by the decoder {start}",
        "unigram": f"Control: the text alone, by a unigram model of the {reference}",
        "untrained": "Control: the text alone, by an untrained decoder",
    }
    lines = [(name, sizes[key], sizes["utf8"]) for key, name in names.items() if key in sizes]
    lines.append(("Control: random tokens alone", sizes["random_alone"], sizes["random_utf8"]))
    rows = [[name, f"{size:.1f}", f"{size / max(raw, 1):.0%}"] for name, size, raw in lines]
    return [["", "Mean bytes", "Of its UTF-8"], *rows]


def source_rows(by_source: JsonObject) -> list[list[str]]:
    """Mean bytes for each of the largest sources."""
    rows = [["Source", "Sentences", "UTF-8", "Record", "Text alone"]]
    largest = sorted(by_source.items(), key=lambda item: -item[1]["sentences"])[:_MOST_SOURCES]
    for source, own in largest:
        sizes = [f"{own['bytes'][key]:.1f}" for key in ("utf8", "record", "text_alone")]
        rows.append([source, f"{own['sentences']:,}", *sizes])
    return rows


def format_sizes(scores: JsonObject, start: str = "as it started") -> str:
    title = f"{scores['sentences']:,} sentences, each alone; {scores['exact_text']:.2%} came back"
    parts = [f"{title} exactly", table(size_rows(scores, start))]
    if len(scores.get("by_source", ())) > 1:
        parts.append(table(source_rows(scores["by_source"])))
    return "\n\n".join(parts)
