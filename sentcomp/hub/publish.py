"""Uploads to the Hub. A failure is one line without the token in it, and costs nothing local."""

import functools
import logging
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    ModelCardData,
    get_token,
)
from huggingface_hub.utils import (
    filter_repo_objects,
    get_session,
    hf_raise_for_status,
    parse_ratelimit_headers,
    validate_repo_id,
)

from ..codec import SentComp
from ..data_prep.dataset import PreparedDataset
from ..runtime.output import JsonObject, atomic_write
from ..runtime.terminal import logger, one_line
from .export import Writer, read_results, write_dataset, write_published_model

T = TypeVar("T")

_WAITS_BEFORE_RETRY = (1.0, 2.0, 4.0)  # seconds
_LONGEST_WAIT = 3600.0
_CHECKPOINT_FILES = (
    *("config.json", "model.safetensors", "*.py", "tokenizer*", "vocab.txt"),
    *("modules.json", "sentence_bert_config.json"),
)
# What an earlier upload may have left, which would be misread beside the new files.
_STALE = {
    "model": [
        "modules.json",
        "0_Transformer/*",
        "1_Pooling/*",
        "2_Dense/*",
        "results.json",
        "accuracy_by_length.png",
        "encoder/*",
        "onnx/*",
    ],
    "dataset": ["train/*.arrow", "validation/*.arrow", "test/*.arrow"],
}


class _Rejection(ConnectionError):
    """The Hub found fault with a request, and would again."""


def _explain(error: Exception) -> tuple[int, str, int]:
    """The HTTP status or 0, the server's own reason, and the seconds that it asks us to wait."""
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    if response is None:
        return 0, one_line(error), 0
    reason = getattr(error, "server_message", None) or error
    retry_after = response.headers.get("Retry-After", "")
    limit = parse_ratelimit_headers(response.headers) if response.status_code == 429 else None
    waits = [
        int(retry_after) if retry_after.isdigit() else 0,
        limit.reset_in_seconds if limit else 0,
    ]
    return response.status_code, one_line(reason), max(waits)


class Destination:
    """A Hub repository. Making one checks its id and that there is a token.

    A new repository is private unless `private` is false. If it is true, a public one is refused.
    """

    def __init__(
        self,
        repo_id: str,
        private: bool | None,
        token: str | None = None,
        revision: str | None = None,
    ) -> None:
        validate_repo_id(repo_id)
        self.repo_id, self._private, self._revision = repo_id, private, revision
        self._token = token or get_token() or ""
        if not self._token:
            raise PermissionError("pushing needs a Hub token; run `hf auth login`, or set HF_TOKEN")
        self._api = HfApi(token=self._token)
        self._created = False
        for handler in logging.getLogger("huggingface_hub").handlers:
            handler.addFilter(self._hide_token)

    @classmethod
    def from_training(cls, settings: JsonObject) -> Self | None:
        """Where a run's `TrainingArguments` settings say to push, if anywhere."""
        if not settings.get("push_to_hub"):
            return None
        if settings.get("hub_strategy", "every_save") not in ("every_save", "end"):
            raise ValueError("hub_strategy must be every_save or end; optimiser state stays local")
        repo_id = settings.get("hub_model_id") or Path(settings["output_dir"]).resolve().name
        return cls(
            repo_id,
            private=settings.get("hub_private_repo"),
            token=settings.get("hub_token"),
            revision=settings.get("hub_revision"),
        )

    def _hide_token(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = record.getMessage().replace(self._token, "***"), None
        return True

    def _call(self, request: Callable[[], T]) -> T:
        """Retry what may pass: rate limits, server errors and lost connections."""
        waits = list(_WAITS_BEFORE_RETRY)
        while True:
            try:
                return request()
            except Exception as error:  # the client's own errors, or its HTTP library's
                status, reason, asked_wait = _explain(error)
                detail = reason.replace(self._token, "***")
                if status in (401, 403):
                    raise PermissionError(
                        f"the Hub refused access to {self.repo_id} ({status}: {detail}); "
                        "use a token that may write there"
                    ) from None
                if not waits or (0 < status < 500 and status != 429):
                    cause = f"{status}: {detail}" if status else detail
                    kind = _Rejection if status in (400, 422) else ConnectionError
                    raise kind(f"could not push to {self.repo_id} ({cause})") from None
                wait = min(max(waits.pop(0), asked_wait), _LONGEST_WAIT)
                logger.warning(
                    f"the Hub did not take a request ({detail}); trying again in {wait:g} s"
                )
                time.sleep(wait)

    def _is_public(self, repo_type: str) -> bool:
        info = self._call(lambda: self._api.repo_info(self.repo_id, repo_type=repo_type))
        return info.private is not True

    def create(self, repo_type: str) -> None:
        """Make the repository and its branch, if they are missing.

        Raises:
            PermissionError: the Hub refused, or a repository that should be private is public.
            ConnectionError: the Hub failed, after any retries.
        """
        if self._created:
            return
        created = self._call(
            lambda: self._api.create_repo(
                self.repo_id, repo_type=repo_type, private=self._private is not False, exist_ok=True
            )
        )
        self.repo_id = created.repo_id  # a bare name has now gained its owner
        is_public = self._is_public(repo_type)
        if is_public and self._private:
            raise PermissionError(
                f"{self.repo_id} exists and is public; make it private, or choose another id"
            )
        if not is_public and self._private is False:
            logger.warning(f"{self.repo_id} exists and stays private; change that in its settings")
        else:
            logger.info(f"{self.repo_id} is {'public' if is_public else 'private'}")
        if revision := self._revision:
            self._call(
                lambda: self._api.create_branch(
                    self.repo_id, branch=revision, repo_type=repo_type, exist_ok=True
                )
            )
        self._created = True

    def _rehearse(self, licence: str | None) -> None:
        """Have the Hub judge a card and an upload, and commit neither."""
        card = f"---\n{ModelCardData(license=licence, language='en').to_yaml()}\n---\n"
        address = f"{self._api.endpoint}/api/validate-yaml"
        headers = {"Authorization": f"Bearer {self._token}"}
        response = get_session().post(address, json={"content": card}, headers=headers)
        hf_raise_for_status(response)
        upload = CommitOperationAdd("README.md", card.encode())
        self._api.preupload_lfs_files(self.repo_id, [upload], revision=self._revision)

    def retry_command(self, name: str | Path) -> str:
        """The command that pushes `name` to this very place, and as privately."""
        words = ["sentcomp", "push", str(name), self.repo_id]
        words += {True: ["--private"], False: ["--public"], None: []}[self._private]
        return shlex.join(words + (["--revision", self._revision] if self._revision else []))

    def check_access(self, licence: str | None) -> None:
        """Before training: a refusal or a bad licence id stops the run, and an outage does not."""
        try:
            self.create("model")
            self._call(lambda: self._rehearse(licence))
        except _Rejection as error:
            raise ValueError(f"{error}; check --model_license and --hub_model_id") from None
        except ConnectionError as error:
            logger.warning(f"{error}; training goes on, and will try again")

    def upload(self, folder: Path, repo_type: str, message: str) -> None:
        """Commit the folder's files, and remove stale ones. It raises what `create` does."""
        self.create(repo_type)
        self._call(lambda: self._commit(folder, repo_type, message))

    def _commit(self, folder: Path, repo_type: str, message: str) -> None:
        """In one commit. `upload_folder` makes several of a large folder, and may stop midway."""
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path for path in paths}
        held = self._api.list_repo_files(self.repo_id, repo_type=repo_type, revision=self._revision)
        stale = set(filter_repo_objects(held, allow_patterns=_STALE[repo_type])) - files.keys()
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *map(CommitOperationDelete, sorted(stale)),
            *(CommitOperationAdd(name, path) for name, path in files.items()),
        ]
        self._api.create_commit(
            self.repo_id,
            operations,
            commit_message=message,
            repo_type=repo_type,
            revision=self._revision,
        )


class CheckpointPusher:
    """Pushes each checkpoint's model in the background, skipping any that come while it is busy."""

    def __init__(
        self, destination: Destination | None, strategy: str | None, write_rest: Writer
    ) -> None:
        """`write_rest` adds what a checkpoint lacks, such as a card."""
        self._write_rest = write_rest
        self._destination = None if strategy == "end" else destination
        self._thread: threading.Thread | None = None

    def push(self, checkpoint: Path) -> None:
        if self._destination is None or (self._thread and self._thread.is_alive()):
            return
        stage = tempfile.TemporaryDirectory()  # a copy, because the checkpoint may be pruned
        try:
            for pattern in _CHECKPOINT_FILES:
                for file in checkpoint.glob(pattern):
                    shutil.copy(file, stage.name)
            self._write_rest(Path(stage.name), self._destination.repo_id)
        except OSError as error:
            logger.warning(f"could not copy {checkpoint} to push it ({error}); training goes on")
            return
        arguments = (self._destination, stage, checkpoint.name)
        # A daemon, unlike `HfApi.run_as_future`'s thread, so that a stopped run can exit at once.
        self._thread = threading.Thread(target=self._upload, args=arguments, daemon=True)
        self._thread.start()

    @staticmethod
    def _upload(
        destination: Destination, stage: tempfile.TemporaryDirectory[str], name: str
    ) -> None:
        with stage as folder:
            try:
                destination.upload(Path(folder), "model", f"Training in progress: {name}")
            except OSError as error:
                logger.warning(f"{error}; training goes on")

    def wait(self) -> None:
        if self._thread:
            self._thread.join()


def _link_or_copy(source: str, target: str) -> None:
    try:
        Path(target).symlink_to(source)
    except OSError:
        shutil.copy(source, target)


class Publication(NamedTuple):
    """Something to publish."""

    name: str | Path
    repo_type: str
    write: Writer


def find_publication(
    name: str | Path, linked: bool = True, trust_remote_code: bool = False
) -> Publication:
    """An autoencoder or a prepared dataset. A `linked` dataset's large files are not copied."""
    if Path(name).is_dir() and (dataset := PreparedDataset.find(name)):
        copy: Callable[[str, str], object] = _link_or_copy if linked else shutil.copy
        return Publication(name, "dataset", functools.partial(write_dataset, dataset, copy=copy))
    codec = SentComp.from_pretrained(name, device="cpu", trust_remote_code=trust_remote_code)
    results = read_results(codec.model.name_or_path, codec.tokens.known_fingerprints)
    return Publication(name, "model", functools.partial(write_published_model, codec, results))


def push(publication: Publication, destination: Destination) -> None:
    """Upload a model or a dataset in its published form.

    Raises:
        PermissionError, ConnectionError: the upload failed. The message says how to try again.
    """
    name, kind, write = publication
    try:
        destination.create(kind)
        with tempfile.TemporaryDirectory() as stage:
            write(Path(stage), destination.repo_id)
            destination.upload(Path(stage), kind, f"Upload {kind}")
    except (ConnectionError, PermissionError) as error:
        raise type(error)(
            f"{error}; {name} is untouched: try again with `{destination.retry_command(name)}`"
        ) from None
    logger.info(f"pushed {name} to {destination.repo_id}")


def write_published_form(publication: Publication, folder: Path, repo_id: str | None) -> None:
    """Write to `folder` what `push` would upload."""
    with atomic_write(folder) as draft:
        publication.write(draft, repo_id or f"path/to/{folder.resolve().name}")
