"""A file's id is its path from a base folder, which is chosen so that no two files share one."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..store.entries import Origin, with_parents


def name_from(base: str, location: str) -> str:
    return Path(location).relative_to(base).as_posix()


def is_valid_name(name: str) -> bool:
    """A file system may allow bytes that are not UTF-8, which an id cannot hold."""
    return name.encode("utf-8", "replace").decode() == name


class Names:
    """The names that are in use, and the bases that they are from."""

    def __init__(self, home: str | None, origins: Iterable[Origin]) -> None:
        """`home` is the index's folder."""
        self._home = home
        self._bases: dict[str, set[str | None]] = defaultdict(set)  # by name, or by its start
        self._of_source: dict[str, str] = {}
        for origin in origins:
            self._claim(origin.name, origin.base)

    def choose(self, location: str, source: str) -> tuple[str, str]:
        """A new file's name and base. That is its source's base, unless the name is taken."""
        if source not in self._of_source:
            self._of_source[source] = self._base_for(source)
        base = self._of_source[source]
        if self._bases.get(name_from(base, location), set()) - {base}:
            base = self._base_for(location)
        name = name_from(base, location)
        self._claim(name, base)
        return name, base

    def _claim(self, name: str, base: str | None) -> None:
        for start in with_parents(name):
            self._bases[start or "."].add(base)

    def _base_for(self, location: str) -> str:
        """The index's own folder if that holds this file or folder, and otherwise its parent.

        One that is already in the index keeps its base. If other files have its name, the base
        moves up until the name is its own.
        """
        path = Path(location)
        bases = [self._home] if self._home and path.is_relative_to(self._home) else []
        bases += map(str, path.parents or [path])
        users = {base: self._bases.get(name_from(base, location), set()) for base in bases}
        known = [base for base in bases if base in users[base]]
        return [*known, *(base for base in bases if not users[base]), bases[-1]][0]
