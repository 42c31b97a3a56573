"""The command that searches an index."""

import argparse
import json
import math
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..runtime.terminal import excerpt, logger
from .parsing import Commands, add_command, add_model, natural, positive

_USUAL_HITS = 10
_MOST_STALE_SHOWN = 10


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        example = json.dumps({"team": "app"})
        raise argparse.ArgumentTypeError(f"must be JSON such as '{example}', not {excerpt(text)}")
    return value


def _score(text: str) -> float:
    try:
        score = float(text)
    except ValueError:
        score = math.nan
    if math.isnan(score):
        raise argparse.ArgumentTypeError(f"must be a number, not {text!r}")
    return score


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, search, "find an index's passages by meaning and words")
    add_model(parser, "sentcomp-base")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument(
        "-k",
        type=positive,
        metavar="N",
        help=f"most hits (default: {_USUAL_HITS}, or all with --exact)",
    )
    parser.add_argument(
        "--exact",
        action="store_true",
        help="list every passage that has these words in order, and exit with 1 if none has",
    )
    parser.add_argument(
        "--per-document",
        type=positive,
        metavar="N",
        help="most hits from one document (default: any number, or 1 with --json alone)",
    )
    parser.add_argument(
        "-C", "--context", type=natural, metavar="N", help="show N passages on each side of a hit"
    )
    parser.add_argument(
        "--path",
        action="append",
        metavar="GLOB",
        help="search only the files that match, such as '*.pdf', work/ or '!old/'; may be repeated",
    )
    parser.add_argument(
        "--where",
        type=_json_object,
        metavar="JSON",
        help="""search only the documents whose metadata passes, such as '{"week": {"$gte": 3}}'""",
    )
    parser.add_argument(
        "--min-score", type=_score, default=-math.inf, metavar="X", help="leave out weaker hits"
    )
    parser.add_argument(
        "--candidates",
        type=natural,
        metavar="N",
        help="passages to score closely: more is better, and 0 is fastest (default: 10 to 30)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def search(arguments: Namespace) -> None:
    query, is_exact = arguments.query, arguments.exact
    if not query.strip():
        raise ValueError("the query is empty; give some words to search for")
    from ..index.query.exact import search_exactly
    from ..index.query.filters import parse_filter
    from ..index.query.freshness import stale_files
    from ..index.query.search import ALL, Request
    from ..index.query.search import search as search_by_meaning
    from ..index.query.selection import Selection
    from ..records.checks import checked_texts
    from .hit_lines import as_json, as_lines
    from .keeping import open_index

    where = parse_filter(arguments.where) if arguments.where else None
    request = Request(
        min(arguments.k or (ALL if is_exact else _USUAL_HITS), ALL),
        arguments.candidates,
        arguments.per_document or (1 if arguments.json and not is_exact else ALL),
        arguments.context or 0,
        arguments.min_score,
        Selection(where, paths=arguments.path),
    )
    queries = checked_texts(query)
    with open_index(arguments.file, arguments.model) as index:
        file = index.file
        if is_exact:
            hits = search_exactly(file, query, request)
        else:
            (hits,) = search_by_meaning(file, queries, request)
        stale = list(stale_files(file, hits))

    if not hits and is_exact:
        sys.exit(1)  # silently, as grep does
    if not hits:
        is_limited = where or arguments.path or arguments.min_score > -math.inf
        logger.info("no passage passes the filters" if is_limited else f"{file.path} holds no text")
    with_span = arguments.per_document is not None or arguments.context is not None
    for place, found in enumerate(hits):
        if arguments.json:
            print(as_json(found.hit, with_span, with_context=bool(arguments.context)))
        else:
            separator = ["--"] if place and arguments.context else []
            print(*separator, *as_lines(found, query, is_exact), sep="\n")
    sys.stdout.flush()  # so that the warnings come last
    for name, fate in stale[:_MOST_STALE_SHOWN]:
        logger.warning(f"{name}: {fate} since it was indexed; run `sentcomp index` again")
    if more := stale[_MOST_STALE_SHOWN:]:
        logger.warning(f"and so have {len(more):,} more file(s)")
