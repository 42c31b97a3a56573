"""What a visitor gives the page to store: typed text and files."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..runtime.terminal import logger
from ..sources.decoding import inspect_text
from ..sources.documents import read_document
from ..sources.files import ByteFile
from ..sources.kinds import is_document

MOST_CHARACTERS = 200_000  # in all, so that indexing takes seconds and not minutes
MOST_FILE_BYTES = 10 * 2**20

_ADVICE_ABOUT_A_FLAG = re.compile(r"; [^;]*--encoding[^;]*?( if that is wrong)?$")


class Text(NamedTuple):
    name: str  # empty if it was typed
    words: str
    page_starts: tuple[int, ...] = ()
    has_lines: bool = True  # the lines of `words` are those of the file


def check_total(texts: Sequence[Text]) -> None:
    if (total := sum(len(text.words) for text in texts)) > MOST_CHARACTERS:
        raise ValueError(
            f"that is {total:,} characters, and this page takes {MOST_CHARACTERS:,} in all; "
            "remove some, or use `sentcomp index`"
        )


def _for_a_visitor(message: str) -> str:
    """A visitor has no command line to put a flag on."""
    return _ADVICE_ABOUT_A_FLAG.sub(r"; save it as UTF-8\1", message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """This thread's, such as of pages that were not read. A visitor would not see the log."""
    thread, warnings = threading.get_ident(), []

    def goes_to_log(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            warnings.append(_for_a_visitor(record.getMessage()))
        return record.thread != thread

    logger.addFilter(goes_to_log)
    try:
        yield warnings
    finally:
        logger.removeFilter(goes_to_log)


def read_file(path: Path, name: str) -> Text:
    """Raises `ValueError`, with a cure that a visitor can follow."""
    try:
        if is_document(name):
            document = read_document(name, path.read_bytes())
            for warning in document.warnings:
                logger.warning(warning)
            text = Text(name, document.text, document.page_starts, has_lines=False)
        else:
            with inspect_text(ByteFile(path, name)).open() as file:
                text = Text(name, file.read(MOST_CHARACTERS + 1))
    except FileNotFoundError:
        raise ValueError(f"{name}: its upload has expired; upload it again") from None
    except ValueError as error:
        raise ValueError(_for_a_visitor(str(error))) from error
    if len(text.words) > MOST_CHARACTERS:
        raise ValueError(
            f"{name}: has more than the {MOST_CHARACTERS:,} characters that this page takes; "
            "use `sentcomp index`"
        )
    return text
