"""A file's name counts as part of its first passage.

Names are matched when a query comes, and are in no word list. So a renamed file needs no coding.
"""

from collections.abc import Mapping
from pathlib import PurePosixPath

from .words import fold, fragments, stem_of, terms, variants


def _title(name: str) -> str:
    """`notes/TaxReturn.md.gz` gives "TaxReturn Tax Return"."""
    stem = PurePosixPath(name.removesuffix(".gz")).stem
    return f"{stem} {variants(stem)}".strip()


def _folded(name: str) -> str:
    return fold(name if name.isascii() else f"{name} {variants(name)}")


class FileNames:
    def __init__(self, by_first: Mapping[int, str]) -> None:
        """`by_first` has each file's name, by the number of its first passage."""
        self._names = by_first
        self._folded = {first: _folded(name.rpartition("/")[2]) for first, name in by_first.items()}
        self._titles: dict[int, tuple[str, set[int]]] = {}

    def matching(self, query: str) -> dict[int, tuple[str, set[int]]]:
        """The title and its terms, for each file whose name shares a stem with the query."""
        if not self._names:
            return {}
        # Working out every name's terms would take longer than the search.
        parts = fragments(query)
        likely = {first for x in parts for first, name in self._folded.items() if x in name}
        for first in likely - self._titles.keys():
            title = _title(self._names[first])
            self._titles[first] = title, set(terms(title))
        stems = set(map(stem_of, terms(query)))
        titles = ((first, self._titles[first]) for first in sorted(likely))
        return {first: own for first, own in titles if not stems.isdisjoint(map(stem_of, own[1]))}
