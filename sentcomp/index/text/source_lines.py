"""Which line of a file in markup each of its sentences is on, so that an editor can go to a hit.

A sentence is found by its first few words. One that the file hides, as in a mail's base64, has the
line of the sentence before it.
"""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator

from .cutting import LineMarks
from .passages import line_end_of, sentences

_OPENING_WORDS = 4
_TAGS = re.compile(r"<(script|style)\b.*?(?:</\1|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_ESCAPES = re.compile(r"\\[nt]|\\u[0-9a-f]{4}|=[0-9A-F]{2}")  # of JSON, and of mail
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W\x00-\u2e7f]|[^\W\x00-\u036f\u2e80-\U0010ffff]+")

Opening = tuple[str, ...]


def _without_tags(text: str, line_end: str) -> str:
    return _TAGS.sub(lambda tag: " " + line_end * tag[0].count(line_end), text)


def _words(line: str) -> list[str]:
    """Less accented letters, which are often escaped. Each Chinese character is a word."""
    return _WORD.findall(_ESCAPES.sub(" ", line))


def _openings(source: str) -> Iterator[tuple[Opening, int]]:
    """Each run of a few words, and the line that it starts on."""
    line_end = line_end_of(source)
    words: Opening = ()
    lines: tuple[int, ...] = ()
    for number, line in enumerate(_without_tags(source, line_end).split(line_end), 1):
        for word in _words(html.unescape(line)):
            words, lines = (
                (*words[1 - _OPENING_WORDS :], word),
                (*lines[1 - _OPENING_WORDS :], number),
            )
            yield from ((words[place:], own) for place, own in enumerate(lines))


def source_lines(words: str, source: str) -> LineMarks:
    """For the `words` that were read out of `source`, where the line changes."""
    starts = {
        span.start: tuple(_words(_without_tags(words[span], "\n"))[:_OPENING_WORDS])
        for span in sentences(words)
    }
    found: dict[Opening, list[int]] = {opening: [] for opening in starts.values()}
    for opening, line in _openings(source):
        if opening in found:
            found[opening].append(line)
    marks = {0: 1}
    line = 1
    for start, opening in starts.items():
        if lines := found[opening]:
            # The next that is there. Mail's headers come in another order, so it may be earlier.
            own = lines[min(bisect_left(lines, line), len(lines) - 1)]
            if own != line:
                marks[start] = line = own
    return tuple(marks.items())
