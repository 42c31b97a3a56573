"""The view of how many bytes a visitor's texts take, beside zstd."""

import functools
from collections.abc import Sequence

import zstandard

from ..codec import SentComp
from .markup import note

_ZSTD_LEVEL = 19


def _bars(sizes: dict[str, int]) -> str:
    rows = [
        f'<tr><td>{name}</td><td class="bytes">{size:,}</td><td class="room">'
        f'<div class="bar {"ours" * name.startswith("sentcomp")}" '
        f'style="width: {size / max(sizes.values()):.1%}"></div></td></tr>'
        for name, size in sizes.items()
    ]
    return f'<table class="plain">{"".join(rows)}</table>'


@functools.lru_cache(maxsize=128)
def _record_bytes(codec: SentComp, pieces: tuple[str, ...], searchable: bool) -> int:
    return sum(map(len, codec.to_bytes(pieces, searchable)))


def show_sizes(codec: SentComp, texts: Sequence[tuple[str, ...]]) -> str:
    """`texts` has the typed sentences, and then each file's passages."""
    pieces = [piece.encode() for own in texts for piece in own]
    if not pieces:
        return note("Paste some text, or drop a file.")
    counts = {"sentence": len(texts[0]), "passage": len(pieces) - len(texts[0])}
    counts = {unit: count for unit, count in counts.items() if count}
    sizes = {
        "UTF-8": sum(map(len, pieces)),
        f"zstd, each {' or '.join(counts)} alone": sum(
            len(zstandard.compress(piece, _ZSTD_LEVEL)) for piece in pieces
        ),
        "zstd, all at once": len(zstandard.compress(b"\n".join(pieces), _ZSTD_LEVEL)),
        "sentcomp, searchable": sum(_record_bytes(codec, own, True) for own in texts),
        "sentcomp, text alone": sum(_record_bytes(codec, own, False) for own in texts),
    }
    counted = " and ".join(f"{count:,} {unit}(s)" for unit, count in counts.items())
    return _bars(sizes) + note(f"Bytes for {counted}. Each record is coded alone.")
