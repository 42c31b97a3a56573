"""The first half of `sentcomp index`: following what has moved, and listing what must be read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...runtime.terminal import describe_error, logger, progress
from ...sources.finding import LocalSource, Source
from ..store.entries import Origin
from ..store.index_file import IndexFile
from .ignoring import leave_out_ignored
from .naming import Names
from .reading import Settings, pipe_name
from .renames import Moves
from .walk import Argument, OnDisk, look_at, reads_as_document

_MOST_SKIPS_SHOWN = 10


class Item(NamedTuple):
    """A source that may have to be read."""

    origin: Origin
    old: Origin | None
    source: Source | Path  # a document, or a file that was found in a folder, is not yet opened
    is_named: bool  # so that a fault in it ends the run
    is_current: bool = False  # its bytes are stored, but it is to be read in another way


def skip(
    counts: Counter[str], error: Exception, is_named: bool = False, is_notable: bool = False
) -> None:
    """Pass over an unreadable file, and leave any earlier version of it as it is.

    A folder may have thousands of pictures, so only the first few are named, and any notable one.
    """
    if is_named:
        raise error
    counts["skipped"] += 1
    if is_notable or counts["skipped"] <= _MOST_SKIPS_SHOWN:
        logger.warning(f"skipped {describe_error(error)}")


class Planner:
    """It counts the files that are `ignored`, `moved`, `unchanged` or `skipped`."""

    def __init__(self, file: IndexFile, settings: Settings, counts: Counter[str]) -> None:
        self._file, self._settings, self._counts = file, settings, counts

    def plan(self, arguments: Sequence[Argument]) -> list[Item]:
        """Save the choices, the moves and the new times. Returns what is new or has changed."""
        choices = self._settings.choices_after(self._file.choices())
        for argument in arguments:
            leave_out_ignored(argument, choices)
        roots = self._look(arguments)
        ignored = {location for argument in arguments for location in argument.ignored}
        wanted = {file.location for files in roots.values() for file in files}
        self._counts["ignored"] = len(ignored - wanted)
        with self._file.changing() as change:
            change.state.remember(choices)
            moves = Moves(change, self._file.path, roots)
            moves.follow()
            self._counts["moved"] = moves.count
            items = []
            for item in self._items(arguments, roots):
                current = self._if_unchanged(item)
                if current and current != item.old:
                    change.put_origin(current, None if current.original else [])
                if current and current.is_document == item.origin.is_document:
                    self._counts["unchanged"] += 1
                else:
                    items.append(item._replace(is_current=bool(current)))
        return items

    def _look(self, arguments: Sequence[Argument]) -> dict[str, list[OnDisk]]:
        """The files of each argument that is on disk, by its location."""
        roots: dict[str, list[OnDisk]] = {}
        seen: set[str] = set()  # arguments may overlap
        total = sum(len(argument.paths) for argument in arguments)
        with progress("Comparing", total, "files", leave=False) as bar:
            for argument in arguments:
                for error in argument.unreadable:
                    skip(self._counts, error)
                for path in argument.paths:
                    bar.update()
                    files = roots.setdefault(argument.location or "", [])
                    if (location := argument.location_of(path)) not in seen:
                        seen.add(location)
                        try:
                            files.append(look_at(path, location))
                        except OSError as error:
                            skip(self._counts, error, is_named=argument.source is not None)
        return roots

    def _items(
        self, arguments: Sequence[Argument], roots: dict[str, list[OnDisk]]
    ) -> Iterator[Item]:
        catalog, flags = self._file.whole_catalog(), self._settings.flags()
        by_name = {name: catalog.origins[number] for name, number in catalog.by_name.items()}
        by_location = {origin.location: origin for origin in by_name.values()}
        names, waiting = Names(self._file.path, catalog.origins.values()), dict(roots)
        for argument in arguments:
            source = argument.source
            if argument.location:
                root_base = names.base_for(argument.location)
                for file in waiting.pop(argument.location, ()):
                    old = by_location.get(file.location)
                    name, base = (
                        (old.name, old.base) if old else names.choose(file.location, root_base)
                    )
                    described = file.digest, file.size, file.mode, file.modified
                    origin = Origin(name, base, *described, flags=flags)
                    if file.size and reads_as_document(file.path, self._settings.options):
                        origin = origin._replace(is_document=True)
                    # One bad document among several that are named does not stop the others.
                    is_named = bool(source) or (len(arguments) == 1 and not argument.is_folder)
                    yield Item(origin, old or by_name.get(name), source or file.path, is_named)
            elif isinstance(source, LocalSource):
                name, file = pipe_name(source, self._settings), look_at(source.file.content, "")
                origin = Origin(name, None, file.digest, file.size, flags=flags)
                yield Item(origin, by_name.get(name), source, is_named=True)
            elif source:
                origin = Origin(source.name, flags=flags)
                yield Item(origin, by_name.get(source.name), source, is_named=True)

    def _if_unchanged(self, item: Item) -> Origin | None:
        """The stored origin with its mode and time brought up to date, if it needs nothing else."""
        old, new, settings = item.old, item.origin, self._settings
        if not old or old.is_partial or not new.digest or not settings.reads_as_before(old):
            return None
        if (old.location, old.digest) != (new.location, new.digest):
            return None
        old = old._replace(mode=new.mode, modified=new.modified, is_missing=False)
        if old.is_markup:  # only its original gives its text
            return old if old.original else None
        if old.encoding and not old.gzipped:
            return old
        if not settings.originals:
            return old._replace(original=None)
        return old if old.original else None
