"""A trained vector model's scores, from which its card and the docs' figures are made."""

import itertools
from pathlib import Path

from ...codec import SentComp
from ...data_prep.dataset import PreparedDataset, sample_texts
from ...evaluation.controls import without_layers
from ...evaluation.options import CLEAN
from ...evaluation.reconstruction.scoring import score
from ...evaluation.reconstruction.tables import control_rows, format_scores
from ...evaluation.round_trips import format_round_trip, round_trip
from ...evaluation.sample_text import LONG_SENTENCE, SENTENCES
from ...evaluation.similarity import Pairs, format_pairs, score_pairs
from ...runtime.output import JsonObject
from ..run.recipe import Recipe
from .options import VectorOptions

_EXAMPLE_NOISE_LEVELS = (0.0, 0.3, 0.6, 1.0)


def _examples(codec: SentComp) -> list[JsonObject]:
    """Our own sentences, each at the lowest of a few noise levels at which a token goes wrong."""
    examples = []
    for text in codec.tokens.texts_within_limit([*SENTENCES[:3], LONG_SENTENCE]):
        for noise in _EXAMPLE_NOISE_LEVELS:
            trip = round_trip(codec, text, noise)
            if trip.wrong_tokens:
                break
        examples.append({"text": text, "noise": noise, "spans": trip.spans})
    return examples


def measure(
    trained: SentComp,
    start: SentComp,
    dataset: PreparedDataset,
    recipe: Recipe[VectorOptions],
    pairs: Pairs | None,
) -> JsonObject:
    """Test scores, each beside those of the model as it started."""
    test, limit = dataset.split("test"), recipe.run.max_test_sentences
    tests = []
    for condition in [CLEAN, *recipe.run.conditions()]:
        scores = score(trained, *sample_texts(test, limit), condition)
        before = score(start, *sample_texts(test, limit), condition, controls=False)
        tests.append(scores | {"untrained": before})
    measured: JsonObject = {
        "test": tests[0],
        "conditions": tests[1:],
        "examples": _examples(trained),
    }
    if pairs:
        controls = {"untrained": start, "without_layers": without_layers(trained)}
        measured["similarity"] = {
            "file": Path(recipe.run.pairs or "").name,
            **score_pairs(trained, pairs),
            **{name: score_pairs(codec, pairs)["spearman"] for name, codec in controls.items()},
        }
    return measured


def format_results(results: JsonObject, codec: SentComp, dataset: PreparedDataset) -> str:
    """The scores, and a few held-out sentences with their reconstructions."""
    parts = ["Held out: " + format_scores(results["test"], control_rows(results))]
    if "similarity" in results:
        parts.append(format_pairs(results["similarity"]))
    batches, _ = sample_texts(dataset.split("test"), 40)
    texts = list(itertools.chain.from_iterable(batches))
    typical = sorted(codec.tokens.texts_within_limit(texts), key=lambda text: abs(len(text) - 75))[
        :3
    ]
    return "\n\n".join(parts + [format_round_trip(round_trip(codec, text)) for text in typical])
