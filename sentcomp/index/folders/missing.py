"""Files that have left their folders or are now ignored: naming, setting aside and pruning them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...runtime.terminal import logger
from ..store.catalog import Catalog
from ..store.entries import Origin
from ..store.index_file import IndexFile
from .naming import with_parents
from .walk import Argument


def _under(catalog: Catalog, arguments: Sequence[Argument]) -> Iterator[Origin]:
    roots = {argument.location for argument in arguments}
    for origin in list(catalog.origins.values()):
        if origin.location and not roots.isdisjoint(with_parents(origin.location)):
            yield origin


class _Disk:
    """What the walk saw, and what it could not see."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self._seen = {each.location_of(path) for each in arguments for path in each.paths}
        self._unreadable = {
            each.location_of(error.filename) for each in arguments for error in each.unreadable
        }
        self.ignored = {location for each in arguments for location in each.ignored} - self._seen
        self.broken_links: set[str] = set()

    def lacks(self, location: str) -> bool:
        """Whether the file is surely not there, rather than out of reach for now."""
        if location in self._seen or not self._unreadable.isdisjoint(with_parents(location)):
            return False
        for folder in with_parents(str(Path(location).parent)):
            if os.path.islink(folder) and not os.path.exists(folder):  # noqa: PTH110, PTH114
                self.broken_links.add(folder)
                return False
        # One that the walk passed over may be hidden, and have been named on its own.
        is_file = os.path.isfile(location) and not os.path.islink(location)  # noqa: PTH113, PTH114
        return not is_file


class Missing(NamedTuple):
    names: list[str]  # of the files that are newly missing, or are erased
    ignored: set[str]  # those of them that are still on disk
    documents: int  # how many can no longer be found
    broken_links: list[str]
    is_pruned: bool
    stays_searchable: bool

    def report(self, replaced: list[str]) -> None:
        """`replaced` are the files that have just been set aside, as others have their names."""
        for link in self.broken_links:
            logger.warning(f"{link}: leads nowhere for now, so its files stay as they were")
        for name in [] if self.is_pruned else replaced:
            logger.warning(
                f"{name}: is empty or is another file now; `extract --gone` has the old one"
            )
        for name in self.names:
            fate = "ignored" if name in self.ignored else "gone"
            if self.is_pruned:
                logger.info(f"{name}: was {fate}, and is now erased")
            elif self.stays_searchable and name not in self.ignored:
                logger.info(f"{name}: is missing, and stays searchable")
            else:
                logger.warning(
                    f"{name}: is {fate}; `extract --gone` restores it, and --prune erases it"
                )


def settle_missing(file: IndexFile, arguments: Sequence[Argument], prune: bool) -> Missing:
    """Set aside or erase the files under these arguments that are missing or ignored."""
    disk, names, ignored = _Disk(arguments), [], set()
    with file.changing() as change:
        catalog, keep = change.catalog, change.state.keep_missing
        before, origins = len(catalog.by_id), list(_under(catalog, arguments))
        for origin in reversed(origins):  # the newest of a name comes first
            was_gone, is_absent = origin.number in catalog.gone, disk.lacks(origin.location or "")
            if origin.location in disk.ignored:
                ignored.add(origin.name)
            elif not was_gone and not is_absent:
                continue
            if prune or not catalog.holds_anything(origin):
                names += [origin.name] * prune
                change.erase_origin(origin)
                continue
            is_gone = not (keep and is_absent and catalog.can_show(origin))
            if not origin.is_missing or is_gone != was_gone:
                names += [] if was_gone else [origin.name]
                change.put_origin(origin._replace(is_missing=True), is_gone=is_gone)
        removed = max(before - len(catalog.by_id), 0)
    return Missing(names[::-1], ignored, removed, sorted(disk.broken_links), prune, keep)
