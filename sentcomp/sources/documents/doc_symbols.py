"""Symbols such as µ and ° in a `.doc`. Its text holds "(", and only the run's style names them.

anydoc passes over that style. So each "(" is changed to a letter that stands for its symbol, and
the file is read again: wherever the two readings differ, there is a symbol. Names such as `Chpx`
are those of Microsoft's specification, [MS-DOC].
"""

import io
import re
import struct
from collections.abc import Callable, Iterator

import olefile

from .office_patches import symbol_in_font
from .reading import Heading, Part

STYLE = re.compile(rb"(?s)\x09\x6a(.\0)(.)\xf0")  # sprmCSymbol: a font's number and a code in it
_STAND_INS = range(ord("0"), ord("~"))


def with_symbols(data: bytes, read: Callable[[bytes], list[Part]]) -> list[Part]:
    """The parts that `read` gives for this file, with their symbols."""
    changed, symbols = io.BytesIO(data), list[str]()
    with olefile.OleFileIO(changed, write_mode=True) as file:
        body = bytearray(file.openstream("WordDocument").read())
        tables = file.openstream("1Table" if body[11] & 2 else "0Table").read()
        for places, symbol in _runs(bytes(body), tables):
            symbols += [symbol] * (symbol not in symbols)
            stand_in = bytes([_STAND_INS[symbols.index(symbol)]])
            body[places] = body[places].replace(b"(", stand_in)
        file.write_stream("WordDocument", bytes(body))
        again = read(changed.getvalue())

    def mended(part: Part, other: Part) -> Part:
        if isinstance(part, Heading) and isinstance(other, Heading):
            return part._replace(text=str(mended(part.text, other.text)))
        if part == other:
            return part
        pairs = zip(str(part), str(other), strict=True)
        return "".join(x if x == y else symbols[_STAND_INS.index(ord(y))] for x, y in pairs)

    return [mended(*pair) for pair in zip(read(data), again, strict=True)]


def _table(body: bytes, tables: bytes, at: int) -> bytes:
    start, size = struct.unpack_from("<II", body, at)
    return tables[start : start + size]


def _runs(body: bytes, tables: bytes) -> Iterator[tuple[slice, str]]:
    """Where each run of symbols lies in the body, and its symbol."""
    fonts, names = _table(body, tables, 0x112)[4:], []  # SttbfFfn
    while fonts:
        names.append(fonts[40 : fonts[0] + 1].decode("utf-16-le", "replace").partition("\0")[0])
        fonts = fonts[fonts[0] + 1 :]
    pages = _table(body, tables, 0xFA)  # PlcBteChpx: n + 1 places, and then n pages of styles
    for number in {x for (x,) in struct.iter_unpack("<I", pages[len(pages) // 2 + 2 :])}:
        page = body[512 * number : 512 * (number + 1)]
        count = page[511]
        edges = struct.unpack_from(f"<{count + 1}I", page)
        for run, half in enumerate(page[4 * count + 4 : 5 * count + 4]):
            if half and (style := STYLE.search(page, 2 * half, 2 * half + 1 + page[2 * half])):
                is_symbol_font = names[style[1][0] :][:1] == ["Symbol"]
                yield slice(*edges[run : run + 2]), symbol_in_font(style[2][0], is_symbol_font)
