"""A trained record model's scores, from which its card and the docs' figures are made."""

from pathlib import Path

from ...codec import SentComp
from ...data_prep.dataset import PreparedDataset
from ...evaluation.record_sizes import Sample, format_sizes, score_records
from ...evaluation.round_trips import record_trip
from ...evaluation.sample_text import SENTENCES
from ...evaluation.similarity import Pairs, format_pairs, score_pairs
from ...hub.cards import start_name
from ...runtime.output import JsonObject
from .options import RecordOptions

_EXAMPLES = 6


def _example(codec: SentComp, text: str) -> JsonObject:
    trip = record_trip(codec, text)
    return {
        "text": text,
        "utf8": len(text.encode()),
        "record": len(trip.record),
        "guess": trip.guess,
    }


def measure(
    trained: SentComp,
    first_encoder: SentComp,
    first_decoder: SentComp,
    dataset: PreparedDataset,
    options: RecordOptions,
    pairs: Pairs | None,
) -> JsonObject:
    """Test scores, each beside those of the model as that side's training began."""
    sample = Sample.of(dataset, "test", options.max_test_sentences)
    measured: JsonObject = {
        "test": score_records(trained, sample, start=first_decoder),
        "examples": [_example(trained, text) for text in SENTENCES[:_EXAMPLES]],
    }
    if pairs:
        measured["similarity"] = {
            "file": Path(options.pairs or "").name,
            **score_pairs(trained, pairs),
            "untrained": score_pairs(first_encoder, pairs)["spearman"],
        }
    return measured


def format_results(results: JsonObject) -> str:
    parts = ["Held out: " + format_sizes(results["test"], start_name(results))]
    if "similarity" in results:
        parts.append(format_pairs(results["similarity"]))
    return "\n\n".join(parts)
