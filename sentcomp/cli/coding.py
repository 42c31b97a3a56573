"""The commands that encode and decode text."""

import codecs
import sys
from argparse import Namespace
from pathlib import Path

from ..evaluation.options import STORAGE_TYPES, Condition
from ..runtime.bundled import DEFAULT_MODEL, bundled_folder
from ..runtime.output import as_private_as, atomic_write
from ..runtime.terminal import printable
from ..sources.options import ReadOptions
from ..sources.readers import format_titles
from .loading import load_codec
from .parsing import Commands, add_command, add_model, add_options, add_trust, options_from


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, roundtrip, "show a sentence and its reconstruction")
    add_model(parser)
    parser.add_argument("text")
    parser.add_argument("--noise", type=float, default=0.0, help="level of noise on the vector")

    parser = add_command(commands, encode, "turn a file into a Parquet file of vectors or records")
    add_model(parser)
    parser.add_argument("source", metavar="FILE", help=f"a {format_titles()} file, or -")
    parser.add_argument("--out", type=Path, required=True, metavar="X.parquet")
    parser.add_argument(
        "--dtype", choices=STORAGE_TYPES, default="float32", help="how to store vectors"
    )
    parser.add_argument("--lines", action="store_true", help="one row for each line of a text file")
    parser.add_argument(
        "--inexact", action="store_true", help="accept rows that their vectors cannot give back"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    add_options(parser, ReadOptions)

    parser = add_command(commands, decode, "turn such a Parquet file back into text")
    parser.add_argument(
        "--model", help="the model that wrote it (default: the bundled one that the file names)"
    )
    add_trust(parser)
    parser.add_argument("vectors", type=Path, metavar="X.parquet")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def roundtrip(arguments: Namespace) -> None:
    noise = Condition(noise=arguments.noise).noise
    from ..evaluation.round_trips import (
        format_record_trip,
        format_round_trip,
        record_trip,
        round_trip,
    )

    codec = load_codec(arguments)
    if codec.writes_records:
        print(format_record_trip(record_trip(codec, arguments.text, noise)))
    else:
        print(format_round_trip(round_trip(codec, arguments.text, noise)))


def encode(arguments: Namespace) -> None:
    from ..sources.finding import LocalSource, open_sources

    _check_output_file(arguments)
    with (
        as_private_as([arguments.source], arguments.out),
        open_sources([arguments.source], options_from(ReadOptions, arguments)) as sources,
    ):
        if len(sources) > 1:
            raise ValueError(f"{arguments.source}: is a folder; encode takes one file at a time")
        if isinstance(sources[0], LocalSource):
            sources[0].require_text_or_table()
        from ..codec.vector_file import encode_file

        encode_file(
            load_codec(arguments),
            sources[0],
            arguments.out,
            dtype=arguments.dtype,
            lines=arguments.lines,
            column=arguments.column,
            overwrite=arguments.overwrite,
            allow_inexact=arguments.inexact,
        )


def decode(arguments: Namespace) -> None:
    if arguments.out:
        _check_output_file(arguments)
    from ..codec.vector_file import VectorFile

    file = VectorFile(arguments.vectors)
    if arguments.model is None:
        arguments.model = file.model_name if bundled_folder(file.model_name) else DEFAULT_MODEL
    blocks = file.decode(
        load_codec(arguments), arguments.out.suffix.lower() if arguments.out else ""
    )
    if arguments.out:
        with (
            as_private_as([arguments.vectors], arguments.out),
            atomic_write(arguments.out, arguments.overwrite) as draft,
            draft.open("wb") as out,
        ):
            out.writelines(blocks)
    elif sys.stdout.isatty():
        for text in codecs.iterdecode(blocks, file.encoding, "replace"):
            print("\n".join(map(printable, text.replace("\r\n", "\n").split("\n"))), end="")
    else:
        sys.stdout.buffer.writelines(blocks)


def _check_output_file(arguments: Namespace) -> None:
    out = arguments.out
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder; --out names a file")
    if out.exists() and not out.is_file():
        raise FileExistsError(f"{out} is not an ordinary file; --out names one to create")
    if out.exists() and not arguments.overwrite:
        raise FileExistsError(f"{out} already exists; choose another name, or pass --overwrite")
