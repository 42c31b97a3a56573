"""The pieces that every command's flags are declared with."""

import argparse
import dataclasses
from argparse import Namespace
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar

from ..runtime.bundled import DEFAULT_MODEL
from ..runtime.terminal import printable
from ..sources.readers import format_titles

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
OptionsClass = TypeVar("OptionsClass", bound="DataclassInstance")

SOURCE_HELP = f"a {format_titles()} file (gzipped or not), a folder, -, or a Hub dataset id"
DEFAULT_TEACHER = "sentence-transformers/all-MiniLM-L6-v2"


class Parser(argparse.ArgumentParser):
    """Takes no abbreviated flags, and reports a mistake in one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"sentcomp: error: {printable(message)}; see `{self.prog} --help`\n")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


def add_options(
    parser: Parser | argparse._ArgumentGroup,
    options: type[OptionsClass],
    underscores: bool = False,
    leave_out: Collection[str] = (),
) -> None:
    """A flag for each field of a dataclass. Those of training have `underscores`."""
    for field in dataclasses.fields(options):
        if field.name in leave_out:
            continue
        settings = dict(field.metadata)
        if field.default is not None and field.default is not False:
            settings["help"] += " (default: %(default)s)"
        if "choices" not in settings and "action" not in settings:
            settings["metavar"] = field.name.split("_")[-1].upper()
        name = field.name if underscores else field.name.replace("_", "-")
        parser.add_argument(f"--{name}", default=field.default, **settings)


def add_model(parser: Parser, default: str = DEFAULT_MODEL) -> None:
    parser.add_argument(
        "--model",
        default=default,
        help="a bundled model, a folder or a Hub id (default: %(default)s)",
    )
    if default == DEFAULT_MODEL:  # only a vector model can be of a user's own design
        add_trust(parser)


def add_trust(parser: Parser) -> None:
    parser.add_argument(
        "--trust-remote-code",
        action="store_true",
        help="run the code of a user's own design, if the model comes with any",
    )


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_command(
    commands: Commands, run: Callable[[Namespace], None], summary: str, epilog: str | None = None
) -> Parser:
    """Add a command that has the name of the function `run`, and calls it."""
    parser = commands.add_parser(run.__name__, help=summary, description=summary, epilog=epilog)
    parser.set_defaults(run=run)
    return parser


def options_from(kind: type[OptionsClass], arguments: Namespace) -> OptionsClass:
    """The values of the flags that `add_options` declared for `kind`."""
    names = [field.name for field in dataclasses.fields(kind)]
    return kind(**{name: getattr(arguments, name) for name in names})
