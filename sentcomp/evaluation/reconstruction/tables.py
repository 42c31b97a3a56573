"""The scores and their controls, as rows for a terminal, a card or a page."""

import math

from ...runtime.output import JsonObject
from ...runtime.terminal import table
from .scoring import LengthScore

_SCORES = {
    "mean_accuracy": "Mean",
    "weighted_accuracy": "Weighted",
    "exact_match": "Exact tokens",
    "exact_text": "Exact text",
}
_TOLD_CONTROLS = {
    "shuffled_words_told_length": "Control: shuffled words, told the length",
    "random_tokens_told_length": "Control: random tokens, told the length",
}
_LENGTH_BANDS = ((0, 15), (16, 31), (32, 63), (64, 95), (96, 127), (128, None))


def describe_condition(scores: JsonObject) -> str:
    """How these scores' condition differs from a clean one, or else the empty string."""
    parts = []
    if scores["noise"]:
        parts.append(f"noise {scores['noise']:g}")
    if scores["dtype"] != "float32":
        parts.append(scores["dtype"])
    if scores["without_layers"]:
        parts.append("without layers")
    if passes := scores.get("passes"):
        parts.append("one pass" if passes == 1 else f"{passes} passes")
    return ", ".join(parts)


def score_rows(scores: JsonObject, others: dict[str, JsonObject]) -> list[list[str]]:
    named = {
        "From the vector alone": scores,
        "Told the length": scores["told_length"],
        "Counting [CLS] and [SEP]": scores["with_special_tokens"],
        "Control: random tokens": scores["random_tokens"],
        **{name: scores[key] for key, name in _TOLD_CONTROLS.items() if key in scores},
        **others,
    }
    rows = [["", *_SCORES.values()]]
    for name, own in named.items():
        percentages = [f"{own[key]:.2%}" if key in own else "" for key in _SCORES]
        rows.append([name, *percentages])
    return rows


def _band_rows(by_length: list[LengthScore]) -> list[list[str]]:
    rows = [["Tokens", "Sentences", "Mean"]]
    for low, high in _LENGTH_BANDS:
        band = [row for row in by_length if low <= row["length"] <= (high or math.inf)]
        if count := sum(row["sentences"] for row in band):
            mean = sum(row["accuracy"] * row["sentences"] for row in band) / count
            label = f"{low} to {high}" if high else f"{low} or more"
            rows.append([label, f"{count:,}", f"{mean:.2%}"])
    return rows


def format_scores(scores: JsonObject, others: dict[str, JsonObject]) -> str:
    """The results of `scoring.score`, with a further row for each of `others`."""
    title = f"{scores['sentences']:,} sentences"
    if condition := describe_condition(scores):
        title += f", {condition}"
    parts = [title, table(score_rows(scores, others)), table(_band_rows(scores["by_length"]))]
    if scores["wrong_tokens"]["count"]:
        parts.append(describe_repeats(scores["wrong_tokens"]))
    if scores["over_limit"]:
        parts.append(
            f"{scores['over_limit']:,} sentence(s) over the token limit count as all wrong."
        )
    if scores["unknown_tokens"]:
        parts.append(
            f"{scores['unknown_tokens']:,} unknown token(s) count as right if still unknown."
        )
    return "\n\n".join(parts)


def describe_repeats(wrong: dict[str, int]) -> str:
    anywhere, earlier, chance = (
        f"{wrong[key] / wrong['count']:.1%}" for key in ("repeats", "repeats_earlier", "by_chance")
    )
    return (
        f"Of {wrong['count']:,} wrong token(s), {anywhere} repeat another token of the sentence "
        f"(by chance: {chance}), and {earlier} an earlier one."
    )


def start_label(results: JsonObject) -> str:
    return "before fine-tuning" if results["settings"].get("model") else "untrained"


def control_rows(results: JsonObject) -> dict[str, JsonObject]:
    """The rest of a run's scores, by the name of each row."""
    rows = {f"Control: {start_label(results)}": results["test"]["untrained"]}
    for scores in results["conditions"]:
        name = (describe_condition(scores) or "clean").capitalize()
        rows[name] = scores
        if scores["noise"] and not scores["without_layers"]:
            rows[f"{name}, random tokens"] = scores["random_tokens"]
            rows[f"{name}, {start_label(results)}"] = scores["untrained"]
    return rows
