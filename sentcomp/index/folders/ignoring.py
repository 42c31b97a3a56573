"""Leaving out the files of a folder that `.gitignore` or `--exclude` names."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ...runtime.terminal import describe_error, logger
from ..query.globs import matcher
from ..store.entries import Choices
from .walk import Argument


class _Pattern:
    """A line of a `.gitignore`, which matches an entry itself.

    pathspec's also match all that is under a folder, so "!docs/" would undo "*.log" in there.
    """

    def __init__(self, line: str) -> None:
        """Raises `ValueError` if it is a comment, is blank or is no pattern."""
        self.ignores = not line.startswith("!")
        line = (
            line.removeprefix("!") if line.endswith("\\ ") else line.removeprefix("!").rstrip(" ")
        )
        self._only_folders, line = line.endswith("/"), line.removesuffix("/")
        if not line or (self.ignores and line.startswith("#")):
            raise ValueError("it has no pattern")
        parts = line.removeprefix("/").split("/")
        self._depth = len(parts) if "/" in line and "**" not in parts else None
        self._name = matcher(f"/{parts[-1]}")
        self._path = matcher(f"/{line.removeprefix('/')}") if "/" in line else None

    def matches(self, parts: Sequence[str], is_folder: bool) -> bool:
        """`parts` lead to the entry from the folder of the `.gitignore`."""
        if (self._only_folders and not is_folder) or self._depth not in (None, len(parts)):
            return False
        return self._name(parts[-1]) and (not self._path or self._path("/".join(parts)))


_Rules = list[tuple[int, _Pattern]]  # each after the depth of its folder; the last to match decides


def _rules_in(folder: Path) -> _Rules:
    try:
        text = (folder / ".gitignore").read_text("utf-8-sig", "surrogateescape")
    except (FileNotFoundError, IsADirectoryError):
        return []
    except OSError as error:
        logger.warning(f"{describe_error(error)}, so it ignores nothing")
        return []
    rules = []
    for line in text.split("\n"):
        with suppress(ValueError):  # git passes over such a line too
            rules.append((len(folder.parts), _Pattern(line)))
    return rules


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    matching = (x for depth, x in reversed(rules) if x.matches(path.parts[depth:], is_folder))
    return next((pattern.ignores for pattern in matching), False)


class _GitIgnores:
    """Those in and under a folder, and above it as far as the top of its repository."""

    def __init__(self, root: Path) -> None:
        folders = [root, *root.parents]
        top = next((place for place, x in enumerate(folders) if (x / ".git").exists()), 0)
        self._rules: dict[Path, _Rules | None] = {folders[top]: _rules_in(folders[top])}
        if self._rules_for(root) is None:  # whoever names an ignored folder wants it
            self._rules[root] = _rules_in(root)

    def ignores(self, path: Path, is_folder: bool = False) -> bool:
        rules = self._rules_for(path.parent)
        return rules is None or _is_ignored(path, is_folder, rules)

    def _rules_for(self, folder: Path) -> _Rules | None:
        """`None` if it is ignored. As in git, nothing in it can then be brought back."""
        if folder not in self._rules:
            above = self._rules_for(folder.parent)
            if above is None or _is_ignored(folder, True, above):
                self._rules[folder] = None
            else:
                self._rules[folder] = above + _rules_in(folder)
        return self._rules[folder]


def _exclusion(root: Path, globs: Sequence[str]) -> Callable[[Path, bool], bool]:
    """The last glob that matches decides. One that starts with "!" brings a file back."""
    tests = [
        (not glob.startswith("!"), matcher(glob.removeprefix("!"))) for glob in reversed(globs)
    ]
    # A glob may start above the folder, as "notes/private" does, but never excludes it whole.
    from_above = [not matches(f"{root.as_posix()}/") for _, matches in tests]

    def excludes(path: Path, is_folder: bool) -> bool:
        inside, whole = (x.as_posix() + "/" * is_folder for x in (path.relative_to(root), path))
        for (verdict, matches), may_start_above in zip(tests, from_above, strict=True):
            if matches(inside) or (may_start_above and matches(whole)):
                return verdict
        return False

    return excludes


def leave_out_ignored(argument: Argument, choices: Choices) -> None:
    """Move a folder's unwanted `paths` to `ignored`. A file that was named is always wanted."""
    if not argument.is_folder:
        return
    root = Path(argument.location or "")
    git = _GitIgnores(root) if choices.gitignore else None
    excludes = _exclusion(root, choices.exclude)

    def is_unwanted(path: Path) -> bool:
        location, is_folder = Path(argument.location_of(path)), path not in files
        return excludes(location, is_folder) or bool(git and git.ignores(location, is_folder))

    files = set(argument.paths)
    unwanted = set(filter(is_unwanted, files))
    argument.ignored = set(map(argument.location_of, unwanted))
    argument.paths = [path for path in argument.paths if path not in unwanted]
    argument.unreadable = [x for x in argument.unreadable if not is_unwanted(Path(x.filename))]
