"""How near a record model's best guess comes in meaning, as judged by its teacher.

Usage: python scripts/score_guesses.py DATASET > results/base-guesses.json
"""

import json
import sys

import numpy as np

from sentcomp import SentComp
from sentcomp.cli.parsing import DEFAULT_TEACHER
from sentcomp.data_prep.dataset import PreparedDataset, spread_evenly
from sentcomp.evaluation.peer import Embed, peer_embedding
from sentcomp.runtime.output import JsonObject
from sentcomp.runtime.provenance import provenance, recorded_command

SENTENCES, SEED = 60, 0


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


def main(data: str) -> None:
    texts = spread_evenly(PreparedDataset.require(data).split("test"), SENTENCES)[:]["text"]
    codec = SentComp.from_pretrained("sentcomp-base")
    results = {
        **provenance(recorded_command("python scripts/score_guesses.py", [data]), SEED),
        "weights": codec.tokens.fingerprint,
        "guesses": score_guesses(codec, texts, peer_embedding(DEFAULT_TEACHER), SEED),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
