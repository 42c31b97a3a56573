"""The view of best guesses at the vectors between two sentences."""

import html

from ..codec import SentComp
from .markup import MOST_IN_A_FIELD, check_text, note, number_within, own_text


def blend(codec: SentComp, first: str | None, second: str | None, share: object) -> str:
    if not first or not second or not first.strip() or not second.strip():
        return note("Type two sentences.")
    try:
        check_text(max(first, second, key=len), "a sentence", MOST_IN_A_FIELD)
        start, end = codec.embed([first, second])
    except ValueError as error:
        return note(f"Cannot encode that: {error}.")
    guess = codec.decode(start + number_within(share, 1) * (end - start))
    caption = "A best guess from the vector alone, with no record to correct it."
    return own_text(html.escape(guess), "guess") + note(caption)
