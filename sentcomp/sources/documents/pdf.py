"""PDF, read by PDFium, the library in Chrome. It gives each character and its place."""

import ctypes
import math
import re
import statistics
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from ..files import ByteFile
from .pdf_layout import document_parts
from .pdf_lines import Box, page_lines
from .reading import ENCRYPTED, NO_TEXT, Part, Reading

_DEFLATED_STREAM = re.compile(rb"(?<!end)stream\r?\n(?=[\x08\x18\x28\x38\x48\x58\x68\x78])")
_IMAGE = re.compile(rb"/Subtype\s*/Image")
_STEP_BYTES = 2**12  # Deflate can make 4 MiB of these
_MOST_DICTIONARY_BYTES = 2**12


def read(file: ByteFile, reading: Reading) -> Iterator[Part]:
    data = file.read()
    _check_streams(data, reading)
    pages, scanned = [], 0
    with closing(_open(data)) as document:
        for number in range(len(document)):
            try:
                with closing(document[number]) as page, closing(page.get_textpage()) as text:
                    reading.spend(text.count_chars())  # pages may share content
                    entries = _entries(document.formenv, page)
                    pages.append(page_lines(_characters(text.raw), entries))
                    scanned += not pages[-1] and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
            except pdfium.PdfiumError:
                pages.append([])
                reading.warnings.append(f"its page {number + 1} is damaged")
    if not any(pages):
        raise ValueError("is damaged; copy it again" if reading.warnings else NO_TEXT)
    if scanned:
        reading.warnings.append(
            f"{scanned:,} of {len(pages):,} pages have only pictures, and may be scanned"
        )
    return document_parts(pages)


def _open(data: bytes) -> Any:
    """A file that only restricts printing or editing has an empty password, and opens."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ValueError(ENCRYPTED) from error
        raise ValueError("is cut short, damaged or not a PDF; copy it again") from error
    if document.get_formtype() != raw.FORMTYPE_NONE:
        document.init_forms(raw.FPDF_FORMFILLINFO(version=2))
    return document


def _characters(page: Any) -> Iterator[Box]:
    """One at a time, since the offsets in PDFium's own string are not those of the boxes."""
    box, count = raw.FS_RECTF(), raw.FPDFText_CountChars(page)
    angles = (raw.FPDFText_GetCharAngle(page, index) for index in range(0, count, 20))
    turns = statistics.mode([round(angle * 2 / math.pi) % 4 for angle in angles] or [0])
    for index in range(count):
        raw.FPDFText_GetLooseCharBox(page, index, box)
        left, right, bottom, top = box.left, box.right, box.bottom, box.top
        for _ in range(turns):  # as on a landscape page
            left, right, bottom, top = -top, -bottom, left, right
        character = chr(min(raw.FPDFText_GetUnicode(page, index), 0x10FFFF))
        yield Box(character, left, right, bottom, top - bottom)


def _entries(form: Any, page: Any) -> Iterator[Box]:
    """What was filled into its form's fields, or typed onto it."""
    box = raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note, text = raw.FPDFPage_GetAnnot(page, index), ""
        kind = raw.FPDFAnnot_GetFormFieldType(form, note) if form else -1
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            text = "☒" * raw.FPDFAnnot_IsChecked(form, note)
        elif kind >= 0:
            text = _string(raw.FPDFAnnot_GetFormFieldValue, form, note)
        elif raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_WIDGET:
            text = _string(raw.FPDFAnnot_GetStringValue, note, b"V").removeprefix("Off")
        elif raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_FREETEXT:
            text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        raw.FPDFAnnot_GetRect(note, box)
        raw.FPDFPage_CloseAnnot(note)
        if text := " ".join(text.split()):
            yield Box(text, box.left, box.left, box.bottom, box.top - box.bottom)


def _string(function: Any, *arguments: object) -> str:
    buffer = (ctypes.c_ushort * (function(*arguments, None, 0) // 2))()
    function(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")


def _check_streams(data: bytes, reading: Reading) -> None:
    """Measure what the streams unpack to, since PDFium would give each a gigabyte of memory.

    Pictures are left out: they are never unpacked, and a blank one rightly shrinks a thousandfold.
    """
    position = 0
    while stream := _DEFLATED_STREAM.search(data, position):
        before = data[max(position, stream.start() - _MOST_DICTIONARY_BYTES) : stream.start()]
        position = stream.end()
        if _IMAGE.search(before.rpartition(b" obj")[2]):
            continue
        inflater = zlib.decompressobj()
        with suppress(zlib.error):  # PDFium is the judge of damage
            while not inflater.eof and position < len(data):
                step = data[position : position + _STEP_BYTES]
                reading.spend(len(inflater.decompress(step)))
                position += len(step) - len(inflater.unused_data)
