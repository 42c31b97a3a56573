"""The globs of `--path` and `--exclude`: git's patterns, but one may start at any folder."""

import re
from collections.abc import Callable


def matcher(glob: str) -> Callable[[str], bool]:
    """Whether a path, or a folder above it, matches. Raises `ValueError` if it is no pattern."""
    from pathspec import GitIgnoreSpec  # few searches need it

    pattern = glob if glob.startswith("/") else f"**/{glob.removeprefix('./')}"
    try:
        (compiled,) = GitIgnoreSpec.from_lines([pattern]).patterns
    except (ValueError, re.error) as error:
        raise ValueError(f"{glob!r} is not a glob; write it as a line of .gitignore") from error
    return lambda path: compiled.match_file(path.removeprefix("/")) is not None
