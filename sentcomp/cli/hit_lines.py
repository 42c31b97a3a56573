"""Hits on standard output: as JSON, a line each as grep prints them, or laid out for a terminal."""

import functools
import itertools
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..index import Hit
from ..runtime.terminal import printable

# A terminal's codes. The first three are grep's.
_NAME, _LINE, _MATCH, _BEST, _FAINT = "35", "32", "1;31", "1", "2"
_MOST_ROWS = 6  # of a hit on a terminal, so that several are in view at once
_MARGIN = "    "
_LINE_OF_TEXT = re.compile(r"[^\r\n]*\S")

Row = list[tuple[str, str]]  # characters, each with its code


@functools.lru_cache(1)  # a file's hits often come together
def _way_to(path: Path, here: str) -> str:
    ways = [str(path)]
    with suppress(ValueError):  # it is on another drive
        ways.insert(0, os.path.relpath(path, here))
    return min(ways, key=len)


def _path_from_here(hit: Hit) -> str | None:
    return _way_to(hit.path, os.getcwd()) if hit.path else None  # noqa: PTH109


def _name(hit: Hit) -> str:
    """Its file's path, with the number of any row. A row with an id of its own goes by that."""
    path = _path_from_here(hit)
    if path and hit.path and hit.is_row:
        table, _, row = str(hit.id).rpartition("#")
        return f"{path}#{row}" if table.endswith(hit.path.name) else str(hit.id)
    return path or str(hit.id)


def _id_and_path(hit: Hit) -> dict[str, object]:
    return {"id": hit.id} | ({"path": _path_from_here(hit)} if hit.path else {})


def as_json(hit: Hit, with_span: bool, with_context: bool) -> str:
    fields: dict[str, object] = {"id": hit.id, "line": hit.line, "text": hit.text}
    fields |= {"score": round(hit.score, 4)} | _id_and_path(hit)
    optional = ("page", "page_name", "heading", "metadata")
    fields |= {name: value for name in optional if (value := getattr(hit, name))}
    if with_span:
        fields |= {"start": hit.start, "end": hit.end}
    if with_context:
        fields |= {"before": hit.before, "after": hit.after}
    return json.dumps(fields)


def path_lines(hits: Sequence[Hit], in_json: bool) -> list[str]:
    """Each file once. A document that has no file on disk goes by its id."""
    lines: dict[object, str] = {}
    for hit in hits:
        plain = _styled(_path_from_here(hit) or str(hit.id), _NAME)
        lines.setdefault(hit.path or hit.id, json.dumps(_id_and_path(hit)) if in_json else plain)
    return list(lines.values())


def as_lines(hits: Sequence[Hit], is_ranked: bool, with_context: bool) -> list[str]:
    lines: list[str] = []
    for hit in hits:
        if sys.stdout.isatty():
            lines += _for_a_terminal(hit, is_ranked, with_context)
        else:
            lines += ["--"] * bool(lines and with_context) + _for_a_pipe(hit)
    return lines


def _for_a_pipe(hit: Hit) -> list[str]:
    """`path:line: passage`, between any context, which has dashes for the colons."""
    name, (line_before, line_after) = _name(hit), hit.context_lines
    page = f"[{hit.page_name}] " if hit.page_name else ""
    parts = [
        (f"{name}-{line_before}- ", hit.before),
        (f"{name}:{hit.line}: {page}", hit.text),
        (f"{name}-{line_after}- ", hit.after),
    ]
    return [printable(start + " ".join(text.split())) for start, text in parts if text]


def _styled(text: str, code: str) -> str:
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{code}m{printable(text)}\x1b[0m" if code and has_colour else printable(text)


def _painted(row: Row) -> str:
    runs = itertools.groupby(row, key=lambda pair: pair[1])
    return "".join(_styled("".join(x for x, _ in run), code) for code, run in runs)


def _rows(hit: Hit, is_ranked: bool, width: int) -> tuple[list[Row], int]:
    """Its lines and its context's, wrapped and coloured, and which row has the match."""
    before = hit.indent + hit.before
    text, codes = before + hit.text + hit.after, [""] * len(hit.text)
    best = [(hit.best, _BEST)] if is_ranked and hit.text[hit.best] != hit.text else []
    for span, code in [*best, *((span, _MATCH) for span in hit.matches)]:
        codes[span] = [code] * len(codes[span])
    codes = [_FAINT] * len(before) + codes + [_FAINT] * len(hit.after)
    in_best = (x.start for x in hit.matches if hit.best.start <= x.start < hit.best.stop)
    focus = len(before) + next(in_best, hit.best.start)

    lines = list(_LINE_OF_TEXT.finditer(text))
    shared_indent = min((len(line[0]) - len(line[0].lstrip()) for line in lines), default=0)
    rows: list[Row] = []
    focused = 0
    for line in lines:
        start, shown = line.start() + shared_indent, line[0][shared_indent:]
        indent = shown[: len(shown) - len(shown.lstrip())][: width // 2]
        parts = textwrap.wrap(shown, width - len(indent), expand_tabs=False, drop_whitespace=False)
        for number, part in enumerate(parts):
            end = start + len(part)
            first, hanging = (end - len(part.lstrip()), indent) if number else (start, "")
            focused = len(rows) if start <= focus else focused
            own = zip(text[first:end], codes[first:end], strict=True)
            rows.append([*((space, "") for space in hanging), *own])
            start = end
    return rows, focused


def _for_a_terminal(hit: Hit, is_ranked: bool, with_context: bool) -> list[str]:
    """Its place, and then the rows around its match. A short one goes on the same line."""
    width = max(shutil.get_terminal_size().columns, 40)
    rows, focused = _rows(hit, is_ranked, width - len(_MARGIN) - len("… "))
    place = [f"{_styled(_name(hit), _NAME)}:{_styled(str(hit.line), _LINE)}:"]
    place += [_styled(f"[{hit.page_name}]", _LINE)] if hit.page_name else []
    score = [_styled(f"({hit.score:.2f})", _FAINT)] if is_ranked else []
    taken = len(f"{_name(hit)}:{hit.line}: [{hit.page_name}] (0.00)")
    if len(rows) == 1 and taken + len(rows[0]) <= width:
        return [" ".join([*place, _painted(rows[0]), *score])]
    shown = list(map(_painted, rows))
    if len(rows) > _MOST_ROWS and not with_context:
        first = min(max(focused - _MOST_ROWS // 3, 0), len(rows) - _MOST_ROWS)
        shown = shown[first : first + _MOST_ROWS]
        shown[-1] += _styled(" …", _FAINT) if first + _MOST_ROWS < len(rows) else ""
    heading = [_styled(hit.heading, _FAINT)] if hit.heading else []
    return [" ".join([*place, *heading, *score]), *(_MARGIN + row for row in shown)]
