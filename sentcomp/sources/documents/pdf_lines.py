"""From the characters on a PDF's page to its lines, in the order in which one reads them."""

import itertools
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .reading import raised

BROKEN_WORD = "\x02"  # PDFium puts this in place of a hyphen that ends a line

_RIGHT_TO_LEFT = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_IS_RIGHT_TO_LEFT = re.compile(f"[{_RIGHT_TO_LEFT}]")
# In line heights. Guessed, and then checked on pages from many programs.
_WIDE_GAP, _CELL_GAP, _NARROWEST_COLUMN = 0.9, 2, 7


class Box(NamedTuple):
    """A character or a run of them. Lengths are in points, from the page's lower left corner."""

    text: str
    left: float
    right: float
    bottom: float
    height: float

    def is_beside(self, other: "Box") -> bool:
        return other.bottom < self.bottom + self.height / 2 < other.bottom + other.height

    @property
    def is_long(self) -> bool:
        """Unlike most headings, cells and items of a list."""
        return self.right - self.left > _NARROWEST_COLUMN * self.height


def page_lines(characters: Iterable[Box], entries: Iterable[Box]) -> list[Box]:
    """The order of drawing is usually the best there is. A form's entries follow their labels."""
    runs = _in_columns([_joined(run) for run in _runs(characters)])
    for entry in entries:
        before = [n for n, x in enumerate(runs) if x.left < entry.left and x.is_beside(entry)]
        place = max(before, key=lambda n: runs[n].left, default=len(runs) - 1)
        entry = (
            entry._replace(bottom=runs[place].bottom, height=runs[place].height)
            if before
            else entry
        )
        runs.insert(place + 1, entry)
    lines: list[Box] = []
    for run in runs:
        if lines and (run.is_beside(last := lines[-1]) or last.is_beside(run)):
            is_far = max(run.left - last.right, last.left - run.right) > _CELL_GAP * run.height
            text = last.text + ("\t" if is_far else " ") + run.text
            wider = max(last, run, key=lambda x: x.right - x.left)
            lines[-1] = Box(text, min(last.left, run.left), max(last.right, run.right), *wider[3:])
        else:
            lines.append(run)
    return lines


def _runs(characters: Iterable[Box]) -> Iterator[list[Box]]:
    """Characters that follow each other on one line. A space goes in the text of the next one."""
    run: list[Box] = []
    space, is_mark = "", False
    for box in characters:
        if box.text.isspace():
            space = "\n" if box.text in "\r\n" else space or " "
            continue
        if run:
            last = run[-1]
            is_near = box.left - last.right < _WIDE_GAP * max(box.height, last.height)
            is_above = 0.2 < (box.bottom - last.bottom) / (last.height or 1) < 0.8
            is_mark = (
                is_above and box.height < 0.9 * last.height and is_near and box.left > last.left
            ) or (is_mark and box.bottom == last.bottom and not space)
            is_new_line = space == "\n" and not (is_mark or last.is_beside(box))
            is_mixed = _IS_RIGHT_TO_LEFT.search(last.text + box.text) and not is_new_line
            if last.text[-1] == BROKEN_WORD or is_new_line or not (is_near or is_mixed):
                yield run
                run, is_mark = [], False
            elif is_mark and box.text in "0123456789-−":
                box = box._replace(text=raised(box.text)[not is_above :])
            elif space:
                box = box._replace(text=f" {box.text}")
        run.append(box)
        space = ""
    if run:
        yield run


def _joined(run: list[Box]) -> Box:
    text = "".join(box.text for box in run)
    usual = sorted(run, key=lambda box: box.height)[len(run) // 2]
    if _IS_RIGHT_TO_LEFT.search(text):
        text = _in_reading_order(run)
    return Box(text, min(x.left for x in run), max(x.right for x in run), *usual[3:])


def _in_reading_order(run: list[Box]) -> str:
    """Hebrew and Arabic, by the places of their letters: programs draw them in any order."""
    glyphs: dict[tuple[float, float], Box] = {}  # one may be several characters
    for box in run:
        before = glyphs.get(place := (box.left, box.right))
        glyphs[place] = box._replace(text=(before.text if before else "") + box.text.strip())
    seen, edge = [], float("inf")  # from left to right
    for box in sorted(glyphs.values(), key=lambda x: x.left + x.right):
        seen += [" "] * (box.left - edge > 0.1 * box.height) + [box.text]
        edge = box.right if edge == float("inf") else max(edge, box.right)
    kinds = "".join(
        "R" if _IS_RIGHT_TO_LEFT.match(x) else "L" if x[0].isalnum() else " " for x in seen
    )
    is_backwards = kinds.count("R") >= kinds.count("L")
    for part in re.finditer(r"L(?:[L ]*L)?" if is_backwards else r"R(?:[R ]*R)?", kinds):
        seen[part.start() : part.end()] = reversed(seen[part.start() : part.end()])
    text = "".join(reversed(seen) if is_backwards else seen)
    return re.sub("[\ufb1d-\ufefc]", lambda form: unicodedata.normalize("NFKC", form[0]), text)


def _in_columns(runs: list[Box]) -> list[Box]:
    """Columns of prose that were drawn row by row, put one after another. A table stays in rows."""
    beside = [
        (a, b)
        for a, b in itertools.pairwise(runs)
        if a.right < b.left and abs(a.bottom - b.bottom) < a.height
    ]
    edges = Counter(round(b.left) for _, b in beside)
    prose = Counter(round(b.left) for a, b in beside if _is_prose(a) and _is_prose(b))
    gutters = sorted(x - 1 for x, count in prose.items() if count >= max(2, 0.6 * edges[x]))
    if not gutters or sum(edges[x + 1] for x in gutters) < 0.6 * len(beside):
        return runs
    rows = {run for pair in beside if round(pair[1].left) - 1 in gutters for run in pair}
    ordered = []
    for _, group in itertools.groupby(
        runs, lambda x: bisect_right(gutters, x.left) == bisect_right(gutters, x.right)
    ):
        block = list(group)
        # What lies well below the columns, such as a page's number, stays after them.
        floor = min((x.bottom - 2 * x.height for x in block if x in rows), default=float("inf"))
        ordered += (
            sorted(
                block,
                key=lambda x: (
                    x.bottom < floor and x.left < gutters[0] and not x.is_long,
                    bisect_right(gutters, x.left),
                ),
            )
            if rows.intersection(block)
            else block
        )
    return ordered


def _is_prose(run: Box) -> bool:
    return run.is_long and len(re.findall(r"[^\W\d]{2,}|[\u3000-\u9fff]", run.text)) >= 3
