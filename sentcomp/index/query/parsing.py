"""What a ranked query asks for: words, phrases in quotes, and names that code may define."""

import re
from typing import NamedTuple, Self

from ..text.words import respelt, spellings, split_at_capitals
from .phrases import Phrase

# Not the inches of 2" by 4".
_QUOTED = re.compile(r'(?<!\w)["“„]([^\w"“”]*+\w[^"“”]*+)["”“](?!\w)')
_QUESTION = re.compile(r"(?:who|what|when|where|which|why|how)\b.|\S++ .*\?$", re.IGNORECASE)
_NAME = re.compile(r"\w+")
_ONE_NAME = re.compile(r"(?:(?:def|class|function|func|fn|struct) |\w+(?:\.|::))*(\w+)(?:\(\)?)?")


class Query(NamedTuple):
    text: str  # without its quotes
    phrases: list[str]
    names: set[str]  # a passage that defines one of these comes before those that use it
    spellings: set[str]
    other_spellings: set[str]  # with `userAvatar` as two words, and Müller as Mueller

    @classmethod
    def of(cls, typed: str) -> Self:
        text = _QUOTED.sub(r"\1", typed).strip()
        if alone := _ONE_NAME.fullmatch(text):
            names = {alone[1]}
        else:
            names = {x for x in _NAME.findall(text) if "_" in x or _is_camel_case(x)}
        return cls(text, _QUOTED.findall(typed), names, spellings(text), spellings(respelt(text)))

    @property
    def is_question(self) -> bool:
        """Whether it wants an answer, which need not have its words."""
        return bool(_QUESTION.match(self.text))

    def has_phrases(self, passage: str) -> bool:
        return bool(self.phrases) and all(any(Phrase(x).spans(passage)) for x in self.phrases)

    def match_in(self, passage: str) -> slice | None:
        """Where it has the query's very words, or else one of its phrases."""
        spans = (span for x in (self.text, *self.phrases) for span in Phrase(x).spans(passage))
        return next(spans, None)


def _is_camel_case(word: str) -> bool:
    return split_at_capitals(word) != word
