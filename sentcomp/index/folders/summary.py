"""What a run of `Index.update` tells: its summary, and each warning once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from ...runtime.terminal import logger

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


@contextmanager
def without_repeated_warnings() -> Iterator[None]:
    given: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        was_given = record.getMessage() in given
        given.add(record.getMessage())
        return not was_given

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
