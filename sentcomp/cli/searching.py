"""The command that searches an index."""

import argparse
import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runtime.bundled import RECORD_MODEL
from ..runtime.terminal import excerpt, logger
from .loading import required_nearest_index
from .parsing import Commands, Parser, add_command, add_model, natural, positive

if TYPE_CHECKING:
    from ..index import Hits

_MOST_OUTDATED_SHOWN = 10
_EPILOG = """The first of several words is FILE if it is an index or ends in .index. Otherwise it is
the nearest .sentcomp.index, in this folder or above. Put -- before words that start with a dash."""


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        example = json.dumps({"team": "app"})
        raise argparse.ArgumentTypeError(f"must be JSON such as '{example}', not {excerpt(text)}")
    return value


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, search, "find passages by meaning and words", _EPILOG)
    parser.usage = "%(prog)s [options] [FILE] QUERY..."
    add_model(parser, RECORD_MODEL)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument(
        "-k", type=positive, metavar="N", help="most hits (default: 10, or all exact matches)"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--exact",
        action="store_true",
        help="list every passage that has these words in order, and exit with 1 if none has",
    )
    kind.add_argument(
        "--regex", action="store_true", help="likewise, the lines that match a regular expression"
    )
    parser.add_argument(
        "-l", "--files-with-matches", action="store_true", help="print only each file's path"
    )
    parser.add_argument(
        "--per-document",
        type=positive,
        metavar="N",
        help="most hits from one document (default: any number, or 1 with --json alone)",
    )
    parser.add_argument(
        "-C",
        "--context",
        type=natural,
        metavar="N",
        help="show N passages around a hit, or N lines",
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
    parser.add_argument("--min-score", type=float, metavar="X", help="leave out weaker hits")
    parser.add_argument(
        "--candidates",
        type=natural,
        metavar="N",
        help="passages to score closely: more is better, and 0 is fastest",
    )
    parser.add_argument(
        "--no-fresh",
        action="store_true",
        help="search only what was indexed, without looking for new and changed files",
    )
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def parse(parser: Parser, argv: list[str]) -> Namespace:
    """Flags may come among the words, which argparse does not allow."""
    end = argv.index("--") if "--" in argv else len(argv)
    arguments, others = parser.parse_known_args(argv[:end])
    parser.prog += " search"
    if flags := [word for word in others if word.startswith("-") and " " not in word]:
        parser.error(f"{flags[0]} is not a flag; to search for it, put -- before it")
    arguments.words += [*others, *argv[end + 1 :]]
    return arguments


def _file_and_query(words: list[str]) -> tuple[Path, str]:
    from ..index import is_index

    if len(words) > 1 and (words[0].endswith(".index") or is_index(words[0])):
        return Path(words[0]), " ".join(words[1:])
    if not words:
        raise ValueError("the query is empty; give some words to search for")
    return required_nearest_index(), " ".join(words)


def search(arguments: Namespace) -> None:
    from ..index import Index
    from .hit_lines import as_json, as_lines, path_lines

    file, query = _file_and_query(arguments.words)
    is_ranked = not arguments.exact and not arguments.regex
    is_one_each = arguments.files_with_matches or (arguments.json and is_ranked)
    with Index(file, arguments.model, read_only=True) as index:
        hits = index.search(
            query,
            arguments.k or "auto",
            arguments.candidates,
            exact=arguments.exact,
            regex=arguments.regex,
            where=arguments.where,
            path=arguments.path,
            per_document=arguments.per_document or (1 if is_one_each else None),
            context=arguments.context or 0,
            min_score=arguments.min_score,
            fresh=not arguments.no_fresh,
        )
    if arguments.files_with_matches:
        lines = path_lines(hits, arguments.json)
    elif arguments.json:
        with_span = arguments.per_document is not None or arguments.context is not None
        lines = [as_json(hit, with_span, bool(arguments.context)) for hit in hits]
    else:
        lines = as_lines(hits, is_ranked, bool(arguments.context))
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()  # so that the warnings come last
    _warn_of_outdated(hits)
    if not hits and not is_ranked:
        sys.exit(1)  # silently, as grep does
    if not hits:
        is_limited = arguments.where or arguments.path or arguments.min_score is not None
        logger.info("no passage passes the filters" if is_limited else f"{file} has no such text")


def _warn_of_outdated(hits: "Hits") -> None:
    for name, fate in list(hits.outdated.items())[:_MOST_OUTDATED_SHOWN]:
        logger.warning(f"{name}: {fate} since it was indexed; run `sentcomp index` again")
    if (more := len(hits.outdated) - _MOST_OUTDATED_SHOWN) > 0:
        logger.warning(f"and so have {more:,} more file(s)")
