"""A second process for anydoc and PDFium, so that a file that crashes one cannot end the run."""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..limits import MAX_READER_BYTES, MAX_READER_SECONDS

_ONE_AT_A_TIME = threading.Lock()
_workers: dict[int, Any] = {}  # by our own process's id, since a fork must not share the pipes


def isolated(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it there. Raises its `ValueError`, or another if the process dies."""
    with _ONE_AT_A_TIME:
        worker = _workers.pop(os.getpid(), None)
        if not worker or worker.poll() is not None:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        try:
            pickle.dump((function, arguments), worker.stdin)
            worker.stdin.flush()
            result = pickle.load(worker.stdout)
        except BaseException as error:
            _stop(worker)
            if not isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                raise
            raise ValueError("is damaged, or past its reader's limit on memory or time") from None
        _workers[os.getpid()] = worker
    if isinstance(result, ValueError):
        raise result
    return result


@atexit.register
def _stop(worker: Any = None) -> None:
    if worker := worker or _workers.get(os.getpid()):
        with suppress(OSError), worker:
            worker.kill()


def serve() -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limit, and ours may be lower
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_READER_BYTES, MAX_READER_BYTES))
    while True:  # until the pipe is closed
        function, arguments = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(MAX_READER_SECONDS, exit=True)
        try:
            result = function(*arguments)
        except ValueError as error:
            result = ValueError(str(error))
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.flush()
