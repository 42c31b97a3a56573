"""What reaches a terminal: progress, warnings, and users' text made safe to print."""

import errno
import io
import logging
import os
import re
import sys
import time
from collections.abc import Sequence

from tqdm import tqdm

logger = logging.getLogger("sentcomp")

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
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


def one_line(error: BaseException | str, limit: int = 400) -> str:
    """All that the error says, for libraries that put the reason on a later line."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[:limit] + "…"


def use_utf_8_when_piped() -> None:
    """Windows gives a pipe its local code page, which cannot hold all of a user's text."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        cure = "; make room, and run the command again" if error.errno in _NO_ROOM else ""
        return f"{error.filename}: {error.strerror}{cure}"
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


class _Bar(tqdm):
    def refresh(self, *arguments: object, **options: object) -> None:
        """A warning redraws every bar, and tqdm never clears one that it thinks is still hidden."""
        if time.time() >= self.start_t + self.delay:
            self.last_print_t = time.time()
            super().refresh(*arguments, **options)


def progress(description: str, total: int | None, unit: str, **options: object) -> tqdm:
    """A bar on standard error that appears only once the work has lasted two seconds."""
    return _Bar(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=2,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        **options,
    )
