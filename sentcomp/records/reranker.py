"""A cross-encoder, which reads a query and a passage together and says how well they match."""

import functools
from pathlib import Path

import numpy as np

from ..runtime.hardware import thread_count
from ..runtime.weights import WEIGHTS, mapped, split_file
from .engine import kernel_in_use, make_bert
from .stored import tensors_in
from .tokenization import load_tokenizer, tokenize

_PRETRAINED = Path(__file__).parents[1] / "pretrained"
FOLDER = _PRETRAINED / "ms-marco-MiniLM-L6-v2-int8"  # scripts/bundle_reranker.py makes it
TOKENIZER = _PRETRAINED / "sentcomp-base" / "tokenizer.json"  # both have BERT's
POSITIONS = 256
_QUERY_TOKENS = 64
_HEADS, _ACTIVATION, _EPSILON = 12, "gelu", 1e-12


class Reranker:
    """Threads may share it."""

    def __init__(self, kernel: str) -> None:
        # Half of the file is the table of tokens, of which a search touches a few pages.
        arrays = tensors_in(*split_file(mapped(FOLDER / WEIGHTS)))
        self._head, self._bias = arrays.pop("head.weight"), arrays.pop("head.bias")
        self._bert = make_bert(arrays, _HEADS, _ACTIVATION, _EPSILON, kernel, is_rough=True)
        self._tokenizer = load_tokenizer(TOKENIZER.read_bytes())

    def logits(self, query: str, passages: list[str]) -> np.ndarray:
        """From about -11, for a passage on another subject, to 11 for one that answers.

        It reads the query's first 64 tokens, and as much of each passage as makes 256.
        """
        first, *seconds = tokenize(self._tokenizer, [query, *passages])
        first = _shortened(first, _QUERY_TOKENS)
        pairs = [first + _shortened(ids[1:], POSITIONS - len(first)) for ids in seconds]
        pooled = self._bert.encode(pairs, thread_count(), len(first))
        return np.vecdot(np.tanh(pooled), self._head) + self._bias


def _shortened(ids: list[int], most: int) -> list[int]:
    """The last is the separator, and stays."""
    return ids[:-1][: most - 1] + ids[-1:]


_for_kernel = functools.cache(Reranker)


def reranker() -> Reranker:
    """The bundled one, which is loaded at its first use."""
    return _for_kernel(kernel_in_use())
