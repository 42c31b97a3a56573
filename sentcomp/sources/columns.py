"""Which of a table's columns, or of a JSON object's keys, holds the text."""

from collections.abc import Sequence

from ..runtime.terminal import excerpt, logger

_TEXT_NAMES = ("text", "sentence", "content")
_FALLBACK_NAMES = ("texts", "sentences", "contents", "body")
_MOST_NAMES_SHOWN = 12


class NoTextColumn(ValueError):
    """Such a file may be no table at all."""


def matching_columns(names: Sequence[str], column: str | None) -> list[str]:
    """The names that match `--column`, or without that flag, the usual names for text.

    Case and surrounding spaces are ignored, unless some name matches `column` exactly.
    """
    if column is not None and column in names:
        return [name for name in names if name == column]
    if column:
        return _named(names, [column.strip().casefold()])
    return _named(names, _TEXT_NAMES) or _named(names, _FALLBACK_NAMES)


def choose_column(names: Sequence[str], column: str | None, place: str) -> str:
    """The one column that holds the text. `place` is where the names are, for messages.

    Raises:
        ValueError: no column matches, or several do and none is called "text".
    """
    found = matching_columns(names, column)
    if len(found) == 1 or (len(names) == 1 and column is None):
        return (found or names)[0]
    called_text = matching_columns(found, "text")
    if len(called_text) == 1:
        logger.warning(f"{place}: has {_listed(found)}; reading {called_text[0]!r} (see --column)")
        return called_text[0]
    if found:
        raise ValueError(f"{place}: {_listed(found)} could each hold the text; pass --column")
    raise missing_column_error(names, column, place)


def id_column_among(names: Sequence[str], id_column: str, place: str) -> str:
    """The column that `--id-column` names. Raises `ValueError` unless there is just one."""
    found = matching_columns(names, id_column)
    if len(found) != 1:
        cause = f"no single column called {id_column!r} among {_listed(names)}"
        raise ValueError(f"{place}: {cause}; name one with --id-column")
    return found[0]


def missing_column_error(
    names: Sequence[str], column: str | None, place: str, cure: str = "name one with --column"
) -> NoTextColumn:
    wanted = repr(column) if column else "text, sentence or content"
    return NoTextColumn(f"{place}: no column called {wanted} among {_listed(names)}; {cure}")


def _named(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    return [name for name in names if name.strip().casefold() in wanted]


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(excerpt(name) for name in names[:_MOST_NAMES_SHOWN])
    return f"{shown}, …" if len(names) > _MOST_NAMES_SHOWN else shown
