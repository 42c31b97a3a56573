"""What anydoc would lose or misread, rewritten in the file's own terms before it sees the file."""

import posixpath
import re
from collections.abc import Iterator

from .reading import raised

SLIDE_MARK = "\U000f0001"  # a private character
# The Symbol font from code 0x20 and from 0xA1. Programs write its characters from U+F020 up.
_SYMBOL_LOW = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"
    "αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
)
_SYMBOL_HIGH = "ϒ′≤⁄∞ƒ•♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓→〈®©™∑"
_SYMBOLS = dict(enumerate(_SYMBOL_LOW, 0xF020)) | dict(enumerate(_SYMBOL_HIGH, 0xF0A1))
_WINGDINGS = {
    0x4A: "☺",
    0x4C: "☹",
    0xA8: "☐",
    0xDF: "←",
    0xE0: "→",
    0xFC: "✓",
    0xFD: "☒",
    0xFE: "☑",
}

_RUN = re.compile(rb"<([wa]):rPr\b((?:(?!</?\1:r[ >]).){0,2000}?)(<\1:t\b[^>]*>)([^<]*)", re.S)
_IN_SYMBOL = re.compile(rb'w:ascii="Symbol"|<a:latin typeface="Symbol"')
_IS_RAISED = re.compile(rb'w:val="superscript"|baseline="[1-9]')
_RTF_WORDS = rb"(?:\\(?!f\d|u-?\d|par\b|plain)[a-z]+-?\d* ?|[\r\n])*+"  # that only format
_SLIDE_LINK = (
    '<Relationship Id="self" Target="{}" Type="http://schemas.openxmlformats.org/officeDocument/'
    '2006/relationships/slide"/></Relationships>'
)
_NO_LINKS = b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
_SLIDE_TITLE = (
    '<draw:frame xmlns:p="urn:oasis:names:tc:opendocument:xmlns:presentation:1.0" p:class="title">'
    f"<draw:text-box><text:p>{SLIDE_MARK}</text:p></draw:text-box></draw:frame>"
)


def symbols(text: str) -> str:
    return text if text.isascii() else text.translate(_SYMBOLS)


def _symbol(tag: re.Match[bytes]) -> bytes:
    code = (
        int(found[1], 16) if (found := re.search(rb'char="\w*?([0-9A-Fa-f]{2})"', tag[0])) else 32
    )
    character = chr(0xF000 + code) if b'"Symbol"' in tag[0] else _WINGDINGS.get(code, "•")
    return f"<w:t>{character}</w:t>".encode()


def _run(run: re.Match[bytes]) -> bytes:
    text = run[4].decode("utf-8", "surrogateescape")
    if _IN_SYMBOL.search(run[2]) and "&" not in text:
        text = "".join(chr(0xF000 + ord(x)) if " " < x <= "ÿ" else x for x in text)
    elif _IS_RAISED.search(run[2]) and text.lstrip("-−").isdigit():
        return (
            run[0][: run.start(3) - run.start()]
            + b'<%s:t xml:space="preserve">' % run[1]
            + raised(text).encode()
        )
    return run[0][: run.start(4) - run.start()] + text.encode("utf-8", "surrogateescape")


# For each sign that a member needs one, a pattern and what takes its place.
_PATCHES = [
    (rb'"Symbol"|"superscript"|baseline="[1-9]', _RUN, _run),
    (rb"<w:sym", rb"<w:sym\b[^<>]*/>", _symbol),
    (
        rb"<w:(?:sdt|ins)",
        rb"</?w:(?:sdt|sdtContent|ins)\b[^<>]*>",
        b"",
    ),  # around rows or paragraphs
    (rb"<w:noBreakHyphen", rb"<w:noBreakHyphen\s*/>", b"<w:t>-</w:t>"),
    (rb"<w:ruby>", rb"<w:ruby>(?:(?!<w:ruby>).)*?<w:rubyBase>", b"</w:r>"),
    (rb"</w:ruby>", rb"</w:rubyBase>\s*</w:ruby>", b"<w:r>"),
    (
        rb"<sup",
        rb"(<sup\b[^<>]*>(?:<a\b[^<>]*>)?)(\d+)(?=<)",
        lambda x: x[1] + raised(x[2].decode()).encode(),
    ),
    # A row that a filter hides is still the user's text.
    (rb"<(?:\w+:)?(?:worksheet|workbook)\b", rb' (?:hidden="(?:1|true)"|state="\w*idden")', b""),
    (rb"<draw:page\b", rb"<draw:page\s[^<>]*(?<!/)>", rb"\g<0>" + _SLIDE_TITLE.encode()),
]


def package(members: dict[str, bytes]) -> dict[str, bytes]:
    for name in [x for x in members if x.endswith(("xml", "html", "htm"))]:
        for sign, pattern, replacement in _PATCHES:
            if re.search(sign, members[name]):
                members[name] = re.sub(pattern, replacement, members[name])  # type: ignore[call-overload]
        if re.search(rb"<(?:\w+:)?sld\s", members[name][:500]):  # it marks slides that have a link
            folder, own = posixpath.split(name)
            links = posixpath.join(folder, "_rels", f"{own}.rels")
            opened = re.sub(
                rb"(<Relationships[^<>]*)/>", rb"\1></Relationships>", members.get(links, _NO_LINKS)
            )
            members[links] = opened.replace(b"</Relationships>", _SLIDE_LINK.format(own).encode())
    return members


def word_margins(members: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Comments, headers and footers, each as the body of a document."""
    for root in "comments", "hdr", "ftr":
        for xml in members.values():
            if start := re.search(rb"<w:%s(\s[^<>]*(?<!/))>" % root.encode(), xml[: 2**13]):
                body = xml[start.end() :].rpartition(b"</")[0]
                body = re.sub(rb"(</?w:)comment\b", rb"\1customXml", body)
                yield root, b"<w:document%s><w:body>%s</w:body></w:document>" % (start[1], body)


def word_imports(members: dict[str, bytes]) -> list[str]:
    """The web pages and other files that Word converts when it opens the document."""
    links = re.findall(rb"<[^<>]*/aFChunk[^<>]*>", members.get("word/_rels/document.xml.rels", b""))
    return [x for x in members if any(x.rpartition("/")[2].encode() + b'"' in y for y in links)]


def rtf(data: bytes) -> bytes:
    """Text in the Symbol font becomes Unicode, and raised digits stand apart."""

    def escaped(text: str) -> bytes:
        return b"{\\uc0 %s}" % b"".join(b"\\u%d " % ord(character) for character in text)

    def in_symbol(run: re.Match[bytes]) -> bytes:
        codes = re.sub(rb"\\'(..)", lambda x: bytes.fromhex(x[1].decode()), run[2])
        return run[1] + escaped(symbols("".join(chr(0xF000 + code) for code in codes)))

    if not data.startswith(b"{\\rtf"):
        return data
    if fonts := re.findall(rb"\\f(\d+)(?:\\[a-z]+\d* ?|\{[^{}]*\}| ){0,9}Symbol;", data[: 2**16]):
        text = rb"((?:[^\\{}\r\n]|\\'[0-9a-f]{2})++)(?<!;)"
        data = re.sub(
            rb"(\\f(?:%s)(?!\d) ?+%s)%s" % (b"|".join(fonts), _RTF_WORDS, text), in_symbol, data
        )
    field = (
        rb'\{\\field\{\\\*\\fldinst ?SYMBOL (\d{2,3}) \\\\f "?Symbol[^{}]*\}\{\\fldrslt[^{}]*\}\}'
    )
    data = re.sub(field, lambda x: escaped(symbols(chr(0xF000 + int(x[1])))), data)
    mark = rb"(\\super ?+%s)(\d+)(?=[\\}])" % _RTF_WORDS
    return re.sub(mark, lambda x: x[1] + escaped(raised(x[2].decode())), data)
