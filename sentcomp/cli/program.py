"""The `sentcomp` program: it picks the command, runs it, and turns an error into one line."""

import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..runtime.extras import full_install
from ..runtime.memory import exhausted_memory
from ..runtime.terminal import describe_error, log_to_standard_error, logger, use_utf_8_when_piped
from . import searching
from .parsing import Parser

# The modules beside this one that have commands, in the order of `--help`.
_COMMAND_GROUPS = (
    *("coding", "indexing", "searching", "keeping", "serving"),
    *("data", "training", "scoring", "lm", "sharing"),
)
# Any other error is a fault of ours, and keeps its traceback.
_USERS_MISTAKES = (ValueError, OSError, ModuleNotFoundError, FloatingPointError)


def _parser(groups: Sequence[str] = _COMMAND_GROUPS) -> Parser:
    parser = Parser(prog="sentcomp", description="Turn a sentence into one vector, and back.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for group in groups:
        importlib.import_module(f".{group}", __package__).add_commands(commands)
    return parser


def _interrupt(number: int, _: object) -> NoReturn:
    raise SystemExit(128 + number)  # unlike the default action, this lets drafts be cleaned up


def _start_quickly() -> None:
    """For a process that is ours alone, and has not yet imported NumPy."""
    # By default Python spends a tenth of a search looking for cycles among what it imported.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # or it would look once more on the way out
    # NumPy's BLAS starts a thread for each other core, which would spin for 2^28 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")


def _run(argv: list[str]) -> None:
    # The recipe reads train's flags, because most of them belong to transformers' classes.
    words = 2 if argv[:1] == ["lm"] else 1
    if argv[words - 1 : words] == ["train"] and not {"-h", "--help"} & set(argv):
        arguments, flags = _parser().parse_args(argv[:words]), argv[words:]
    elif argv[:1] == ["sweep"]:
        arguments, flags = _parser().parse_known_args(argv)
    elif argv[:1] == ["search"]:  # it does not wait for the other commands to be imported
        arguments, flags = searching.parse(_parser(["searching"]), argv), []
    else:
        arguments, flags = _parser().parse_args(argv), []
    arguments.argv, arguments.flags = argv, flags
    with full_install():
        arguments.run(arguments)


def _describe(error: Exception, argv: list[str]) -> str | None:
    """The cause and the cure in one line, if the user can mend this error."""
    if memory := exhausted_memory(error):
        trains = "train" in argv[:2] or "sweep" in argv[:1]
        cure = "lower --tokens_per_batch or the model's size" if trains else "give it less at once"
        return f"ran out of {memory}; close other programs, or {cure}"
    return describe_error(error) if isinstance(error, _USERS_MISTAKES) else None


def main(argv: Sequence[str] | None = None) -> None:
    """Run one command.

    Args:
        argv: the words after `sentcomp`. By default, those that this process was started with.

    Raises:
        SystemExit: the command failed, and one line on standard error has said why.
    """
    use_utf_8_when_piped()
    log_to_standard_error()
    if argv is None and sys.argv[1:2] in (["search"], ["index"]):
        _start_quickly()
    argv = list(sys.argv[1:] if argv is None else argv)
    previous = signal.signal(signal.SIGTERM, _interrupt)
    try:
        _run(argv)
        sys.stdout.flush()
        return
    except BrokenPipeError:  # as in `sentcomp split book.txt | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        message, code = "interrupted", 130
    except Exception as error:
        described = _describe(error, argv)
        if described is None or os.environ.get("SENTCOMP_TRACEBACK"):
            raise
        message, code = described, 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    # Out here the traceback is gone, and any progress bar that it held open has had its last say.
    logger.error(message)
    sys.exit(code)
