"""What does the arithmetic: a kernel of the compiled core, or NumPy. All give the same bits."""

import functools
import importlib.util
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np

from ..runtime.terminal import logger
from .spelling import Spelling
from .weights import Arrays, Weights, check_finite

NUMPY = "numpy"
_KERNEL_VARIABLE = "SENTCOMP_KERNEL"


class Encoder(Protocol):
    def encode(self, texts: list[list[int]], threads: int, second_start: int = 0) -> np.ndarray:
        """A float32 row for each list of token ids, not yet scaled.

        For a model that reads pairs of texts, `second_start` is where the second one starts.
        """


class Coder(Protocol):
    """`signs` are packed, and are empty for a segment that has none."""

    def write(self, segments: list[Spelling], signs: list[bytes], threads: int) -> list[bytes]:
        """The code for each segment."""

    def read(self, codes: list[bytes], signs: list[bytes], threads: int) -> list[Spelling | None]:
        """The segment in each code, or `None` for a code that `write` would never give."""


@functools.cache
def core() -> ModuleType:
    """The compiled module. Raises `ImportError` if the install could not build it.

    Python that is started in a clone imports the clone's package, which may have no core, in place
    of the installed one. So this looks in every copy on the path.
    """
    folders = [Path(__file__).parent, *(Path(entry, "sentcomp", "records") for entry in sys.path)]
    spec = PathFinder.find_spec(f"{__package__}._core", list(map(str, folders)))
    if not spec or not spec.loader:
        raise ImportError("it was not built")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def kernel_names() -> list[str]:
    """Those that can run here, fastest first."""
    try:
        return [*core().kernel_names(), NUMPY]
    except ImportError as error:
        logger.warning(
            f"the compiled core is not available ({error}), so NumPy does its work, which is "
            "slower; install sentcomp again where there is a C++ compiler and Python's headers"
        )
        return [NUMPY]


def kernel_in_use() -> str:
    """The fastest, unless the environment names another."""
    names = kernel_names()
    chosen = os.environ.get(_KERNEL_VARIABLE) or names[0]
    if chosen not in names:
        raise ValueError(f"{_KERNEL_VARIABLE} is {chosen!r}; choose one of {', '.join(names)}")
    return chosen


def make_encoder(weights: Weights, kernel: str, is_rough: bool = False) -> Encoder:
    check_finite(weights.encoder)
    shape = weights.shape
    settings = shape.encoder_heads, shape.activation, shape.epsilon
    return make_bert(weights.encoder, *settings, kernel, is_rough)


def make_bert(
    arrays: Arrays, heads: int, activation: str, epsilon: float, kernel: str, is_rough: bool
) -> Encoder:
    """A rough one rounds its matrices' inputs to bytes, which is quicker."""
    if kernel == NUMPY:
        from .fallback import encoder

        return encoder.Encoder(arrays, heads, activation, epsilon, is_rough)
    return core().Encoder(kernel, arrays, heads, activation, epsilon, is_rough)


def make_coder(weights: Weights, end_symbol: int, kernel: str) -> Coder:
    check_finite(weights.decoder)
    shape = weights.shape
    arguments = (weights.decoder, shape.decoder_heads, shape.common, shape.block_size, end_symbol)
    if kernel == NUMPY:
        from .fallback import coder

        return coder.Coder(*arguments)
    return core().Coder(kernel, *arguments)
