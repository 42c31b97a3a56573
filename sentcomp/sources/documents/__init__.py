"""Documents: files whose words have to be read out of a layout, such as PDF, Word and mail.

A new kind is a module here and a line in `kinds.py`. The module is imported when it is first used.
Its `read(file, reading)` yields the document's parts, and raises `ValueError` with the cause.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...runtime.terminal import first_line
from ..files import ByteFile
from .reading import Heading, Page, Part, Reading

_INVISIBLE = re.compile("[\x00\xad\ufeff]")  # they would split a word


@dataclass(frozen=True)
class Document:
    """Its `text` has a blank line between paragraphs. A table's row is one, with tabs in it."""

    text: str
    page_starts: tuple[int, ...] = ()  # in `text`; empty if it has no pages
    page_unit: str = ""  # "page", "slide" or "sheet"
    page_names: tuple[str, ...] = ()  # of sheets
    headings: tuple[tuple[int, int], ...] = ()  # where each starts, and its level; each is one line
    fields: dict[str, Any] = field(default_factory=dict)  # JSON values, for filters
    warnings: tuple[str, ...] = ()  # of what was left out; the caller shows them


def read_document(name: str, data: bytes | ByteFile, encoding: str | None = None) -> Document:
    """The words of a document.

    Args:
        name: the file's name, which says what kind it is, and starts every message.
        data: its bytes, gzipped or not.
        encoding: the value of `--encoding`, for text that does not declare its own.

    Raises:
        ValueError: it is scanned, encrypted or broken, it is past a limit, or the library for its
            kind is not installed.
    """
    reading = Reading(encoding)
    try:
        file = ByteFile(data if isinstance(data, bytes) else data.content, name)
        document = _joined(reading.parts(file), reading, name)
    except ValueError as error:
        raise ValueError(f"{name}: {first_line(error).removeprefix(f'{name}: ')}") from error
    if document.warnings and not document.text:
        raise ValueError(document.warnings[0])
    return document


def _joined(parts: Iterable[Part], reading: Reading, name: str) -> Document:
    texts: list[str] = []
    pages, headings, size = [], [], 0
    for part in parts:
        if isinstance(part, Page):
            if part.runs_on and texts and texts[-1].endswith("\n\n"):
                texts[-1], size = f"{texts[-1][:-2]} ", size - 1
            pages.append((size, part))
        elif text := _clean(" ".join(part.text.split()) if isinstance(part, Heading) else part):
            headings += [(size, part.level)] if isinstance(part, Heading) else []
            texts.append(f"{text}\n\n")
            size += len(texts[-1])
    text = "".join(texts)[:-1]
    return Document(
        text,
        tuple(min(start, len(text)) for start, _ in pages),
        pages[0][1].unit if pages else "",
        tuple(page.name for _, page in pages) if any(page.name for _, page in pages) else (),
        tuple(headings),
        reading.fields,
        tuple(f"{name}: {warning}" for warning in dict.fromkeys(reading.warnings)),
    )


def _clean(paragraph: str) -> str:
    paragraph = _INVISIBLE.sub("", paragraph.replace("\r\n", "\n").replace("\r", "\n"))
    # This joins surrogate pairs, and replaces a lone half.
    return paragraph.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()
