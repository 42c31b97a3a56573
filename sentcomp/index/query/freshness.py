"""Whether the files that hits came from are still as they were indexed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ...sources.decoding import error_handler
from ...sources.files import ByteFile
from ..folders.walk import raw_blocks
from ..store import format_1
from ..store.entries import Document, Origin, digest_of
from ..store.index_file import IndexFile
from .hits import Found


def _path_of(origin: Origin, index_path: Path) -> Path:
    """Beside the index, if the two seem to have moved together."""
    beside = index_path.resolve().parent / origin.name
    former = Path(origin.location or "")
    may_have_moved = origin.base and origin.base.is_home and not former.parent.is_dir()
    return beside if may_have_moved else former


def _has_changed(path: Path, origin: Origin, document: Document, index_path: Path) -> bool:
    status = path.stat()
    if origin.digest:
        is_untouched = (status.st_size, status.st_mtime_ns) == (origin.size, origin.modified)
        return not is_untouched and (
            status.st_size != origin.size or digest_of(raw_blocks(path)) != origin.digest
        )
    if not origin.encoding or document.checksum is None:  # of these, only the time can tell
        return status.st_mtime_ns > index_path.stat().st_mtime_ns
    data = ByteFile(path, origin.name).read()
    text = data.decode(origin.encoding, error_handler(origin.encoding))[origin.byte_order_mark :]
    return format_1.checksum(text) != document.checksum


def stale_files(file: IndexFile, found: Iterable[Found]) -> Iterator[tuple[str, str]]:
    """The name of each that differs, and what has become of it."""
    by_name = {x.origin.name: (x.origin, x.document) for x in found if x.origin and x.origin.base}
    for name, (origin, document) in by_name.items():
        try:
            path = _path_of(origin, file.path)
            if not path.is_file():
                # An index may have been taken far from its files, or be meant to replace them.
                if path.parent.is_dir() and not file.choices().keep_missing:
                    yield name, "has been moved or deleted"
            elif _has_changed(path, origin, document, file.path):
                yield name, "has changed"
        except ValueError:  # it is no longer text
            yield name, "has changed"
        except OSError:
            continue  # out of reach, so there is nothing to say
