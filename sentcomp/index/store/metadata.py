"""Documents' metadata: checking what callers give, and the columns that a block keeps it in."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from .packing import pack_json, unpack_json

Metadata = dict[str, Any]

MOST_NESTING = 100


def checked_value(value: object, depth: int = 0) -> Any:
    """A copy in JSON's own types. Raises `TypeError` or `ValueError` if it would not come back."""
    if depth > MOST_NESTING:
        raise ValueError(f"metadata is nested more than {MOST_NESTING} deep; flatten it")
    if isinstance(value, np.ndarray | np.bool_ | np.integer | np.floating):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"metadata cannot hold {value}, which JSON lacks; use None")
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # of a subclass, such as an enum, its text alone
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, list | tuple):
        return [checked_value(each, depth + 1) for each in value]
    if not isinstance(value, Mapping):
        raise TypeError(f"metadata holds JSON values, not {type(value).__name__}; convert it")
    if not all(isinstance(key, str) for key in value):
        raise TypeError("metadata's keys must be strings")
    return {checked_value(key): checked_value(each, depth + 1) for key, each in value.items()}


def checked_metadata(metadata: object, count: int) -> list[Metadata]:
    """A dict for each of `count` texts, from what `Index.add` was given."""
    if metadata is None:
        return [{}] * count
    if isinstance(metadata, Mapping):
        metadata = [metadata]
    if isinstance(metadata, str | bytes | Set) or not isinstance(metadata, Iterable):
        raise TypeError(f"metadata is a dict for each text, not {type(metadata).__name__}")
    listed = list(metadata)
    for own in listed:
        if not isinstance(own, Mapping | None):
            raise TypeError(f"a text's metadata is a dict or None, not {type(own).__name__}")
    if len(listed) != count:
        raise ValueError(f"there are {count:,} text(s) and {len(listed):,} dict(s) of metadata")
    return [checked_value(own or {}) for own in listed]


class Group(NamedTuple):
    """The documents of a block that have the same keys. Like values compress best together."""

    firsts: np.ndarray  # the numbers of their first passages
    columns: dict[str, list[Any]]


def pack_groups(block: int, by_first: Mapping[int, Metadata]) -> bytes:
    """Nothing, if no document has any."""
    alike = defaultdict(list)
    for first, metadata in by_first.items():
        alike[tuple(metadata)].append(first)
    groups = [
        {
            "steps": np.diff(firsts, prepend=block).tolist(),
            "columns": {key: [by_first[first][key] for first in firsts] for key in keys},
        }
        for keys, firsts in alike.items()
    ]
    return pack_json(groups) if groups else b""


def unpack_groups(block: int, packed: bytes) -> list[Group]:
    groups = unpack_json(packed) if packed else []
    return [Group(np.cumsum(each["steps"]) + block, each["columns"]) for each in groups]
