"""How well `embed` ranks sentence pairs that people have scored for similarity."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from ..codec import SentComp
from ..sources.finding import LocalSource, open_sources
from ..sources.options import ReadOptions
from .controls import degrade, without_layers
from .options import CLEAN, Condition

_COLUMNS = (
    ("sentence1", "sentence_1", "sentence_a", "text1"),
    ("sentence2", "sentence_2", "sentence_b", "text2"),
    ("score", "similarity", "similarity_score", "label"),
)


class Pairs(NamedTuple):
    first: list[str]
    second: list[str]
    scores: list[float]


class PairScores(TypedDict):
    pairs: int
    spearman: float


def _named_columns(cells: Sequence[object]) -> list[int] | None:
    """Where the two sentences and the score are, if these cells are a header that names them."""
    names = [str(cell).strip().casefold() for cell in cells]
    columns = []
    for choices in _COLUMNS:
        present = [choice for choice in choices if choice in names]
        if not present:
            return None
        columns.append(names.index(present[0]))
    return columns


def _number(cell: object) -> float:
    try:
        return float(str(cell).replace(",", "."))  # a decimal comma; scores have no thousands
    except ValueError:
        return math.nan


def read_pairs(name: str) -> Pairs:
    """Rows of `sentence1`, `sentence2` and `score`, under those names or else in that order."""
    with open_sources([name], ReadOptions()) as sources:
        source = sources[0]
        if len(sources) != 1 or not isinstance(source, LocalSource):
            raise ValueError(f"{name}: --pairs takes one file")
        rows = list(source.rows())
    header = next((n for n, (_, cells) in enumerate(rows[:20]) if _named_columns(cells)), -1)
    columns = _named_columns(rows[header][1]) if header >= 0 else None
    pairs = Pairs([], [], [])
    for place, cells in rows[header + 1 :]:
        if columns and cells == rows[header][1]:
            continue
        fits = len(cells) > max(columns) if columns else len(cells) == 3
        first, second, value = (cells[i] for i in columns or range(3)) if fits else (None,) * 3
        has_text = all(isinstance(cell, str) and cell.strip() for cell in (first, second))
        if not has_text or not math.isfinite(_number(value)):
            raise ValueError(
                f"{place}: expected two sentences and a number, in that order or in columns "
                "called sentence1, sentence2 and score"
            )
        pairs.first.append(str(first))
        pairs.second.append(str(second))
        pairs.scores.append(_number(value))
    if len(set(pairs.scores)) < 2:
        raise ValueError(f"{name}: needs pairs with at least two different scores")
    return pairs


def score_pairs(
    codec: SentComp, pairs: Pairs, condition: Condition = CLEAN, seed: int = 0
) -> PairScores:
    """How well the cosines of the pairs' meaning parts follow their scores."""
    if condition.without_layers:
        codec = without_layers(codec)
    random = np.random.default_rng(seed)
    first = codec.tokens.meaning(degrade(codec.encode(pairs.first), condition, random))
    second = codec.tokens.meaning(degrade(codec.encode(pairs.second), condition, random))
    return {"pairs": len(pairs.scores), "spearman": spearman(first, second, pairs.scores)}


def spearman(first: np.ndarray, second: np.ndarray, scores: list[float]) -> float:
    """The rank correlation of the scores with the dot products of the two arrays' rows."""
    ranks = pd.DataFrame({"ours": np.sum(first * second, axis=1), "theirs": scores}).rank()
    return float(ranks.corr().iloc[0, 1])


def format_pairs(scores: PairScores) -> str:
    return f"Spearman correlation on {scores['pairs']:,} pairs: {100 * scores['spearman']:.1f}"
