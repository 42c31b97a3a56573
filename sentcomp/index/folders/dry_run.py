"""`sentcomp index --dry-run`: the first steps of a real run, on a copy that is thrown away."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..store.coding import Coder
from ..store.database import FORMAT_VERSION, Database
from ..store.index_file import IndexFile
from ..store.rebuilding import write_afresh
from .missing import settle_missing
from .plan import Planner, skip
from .reading import Settings
from .update import UNREADABLE, check_name, open_item
from .walk import Argument


def scratch_copy(path: Path, coder: Coder) -> IndexFile:
    """Of the index at `path`, or a new one if there is none."""
    draft = Database(path, is_draft=True)
    if not path.exists():
        return IndexFile(draft, coder)
    with IndexFile(Database(path, is_read_only=True), coder) as real:
        if real.database.format() == FORMAT_VERSION:
            draft.become(real.database)
            return IndexFile(draft, coder)
        copy = IndexFile(draft, coder)
        write_afresh(real, copy, "Upgrading a copy", may_lose=False)
        return copy


def foresee(
    copy: IndexFile, settings: Settings, arguments: Sequence[Argument], counts: Counter[str]
) -> Iterator[tuple[str, str]]:
    """What would be done, and to which file. `counts` gets the `bytes` to read, among others.

    Documents and tables are not read, so one of them may yet turn out to be broken.
    """
    names = {number: origin.name for number, origin in copy.whole_catalog().origins.items()}
    items = Planner(copy, settings, counts).plan(arguments)
    for number, origin in copy.whole_catalog().origins.items():
        if origin.name != names[number]:
            yield "move", f"{names[number]} -> {origin.name}"
    for item in items:
        try:
            if item.origin.is_document:
                check_name(item)
            else:
                open_item(item, settings)
        except UNREADABLE as error:
            skip(counts, error, item.is_named)
            continue
        counts.update(read=1, bytes=item.origin.size or 0)
        yield "update" if item.old else "add", item.origin.name
    missing = settle_missing(copy, arguments, settings.prune)
    for name in missing.names:
        if settings.prune:
            yield "erase", name
        elif name in missing.ignored or not missing.stays_searchable:
            yield "hide", name
