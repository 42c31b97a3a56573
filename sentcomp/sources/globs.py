"""Git's patterns, for `.gitignore`, `--exclude` and `--path`.

pathspec and ripgrep's walker both differ from git, as on `[[:digit:]]`. The tests hold this
translation against git itself.
"""

import re
from collections.abc import Callable

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x01-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "space": r" \t-\r",
    "punct": r"!-/:-@\[-`{-~",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_MEMBER = re.compile(r"\[:(\w*):\]|\\?(.)(?:-(?!$)\\?(.))?", re.DOTALL)
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w*:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)


def _member(member: re.Match[str]) -> str:
    name, first, last = member.groups()
    if name is not None:
        return _CLASSES[name]
    return re.escape(first) + (f"-{re.escape(last)}" if last and last > first else "")


def _character(token: str) -> str:
    if token in ("[", "\\"):
        raise ValueError("it is unfinished")
    if token.startswith("["):
        is_negated = token[1] in "!^"
        return f"(?!/)[{'^' * is_negated}{_MEMBER.sub(_member, token[1 + is_negated : -1])}]"
    return "[^/]" if token == "?" else re.escape(token[-1])


def translate(pattern: str) -> str:
    """A regular expression for a path. Raises `ValueError` if git would match nothing with it."""
    names: list[list[str]] = [[]]  # the tokens between slashes
    for token in _TOKEN.findall(pattern):
        names.append([]) if token in ("/", "\\/") else names[-1].append(token)
    regex = ""
    for place, tokens in enumerate(names, 1):
        if len(tokens) == 1 and tokens[0].startswith("**"):
            anywhere = "(?:[^/]++/)*" if not regex.endswith("/)*") else ""
            regex += anywhere if place < len(names) else f"{anywhere}[^/]++"
            continue
        try:
            runs = "".join("\1" if x[0] == "*" else _character(x) for x in tokens).split("\1")
        except KeyError as error:
            raise ValueError(f"it has no class {error}") from None
        # Each star but the last stops at its first chance, so that many stars take little time.
        middle = "".join(f"(?>[^/]*?{run})" for run in runs[1:-1])
        regex += "(?=[^/])" + runs[0] + middle + f"[^/]*{runs[-1]}" * (len(runs) > 1)
        regex += "/" * (place < len(names))
    return regex


def matcher(glob: str) -> Callable[[str], bool]:
    """Whether a path, or a folder above it, matches a glob that may start at any folder.

    A folder's path ends in a slash. Raises `ValueError` if the glob could match nothing.
    """
    # As on Windows, a backslash parts folders, unless it escapes a character that needs it.
    pattern = re.sub(r"\\(?=[^ !#?\[\]\\])", "/", glob.strip()).removeprefix("./")
    try:
        if not pattern.strip("/") or re.search(r"//|(^|/)\.\.?(/|$)|\{.*,.*\}", pattern):
            raise ValueError('it is empty, or has "..", "//" or "{a,b}"')
        regex = translate(pattern.strip("/") if pattern[0] == "/" else f"**/{pattern.rstrip('/')}")
    except ValueError as error:
        raise ValueError(
            f"{glob!r} is not a glob ({error}); write it as a line of .gitignore"
        ) from None
    match = re.compile(regex + ("/" if pattern.endswith("/") else r"(?:/|\Z)")).match
    return lambda path: bool(match(path.removeprefix("/")))
