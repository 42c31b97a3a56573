"""Reading part of a document as it now is, without decoding the rest, and listing the documents."""

import copy
from bisect import bisect_left, bisect_right
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..folders.survey import Item, survey
from ..store.entries import Document, Id, Origin
from ..store.index_file import IndexFile
from ..store.metadata import Metadata
from .fresh_passages import with_matches
from .freshness import Changes, changed_files, changed_unseen, look, looks_unchanged
from .hits import path_of
from .request import ALL, checked_count
from .selection import Globs, modified_time
from .texts import Texts
from .view import Passage, View

if TYPE_CHECKING:
    from ..folders.reading import Part


class Excerpt(NamedTuple):
    """Part of a document. Its places are counted as a hit's are."""

    id: Id
    text: str
    start: int  # in characters
    line: int
    page: int | None
    has_more: bool  # the document goes on after it
    path: Path | None
    metadata: Metadata


class File(NamedTuple):
    """A file, a table, or a document that a program added."""

    id: Id
    path: Path | None = None  # if it is on disk
    bytes: int | None = None
    modified: str | None = None  # in ISO 8601 and local time


def files(file: IndexFile, globs: Globs | None, fresh: bool) -> list[File]:
    """See `Index.files`."""
    with file.reading() as snapshot:
        catalog = snapshot.whole_catalog()
        origins = {x.name: x for x in catalog.origins.values() if not x.gone}
        added = [key for key, document in catalog.by_id.items() if not document.origin]
    origins |= {item.origin.name: item.origin for item in (survey(file) if fresh else ())}
    listed = [
        File(origin.id or name, path_of(origin), origin.size, modified_time(origin))
        for name, origin in sorted(origins.items())
        if not globs or globs.allow(name, origin.location)
    ]
    return listed + [File(key) for key in added if not globs or globs.allow(str(key))]


def _changes_to(file: IndexFile, key: Id) -> Changes:
    """Those that could bear on this id."""
    with file.reading() as snapshot:
        document = snapshot.catalog.by_id.get(key)
        origin = snapshot.origins.get(document.origin or 0) if document else None
    if document and not (origin and origin.location):
        return Changes({}, {})
    with suppress(OSError):
        if origin and looks_unchanged(Path(origin.location or ""), origin):
            return changed_files(file, changed_unseen([origin]))

    def may_have_it(item: Item) -> bool:
        new = item.origin
        is_named = key == (new.id or new.name) or str(key).startswith(f"{new.name}#")
        return is_named or bool((new.flags or {}).get("id_column"))

    return look(file, may_have_it)


def _passages(file: IndexFile, key: Id, fresh: bool) -> list[Passage]:
    changes = _changes_to(file, key) if fresh else Changes({}, {})

    def start_if_wanted(origin: Origin, part: "Part") -> list[int]:
        return [0] if Document(0, 0, part.key, row=part.row).id_given(origin) == key else []

    documents = list(with_matches(changes, start_if_wanted, file.coder.codec.sign_bytes))
    with file.reading() as snapshot:
        view = View(snapshot, changes, documents)
        if not (document := view.document(key)):
            raise KeyError(f"{file.path} has no document with the id {key!r}")
        return view.fetch(document.numbers)


def _start_of_line(passages: list[Passage], line: int, texts: Texts) -> int:
    if passages[0].stored.lines:  # the words of markup, whose lines are those of the file
        marks = ((x.stored.start + y, own) for x in passages for y, own in x.stored.lines)
        if later := [(own, start) for start, own in marks if own >= line]:
            return min(later)[1]
    elif line == 1:
        return 0
    else:
        passage = passages[bisect_left(passages, line, key=lambda each: each.stored.line) - 1]
        (text,), wanted = texts.of([passage]), line - passage.stored.line
        *earlier, rest = text.split(passage.document.line_end, wanted)
        if len(earlier) == wanted and (rest or passage.stop):
            return passage.stored.start + len(text) - len(rest)
    raise ValueError(f"the document's text ends before line {line:,}")


def _span_of_page(passages: list[Passage], page: int) -> tuple[int, int]:
    own = [each for each in passages if each.stored.page == page]
    if not (last := passages[-1].stored.page):
        raise ValueError("the document has no pages; give a line")
    if not own:
        raise ValueError(f"page {page:,} has no text; the last that has any is {last:,}")
    return own[0].stored.start, own[-1].stop or ALL


def read(
    file: IndexFile,
    key: Id,
    start: int | None,
    line: int | None,
    page: int | None,
    before: int,
    after: int | None,
    fresh: bool,
) -> Excerpt:
    """See `Index.read`."""
    if sum(place is not None for place in (start, line, page)) > 1:
        raise ValueError("give only one of start, line and page")
    passages, texts, end = _passages(file, key, fresh), Texts(file), ALL
    if line is not None:
        start = _start_of_line(passages, checked_count("line", line, 1), texts)
    elif page is not None:
        start, end = _span_of_page(passages, checked_count("page", page, 1))
    start = checked_count("start", start or 0, 0)
    end = end if after is None else start + checked_count("after", after, 0)
    start = max(start - checked_count("before", before, 0), 0)

    starts = [each.stored.start for each in passages]
    first = bisect_right(starts, start) - 1
    run, offset = texts.run(passages[first : bisect_right(starts, end)]), start - starts[first]
    if start and offset >= len(run.text):
        raise ValueError(f"the document ends before character {start:,}")
    passage, has_more = passages[first], end - starts[first] < len(run.text)
    return Excerpt(
        key,
        run.text[offset : end - starts[first]],
        start,
        run.line_of(offset),
        passage.stored.page or None,
        has_more,
        path_of(passage.origin),
        copy.deepcopy(passage.metadata),
    )
