"""What git ignores. Git itself is not run: a folder's settings could make it run anything."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .globs import translate

_LINE = re.compile(r"^(?!#)(!?)((?:\\.|[^\\\n])+?) *\r?$", re.MULTILINE)
_CORE = re.compile(r"^\s*\[core\]((?:.|\n(?![ \t]*\[))*)", re.IGNORECASE | re.MULTILINE)
_SETTING = re.compile(r'^\s*(\w+)[ \t]*(?:=[ \t]*"?([^"#;\r\n]*))?', re.MULTILINE)


def _read(path: Path) -> str:
    """Git too takes a file that it cannot read for an empty one."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes()).removeprefix("\ufeff") if path.is_file() else ""
    return ""


def _added_paths(index: bytes) -> Iterator[bytes]:
    """From git's index, versions 2 to 4. An entry has 62 bytes, or 64, and then its path."""
    entry, path = 12, b""
    with suppress(IndexError, ValueError):  # it is cut short
        for _ in range(int.from_bytes(index[8:12])):
            start = entry + (64 if index[entry + 60] & 0x40 else 62)
            if index[7] == 4:  # first, how much of the path before it is not shared
                cut = -1
                for byte in index[start : start + 1 + (index[start] > 127)]:
                    cut, start = (cut + 1) * 128 + byte % 128, start + 1
                entry = index.index(0, start) + 1
                yield (path := path[: len(path) - cut] + index[start : entry - 1])
            else:  # padded with zeros to eight bytes
                end = index.index(0, start)
                entry = end + 8 - (end - entry) % 8
                yield index[start:end]


class _Repository:
    """Its settings. A folder that is in none has only its `.gitignore` files."""

    def __init__(self, top: str) -> None:
        self.top, link = top, _read(Path(top, ".git")).removeprefix("gitdir:").strip()
        self._git = Path(top, link or ".git")  # a worktree's or a submodule's is elsewhere
        common, home = self._git / _read(self._git / "commondir").strip(), os.path.expanduser("~")  # noqa: PTH111
        own = Path(os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "git")
        user = os.environ.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig"
        files = [own / "config", Path(user), common / "config"]
        sections = "\n".join(_CORE.findall("\n".join(map(_read, files))))
        core = {key.lower(): value.strip() for key, value in _SETTING.findall(sections)}
        self.ignores_case = core.get("ignorecase", "no").lower() in ("", "true", "yes", "on", "1")
        everywhere = re.sub("^~", lambda _: home, core.get("excludesfile", str(own / "ignore")))
        lists = [Path(top, everywhere), common / "info/exclude"] if os.path.lexists(common) else []
        self.excludes = "\n".join(map(_read, lists))

    @functools.cached_property
    def tracked(self) -> set[str]:
        """The files that were added, which no pattern ignores, and the folders above them."""
        data = b""
        with suppress(OSError):
            data = (self._git / "index").read_bytes() if (self._git / "index").is_file() else b""
        paths = os.fsdecode(b"\0".join(_added_paths(data))).split("\0")
        folders = {path[: path.rfind("/") + 1] for path in paths}
        return {*paths, *(x[: slash.end()] for x in folders for slash in re.finditer("/", x))}


class _Rule(NamedTuple):
    ignores: bool
    regex: str
    start: int | None  # where its path starts in a whole one; `None` if it is for a name anywhere
    # Two quick tests, which spare most rules from being compiled or run.
    literal: str  # a part of any name that it matches
    end: str  # the last character of any file that it matches, or ""


def _rules(folder: str, lines: str) -> Iterator[_Rule]:
    """From the last line up, since the last that matches decides."""
    for negation, line in reversed(_LINE.findall(lines)):
        pattern, slash = line.removesuffix("/"), "/" if line.endswith("/") else "/?"
        literals = re.split(r"[*?\\]", re.sub(r"\[.*\]", "?", pattern.lower()).split("/")[-1])
        start = len(folder) if "/" in pattern else None
        end = "/" if slash == "/" else literals[-1][-1:]
        with suppress(ValueError):
            regex = translate(pattern.removeprefix("/")) + slash
            yield _Rule(not negation, regex, start, max(literals, key=len), end)


class Ignores:
    """The rules in one folder. Paths are whole, with "/", and a folder's ends in one."""

    def __init__(self, repository: _Repository, rules: Sequence[_Rule]) -> None:
        self._repository, self._rules = repository, rules
        self._by_end = functools.cache(
            lambda end: [x for x in rules if end in "/" + x.end or not x.end]
        )

    @classmethod
    def at(cls, root: str) -> "Ignores":
        """With those above it in its repository, unless they ignore it: it was asked for."""
        folders = [root[: slash.end()] for slash in re.finditer("/", root)]
        tops = [place for place, x in enumerate(folders) if os.path.lexists(f"{x}.git")]
        top, *below = folders[tops[-1] if tops else -1 :]
        git = cls(_Repository(top), []).inside(top, [".git"])
        for folder in below:
            git = cls(git._repository, []) if git._matches(folder) else git
            git = git.inside(folder, [".gitignore"])
        return git

    def inside(self, folder: str, names: list[str]) -> "Ignores":
        """The rules in one of its folders, which holds these names."""
        if ".git" in names:
            repository = _Repository(folder)
            lines = f"{repository.excludes}\n{_read(Path(folder, '.gitignore'))}"
            return Ignores(repository, list(_rules(folder, lines)))
        if self._matches(folder):  # it is entered only for the files that were added
            return Ignores(self._repository, list(_rules(folder, "*")))
        if ".gitignore" not in names:
            return self
        own = _rules(folder, _read(Path(folder, ".gitignore")))
        return Ignores(self._repository, [*own, *self._rules])

    def ignores(self, path: str) -> bool:
        top = self._repository.top
        return self._matches(path) and path[len(top) :] not in self._repository.tracked

    def _matches(self, path: str) -> bool:
        name = path[path.rfind("/", 0, -1) + 1 :]
        lower, flags = name.lower(), re.IGNORECASE if self._repository.ignores_case else 0
        for ignores, regex, start, literal, _ in self._by_end(lower[-1]):
            if literal in lower and re.fullmatch(regex, path[start:] if start else name, flags):
                return ignores
        return False
