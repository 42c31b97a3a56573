"""What reaches a terminal: progress, warnings, and users' text made safe to print."""

import errno
import io
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:  # importing it would add a tenth to the time of a search
    from tqdm import tqdm

logger = logging.getLogger("sentcomp")

_QUIET_SECONDS, _SECONDS_BETWEEN_LOG_LINES = 2, 10
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Control codes, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_outermost: dict[int, "Progress"] = {}  # of the bars that are open in each thread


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
        from tqdm import tqdm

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


class Progress:
    """Counts work done, and becomes a bar on standard error if that work lasts.

    A bar that is not to be left on screen shows a step of some job. If the job has a bar of its
    own, the step only keeps that one's clock running.
    """

    def __init__(self, total: int | None, iterable: Iterable[Any], **options: object) -> None:
        self.n, self.total, self._iterable, self._options = 0, total, iterable, options
        self._started, self._thread = time.time(), threading.get_ident()
        self._bar: tqdm | None = None

    def update(self, count: int = 1) -> None:
        self.n += count
        job = _outermost.get(self._thread, self)
        if job is not self and not self._options["leave"]:
            job.update(0)
        elif self._bar is not None:
            self._bar.total = self.total
            self._bar.update(count)
        elif (seconds := time.time() - self._started) >= _QUIET_SECONDS:
            self._show(seconds)

    def _show(self, seconds: float) -> None:
        interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
        if seconds >= interval:
            from tqdm import tqdm

            # Work comes in bursts, so it redraws by the clock alone and gives the mean speed.
            timing = {"mininterval": interval, "miniters": 0, "smoothing": 0, "delay": interval}
            self._bar = tqdm(initial=self.n, total=self.total, **timing, **self._options)
            self._bar.initial, self._bar.start_t = 0, self._started
            self._bar.refresh()  # `delay` kept it from drawing before it knew its start

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        _outermost.setdefault(self._thread, self)
        return self

    def __exit__(self, *_: object) -> None:
        if _outermost.get(self._thread) is self:
            del _outermost[self._thread]
        self.close()

    def __iter__(self) -> Iterator[Any]:
        with self:
            for item in self._iterable:
                yield item
                self.update()


def progress(
    description: str, total: int | None, unit: str, iterable: Iterable[Any] = (), leave: bool = True
) -> Progress:
    """Use it in a `with` and call `update`, or else loop over it to get `iterable`'s items."""
    return Progress(
        total, iterable, desc=description, unit=f" {unit}", unit_scale=True, leave=leave
    )
