"""The commands that split, prepare and describe text."""

import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from ..data_prep.options import PrepareOptions
from ..runtime.hardware import core_count
from ..runtime.output import as_private_as, atomic_write, check_free
from ..runtime.terminal import printable
from ..sources.options import SplitOptions
from .loading import sentences_of
from .parsing import SOURCE_HELP, Commands, Parser, add_command, add_json, add_options, options_from
from .printing import show


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, split, "print one sentence per line, as prepare sees them")
    _add_sources(parser)
    add_options(parser, SplitOptions)

    parser = add_command(commands, prepare, "write tokenised train, validation and test splits")
    _add_sources(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_options(parser, PrepareOptions)

    parser = add_command(commands, stats, "describe a prepared dataset, beside the paper's corpus")
    parser.add_argument("dataset", metavar="DIR", help="a prepared dataset's folder or Hub id")
    parser.add_argument("--plot", type=Path, metavar="X.png", help="also draw the histograms there")
    add_json(parser)


def _add_sources(parser: Parser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="in folders, leave these out"
    )
    parser.add_argument("--no-ignore", action="store_true", help="also read what git ignores")


def _folder_rules(arguments: Namespace) -> dict[str, object]:
    return {"exclude": arguments.exclude, "gitignore": not arguments.no_ignore}


def split(arguments: Namespace) -> None:
    from ..data_prep.inputs import open_data

    options = options_from(SplitOptions, arguments)
    with open_data(arguments.sources, options, **_folder_rules(arguments)) as data:
        batches, _ = sentences_of(data, options, "test", None)
        for texts in batches:
            sys.stdout.buffer.write("".join(f"{printable(text)}\n" for text in texts).encode())


def prepare(arguments: Namespace) -> None:
    from ..sources.finding import open_sources

    options = options_from(PrepareOptions, arguments)
    check_free(arguments.out)
    with (
        open_sources(arguments.sources, options, **_folder_rules(arguments)) as sources,
        as_private_as(arguments.sources, arguments.out),
    ):
        from ..data_prep import prepare as preparation
        from ..data_prep.mapping import describe_left_out

        manifest = preparation.prepare(sources, arguments.out, options)
    counts = manifest["counts"]
    print(
        f"{counts['documents']:,} documents, {counts['sentences']:,} sentences, "
        f"split by {manifest['split_by']}"
    )
    for name, size in manifest["splits"].items():
        print(f"{name:<10} {size['sentences']:>13,} sentences {size['tokens']:>15,} tokens")
    print(f"Left out: {describe_left_out(Counter(counts)) or 'nothing'}")


def stats(arguments: Namespace) -> None:
    from ..data_prep import statistics
    from ..data_prep.dataset import PreparedDataset

    if arguments.plot:
        check_free(arguments.plot)
        if arguments.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot {arguments.plot}: end the name in .png, .svg or .pdf")
    dataset = PreparedDataset.require(arguments.dataset)
    from ..evaluation import corpus

    results = statistics.describe(dataset, core_count())
    show(arguments, results, corpus.format_statistics(results))
    if arguments.plot:
        with (
            as_private_as([arguments.dataset], arguments.plot),
            atomic_write(arguments.plot) as draft,
        ):
            corpus.length_histograms(results).savefig(draft, format=arguments.plot.suffix[1:])
