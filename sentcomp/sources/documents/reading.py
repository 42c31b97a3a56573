"""What the readers of documents share: the parts that they yield, and the state of one reading."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...runtime.extras import require
from ...runtime.terminal import excerpt, first_line
from ..files import ByteFile
from ..kinds import kind_of
from ..limits import MAX_DOCUMENT_BYTES, check_unpacked
from .isolation import isolated

NO_TEXT = "has no text, so it may be scanned; add text with an OCR program"
ENCRYPTED = "is encrypted; save a copy without the password"
_RAISED = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
_MOST_PARAGRAPHS_IN_A_CELL = 3


class Heading(NamedTuple):
    text: str
    level: int


class Page(NamedTuple):
    """The start of one."""

    unit: str
    name: str = ""
    runs_on: bool = False  # it starts in the middle of a sentence


Part = str | Heading | Page  # a string is a paragraph


def raised(digits: str) -> str:
    """A footnote's mark or a power, kept apart so that 80 and a raised 3 are not 803."""
    return f" {digits.translate(_RAISED)}"


def table_row(cells: Sequence[list[Part]]) -> list[Part]:
    """One line with tabs between its cells, unless the table only lays out a page."""
    parts = [part for cell in cells for part in cell]
    is_plain = all(isinstance(part, str) and "\t" not in part for part in parts)
    if not is_plain or len(cells) < 2 or max(map(len, cells)) > _MOST_PARAGRAPHS_IN_A_CELL:
        return parts
    return ["\t".join(" ".join(" ".join(map(str, cell)).split()) for cell in cells)]


@dataclass
class Reading:
    """One file being read. Its attachments share it, so nesting cannot multiply the limit."""

    encoding: str | None
    warnings: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    unpacked: int = 0

    def spend(self, size: int) -> None:
        self.unpacked += size
        check_unpacked("", self.unpacked, MAX_DOCUMENT_BYTES)

    def parts(self, file: ByteFile) -> Iterator[Part]:
        """From the reader for its name. However that fails, it raises `ValueError`."""
        if not (kind := kind_of(file.name)):
            raise ValueError("does not have the extension of a document")
        with _any_fault():
            size = file.measure()
            self.spend(size if file.is_gzipped and kind.module != "mailbox" else 0)
            if kind.module == "pdf":
                require("pypdfium2", "documents")
            reader = importlib.import_module(f".{kind.module}", __package__)
            if size and kind.is_text_file:
                yield from reader.read(file, self)
            elif size:
                in_memory = ByteFile(file.read(), file.name)
                parts, after = isolated(_read_whole, reader.read, in_memory, self)
                vars(self).update(vars(after))
                yield from parts

    def inner_parts(self, name: str, data: bytes) -> list[Part]:
        """Those of a document inside this one. If it cannot be read, there is a warning."""
        try:
            return [x for x in self.parts(ByteFile(data, name)) if not isinstance(x, Page)]
        except ValueError as error:
            self.warnings.append(f"left out {excerpt(name)}: {first_line(error)}")
            return []


@contextmanager
def _any_fault() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise
    except RecursionError:
        raise ValueError("is nested too deeply to read; save it as text") from None
    except (ImportError, OSError) as error:
        raise ValueError(str(error)) from error
    except Exception as error:
        raise ValueError(f"is cut short or damaged ({first_line(error)}); copy it again") from error


def _read_whole(
    read: Callable[..., Any], file: ByteFile, reading: Reading
) -> tuple[list[Part], Reading]:
    with _any_fault():
        return list(read(file, reading)), reading
