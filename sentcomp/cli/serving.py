"""The command that serves an index to AI assistants."""

import signal
from argparse import Namespace
from pathlib import Path

from ..runtime.bundled import RECORD_MODEL
from .loading import required_nearest_index
from .parsing import Commands, add_command, add_model


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        mcp,
        "let an AI assistant search an index, as a read-only MCP server",
        epilog="The assistant starts this command, and talks to it on standard input and output.",
    )
    parser.add_argument(
        "index", type=Path, nargs="?", metavar="FILE", help="default: the nearest index"
    )
    add_model(parser, RECORD_MODEL)


def mcp(arguments: Namespace) -> None:
    from ..integrations.mcp import serve

    # It has nothing to clean up, and an exception would wait for the thread that reads its input.
    previous = {x: signal.signal(x, signal.SIG_DFL) for x in (signal.SIGTERM, signal.SIGINT)}
    try:
        serve(arguments.index or required_nearest_index(), arguments.model)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
