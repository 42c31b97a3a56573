"""The view of a model that keeps text in its vectors: a reconstruction under noise."""

import base64
import html
import io

import numpy as np
from matplotlib import colormaps
from matplotlib.image import imsave

from ..codec import SentComp
from ..evaluation.round_trips import RoundTrip, round_trip, verdict
from ..sources.sentences import cut_at_sentences
from .markup import check_text, note, number_within, own_text

MOST_NOISE = 1.5
_MOST_CHARACTERS = 10_000
_PICTURE_COLUMNS = 64


def _picture(vector: np.ndarray, meaning_size: int, which: str) -> str:
    cells = np.pad(vector, (0, -len(vector) % _PICTURE_COLUMNS)).reshape(-1, _PICTURE_COLUMNS)
    reach, png = 3 * float(np.sqrt(np.mean(vector**2))), io.BytesIO()
    imsave(png, cells, cmap=colormaps["RdBu_r"], vmin=-reach, vmax=reach, format="png")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    caption = f"The {which}'s {len(vector)} numbers, red above zero and blue below."
    if meaning_size:
        caption += f" The first {meaning_size} carry meaning, and the rest the wording."
    return f'<img class="vector" alt="The sentence vector" src="{source}">{note(caption)}'


def _pieces(codec: SentComp, text: str) -> list[str]:
    """The text whole if one vector takes it, or else in sentences, and those in halves."""
    if len(text) == 1 or codec.tokens.texts_within_limit([text]):
        return [text]
    parts = cut_at_sentences(text)
    if len(parts) < 2:
        space = text.rfind(" ", len(text) // 4, len(text) // 2)
        middle = space + 1 if space > 0 else len(text) // 2
        parts = [text[:middle], text[middle:]]
    return [piece for part in parts for piece in _pieces(codec, part)]


def _marked(trip: RoundTrip) -> str:
    pieces = ((html.escape(piece), is_wrong) for piece, is_wrong in trip.spans)
    marked = "".join(f"<mark>{piece}</mark>" if is_wrong else piece for piece, is_wrong in pieces)
    # Some tokenizers drop the white space at a text's ends, which would join two pieces.
    has_lost_space = trip.original[-1].isspace() and not trip.reconstruction[-1:].isspace()
    return f"{marked} " if has_lost_space else marked


def reconstruct(codec: SentComp, text: str | None, noise: object) -> tuple[str, str]:
    """The reconstruction with its wrong tokens marked, and a picture of the vector."""
    if not text:
        return note("Type a sentence."), ""
    try:
        check_text(text, "the text", _MOST_CHARACTERS)
        level = number_within(noise, MOST_NOISE)
        trips = [round_trip(codec, piece, level) for piece in _pieces(codec, text)]
    except ValueError as error:
        return note(f"Cannot encode that: {error}."), ""
    summary, which = verdict(*trips), "vector"
    if len(trips) > 1:
        summary, which = f"Cut up, as it is too long for one vector. {summary}", "first vector"
    picture = _picture(trips[0].vector, codec.model.config.meaning_size, which)
    return own_text("".join(map(_marked, trips)), "reconstruction") + note(summary), picture
