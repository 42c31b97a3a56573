"""`sentcomp index --watch`: running an update whenever a source changes."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ...runtime.terminal import describe_error, logger
from .summary import Updated, without_repeated_warnings

_TICK_MILLISECONDS = 1000
_IDLE_SECONDS = 10  # with no change, before the slow work is done
_SHRINKING_SECONDS = 10  # at a time, so that a change need not wait for the whole pass
_LONGEST_SILENCE = 60  # seconds; a network share tells of no changes, so it is looked at anyway


def _identities(sources: Sequence[str]) -> dict[str, tuple[int, int]]:
    """A watch ends when its file or folder is replaced, as an editor does to save it."""
    identities = {}
    for source in sources:
        try:
            status = Path(source).stat()
        except OSError:
            continue
        identities[source] = status.st_dev, status.st_ino
    return identities


def _ticks(sources: Sequence[str], index_path: Path) -> Iterator[bool]:
    """About every second, whether anything may have changed."""
    import watchfiles

    own = str(index_path.resolve())

    def matters(path: str) -> bool:
        inside = (path.removeprefix(source) for source in sources if path.startswith(source))
        is_hidden = all(f"{os.sep}." in rest for rest in inside)
        return not path.startswith(own) and (not is_hidden or path.endswith(".gitignore"))

    while True:
        while not (watched := _identities(sources)):
            time.sleep(_TICK_MILLISECONDS / 1000)
        batches = watchfiles.watch(
            *watched,
            watch_filter=None,  # with one, a busy file that does not matter would stop the ticks
            rust_timeout=_TICK_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        for number, changes in enumerate(batches):
            # The first covers what came before the watch.
            yield not number or any(matters(path) for _, path in changes)
            if _identities(sources) != watched:
                break


def watch(
    sources: Sequence[str],
    index_path: Path,
    update: Callable[[], Updated],
    shrink_for: Callable[[float], bool] | None,
) -> None:
    """Until interrupted, call `update` after each change, and shrink once changes have ceased.

    If either fails, that is a warning, and the watch goes on. No warning is given twice.
    """
    sources = list(filter(os.path.isabs, sources))  # the others are datasets
    if not sources:
        raise ValueError(f"{index_path} has no file or folder to watch")
    looked_at = time.monotonic()
    changed_at: float | None = looked_at  # `None` once it is finished
    logger.info(f"watching {', '.join(sources)}; Ctrl-C stops it")
    with without_repeated_warnings():
        for may_have_changed in _ticks(sources, index_path):
            now = time.monotonic()
            try:
                if may_have_changed or now - looked_at > _LONGEST_SILENCE:
                    looked_at = now
                    for action, name in update().actions:
                        logger.info(f"{action} {name}")
                        changed_at = time.monotonic()
                if changed_at is not None and time.monotonic() - changed_at > _IDLE_SECONDS:
                    idle_since, changed_at = changed_at, None  # a failure waits for a change
                    if shrink_for and shrink_for(_SHRINKING_SECONDS):
                        changed_at = idle_since
            except (OSError, ValueError) as error:
                logger.warning(f"{describe_error(error)}; still watching")
