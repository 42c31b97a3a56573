"""Whether the files that hits came from are still as they were indexed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..store.entries import digest_of_file
from ..store.index_file import IndexFile
from .hits import Found


def stale_files(file: IndexFile, found: Iterable[Found]) -> Iterator[tuple[str, str]]:
    """The name of each that differs, and what has become of it."""
    with file.reading() as snapshot:
        keep_missing = snapshot.state.keep_missing
    for name, origin in {
        x.origin.name: x.origin for x in found if x.origin and x.origin.base
    }.items():
        path = Path(origin.location or "")
        if not path.is_file():
            if path.parent.is_dir() and not keep_missing:
                yield name, "has been moved or deleted"
        elif origin.digest and digest_of_file(path) != origin.digest:
            yield name, "has changed"
