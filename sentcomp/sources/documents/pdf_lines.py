"""From the characters on a PDF's page to its lines, in the order in which one reads them."""

import functools
import itertools
import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .reading import raised

BROKEN_WORD = "\x02"  # PDFium puts this in place of a hyphen that ends a line

_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# In line heights. Guessed, and then checked on pages from many programs.
_SPACE, _WIDE_GAP, _CELL_GAP, _BAND_GAP, _NARROWEST_COLUMN = 0.1, 0.9, 2, 5, 7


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
        if before:
            entry = entry._replace(bottom=runs[place].bottom, height=runs[place].height)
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
    """Characters that follow each other on one line, with the spaces between them."""
    run: list[Box] = []
    spaces: list[Box] = []  # PDFium adds its own, and line ends, which have no width
    for box in characters:
        if box.text.isspace():
            spaces.append(box)
            continue
        if run:
            last = run[-1]
            gap = (box.left - last.right) / max(box.height, last.height, 1)
            has_line_end = any(space.text == "\n" for space in spaces)
            is_new_line = has_line_end and not (last.is_beside(box) or box.is_beside(last))
            is_apart = gap > _WIDE_GAP and not _RIGHT_TO_LEFT.search(last.text + box.text)
            if last.text == BROKEN_WORD or is_new_line or is_apart:
                yield run
                run = []
            elif spaces and not (has_line_end and abs(gap) < _SPACE):
                run.append(spaces[0]._replace(text=" "))
        run.append(box)
        spaces = []
    if run:
        yield run


def _joined(run: list[Box]) -> Box:
    seen = sorted((box for box in run if box.text != " "), key=lambda box: box.height)
    left, right = min(box.left for box in seen), max(box.right for box in seen)
    *_, bottom, height = seen[len(seen) * 3 // 4]
    text = "".join(box.text for box in run)

    def apart(digits: re.Match[str]) -> str:
        """Marks are smaller than the text, and above it."""
        boxes = run[digits.start() : digits.end()]
        above = [
            x.height < 0.9 * height and 0.15 * height < x.bottom - bottom < height for x in boxes
        ]
        groups = itertools.groupby(zip(digits[0], above, strict=True), lambda pair: pair[1])
        texts = ((is_mark, "".join(digit for digit, _ in group)) for is_mark, group in groups)
        return "".join(f"{raised(x)}\0" if is_mark and len(x) < 4 else x for is_mark, x in texts)

    if _RIGHT_TO_LEFT.search(text):
        return Box(_in_reading_order(run, height), left, right, bottom, height)
    text = re.sub(r"\0(?=\w)", " ", re.sub(r"[-−]?[0-9]+", apart, text)).replace("\0", "")
    return Box(" ".join(text.split()) or "\ufffd", left, right, bottom, height)


def _in_reading_order(run: list[Box], height: float) -> str:
    """Hebrew and Arabic, by the places of their letters: programs draw them in any order."""
    glyphs: dict[tuple[float, float], str] = defaultdict(str)  # one may be several characters
    for box in run:
        glyphs[box.left, box.right] += box.text if box.text != " " or box.right > box.left else ""
    seen, edge = [], math.inf  # from left to right
    space = height * (2 * _SPACE if " " in glyphs.values() else _SPACE)
    for (left, right), text in sorted((x for x in glyphs.items() if x[1]), key=lambda x: sum(x[0])):
        seen += [" ", text] if left - edge > space else [text]
        edge = max(edge, right) if edge < math.inf else right
    kinds = "".join(
        "R" if _RIGHT_TO_LEFT.match(x) else "L" if x[0].isalnum() else " " for x in seen
    )
    is_backwards = kinds.count("R") >= kinds.count("L")
    for part in re.finditer("L(?:[L ]*L)?" if is_backwards else "R(?:[R ]*R)?", kinds):
        seen[part.start() : part.end()] = reversed(seen[part.start() : part.end()])
    text = " ".join("".join(reversed(seen) if is_backwards else seen).split())
    if re.match(r"[^(]*\)[^)]*\(", text):  # some programs mirror them, and some do not
        text = text.translate(str.maketrans("()", ")("))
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
    ordered, column = [], functools.partial(bisect_right, gutters)
    gaps = (a.bottom - b.bottom > _BAND_GAP * a.height for a, b in itertools.pairwise(runs))
    bands = zip(runs, itertools.accumulate(gaps, initial=0), strict=True)
    keys = {run: (band, column(run.left) == column(run.right)) for run, band in bands}
    for _, group in itertools.groupby(runs, keys.get):
        block = list(group)  # up to a line or a gap that spans the columns
        ordered += sorted(block, key=lambda x: column(x.left)) if rows & set(block) else block
    return ordered


def _is_prose(run: Box) -> bool:
    return run.is_long and len(re.findall(r"[^\W\d]{2,}|[\u3000-\u9fff]", run.text)) >= 3
