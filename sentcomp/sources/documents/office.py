"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB, read by anydoc.

Only its `to_document` is called, which has no way to send a file anywhere.
"""

import html
import io
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import anydoc

from ...runtime.terminal import first_line
from ..files import ByteFile
from ..kinds import suffix_of
from ..limits import MAX_XML_NODES
from . import doc_symbols, formulas
from . import office_patches as patches
from .reading import ENCRYPTED, NO_TEXT, Heading, Page, Part, Reading, table_row

_PICTURE = re.compile(
    r"(?i)(^|/)(media|embeddings|pictures|fonts)/(?!.*\.(x?html?|xml)$)"
    r"|\.(bmp|emf|gif|jpe?g|mp[34]|otf|png|tiff?|ttf|webp|wmf|woff2?)$"
)
_SHEET_NAME = re.compile(rb'<(?:\w+:)?(?:sheet|table)\s(?:[^<>]*?[\s:])?name="([^"]*)"')
_WEB_PAGE = re.compile(
    rb"(?is)(?=[^\0{]{8})[^\0]{0,500}?(?:<(?:!doctype html|html|table)|(MIME-Version:))"
)


def read(file: ByteFile, reading: Reading) -> list[Part]:
    data = file.read()
    if disguised := _WEB_PAGE.match(data):  # many programs export one as .doc or .xls
        return reading.inner_parts("its page.mht" if disguised[1] else "its page.html", data)
    members, has_pictures = _unzipped(data, reading) if data.startswith(b"PK") else ({}, False)
    data = _zipped(members) if members else patches.rtf(data) if data[:1] == b"{" else data
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix_of(file.name))
    parts = list(_converted(data, kind or "docx"))
    if kind in ("xlsx", "ods"):
        parts = _with_sheets(parts, members)
    elif kind in ("pptx", "odp"):
        parts = _with_slides(parts, reading)
    elif kind == "epub":
        parts = _as_book(parts, members, reading)
    elif kind == "doc" and doc_symbols.STYLE.search(data):
        try:
            parts = doc_symbols.with_symbols(data, lambda own: list(_converted(own, "doc")))
        except (ValueError, IndexError, OSError, struct.error):
            reading.warnings.append("its symbols, such as µ, are misread; save it as .docx")
    margins = (_zipped({"word/document.xml": xml}) for xml in patches.word_margins(members))
    parts += dict.fromkeys(x for margin in margins for x in _converted(margin, "docx"))
    parts += [x for y in patches.word_imports(members) for x in reading.inner_parts(y, members[y])]
    if has_pictures and all(isinstance(x, Page) or not str(x).strip() for x in parts):
        raise ValueError(NO_TEXT)
    return [x for x in parts if not isinstance(x, Page) or x.unit != "anchor"]


def _unzipped(data: bytes, reading: Reading) -> tuple[dict[str, bytes], bool]:
    """Its members, patched, and whether it has pictures too, which are never unpacked."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        wanted = [x for x in archive.infolist() if not _PICTURE.search(x.filename)]
        if any(member.flag_bits & 1 for member in wanted):
            raise ValueError(ENCRYPTED)
        # The formats allow no other method, and zipfile unpacks the others without limit.
        if any(x.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for x in wanted):
            raise zipfile.BadZipFile("it is not compressed with Deflate")
        reading.spend(sum(member.file_size for member in wanted))
        members = {x.filename.replace("\\", "/"): archive.open(x).read(x.file_size) for x in wanted}
    # anydoc has this limit too, but takes seconds and most of a gigabyte to reach it.
    if any(x.count(b"<") - x.count(b"</") > MAX_XML_NODES for x in members.values()):
        raise ValueError(f"has over {MAX_XML_NODES:,} XML nodes; split it, or save it as text")
    return patches.package(members), len(wanted) < len(archive.infolist())


def _zipped(members: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def _converted(data: bytes, kind: anydoc.Format) -> Iterator[Part]:
    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError as error:
        raise ValueError(ENCRYPTED) from error
    except anydoc.ResourceLimitError as error:
        raise ValueError(f"is past a limit ({error}); split it, or save it as text") from error
    except anydoc.ConvertError as error:
        cause = f"is cut short, damaged or not what its name says ({first_line(error)})"
        raise ValueError(f"{cause}; open it, and save it again") from error
    return _parts([*document.blocks, *(x for note in document.notes for x in note.blocks)])


def _parts(blocks: Iterable[anydoc.Block]) -> Iterator[Part]:
    """A place that links can lead to is given as a page, for the steps that look for one."""
    for block in blocks:
        if block.list:
            for number, item in enumerate(block.list.items, block.list.start):
                label = item.marker_label or f"{number}." * (block.list.marker == "decimal")
                for place, part in enumerate(_parts(item.blocks)):
                    yield f"{label} {part}" if not place and isinstance(part, str) else part
        elif block.table:
            for row in block.table.grid:
                yield from table_row([list(_parts(x.cell.blocks)) if x.cell else [] for x in row])
        elif block.blocks:
            yield from _parts(block.blocks)
        elif block.content and len(block.content) == 1 and block.content[0].anchor:
            yield Page("anchor", block.content[0].anchor)
        else:
            text = _text(block.content) if block.content else _text([block])
            yield Heading(text, block.level) if block.level else text


def _text(inlines: Iterable[Any]) -> str:
    def text_of(inline: Any) -> str:
        if inline.kind == "checkbox":
            return "☒" if inline.checked else "☐"
        if inline.kind == "math":
            return formulas.typed(inline.text)
        return "\n" if inline.kind == "line_break" else inline.text or _text(inline.content or ())

    text = re.sub(f" ?{formulas.SOFT_SPACE}+ ?", " ", "".join(map(text_of, inlines)))
    return text if text.isascii() else text.translate(patches.SYMBOLS)


def _with_sheets(parts: list[Part], members: dict[str, bytes]) -> list[Part]:
    """anydoc gives a sheet's name as a heading, unless it is the only sheet."""
    sheets: list[Part] = []
    for part in parts:
        sheets += [Page("sheet", part.text), part] if isinstance(part, Heading) else [part]
    if len(sheets) > len(parts):
        return sheets
    found = _SHEET_NAME.search(members.get("xl/workbook.xml") or members.get("content.xml", b""))
    return [Page("sheet", html.unescape(found[1].decode()) if found else ""), *parts]


def _with_slides(parts: list[Part], reading: Reading) -> list[Part]:
    slides: list[Part] = []
    count = 0
    for part in parts:
        if isinstance(part, Page) and (found := re.fullmatch(r"slide-(\d+)", part.name)):
            if int(found[1]) > count + 1:
                reading.warnings.append(f"slide {count + 1} is damaged or missing")
            slides += [Page("slide")] * (int(found[1]) - count)
            count = int(found[1])
        else:
            slides.append(Page("slide") if part == Heading(patches.SLIDE_MARK, 2) else part)
    return slides


def _as_book(parts: list[Part], members: dict[str, bytes], reading: Reading) -> list[Part]:
    """With its authors, and with word of the chapters that anydoc passes over."""
    # A book without DRM may list files there too, since fonts are often scrambled.
    if re.search(rb'URI="[^"]*\.x?html?"', members.get("META-INF/encryption.xml", b"")):
        raise ValueError("is encrypted (DRM); use a copy without it")
    package = "".join(x.decode(errors="replace") for y, x in members.items() if y.endswith(".opf"))
    chapters = {x.name for x in parts if isinstance(x, Page) and "#" not in x.name}
    if (missing := len(set(re.findall(r"\bidref=.([^\"']*)", package))) - len(chapters)) > 0:
        reading.warnings.append(f"{missing} of its chapters are missing or damaged")
    authors = re.findall(r"<(?:\w+:)?creator\b[^<>]*>([^<]*)", package)
    return [*parts[:1], *map(html.unescape, authors), *parts[1:]]
