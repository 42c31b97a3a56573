"""Running a grid's unfinished cells, and keeping its table current."""

import contextlib

from ...hub.export import RESULTS
from ...runtime.hardware import core_count
from ...runtime.output import JsonObject, atomic_write, is_vacant, write_json
from ...runtime.provenance import provenance
from ...runtime.terminal import logger
from ..run.arguments import training_arguments
from ..run.data import data_digests
from ..run.folder import check_owner, identity
from ..run.recipe import Settings
from .data import shared_dataset
from .grid import CELLS, Cell, Grid
from .summary import summarise
from .tables import format_sweep
from .workers import outcomes


def _claim(grid: Grid) -> None:
    folder = grid.folder
    if not (folder / CELLS).is_dir() and not is_vacant(folder):
        raise FileExistsError(f"{folder} is not a sweep's folder; choose another --output_dir")
    (folder / CELLS).mkdir(parents=True, exist_ok=True)


def sweep(grid: Grid, cells: list[Cell], jobs: int, gpus: list[str], command: str) -> JsonObject:
    """Run those of `cells` that are not finished, and return the whole grid's results so far."""
    _claim(grid)
    dataset = shared_dataset(grid, grid.folder)
    shared: Settings = {"data": str(dataset.folder)}
    if jobs > 1:
        threads = grid.settings.get("threads", max(1, core_count() // jobs))
        shared |= {"threads": threads, "disable_tqdm": True}
    fingerprints = {"data": data_digests(dataset)}
    for cell in grid.cells:  # a cell that has changed since it ran must not pass as finished
        recipe = cell.recipe(**shared)
        check_owner(cell.folder, identity(recipe, training_arguments(recipe), fingerprints))
    unfinished = [cell for cell in cells if not (cell.folder / RESULTS).exists()]
    if len(unfinished) < len(cells):
        logger.info(f"skipping {len(cells) - len(unfinished)} finished cell(s)")
    errors: dict[int, str] = {}
    origin = provenance(command)  # each cell has a seed of its own

    def save() -> JsonObject:
        results = origin | summarise(grid, dataset, errors)
        write_json(grid.folder / "sweep.json", results)
        with atomic_write(grid.folder / "table.txt", overwrite=True) as draft:
            draft.write_text(format_sweep(results) + "\n", "utf-8")
        return results

    with contextlib.closing(outcomes(unfinished, shared, jobs, gpus)) as ended:
        for cell, error in ended:
            if error:
                errors[cell.index] = error
                logger.warning(f"cell {cell.index} ({cell.name}) failed: {error}")
            save()
    return save()
