"""From a PDF's lines to paragraphs, with their broken words mended and page furniture set aside."""

import functools
import itertools
import json
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...runtime.bundled import RECORD_MODEL, bundled_folder
from .pdf_lines import BROKEN_WORD, Box
from .reading import Page, Part

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CONTROL_CODES = dict.fromkeys([0, 1, *range(3, 9), *range(11, 32)], " ")  # unmapped glyphs
_BULLETS = dict.fromkeys([0xF0A7, 0xF0B7], "•")  # as the Wingdings and Symbol fonts code them
_PLAIN = _LIGATURES | _CONTROL_CODES | _BULLETS
_BROKEN = re.compile(rf"(?<!\w)(\w*+){BROKEN_WORD}(?=(\w*))")
_FINAL_HYPHEN = re.compile(r"(?<=\w)[-\u2010\xad]$")  # those that PDFium does not mark
_LIST_ITEM = re.compile(r"[¹²³⁴-⁹•◦▪‣●\uf0a7\uf0b7]|\d{1,2}[.)] [A-Z]")
_OPEN_SENTENCE = re.compile(r"[^\t]{12}(?:[^\W_]|;)$")
_UNFINISHED = re.compile(
    rf"(?:[,{BROKEN_WORD}]| (?:a|an|and|at|by|for|from|in|of|on|the|to|with))$"
)
# Guessed, and then checked on pages from LibreOffice, Chromium and TeX.
_PARAGRAPH_GAP = 1.25  # times the usual step from one line to the next
_WIDEST_STEP = 2.6  # in line heights; double spacing is 2
_SIZE_CHANGE = 1.2
_FULL_LINE = 0.9  # as a share of the block's width


def document_parts(pages: list[list[Box]]) -> Iterator[Part]:
    """Footnotes and running lines go before a sentence that goes on overleaf, not inside it."""
    text = " ".join(line.text for page in pages for line in page).replace(f"{BROKEN_WORD} ", "_")
    words = set(re.findall(r"\w+(?:-\w+)*", text.lower()))  # "_" keeps the halves out
    bodies = [*_bodies_and_asides(pages), ([], [])]
    runs_on, waiting = False, []
    for (body, aside), (following, _) in itertools.pairwise(bodies):
        yield Page("page", runs_on=runs_on)
        end = body[-1][-20:] if body and following else ""
        is_open = bool(
            (_OPEN_SENTENCE.search(end) and _goes_on(following[0])) or _UNFINISHED.search(end)
        )
        if is_open and end[-1] == BROKEN_WORD:
            rest = following[0].partition(" ")
            body[-1], following[0] = body[-1] + rest[0], rest[2]
        waiting += aside
        if not (is_open and runs_on and len(body) == 1):  # or else one paragraph fills the page
            place = len(body) - is_open
            body[place:place], waiting = waiting, []
        yield from (_BROKEN.sub(lambda x: _mended(x, words), x.translate(_PLAIN)) for x in body)
        runs_on = is_open


def _bodies_and_asides(pages: list[list[Box]]) -> Iterator[tuple[list[str], list[str]]]:
    """Each page's paragraphs, and then its footnotes and the running lines that are new."""
    size = statistics.median(line.height for page in pages for line in page)
    shown = {"#"}
    for lines, running in zip(pages, _running_lines(pages, size), strict=True):
        body, notes = _without_footnotes([x for x in lines if x not in running], size)
        new = [line.text for line, text in running.items() if text not in shown]
        shown.update(running.values())
        yield list(_paragraphs(body)), [*_paragraphs(notes), *new]


def _without_footnotes(lines: list[Box], size: float) -> tuple[list[Box], list[Box]]:
    """And then those: from a raised mark down its column, or in small print at the page's end."""
    end = max((n + 1 for n, x in enumerate(lines) if x.height > 0.93 * size), default=len(lines))
    body: list[Box] = []
    notes, is_note = list[Box](), False
    for above, line in itertools.pairwise(lines[:1] + lines[:end]):
        is_note &= line.bottom < above.bottom and line.height < 1.05 * above.height
        is_apart = line.height < 0.97 * above.height or abs(above.bottom - line.bottom) > 1.4 * size
        is_note |= line.text[0] in "¹²³⁴⁵⁶⁷⁸⁹" and (is_apart or line is above)
        (notes if is_note else body).append(line)
    return body, notes + lines[end:]


def _running_lines(pages: list[list[Box]], size: float) -> list[dict[Box, str]]:
    """Each page's headers and footers, with their text less the page's number.

    They are alike on several pages. A chapter's own may occur only once, but with a number, and at
    the height of the others.
    """

    def shape(line: Box, text: str) -> tuple[int, str]:
        return round(line.bottom / 4), re.sub(r"\d+", "#", text)

    def is_running(line: Box, text: str) -> bool:
        is_numbered = text == "#" or ("#" in text and shape(line, text)[0] in heights)
        return is_numbered or counts[shape(line, text)] > 1

    found = [dict(_margin_lines(lines, number, size)) for number, lines in enumerate(pages, 1)]
    counts = Counter(shape(*each) for page in found for each in page.items())
    heights = {height for (height, _), count in counts.items() if count > 1}
    return [dict(each for each in page.items() if is_running(*each)) for page in found]


def _margin_lines(lines: list[Box], page: int, size: float) -> Iterator[tuple[Box, str]]:
    """The few that stand apart at the top or the foot, with "#" for what may be its number."""
    upwards = sorted(lines, key=lambda line: line.bottom)
    for edge in upwards[:-5:-1], upwards[:4]:
        steps = (abs(a.bottom - b.bottom) for a, b in itertools.pairwise(edge))
        for line in edge[: next((n for n, step in enumerate(steps, 1) if step > 1.8 * size), 0)]:
            text = re.sub(
                r"\b\d{1,5}\b", lambda x: "#" if 0 <= page + 1 - int(x[0]) < 50 else x[0], line.text
            )
            if line.height < _SIZE_CHANGE * size:
                yield line, re.sub(r"^[-– ]*(?:#|\d{1,4}|[ivx]+)[-– ]*$", "#", text)


def _paragraphs(lines: Sequence[Box]) -> Iterator[str]:
    lines = [line._replace(text=_FINAL_HYPHEN.sub(BROKEN_WORD, line.text)) for line in lines]
    for block in _blocks(lines):
        width = max(line.right - line.left for line in block)
        pieces = [block[0].text]
        for line, following in itertools.pairwise(block):
            if not _runs_on(line, following, width):
                yield "".join(pieces)
                pieces = []
            elif not re.match(f"[{BROKEN_WORD}\u3000-\u9fff\uff00-\uffef]", line.text[-1]):
                pieces.append(" ")
            pieces.append(following.text)
        yield "".join(pieces)


def _blocks(lines: Sequence[Box]) -> list[list[Box]]:
    """Runs of evenly spaced lines of one size."""
    pairs = list(itertools.pairwise(lines))
    steps = [(above.bottom - below.bottom) / max(below.height, 1) for above, below in pairs]
    close = [step for step in steps if 0.5 < step < _WIDEST_STEP] or [1]
    # The lower quartile, because on a page of short paragraphs most steps are gaps.
    usual = statistics.median_low(sorted(close)[: len(close) // 2 + 1])
    blocks = [[line] for line in lines[:1]]
    for (above, below), step in zip(pairs, steps, strict=True):
        smaller, larger = sorted((above.height, below.height))
        is_even = -0.5 < step < _PARAGRAPH_GAP * usual and larger <= _SIZE_CHANGE * smaller
        if is_even or _is_mid_sentence(above, below):
            blocks[-1].append(below)
        else:
            blocks.append([below])
    return blocks


def _goes_on(text: str) -> bool:
    return text[:1].isalpha() and not text[0].isupper()  # many scripts have no capitals


def _is_mid_sentence(line: Box, following: Box) -> bool:
    """Such lines belong together wherever they are, as at the foot of a column."""
    is_open = (line.text[-1].isalpha() or line.text.endswith(",")) and line.is_long
    is_new_column = following.bottom > line.bottom and following.left > line.right
    goes_on = (_goes_on(following.text) or is_new_column) and "\t" not in following.text
    return (is_open and goes_on) or line.text.endswith(BROKEN_WORD)


def _runs_on(line: Box, following: Box, width: float) -> bool:
    """Whether the line ended only because the next word would not fit."""
    if _is_mid_sentence(line, following):
        return True
    if _LIST_ITEM.match(following.text) or not line.is_long or "\t" in line.text + following.text:
        return False
    next_word = following.text.partition(" ")[0]
    word_width = (following.right - following.left) * (len(next_word) + 1) / len(following.text)
    return line.right - line.left + word_width > _FULL_LINE * width - 2 * line.height  # an indent


@functools.cache
def _english() -> dict[str, int]:
    """The bundled model's vocabulary: common words, and endings such as "##ing"."""
    tokenizer = f"{bundled_folder(RECORD_MODEL)}/tokenizer.json"
    return json.loads(Path(tokenizer).read_bytes())["model"]["vocab"]


def _mended(broken: re.Match[str], words: set[str]) -> str:
    """The first half of a broken word, with its hyphen if that belongs: "well-known"."""
    first, second, english = broken[1].lower(), broken[2].lower(), _english()
    if f"{first}-{second}" in words and first + second not in words:
        return f"{broken[1]}-"
    if first + second in words or first + second in english:
        return broken[1]
    are_words = all(len(x) > 2 and (x in english or x in words) for x in (first, second))
    is_ending = len(second) < 5 and f"##{second}" in english
    is_one_word = first[-1:].isalpha() and broken[2][:1].islower() and (is_ending or not are_words)
    return broken[1] if is_one_word else f"{broken[1]}-"
