"""Small documents of each kind, written without the programs that usually write them."""

import io
import itertools
import json
import struct
import zipfile
import zlib
from email.message import EmailMessage

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"  # as a PDF page's content
PASSWORD = f"/Encrypt <</Filter/Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}>>>"


def drawn(*lines, left=72, top=720):
    """A PDF page's content, with these lines one under another. An empty line is a gap."""
    shown = " ".join(f"({line}) Tj T*" for line in lines)
    return f"BT /F 10 Tf 12 TL {left} {top} Td {shown} ET\n"


def pdf(*contents, trailer="", catalog="", page="", font="", more=()):
    """The options go into those dictionaries. `more` objects are numbered after the pages'."""
    pages = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(contents)))
    font = f"/Font <</F <</Type/Font /Subtype/Type1 /BaseFont/Courier {font}>>>>"
    objects = [
        f"<</Type/Catalog /Pages 2 0 R {catalog}>>".encode(),
        f"<</Type/Pages /Kids [{pages}] /Count {len(contents)} /Resources <<{font}>>>>".encode(),
    ]
    for content in contents:
        stream = zlib.compress(content.encode())
        entries = f"/MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R {page}"
        objects.append(f"<</Type/Page /Parent 2 0 R {entries}>>".encode())
        objects.append(
            b"<</Filter/FlateDecode /Length %d>>\nstream\n%s\nendstream" % (len(stream), stream)
        )
    objects += map(str.encode, more)
    data, table = b"%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = f"xref\n0 {size}\n{table}trailer <</Root 1 0 R /Size {size} {trailer}>>\n"
    return data + f"{end}startxref\n{len(data)}\n%%EOF\n".encode()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def word_run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def word_paragraph(text):
    return f"<w:p>{word_run(text)}</w:p>"


def docx(body, **linked):
    """`linked` has the XML inside each other part, by the name of its root, such as `hdr`."""
    parts = {"document": f"<w:body>{body}</w:body>", **linked}
    members = {f"word/{x}.xml": f"<w:{x} {WORD_NAMESPACES}>{parts[x]}</w:{x}>" for x in parts}
    return zipped(members)


def office(parts):
    """A PowerPoint or Excel file from the XML of its parts, whose roots get the namespaces."""
    base = "http://schemas.openxmlformats.org"
    spaces = (
        f' xmlns="{base}/spreadsheetml/2006/main" xmlns:p="{base}/presentationml/2006/main"'
        f' xmlns:a="{base}/drawingml/2006/main" xmlns:r="{base}/officeDocument/2006/relationships">'
    )
    main, *others = parts
    folder, name = main.split("/")
    kind = f"{base}/officeDocument/2006/relationships/{'slide' if folder == 'ppt' else 'worksheet'}"
    links = "".join(
        f'<Relationship Id="r{n}" Type="{kind}" Target="/{x}"/>' for n, x in enumerate(others)
    )
    links = f'<Relationships xmlns="{base}/package/2006/relationships">{links}</Relationships>'
    members = {x: xml.replace(">", spaces, 1) for x, xml in parts.items() if xml}
    return zipped(members | {f"{folder}/_rels/{name}.rels": links})


def pptx(*slides):
    """A slide that is `None` is listed but missing."""
    ids = "".join(f'<p:sldId r:id="r{n}"/>' for n in range(len(slides)))
    parts = {"ppt/presentation.xml": f"<p:presentation><p:sldIdLst>{ids}</p:sldIdLst>"}
    parts["ppt/presentation.xml"] += "</p:presentation>"
    for number, text in enumerate(slides):
        shape = f"<p:sp><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
        slide = f"<p:sld><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"
        parts[f"ppt/slides/{number}.xml"] = None if text is None else slide
    return office(parts)


def xlsx(**sheets):
    """Each sheet is a list of rows, and every row is hidden, as by a filter."""
    names = "".join(f'<sheet name="{x}" r:id="r{n}"/>' for n, x in enumerate(sheets))
    parts = {"xl/workbook.xml": f"<workbook><sheets>{names}</sheets></workbook>"}
    for name, rows in sheets.items():
        cells = ("".join(f'<c t="inlineStr"><is><t>{x}</t></is></c>' for x in row) for row in rows)
        data = "".join(f'<row hidden="1">{row}</row>' for row in cells)
        parts[f"xl/{name}.xml"] = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
    return office(parts)


def open_document(kind, body):
    spaces = {"office": "office", "text": "text", "draw": "drawing", "table": "table"}
    base = "urn:oasis:names:tc:opendocument:xmlns"
    declared = " ".join(f'xmlns:{x}="{base}:{name}:1.0"' for x, name in spaces.items())
    body = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    content = f"<office:document-content {declared}>{body}</office:document-content>"
    mimetype = f"application/vnd.oasis.opendocument.{kind}"
    return zipped({"mimetype": mimetype, "content.xml": content})


def epub(*chapters, encrypted=None):
    """The archive holds the chapters backwards. One that is `None` is listed but missing."""
    numbers = range(len(chapters))
    items = "".join(f'<item id="c{n}" href="part%20{n}.xhtml"/>' for n in numbers)
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    about = "<title>Tides</title><creator>Ana</creator>"
    members = {
        "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
        "book/a.opf": f"<package>{about}{items}<spine>{spine}</spine></package>",
    }
    for number in reversed(numbers):
        if chapters[number] is not None:
            members[f"book/part {number}.xhtml"] = (
                f"<html><head><title>Tides</title></head><body>{chapters[number]}</body></html>"
            )
    if encrypted:
        members["META-INF/encryption.xml"] = f'<a><CipherReference URI="{encrypted}"/></a>'
    return zipped(members)


def eml(body, subject="Tides", html=None, attachments=None, **body_options):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body, **body_options)
    if html:
        message.add_alternative(html, subtype="html")
    for name, data in (attachments or {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


def mbox(*messages):
    return b"".join(b"From ana Mon Jan  5 09:30:00 2026\n" + each + b"\n" for each in messages)


def notebook(*cells):
    return json.dumps({"nbformat": 4, "cells": cells}, indent=1, ensure_ascii=False).encode()


def compound_file(streams):
    """OLE's container, for two streams. Each is padded to the eight sectors that it then takes."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right=free, child=free, start=end, size=0):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3I36xIQ", name, len(name), kind, 1, free, right, child, start, size
        )

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    chains = [0xFFFFFFFD, end, *range(3, 10), end, *range(11, 18), end]
    first, second = streams
    names = entry("Root Entry", 5, child=1) + entry(first, 2, right=2, start=2, size=4096)
    return (
        header.ljust(512, b"\xff")
        + struct.pack("<18I", *chains).ljust(512, b"\xff")
        + (names + entry(second, 2, start=10, size=4096)).ljust(512, b"\0")
        + b"".join(stream.ljust(4096, b"\0") for stream in streams.values())
    )


def doc(*runs, encoding="cp1252"):
    """Word 97's format. A run is text, or a symbol as its font and its code there."""
    fonts, text_at, page_at = ["Wingdings", "Symbol"], 1024, 2048
    texts = [run if isinstance(run, str) else "(" for run in (*runs, "\r")]
    edges = list(itertools.accumulate((len(x.encode(encoding)) for x in texts), initial=text_at))
    page, text = bytearray(512), "".join(texts)
    struct.pack_into(f"<{len(edges)}I", page, 0, *edges)
    for number, run in enumerate(runs):
        if not isinstance(run, str):
            page[4 * len(edges) + number] = half = 128 + 4 * number
            struct.pack_into(
                "<B3H", page, 2 * half, 6, 0x6A09, fonts.index(run[0]), 0xF000 + run[1]
            )
    page[511] = len(texts)

    names = (bytes(39) + f"{name}\0".encode("utf-16-le") for name in fonts)
    piece_at = 2 * text_at + 2**30 if encoding == "cp1252" else text_at
    parts = {  # by where the body points to them
        0xFA: struct.pack("<3I", edges[0], edges[-1], page_at // 512),
        0x112: struct.pack("<I", len(fonts)) + b"".join(bytes([len(x)]) + x for x in names),
        0x1A2: struct.pack("<B3IHIH", 2, 16, 0, len(text), 0, piece_at, 0),
    }
    body, tables = bytearray(text_at), b""
    struct.pack_into("<4H", body, 0, 0xA5EC, 0xC1, 0, 0x409)
    struct.pack_into("<I", body, 0x4C, len(text))
    for pointer, part in parts.items():
        struct.pack_into("<2I", body, pointer, len(tables), len(part))
        tables += part
    body = (body + text.encode(encoding)).ljust(page_at, b"\0") + page
    return compound_file({"0Table": tables, "WordDocument": bytes(body)})
