"""How near a best guess comes in meaning, as judged by another model."""

import numpy as np

from ..codec import SentComp
from ..runtime.output import JsonObject
from .peer import Embed


def _mean_cosine(first: np.ndarray, second: np.ndarray) -> float:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return round(float(np.mean(np.vecdot(first, second) / lengths)), 4)


def score_guesses(codec: SentComp, texts: list[str], judge: Embed, seed: int) -> JsonObject:
    """Decode each text's vector, and the midpoint of each text's and another's.

    Returns:
        The judge's mean cosine of a guess with its text (`single`) or with the mean of its two
        texts (`midpoint`). Each `_control` pairs the same guesses with the wrong texts.

    Raises:
        ValueError: there are under four texts.
    """
    if len(texts) < 4:
        raise ValueError("scoring guesses takes four sentences or more; name more text")
    texts = [texts[x] for x in np.random.default_rng(seed).permutation(len(texts))]
    ours, theirs = codec.embed(texts), judge(texts)
    cases = {
        "single": (ours, theirs),
        "midpoint": (ours + np.roll(ours, 1, 0), theirs + np.roll(theirs, 1, 0)),
    }
    results: JsonObject = {"sentences": len(texts)}
    for name, (vectors, wanted) in cases.items():
        guessed = judge(codec.decode(vectors))
        results[name] = _mean_cosine(guessed, wanted)
        results[f"{name}_control"] = _mean_cosine(guessed, np.roll(wanted, 2, 0))
    return results


def guess_rows(scores: JsonObject) -> list[list[str]]:
    """The results of `score_guesses`."""
    names = {"single": "From a text's vector", "midpoint": "From the midpoint of two"}
    rows = [[x, f"{scores[k]:.2f}", f"{scores[f'{k}_control']:.2f}"] for k, x in names.items()]
    return [["Best guesses", "The teacher's cosine", "Control: with other texts"], *rows]
