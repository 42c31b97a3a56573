"""The designs that a config can name, and how one from a user's file travels with a checkpoint."""

import ast
import inspect
import symtable
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from transformers.dynamic_module_utils import (
    get_class_from_dynamic_module,
    get_relative_import_files,
)

from .configuration import SentCompConfig
from .modeling_causal import CausalAutoencoder
from .modeling_design import Design
from .modeling_packed import PackedAutoencoder
from .modeling_paper import PaperAutoencoder
from .modeling_pooled import PooledAutoencoder

OwnDesign = TypeVar("OwnDesign", bound=type[Design])

_BUILT_IN: dict[str, type[Design]] = {
    "paper": PaperAutoencoder,
    "pooled": PooledAutoencoder,
    "packed": PackedAutoencoder,
    "causal": CausalAutoencoder,
}
_REGISTERED: dict[str, type[Design]] = {}
SAVED_MODULE = "custom_design"  # a fixed name, because a script's own may not be importable
_AUTO_MAP_KEY = "SentCompDesign"


def register_design(name: str) -> Callable[[OwnDesign], OwnDesign]:
    """A class decorator, after which `SentCompConfig(design=name)` builds that class.

    The class's file is saved with every checkpoint, and `trust_remote_code=True` runs it again on
    loading. From a script that is run directly, only the class and what it uses are saved, so that
    loading does not train again.

    Args:
        name: for the design. Registering a name again replaces the earlier class.

    Raises:
        TypeError: `name` is not a string, or the class is not a design.
        ValueError: a built-in design has that name.
    """
    if not isinstance(name, str):
        raise TypeError('register_design takes a name, as in @register_design("mine")')
    if name in _BUILT_IN:
        raise ValueError(f"{name!r} is a built-in design; choose another name")

    def register(design: OwnDesign) -> OwnDesign:
        if not (isinstance(design, type) and issubclass(design, Design)):
            raise TypeError(f"{design!r} is not a design; subclass sentcomp.PaperAutoencoder")
        design.source_files = _source_files(design)  # now, for they may be edited during a run
        _REGISTERED[name] = design
        return design

    return register


def design_for(config: SentCompConfig) -> type[Design]:
    """The config's design. Raises `ValueError` if it is unknown, or would ignore a setting."""
    name, known = config.design_name, _BUILT_IN | _REGISTERED
    if name not in known:
        raise ValueError(
            f"design is {name!r}; choose one of {', '.join(known)}, or import the file that "
            "registers it"
        )
    design = known[name]
    is_plain = issubclass(design, PaperAutoencoder) and not issubclass(design, PooledAutoencoder)
    if is_plain and (changed := config.departures_from_paper):
        raise ValueError(
            f"design {name!r} is built on the paper's model, which has no {changed[0]}; "
            "leave that out, or start from the recipe `paper`"
        )
    return design


def save_design(design: Design, folder: Path) -> None:
    """Write a user's design into a checkpoint's folder, and name it in the config."""
    config, files = design.config, design.source_files
    config.auto_map = dict(getattr(config, "auto_map", None) or {})
    config.auto_map.pop(_AUTO_MAP_KEY, None)
    if files:
        config.auto_map[_AUTO_MAP_KEY] = f"{SAVED_MODULE}.{type(design).__name__}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, source in files.items():
            (folder / name).write_bytes(source)
    elif config.design_name not in _BUILT_IN:
        warnings.warn(
            f"the code of design {config.design_name!r} is not saved, because its class is not at "
            "the top level of a file; register it again before you load this checkpoint",
            stacklevel=2,
        )


def load_design(
    config: SentCompConfig, location: object, is_trusted: bool, **hub_options: object
) -> None:
    """Register the design that was saved at `location`, if there is one and it may be run."""
    reference = (getattr(config, "auto_map", None) or {}).get(_AUTO_MAP_KEY)
    name = config.design_name
    if reference and is_trusted:
        _REGISTERED[name] = get_class_from_dynamic_module(reference, location, **hub_options)
    elif reference and name not in _BUILT_IN | _REGISTERED:
        raise ValueError(
            f"{location} has a design of its own, {name!r}; read its {SAVED_MODULE}.py, and pass "
            "trust_remote_code=True to run that"
        )


def _source_files(design: type[Design]) -> dict[str, bytes]:
    """What defines the class, by file name. A notebook's class or a function's has nothing."""
    path = Path(getattr(inspect.getmodule(design), "__file__", None) or "")
    if design.__qualname__ != design.__name__ or not path.is_file():
        return {}
    source = path.read_bytes()
    if design.__module__ == "__main__":
        return {f"{SAVED_MODULE}.py": _definitions(source, design.__name__).encode()}
    siblings = map(Path, get_relative_import_files(path))
    return {f"{SAVED_MODULE}.py": source} | {x.name: x.read_bytes() for x in siblings}


def _definitions(script: bytes, name: str) -> str:
    """The script's statements that define `name`, and those that define what they use."""
    statements = [ast.unparse(node) for node in ast.parse(script).body]
    scopes = [symtable.symtable(statement, "script", "exec") for statement in statements]
    kept: set[int] = set()
    wanted = {name, "annotations"}  # as `from __future__` imports it
    while added := {n for n, scope in enumerate(scopes) if _bound(scope) & wanted} - kept:
        kept |= added
        wanted = wanted.union(*(_globals_used(scopes[n]) for n in added))
    return "\n\n".join(statements[n] for n in sorted(kept)) + "\n"


def _bound(scope: symtable.SymbolTable) -> set[str]:
    return {x.get_name() for x in scope.get_symbols() if x.is_assigned() or x.is_imported()}


def _globals_used(scope: symtable.SymbolTable) -> set[str]:
    own = {x.get_name() for x in scope.get_symbols() if x.is_global() and x.is_referenced()}
    return own.union(*map(_globals_used, scope.get_children()))
