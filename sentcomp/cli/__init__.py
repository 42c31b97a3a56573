"""The command line: parse, call, print. Each file holds a group of commands.

So that `--help` answers at once, a command imports what is slow only when it runs.

A command is a function in its group's file, whose `add_commands` declares its flags. It writes
inside `runtime.output.as_private_as`. A new group also goes in `program._COMMAND_GROUPS`.
"""

from .program import main

__all__ = ["main"]
