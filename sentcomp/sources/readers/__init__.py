"""The file formats that a source may have. A new one is a file here and a line in `FORMATS`.

A reader is a module with two functions:

- `text_rows(file, column, id_column, others)` yields a `TextRow` for each row of the file, with
  its other columns if `others` is true.
- `rows(file)` yields a `Row` for each row, for callers that need several columns.

`file` is a `TextFile`, or a `ByteFile` if the format is binary. A reader is imported when it is
first used, so that `--help` can list the formats at once, and only those who read a format need
its library.
"""

import importlib
import json
import re
from types import ModuleType
from typing import NamedTuple

from ...runtime.extras import full_install

_STRING = r'\s*"(?:[^"\\\n]|\\.)*"\s*'
# An object, an array of objects, or an array of strings.
_OPENS_JSON = re.compile(rf'\s*(?:(?:\[\s*)?\{{{_STRING}:|\[{_STRING}(?:,\s*"|\]\s*$))')


class Format(NamedTuple):
    title: str  # for messages
    module: str
    suffixes: tuple[str, ...]
    is_binary: bool = False

    @property
    def reader(self) -> ModuleType:
        with full_install():
            return importlib.import_module(f".{self.module}", __name__)


# The keys are the choices of --format.
FORMATS = {
    "text": Format("text", "plain_text", (".txt", ".text", ".md", ".rst")),
    "jsonl": Format("JSON Lines", "json_lines", (".jsonl", ".ndjson", ".json")),
    "csv": Format("CSV", "csv_table", (".csv", ".tsv", ".tab")),
    "parquet": Format("Parquet", "columnar", (".parquet",), is_binary=True),
    "arrow": Format("Arrow", "columnar", (".arrow",), is_binary=True),
}


def format_for_suffix(suffix: str) -> str | None:
    """The format whose files end in `suffix`, such as ".tsv", if there is one."""
    return next((name for name, known in FORMATS.items() if suffix in known.suffixes), None)


def format_for_content(head: bytes) -> str:
    """The format of a file whose name does not tell, from its opening bytes."""
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):  # a file, or a stream
        return "arrow"
    start = head[:4096].decode(json.detect_encoding(head), "replace")
    return "jsonl" if _OPENS_JSON.match(start) else "text"


def format_titles() -> str:
    """Every format in a phrase, as in "text, CSV or Parquet"."""
    *others, last = (known.title for known in FORMATS.values())
    return f"{', '.join(others)} or {last}"
