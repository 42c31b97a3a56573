"""Finding a model by its name, and reading it without torch where that can be done."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..runtime.bundled import bundled_folder
from ..runtime.terminal import one_line
from ..runtime.weights import WEIGHTS, Content, mapped
from .stored import StoredModel

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def locate_model(name_or_path: str | os.PathLike[str]) -> str:
    """A folder or Hub id. A bundled model's name always means that model, wherever we run."""
    name = os.fspath(name_or_path)
    if folder := bundled_folder(name_or_path):
        return str(folder)
    may_be_on_hub = isinstance(name_or_path, str) and _HUB_ID.fullmatch(name)
    if not Path(name).is_dir() and not may_be_on_hub:
        raise FileNotFoundError(f"{name}: no such model folder; a Hub id looks like owner/name")
    return name


def find_stored(
    name_or_path: str | os.PathLike[str], revision: str | None, token: str | bool | None
) -> StoredModel | None:
    """The model, if it is one that the core can run straight from its files."""
    location = locate_model(name_or_path)
    with plain_errors(name_or_path):
        if Path(location).is_dir():
            is_bundled = bundled_folder(name_or_path) is not None
            return StoredModel.find(location, functools.partial(_read_local, location, is_bundled))
        return StoredModel.find(location, _HubReader(location, revision, token))


def _read_local(folder: str, is_bundled: bool, name: str) -> Content | None:
    """A user's folder may be written again while its model is in use, so it is not mapped."""
    if not (path := Path(folder, name)).is_file():
        return None
    return mapped(path) if is_bundled and name == WEIGHTS else path.read_bytes()


class _HubReader:
    """Reads every file from the commit that the first came from."""

    def __init__(self, repo_id: str, revision: str | None, token: str | bool | None) -> None:
        self._repo_id, self._revision, self._token = repo_id, revision, token

    def __call__(self, name: str) -> bytes | None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            path = hf_hub_download(self._repo_id, name, revision=self._revision, token=self._token)
        except RemoteEntryNotFoundError:
            return None
        self._revision = Path(path).parent.name  # the cache keeps a folder for each commit
        return Path(path).read_bytes()


@contextmanager
def plain_errors(name: object) -> Iterator[None]:
    """A damaged file can make the libraries raise almost anything."""
    try:
        yield
    except Exception as error:
        if type(error) is ValueError and "trust_remote_code" in str(error):
            raise ValueError(f"{error} (for a command, --trust-remote-code)") from error
        kind = ValueError if type(error) is ValueError else OSError
        if _HUB_ID.fullmatch(str(name)) and not Path(str(name)).is_dir():
            raise kind(
                f"{name}: no such model folder, and none could be loaded from the Hub "
                f"({one_line(error)})"
            ) from error
        raise kind(
            f"{name}: cannot load a model ({one_line(error)}); if its files are damaged, copy or "
            "download them again"
        ) from error
