"""Which files are documents, by their names. Light to import."""

import os
from typing import NamedTuple


class Kind(NamedTuple):
    module: str  # in `documents/`
    suffixes: list[str]
    is_text_file: bool = False
    version: int = 1  # raise it when the reader improves, so that indexes read such files again


_OFFICE = """doc docx docm dotx dotm odt ott rtf epub ppt pptx pptm pps ppsx ppsm potx odp otp
    xls xlsx xlsm xlsb xltx ods ots"""
_KINDS = (
    Kind("pdf", ["pdf"]),
    Kind("office", _OFFICE.split()),
    Kind("web_page", ["html", "htm", "xhtml"], is_text_file=True),
    Kind("mail", ["eml", "mht", "mhtml"], is_text_file=True),
    Kind("mailbox", ["mbox"], is_text_file=True),
    Kind("notebook", ["ipynb"], is_text_file=True),
)
_BY_SUFFIX = {f".{suffix}": kind for kind in _KINDS for suffix in kind.suffixes}
_VERSION_OF_TEXT_AND_TABLES = 1


def suffix_of(name: object) -> str:
    """In lower case, with its dot. A final `.gz` is ignored."""
    return os.path.splitext(str(name).lower().removesuffix(".gz"))[1]  # noqa: PTH122


def kind_of(name: object) -> Kind | None:
    return _BY_SUFFIX.get(suffix_of(name))


def is_document(name: object) -> bool:
    """Whether its words have to be read out of a layout, as a PDF's have."""
    return kind_of(name) is not None


def is_text_document(name: object) -> bool:
    """Whether it is a document, and of a kind that is a text file too."""
    return bool((kind := kind_of(name)) and kind.is_text_file)


def reader_version(name: object) -> int:
    """It changes when a file of this name might be read differently."""
    return kind.version if (kind := kind_of(name)) else _VERSION_OF_TEXT_AND_TABLES
