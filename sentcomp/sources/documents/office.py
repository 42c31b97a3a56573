"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB, read by anydoc.

Only its `to_document` is called, which has no way to send a file anywhere.
"""

import html.entities
import io
import re
import zipfile
from collections.abc import Iterable, Iterator

import anydoc

from ...runtime.terminal import first_line
from ..files import ByteFile
from ..kinds import suffix_of
from . import office_patches as patches
from .reading import ENCRYPTED, NO_TEXT, Heading, Page, Part, Reading, table_row

_PICTURE = re.compile(
    r"(?i)(^|/)(media|embeddings|pictures|fonts)/(?!.*\.(x?html?|xml)$)|\.(bmp|emf|gif|jpe?g|mp[34]|otf|png|tiff?|ttf|webp|wmf|woff2?)$"
)
_SHEET_NAME = re.compile(rb'<(?:\w+:)?(?:sheet|table)\s(?:[^<>]*?[\s:])?name="([^"]*)"')
_TEX_GROUP = r"\{([^{}]*)\}"
_TEX_NAMES = {"cdot": "·", "geq": "≥", "infty": "∞", "leq": "≤", "neq": "≠", "sqrt": "√", "to": "→"}


def read(file: ByteFile, reading: Reading) -> Iterator[Part]:
    data = file.read()
    members, has_pictures = _unzipped(data, reading) if data.startswith(b"PK") else ({}, False)
    data = _zipped(members) if members else patches.rtf(data)
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix_of(file.name))
    parts = list(_converted(data, kind or "docx"))
    if kind in ("xlsx", "ods"):
        parts = _with_sheets(parts, members)
    elif kind == "epub":
        parts = _as_book(parts, members, reading)
    elif kind in ("pptx", "odp"):
        parts = _with_slides(parts, reading)
    parts = [x for x in parts if not isinstance(x, Page) or x.unit != "anchor"]
    for name, body in patches.word_margins(members):
        around = _converted(_zipped({"word/document.xml": body}), "docx")
        parts += [
            x
            for x in around
            if not isinstance(x, Page) and (name == "comments" or x not in parts[-50:])
        ]
    for name in patches.word_imports(members):
        parts += reading.inner_parts(name, members[name])
    if has_pictures and not any(
        isinstance(x, Heading) or (isinstance(x, str) and x.strip()) for x in parts
    ):
        raise ValueError(NO_TEXT)
    return iter(parts)


def _unzipped(data: bytes, reading: Reading) -> tuple[dict[str, bytes], bool]:
    """Its members, patched, and whether it has pictures too, which are never unpacked."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        wanted = [x for x in archive.infolist() if not _PICTURE.search(x.filename)]
        if any(member.flag_bits & 1 for member in wanted):
            raise ValueError(ENCRYPTED)
        if any(x.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for x in wanted):
            raise zipfile.BadZipFile(
                "it is not compressed with Deflate"
            )  # others unpack all at once
        reading.spend(sum(member.file_size for member in wanted))
        members = {x.filename.replace("\\", "/"): archive.open(x).read(x.file_size) for x in wanted}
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
                label = item.marker_label or (
                    f"{number}." if block.list.marker == "decimal" else ""
                )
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
            text = _formula(block.text or "") if block.kind == "math" else block.text
            text = text or patches.symbols(_text(block.content or ()))
            yield Heading(text, block.level) if block.level else text


def _text(inlines: Iterable[anydoc.Inline]) -> str:
    def text_of(inline: anydoc.Inline) -> str:
        if inline.kind == "checkbox":
            return "☒" if inline.checked else "☐"
        if inline.kind == "math":
            return _formula(inline.text or "")
        return "\n" if inline.kind == "line_break" else inline.text or _text(inline.content or ())

    return re.sub(" ?\0 ?", " ", "".join(map(text_of, inlines)))


def _formula(tex: str) -> str:
    """As one would type it: "1/2", "(a+b)/c" and "x^2 ≤ π"."""

    def term(text: str) -> str:
        return text if re.fullmatch(r"\\?[\w.]*", text) else f"({text})"

    def innermost(group: re.Match[str]) -> str:
        if group[1] is not None:  # a NUL is a space unless it is beside one: 1½ is not 11/2
            return f"\0{term(group[1])}/{term(group[2])}\0"
        return group[3] + term(group[4]) if group[3] else f" {group[4]}"

    def symbol(command: re.Match[str]) -> str:
        if re.fullmatch("left|right|math.*|text.*|operatorname|q?quad|", name := command[1]):
            return ""
        return _TEX_NAMES.get(name) or html.entities.html5.get(f"{name};") or f" {name} "

    tex = re.sub(r"\\(?!frac)([a-zA-Z]*)", symbol, tex)
    groups = re.compile(rf"\\frac{_TEX_GROUP}{_TEX_GROUP}|(?<!\\frac)(?<!\}})([_^√]?){_TEX_GROUP}")
    for _ in range(20):
        tex = groups.sub(innermost, tex)
    return " ".join(tex.split())


def _with_sheets(parts: list[Part], members: dict[str, bytes]) -> list[Part]:
    """anydoc gives a sheet's name as a heading, unless it is the only sheet."""
    if not any(isinstance(part, Heading) for part in parts):
        found = _SHEET_NAME.search(
            members.get("xl/workbook.xml") or members.get("content.xml", b"")
        )
        return [
            Page("sheet", html.unescape(found[1].decode("utf-8", "replace")) if found else ""),
            *parts,
        ]
    return [
        y for x in parts for y in ([Page("sheet", x.text), x] if isinstance(x, Heading) else [x])
    ]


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
    package = b"".join(x for name, x in members.items() if name.endswith(".opf")).decode(
        "utf-8", "replace"
    )
    chapters = {x.name for x in parts if isinstance(x, Page) and "#" not in x.name}
    if (missing := len(set(re.findall(r"\bidref=.([^\"']*)", package))) - len(chapters)) > 0:
        reading.warnings.append(f"{missing} of its chapters are missing or damaged")
    authors = re.findall(r"<(?:\w+:)?creator\b[^<>]*>([^<]*)", package)
    return [*parts[:1], *map(html.unescape, authors), *parts[1:]]
