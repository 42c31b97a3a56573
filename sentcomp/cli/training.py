"""The commands that size and train sentence models."""

import dataclasses
import sys
from argparse import Namespace

from ..runtime.output import as_private_as
from ..runtime.provenance import recorded_command
from ..runtime.terminal import table
from ..training.records.options import RecordOptions
from ..training.run.catalog import GRIDS, RECIPES, RECORD_RECIPES, choices_in
from ..training.vectors.options import VectorOptions
from .loading import quiet_transformers
from .parsing import Commands, add_command, add_json, add_options, positive
from .printing import show

_TRAIN_EPILOG = """Every field of SentCompConfig (--hidden_size, --multiplier ...)
and of TrainingArguments (--max_steps, --learning_rate, --push_to_hub ...) is also a flag and a
recipe key. Flags override the recipe. To resume a run, give the same command again."""
_SWEEP_EPILOG = """The flags of `sentcomp train` go after the grid's name, and apply to every cell:
--data above all, and --output_dir (default: runs/sweep- and the grid's name)."""


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands, sizes, "count the paper's models' parameters, beside its own counts"
    )
    add_json(parser)

    parser = add_command(
        commands, train, "train a model, or resume its training", epilog=_TRAIN_EPILOG
    )
    parser.add_argument(
        "--recipe",
        help=f"{choices_in(RECIPES, RECORD_RECIPES)} (default: fast, or finetune with --model)",
    )
    parser.add_argument("--output_dir", metavar="DIR", help="default: runs/ and the recipe's name")
    add_options(parser, VectorOptions, underscores=True)
    shared = {field.name for field in dataclasses.fields(VectorOptions)}
    group = parser.add_argument_group("with --recipe base, or --model sentcomp-base")
    add_options(group, RecordOptions, underscores=True, leave_out=shared)

    parser = add_command(
        commands, sweep, "train a grid of models, or resume it", epilog=_SWEEP_EPILOG
    )
    parser.add_argument("grid", metavar="NAME_OR_FILE", help=choices_in(GRIDS))
    parser.add_argument(
        "--dry-run", action="store_true", help="list the cells and estimate the cost"
    )
    parser.add_argument("--cell", type=int, metavar="N", help="run only cell N, counting from 0")
    parser.add_argument(
        "--jobs",
        type=positive,
        default=1,
        metavar="N",
        help="cells to run at once, sharing cores and GPUs",
    )
    add_json(parser)


def sizes(arguments: Namespace) -> None:
    from ..evaluation.parameters import count_parameters, size_rows

    results = count_parameters()
    show(arguments, results, table(size_rows(results)))


def train(arguments: Namespace) -> None:
    from ..training.kinds import autoencoder_recipe
    from ..training.launch import run_recipe
    from ..training.run.recipe import parse_flags

    quiet_transformers()
    run_recipe(autoencoder_recipe(parse_flags(arguments.flags)), arguments.flags)


def sweep(arguments: Namespace) -> None:
    from ..training.run.recipe import parse_flags
    from ..training.sweeps.gpus import share_out_gpus
    from ..training.sweeps.grid import load_grid

    gpus = share_out_gpus()
    grid = load_grid(arguments.grid, parse_flags(arguments.flags))
    cells = grid.choose(arguments.cell)
    if arguments.dry_run:  # before the slow imports and the timing
        listing = "\n".join(f"{cell.index:>2} {cell.name}" for cell in cells)
        print(f"{listing}\n", file=sys.stderr if arguments.json else sys.stdout, flush=True)
    from ..training.sweeps import estimate, run, tables

    quiet_transformers()
    if arguments.dry_run:
        results = estimate.estimate(grid, cells)
        report = tables.format_estimate(results)
    else:
        command = recorded_command("sentcomp", arguments.argv)
        with as_private_as(grid.cells[0].recipe().run.inputs, grid.folder):
            results = run.sweep(grid, cells, arguments.jobs, gpus, command)
        report = tables.format_sweep(results)
    show(arguments, results, report)
    if failed := [cell for cell in results["cells"] if "error" in cell]:
        raise ValueError(
            f"{len(failed)} cell(s) failed, first {failed[0]['name']}: {failed[0]['error']}"
        )
