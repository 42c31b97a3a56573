"""The command that makes an index, and brings it up to date."""

from argparse import BooleanOptionalAction, Namespace
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from ..runtime.terminal import logger, printable
from ..sources.options import ReadOptions
from .parsing import SOURCE_HELP, Commands, add_command, add_model, add_options, options_from

_EPILOG = """Run it again to resume, to follow changes or to mend damage. A file that has gone
from a folder then leaves the searches, but is kept: `sentcomp extract --gone` restores it. The
index remembers --exclude, --no-ignore and --keep-missing."""


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands, index, "store documents in one file that can be searched", _EPILOG
    )
    add_model(parser, "sentcomp-base")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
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
        help="erase the files that have gone from these folders, or are now ignored",
    )
    parser.add_argument(
        "--no-originals",
        action="store_true",
        help="keep only the text of tables, PDFs and the like, and not their bytes as well",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="list what would be done, and change nothing"
    )


def index(arguments: Namespace) -> None:
    from ..index.api import coder_for, open_file
    from ..index.folders.dry_run import foresee, scratch_copy
    from ..index.folders.reading import Settings
    from ..index.folders.update import Sync, refuse_empty_folders
    from ..index.folders.walk import find_arguments
    from ..index.query.globs import matcher
    from ..index.store.index_file import refuse_folder
    from ..index.store.repair import made_sound

    out, options = arguments.out, options_from(ReadOptions, arguments)
    settings = Settings(
        options,
        arguments.id_column,
        originals=not arguments.no_originals,
        keep_missing=arguments.keep_missing,
        prune=arguments.prune,
        gitignore=arguments.ignore,
        exclude=tuple(arguments.exclude),
    )
    refuse_folder(out)
    for glob in filter(None, settings.exclude):
        matcher(glob)  # so that a bad one shows before the index is touched
    with ExitStack() as stack:
        found = find_arguments(arguments.sources, out, options, arguments.id_column, stack)
        if not out.exists():
            refuse_empty_folders(found)
        if arguments.dry_run:
            file = stack.enter_context(scratch_copy(out, coder_for(arguments.model)))
        else:
            file = stack.enter_context(open_file(out, arguments.model, salvage=True))
        if not (settings.prune or settings.keep_missing or file.choices().keep_missing):
            refuse_empty_folders(found)
        if arguments.dry_run:
            counts: Counter[str] = Counter()
            for action, name in foresee(file, settings, found, counts):
                print(f"{action:6} {printable(name)}")
            logger.info(
                f"would read {counts['read']:,} file(s) of {counts['bytes']:,} bytes; "
                f"{_left_alone(counts)}. Nothing was changed"
            )
            return
        sync = Sync(file, settings)
        with made_sound(file):
            sync.run(found)
        counts, held = sync.counts, len(file.whole_catalog().by_id)
    if counts["ignored"] and not held:
        logger.warning("every file is ignored or skipped; see --no-ignore and --exclude")
    logger.info(
        f"{counts['written']:,} document(s) written and {counts['removed']:,} removed; "
        f"{_left_alone(counts)}. {out} holds {held:,} in {out.stat().st_size:,} bytes"
    )


def _left_alone(counts: Counter[str]) -> str:
    summary = f"{counts['unchanged']:,} file(s) unchanged and {counts['skipped']:,} skipped"
    summary += f"; {counts['moved']:,} had moved" if counts["moved"] else ""
    return summary + (f"; {counts['ignored']:,} ignored" if counts["ignored"] else "")
