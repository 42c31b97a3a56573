"""Single round trips, token by token, for showing to people."""

import itertools
import sys
from typing import NamedTuple

import numpy as np

from ..codec import SentComp
from ..records.checks import checked_texts
from ..runtime.terminal import printable
from .controls import degrade
from .options import Condition

_BROKEN = "\ufffd"  # what a tokenizer gives for bytes that are not a whole character


class RoundTrip(NamedTuple):
    original: str
    reconstruction: str
    spans: list[tuple[str, bool]]  # the reconstruction in pieces, true where a piece is wrong
    tokens: int  # of the original, without the special ones
    wrong_tokens: int  # those of them that did not come back in their place
    returned_tokens: int
    unknown_tokens: int
    vector: np.ndarray


class RecordTrip(NamedTuple):
    original: str
    returned: str  # from the record
    record: bytes
    sign_bytes: int
    guess: str  # from the vector alone


def record_trip(codec: SentComp, text: str, noise: float = 0.0) -> RecordTrip:
    """The noise goes on the vector that the guess is made from, and not on the record."""
    record, sign_bytes = codec.to_bytes(text), codec.records.sign_bytes
    vectors = degrade(codec.encode([text]), Condition(noise=noise), np.random.default_rng(0))
    return RecordTrip(text, codec.from_bytes(record), record, sign_bytes, codec.decode(vectors[0]))


def marked_spans(codec: SentComp, ids: list[int], other: list[int]) -> list[tuple[str, bool]]:
    """The text of `ids` in pieces, true where `other` has another token in that place.

    A character may take several tokens. If one of them is wrong, what the others leave is marked.
    """
    text, other_text = codec.tokens.detokenize([ids, other])
    has_broken = text.count(_BROKEN) > other_text.count(_BROKEN)
    # Text is not the sum of its tokens' texts, so each token gets what it adds to the prefix.
    prefixes = codec.tokens.detokenize([ids[: n + 2] for n in range(1, len(ids) - 1)])
    wrong = [a != b for a, b in itertools.zip_longest(ids[1:-1], other[1:-1])]
    spans: list[tuple[str, bool]] = []
    shown, carried = 0, False
    for prefix, is_wrong in zip(prefixes, wrong, strict=False):
        carried = carried or is_wrong
        if text.startswith(prefix) and len(prefix) > shown:  # else half a character
            piece = prefix[shown:]
            spans.append((piece, carried or (has_broken and _BROKEN in piece)))
            shown, carried = len(prefix), False
    return [
        ("".join(piece for piece, _ in run), is_wrong)
        for is_wrong, run in itertools.groupby(spans, key=lambda span: span[1])
    ]


def round_trip(codec: SentComp, text: str, noise: float = 0.0) -> RoundTrip:
    """The noise is the same draw every time, so that a higher level only adds to a lower one."""
    (ids,) = codec.tokens.tokenize_within_limit(checked_texts(text), ["the text"])
    vectors = degrade(codec.tokens.encode([ids]), Condition(noise=noise), np.random.default_rng(0))
    (returned,) = codec.tokens.decode(vectors).token_ids
    right = sum(a == b for a, b in zip(returned[1:-1], ids[1:-1], strict=False))
    return RoundTrip(
        original=text,
        reconstruction=codec.tokens.detokenize([returned])[0],
        spans=marked_spans(codec, returned, ids),
        tokens=len(ids) - 2,
        wrong_tokens=len(ids) - 2 - right,
        returned_tokens=len(returned) - 2,
        unknown_tokens=ids.count(codec.tokenizer.unk_token_id),
        vector=vectors[0],
    )


def format_round_trip(trip: RoundTrip) -> str:
    """Wrong tokens are red on a terminal, and in ⟦brackets⟧ elsewhere."""
    mark = "\x1b[1;4;31m{}\x1b[0m" if sys.stdout.isatty() else "⟦{}⟧"
    marked = "".join(
        mark.format(printable(x)) if wrong else printable(x) for x, wrong in trip.spans
    )
    return f"Original:       {printable(trip.original)}\nReconstruction: {marked}\n{verdict(trip)}"


def verdict(*trips: RoundTrip) -> str:
    """How well a text came back. One that is too long for a vector has a trip for each piece."""
    tokens = f"{sum(trip.tokens for trip in trips)} token(s)"
    if all(trip.reconstruction == trip.original for trip in trips):
        vectors = "one vector" if len(trips) == 1 else f"{len(trips)} vectors"
        return f"Exact: {tokens} in {vectors} of {len(trips[0].vector)} numbers."
    missing = sum(max(trip.tokens - trip.returned_tokens, 0) for trip in trips)
    errors = {
        "wrong": sum(trip.wrong_tokens for trip in trips) - missing,
        "missing": missing,
        "extra": sum(max(trip.returned_tokens - trip.tokens, 0) for trip in trips),
    }
    counts = errors | {"unknown to the tokenizer": sum(trip.unknown_tokens for trip in trips)}
    summary = ", ".join([tokens, *(f"{count} {kind}" for kind, count in counts.items() if count)])
    if any(errors.values()):
        return f"{summary}."
    return f"Not exact: {summary}. Every token came back, but the tokenizer changed the text."


def format_record_trip(trip: RecordTrip) -> str:
    verdict = "Exact" if trip.returned == trip.original else "NOT exact"
    size, rest = len(trip.original.encode()), len(trip.record) - trip.sign_bytes
    return (
        f"Original:                   {printable(trip.original)}\n"
        f"From the record:            {printable(trip.returned)}\n"
        f"Best guess from the vector: {printable(trip.guess)}\n"
        f"{verdict}: {size:,} bytes of UTF-8 in a record of {len(trip.record):,}, "
        f"which is {trip.sign_bytes} of signs for search and {rest:,} more."
    )
