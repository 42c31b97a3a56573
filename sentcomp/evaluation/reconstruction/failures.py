"""Every sentence that did not come back exactly, or was left out, with its place and the cause."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from .places import Placed
from .scoring import Attempt

MOST_SHOWN = 500  # of each cause, on the page. The file has them all.


class Failure(NamedTuple):
    place: str
    original: str
    attempt: Attempt | None  # None if it was left out
    reason: str  # why its file was not read


def _cause(sentence: Placed, attempt: Attempt | None) -> str | None:
    if sentence.why_skipped:
        return "skipped"
    if attempt is None:
        return "too_long" if sentence.text else "empty"
    if not attempt.returned_ids:
        return "over_limit"
    if attempt.returned_ids != attempt.original_ids:
        return "wrong_tokens"
    return "tokenizer" if attempt.reconstruction != attempt.original else None


class Failures:
    """Writes them to a file of JSON Lines in the order of their sources, and keeps the first few.

    Score the texts that `texts_to_score` gives, and tell `observe` of their attempts.
    """

    def __init__(self, file: TextIO) -> None:
        self.counts: Counter[str] = Counter()  # by cause
        self.shown: dict[str, list[Failure]] = {}
        self._file = file
        self._waiting: deque[Placed] = deque()

    def texts_to_score(self, sentences: Iterable[Placed]) -> Iterator[str]:
        for sentence in sentences:
            self._waiting.append(sentence)
            if sentence.is_scored:
                yield sentence.text
            self._add_left_out()

    def observe(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self._add(self._waiting.popleft(), attempt)
            self._add_left_out()

    def _add_left_out(self) -> None:
        while self._waiting and not self._waiting[0].is_scored:
            self._add(self._waiting.popleft(), None)

    def _add(self, sentence: Placed, attempt: Attempt | None) -> None:
        if not (cause := _cause(sentence, attempt)):
            return
        row = {
            "place": sentence.place,
            "cause": cause,
            "original": sentence.text,
            "reconstruction": attempt.reconstruction if attempt and attempt.returned_ids else None,
        } | ({"reason": sentence.why_skipped} if sentence.why_skipped else {})
        print(json.dumps(row, ensure_ascii=False), file=self._file)
        self.counts[cause] += 1
        if self.counts[cause] <= MOST_SHOWN:
            self.shown.setdefault(cause, []).append(
                Failure(sentence.place, sentence.text, attempt, sentence.why_skipped)
            )
