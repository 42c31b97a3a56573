"""What the demo shows for each input. Visitors' text is always escaped."""

import base64
import functools
import html
import io

import numpy as np
from matplotlib import colormaps
from matplotlib.image import imsave

from ..codec import SentComp
from ..evaluation.examples import round_trip
from ..reporting.scores import verdict

_MOST_CHARACTERS = 2000
_MOST_SENTENCES = 500
_HITS = 5
_PICTURE_COLUMNS = 64


def _note(message: str) -> str:
    return f'<p class="note">{html.escape(message)}</p>'


def _check_size(text: str, what: str) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"{what} has {len(text):,} characters; try at most {_MOST_CHARACTERS:,}")


def _picture(vector: np.ndarray, meaning_size: int) -> str:
    cells = np.pad(vector, (0, -len(vector) % _PICTURE_COLUMNS)).reshape(-1, _PICTURE_COLUMNS)
    reach, png = 3 * float(np.sqrt(np.mean(vector**2))), io.BytesIO()
    imsave(png, cells, cmap=colormaps["RdBu_r"], vmin=-reach, vmax=reach, format="png")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    caption = f"The vector's {len(vector)} numbers, red above zero and blue below."
    if meaning_size:
        caption += f" The first {meaning_size} carry meaning, and the rest the wording."
    return f'<img class="vector" alt="The sentence vector" src="{source}">{_note(caption)}'


class Answers:
    """The HTML for each thing that a visitor can do."""

    def __init__(self, codec: SentComp) -> None:
        self._codec = codec
        self._index = functools.lru_cache(maxsize=8)(self._encode_lines)

    def reconstruct(self, text: str | None, noise: float | None) -> tuple[str, str]:
        if not text:
            return _note("Type a sentence."), ""
        try:
            _check_size(text, "the text")
            trip = round_trip(self._codec, text, noise or 0.0)
        except ValueError as error:
            return _note(f"Cannot encode that: {error}."), ""
        marked = ""
        for piece, is_wrong in trip.spans:
            marked += f"<mark>{html.escape(piece)}</mark>" if is_wrong else html.escape(piece)
        shown = f'<p class="reconstruction">{marked}</p>{_note(verdict(trip))}'
        return shown, _picture(trip.vector, self._codec.model.config.meaning_size)

    def _encode_lines(self, lines: tuple[str, ...]) -> np.ndarray:
        return self._codec.encode(lines)

    def search(self, query: str | None, listing: str | None) -> str:
        lines = tuple(line for line in (listing or "").splitlines() if line.strip())
        if not query or not query.strip() or not lines:
            return _note("Type a query, and some sentences to search.")
        try:
            if len(lines) > _MOST_SENTENCES:
                raise ValueError(
                    f"the list has {len(lines):,} lines; try at most {_MOST_SENTENCES}"
                )
            _check_size(query, "the query")
            _check_size(max(lines, key=len), "a line")
            vectors, wanted = self._index(lines), self._codec.encode(query)
        except ValueError as error:
            return _note(f"Cannot search: {error}.")
        cosines = self._codec.tokens.meaning(vectors) @ self._codec.tokens.meaning(wanted)
        best = np.argsort(-cosines, kind="stable")[:_HITS]
        hits = zip(cosines[best], self._codec.decode(vectors[best]), strict=True)
        rows = "".join(
            f"<tr><td>{cosine:.2f}</td><td>{html.escape(x)}</td></tr>" for cosine, x in hits
        )
        caption = "Each hit is decoded from its vector."
        if not self._codec.model.config.meaning_size:
            caption += " This model has no meaning part, so the order follows wording."
        return f'<table class="hits">{rows}</table>{_note(caption)}'
