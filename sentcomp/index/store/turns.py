"""Runs that write to an index take turns as wholes, while readers go on.

SQLite's locks last for one transaction, and a run has many. So a run locks a file beside the index.
The system lets go of that lock however the process ends.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...runtime.terminal import logger
from . import database

LOCK_ENDING = "-lock"
_SECONDS_PER_TRY, _QUIET_TRIES = 0.02, 50


def _locked(path: Path) -> int | None:
    """A descriptor that holds the file's lock, or `None` if another does."""
    descriptor, is_ours = os.open(path, os.O_CREAT | os.O_RDWR, database.PRIVATE), False
    try:
        with suppress(BlockingIOError, PermissionError, FileNotFoundError):
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The run before may have deleted this file since we opened it.
            is_ours = os.path.samestat(os.fstat(descriptor), path.stat())
    finally:
        if not is_ours:
            os.close(descriptor)
    return descriptor if is_ours else None


@contextmanager
def turn(index_path: Path, is_patient: bool) -> Iterator[None]:
    """Wait for the run before. Unless `is_patient`, give up after a minute with `TimeoutError`."""
    path, tries = Path(f"{index_path}{LOCK_ENDING}"), 0
    deadline = time.monotonic() + database.WAIT_SECONDS
    while (descriptor := _locked(path)) is None:
        if not is_patient and time.monotonic() > deadline:
            raise database.busy(index_path)
        if (tries := tries + 1) == _QUIET_TRIES:
            logger.info(f"{index_path}: waiting for another run to finish writing")
        time.sleep(_SECONDS_PER_TRY)
    try:
        yield
    finally:
        if sys.platform == "win32":  # which deletes no file that anyone has open
            os.close(descriptor)
            with suppress(OSError):
                path.unlink()
        else:
            path.unlink(missing_ok=True)
            os.close(descriptor)
