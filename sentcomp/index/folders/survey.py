"""What is on disk under an index's sources, and how that differs from what is stored.

Every search calls `survey`, so this opens no file and never writes.
"""

import functools
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ...sources.walking import Listing, walk
from ..store.entries import Flags, Origin, Source, location_in, stamp_of, with_parents
from ..store.index_file import IndexFile
from ..store.snapshot import Snapshot
from ..store.state import State
from .naming import Names, name_from

_READ_IF_NAMED = ("hidden", "private", "media")  # reasons for which a folder's file is left out


class Item(NamedTuple):
    """A file that may have to be read."""

    path: Path
    origin: Origin  # as it would be stored, as far as can be told without reading it
    old: Origin | None  # what is stored for it
    is_named: bool  # it is a source, and was not merely found in one


def merged_flags(flags: Flags | None, given: Flags) -> Flags:
    """Less those that are at their defaults."""
    return {name: x for name, x in ((flags or {}) | given).items() if x not in ("", True)}


def _is_own_file(location: str, index_path: str) -> bool:
    """The index, its journal, its lock or a damaged copy."""
    ending = location.removeprefix(index_path).replace(".damaged", "")
    return location.startswith(index_path) and ending in ("", "-journal", "-lock")


class Disk:
    """The files under some sources, as they were at one time."""

    def __init__(self, index_path: Path, state: State) -> None:
        self._index_path, self._state = str(index_path.resolve()), state
        self.files: dict[str, os.stat_result] = {}  # by their locations
        self.named: set[str] = set()
        self.listings: dict[str, Listing] = {}  # by their folders' locations

    def look(self, source: Source, path: str | None = None) -> bool:
        """Add a source's files, and say whether it has any, wanted or not.

        `path` is for messages. Raises `OSError` if the source is out of reach.
        """
        root, path = source.location, path or source.location
        if source.kind == "file":
            status = os.stat(path)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode) and not _is_own_file(root, self._index_path):
                self.files[root] = status
                self.named.add(root)
            return True
        listing = walk(path, exclude=self._state.exclude, gitignore=self._state.gitignore)
        if Path(self._index_path).is_relative_to(root):
            start = name_from(root, self._index_path)
            for names in listing.files, listing.left_out:
                for name in [x for x in names if _is_own_file(x, start)]:
                    del names[name]
        self.listings[root] = listing
        self.files |= {location_in(root, name): x for name, x in listing.files.items()}
        return bool(listing.files or set(listing.left_out.values()) - {"hidden"})

    def why_not_listed(self, location: str) -> str | None:
        """As `Listing.why_not`, for the nearest folder that was walked."""
        root = next(filter(self.listings.__contains__, with_parents(location)), location)
        return self.listings[root].why_not(name_from(root, location)) if root != location else None

    def wants_naming(self, source: Source) -> bool:
        """Whether this source lies in a folder that was walked, but is read only by its name."""
        return self.why_not_listed(source.location) in _READ_IF_NAMED

    def fate_of(self, location: str) -> Literal["missing", "ignored", "out of reach"] | None:
        """What has become of a stored file under the sources, or `None` if it may stay."""
        if location in self.files:
            return None
        reason = self.why_not_listed(location)
        if reason == "unreadable":
            return None
        try:
            is_there = stat.S_ISREG(os.stat(location).st_mode)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return "out of reach" if reason == "outside" else "missing"  # a link leads nowhere
        except OSError:
            return None
        if not is_there:
            return "missing"
        # Without a reason it has come since the walk. A hidden one was named on its own.
        return None if reason in (None, "hidden", "media") else "ignored"


class Planner:
    """It says what each file on disk would be stored as."""

    def __init__(self, snapshot: Snapshot, disk: Disk) -> None:
        self._home, self._origins, self._disk = snapshot.home, snapshot.origins, disk
        self._sources = {source.location: source for source in snapshot.state.sources}
        self.stored = {x.location: x for x in self._origins.values() if not x.gone}

    def item(self, location: str, given: Flags) -> Item:
        """`given` are flags that override the remembered ones."""
        status, old = self._disk.files[location], self.stored.get(location)
        name, base = (old.name, old.base) if old else self.name_for(location)
        flags = (old and old.flags) or {}
        if not old or old.is_missing:  # it was not there when its source's flags were given
            flags = flags | next((source.flags for source in self._sources_of(location)), {})
        origin = Origin(
            name,
            base,
            size=status.st_size,
            mode=status.st_mode & 0o777,  # never set-user-id, which a new owner would get
            modified=status.st_mtime_ns,
            flags=merged_flags(flags, given) or None,
        )
        return Item(Path(location), origin, old, location in self._disk.named)

    def name_for(self, location: str) -> tuple[str, str]:
        """A new file's name and base, by the outermost of its sources."""
        folders = [location, *(source.location for source in self._sources_of(location))]
        return self._names.choose(location, folders[-1])

    @functools.cached_property
    def _names(self) -> Names:
        return Names(self._home, self._origins.values())

    def _sources_of(self, location: str) -> Iterator[Source]:
        """The nearest first."""
        return filter(None, map(self._sources.get, with_parents(location)))


def sources_of(state: State, origins: Iterable[Origin]) -> list[Source]:
    """Those that are remembered, and then each file that lies in none of them.

    An earlier release remembered no sources, and a guess might take in what it was never given.
    """
    roots = {source.location for source in state.sources}
    is_covered = functools.cache(lambda folder: not roots.isdisjoint(with_parents(folder)))
    locations = (x.location for x in origins if not x.gone and not x.is_missing)
    outside = (x for x in locations if x and not is_covered(x.rpartition(os.sep)[0] or os.sep))
    strays = (location for location in outside if location not in roots)
    return [*state.sources, *(Source("file", location, {}, []) for location in strays)]


def survey(file: IndexFile) -> list[Item]:
    """The files that are new, or whose size or time differs. A missing source has none."""
    with file.reading() as snapshot:
        disk = Disk(file.real_path, snapshot.state)
        sources = sources_of(snapshot.state, snapshot.origins.values())
    for source in sources:
        with suppress(OSError):
            if source.kind != "dataset":
                disk.look(source)
    passed_over = {stamp for source in sources for stamp in source.passed_over}
    items = []
    with file.reading() as snapshot:
        planner = Planner(snapshot, disk)
        for location, status in disk.files.items():
            old, stamp = planner.stored.get(location), (status.st_size, status.st_mtime_ns)
            is_changed = not old or (old.size, old.modified) != stamp
            if is_changed and stamp_of(location, *stamp) not in passed_over:
                items.append(planner.item(location, {}))
    return items
