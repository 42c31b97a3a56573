"""What reaches a terminal: progress, warnings, and users' text made safe to print."""

import logging
import os
import re
import sys
from collections.abc import Sequence

from tqdm import tqdm

logger = logging.getLogger("sentcomp")

# Control codes, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line, with anything that a terminal would obey spelt out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def excerpt(text: str, limit: int = 40) -> str:
    """The start of `text`, quoted for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def first_line(error: BaseException) -> str:
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


class _OneLine(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        tqdm.write(f"sentcomp: {level}{printable(record.getMessage())}", sys.stderr)


def log_to_standard_error() -> None:
    logger.handlers, logger.propagate = [_OneLine()], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows in aligned columns: the first to the left, and the rest to the right."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    lines = []
    for label, *cells in rows:
        aligned = [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        lines.append("  ".join(aligned).rstrip())
    return "\n".join(lines)


def progress(description: str, total: int | None, unit: str, **options: object) -> tqdm:
    """A bar on standard error that appears only once the work has lasted two seconds."""
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=2,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        **options,
    )
