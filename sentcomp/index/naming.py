"""A file's id is its path from a base folder, which is chosen so that no two files share one."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .store import Origin


class Root(NamedTuple):
    """A file or folder that was named on the command line."""

    base: str  # as `Origin` holds it
    name: PurePosixPath  # its path from there

    def covers(self, origin: Origin) -> bool:
        """Whether the origin has this root's name or one beneath it, from whatever base."""
        return PurePosixPath(origin.name).is_relative_to(self.name)


def name_root(path: Path, index_path: Path, origins: Mapping[str, Origin]) -> Root:
    """The base is the index's own folder if that holds `path`, and otherwise `path`'s parent.

    A path that is already in the index keeps its base. If other files have its name, the base
    moves up until the name is its own.
    """
    home = index_path.resolve().parent
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    bases = {"": home} if path.is_relative_to(home) else {}
    bases |= {str(parent): parent for parent in path.parents or [path]}
    roots = [Root(key, PurePosixPath(*path.relative_to(x).parts)) for key, x in bases.items()]
    in_use = [{each.base for each in origins.values() if root.covers(each)} for root in roots]
    known = (root for root, used in zip(roots, in_use, strict=True) if root.base in used)
    free = (root for root, used in zip(roots, in_use, strict=True) if not used)
    return next(known, None) or next(free, roots[-1])
