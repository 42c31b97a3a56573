"""A grid file and its cells. Every cell's settings are checked before any runs."""

import dataclasses
import itertools
import re
from pathlib import Path

from ...sources.options import SplitOptions
from ..kinds import vector_recipe
from ..run.arguments import training_arguments
from ..run.catalog import GRIDS
from ..run.job import base_model
from ..run.recipe import Recipe, Settings, overlay, read_settings
from ..vectors.config import checked_config

CELLS = "cells"
_SECTIONS = ("settings", "shrink", "grid", "cells")
_SHRINK_KEYS = ("max_tokens", "vocab_size")
_FOR_ONE_RUN = ("push_to_hub", "resume_from_checkpoint")
_FOR_ALL_CELLS = ("data", "output_dir", *(x.name for x in dataclasses.fields(SplitOptions)))


@dataclasses.dataclass(frozen=True)
class Cell:
    index: int
    name: str
    changes: Settings  # how it differs from the grid's settings
    flags: Settings  # all that `vector_recipe` needs

    @property
    def folder(self) -> Path:
        return Path(self.flags["output_dir"])

    def recipe(self, **more: object) -> Recipe:
        return vector_recipe(self.flags | more)


@dataclasses.dataclass(frozen=True)
class Grid:
    folder: Path
    settings: Settings
    shrink: dict[str, int]
    axes: dict[str, list[object]]
    cells: list[Cell]  # every combination of the axes, then the named cells

    def choose(self, index: int | None) -> list[Cell]:
        if index is not None and not 0 <= index < len(self.cells):
            raise ValueError(f"--cell is {index}; this grid has 0 to {len(self.cells) - 1}")
        return self.cells if index is None else [self.cells[index]]


def _sections(name: str) -> dict[str, Settings]:
    content = read_settings(name, "grid", GRIDS)
    for key, section in content.items():
        if key not in _SECTIONS:
            raise ValueError(f"{name}: unknown key {key!r}; a grid has {', '.join(_SECTIONS)}")
        if not isinstance(section, dict | None):
            raise ValueError(f"{name}: {key} must hold `key: value` lines")
    sections = {key: content.get(key) or {} for key in _SECTIONS}
    for key, values in sections["grid"].items():
        if not isinstance(values, list) or not values:
            raise ValueError(f"{name}: grid needs a list of values for {key}, such as [1, 2]")
    for key, changes in sections["cells"].items():
        if not isinstance(changes, dict | None):
            raise ValueError(f"{name}: cell {key!r} must hold settings, such as {{seed: 1}}")
    shrink = sections["shrink"]
    positive = all(type(value) is int and value > 0 for value in shrink.values())
    if shrink and not (positive and set(shrink) == set(_SHRINK_KEYS)):
        raise ValueError(f"{name}: shrink takes {' and '.join(_SHRINK_KEYS)}, whole and above 0")
    return sections


def _check(cell: Cell, earlier: list[Cell]) -> None:
    for key in _FOR_ALL_CELLS:
        if key in cell.changes:
            raise ValueError(f"{key} cannot differ between cells; move it to settings")
    if any(cell.folder == other.folder for other in earlier):
        raise ValueError("is listed twice, or its name is too like another's")
    recipe = cell.recipe()
    for key in _FOR_ONE_RUN:
        if recipe.training.get(key):
            raise ValueError(f"{key} is for a single run; leave it out")
    checked_config(recipe, base_model(recipe.run))
    training_arguments(recipe)


def load_grid(name: str, flags: Settings) -> Grid:
    """Read a grid, and check the settings of every cell.

    A cell's own settings override flags, which override the grid's, and those the recipe's.

    Args:
        name: a bundled grid's name, or a YAML file.
        flags: from `parse_flags`, for every cell.

    Raises:
        ValueError: the grid is malformed, or a cell could not run. The message names the cell.
    """
    sections = _sections(name)
    axes, settings = sections["grid"], overlay(sections["settings"], flags)
    for key in flags.keys() & axes.keys():
        raise ValueError(f"{name} varies {key}, so a flag cannot set it; choose one with --cell")
    folder = Path(str(settings.pop("output_dir", f"runs/sweep-{Path(name).stem}")))
    named = []
    for values in itertools.product(*axes.values()) if axes else ():
        changes = dict(zip(axes, values, strict=True))
        named.append((" ".join(f"{key}={value}" for key, value in changes.items()), changes))
    named += [(str(key), changes or {}) for key, changes in sections["cells"].items()]
    if not named:
        raise ValueError(f"{name}: has no cells; add a `grid:` of values, or named `cells:`")
    cells: list[Cell] = []
    for index, (label, changes) in enumerate(named):
        place = folder / CELLS / (re.sub(r"[^\w=.+-]+", "-", label.lower()).strip("-.") or "cell")
        cell = Cell(index, label, changes, overlay(settings, changes) | {"output_dir": str(place)})
        try:
            _check(cell, cells)
        except ValueError as error:
            raise ValueError(f"{name}, cell {index} ({label}): {error}") from error
        cells.append(cell)
    return Grid(folder, settings, sections["shrink"], axes, cells)
