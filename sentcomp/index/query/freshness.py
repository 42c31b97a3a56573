"""The files that are new or have changed since they were indexed. Nothing here writes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...runtime.terminal import progress
from ..folders.survey import Item, survey
from ..store.entries import Origin, Stored, blocks_of, digest_of
from ..store.index_file import IndexFile

if TYPE_CHECKING:
    from ..folders.reading import Part

_BYTES_PER_SECOND = 30e6  # of plain text that is read and looked through, roughly
_MOST_BYTES_COMPARED = 2**22  # a few milliseconds of hashing


class Changed(NamedTuple):
    origin: Origin  # as it would be stored
    old: Origin | None
    parts: list[Part]  # none if it can no longer be read


class Changes(NamedTuple):
    """Each is known by the location of what the index has, or would have, for it."""

    files: dict[str, Changed]
    touched: dict[str, Origin]  # they have the bytes that are stored, but another time or name
    unread: int = 0  # for lack of time; they are among the `files`, with no parts


class Fresh(NamedTuple):
    """A document of a changed file, in passages that join to give its text."""

    origin: Origin
    part: Part
    passages: list[Stored]
    terms: Sequence[np.ndarray] = ()  # for each passage, if it is to be ranked


def changed_files(file: IndexFile, items: Sequence[Item], seconds: float = math.inf) -> Changes:
    """Read what a survey has found, the smallest first, for at most about so long."""
    deadline, changes, unread = time.monotonic() + seconds, Changes({}, {}), 0
    if not items:
        return changes
    with file.reading() as snapshot:
        by_digest = {x.digest: x for x in snapshot.origins.values() if x.base and not x.gone}
    ordered = sorted(items, key=lambda item: item.origin.size or 0)
    for item in progress("Reading changes", len(items), "files", ordered, leave=False):
        changed = Changed(item.origin, item.old, [])
        if time.monotonic() + (item.origin.size or 0) / _BYTES_PER_SECOND > deadline:
            unread += 1
        else:
            try:
                changed = _read(item, by_digest, changes.touched)
            except OSError:
                continue  # it is out of reach, like a file that is missing
            except ValueError:
                pass  # it is no longer text
        if changed.origin.number and changed.old:
            changes.touched[changed.old.location or ""] = changed.origin
        else:
            changes.files[item.origin.location or ""] = changed
    return changes._replace(unread=unread)


def _read(item: Item, by_digest: dict[str | None, Origin], taken: dict[str, Origin]) -> Changed:
    """If the index has these bytes for it, the result has that origin, brought up to date."""
    from ..folders.reading import read  # most searches have no need of the readers

    new = item.origin
    with read(item.path, new, item.old, item.is_named) as content:
        same = item.old if item.old and not item.old.gone else by_digest.get(content.origin.digest)
        if same and same.digest == content.origin.digest and not same.is_partial:
            location = same.location or ""
            has_moved = location not in taken and not Path(location).exists()
            if same is item.old or (has_moved and Path(location).suffix == item.path.suffix):
                now = same._replace(name=new.name, base=new.base, modified=new.modified)
                return Changed(now if same is item.old else now._replace(id=None), same, [])
        return Changed(content.origin._replace(number=0), item.old, list(content.parts()))


def look(file: IndexFile, wanted: Callable[[Item], bool], seconds: float = math.inf) -> Changes:
    """`changed_files` for those in the index's sources that are `wanted`."""
    return changed_files(file, list(filter(wanted, survey(file))), seconds)


def outdated(origins: Iterable[Origin], keep_missing: bool) -> dict[str, str]:
    """By name, what has become of each of these files that differs from what was searched."""
    fates = {}
    for origin in origins:
        if not origin.location:
            continue
        path = Path(origin.location)
        try:
            if origin.digest and not looks_unchanged(path, origin) and _differs(path, origin):
                fates[origin.name] = "has changed"
        except FileNotFoundError:
            # An index may have been taken far from its files, or be meant to replace them.
            if path.parent.is_dir() and not keep_missing:
                fates[origin.name] = "has been moved or deleted"
        except OSError:
            continue  # it is out of reach, so there is nothing to say
    return fates


def changed_unseen(origins: Iterable[Origin]) -> list[Item]:
    """Those of these small files that have other bytes, though their size and time are the same."""
    items = []
    for origin in origins:
        if origin.location and origin.digest and 0 < (origin.size or 0) <= _MOST_BYTES_COMPARED:
            path = Path(origin.location)
            with suppress(OSError):
                if origin.number > 0 and looks_unchanged(path, origin) and _differs(path, origin):
                    items.append(Item(path, origin._replace(number=0), origin, is_named=False))
    return items


def looks_unchanged(path: Path, origin: Origin) -> bool:
    status = path.stat()
    return (status.st_size, status.st_mtime_ns) == (origin.size, origin.modified)


def _differs(path: Path, origin: Origin) -> bool:
    return path.stat().st_size != origin.size or digest_of(blocks_of(path)) != origin.digest
