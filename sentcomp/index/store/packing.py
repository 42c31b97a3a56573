"""The ways that an index turns values into bytes: parts, series of numbers, JSON and checksums."""

import itertools
import json
import struct
import threading
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import zstandard

_CHECKSUM_BYTES = 4
# Bit lengths have no repeats worth finding, so this leaves zstd little but its Huffman coder.
_HUFFMAN = zstandard.ZstdCompressionParameters(strategy=zstandard.STRATEGY_FAST, min_match=7)


class _PerThread(threading.local):
    """A search unpacks thousands of small frames, each in less time than it takes to make this."""

    def __init__(self) -> None:
        self.decompressor = zstandard.ZstdDecompressor()


_own = _PerThread()


def _checksum(label: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(label.encode())).to_bytes(_CHECKSUM_BYTES, "little")


def seal(label: str, data: bytes) -> bytes:
    """`data` and a checksum. That covers `label` too, so data in the wrong place is caught."""
    return data + _checksum(label, data)


def without_seal(sealed: bytes) -> bytes:
    return sealed[:-_CHECKSUM_BYTES]


def unseal(label: str, sealed: bytes) -> bytes | None:
    """What `seal` was given, or `None` if it has been damaged."""
    data = without_seal(sealed)
    return data if sealed[-_CHECKSUM_BYTES:] == _checksum(label, data) else None


def join_parts(parts: Sequence[bytes]) -> bytes:
    """How many parts there are, their sizes, and then the parts."""
    return b"".join([struct.pack(f"<{1 + len(parts)}I", len(parts), *map(len, parts)), *parts])


def split_parts(data: bytes) -> list[bytes]:
    (count,) = struct.unpack_from("<I", data)
    edges = itertools.accumulate(struct.unpack_from(f"<{count}I", data, 4), initial=4 + 4 * count)
    return [data[start:stop] for start, stop in itertools.pairwise(edges)]


def to_json(value: object) -> bytes:
    # A folder's name may hold lone surrogates, which stand for bytes that are not UTF-8.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace")


def pack_json(value: object) -> bytes:
    return zstandard.compress(to_json(value), 9)


def unpack_json(data: bytes) -> Any:
    return json.loads(_own.decompressor.decompress(data))


def pack_series(numbers: np.ndarray | Sequence[int]) -> list[bytes]:
    """Numbers from 0 up, as two parts.

    Each has 1 added. The first part says how many bits follow each one's leading 1, which is easy
    to predict and so is compressed. The second has those bits, which are not.
    """
    values = (np.asarray(numbers, np.int64) + 1).astype("<i8")
    widths = (np.frexp(values)[1] - 1).astype(np.uint8)
    widest = int(widths.max(initial=1))
    bits = np.unpackbits(values.view(np.uint8).reshape(-1, 8), 1, widest, bitorder="little")
    kept = bits[np.arange(widest) < widths[:, None]]
    return [
        zstandard.ZstdCompressor(compression_params=_HUFFMAN).compress(widths.tobytes()),
        np.packbits(kept, bitorder="little").tobytes(),
    ]


def unpack_series(parts: Sequence[bytes], start: int = 0, stop: int | None = None) -> np.ndarray:
    """The numbers that `pack_series` was given, or a slice of them, as int64."""
    all_widths, bits = np.frombuffer(_own.decompressor.decompress(parts[0]), np.uint8), parts[1]
    widths = all_widths[start:stop].astype(np.int64)
    offsets = widths.cumsum() - widths
    if start and len(widths):
        whole_bytes, skipped = divmod(int(all_widths[:start].sum()), 8)
        offsets += skipped
        bits = bits[whole_bytes : whole_bytes + int(offsets[-1]) // 8 + 8]
    # Eight bytes from each byte on, which hold the whole of any number that starts in that byte.
    windows = np.ndarray(len(bits) + 1, "<i8", bits + bytes(8), strides=(1,))
    masks = (1 << widths) - 1
    numbers = windows.take(offsets >> 3)  # a few times as fast as indexing, which is unaligned
    return ((numbers >> (offsets & 7)) & masks) + masks
