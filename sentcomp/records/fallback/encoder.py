"""The encoder: a small BERT whose leading token, projected, is the vector."""

import numpy as np

from ...runtime.batches import length_batches
from ..weights import Arrays
from .kernels import gelu, relu
from .layer import LayerSettings, Memory, load_norm, load_stack
from .matrix import Matrix, table_rows
from .precision import encoder_precision

_TOKENS_PER_BATCH = 256  # measured: more fall out of a CPU's cache


class Encoder:
    """See `engine.Encoder`. NumPy chooses its own number of threads."""

    def __init__(
        self, arrays: Arrays, heads: int, activation: str, epsilon: float, is_rough: bool
    ) -> None:
        positions, width = arrays["position_table.weight"].shape
        precision = encoder_precision(width // heads, positions)
        function = {"gelu": gelu, "relu": relu}[activation]
        self._arrays = arrays
        self._settings = LayerSettings(width, heads, precision, function, epsilon, is_rough)
        self._norm = load_norm(arrays, "norm", self._settings)
        self._layers = load_stack(arrays, self._settings)
        self._projection = Matrix(arrays, "projection", precision)

    def encode(self, texts: list[list[int]], threads: int, second_start: int = 0) -> np.ndarray:
        vectors = np.empty((len(texts), len(self._projection.scales)), np.float32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        for batch in length_batches(lengths, _TOKENS_PER_BATCH):
            is_real = np.arange(lengths[batch].max()) < lengths[batch, None]
            token_ids = np.zeros(is_real.shape, np.int64)
            token_ids[is_real] = np.concatenate([texts[index] for index in batch])
            vectors[batch] = self._projection(self._pool(token_ids, is_real, second_start))
        return vectors

    def _pool(self, token_ids: np.ndarray, is_real: np.ndarray, second_start: int) -> np.ndarray:
        texts, longest = token_ids.shape
        positions = table_rows(self._arrays, "position_table", slice(longest))
        hidden = table_rows(self._arrays, "token_table", token_ids) + positions
        if "type_table.weight" in self._arrays:
            types = (np.arange(longest) >= second_start).astype(np.int64)
            hidden += table_rows(self._arrays, "type_table", types)
        hidden = self._norm(hidden)
        if not self._layers:
            totals = (hidden * is_real[..., None]).cumsum(1)[:, -1]  # unlike `sum`, in order
            return totals / is_real.sum(1, np.float32, keepdims=True)
        for layer in self._layers:
            memory = Memory(texts, longest, self._settings)
            layer.remember(hidden, memory)
            wanted = hidden[:, :1] if layer is self._layers[-1] else hidden
            hidden = layer.transform(wanted, memory, is_real[:, None, None])
        return hidden[:, 0]
