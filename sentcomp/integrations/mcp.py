"""`sentcomp mcp`: a read-only server that lets an AI assistant search an index and read from it.

The tools' docstrings and field descriptions are what the assistant is told of them.
"""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from .. import __version__
from ..index import Hit, Index, Model
from ..runtime.extras import from_extra
from ..runtime.output import JsonObject
from ..runtime.terminal import describe_error, excerpt, one_line
from .ids import stored_id

with from_extra("mcp"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import Tool, ToolAnnotations
    from pydantic import Field

# These keep an answer to a small part of an assistant's context.
_MOST_HITS = 25
_MOST_FILES = 200
_MOST_IN_A_HIT = 1200  # characters; only a line that a pattern matches can have more
_MOST_METADATA = 500  # characters of JSON for each hit
_MOST_EACH_SIDE = 10_000  # characters
_LONGEST_QUERY = 2000

_Glob = Annotated[
    str | None, Field(description="Only files or ids that match this glob, such as *.pdf")
]


def _sendable(answer: JsonObject) -> JsonObject:
    """Metadata and files' names may hold half of a surrogate pair, which the SDK cannot send."""
    as_json = json.dumps(answer, ensure_ascii=False, default=str)
    return json.loads(as_json.encode("utf-8", "replace"))


def _given(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _describe(hit: Hit) -> JsonObject:
    skipped = max(min(hit.best.start - _MOST_IN_A_HIT // 4, len(hit.text) - _MOST_IN_A_HIT), 0)
    text, start = hit.text[skipped : skipped + _MOST_IN_A_HIT], hit.start + skipped
    kept, room = {}, _MOST_METADATA
    for key, value in hit.metadata.items():
        if (size := len(json.dumps({key: value}, ensure_ascii=False))) <= room:
            kept[key], room = value, room - size
    return {
        "id": hit.id,
        **_given(path=hit.path, line=hit.line, start=start, end=start + len(text)),
        **_given(page=hit.page, page_name=hit.page_name, heading=hit.heading),
        "score": round(hit.score, 3),
        "text": text,
        **_given(metadata=kept, metadata_keys_left_out=len(hit.metadata) - len(kept) or None),
    }


class _Tools:
    def __init__(self, path: Path, model: Model) -> None:
        with Index(path, model, read_only=True) as index:
            self._path, self._codec = path.absolute(), index.codec

    @contextmanager
    def _opened(self) -> Iterator[Index]:
        """For one call only, so that meanwhile the file may be replaced, or its disk taken out."""
        try:
            with Index(self._path, self._codec, read_only=True) as index:
                yield index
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
        regex: Annotated[
            bool, Field(description="List the lines that match the query as a Python pattern")
        ] = False,
        path: _Glob = None,
        where: Annotated[
            dict[str, Any] | None,
            Field(
                description="Only documents whose metadata passes this filter, in Chroma's syntax, "
                'such as {"status": "final", "modified": {"$gte": "2024-11-15"}}. The keys are a '
                "file's `modified` and front matter, a mail's `from` and `date`, or a row's columns"
            ),
        ] = None,
        per_document: Annotated[
            int | None, Field(description="The most hits from one document", ge=1)
        ] = None,
        fresh: Annotated[
            bool, Field(description="Also search the files that are new or have changed")
        ] = True,
    ) -> dict[str, Any]:
        """Find passages in the indexed documents as they now are, by meaning and by words.

        Meaning works in English only. Hits come best first, and the nearest are given even if
        none is relevant, so judge each by its text. Double quotes ask for a phrase. Use `exact` or
        `regex` for every use of a name or a code. To see more, pass a hit's `id` and its `start`,
        `line` or `page` to `read`. `outdated` names any hit's file that has gone.
        """
        is_ranked = not exact and not regex
        with self._opened() as index:
            hits = index.search(
                query,
                k if is_ranked else k + 1,
                exact=exact,
                regex=regex,
                path=path or None,
                where=where,
                per_document=per_document,
                fresh=fresh,
            )
        has_more = None if is_ranked else len(hits) > k
        about = _given(has_more=has_more, outdated=hits.outdated, notes=hits.notes)
        return _sendable({"hits": list(map(_describe, hits[:k])), **about})

    def read(
        self,
        id: Annotated[str | int, Field(description="The document's id, as a hit gives it")],
        start: Annotated[
            int | None, Field(description="A place in it, in characters, such as a hit's", ge=0)
        ] = None,
        line: Annotated[int | None, Field(description="Or a line, from 1", ge=1)] = None,
        page: Annotated[int | None, Field(description="Or a page or slide, from 1", ge=1)] = None,
        before: Annotated[
            int | None,
            Field(
                description="Characters to give before it: 1,000 for `start`, and otherwise 0",
                ge=0,
                le=_MOST_EACH_SIDE,
            ),
        ] = None,
        after: Annotated[
            int | None,
            Field(
                description="Characters to give from it on: 2,000, or the rest of a `page`",
                ge=1,
                le=_MOST_EACH_SIDE,
            ),
        ] = None,
    ) -> dict[str, Any]:
        """Read a document as it now is, from its start or around a place. Of a PDF, its words.

        If `has_more` is true, the document goes on: call again with the `end` that this gave as
        `start`, and with `before` 0.
        """
        with self._opened() as index:
            try:
                part = index.read(
                    stored_id(index, id),
                    start=start,
                    line=line,
                    page=page,
                    before=(1000 if start else 0) if before is None else before,
                    after=after or (None if page else 2000),
                )
            except KeyError:
                raise ValueError(
                    f"no document has the id {excerpt(str(id), 200)}; use one that `search` or "
                    "`list_files` gives"
                ) from None
        text = part.text[: 2 * _MOST_EACH_SIDE]
        place = _given(path=part.path, start=part.start, end=part.start + len(text))
        place |= _given(line=part.line, page=part.page)
        has_more = part.has_more or text != part.text
        return _sendable({"id": part.id, **place, "text": text, "has_more": has_more})

    def list_files(
        self,
        path: _Glob = None,
        offset: Annotated[int, Field(description="How many to pass over", ge=0)] = 0,
    ) -> dict[str, Any]:
        """List the files, tables and other documents that can be searched, by their ids.

        If `has_more` is true, call again with a larger `offset`, or with a `path`.
        """
        with self._opened() as index:
            files = index.files(path or None)
        shown = [_given(**each._asdict()) for each in files[offset : offset + _MOST_FILES]]
        has_more = offset + len(shown) < len(files)
        return _sendable({"files": shown, "total": len(files), "has_more": has_more})


class _StrictServer(MCPServer):
    """The SDK drops an argument that a tool lacks, so a misnamed filter would filter nothing."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema["additionalProperties"] = False
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        known = {tool.name: tool.input_schema["properties"] for tool in await self.list_tools()}
        if unknown := [key for key in arguments if key not in known.get(name, arguments)]:
            raise ToolError(
                f"{name} has no argument {excerpt(unknown[0])}; it takes {', '.join(known[name])}"
            )
        return await super().call_tool(name, arguments, context)


def serve(path: Path, model: Model) -> None:
    """Answer on standard input and output until the client closes them.

    Meanwhile the SDK sends anything else that is printed to standard error.

    Raises:
        ValueError, OSError: the file is missing, or is not an index that `model` wrote.
    """
    tools = _Tools(path, model)
    server = _StrictServer(
        "sentcomp",
        instructions=f"Searches the documents in {excerpt(str(path), 200)}, and changes nothing.",
        version=__version__,
        log_level="WARNING",
    )
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    for tool in (tools.search, tools.read, tools.list_files):
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
    server.run("stdio")
