"""The view of how many bytes a visitor's texts take, beside zstd."""

import functools
from collections.abc import Sequence

import zstandard

from ..codec import SentComp
from ..sources.sentences import cut_at_sentences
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


@functools.lru_cache(maxsize=64)
def _measure(codec: SentComp, text: str) -> tuple[list[bytes], int, int]:
    """Its sentences, and their records' bytes with and without the signs."""
    pieces = [piece.strip() for piece in cut_at_sentences(text) if piece.strip()]
    searchable, alone = (sum(map(len, codec.to_bytes(pieces, x))) for x in (True, False))
    return [piece.encode() for piece in pieces], searchable, alone


def show_sizes(codec: SentComp, texts: Sequence[str]) -> str:
    measured = [_measure(codec, text) for text in texts]
    pieces = [piece for own, _, _ in measured for piece in own]
    if not pieces:
        return note("Paste some text, or drop a file.")
    sizes = {
        "UTF-8": sum(map(len, pieces)),
        "zstd, each sentence alone": sum(
            len(zstandard.compress(piece, _ZSTD_LEVEL)) for piece in pieces
        ),
        "zstd, all at once": len(zstandard.compress(b"\n".join(pieces), _ZSTD_LEVEL)),
        "sentcomp, searchable": sum(searchable for _, searchable, _ in measured),
        "sentcomp, text alone": sum(alone for _, _, alone in measured),
    }
    return _bars(sizes) + note(f"Bytes for {len(pieces):,} sentence(s), each coded alone.")
