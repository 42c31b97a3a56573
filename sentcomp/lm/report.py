"""A language model's scores, samples, benchmark and probe, as text for a terminal."""

import math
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


def bench_rows(results: dict[str, Any]) -> list[list[str]]:
    measures = {
        "Reading (ms)": ("read_seconds", 1e3, 1),
        "Each further sentence (ms)": ("continue_seconds", 1e3, 1),
        "Cache (MB)": ("cache_bytes", 1e-6, 2),
    }
    rows = [["", "Sentences", "Tokens", "Ours", "Token model", "Ratio"]]
    for label, (key, scale, digits) in measures.items():
        for index, each in enumerate(results["contexts"]):
            ours, theirs = each["ours"][key], each["token"][key]
            sizes = (f"{each[unit]:,}" for unit in ("sentences", "tokens"))
            costs = (f"{scale * cost:,.{digits}f}" for cost in (ours, theirs))
            rows.append(["" if index else label, *sizes, *costs, f"{theirs / ours:.1f}×"])
    return rows


def format_bench(results: dict[str, Any]) -> str:
    hardware = results["hardware"]
    return f"{hardware['device']}, {hardware['threads']} thread(s)\n{table(bench_rows(results))}"


def probe_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["", "Accuracy", "95% interval"]]
    for label, accuracy in (*results["accuracy"].items(), ("Chance", 0.5)):
        error = 1.96 * math.sqrt(accuracy * (1 - accuracy) / results["pairs"]["test"])
        rows.append([label, f"{accuracy:.1%}", f"±{100 * error:.1f}"])
    return rows


def format_probe(results: dict[str, Any]) -> str:
    pairs = results["pairs"]
    return (
        f"Trained on {pairs['train']:,} pairs of neighbours, and tested on {pairs['test']:,}\n"
        + table(probe_rows(results))
    )
