"""The commands that look after an index: they list, extract, erase and check its documents."""

import json
import re
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.terminal import logger, printable
from .parsing import Commands, Parser, add_command, add_model

if TYPE_CHECKING:
    from ..index import Index

_MOST_DAMAGED_SHOWN = 100
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


def open_index(path: Path | None, model: str, read_only: bool = True) -> "Index":
    """The nearest one, if there is no `path`. It is opened at its first use."""
    from .. import SentComp
    from ..index import Index, nearest_index

    if not (path := path or nearest_index()):
        raise FileNotFoundError("no index is here or above; name one, or run `sentcomp index`")
    return Index(path, SentComp.from_pretrained(model), read_only=read_only, lazy=True)


def _add_index(parser: Parser) -> Parser:
    add_model(parser, "sentcomp-base")
    parser.add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help="the index (default: the nearest)"
    )
    return parser


def add_commands(commands: Commands) -> None:
    summary = "show an index's files and other documents, with their sizes in bytes"
    parser = _add_index(commands.add_parser("list", help=summary, description=summary))
    parser.set_defaults(run=list_entries)
    parser.add_argument("--gone", action="store_true", help="only the files that are gone")
    parser.add_argument("--rows", action="store_true", help="also each row of each table")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")

    parser = _add_index(add_command(commands, extract, "write an index's documents back out"))
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    parser.add_argument(
        "--gone", action="store_true", help="also write the files that have gone from their folders"
    )

    parser = add_command(commands, remove, "erase documents from an index")
    add_model(parser, "sentcomp-base")
    parser.add_argument(
        "ids",
        nargs="+",
        metavar="[FILE] ID",
        help="the index (default: the nearest), and ids as `sentcomp list` shows them, or FOLDER/",
    )

    _add_index(add_command(commands, verify, "check that all of an index can be read back"))


def list_entries(arguments: Namespace) -> None:
    with open_index(arguments.file, arguments.model) as index:
        entries = index.entries(rows=arguments.rows, gone=arguments.gone)
    for entry in entries:
        notes = [] if entry.rows is None else [f"{entry.rows:,} row(s)"]
        notes += ["gone"] * entry.gone + ["missing, but searched"] * entry.missing
        line = f"{entry.bytes:11,}  {printable(str(entry.id))}"
        line += f"  ({', '.join(notes)})" if notes else ""
        print(json.dumps(entry._asdict()) if arguments.json else line)


def extract(arguments: Namespace) -> None:
    with open_index(arguments.file, arguments.model) as index:
        count, gone = index.extract(
            arguments.out, gone=arguments.gone, overwrite=arguments.overwrite
        )
    more = f"; --gone would add {gone:,} file(s) that have gone from their folders" if gone else ""
    logger.info(f"wrote {count:,} document(s) under {arguments.out}{more}")


def remove(arguments: Namespace) -> None:
    from ..index import Index, is_index, nearest_index

    first, *others = arguments.ids
    is_named = others and (first.endswith(".index") or is_index(first) or not nearest_index())
    path, typed_ids = (Path(first), others) if is_named else (None, arguments.ids)
    keys: list[int | str] = []
    with open_index(path, arguments.model) as index:  # which never makes a file
        for typed in typed_ids:
            keys.append(int(typed) if _is_int(typed) and not index.holds(typed) else typed)
            if not index.holds(keys[-1]):
                raise ValueError(
                    f"{index.path}: has no document with the id {typed!r}, so nothing was removed; "
                    "`sentcomp list` shows the ids"
                )
    with Index(index.path, index.codec) as writable:
        count = writable.remove(keys)
    logger.info(
        f"erased {count:,} document(s); a file that is still in its folder comes back with the "
        "next `sentcomp index`, unless you --exclude it"
    )


def _is_int(typed: str) -> bool:
    return bool(_INTEGER.fullmatch(typed)) and -(2**63) <= int(typed) < 2**63


def verify(arguments: Namespace) -> None:
    with open_index(arguments.file, arguments.model) as index:
        sound, lost, names, fault = verified = index.verify()
    for name in names[:_MOST_DAMAGED_SHOWN]:
        logger.warning(f"{name} is damaged")
    if not verified:
        raise ValueError(
            f"{index.path}: is damaged{f' ({fault})' if fault else ''}; {lost:,} document(s) "
            f"are lost and {sound:,} are sound; `sentcomp index` mends it from its sources"
        )
    print(printable(f"{index.path}: all {sound:,} document(s) are sound"))
