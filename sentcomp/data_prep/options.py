"""Settings for reading and preparing text. Light to import, so that `--help` can list them."""

from dataclasses import dataclass, field
from typing import Any

from .readers import FORMATS

BERT_TOKENIZER = "google-bert/bert-base-uncased"
SPLITS = ("train", "validation", "test")

MAX_SENTENCE_CHARACTERS = 511  # the paper keeps sentences under 512
MAX_RECORD_CHARACTERS = 32_000_000  # ten times War and Peace
MAX_NESTING = 200
MAX_GZIP_RATIO = 200  # prose shrinks about 3 times, and repetitive logs about 50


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


@dataclass(frozen=True, kw_only=True)
class PrepareOptions(SplitOptions):
    """How to turn files into a dataset with three splits."""

    tokenizer: str = option(BERT_TOKENIZER, "a tokenizer's folder or Hub id, or a bundled model")
    seed: int = option(0, "decides which documents are held out", type=int)
    max_train: int | None = option(None, "most sentences in the training split", type=int)
    max_validation: int | None = option(None, "most sentences in the validation split", type=int)
    max_test: int | None = option(None, "most sentences in the test split", type=int)
    num_proc: int | None = option(None, "worker processes (default: one per core)", type=int)
    license: str | None = option(None, "the text's licence, for the cards, such as cc-by-sa-3.0")

    def __post_init__(self) -> None:
        for name in ("max_train", "max_validation", "max_test", "num_proc", "seed"):
            value = getattr(self, name)
            least = 0 if name == "seed" else 1
            if value is not None and value < least:
                raise ValueError(f"--{name.replace('_', '-')} must be at least {least}")
