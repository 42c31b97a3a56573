"""Imports of what only some users install."""

import importlib
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

# What `pip install .` has and `pip install ./lite` lacks, by the names that they are imported by.
FULL_INSTALL_ONLY = {
    *("accelerate", "datasets", "evaluate", "filelock", "jinja2", "matplotlib", "nltk"),
    *("onnx_ir", "onnxscript", "pandas", "pyarrow", "safetensors", "torch", "transformers"),
    "xxhash",
}
# The extras that `./lite` offers too.
LIGHT_EXTRAS = {"documents", "langchain", "mcp"}


def _missing(error: ModuleNotFoundError, target: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"this needs {error.name}; in a clone of sentcomp, run: pip install {target}"
    )


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Around imports that one of our extras serves, so that a failure says which."""
    try:
        yield
    except ModuleNotFoundError as error:
        # The extra of the full install would bring torch to someone who chose to do without it.
        light = extra in LIGHT_EXTRAS and importlib.util.find_spec("torch") is None
        raise _missing(error, f"'{'./lite' if light else '.'}[{extra}]'") from error


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or else say which of our extras installs it."""
    with from_extra(extra):
        return importlib.import_module(module)


@contextmanager
def full_install() -> Iterator[None]:
    """Around imports that the light install cannot serve, so that it says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in FULL_INSTALL_ONLY:
            raise
        raise _missing(error, ".") from None
