"""The processes that run a sweep's cells. Each takes one cell after another, until one fails."""

import contextlib
import gc
import io
import multiprocessing
import multiprocessing.connection
import shutil
import sys
from collections.abc import Generator
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, cast

import torch
from transformers.utils.logging import disable_progress_bar

from ...runtime.provenance import recorded_command
from ...runtime.terminal import describe_error, first_line, log_to_standard_error, logger
from ..launch import PROGRAM
from ..run.loop import train
from ..run.recipe import Settings, as_words
from ..vectors.job import VectorJob
from .gpus import use_gpu
from .grid import Cell

if TYPE_CHECKING:
    from multiprocessing.context import ForkServerContext, SpawnContext


def _run_cell(cell: Cell, shared: Settings) -> None:
    command = recorded_command(PROGRAM, as_words(cell.flags | shared))
    with contextlib.redirect_stdout(io.StringIO()):  # the sweep prints its own table
        train(VectorJob, cell.recipe(**shared), command)
    for checkpoint in cell.folder.glob("checkpoint-*"):  # gigabytes each, at the paper's sizes
        shutil.rmtree(checkpoint)
    # Past eight shapes the compiler would give up. Its cache on disk still serves a repeated one.
    torch.compiler.reset()
    gc.collect()


def _serve(pipe: Connection, shared: Settings, gpu: str | None) -> None:
    """Answer each cell with `None`, or with its error. A GPU may be unusable after an error."""
    use_gpu(gpu)
    log_to_standard_error()
    disable_progress_bar()
    try:
        while cell := pipe.recv():
            _run_cell(cell, shared)
            pipe.send(None)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        with contextlib.suppress(BrokenPipeError):  # the sweep itself was killed
            pipe.send(describe_error(error) or first_line(error))


def _context() -> "SpawnContext | ForkServerContext":
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "evaluate", "matplotlib.figure"])
    return context


class _Worker:
    """A process on one GPU or none, and the cell that it was last given."""

    cell: Cell

    def __init__(self, shared: Settings, gpu: str | None) -> None:
        context, self.gpu = _context(), gpu
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, shared, gpu))
        self.process.start()
        far_end.close()  # so that the pipe ends when the process does

    def start(self, cell: Cell) -> None:
        self.cell = cell
        self.pipe.send(cell)

    def error(self) -> str | None:
        """Wait for the cell's end, and say why it failed if it did."""
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return f"its process ended with code {self.process.exitcode}"

    def end(self) -> None:
        """For a worker that has no cell."""
        with contextlib.suppress(ConnectionError):
            self.pipe.send(None)
        self.process.join()


def outcomes(
    cells: list[Cell], shared: Settings, jobs: int, gpus: list[str]
) -> Generator[tuple[Cell, str | None], None, None]:
    """Run the cells, `jobs` at a time. Yields each as it ends, with its error if it had one."""
    waiting = list(cells)
    busy: dict[Connection, _Worker] = {}

    def start_next(worker: _Worker) -> None:
        cell = waiting.pop(0)
        logger.info(f"starting cell {cell.index} ({cell.name}), with {len(waiting)} to come")
        busy[worker.pipe] = worker
        worker.start(cell)

    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                in_use = [worker.gpu for worker in busy.values()]
                start_next(_Worker(shared, min(gpus, key=in_use.count, default=None)))
            for pipe in multiprocessing.connection.wait(list(busy)):
                worker = busy.pop(cast(Connection, pipe))
                cell, error = worker.cell, worker.error()
                if waiting and not error:
                    start_next(worker)
                else:
                    worker.end()
                yield cell, error
    finally:
        for worker in busy.values():
            worker.process.terminate()  # a cell that is training saves a checkpoint first
        for worker in busy.values():
            worker.end()
