"""The command line: flags, help and errors. It imports nothing slow; `_commands` does the work."""

import argparse
import dataclasses
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from . import __version__
from .data_prep.options import BERT_TOKENIZER, PrepareOptions, ReadOptions, SplitOptions
from .evaluation.options import STORAGE_TYPES, Condition
from .lm.options import LanguageModelOptions
from .runtime.terminal import describe_error, log_to_standard_error, logger, printable
from .training.options import RunOptions

_SOURCE = (
    "a text, JSON Lines, CSV or Parquet file (gzipped or not), a folder, -, or a Hub dataset id"
)
_TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
_TRAIN_EPILOG = """Every field of SentCompConfig (--hidden_size, --multiplier ...)
and of TrainingArguments (--max_steps, --learning_rate, --push_to_hub ...) is also a flag and a
recipe key. Flags override the recipe. To resume a run, give the same command again."""
_LM_TRAIN_EPILOG = """The model's fields (--variant, --context_sentences, --core_size,
--core_layers, --head_size, --head_layers ...) and those of TrainingArguments are also flags and
recipe keys. Under accelerate, this command is `accelerate launch train.py lm`."""
_SWEEP_EPILOG = """The flags of `sentcomp train` go after the grid's name, and apply to every cell:
--data above all, and --output_dir (default: runs/sweep- and the grid's name)."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"sentcomp: error: {printable(message)}; see `{self.prog} --help`\n")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def _add_options(parser: argparse.ArgumentParser, options: Any, underscores: bool = False) -> None:
    for field in dataclasses.fields(options):
        spellings = dict.fromkeys([f"--{field.name.replace('_', '-')}", f"--{field.name}"])
        settings = dict(field.metadata)
        if field.default is not None and field.default is not False:
            settings["help"] += " (default: %(default)s)"
        if "choices" not in settings and "action" not in settings:
            settings["metavar"] = field.name.split("_")[-1].upper()
        names = list(spellings)[-1:] if underscores else spellings
        parser.add_argument(*names, default=field.default, **settings)


def _add_model(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--model", default=default, help="a folder or Hub id (default: %(default)s)"
    )


def _add_lm_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="lm_command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *, model: bool = True, **extra: Any) -> Any:
        added = commands.add_parser(name, help=summary, description=summary, **extra)
        if model:
            _add_model(added, "runs/lm-sentence")
            added.add_argument("--encoder", help="where its encoder is, if that has moved")
        return added

    each = command("train", "train one, or resume it", model=False, epilog=_LM_TRAIN_EPILOG)
    each.add_argument(
        "--recipe",
        help="sentence (the default), two-grains, literal, no-context, token, or a YAML file",
    )
    each.add_argument("--output_dir", metavar="DIR", help="default: runs/lm- and the recipe's name")
    _add_options(each, LanguageModelOptions, underscores=True)

    each = command("evaluate", "score one in bits per byte")
    each.add_argument(
        "sources", nargs="+", metavar="DIR_OR_SOURCE", help=f"a prepared dataset; or {_SOURCE}"
    )
    each.add_argument(
        "--split", choices=("test", "validation"), default="test", help="of a prepared dataset"
    )
    each.add_argument("--limit", type=_positive, metavar="N", help="score at most N sentences")
    each.add_argument("--json", action="store_true", help="print JSON")
    _add_options(each, SplitOptions)

    each = command("generate", "continue a text, printing each sentence as it is written")
    each.add_argument(
        "prompt", nargs="?", default="", help="whole sentences (default: start a new document)"
    )
    each.add_argument(
        "--sentences", type=_positive, default=5, metavar="N", help="default: %(default)s"
    )
    each.add_argument(
        "--temperature", type=float, default=0.8, help="0 is greedy (default: %(default)s)"
    )
    each.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    each.add_argument("--no-cache", action="store_true", help="read everything again at each step")

    each = command("bench", "time long contexts, beside a token model of the core's size")
    each.add_argument("sources", nargs="+", metavar="DIR_OR_SOURCE", help="the text to read")
    each.add_argument(
        "--repeats", type=_positive, default=3, metavar="N", help="turns for each model"
    )
    each.add_argument("--json", action="store_true", help="print JSON")
    _add_options(each, SplitOptions)

    each = command("probe", "test whether an encoder's vectors show sentence order", model=False)
    each.add_argument("dataset", metavar="DIR", help="a prepared dataset's folder or Hub id")
    each.add_argument(
        "--model", default="sentcomp-small", help="the encoder (default: %(default)s)"
    )
    each.add_argument("--teacher", default=_TEACHER, help="default: %(default)s")
    each.add_argument(
        "--limit", type=_positive, default=16_000, metavar="N", help="most pairs to train on"
    )
    each.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    each.add_argument("--json", action="store_true", help="print JSON")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sentcomp", description="Turn a sentence into one vector, and back.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(
        name: str, summary: str, *, model: bool = False, **extra: Any
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, **extra)
        if model:
            _add_model(added, "sentcomp-small")
        return added

    each = command("roundtrip", "show a sentence and its reconstruction", model=True)
    each.add_argument("text")
    each.add_argument("--noise", type=float, default=0.0, help="level of noise on the vector")

    each = command("encode", "turn a file into a Parquet file of vectors", model=True)
    each.add_argument(
        "source", metavar="FILE", help="a text, JSON Lines, CSV or Parquet file, or -"
    )
    each.add_argument("--out", type=Path, required=True, metavar="X.parquet")
    each.add_argument(
        "--dtype", choices=STORAGE_TYPES, default="float32", help="how to store vectors"
    )
    each.add_argument(
        "--lines", action="store_true", help="one vector for each line of a text file"
    )
    each.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    _add_options(each, ReadOptions)

    each = command("decode", "turn a Parquet file of vectors back into text", model=True)
    each.add_argument("vectors", type=Path, metavar="X.parquet")
    each.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    each.add_argument("--overwrite", action="store_true", help="replace --out if it exists")

    each = command("split", "print one sentence per line, as prepare sees them")
    each.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCE)
    _add_options(each, SplitOptions)

    each = command("prepare", "write tokenised train, validation and test splits")
    each.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCE)
    each.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_options(each, PrepareOptions)

    each = command("stats", "describe a prepared dataset, beside the paper's corpus")
    each.add_argument("dataset", metavar="DIR", help="a prepared dataset's folder or Hub id")
    each.add_argument("--plot", type=Path, metavar="X.png", help="also draw the histograms there")
    each.add_argument("--json", action="store_true", help="print JSON")

    each = command("sizes", "count the paper's models' parameters, beside its own counts")
    each.add_argument("--json", action="store_true", help="print JSON")

    each = command("train", "train a model, or resume its training", epilog=_TRAIN_EPILOG)
    each.add_argument("--recipe", help="fast (the default), paper, small, finetune, or a YAML file")
    each.add_argument("--output_dir", metavar="DIR", help="default: runs/ and the recipe's name")
    _add_options(each, RunOptions, underscores=True)

    each = command("sweep", "train a grid of models, or resume it", epilog=_SWEEP_EPILOG)
    each.add_argument(
        "grid", metavar="NAME_OR_FILE", help="paper, miniature, ablations, or a YAML file"
    )
    each.add_argument("--dry-run", action="store_true", help="list the cells and estimate the cost")
    each.add_argument("--cell", type=int, metavar="N", help="run only cell N, counting from 0")
    each.add_argument(
        "--jobs", type=_positive, default=1, metavar="N", help="cells to run at once, sharing cores"
    )
    each.add_argument("--json", action="store_true", help="print JSON")

    each = command("evaluate", "score a model, beside a random-token control", model=True)
    each.add_argument(
        "sources", nargs="*", metavar="DIR_OR_SOURCE", help=f"a prepared dataset; or {_SOURCE}"
    )
    each.add_argument(
        "--split", choices=("test", "validation"), default="test", help="of a prepared dataset"
    )
    each.add_argument("--limit", type=_positive, metavar="N", help="score at most N sentences")
    each.add_argument(
        "--pairs", metavar="FILE", help="rows of two sentences and a similarity score"
    )
    each.add_argument("--seed", type=int, default=0, help="for the noise and the control")
    each.add_argument(
        "--report", type=Path, metavar="DIR", help="also write a page of plots and errors there"
    )
    each.add_argument("--json", action="store_true", help="print JSON")
    _add_options(each, Condition)
    _add_options(each, SplitOptions)

    each = command(
        "bench", "time a model beside the paper's best shape and the teacher", model=True
    )
    each.add_argument(
        "sources", nargs="*", metavar="DIR_OR_SOURCE", help="default: Python's documentation"
    )
    each.add_argument(
        "--limit", type=_positive, default=2000, metavar="N", help="sentences to time"
    )
    each.add_argument(
        "--repeats", type=_positive, default=3, metavar="N", help="turns for each model"
    )
    each.add_argument("--teacher", default=_TEACHER, help="default: %(default)s")
    each.add_argument("--paper-tokenizer", default=BERT_TOKENIZER, help="default: %(default)s")
    each.add_argument("--json", action="store_true", help="print JSON")
    _add_options(each, SplitOptions)

    _add_lm_commands(command("lm", "a language model that steps over sentences"))

    each = command("push", "publish a model or a prepared dataset to the Hub")
    each.add_argument("name", metavar="DIR", help="a model, a prepared dataset, or sentcomp-small")
    each.add_argument("repo_id", nargs="?", metavar="OWNER/NAME")
    each.add_argument("--private", action="store_true", help="create the repository as private")
    each.add_argument(
        "--to-folder", type=Path, metavar="DIR", help="write there instead of uploading"
    )

    each = command("demo", "serve a web page on 127.0.0.1", model=True)
    each.add_argument("--port", type=_positive, help="default: the first free one from 7860")
    return parser


def _interrupt(number: int, _: object) -> NoReturn:
    raise SystemExit(128 + number)  # unlike the default action, this lets drafts be cleaned up


def _run(argv: list[str]) -> None:
    # The recipe reads train's flags, because most of them belong to transformers' classes.
    words = 2 if argv[:1] == ["lm"] else 1
    if argv[words - 1 : words] == ["train"] and not {"-h", "--help"} & set(argv):
        arguments, flags = _parser().parse_args(argv[:words]), argv[words:]
    elif argv[:1] == ["sweep"]:
        arguments, flags = _parser().parse_known_args(argv)
    else:
        arguments, flags = _parser().parse_args(argv), []
    arguments.argv, arguments.flags = argv, flags
    from . import _commands, _lm_commands

    if arguments.command == "lm":
        getattr(_lm_commands, arguments.lm_command)(arguments)
    else:
        getattr(_commands, arguments.command)(arguments)


def main(argv: Sequence[str] | None = None) -> None:
    log_to_standard_error()
    previous = signal.signal(signal.SIGTERM, _interrupt)
    try:
        _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return
    except BrokenPipeError:  # as in `sentcomp split book.txt | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        message, code = "interrupted", 130
    except (ValueError, OSError, ModuleNotFoundError, FloatingPointError) as error:
        if os.environ.get("SENTCOMP_TRACEBACK"):
            raise
        message, code = describe_error(error), 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    # Out here the traceback is gone, and any progress bar that it held open has had its last say.
    logger.error(message)
    sys.exit(code)
