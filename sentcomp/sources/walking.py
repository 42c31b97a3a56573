"""Which of a folder's files are read. Every search calls this, so it must stay quick."""

import errno
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..runtime.terminal import describe_error, logger
from .gitignore import Ignores
from .globs import matcher
from .limits import MAX_NESTING
from .secrets import PRIVATE_ADVICE, is_private

_MEDIA = frozenset(
    """avif bmp cr2 dng gif heic icns ico jpeg jpg nef png psd tif tiff webp aac aiff flac m4a mid
    mp3 ogg opus wav wma avi m4v mkv mov mp4 mpeg mpg webm wmv eot otf ttf woff woff2
    class dll dylib exe o pyc pyd so wasm""".split()
)
_COUNTED = {"media": "picture(s), other media or programs", "outside": "link(s) to elsewhere"}


class Listing(NamedTuple):
    """Paths start below the folder and are written with "/". A folder's ends in one."""

    folder: Path
    files: dict[str, os.stat_result]  # in order
    # Why: hidden, ignored, private, media, special, or a link that is duplicate or leads outside.
    left_out: dict[str, str]
    errors: dict[str, OSError]

    def why_not(self, path: str) -> str | None:
        """Why it, or a folder above it, was left out. `None` if it is listed, or is not there."""
        for end in [*(at for at, character in enumerate(path) if character == "/"), len(path)]:
            for key in path[:end], f"{path[:end]}/":
                if key in self.left_out or key in self.errors:
                    return self.left_out.get(key, "unreadable")
        return None

    def warn(self) -> None:
        """Name what might be missed, and count the rest."""
        for error in self.errors.values():
            logger.warning(f"skipped {describe_error(error)}")
        for path in sorted(x for x, reason in self.left_out.items() if reason == "private"):
            logger.warning(f"{self.folder / path}: {PRIVATE_ADVICE}")
        counts = Counter(self.left_out.values())
        if phrases := [f"{counts[key]:,} {what}" for key, what in _COUNTED.items() if counts[key]]:
            logger.warning(f"{self.folder}: left out {' and '.join(phrases)}")


def _exclusion(root: str, globs: Sequence[str]) -> Callable[[str], bool]:
    """The last glob that matches decides. One that starts with "!" brings a file back."""
    tests = [(not x.startswith("!"), matcher(x.removeprefix("!"))) for x in reversed(globs)]
    # A glob may start above the folder, as "notes/private" does, but never excludes it whole.
    rules = [(verdict, matches, "" if matches(root) else root) for verdict, matches in tests]
    has_exceptions = not all(verdict for verdict, _ in tests)

    def excludes(path: str) -> bool:
        for verdict, matches, above in () if has_exceptions and path[-1] == "/" else rules:
            if matches(path) or matches(above + path):
                return verdict
        return False

    return excludes


def _why_not_read(entry: os.DirEntry[str]) -> str | None:
    if not entry.is_file(follow_symlinks=False):
        return "outside" if entry.is_symlink() else "special"
    stem, _, suffix = entry.name.lower().rpartition(".")
    if stem and suffix in _MEDIA:
        return "media"
    return "private" if is_private(entry.name) else None


def walk(folder: str | Path, *, exclude: Sequence[str] = (), gitignore: bool = True) -> Listing:
    """List a folder's files, at any depth. No link is followed, and no file is opened.

    Args:
        folder: where to start.
        exclude: globs of what to leave out.
        gitignore: leave out what git would ignore.

    Raises:
        OSError: the folder itself cannot be listed.
        ValueError: a glob is bad.
    """
    root = Path(folder).resolve().as_posix().rstrip("/") + "/"
    excludes, listing = _exclusion(root, exclude), Listing(Path(folder), {}, {}, {})
    files, waiting = {}, [("", Ignores.at(root) if gitignore else None)]
    while waiting:
        parent, git = waiting.pop()
        try:
            place = os.path.join(folder, parent[:-1]) if parent else folder  # noqa: PTH118
            if parent.count("/") > MAX_NESTING:
                raise OSError(errno.ELOOP, f"Over {MAX_NESTING} folders deep", place)
            entries = list(os.scandir(place))
        except OSError as error:
            if not parent:
                raise
            listing.errors[parent] = error
            continue
        if git and parent:
            git = git.inside(root + parent, [entry.name for entry in entries])
        for entry in entries:
            path = parent + entry.name
            try:
                path += "/" * entry.is_dir(follow_symlinks=False)
                if entry.name.startswith((".", "~$")) or entry.name == "__MACOSX":
                    listing.left_out[path] = "hidden"
                elif (exclude and excludes(path)) or (git and git.ignores(root + path)):
                    listing.left_out[path] = "ignored"
                elif path[-1] == "/":
                    waiting.append((path, git))
                elif reason := _why_not_read(entry):
                    listing.left_out[path] = reason
                else:
                    files[path] = entry.stat()
            except OSError as error:
                listing.errors[path] = error
    listing.files.update((x, files[x]) for x in sorted(files, key=lambda x: x.replace("/", "\0")))
    for link in [path for path, reason in listing.left_out.items() if reason == "outside"]:
        target = os.path.realpath(root + link).replace(os.sep, "/") + "/"
        is_inside = target.startswith(root) and os.path.lexists(target[:-1])
        if is_inside and not listing.why_not(target[len(root) : -1]):
            listing.left_out[link] = "duplicate"
    return listing
