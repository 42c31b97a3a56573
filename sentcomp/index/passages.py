"""Cutting a document into passages, which join to give it back exactly."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

# In characters. A passage costs about 45 bytes before its text, so a short one takes in the next
# sentence, and less readily so across a paragraph break.
_SHORT, _SHORT_PARAGRAPH = 100, 70
_MOST_JOINED = 400
_LONGEST = 600  # a longer run has no sentence end in sight, and is cut at a space


class Passage(NamedTuple):
    text: str
    line: int  # of its first character that is not white space, from 1; or 0 if it has none


def _cut_if_too_long(sentence: str) -> Iterator[str]:
    start = 0
    while len(sentence) - start > _LONGEST:
        end = start + _MOST_JOINED
        last_space = max(sentence.rfind(space, start + _SHORT, end) for space in " \n")
        end = last_space + 1 if last_space >= 0 else end
        yield sentence[start:end]
        start = end
    yield sentence[start:]


def _joined(sentences: Iterable[str]) -> Iterator[str]:
    waiting = ""
    for sentence in sentences:
        for part in _cut_if_too_long(sentence):
            enough = _SHORT_PARAGRAPH if waiting.endswith("\n") else _SHORT
            if waiting and (len(waiting) >= enough or len(waiting + part) > _MOST_JOINED):
                yield waiting
                waiting = ""
            waiting += part
    yield waiting


def passages(sentences: Iterable[str]) -> Iterator[Passage]:
    """A document's passages, from its sentences with their white space. There is always one.

    Lines end at a line feed, as they do for grep.
    """
    line = 1
    for text in _joined(sentences):
        indent = len(text) - len(text.lstrip())
        yield Passage(text, line + text.count("\n", 0, indent) if text.strip() else 0)
        line += text.count("\n")
