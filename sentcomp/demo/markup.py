"""The small pieces of HTML that answers are made of. Visitors' text is always escaped."""

import html

from ..records.checks import checked_texts

MOST_IN_A_FIELD = 2000  # characters


def note(message: str) -> str:
    return f'<p class="note">{html.escape(message)}</p>'


def own_text(escaped: str, kind: str) -> str:
    """A visitor's text, which runs right to left if its script does."""
    return f'<p class="own {kind}" dir="auto">{escaped}</p>'


def check_text(text: str, what: str, limit: int) -> None:
    if len(text) > limit:
        raise ValueError(f"{what} has {len(text):,} characters; try at most {limit:,}")
    checked_texts(text)  # a browser can send half of an emoji


def number_within(value: object, highest: float) -> float:
    """A slider's value. Its box lets a visitor type anything, or nothing."""
    return min(max(float(value), 0.0), highest) if isinstance(value, int | float) else 0.0
