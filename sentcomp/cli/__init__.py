"""The command line: parse, call, print. Each file holds a group of commands.

So that `--help` answers at once, a command imports what is slow only when it runs.
"""

from .program import main

__all__ = ["main"]
