"""`Request`: the arguments of `Index.search`, checked."""

import math
import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self

from ..store.entries import Id, checked_ids
from .filters import parse_filter
from .selection import Globs, Selection

ALL = sys.maxsize
_USUAL_HITS = 10

Count = int | Literal["auto"] | None
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


def checked_count(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if int(value) < least:
        raise ValueError(f"{name} is {value}, but starts from {least}")
    return min(int(value), ALL)


def checked_globs(path: Paths) -> Globs | None:
    """`None` allows every path."""
    listed = [path] if isinstance(path, str | os.PathLike) else [] if path is None else path
    if not isinstance(listed, Iterable) or isinstance(listed, bytes):
        raise TypeError(f"path is a glob or a list of them, not {type(path).__name__}")
    globs = [os.fspath(each) for each in listed]
    return Globs(globs) if globs else None


def _checked_limit(name: str, value: object, usual: int) -> int:
    return usual if value == "auto" else ALL if value is None else checked_count(name, value, 1)


def _checked_score(score: object) -> float:
    if not isinstance(score, numbers.Real):
        raise TypeError(f"min_score must be a number, not {type(score).__name__}")
    if math.isnan(score):
        raise ValueError("min_score is NaN; give a number")
    return float(score)


class Request(NamedTuple):
    kind: Literal["ranked", "exact", "regex"]
    k: int
    candidates: int | None
    per_document: int
    context: int
    min_score: float
    selection: Selection
    fresh: bool

    @classmethod
    def checked(
        cls,
        k: Count,
        candidates: int | None,
        exact: bool,
        regex: bool,
        where: Mapping[str, Any] | None,
        ids: Id | Iterable[Id] | None,
        path: Paths,
        per_document: Count,
        context: int,
        min_score: float | None,
        fresh: bool,
    ) -> Self:
        """It raises as `Index.search` does."""
        if exact and regex:
            raise ValueError("a search is exact or by regex, not both")
        is_ranked = not exact and not regex
        return cls(
            "ranked" if is_ranked else "exact" if exact else "regex",
            _checked_limit("k", k, _USUAL_HITS if is_ranked else ALL),
            None if candidates is None else checked_count("candidates", candidates, 0),
            _checked_limit("per_document", per_document, 1 if is_ranked else ALL),
            checked_count("context", context, 0),
            -math.inf if min_score is None else _checked_score(min_score),
            Selection(
                None if where is None else parse_filter(where),
                None if ids is None else checked_ids(ids),
                checked_globs(path),
            ),
            fresh,
        )
