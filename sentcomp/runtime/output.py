"""Output that appears whole or not at all, replaces nothing unasked, and stays private."""

import errno
import gc
import json
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# A record whose keys depend on what was run, such as `results.json`.
JsonObject = dict[str, Any]

_GROUP, _OTHERS = stat.S_IRWXG, stat.S_IRWXO


def check_free(target: Path, overwrite: bool = False) -> None:
    """Refuse a target that holds something. An empty folder holds nothing."""
    if not overwrite and target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target} already exists; choose another name, or remove it")


@contextmanager
def atomic_write(target: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden path to build a file or folder at, and move it to `target` on success.

    Raises:
        FileExistsError: `target` holds something, and `overwrite` is false.
    """
    check_free(target, overwrite)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(target)
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with plain_write_errors(target):
            yield draft
            flush_to_disk(draft)
        check_free(target, overwrite)
        if draft.is_dir() and overwrite:
            remove(target)
        draft.replace(target)
    finally:
        remove(draft)


@contextmanager
def as_private_as(inputs: Iterable[str | Path | None], target: str | Path) -> Iterator[None]:
    """Close whatever is created meanwhile to those who cannot read all of `inputs`.

    It narrows the process's umask, so it reaches drafts, libraries' files and child processes.

    Args:
        inputs: files and folders. Standard input ("-") counts as private. `None`, and a name that
            is not on disk, such as a Hub id, count for nothing.
        target: where the output goes. What it replaces there counts as one more input.
    """
    target = Path(target).resolve()
    parent = next(folder for folder in target.parents or [target] if folder.exists()).stat()
    inherits_group = parent.st_mode & stat.S_ISGID or sys.platform in ("darwin", "win32")
    group = parent.st_gid if inherits_group else os.getegid()
    names = [name for name in inputs if name]
    closed = _GROUP | _OTHERS if "-" in names else 0
    for path in (each for name in [*names, target] for each in _guards(Path(name), target)):
        with suppress(OSError):
            closed |= _closed_bits(path.stat(), group)
        if closed == _GROUP | _OTHERS:
            break
    previous = os.umask(_GROUP | _OTHERS)
    os.umask(previous | closed)
    try:
        yield
    finally:
        os.umask(previous)


def _guards(source: Path, target: Path) -> Iterator[Path]:
    """All in `source`, and the folders above it but for those that shelter `target` as well."""
    if source.exists():
        source = source.resolve()
        yield from (x for x in (source, *source.parents) if x not in target.parents or x == source)
        yield from source.rglob("*")


def _closed_bits(status: os.stat_result, group: int) -> int:
    """The permissions to withhold from a copy of this file that will belong to `group`."""
    needed = stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
    group_may, others_may = status.st_mode & needed << 3, status.st_mode & needed
    if group_may and others_may:
        return 0
    return _OTHERS if group_may and status.st_gid == group else _GROUP | _OTHERS


@contextmanager
def plain_write_errors(target: Path) -> Iterator[None]:
    """Turn each library's way of reporting a failed write into an `OSError` that names a file."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:  # a full disk names no file
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
        raise
    except Exception as error:
        if from_rust := re.search(r"\(os error (\d+)\)", str(error)):
            number = int(from_rust[1])
            raise OSError(number, os.strerror(number), str(target)) from error
        if re.search("inline_container|iostream error", str(error)):  # `torch.save` gives no cause
            raise OSError(errno.ENOSPC, "Could not be written in full", str(target)) from error
        raise


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for files that get memory-mapped, which Windows cannot delete."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        yield Path(name)
        gc.collect()  # a `Trainer` is full of cycles, which keep its dataset mapped


def read_json(path: Path, keys: Sequence[str], cure: str) -> JsonObject:
    """A JSON object that has these keys. If not, a `ValueError` whose message ends with `cure`."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise ValueError(f"{path}: is damaged ({error}); {cure}") from error
    if not isinstance(content, dict) or not content.keys() >= set(keys):
        raise ValueError(f"{path}: is damaged (parts of it are missing); {cure}")
    return content


def write_json(target: Path, content: object) -> None:
    with atomic_write(target, overwrite=True) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut can leave a renamed file with nothing in it."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_abandoned_drafts(target: Path) -> None:
    import psutil  # here, so that a search does not wait for it

    for sibling in target.parent.iterdir():
        match = re.fullmatch(rf"\.{re.escape(target.name)}\.(\d+)\.partial", sibling.name)
        if match and (int(match[1]) == os.getpid() or not psutil.pid_exists(int(match[1]))):
            remove(sibling)


def is_vacant(folder: Path) -> bool:
    """Whether `folder` is missing, or is a folder with only hidden files in it."""
    if not folder.is_dir():
        return not folder.exists()
    return all(path.name.startswith(".") for path in folder.iterdir())
