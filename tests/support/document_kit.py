"""Small documents of each kind, written without the programs that usually write them."""

import io
import json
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
