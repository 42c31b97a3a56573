"""The language models' tables in docs/results.md."""

from .results import Rows, load

_CONTEXTS = {"base-token": "Tokens", "base-sentence": "Vectors", "base-no-context": "Nothing"}
_NEW_HEADS = ("sentence", "two-grains", "token", "no-context", "literal")


def lm_scores() -> Rows:
    tests = {recipe: load(f"lm-{recipe}")["test"] for recipe in _CONTEXTS}
    rows = [["Recipe", "Reads", "Bits per byte", "Saved by context", "Untrained"]]
    for recipe, test in tests.items():
        bits, untrained = test["bits_per_byte"], test["untrained"]["bits_per_byte"]
        saved = 1 - bits / tests["base-no-context"]["bits_per_byte"]
        scores = f"{bits:.3f}", f"{saved:.1%}", f"{untrained:.3f}"
        rows.append([f"`{recipe}`", _CONTEXTS[recipe], *scores])
    return rows


def lm_new_heads() -> Rows:
    tests = [load(f"lm-{recipe}")["test"] for recipe in _NEW_HEADS]
    return [
        ["Bits per byte", *(f"`{recipe}`" for recipe in _NEW_HEADS)],
        ["Trained", *(f"{test['bits_per_byte']:.3f}" for test in tests)],
        ["Untrained", *(f"{test['untrained']['bits_per_byte']:.3f}" for test in tests)],
    ]


TABLES = (lm_scores, lm_new_heads)
