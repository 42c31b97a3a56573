"""Recognising files that have moved, by their content, so that none is doubled or coded again."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..store.changes import Change
from ..store.entries import Origin
from .naming import Names, name_from, with_parents
from .walk import OnDisk

_MOST_TWINS = 8  # of the files with the same bytes, those that may say where a folder was

Roots = Mapping[str, Sequence[OnDisk]]  # the files of each argument, by its location


class Moves:
    """It renames origins within one transaction, and has the `count` of them."""

    def __init__(self, change: Change, index_path: Path, roots: Roots) -> None:
        self._change, self._catalog, self._index_path = change, change.catalog, index_path
        self._roots = roots
        self._on_disk = {file.location: file for files in roots.values() for file in files}
        self.count = 0

    def follow(self) -> None:
        self._follow_the_index()
        self._follow_folders()
        self._follow_files()

    def _follow_the_index(self) -> None:
        """An index that has moved with its files finds them by their names, even if edited."""
        home, under = Names(self._index_path, []).home, self._by_folder()
        bases = {origin.base for origin in self._files().values()} - {home}
        for old_home in sorted(base for base in bases if base and base.is_home):
            for root in self._roots:
                if root in under or not Path(root).is_relative_to(home.path):
                    continue
                old_root = str(Path(old_home.path, name_from(home, root)))
                own = [x._replace(base=home) for x in under.get(old_root, ()) if x.base == old_home]
                is_named_alike = any(origin.location in self._on_disk for origin in own)
                is_sure = self._are_mostly_there(own)
                if is_sure or (is_named_alike and not os.path.lexists(old_root)):
                    for origin in own:
                        # In case these are other files after all, what they replace will be kept.
                        self._move(origin if is_sure else origin._replace(is_missing=True))
                    under[root] = own

    def _follow_folders(self) -> None:
        """A new folder that has most of a vanished one's files is that one."""
        under, by_digest = self._by_folder(), defaultdict(list)
        for origin in self._files().values():
            by_digest[origin.digest].append(origin.location or "")
        for root, files in self._roots.items():
            if root in under or not Path(root).is_dir():
                continue
            votes: Counter[str] = Counter()
            for file in files:
                ending = file.location.removeprefix(root)
                twins = by_digest[file.digest][:_MOST_TWINS]
                votes.update(x.removesuffix(ending) for x in twins if x.endswith(ending))
            vanished = (x for x, _ in votes.most_common() if x in under and not os.path.lexists(x))
            if old_root := next(vanished, None):
                self._move_folder(under.pop(old_root), old_root, root)

    def _move_folder(self, origins: list[Origin], old_root: str, root: str) -> None:
        leaving = {origin.number for origin in origins}
        staying = (x for x in self._catalog.origins.values() if x.number not in leaving)
        names = Names(self._index_path, staying)
        base, moved = names.base_for(root), []
        for origin in origins:
            location = root + (origin.location or "").removeprefix(old_root)
            name, own_base = names.choose(location, base)
            moved.append(origin._replace(name=name, base=own_base, id=None))
        if self._are_mostly_there(moved):
            for origin in moved:
                self._move(origin)

    def _follow_files(self) -> None:
        """A new file takes the documents of one with the same bytes that has left its place."""
        files, gone = self._files(), self._catalog.gone
        known = {origin.location for number, origin in files.items() if number not in gone}
        new = {file.digest for file in self._on_disk.values() if file.location not in known}
        left: dict[str | None, dict[str | None, Origin]] = defaultdict(dict)
        for number, origin in files.items():
            if origin.digest in new and (number in gone or self._has_left(origin)):
                left[origin.digest][origin.location] = origin
        names = Names(self._index_path, self._catalog.origins.values())
        for root, own_files in self._roots.items():
            base = names.base_for(root)
            for file in own_files:
                if file.location in known or not (twins := left.get(file.digest)):
                    continue
                if file.location in twins:  # it has come back
                    origin = twins.pop(file.location)
                elif file.size:  # an empty file says nothing of where it came from
                    name, own_base = names.choose(file.location, base)
                    origin = twins.popitem()[1]._replace(name=name, base=own_base, id=None)
                else:
                    continue
                known.add(file.location)
                self._move(origin._replace(is_missing=False), is_gone=False)

    def _files(self) -> dict[int, Origin]:
        return {number: x for number, x in self._catalog.origins.items() if x.base}

    def _by_folder(self) -> dict[str, list[Origin]]:
        """The files that are at or under each location."""
        under = defaultdict(list)
        for origin in self._files().values():
            for location in with_parents(origin.location or ""):
                under[location].append(origin)
        return dict(under)

    def _has_left(self, origin: Origin) -> bool:
        if file := self._on_disk.get(origin.location or ""):
            return file.digest != origin.digest
        return not os.path.isfile(origin.location or "")  # noqa: PTH113, for a path may raise

    def _are_mostly_there(self, origins: list[Origin]) -> bool:
        """Whether at least half of these, less any that were missing, are where they say."""
        expected = [origin for origin in origins if not origin.is_missing] or origins
        files = (self._on_disk.get(origin.location or "") for origin in expected)
        pairs = zip(expected, files, strict=True)
        found = sum(bool(file and file.digest == origin.digest) for origin, file in pairs)
        return found > 0 and 2 * found >= len(expected)

    def _move(self, origin: Origin, is_gone: bool | None = None) -> None:
        """Unless its new ids are taken. Then its file will be read as a new one."""
        stays_gone = is_gone is None and origin.number in self._catalog.gone
        is_text = origin.name.encode("utf-8", "replace").decode() == origin.name
        if is_text and (stays_gone or self._catalog.can_show(origin)):
            self.count += origin.name != self._catalog.origins[origin.number].name
            self._change.put_origin(origin, is_gone=is_gone)
