"""`Selection`: the documents that a search is kept to, by their metadata, ids or paths."""

import glob
import os
import re
import weakref
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...sources.globs import matcher
from ..store.entries import Id, Origin
from ..store.snapshot import Snapshot
from .columns import Column, Values
from .filters import Documents, Filter
from .view import View

_MODIFIED = "modified"  # the key of a file's date, unless its metadata has that key
_FROM_HERE = re.compile(r"\.\.?(?:[/\\]|$)")

# Arranging a column takes longer than a search. Each is kept with the stored values that it is of.
_arranged: weakref.WeakKeyDictionary[Snapshot, dict[str, tuple[object, Column]]]
_arranged = weakref.WeakKeyDictionary()


def modified_time(origin: Origin) -> str | None:
    """In ISO 8601 and local time, as a file manager shows it."""
    if origin.modified is None:
        return None
    try:
        return datetime.fromtimestamp(origin.modified // 10**9).isoformat()
    except (ValueError, OverflowError, OSError):
        return None


def _path_test(pattern: str) -> Callable[[str, str | None], bool]:
    if _FROM_HERE.match(pattern):
        here = Path(os.path.normpath(Path(glob.escape(str(Path.cwd())), pattern)))
        is_from_here = matcher(f"/{here.as_posix().lstrip('/') or '*'}")
        # An id may start so too, wherever the index's files are.
        is_in_name = matcher(pattern) if re.match(r"\./[^.]", pattern) else lambda _: False
        return lambda name, location: is_from_here(location) if location else is_in_name(name)
    test, is_full = matcher(pattern), Path(pattern).is_absolute() or pattern.startswith("/")
    return lambda name, location: test(name) or bool(is_full and location and test(location))


class Globs:
    """The last that matches decides. One that starts with "!" leaves a file out."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._tests = [(not x.startswith("!"), _path_test(x.removeprefix("!"))) for x in globs]
        self._only_leave_out = not any(is_wanted for is_wanted, _ in self._tests)

    def allow(self, name: str, location: str | None = None) -> bool:
        location = location and location.replace(os.sep, "/")
        answers = (is_wanted for is_wanted, test in reversed(self._tests) if test(name, location))
        return next(answers, self._only_leave_out)


class Selection(NamedTuple):
    """A document must pass each part that is given."""

    where: Filter | None = None
    ids: Sequence[Id] | None = None
    globs: Globs | None = None

    def mask(self, view: View) -> np.ndarray | None:
        """Of the places that a search may find, or `None` for all."""
        searchable, wanted = view.searchable, view.current()
        if wanted is None and self == Selection():
            return None
        wanted = np.ones(len(searchable.sizes), bool) if wanted is None else wanted
        if self.ids is not None:
            wanted &= searchable.mask_of([x.first for x in map(view.document, self.ids) if x])
        if self.globs:
            wanted &= _at_paths(view, self.globs)
        if self.where:
            columns = _columns(view, self.where.keys())
            wanted &= self.where.mask(Documents(columns, wanted, lambda: _are_rows(view)))
        return wanted.repeat(searchable.sizes)


def _are_rows(view: View) -> np.ndarray:
    return np.isin(view.owners, [key for key, origin in view.origins.items() if origin.is_table])


def _at_paths(view: View, globs: Globs) -> np.ndarray:
    """A mask of the documents whose files, or else whose ids, match."""
    origins = [key for key, x in view.origins.items() if globs.allow(x.name, x.location)]
    mask = np.isin(view.owners, origins)
    if not view.owners.all():
        by_id = view.snapshot.whole_catalog().by_id
        added = [x.first for key, x in by_id.items() if not x.origin and globs.allow(str(key))]
        mask |= view.searchable.mask_of(added)
    return mask


def _columns(view: View, keys: set[str]) -> dict[str, Column]:
    stored, arranged = view.snapshot.columns(keys), _arranged.setdefault(view.snapshot, {})
    columns = {}
    for key in keys:
        documents, values = stored[key]
        fresh = enumerate(view.fresh_documents, len(view.snapshot.searchable.sizes))
        more = {place: each.metadata[key] for place, each in fresh if key in each.metadata}
        if key == _MODIFIED:
            times = {number: modified_time(origin) for number, origin in view.origins.items()}
            lacking = np.setdiff1d(np.flatnonzero(view.owners), documents).tolist()
            more = {place: times[view.owners[place]] for place in lacking} | more
        if more:
            places = np.append(documents, list(more)).astype(np.int64)
            columns[key] = Column(Values(places, [*values, *more.values()]))
            continue
        if key not in arranged or arranged[key][0] is not stored[key]:
            arranged[key] = stored[key], Column(Values(documents, values))
        columns[key] = arranged[key][1]
    return columns
