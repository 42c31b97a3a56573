"""Imports of what only some users install."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}; in a clone of sentcomp, run: pip install '.[{extra}]'"
        ) from error
