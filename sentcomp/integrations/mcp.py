"""`sentcomp mcp`: a read-only server that lets an AI assistant search an index and read from it.

The tools' docstrings and field descriptions are what the assistant is told of them.
"""

import inspect
import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

from .. import __version__
from ..codec import SentComp
from ..index import Hit, Index
from ..index.query.exact import search_exactly
from ..index.query.filters import parse_filter
from ..index.query.freshness import stale_files
from ..index.query.search import ALL, Request, search
from ..index.query.selection import Selection
from ..runtime.extras import from_extra
from ..runtime.output import JsonObject
from ..runtime.terminal import describe_error, excerpt, one_line
from .excerpts import read_excerpt
from .ids import stored_id

with from_extra("mcp"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations
    from pydantic import Field

# These keep an answer to a small part of an assistant's context.
_MOST_HITS = 25
_MOST_METADATA = 500  # characters of JSON for each hit
_MOST_EACH_SIDE = 10_000  # characters
_LONGEST_QUERY = 2000


def _sendable(answer: JsonObject) -> JsonObject:
    """Metadata and files' names may hold half of a surrogate pair, which the SDK cannot send."""
    return json.loads(json.dumps(answer, ensure_ascii=False).encode("utf-8", "replace"))


def _describe(hit: Hit) -> JsonObject:
    described: JsonObject = {"id": hit.id, "line": hit.line, "start": hit.start, "end": hit.end}
    if hit.page:
        described["page"] = hit.page
    described |= {"score": round(hit.score, 3), "text": hit.text}
    kept, room = {}, _MOST_METADATA
    for key, value in hit.metadata.items():
        if (size := len(json.dumps({key: value}, ensure_ascii=False))) <= room:
            kept[key], room = value, room - size
    if kept:
        described["metadata"] = kept
    if left_out := len(hit.metadata) - len(kept):
        described["metadata_keys_left_out"] = left_out
    return described


class _Tools:
    def __init__(self, path: Path, codec: SentComp) -> None:
        self._path, self._codec = path, codec
        self._lock = threading.Lock()
        self._version = self._version_on_disk()
        self._index = Index(path, codec, read_only=True)

    def close(self) -> None:
        self._index.close()

    def _version_on_disk(self) -> tuple[int, int, int]:
        if not self._path.is_file():
            raise FileNotFoundError(f"{self._path}: no such index; make one with `sentcomp index`")
        status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    @contextmanager
    def _current_index(self) -> Iterator[Index]:
        """The file as it now is. An open index follows changes, but not a new file in its place."""
        try:
            with self._lock:
                if (version := self._version_on_disk()) != self._version:
                    old, self._index = self._index, Index(self._path, self._codec, read_only=True)
                    self._version = version
                    old.close()
                yield self._index
        except (ValueError, TypeError, OSError) as error:  # of any other, the SDK hides the words
            raise ToolError(one_line(describe_error(error))) from error

    def search(
        self,
        query: Annotated[
            str, Field(description="A question, a topic or some words", max_length=_LONGEST_QUERY)
        ],
        k: Annotated[int, Field(description="The most hits to give", ge=1, le=_MOST_HITS)] = 8,
        exact: Annotated[
            bool,
            Field(description="List the passages that have these very words in order, in any case"),
        ] = False,
        path: Annotated[
            str | None, Field(description="Only files or ids that match this glob, such as *.pdf")
        ] = None,
        where: Annotated[
            dict[str, Any] | None,
            Field(
                description="Only documents whose metadata passes this filter, in Chroma's "
                'syntax, such as {"team": "app", "week": {"$gte": 3}}'
            ),
        ] = None,
        per_document: Annotated[
            int | None, Field(description="The most hits from one document", ge=1)
        ] = None,
    ) -> dict[str, Any]:
        """Find passages in the indexed documents, by meaning and by words.

        Meaning works in English only. Hits come best first, and the nearest are given even if
        none is relevant, so judge each by its text. Use `exact` for a name, a code or a quotation.
        To see more of a hit's document, pass its `id` and `start` to `read`.
        `outdated` names any hit's file that has changed or gone since it was indexed.
        """
        with self._current_index() as index:
            if not query.strip():
                raise ValueError("the query is empty; give some words to search for")
            selection = Selection(
                parse_filter(where) if where else None, paths=[path] if path else None
            )
            request = Request(k, per_document=per_document or ALL, selection=selection)
            if exact:
                found = search_exactly(index.file, query, request._replace(k=k + 1))
            else:
                (found,) = search(index.file, [query], request)
            outdated = dict(stale_files(index.file, found[:k]))
        answer: JsonObject = {"hits": [_describe(each.hit) for each in found[:k]]}
        if exact:
            answer["has_more"] = len(found) > k
        if outdated:
            answer["outdated"] = outdated
        return _sendable(answer)

    def read(
        self,
        id: Annotated[str | int, Field(description="The document's id, as a hit gives it")],
        start: Annotated[
            int, Field(description="A place in it, in characters, such as a hit's start", ge=0)
        ] = 0,
        before: Annotated[
            int, Field(description="Characters to give before it", ge=0, le=_MOST_EACH_SIDE)
        ] = 1000,
        after: Annotated[
            int, Field(description="Characters to give from it on", ge=1, le=_MOST_EACH_SIDE)
        ] = 2000,
    ) -> dict[str, Any]:
        """Read the text around a place in a document, as it was when it was indexed.

        If `has_more` is true, the document goes on: call again with the `end` that this gave as
        `start`, and with `before` 0.
        """
        with self._current_index() as index:
            key = stored_id(index, id)
            try:
                part = read_excerpt(index, key, max(start - before, 0), start + after)
            except KeyError:
                raise ValueError(
                    f"no document has the id {excerpt(str(id), 200)}; use one that `search` gives"
                ) from None
            if part.start and not part.text:
                raise ValueError(f"the document ends before character {part.start}; lower `start`")
        return _sendable({"id": key, **part._asdict(), "end": part.start + len(part.text)})


def serve(path: Path, codec: SentComp) -> None:
    """Answer on standard input and output until the client closes them.

    Meanwhile the SDK sends anything else that is printed to standard error.

    Raises:
        ValueError, OSError: the file is missing, or is not an index that `codec` wrote.
    """
    server = MCPServer(
        "sentcomp",
        instructions=f"Searches the documents in {excerpt(path.name, 200)}, and changes nothing.",
        version=__version__,
        log_level="WARNING",
    )
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    with closing(_Tools(path, codec)) as tools:
        for tool in (tools.search, tools.read):
            server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
        server.run("stdio")
