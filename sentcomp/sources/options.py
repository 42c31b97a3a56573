"""Settings for reading and splitting text. Light to import, so that `--help` can list them."""

from dataclasses import dataclass, field
from typing import Any

from .readers import FORMATS


def option(default: Any, description: str, **argparse_options: object) -> Any:
    """A dataclass field that is also a flag."""
    return field(default=default, metadata={"help": description, **argparse_options})


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to get text out of a file."""

    column: str | None = option(
        None, "the column or JSON key that holds the text (default: text, sentence or content)"
    )
    encoding: str | None = option(None, "the files' encoding (default: detected)")
    format: str | None = option(
        None, "the files' format (default: from their names)", choices=tuple(FORMATS)
    )


@dataclass(frozen=True, kw_only=True)
class SplitOptions(ReadOptions):
    """How to read a file and cut its text into sentences."""

    layout: str = option(
        "auto",
        "what a line is: part of a hard-wrapped paragraph, a paragraph, or a sentence",
        choices=("auto", "wrapped", "paragraphs", "sentences"),
    )
    splitter: str = option(
        "builtin",
        "Punkt with built-in English rules, or NLTK's pretrained English model (a download)",
        choices=("builtin", "pretrained"),
    )
