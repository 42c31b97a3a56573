"""HTML: the words that a browser would show, and the title. Lexbor parses it."""

import itertools
import re
from typing import Any

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from ..decoding import decode, marked_encoding
from ..files import ByteFile
from ..kinds import suffix_of
from ..limits import MAX_HTML_NESTING
from .reading import Heading, Part, Reading, raised, table_row

_BLOCKS = frozenset(
    """address article aside blockquote body button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol
    option p pre section summary table td text textarea th title tr ul""".split()
)
# Ruby notes would break up the word that they explain.
_UNSEEN = frozenset("annotation annotation-xml iframe noembed rp rt script style template".split())
_NEVER_NESTED = frozenset(
    b"area br col dd dt hr img input li link meta option p td th tr wbr".split()
)
_TAG = re.compile(rb"<(/?)([a-z][\w:-]*+)(?:\s[^<>]*+(?<!/))?>")
_CROWDED_TAG = re.compile(
    rb"""<\w++(?:\s++[\w-]++(?:=(?:"[^"]*+"|[^\s<>]*+))?){%d}""" % MAX_HTML_NESTING
)
# A parser opens these again in each later block, so a few thousand unclosed ones fill the memory.
_FORMATTING = re.compile(
    rb"(?i)(</?)(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
)


def read(file: ByteFile, reading: Reading) -> list[Part]:
    data, label = file.read(), reading.encoding
    if suffix_of(file.name) == ".xhtml":  # in HTML, the first would hide all that follows
        data = re.sub(
            rb"<(?:script|style|title|textarea|iframe)\b[^<>]*/>|<!\[CDATA\[|\]\]>", b"", data
        )
    if not marked_encoding(data) and b"\0" not in data[:1024]:
        page = _parse(data, finds_encoding=True)
        is_utf_8 = len(data.decode("utf-8", "ignore").encode()) == len(data)
        is_transcoded = page.raw_html != _FORMATTING.sub(rb"\1span", data)
        # A page that says Latin-1 or Shift JIS often has characters that only Windows adds.
        if is_transcoded and re.search(rb"\xc2[\x80-\x9f]", page.raw_html):
            label = "cp1252"
        elif data.isascii() or (
            is_utf_8 != is_transcoded and (is_utf_8 or b"\xef\xbf\xbd" not in page.raw_html)
        ):
            return _parts(page, _UNSEEN)
    return _parts(_parse(decode(data, label).encode()), _UNSEEN)


def fragment_parts(markup: str) -> list[Part]:
    """Without its title, which is of no use in mail."""
    return _parts(_parse(markup.encode("utf-8", "replace")), _UNSEEN | {"title"})


def _parse(data: bytes, finds_encoding: bool = False) -> LexborHTMLParser:
    """Each tag costs the parser as much as its depth, so that is judged first."""
    if _CROWDED_TAG.search(data):
        raise ValueError(f"has a tag with over {MAX_HTML_NESTING:,} attributes; save it as text")
    data, opened = _FORMATTING.sub(rb"\1span", data), bytearray(b" ")
    depth = 0
    for slash, name in map(re.Match.groups, _TAG.finditer(data.lower())):
        if not slash and name not in _NEVER_NESTED:
            opened += name + b" "
            depth += 1
        elif slash and (start := opened.rfind(b" %s " % name)) >= 0:
            depth -= opened.count(b" ", start + 1)
            del opened[start + 1 :]
        if depth > MAX_HTML_NESTING:
            raise ValueError(f"is nested over {MAX_HTML_NESTING:,} tags deep; save it as text")
    return LexborHTMLParser(data, encoding=finds_encoding, options=LexborDocumentOptions.WO_EVENTS)


def _parts(page: LexborHTMLParser, unseen: frozenset[str]) -> list[Part]:
    parts: list[Part] = []
    pieces: list[str] = []  # of the paragraph so far
    cells: list[int] = []  # where each cell of the rows that are open starts in `parts`
    level = preformatted = 0
    # Each is a node to enter, or one to leave with the number of cells that were before it.
    waiting: list[tuple[Any, int]] = [(page.root, -1)]
    while waiting:
        node, cells_before = waiting.pop()
        tag, step = node.tag or "", 1 if cells_before < 0 else -1
        if tag in _BLOCKS:
            text, pieces = "".join(pieces), []
            if text.strip():
                text = text if preformatted else re.sub(" ?\n ?", "\n", re.sub("  +", " ", text))
                parts.append(Heading(text, level) if level else text)
            level = int(tag[1]) * (step > 0) if re.fullmatch(r"h\d", tag) else level
            preformatted += step * (tag == "pre")
        if step < 0:
            if tag == "tr" and (starts := cells[cells_before:]):
                row = [parts[a:b] for a, b in itertools.pairwise([*starts, len(parts)])]
                parts[starts[0] :] = table_row(row)
                del cells[cells_before:]
        elif tag == "-text":
            text = node.text_content or ""
            is_mark = node.parent.tag == "sup" or node.parent.parent.tag == "sup"
            text = raised(text) if is_mark and text.lstrip("-−").isdigit() else text
            pieces.append(text if preformatted else re.sub(r"\s+", " ", text))
        elif tag == "br":
            pieces.append("\n")
        elif tag not in unseen:
            cells += [len(parts)] * (tag in ("td", "th"))
            waiting += [(node, len(cells))] * (tag in _BLOCKS)
            waiting += [(child, -1) for child in reversed(list(node.iter(include_text=True)))]
    return parts
