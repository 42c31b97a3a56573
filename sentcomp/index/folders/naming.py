"""A file's id is its path from a base folder, which is chosen so that no two files share one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from ..store.entries import Base, Origin


def with_parents(location: str) -> Iterator[str]:
    """It, and then each folder above it. Strings are far quicker at this than paths."""
    while True:
        yield location
        location, name = os.path.split(location)
        if not name:
            return


def name_from(base: Base, location: str) -> str:
    return PurePosixPath(*Path(location).relative_to(base.path).parts).as_posix()


class Names:
    """The names that are in use, and the bases that they are from."""

    def __init__(self, index_path: Path, origins: Iterable[Origin]) -> None:
        self.home = Base(str(index_path.resolve().parent), is_home=True)
        self._bases: dict[str, set[Base | None]] = defaultdict(set)  # by name, or by its start
        for origin in origins:
            self.claim(origin.name, origin.base)

    def claim(self, name: str, base: Base | None) -> None:
        for start in with_parents(name):
            self._bases[start or "."].add(base)

    def base_for(self, location: str) -> Base:
        """The index's own folder if that holds this file or folder, and otherwise its parent.

        One that is already in the index keeps its base. If other files have its name, the base
        moves up until the name is its own.
        """
        path = Path(location)
        bases = [self.home] if path.is_relative_to(self.home.path) else []
        bases += [Base(str(parent), is_home=False) for parent in path.parents or [path]]
        free = []
        for base in bases:
            users = self._bases.get(name_from(base, location), set())
            if known := next((x for x in users if x and x.path == base.path), None):
                return known
            free += [] if users else [base]
        return free[0] if free else bases[-1]

    def choose(self, location: str, base: Base) -> tuple[str, Base]:
        """A new file's name and base. That is its argument's base, unless the name is taken."""
        if self._bases.get(name_from(base, location), set()) - {base}:
            base = self.base_for(location)
        name = name_from(base, location)
        self.claim(name, base)
        return name, base
