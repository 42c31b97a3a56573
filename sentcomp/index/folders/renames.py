"""Recognising files that have moved, by their content, so that none is doubled or coded again.

These are guesses, and they only relabel. A file that is given a place where its bytes were not seen
is marked `is_guess`, and what is then found there does not erase it.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable

from ..store.changes import Change
from ..store.entries import Origin, with_parents
from .naming import Names, is_valid_name
from .summary import Updated
from .survey import Disk, Planner

_MOST_TWINS = 8  # of the files with the same bytes, those that may say where a folder was

DigestAt = Callable[[str], str | None]


class Renames:
    """For use within one transaction."""

    def __init__(self, change: Change, disk: Disk, digest_at: DigestAt, done: Updated) -> None:
        self._change, self._disk, self._digest_at, self._done = change, disk, digest_at, done

    def follow(self) -> None:
        for root in self._disk.listings:
            self._follow_folder(root)
        self._follow_files()

    def _files(self) -> list[Origin]:
        return [x for x in self._change.catalog.origins.values() if x.base and x.gone != "damaged"]

    def _twins(self, new: list[str]) -> dict[str, list[Origin]]:
        """For those of these locations whose bytes are stored, the origins that have them."""
        files, by_digest = self._files(), defaultdict(list)
        for origin in files:
            by_digest[origin.digest or ""].append(origin)
        sizes = {origin.size for origin in files}
        likely = (x for x in new if self._disk.files[x].st_size in sizes)
        return {x: twins for x in likely if (twins := by_digest.get(self._digest_at(x) or "?"))}

    def _follow_folder(self, root: str) -> None:
        """A new folder that has most of a vanished one's files is that one."""
        if _under(root, self._files()):
            return
        votes: Counter[str] = Counter()
        inside = [x for x in self._disk.files if x.startswith(root + os.sep)]
        for location, twins in self._twins(inside).items():
            ending = location.removeprefix(root)
            places = (twin.location or "" for twin in twins[:_MOST_TWINS])
            votes.update(x.removesuffix(ending) for x in places if x.endswith(ending))
        old_root = next((x for x, _ in votes.most_common() if x and not os.path.lexists(x)), None)
        if old_root is None:
            return
        state, old = self._change.state, _under(old_root, self._files())
        places_now = {x.number: root + (x.location or "").removeprefix(old_root) for x in old}
        seen = {x.number for x in old if self._is_at(x, places_now[x.number])}
        if state.keep_missing:  # it may be an archive, and this folder only like it
            is_sure = all(x.gone or (x.number in seen and not x.is_missing) for x in old)
        else:
            is_sure = 2 * len(seen) > sum(x.number in seen or not x.gone for x in old)
        if not is_sure:
            return
        others = (x for x in self._change.catalog.origins.values() if x.number not in places_now)
        names = Names(self._change.snapshot.home, others)
        for origin in old:
            name, base = names.choose(places_now[origin.number], root)
            self._move(origin._replace(name=name, base=base, is_guess=origin.number not in seen))
        flags = next((x.flags for x in state.sources if x.location == old_root), {})
        state.sources = [
            x._replace(flags=flags | x.flags) if x.location == root else x
            for x in state.sources
            if old_root not in with_parents(x.location)
        ]

    def _follow_files(self) -> None:
        """A new file takes the documents of one with the same bytes that has left its place."""
        planner = Planner(self._change.snapshot, self._disk)
        twins = self._twins([x for x in self._disk.files if x not in planner.stored])
        for location, own in list(twins.items()):
            if back := next((x for x in reversed(own) if x.gone and x.location == location), None):
                own.remove(back)
                self._move(_found(back))
                del twins[location]
        for location, own in twins.items():
            while own and self._disk.files[location].st_size:  # an empty file might be any other
                if self._has_left(origin := own.pop()):
                    name, base = planner.name_for(location)
                    self._move(_found(origin)._replace(name=name, base=base))
                    break

    def _is_at(self, origin: Origin, location: str) -> bool:
        return location in self._disk.files and self._digest_at(location) == origin.digest

    def _has_left(self, origin: Origin) -> bool:
        location = origin.location or ""
        if origin.gone:
            return True
        if self._change.state.keep_missing:  # what the user keeps must keep its name too
            is_walked = not self._disk.listings.keys().isdisjoint(with_parents(location))
            if origin.is_missing or not is_walked:
                return False
        if location in self._disk.files:
            return self._digest_at(location) not in (origin.digest, None)
        return not os.path.lexists(location)

    def _move(self, origin: Origin) -> None:
        """Unless its new ids are taken. Then its file will be read as a new one."""
        catalog = self._change.catalog
        old_name = catalog.origins[origin.number].name
        origin = origin if origin.name == old_name else origin._replace(id=None)
        if not is_valid_name(origin.name) or not (origin.gone or catalog.can_show(origin)):
            return
        self._change.put_origin(origin)
        if origin.name != old_name:
            self._done.moved += 1
            self._done.actions.append(("move", f"{old_name} -> {origin.name}"))


def _found(origin: Origin) -> Origin:
    return origin._replace(gone=None, is_missing=False, is_guess=False)


def _under(folder: str, origins: list[Origin]) -> list[Origin]:
    return [x for x in origins if (x.location or "").startswith(folder + os.sep)]
