"""A language model's scores and samples, for a terminal."""

from typing import Any

from ..runtime.terminal import printable, table
from .checkpoint import LanguageModel
from .generation import generate, sampler

_PROMPTS = ("", "The ferry left at six. By nine it had reached the island.")
_SAMPLING = {"sentences": 3, "temperature": 0.8, "seed": 0}


def draw_samples(loaded: LanguageModel) -> list[dict[str, Any]]:
    """With sentences written for the project as prompts."""
    count, temperature, seed = _SAMPLING.values()
    prompts = _PROMPTS[: 1 if loaded.model.config.variant == "no_context" else None]
    return [
        {
            "prompt": prompt,
            **_SAMPLING,
            "text": list(generate(loaded, prompt, int(count), sampler(temperature, int(seed)))),
        }
        for prompt in prompts
    ]


def format_scores(scores: dict[str, Any]) -> str:
    named = {"Model": scores, "Control: untrained": scores.get("untrained")}
    sources = list(scores["by_source"]) if len(scores["by_source"]) > 1 else []
    rows = [["", "Bits per byte", *sources]] + [
        [name, *(f"{x:.4f}" for x in (own["bits_per_byte"], *map(own["by_source"].get, sources)))]
        for name, own in named.items()
        if own
    ]
    return f"{scores['sentences']:,} sentences, {scores['bytes']:,} bytes\n{table(rows)}"


def format_results(results: dict[str, Any]) -> str:
    sample = "\n".join(map(printable, results["samples"][0]["text"]))
    return f"Held out: {format_scores(results['test'])}\n\nA new document:\n{sample}"
