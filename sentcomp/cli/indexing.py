"""The command that makes an index, and brings it up to date."""

from argparse import BooleanOptionalAction, Namespace
from contextlib import suppress
from pathlib import Path

from ..runtime.terminal import logger, printable
from ..sources.options import ReadOptions
from .keeping import open_index
from .parsing import SOURCE_HELP, Commands, add_command, add_model, add_options

_EPILOG = """Run it again to resume, to follow changes or to mend damage. A file that has gone
from a folder then leaves the searches, but is kept: `sentcomp extract --gone` restores it. The
index remembers its sources and their flags; give a flag '' to forget it."""
_KEYWORDS = """column id_column encoding format originals exclude ignore keep_missing prune dry_run
stop_after""".split()


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands, index, "store documents in one file that can be searched", _EPILOG
    )
    add_model(parser, "sentcomp-base")
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help=f"{SOURCE_HELP} (default: those that the index remembers, or else this folder)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the index (default: the nearest .sentcomp.index, or else a new one here)",
    )
    parser.add_argument(
        "--id-column", "--id_column", metavar="COLUMN", help="a table's ids (default: FILE#ROW)"
    )
    add_options(parser, ReadOptions)
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="GLOB",
        help="leave out a folder's files that match; may be repeated, and '' forgets earlier ones",
    )
    parser.add_argument(
        "--ignore",
        action=BooleanOptionalAction,
        help="leave out what .gitignore files name, as a new index does",
    )
    parser.add_argument(
        "--keep-missing",
        action=BooleanOptionalAction,
        help="keep files searchable after they have left their folder",
    )
    parser.add_argument(
        "--prune",
        action="store_true",
        help="erase these sources' files that are gone, as `sentcomp list --gone` shows them",
    )
    parser.add_argument(
        "--originals",
        action=BooleanOptionalAction,
        help="keep the bytes of tables, PDFs and the like as well as their text, as is the default",
    )
    parser.add_argument(
        "--stop-after",
        choices=("words", "meaning"),
        help="end once files can be found by these, and leave the rest for another run",
    )
    once_or_on = parser.add_mutually_exclusive_group()
    once_or_on.add_argument(
        "--watch", action="store_true", help="then keep following the sources, until Ctrl-C"
    )
    once_or_on.add_argument(
        "--dry-run", action="store_true", help="list what would be done, and change nothing"
    )


def index(arguments: Namespace) -> None:
    from ..index import NEAREST_NAME, nearest_index

    out = arguments.out or nearest_index() or Path(NEAREST_NAME)
    keywords = {name: getattr(arguments, name) for name in _KEYWORDS}
    if arguments.watch:  # the last pass waits until it is idle
        keywords["stop_after"] = arguments.stop_after or "meaning"
    with open_index(out, arguments.model, read_only=arguments.dry_run) as opened:
        done = opened.update(*arguments.sources, **keywords)
        left_alone = f"{done.unchanged:,} file(s) unchanged and {done.skipped:,} skipped"
        left_alone += f"; {done.moved:,} had moved" if done.moved else ""
        left_alone += f"; {done.ignored:,} ignored" if done.ignored else ""
        if arguments.dry_run:
            for action, name in done.actions:
                print(f"{action:6} {printable(name)}")
            read = sum(action in ("add", "update") for action, _ in done.actions)
            logger.info(
                f"would read {read:,} file(s) of {done.bytes_read:,} bytes; {left_alone}. "
                "Nothing was changed"
            )
            return
        if done.ignored and not len(opened):
            logger.warning("every file is ignored or skipped; see --no-ignore and --exclude")
        logger.info(
            f"{done.written:,} document(s) written and {done.removed:,} removed; {left_alone}. "
            f"{out} holds {len(opened):,} in {out.stat().st_size:,} bytes"
        )
        if arguments.watch:
            with suppress(KeyboardInterrupt):  # which is how a watch is meant to end
                opened.watch(arguments.stop_after)
