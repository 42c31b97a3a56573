"""Jupyter notebooks: each cell, and the text that it printed. Formats 2 to 4."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..decoding import decode
from ..files import ByteFile
from .reading import Part, Reading
from .web_page import fragment_parts

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DATA_URI = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+")
_PLACEHOLDER = re.compile(r"<[^<>\n]*>|\[<[^\n]*>\]")  # such as "<Figure size 640x480>"


def read(file: ByteFile, reading: Reading) -> list[Part]:
    text = decode(file.read(), reading.encoding)
    try:
        notebook = json.loads(text, strict=False)
        sheets = notebook.get("worksheets", [notebook])
        return [part for sheet in sheets for cell in sheet["cells"] for part in _parts(cell)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is cut short, damaged or not a notebook ({error}); mend it") from error


def _joined(lines: str | list[str] | None) -> str:
    if isinstance(lines, list) and not any(line.endswith(("\n", "\r")) for line in lines):
        return "\n".join(lines)  # format 2 leaves the line ends out
    return "".join(lines or "")


def _parts(cell: dict[str, Any]) -> Iterator[Part]:
    yield _DATA_URI.sub("", _joined(cell.get("source") or cell.get("input")))
    for output in cell.get("outputs") or ():
        forms = output.get("data") or {}
        plain = _joined(forms.get("text/markdown") or forms.get("text/plain") or output.get("text"))
        if "ename" in output:
            yield _as_shown(f"{output['ename']}: {output.get('evalue', '')}")
        elif plain and not (forms and _PLACEHOLDER.fullmatch(plain)):
            yield _as_shown(plain)
        else:
            yield from fragment_parts(_joined(forms.get("text/html")))


def _as_shown(printed: str) -> str:
    """Without colours, and with only the last state of a progress bar."""
    lines = _TERMINAL_CODE.sub("", printed).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
