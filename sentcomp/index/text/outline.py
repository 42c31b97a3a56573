"""A document's sections, tables and definitions, found in its text alone.

Its name plays no part, so a renamed file is cut as it was. A wrong guess costs only a worse cut.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Headings = Sequence[tuple[int, int]]  # where each one's line starts, and its level from 1

_LONGEST_TITLE = 100
_MOST_PREAMBLE_LINES = 40

_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
# As in Markdown, or underlined as in reStructuredText. Lines of `#` in a run are a comment.
_HEADING = re.compile(
    r"^(?:(?P<marks>#{1,6}) .{1,200}$(?!\n(?P=marks)\s)"
    r"|\w.{0,200}+\n(?P<rule>[-=~^])(?P=rule){2,}+[ \t\r]*$)",
    re.MULTILINE,
)
_UNDERLINES = "=-~^"  # by level
# In Markdown, or with tabs between its cells, as a row of a Word or HTML table is read.
ROW = re.compile(r"^(?:[ \t]*+\||[ \t]*+[^|\t\n]{1,300}+(?:\t|(?<= )\| )).*+\n?", re.MULTILINE)
_TABLE = re.compile(rf"(?:{ROW.pattern}(?:(?<=\n)\n(?=.*\t))?){{2,}}+", re.MULTILINE)

_MODIFIER = r"export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract|data"
_KEYWORD = r"def|class|function\*?|fn|fun|func(?: \(.{1,80}?\))?|struct|enum|interface|trait|type"
_DEFINITION = re.compile(
    rf"^(?P<indent>[ \t]{{0,32}}+)(?:(?:{_MODIFIER}) ){{0,3}}(?:"
    # Python, Rust, Go, Ruby and the like
    rf"(?:{_KEYWORD}) (?:self\.)?(\w++)"
    r"(?= ?[(:{<=\[]|[?!]?\r?$| (?:extends|implements|struct|interface)\b)"
    # A JavaScript function that is given a name
    r"|(?:const|let|var) (\w++) = (?:async )?(?:function\b|(?:\(.{0,200}\)|\w+) =>)"
    # C, C++, Java, and methods in JavaScript
    r"|(?!(?:if|else|for|while|switch|catch|return|new|function|func)\b)(?=\w)"
    r"(?:[\w:<>\[\],*&]{1,80}+ ){0,4}[*&]*+(?:\w++::)*+(\w++)"
    r"""\([^;{}"'()]{0,400}+\)[\w :<>\[\],]{0,60}+\s{0,40}+\{)""",
    re.MULTILINE,
)
_CONSTANT = re.compile(r"^(?:#define (\w+)|(?:export )?(?:const )?(\w+)(?:: .{1,80}?)? = )", re.M)
_OPENS_WITH_KEYWORD = re.compile(rf"\n[ \t]*+(?:{_MODIFIER}|{_KEYWORD}) ")
_PREAMBLE = re.compile(r"[ \t]*(?:[@#*]|//|/\*|template\b)")  # decorators and comments


class Span(NamedTuple):
    """Whole lines that belong together. Those of one document nest, as a rule."""

    start: int
    stop: int
    title: str
    kind: Literal["section", "table", "definition"]


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """`finditer` for a pattern that starts with `^`, which `re` would try at every character."""
    start = 0
    while True:
        if match := pattern.match(text, start):
            yield match
        if not (start := text.find("\n", match.end() - 1 if match else start) + 1):
            return


def _may_be_code(text: str) -> bool:
    """A quick test, which all that has a definition passes and most prose fails."""
    return any(mark in text for mark in "{=#") or bool(_OPENS_WITH_KEYWORD.search(f"\n{text}"))


def defined_names(text: str) -> dict[str, int]:
    """The functions, types and constants that it defines, if it is source code, and where."""
    patterns = (_CONSTANT, _DEFINITION) if _may_be_code(text) else ()
    matches = (match for pattern in patterns for match in _matches(pattern, text))
    return {_name(match): match.start(match.lastindex or 0) for match in matches}


def outline(text: str, given: Headings = ()) -> list[Span]:
    """In order, with each span before those inside it.

    Args:
        text: its lines must end in line feeds.
        given: its headings, if they were marked in a file such as a Word document.
    """
    fences = [match.start() for match in _matches(_FENCE, text)]

    def unfenced(pattern: re.Pattern[str]) -> list[re.Match[str]]:
        return [x for x in _matches(pattern, text) if bisect_right(fences, x.start()) % 2 == 0]

    marked = [match for match in unfenced(_HEADING) if _stands_apart(text, match)]
    definitions = unfenced(_DEFINITION) if not given and _may_be_code(text) else []
    if len(definitions) > sum(match["marks"] != "#" for match in marked):
        spans = [_definition(text, match) for match in definitions]
    else:
        spans = [*_sections(text, given or [(x.start(), _level(x)) for x in marked])]
        for table in unfenced(_TABLE) if "|" in text or "\t" in text else ():
            spans.append(Span(*table.span(), _title(text, table.start()), "table"))
    return sorted(spans, key=lambda span: (span.start, -span.stop))


def _name(definition: re.Match[str]) -> str:
    return definition[definition.lastindex or 0]


def _title(text: str, start: int) -> str:
    line = text[start : start + _LONGEST_TITLE].partition("\n")[0]
    return " ".join(line.strip("#|\r \t").split())


def _level(heading: re.Match[str]) -> int:
    return len(heading["marks"]) if heading["marks"] else _UNDERLINES.index(heading["rule"]) + 1


def _line_before(text: str, start: int) -> str:
    return text[text.rfind("\n", 0, max(start - 1, 0)) + 1 : start]


def _stands_apart(text: str, heading: re.Match[str]) -> bool:
    """Unlike the last line of a comment, or of front matter."""
    before = _line_before(text, heading.start())
    if heading["marks"]:
        return before.split(maxsplit=1)[:1] != [heading["marks"]]
    return not before.strip().strip("=~^")


def _sections(text: str, headings: Headings) -> Iterator[Span]:
    """Each runs to the next heading of its level, or of a higher one."""
    next_of_level: dict[int, int] = {}
    for start, level in reversed(headings):
        stop = min((x for own, x in next_of_level.items() if own <= level), default=len(text))
        yield Span(start, stop, _title(text, start), "section")
        next_of_level[level] = start


def _definition(text: str, match: re.Match[str]) -> Span:
    """From its comments to the next line that is indented no further, and closes nothing."""
    start = match.start()
    for _ in range(_MOST_PREAMBLE_LINES):
        if not _PREAMBLE.match(line := _line_before(text, start)):
            break
        start -= len(line)
    outside = re.compile(rf"\n[ \t]{{0,{len(match['indent'])}}}(?!end\r?\n)[^\s)\]{{}}]")
    following = outside.search(text, match.end())
    stop = following.start() + 1 if following else len(text)
    return Span(start, stop, _name(match)[:_LONGEST_TITLE], "definition")
