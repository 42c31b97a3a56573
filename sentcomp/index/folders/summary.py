"""`Updated`: what a run of `Index.update` has done."""

from dataclasses import dataclass, field
from typing import Literal

Action = Literal["add", "update", "move", "hide", "erase"]


@dataclass
class Updated:
    """What `Index.update` did, or in a dry run what it would do.

    Attributes:
        written: how many documents were stored.
        removed: how many can no longer be found.
        unchanged, skipped, moved, ignored: how many files were. An ignored folder counts as one.
        bytes_read: the size of the files that were stored.
        actions: what was done to each file, with its name.
    """

    written: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: int = 0
    moved: int = 0
    ignored: int = 0
    bytes_read: int = 0
    actions: list[tuple[Action, str]] = field(default_factory=list, repr=False)
