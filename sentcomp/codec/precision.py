"""The number types that vectors are stored in."""

import numpy as np


def store(vectors: np.ndarray, dtype: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The values to write and, for int8, the scale that each row must be multiplied by."""
    if dtype != "int8":
        return vectors.astype(dtype), None
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-30) / np.float32(127)
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


def restore(values: np.ndarray, scales: np.ndarray | None) -> np.ndarray:
    """The float32 vectors that the results of `store` stand for."""
    vectors = values.astype(np.float32)
    return vectors if scales is None else vectors * scales[:, None]
