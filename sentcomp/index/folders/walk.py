"""What the arguments of `sentcomp index` name: the files on disk, and their digests."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ...sources.finding import HubSource, Source, check_has_columns, open_sources
from ...sources.kinds import is_document
from ...sources.options import ReadOptions
from ...sources.walking import walk
from ..store.entries import digest_of

BYTES_PER_READ = 2**20


class OnDisk(NamedTuple):
    path: Path  # as the user would write it
    location: str  # in full, with no links above the argument that led to it
    digest: str
    size: int
    mode: int
    modified: int


@dataclass
class Argument:
    text: str
    source: Source | None  # `None` for a folder or a document, which is opened later
    location: str | None  # `None` for a pipe or a dataset
    paths: list[Path] = field(default_factory=list)
    unreadable: list[OSError] = field(default_factory=list)  # folders that could not be listed
    is_folder: bool = False
    ignored: set[str] = field(default_factory=set)  # the locations of the files that are left out

    def location_of(self, path: str | Path) -> str:
        """For one of its paths."""
        return str(Path(self.location or "", Path(path).relative_to(self.text)))


def reads_as_document(path: str | Path, options: ReadOptions) -> bool:
    return is_document(path) and not options.format


def raw_blocks(path: Path) -> Iterator[bytes]:
    """Its bytes as they are, even if it is gzipped."""
    with path.open("rb") as file:
        yield from iter(lambda: file.read(BYTES_PER_READ), b"")


def look_at(path: Path, location: str) -> OnDisk:
    status = path.stat()
    mode = stat.S_IMODE(status.st_mode) & 0o777  # never set-user-id, which a new owner would get
    digest = digest_of(raw_blocks(path))
    return OnDisk(path, location, digest, status.st_size, mode, status.st_mtime_ns)


def find_arguments(
    names: Sequence[str],
    index_path: Path,
    options: ReadOptions,
    id_column: str | None,
    cleanup: ExitStack,
) -> list[Argument]:
    """Check every argument, before the index is touched.

    Raises:
        OSError: one is missing, or is a folder that cannot be listed.
        ValueError: one is a file that cannot be read.
    """
    names = list(dict.fromkeys(names))
    own_files = {os.path.realpath(index_path) + ending for ending in ("", "-journal", ".damaged")}
    documents = {x for x in names if reads_as_document(x, options) and Path(x).is_file()}
    others = [name for name in names if name not in documents and not Path(name).is_dir()]
    opened = cleanup.enter_context(open_sources(others, replace(options, column=None)))
    sources = dict(zip(others, opened, strict=True))
    if len(others) == len(names):
        check_has_columns(opened, {"--column": options.column, "--id-column": id_column})
    arguments = []
    for name in names:
        path, source = Path(name), sources.get(name)
        if not source and name not in documents:
            argument = Argument(name, None, str(path.resolve()), is_folder=True)
            listing = walk(path, gitignore=False)
            listing.warn()
            found = [path / name for name in listing.files]
            argument.paths = [x for x in found if os.path.realpath(x) not in own_files]
            if failed := [error for error in argument.unreadable if Path(error.filename) == path]:
                raise failed[0]
        elif not isinstance(source, HubSource) and name != "-" and path.is_file():
            argument = Argument(name, source, str(path.parent.resolve() / path.name), [path])
        else:
            argument = Argument(name, source, None)
        arguments.append(argument)
    return arguments
