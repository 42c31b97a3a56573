"""`sentcomp index`: bringing an index up to date with its sources.

A run takes its turn, follows what has moved, and stores the words of what is new or has changed.
Only then does it mark what has gone. The later passes come after its turn.
"""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...runtime.terminal import describe_error, logger, progress
from ..store import passes
from ..store.changes import Change
from ..store.coding import Coder
from ..store.database import Damaged, Database
from ..store.entries import (
    Origin,
    Source,
    digest_of_file,
    location_in,
    stamp_of,
    with_parents,
)
from ..store.index_file import IndexFile
from ..store.repair import made_sound
from ..store.state import State
from .apply import Storer
from .arguments import Arguments, Settings, look_at, parse_arguments
from .missing import settle
from .modes import keep_private, mode_of_folder
from .naming import is_valid_name
from .reading import read, read_dataset
from .renames import Renames
from .summary import Updated, without_repeated_warnings
from .survey import Disk, Item, Planner, merged_flags, sources_of

_UNREADABLE = (ValueError, OSError, ModuleNotFoundError)


def update(
    path: Path, opened: Callable[[], IndexFile], coder: Coder, sources: tuple, settings: Settings
) -> Updated:
    """See `Index.update`. The index is `opened` only once the arguments are known to be good."""
    listed = ([each] if isinstance(each, str | bytes | os.PathLike) else each for each in sources)
    names = [os.fsdecode(name) for own in listed for name in own]
    if sources and not names:
        raise ValueError("the list of sources is empty; leave it out to update the remembered ones")
    with ExitStack() as cleanup:
        is_new = str(path) != ":memory:" and not path.exists()
        arguments = parse_arguments(names or ["."] * is_new, settings, is_new, cleanup)
        if is_new:
            look_at(arguments, Disk(path, state := settings.chosen(State("", ""))), state, settings)
        if settings.dry_run:
            copy = IndexFile(Database(path, is_draft=True), coder) if is_new else opened().frozen()
            with copy:
                return _Run(copy, settings).run(arguments, was_damaged=False)
        file = opened()
        with file.taking_turn(is_patient=True), made_sound(file) as was_damaged:
            run = _Run(file, settings)
            run.run(arguments, was_damaged)
    passes.finish(file, settings.stop_after)
    run.raise_any_failure()
    return run.done


class _Run:
    def __init__(self, file: IndexFile, settings: Settings) -> None:
        self._file, self._settings, self._flags = file, settings, settings.flags()
        self._digest_at = functools.cache(lambda location: digest_of_file(Path(location)))
        self._mode_of = functools.cache(mode_of_folder)
        self._failed: set[str] = set()  # locations
        self._fatal: Exception | None = None
        self.done = Updated()

    def run(self, arguments: Arguments, was_damaged: bool) -> Updated:
        file, settings = self._file, self._settings
        with file.reading() as snapshot:
            state, origins = settings.chosen(snapshot.state), list(snapshot.origins.values())
        arguments = arguments or Arguments.remembered(sources_of(state, origins))
        disk = Disk(file.real_path, state)
        reached = look_at(arguments, disk, state, settings)
        self._report(disk)
        with file.changing() as change:
            vars(change.state).update(vars(settings.chosen(change.state)))
            self._remember(change, [x for x in reached if x.kind == "folder"], disk)
            Renames(change, disk, self._digest_at, self.done).follow()
            items = list(self._changed(change, disk))
        items += self._piped(arguments)
        datasets = [source for source in reached if source.kind == "dataset"]
        with without_repeated_warnings():  # a table is gone through more than once
            storer = self._store(items, datasets, arguments)
        spared = storer.set_aside | {x.number for x in origins if self._is_spared(x, was_damaged)}
        with file.changing() as change:
            remembered = {source.location for source in change.state.sources}
            wanted = (x for x in reached if arguments.are_given or x.location in remembered)
            self._remember(change, [x for x in wanted if x.location not in self._failed], disk)
            settle(change, disk, {x.location for x in reached}, settings.prune, spared, self.done)
        if settings.dry_run:
            self.raise_any_failure()
        return self.done

    def raise_any_failure(self) -> None:
        """That of a source that the user named. It does not keep the others from being stored."""
        if self._fatal:
            raise self._fatal

    def _is_spared(self, origin: Origin, was_damaged: bool) -> bool:
        """From this run's pruning: what a repair has just hidden, and what was kept until now."""
        if origin.gone:
            return was_damaged and origin.gone == "damaged"
        return origin.is_missing and self._settings.keep_missing is None

    def _report(self, disk: Disk) -> None:
        for root, listing in disk.listings.items():
            for name in [x for x in listing.left_out if location_in(root, x) in disk.named]:
                del listing.left_out[name]
            listing.warn()
            reasons = list(listing.left_out.values())
            self.done.ignored += reasons.count("ignored")
            self.done.skipped += len(listing.errors) + sum(map(reasons.count, ("media", "private")))

    def _remember(self, change: Change, sources: list[Source], disk: Disk) -> None:
        """With the flags that were given, which also reach the sources inside these."""
        known = {source.location: source for source in change.state.sources}
        failed = [x for x in self._failed if x in disk.files]
        for source in sources:
            around = filter(None, map(known.get, with_parents(source.location)))
            flags = next((each.flags for each in around), {})
            inside = (x for x in failed if source.location in with_parents(x))
            stamps = [stamp_of(x, disk.files[x].st_size, disk.files[x].st_mtime_ns) for x in inside]
            known[source.location] = source._replace(flags=flags, passed_over=stamps)
        roots = {source.location for source in sources}
        change.state.sources = [
            x
            if roots.isdisjoint(with_parents(x.location))
            else x._replace(flags=merged_flags(x.flags, self._flags))
            for x in known.values()
        ]

    def _changed(self, change: Change, disk: Disk) -> Iterator[Item]:
        """The files that must be read. Any other has its modes and time brought up to date."""
        planner = Planner(change.snapshot, disk)
        for location in progress("Comparing", len(disk.files), "files", disk.files, leave=False):
            item = planner.item(location, self._flags)
            new, old = item.origin._replace(folder_modes=self._folder_modes(item.origin)), item.old
            if old and old.size == new.size and old.digest == self._digest_at(location):
                seen = old._replace(mode=new.mode, folder_modes=new.folder_modes)
                old = change.put_origin(
                    seen._replace(modified=new.modified, is_missing=False, is_guess=False)
                )
                if _is_current(old, new):
                    self.done.unchanged += 1
                    continue
            yield item._replace(origin=new, old=old)

    def _folder_modes(self, origin: Origin) -> list[int] | None:
        with suppress(OSError):
            return list(map(self._mode_of, origin.folders)) or None
        return None

    def _piped(self, arguments: Arguments) -> Iterator[Item]:
        for name, path in arguments.pipes.items():
            new = Origin(
                name, size=path.stat().st_size, flags=merged_flags(None, self._flags) or None
            )
            old = self._stored_as(name)
            if old and old.digest == digest_of_file(path) and _is_current(old, new):
                self.done.unchanged += 1
            else:
                yield Item(path, new, old, is_named=True)

    def _stored_as(self, name: str) -> Origin | None:
        with self._file.reading() as snapshot:
            return snapshot.catalog.by_name.get(name)

    def _store(self, items: list[Item], datasets: list[Source], arguments: Arguments) -> Storer:
        due = {item.old.number for item in items if item.old}
        storer = Storer(self._file, self.done, due, self._settings.dry_run)
        if self._file.database.is_shared:
            keep_private(self._file.real_path, [item.origin for item in items])
        with progress("Indexing", sum(item.origin.size or 0 for item in items), "bytes") as bar:
            for path, origin, old, is_named in items:
                with self._skipping(origin, arguments.must_read(origin)):
                    self._check_name(origin)
                    with read(path, origin, old, is_named) as content:
                        for warning in content.warnings:
                            logger.warning(warning)
                        storer.store(content, old)
                if storer.is_full:
                    storer.flush()
                bar.update(origin.size or 0)
            storer.flush()
        for source in datasets:
            origin, old = Origin(source.location), self._stored_as(source.location)
            with self._skipping(origin, arguments.are_given):
                self._check_name(origin)
                flags = merged_flags(old.flags if old else None, self._flags)
                storer.store(read_dataset(source.location, flags), old)
        return storer

    def _check_name(self, origin: Origin) -> None:
        where, holder = origin.location or origin.name, self._stored_as(origin.name)
        if not is_valid_name(origin.name):
            raise ValueError(f"{where}: its name is not valid UTF-8; rename it")
        if holder and holder.location != origin.location:
            raise ValueError(f"{where}: another file already has the id {origin.name}; rename it")

    @contextmanager
    def _skipping(self, origin: Origin, is_fatal: bool) -> Iterator[None]:
        """Pass over a file that cannot be read, and leave any earlier version of it as it is."""
        try:
            yield
        except _UNREADABLE as error:
            if isinstance(error, Damaged) or str(self._file.path) in _blamed(error):
                raise  # the fault is the index's
            self._failed.add(origin.location or origin.name)
            self.done.skipped += 1
            if is_fatal and not self._fatal and not isinstance(error, FileNotFoundError):
                self._fatal = error
            else:
                stays = "; what was stored of it stays" if self._stored_as(origin.name) else ""
                logger.warning(f"skipped {describe_error(error)}{stays}")


def _blamed(error: Exception) -> tuple[object, str]:
    return getattr(error, "filename", None), str(error).partition(": ")[0]


def _is_current(old: Origin, new: Origin) -> bool:
    """For two that have the same bytes."""
    return not (old.is_partial or old.is_outdated or old.has_long_ids) and old.flags == new.flags
