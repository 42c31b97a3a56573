"""`Selection`: the documents that a search is kept to, by their metadata, ids or paths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..store.catalog import Catalog
from ..store.entries import Id
from ..store.index_file import IndexFile
from .filters import Column, Filter
from .globs import matcher


class Selection(NamedTuple):
    """A document must pass each part that is given."""

    where: Filter | None = None
    ids: Sequence[Id] | None = None
    paths: Sequence[str] | None = None  # globs

    def mask(self, file: IndexFile) -> np.ndarray | None:
        """Of the places that a search may find, or `None` for all. Call it while reading."""
        with file.reading() as reader:
            searchable, masks = reader.searchable, []
            if self.where:
                columns = {key: Column(*x) for key, x in reader.columns(self.where.keys()).items()}
                masks.append(self.where.mask(columns, len(searchable.document_firsts)))
            if self.ids is not None:
                by_id = reader.whole_catalog().by_id
                masks.append(searchable.mask_of([by_id[x].first for x in self.ids if x in by_id]))
            if self.paths:
                masks.append(searchable.mask_of(_at_paths(reader.whole_catalog(), self.paths)))
        if not masks:
            return None
        return np.logical_and.reduce(masks).repeat(searchable.sizes)


def _at_paths(catalog: Catalog, globs: Sequence[str]) -> list[int]:
    """The first passages of the documents whose files, or else whose ids, match.

    The last glob that matches decides. One that starts with "!" leaves a file out.
    """
    patterns = [glob.removeprefix("!") for glob in globs]
    tests = [(x == glob, x, matcher(x)) for glob, x in zip(globs, patterns, strict=True)]
    only_leave_out = not any(is_wanted for is_wanted, *_ in tests)

    def matches(name: str, location: str | None = None) -> bool:
        for is_wanted, pattern, test in reversed(tests):
            if test(name) or (location and pattern.startswith("/") and test(location)):
                return is_wanted
        return only_leave_out

    origins = {number for number, x in catalog.origins.items() if matches(x.name, x.location)}
    return [
        document.first
        for key, document in catalog.by_id.items()
        if (document.origin in origins if document.origin else matches(str(key)))
    ]
