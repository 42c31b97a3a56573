"""The paper's claims about its Table 1, each as a difference that is positive if it holds."""

from collections.abc import Callable

import numpy as np

from sentcomp.evaluation import paper

from .results import Rows, accuracy_given_length, load, named_cells, seeds, spread

# Each takes weighted accuracy in percent as (depth, multiplier, width), and is averaged.
_CLAIMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "A second layer helps": lambda x: x[1] - x[0],
    "A third layer helps": lambda x: x[2] - x[1],
    "The second helps more than the third": lambda x: (x[1] - x[0]) - (x[2] - x[1]),
    "Width helps": lambda x: _width_gain(x),
    # "Marginal" is taken as under 3 points.
    "Width is marginal at ℓ = 2 and 3": lambda x: 3 - _width_gain(x)[1:],
    "Width matters most at ℓ = 1": lambda x: _width_gain(x)[0] - _width_gain(x)[1:],
    "A larger m helps": lambda x: _multiplier_gain(x),
    "m matters most at ℓ = 1": lambda x: _multiplier_gain(x)[0] - _multiplier_gain(x)[1:],
    "The best m is 2 or 4": lambda x: x[:, [1, 2]].max(1) - x[:, [0, 3]].max(1),
    "Two or three layers get 95% of tokens": lambda x: x[1:].max() - 95,
}


def _width_gain(scores: np.ndarray) -> np.ndarray:
    return scores[..., -1] - scores[..., 0]


def _multiplier_gain(scores: np.ndarray) -> np.ndarray:
    return scores[:, 1:].mean(1) - scores[:, 0]


def verdict(difference: float, seed_spread: float) -> str:
    if abs(difference) <= seed_spread:
        return "lost in the spread"
    return "held" if difference > 0 else "failed"


def claims() -> Rows:
    sweep = load("miniature")
    shape = [len(values) for values in sweep["axes"].values()]
    ours = np.reshape([accuracy_given_length(x) for x in sweep["cells"][: np.prod(shape)]], shape)
    theirs = np.reshape(list(paper.WEIGHTED_ACCURACY.values()), shape)
    rows = [["Claim", "The paper's table", "Ours", "Verdict"]]
    for claim, measure in _CLAIMS.items():
        printed, found = measure(theirs).mean(), measure(ours).mean()
        rows.append([claim, f"{printed:+.1f}", f"{found:+.1f}", verdict(found, spread(sweep))])
    return rows


def preliminary() -> Rows:
    sweep = load("miniature")
    usual = np.mean([accuracy_given_length(x) for x in seeds(sweep)])
    changed = [x for x in named_cells(sweep) if x not in seeds(sweep)]
    return [
        [x["name"] for x in changed],
        [f"{accuracy_given_length(x) - usual:+.1f}" for x in changed],
    ]


TABLES = (claims, preliminary)
