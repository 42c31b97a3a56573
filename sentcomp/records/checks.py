"""Checks of what callers pass in. A wrong type is a `TypeError`, and a bad value a `ValueError`."""

import re
import sys
from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from torch import Tensor

Record = bytes | bytearray | memoryview

_TABLE_ATTRIBUTES = ("columns", "column_names")
_SURROGATE = re.compile("[\ud800-\udfff]")


def checked_texts(sentences: str | Iterable[str]) -> list[str]:
    """One string or many, as a list of strings that are all valid Unicode."""
    # Iterating over a table gives its columns' names, or its rows.
    if isinstance(sentences, Mapping) or any(
        hasattr(type(sentences), x) for x in _TABLE_ATTRIBUTES
    ):
        raise TypeError(
            f"expected strings, not a {type(sentences).__name__}; pick a column, as in data['text']"
        )
    if isinstance(sentences, bytes | Set) or not isinstance(sentences, Iterable):
        raise TypeError(f"expected a string or a list of strings, not {type(sentences).__name__}")
    texts = [sentences] if isinstance(sentences, str) else list(sentences)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"sentence {index} is {type(text).__name__}, not a string")
        if not text.isascii() and (match := _SURROGATE.search(text)):
            raise ValueError(
                f"sentence {index} holds a lone surrogate at character {match.start()}, so it is "
                "not Unicode text; decode its source with the right encoding"
            )
    return texts


def checked_records(records: Record | Iterable[Record]) -> list[bytes]:
    """One record or many, as a list of `bytes`."""
    if isinstance(records, str | Mapping | Set) or not isinstance(records, Iterable | Record):
        raise TypeError(f"expected bytes or a list of them, not {type(records).__name__}")
    listed = [records] if isinstance(records, Record) else list(records)
    for index, record in enumerate(listed):
        if not isinstance(record, Record):
            raise TypeError(f"record {index} is {type(record).__name__}, not bytes")
    return [bytes(record) for record in listed]


def checked_array(vectors: "ArrayLike | Tensor", width: int) -> np.ndarray:
    """One vector or rows of them, as finite float32 numbers."""
    if (torch := sys.modules.get("torch")) and isinstance(vectors, torch.Tensor):
        vectors = vectors.detach().cpu().float()
    try:
        array = np.asarray(vectors)
        if array.dtype == object and array.ndim == 1:  # a pandas column of arrays
            array = np.array(array.tolist())
    except ValueError as error:
        raise ValueError(f"every vector must have {width} numbers, and these differ") from error
    if array.dtype.kind not in "fiu":
        raise TypeError(f"vectors must hold numbers; got a {type(vectors).__name__} that does not")
    if array.shape == (0,):
        array = array.reshape(0, width)
    if array.ndim not in (1, 2) or array.shape[-1] != width:
        raise ValueError(
            f"vectors must have width {width} for this model, not shape {array.shape}; "
            "decode takes the output of encode, not of embed"
        )
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, np.float32)
    broken = np.flatnonzero(~np.isfinite(array).all(axis=-1))
    if len(broken):
        raise ValueError(f"vector {broken[0]} holds NaN or infinite values")
    return array
