"""`OutputFolder`: writing many files under one folder, each whole, and never through a link."""

import contextlib
import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..store.database import PRIVATE
from ..store.entries import Origin, digest_of_file

_PRIVATE_FOLDER = 0o700


def _identity(path: Path) -> tuple[int, int] | None:
    """Of a link itself, and not of what it leads to. `None` if there is nothing there."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_dev, status.st_ino or hash(str(path).casefold())


class OutputFolder:
    def __init__(self, folder: Path, overwrite: bool, index_path: Path) -> None:
        self._folder, self.overwrite = folder, overwrite
        self._index = {_identity(index_path), _identity(index_path.resolve())}
        self._written: set[tuple[int, int] | None] = set()
        self._already_there: set[str] = set()
        self._new_folders: dict[Path, int] = {}  # with the mode that each is to have

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Folders are private while they are filled. A new top one stays so, as an index is."""
        self._folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
        yield
        for folder, mode in reversed(self._new_folders.items()):
            with contextlib.suppress(OSError):  # some file systems have no modes
                folder.chmod(mode & 0o777)

    def check_free(self, name: str, digest: str | None = None) -> None:
        """Raises `FileExistsError` if the name is taken, unless by a file with this digest."""
        target = self._folder / name
        if not _identity(target):
            return
        if not digest or not target.is_file() or digest_of_file(target) != digest:
            raise FileExistsError(f"{target} already exists; choose another --out, or --overwrite")
        self._already_there.add(name)

    def write(self, name: str, blocks: Iterable[bytes], origin: Origin | None) -> None:
        """With the origin's modes and time, or else privately. A link with this name is replaced.

        Raises:
            OSError: it cannot be written, or it would replace something that it must not.
        """
        if name in self._already_there:
            return
        target = self._target(name, origin.folder_modes if origin and origin.name == name else None)
        mode, modified = (origin.mode, origin.modified) if origin else (None, None)
        # The draft's name is short, because the file's own may be as long as a name can be.
        draft = target.with_name(f".{secrets.token_hex(4)}.partial")
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        try:
            with os.fdopen(os.open(draft, flags, PRIVATE), "wb") as file:
                file.writelines(blocks)
                file.flush()
                os.fsync(file.fileno())
            with contextlib.suppress(OSError):  # some file systems have neither
                if modified is not None:
                    os.utime(draft, ns=(modified, modified))
                if mode is not None:
                    draft.chmod(mode & 0o777)
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(target)) from error
        finally:
            draft.unlink(missing_ok=True)
        self._written.add(_identity(target))

    def _target(self, name: str, folder_modes: list[int] | None) -> Path:
        """Its path, with the folders above it made."""
        relative, target = Path(name), self._folder
        if relative.anchor or ".." in relative.parts or not relative.parts or "\0" in name:
            raise OSError(f"it would be written outside {self._folder}")
        modes = iter(folder_modes or ())
        for part in relative.parts[:-1]:
            target /= part
            if target.is_symlink():
                raise OSError(f"{target} is a link, which may lead outside {self._folder}")
            mode = next(modes, _PRIVATE_FOLDER)
            if not target.is_dir():
                target.mkdir(_PRIVATE_FOLDER)
                self._new_folders[target] = mode
            elif target in self._new_folders:  # its files may have seen it with several modes
                self._new_folders[target] &= mode | _PRIVATE_FOLDER
        target /= relative.name
        if taken := _identity(target):
            if taken in self._written:
                raise OSError("this file system takes its name for that of another file")
            if taken in self._index:
                raise OSError("the index itself is in the way; choose another --out")
            if not self.overwrite:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        return target
