"""A hit on standard output: as JSON, as grep prints a line, or marked up for a terminal."""

import itertools
import json
import os
import re
import sys

from ..index.query.hits import Found, Hit
from ..index.query.phrases import Phrase, matched_words
from ..runtime.terminal import printable

# A terminal's codes. The first three are grep's.
_NAME, _LINE, _MATCH, _BEST, _FAINT = "35", "32", "1;31", "1", "2"
_SPACE = re.compile(r"\s+")


def as_json(hit: Hit, with_span: bool, with_context: bool) -> str:
    """The first four keys are always there."""
    fields: dict[str, object] = {"id": hit.id, "line": hit.line, "text": hit.text}
    fields["score"] = round(hit.score, 4)
    if hit.page:
        fields["page"] = hit.page
    if hit.metadata:
        fields["metadata"] = hit.metadata
    if with_span:
        fields |= {"start": hit.start, "end": hit.end}
    if with_context:
        fields |= {"before": hit.before, "after": hit.after}
    return json.dumps(fields)


def _has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _styled(text: str, code: str = "") -> str:
    text = printable(text)
    return f"\x1b[{code}m{text}\x1b[0m" if code and _has_colour() else text


def _one_line(text: str) -> str:
    return _SPACE.sub(" ", text)


def _marked(found: Found, query: str, is_exact: bool) -> str:
    """With its best sentence in bold, and the query's words in red."""
    text = found.hit.text
    codes = [""] * len(text)
    if _has_colour():
        if is_exact:  # the match that it was found by may run on into the next passage
            marks = [(span, _MATCH) for span in (found.best, *Phrase(query).spans(text))]
        else:
            marks = [(found.best, _BEST), *((x, _MATCH) for x in matched_words(text, query))]
        for span, code in marks:
            codes[span] = [code] * len(codes[span])
    runs = itertools.groupby(zip(text, codes, strict=True), lambda pair: pair[1])
    return "".join(_styled(_one_line("".join(x for x, _ in run)), code) for code, run in runs)


def as_lines(found: Found, query: str, is_exact: bool) -> list[str]:
    """`id:line: passage`, between any context, which has dashes for the colons."""
    hit, (line_before, line_after) = found.hit, found.context_lines

    def line(number: int, mark: str, text: str) -> str:
        return f"{_styled(str(hit.id), _NAME)}{mark}{_styled(str(number), _LINE)}{mark} {text}"

    def context(number: int, text: str) -> list[str]:
        return [line(number, "-", _styled(_one_line(text.strip()), _FAINT))] if text else []

    parts = [_styled(f"[page {hit.page}]", _LINE)] if hit.page else []
    parts.append(_marked(found, query, is_exact))
    if sys.stdout.isatty() and not is_exact:
        parts.append(_styled(f"({hit.score:.2f})", _FAINT))
    own = line(hit.line, ":", " ".join(parts))
    return [*context(line_before, hit.before), own, *context(line_after, hit.after)]
