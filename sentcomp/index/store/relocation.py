"""Finding an index's files again after the index has been moved or copied along with them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from .entries import Origin, Source, location_in, with_parents

_FILES_TRIED = 32  # of each base


def moved_bases(origins: Iterable[Origin], old_home: str, home: str) -> dict[str, str]:
    """The new place of each base folder that seems to have kept its distance from the index."""
    names = defaultdict(list)
    for origin in origins:
        if origin.base and not origin.gone:
            names[origin.base].append(origin.name)
    moved = {}
    for base, own in names.items():
        with suppress(ValueError):  # it is on another drive
            new_base = location_in(home, os.path.relpath(base, old_home))
            tried = own[:: -(-len(own) // _FILES_TRIED)]
            at_old, at_new = (
                sum(os.path.lexists(location_in(folder, name)) for name in tried)
                for folder in (base, new_base)
            )
            has_evidence = at_new > 0 or (base == old_home and not os.path.lexists(base))
            if new_base != base and has_evidence and 2 * at_new >= at_old:
                moved[base] = new_base
    return moved


def moved_source(source: Source, moved: dict[str, str]) -> Source:
    """It follows the nearest of the folders above it that has moved."""
    folder = next(filter(moved.__contains__, with_parents(source.location)), None)
    if folder is None:
        return source
    inside = os.path.relpath(source.location, folder)
    return source._replace(location=location_in(moved[folder], inside))
