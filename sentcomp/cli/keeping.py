"""The commands that look after an index: they list, extract, erase and check its documents."""

import json
import re
from argparse import Namespace
from pathlib import Path

from ..runtime.terminal import logger, printable
from .parsing import Commands, Parser, add_command, add_model

_MOST_DAMAGED_SHOWN = 100
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


def _add_index(parser: Parser) -> Parser:
    add_model(parser, "sentcomp-base")
    parser.add_argument("file", type=Path, metavar="FILE")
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

    parser = _add_index(add_command(commands, remove, "erase documents from an index"))
    parser.add_argument("ids", nargs="+", metavar="ID", help="as `sentcomp list` shows it")

    _add_index(add_command(commands, verify, "check that all of an index can be read back"))


def list_entries(arguments: Namespace) -> None:
    from ..index.api import open_existing
    from ..index.folders.listing import entries

    with open_existing(arguments.file, arguments.model) as file:
        for entry in entries(file, arguments.rows, arguments.gone):
            notes = [] if entry.rows is None else [f"{entry.rows:,} row(s)"]
            notes += ["gone"] * entry.gone + ["missing, but searched"] * entry.missing
            line = f"{entry.bytes:11,}  {printable(str(entry.id))}"
            line += f"  ({', '.join(notes)})" if notes else ""
            print(json.dumps(entry._asdict()) if arguments.json else line)


def extract(arguments: Namespace) -> None:
    from ..index.api import open_existing
    from ..index.folders.extract import extract as extract_all

    with open_existing(arguments.file, arguments.model, salvage=True) as file:
        count = extract_all(file, arguments.out, arguments.overwrite, arguments.gone)
        with file.reading() as reader:
            gone = 0 if arguments.gone else len(reader.catalog.gone)
    more = f"; --gone would add {gone:,} file(s) that have gone from their folders" if gone else ""
    logger.info(f"wrote {count:,} document(s) under {arguments.out}{more}")


def remove(arguments: Namespace) -> None:
    from ..index.api import open_existing
    from ..index.store.entries import Id
    from ..index.store.erasure import known_ids
    from ..index.store.erasure import remove as remove_all

    with open_existing(arguments.file, arguments.model) as file:
        catalog = file.whole_catalog()
        known, count = known_ids(catalog), len(catalog.documents)
        keys: list[Id] = []
        for typed in arguments.ids:
            key = int(typed) if typed not in known and _INTEGER.fullmatch(typed) else typed
            if key not in known:
                raise ValueError(
                    f"{arguments.file}: has no document with the id {typed!r}, so nothing was "
                    "removed; `sentcomp list` shows the ids"
                )
            keys.append(key)
        remove_all(file, keys)
        count -= len(file.whole_catalog().documents)
    logger.info(
        f"erased {count:,} document(s); a file that is still in its folder comes back with the "
        "next `sentcomp index`, unless you --exclude it"
    )


def verify(arguments: Namespace) -> None:
    from ..index.api import open_existing
    from ..index.store.rebuilding import verify as verify_all

    with open_existing(arguments.file, arguments.model, salvage=True) as file:
        sound, names, lost, fault = verify_all(file)
    for name in names[:_MOST_DAMAGED_SHOWN]:
        logger.warning(f"{name} is damaged")
    if lost or fault:
        raise ValueError(
            f"{arguments.file}: is damaged{f' ({fault})' if fault else ''}; {lost:,} document(s) "
            f"are lost and {sound:,} are sound; `sentcomp index` mends it from its sources"
        )
    print(printable(f"{arguments.file}: all {sound:,} document(s) are sound"))
