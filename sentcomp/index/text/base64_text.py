"""Finding the base64 in a text: it is worth storing, but no search should match it."""

import re
import string

_FULL_LINE = 60  # the fewest characters in a line of base64, but for its last

# Each pattern starts only at the start of a run, and gives nothing back, so the time is linear.
_DATA_URI = re.compile(r";base64,([A-Za-z0-9+/%]{16,}+={0,2})")
# A line may end in a real line break, or in one that JSON has escaped.
_BREAK = r"""(?:[ \t]*+\r?\n|(?:\\r)?\\n(?:",\r?\n *+")?)[ \t>]*+"""
_RUN = re.compile(
    r"(?<![A-Za-z0-9+/_-])"
    rf"[A-Za-z0-9+/_-]{{{_FULL_LINE},}}+(?:{_BREAK}[A-Za-z0-9+/]{{{_FULL_LINE},}}+)*+"
    rf"(?:{_BREAK}(?P<tail>[A-Za-z0-9+/]++={{0,2}}+)(?![^\r\n\\\"'<)])|={{0,2}})"
)
_WORD = re.compile(r"[A-Z]?[a-z]{4,}")
_HEX = re.compile(r"[0-9A-Fa-f]{32,}")
_FILLER = re.compile(r"[-_/+]{3,}")
_LINE = re.compile(rf"[A-Za-z0-9+/_-]{{{_FULL_LINE},}}")
# Turning these into one letter shows in a tenth of the time whether `_RUN` can match.
_AS_X = bytes.maketrans(f"{string.ascii_letters}{string.digits}+/_-".encode(), b"x" * 66)
_SHORTEST = 120  # a SHA-512 digest has 88 characters, and is something that people look for
_SAMPLE = 4096
_MOST_READABLE = 0.4  # as a share of a run; random base64 has about 0.1


def base64_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each stretch of base64, in order and without overlaps.

    These are the content of data URIs, the blocks of mail and PEM files, and other long runs.
    """
    found = [match.span(1) for match in _DATA_URI.finditer(text)]
    has_run = b"x" * _FULL_LINE in text.encode("ascii", "replace").translate(_AS_X)
    for run in _RUN.finditer(text) if has_run else ():
        start, end = run.span()
        if run["tail"] and not _is_last_line(run["tail"]):
            end = start + list(_LINE.finditer(run[0]))[-1].end()
        if end - start >= _SHORTEST and _looks_encoded(text[start : min(end, start + _SAMPLE)]):
            found.append((start, end))
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _is_last_line(line: str) -> bool:
    """Whether a short line ends the block above it, and is not a word such as "Anna"."""
    return line.endswith("=") or (len(line) % 4 == 0 and len(line) > 8 and not line[1:].islower())


def _looks_encoded(run: str) -> bool:
    """Unlike paths, long names, rules, lists of digests and DNA."""
    if run.count("A") > len(run) / 2:  # zero bytes
        return True
    readable = sum(len(part) for kind in (_WORD, _HEX, _FILLER) for part in kind.findall(run))
    has_both_cases = not run.islower() and not run.isupper()
    return has_both_cases and readable < _MOST_READABLE * len(run)
