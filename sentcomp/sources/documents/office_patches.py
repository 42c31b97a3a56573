"""What anydoc would lose or misread, rewritten in the file's own terms before it sees the file."""

import html
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from .reading import raised

SLIDE_MARK = "\U000f0001"  # a private character
# The Symbol font, from code 0x20 and from 0xA1. Programs write its characters from U+F020 up.
_SYMBOL_LOW = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"
    "αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
)
_SYMBOL_HIGH = "ϒ′≤⁄∞ƒ•♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓→〈®©™∑"
SYMBOLS = dict(enumerate(_SYMBOL_LOW, 0xF020)) | dict(enumerate(_SYMBOL_HIGH, 0xF0A1))
_WINGDINGS = dict(zip(b"\x4a\x4c\xa8\xdf\xe0\xfc\xfd\xfe", "☺☹☐←→✓☒☑", strict=True))

_OPEN_XML = "http://schemas.openxmlformats.org"
_SLIDE_TITLE = (
    '<draw:frame xmlns:p="urn:oasis:names:tc:opendocument:xmlns:presentation:1.0" p:class="title">'
    f"<draw:text-box><text:p>{SLIDE_MARK}</text:p></draw:text-box></draw:frame>"
)
_RTF_STYLE = rb"(?:\\(?!f\d|u-?\d|par\b|plain)[a-z]+-?\d* ?|[\r\n])*+"


def _in_symbol_font(text: str) -> str:
    return "".join(SYMBOLS.get(0xF000 + ord(character), character) for character in text)


def symbol_in_font(code: int, is_symbol_font: bool) -> str:
    """Any other font is taken for Wingdings, whose signs mostly serve as bullets."""
    return _in_symbol_font(chr(code)) if is_symbol_font else _WINGDINGS.get(code, "•")


def _symbol(tag: re.Match[bytes]) -> bytes:
    character = symbol_in_font(int(tag[1], 16), b'"Symbol"' in tag[0])
    return f"<w:t>{html.escape(character)}</w:t>".encode()


def _run(run: re.Match[bytes]) -> bytes:
    style, prefix, text = run[1], run[2], run[3].decode("utf-8", "replace")
    if re.search(rb'(?:ascii|latin typeface|rFont val)="Symbol"', style):
        text = html.escape(_in_symbol_font(html.unescape(text)))
    elif re.search(rb'"superscript"|baseline="[1-9]', style) and text.lstrip("-−").isdigit():
        text = raised(text)
    return b'%s<%st xml:space="preserve">%s' % (style, prefix, text.encode())


def _mark(digits: re.Match[bytes]) -> bytes:
    return digits[1] + raised(digits[2].decode()).encode()


# A run's style, and then its text.
_RUN = rb"(<((?:[wa]:)?)rPr\b[^<]*+(?:<(?!/?\2r[ >]|\2t\b)[^<]*+){0,30}+)<\2t\b[^<>]*>([^<]*)"
# A quick sign that a member needs the patch, a pattern, and what takes its place.
_PATCHES: list[tuple[bytes, bytes, Any]] = [
    (rb'"Symbol"|"superscript"|baseline="[1-9]', _RUN, _run),
    (rb"<sup", rb"(<sup\b[^<>]*>(?:<a\b[^<>]*>)?)(\d+)(?=<)", _mark),
    (rb"<w:sym", rb'<w:sym\b[^<>]*?char="\w*?([0-9A-Fa-f]{2})"[^<>]*/>', _symbol),
    (rb"<w:noBreakHyphen", rb"<w:noBreakHyphen\s*/>", b"<w:t>-</w:t>"),
    (rb"<w:ruby>", rb"(?s)<w:ruby>(?:(?!<w:ruby>).)*?<w:rubyBase>", b"</w:r>"),
    (rb"</w:ruby>", rb"</w:rubyBase>\s*</w:ruby>", b"<w:r>"),
    # It drops a row or a paragraph that is wrapped in one of these.
    (rb"<w:(?:sdt|ins)", rb"</?w:(?:sdt|sdtContent|ins)\b[^<>]*>", b""),
    # A row that a filter hides is still the user's text.
    (rb"<(?:\w+:)?work(?:sheet|book)\b", rb' (?:hidden="(?:1|true)"|state="\w*idden")', b""),
    (rb"<draw:page\b", rb"<draw:page\s[^<>]*(?<!/)>", rb"\g<0>" + _SLIDE_TITLE.encode()),
]


def package(members: dict[str, bytes]) -> dict[str, bytes]:
    for name in [x for x in members if x.endswith(("xml", "html", "htm"))]:
        xml = members[name]
        for sign, pattern, replacement in _PATCHES:
            xml = re.sub(pattern, replacement, xml) if re.search(sign, xml) else xml
        if styles := re.findall(rb'style:name="(\w+)"[^<>]*><[^<>]*position="(?:super|[1-9])', xml):
            xml = re.sub(rb'(<text:span [^<>]*"(?:%s)">)(\d+)(?=<)' % b"|".join(styles), _mark, xml)
        members[name] = xml
        if re.search(rb"<(?:\w+:)?sld\s", xml[:500]):
            _link_to_itself(name, members)
    return members


def _link_to_itself(slide: str, members: dict[str, bytes]) -> None:
    """anydoc marks the start of a slide only if a link leads there."""
    folder, name = posixpath.split(slide)
    path = posixpath.join(folder, "_rels", f"{name}.rels")
    links = b"".join(
        re.findall(rb"<Relationship\s[^<>]*>(?:</Relationship>)?", members.get(path, b""))
    ).decode()
    kind = f"{_OPEN_XML}/officeDocument/2006/relationships/slide"
    members[path] = (
        f'<Relationships xmlns="{_OPEN_XML}/package/2006/relationships">{links}'
        f'<Relationship Id="self" Target="{name}" Type="{kind}"/></Relationships>'
    ).encode()


def word_margins(members: dict[str, bytes]) -> Iterator[bytes]:
    """Comments, headers and footers, each as the body of a document."""
    for root in b"comments", b"hdr", b"ftr":
        for xml in members.values():
            if start := re.search(rb"<w:%s(\s[^<>]*(?<!/))>" % root, xml[: 2**13]):
                body = xml[start.end() :].rpartition(b"</")[0]
                body = re.sub(rb"(</?w:)comment\b", rb"\1customXml", body)
                yield b"<w:document%s><w:body>%s</w:body></w:document>" % (start[1], body)


def word_imports(members: dict[str, bytes]) -> list[str]:
    """The web pages and other files that Word converts when it opens the document."""
    links = re.findall(rb"<[^<>]*/aFChunk[^<>]*>", members.get("word/_rels/document.xml.rels", b""))
    return [x for x in members if any(x.rpartition("/")[2].encode() + b'"' in y for y in links)]


def rtf(data: bytes) -> bytes:
    """Text in the Symbol font becomes Unicode, raised digits stand apart, and headers are text."""

    def escaped(text: str) -> bytes:
        return b"{\\uc0 %s}" % b"".join(b"\\u%d " % ord(character) for character in text)

    def in_symbol(run: re.Match[bytes]) -> bytes:
        codes = re.sub(rb"\\'(..)", lambda x: bytes.fromhex(x[1].decode()), run[2])
        return run[1] + escaped(_in_symbol_font(codes.decode("latin-1")))

    if fonts := re.findall(rb"\\f(\d+)(?:\\[a-z]+\d* ?|\{[^{}]*\}| ){0,9}Symbol;", data[: 2**16]):
        start = rb"(\\f(?:%s)(?!\d) ?+%s)" % (b"|".join(fonts), _RTF_STYLE)
        data = re.sub(start + rb"((?:[^\\{}\r\n]|\\'[0-9a-f]{2})++)(?<!;)", in_symbol, data)
    field = rb'\{\\field\{\\\*\\fldinst ?SYMBOL (\d\d\d?) \\\\f "?Symbol[^{}]*\}\{[^{}]*\}\}'
    data = re.sub(field, lambda x: escaped(_in_symbol_font(chr(int(x[1])))), data)
    data = re.sub(rb"\{\\(?:header|footer)[lrf]?\b", b"{", data)
    mark = rb"(\\super ?+%s)(\d+)(?=[\\}])" % _RTF_STYLE
    return re.sub(mark, lambda x: x[1] + escaped(raised(x[2].decode())), data)
