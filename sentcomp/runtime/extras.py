"""Imports of what only some users install."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or else say which of our extras installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}; in a clone of sentcomp, run: pip install '.[{extra}]'"
        ) from error
