"""What the modes of files and folders tell: who may read them, and where a disk was mounted."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...runtime.terminal import logger
from ..store.entries import Origin

_MOUNT_POINT = 0o10000  # in a folder's mode
_GROUP, _OTHERS, _READ, _ENTER = 0o070, 0o007, 0o444, 0o111


def mode_of_folder(path: str) -> int:
    return Path(path).stat().st_mode & 0o777 | _MOUNT_POINT * os.path.ismount(path)


def is_unmounted(origin: Origin) -> bool:
    """Whether one of its folders had a disk mounted on it, and is now an empty folder or none."""
    for folder, mode in zip(origin.folders, origin.folder_modes or (), strict=False):
        if mode & _MOUNT_POINT and not os.path.ismount(folder):
            with suppress(OSError):
                return not any(Path(folder).iterdir())
            return True
    return False


def keep_private(index_path: Path, origins: Iterable[Origin]) -> None:
    """Close the index to those who may not read one of these files.

    Raises:
        PermissionError: it should be closed, and is another user's.
    """
    status = index_path.stat()
    mode = allowed = status.st_mode & 0o777
    for origin in origins:
        for users in _GROUP, _OTHERS:
            may_enter = all(each & users & _ENTER for each in origin.folder_modes or ())
            if not (may_enter and (origin.mode or 0) & users & _READ):
                allowed &= ~users
    if allowed == mode or os.name != "posix":
        return
    try:
        index_path.chmod(allowed)
        logger.warning(f"{index_path}: is to hold private files, so now has the mode {allowed:o}")
    except OSError as error:
        if status.st_uid != os.geteuid():  # or else its file system has no modes
            raise PermissionError(
                f"{index_path}: is another user's, and some of these files are private; give "
                "--out an index of your own"
            ) from error
