"""Files that have left their folders or are now ignored: hiding, keeping and pruning them."""

import os
from collections.abc import Collection

from ...runtime.terminal import logger
from ..store.changes import Change
from ..store.entries import Origin, Source, with_parents
from ..store.erasure import Pruned, erase
from .modes import is_unmounted
from .summary import Updated
from .survey import Disk


def settle(
    change: Change, disk: Disk, roots: set[str], prune: bool, spared: Collection[int], done: Updated
) -> None:
    """Mark what is missing or ignored under these locations. Then, to `prune`, erase what is gone.

    The `spared` origins, and any whose place is a guess, outlast this run's pruning, since the user
    cannot have foreseen that they would be gone.
    """
    catalog, visible = change.catalog, len(change.catalog.by_id)
    origins = list(catalog.origins.values())
    under = [x for x in origins if not roots.isdisjoint(with_parents(x.location or x.name))]
    # The newest has the first claim to a name.
    marked = {x.number: change.put_origin(_marked(change, disk, x)) for x in reversed(under)}
    unwanted = []
    for old in under:
        new = marked[old.number]
        fate = "ignored" if new.gone == "ignored" else "gone"
        if new.gone and prune and not old.is_guess and old.number not in spared:
            unwanted.append(new)
            done.actions.append(("erase", new.name))
            logger.info(f"{new.name}: was {fate}, and is now erased")
        elif new.gone and prune:
            logger.warning(f"{new.name}: is {fate}, but outlasts this --prune; the next erases it")
        elif new.gone and not old.gone and catalog.holds_anything(new):
            done.actions.append(("hide", new.name))
            cure = "`extract --gone` restores it, and --prune erases it"
            logger.warning(f"{new.name}: is {fate}; {cure}")
        elif new.is_missing and not old.is_missing and not new.gone:
            logger.info(f"{new.name}: is missing, and stays searchable")
    change.state.sources = _still_wanted(change, disk, roots)
    erase(change, Pruned(unwanted))
    done.removed += max(visible - len(catalog.by_id), 0)


def _marked(change: Change, disk: Disk, origin: Origin) -> Origin:
    if not origin.location or origin.gone not in (None, "missing"):
        return origin._replace(is_guess=False)
    fate = disk.fate_of(origin.location)
    if fate == "missing" and is_unmounted(origin):
        fate = "out of reach"
    if fate == "out of reach" and not origin.gone:
        logger.warning(f"{origin.name}: its disk or link leads nowhere for now, so it stays")
    if fate == "ignored" and not origin.is_missing:
        return origin._replace(gone="ignored", is_guess=False, has_long_ids=False)
    if fate != "missing":
        return origin._replace(is_guess=False) if origin.gone else origin
    kept = origin._replace(gone=None, is_missing=True, is_guess=False)
    if change.state.keep_missing and change.catalog.can_show(kept):
        return kept
    return kept._replace(gone="missing", has_long_ids=False)


def _still_wanted(change: Change, disk: Disk, roots: set[str]) -> list[Source]:
    """Less the sources that a folder of this run ignores, and those whose files have all moved."""
    locations = (x.location or x.name for x in change.catalog.origins.values())
    in_use = {folder for location in locations for folder in with_parents(location)}
    return [
        source
        for source in change.state.sources
        if source.location in roots or disk.why_not_listed(source.location) != "ignored"
        if source.location in in_use or os.path.isdir(source.location)  # noqa: PTH112
    ]
