"""The prepared dataset's format: writing a split, and opening one memory-mapped."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from datasets import Dataset, concatenate_datasets

from ..runtime.output import JsonObject, read_json, write_json
from ..runtime.terminal import progress
from ..sources.finding import hub_dataset_files, is_hub_id
from .checksums import SplitChecksums
from .options import SPLITS

FORMAT_VERSION = 1
MANIFEST = "sentcomp_dataset.json"
TOKENIZER_FOLDER = "tokenizer"
_BYTES_PER_FILE = 500_000_000


def load_dataset_configs(manifest: JsonObject) -> list[JsonObject]:
    """The part of a README's front matter that tells `load_dataset` where each split is.

    datasets keys its cache by a folder's last name and by this, and not by the files. So without
    the digest it would give one dataset's rows for another's.
    """
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()[:16]
    files = [{"split": split, "path": f"{split}/*.arrow"} for split in SPLITS]
    return [{"config_name": "default", "data_files": files, "description": f"Content {digest}"}]


def write_description(folder: Path, manifest: JsonObject) -> None:
    """Write the manifest, and the README that `load_dataset` reads."""
    front_matter = yaml.safe_dump({"configs": load_dataset_configs(manifest)})
    (folder / "README.md").write_text(f"---\n{front_matter}---\n", "utf-8")
    write_json(folder / MANIFEST, manifest)


class SplitWriter:
    """Appends tables to numbered Arrow files in a new folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._stream: pa.RecordBatchStreamWriter | None = None
        self._files = self._bytes_in_file = self._sentences = self._tokens = 0
        self._checksums = SplitChecksums()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_file()

    def _close_file(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def write(self, table: pa.Table) -> None:
        if not len(table):
            return
        if self._stream is None or self._bytes_in_file > _BYTES_PER_FILE:
            self._close_file()
            path = self._folder / f"{self._files:05d}.arrow"
            self._stream = pa.ipc.new_stream(str(path), table.schema)
            self._files += 1
            self._bytes_in_file = 0
        self._stream.write_table(table.combine_chunks())
        self._bytes_in_file += table.nbytes
        self._sentences += len(table)
        self._tokens += pc.sum(table["length"]).as_py()
        self._checksums.update(table)

    def summary(self) -> JsonObject:
        """What the manifest records of the split. Its tokens include the special ones."""
        return {"sentences": self._sentences, "tokens": self._tokens, **self._checksums.digests()}


@dataclass(frozen=True)
class PreparedDataset:
    """A folder that `sentcomp prepare` wrote, with the settings and counts in its manifest."""

    folder: Path
    manifest: JsonObject
    _checked: set[str] = field(default_factory=set, compare=False)  # splits found to be sound

    @classmethod
    def find(cls, name: str | Path) -> Self | None:
        """The dataset in this folder or Hub repository, or `None` if `name` is something else.

        Raises:
            ValueError: its manifest is damaged, or has a newer format than this code reads.
        """
        folder = Path(name)
        if is_hub_id(str(name)) and MANIFEST in hub_dataset_files(str(name)):
            from huggingface_hub import snapshot_download

            folder = Path(snapshot_download(str(name), repo_type="dataset"))
        if not (folder / MANIFEST).is_file():
            return None
        cure = "copy or prepare the data again"
        version = read_json(folder / MANIFEST, ["format_version"], cure)["format_version"]
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{name}: has dataset format {version}, and this sentcomp reads up to "
                f"{FORMAT_VERSION}; upgrade sentcomp"
            )
        return cls(folder, read_json(folder / MANIFEST, ["splits", "tokenizer", "sources"], cure))

    @classmethod
    def require(cls, name: str | Path) -> Self:
        """As `find`, but raises `FileNotFoundError` if `name` is not a prepared dataset."""
        if dataset := cls.find(name):
            return dataset
        raise FileNotFoundError(
            f"{name}: is not a prepared dataset; make one with `sentcomp prepare`"
        )

    def split(self, name: str) -> Dataset:
        """One split, memory-mapped. Raises `ValueError` if its files are damaged or missing."""
        damaged = ValueError(
            f"{self.folder / name}: is missing sentences or damaged; copy or prepare the data again"
        )
        paths = sorted((self.folder / name).glob("*.arrow"))
        try:
            is_sound = name in self._checked or self._matches_manifest(name, paths)
        except (pa.ArrowException, OSError, KeyError, ValueError) as error:
            raise damaged from error
        if not is_sound:
            raise damaged
        self._checked.add(name)
        return concatenate_datasets([Dataset.from_file(str(path)) for path in paths])

    def _matches_manifest(self, name: str, paths: list[Path]) -> bool:
        summary, checksums = self.manifest["splits"][name], SplitChecksums()
        with progress("Checking", summary["sentences"], "sentences", leave=False) as bar:
            for path in paths:
                with pa.OSFile(str(path)) as file:
                    for batch in pa.ipc.open_stream(file):
                        batch.validate(full=True)
                        checksums.update(pa.table(batch))
                        bar.update(len(batch))
        return all(summary.get(key, own) == own for key, own in checksums.digests().items())


def spread_evenly(split: Dataset, limit: int | None) -> Dataset:
    """All the rows, or `limit` of them at even steps."""
    if limit is None or limit >= len(split):
        return split
    return split.select(np.arange(limit) * len(split) // limit, keep_in_memory=True)


def sample_texts(
    split: Dataset, limit: int | None, batch_size: int = 2048
) -> tuple[Iterator[list[str]], int]:
    """Batches of a split's text, and their total: all of it, or `limit` sentences spread evenly."""
    texts = spread_evenly(split.select_columns("text"), limit)
    return (batch["text"] for batch in texts.iter(batch_size)), len(texts)
