"""`sentcomp prepare`: split into sentences, assign splits, tokenise, write Arrow."""

import itertools
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
from transformers import PreTrainedTokenizerFast

from ..runtime.hardware import core_count
from ..runtime.output import JsonObject, atomic_write
from ..runtime.terminal import progress
from ..sources.finding import Source
from .dataset import FORMAT_VERSION, TOKENIZER_FOLDER, SplitWriter, write_description
from .mapping import sentence_tables, with_tokens
from .options import SPLITS, PrepareOptions
from .splits import LEFT_OUT, TEST, TRAIN, VALIDATION, assign_splits
from .tokenization import fingerprint, load_tokenizer, plain_backend

_COUNTS = "documents sentences unreadable empty_records too_long duplicates over_cap".split()
_MOST_SOURCES_LISTED = 100


class _Spool:
    """Sentences parked on disk until every document's size is known."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.keys_file = folder / "keys.spool"
        self.shards = self.sentences = 0
        self.document_starts = array("q")  # in sentences
        self.document_sources = array("q")  # values of `source_numbers`
        self.source_numbers: dict[str, int] = {}

    def add(self, table: pa.Table) -> None:
        starts = np.flatnonzero(table["position"].to_numpy() == 0)
        self.document_starts.extend((self.sentences + starts).tolist())
        for name in table["source"].take(starts).to_pylist():
            number = self.source_numbers.setdefault(name, len(self.source_numbers))
            self.document_sources.append(number)
        with self.keys_file.open("ab") as file:
            file.write(table["key"].to_numpy().tobytes())
        with pa.ipc.new_stream(str(self.folder / f"{self.shards}.spool"), table.schema) as writer:
            writer.write_table(table)
        self.shards, self.sentences = self.shards + 1, self.sentences + len(table)

    def drain(self) -> Iterator[pa.Table]:
        """Give the tables back in order, deleting their files."""
        self.keys_file.unlink()
        for shard in range(self.shards):
            path = self.folder / f"{shard}.spool"
            with pa.OSFile(str(path)) as file:
                table = pa.ipc.open_stream(file).read_all()
            path.unlink()
            yield table


def _write_splits(
    tables: Iterable[pa.Table],
    labels: np.ndarray,
    tokenizer: PreTrainedTokenizerFast,
    folder: Path,
    workers: int,
) -> JsonObject:
    """Tokenise the sentences, and write each to the split that its label names."""
    backend = plain_backend(tokenizer)
    with ExitStack() as stack:
        bar = stack.enter_context(progress("Tokenising", len(labels), "sentences"))
        writers = [stack.enter_context(SplitWriter(folder / split)) for split in SPLITS]
        for table in tables:
            table_labels, labels = labels[: len(table)], labels[len(table) :]
            is_kept = table_labels != LEFT_OUT
            if is_kept.any():
                rows = with_tokens(table.filter(is_kept), backend, workers)
                for label, writer in enumerate(writers):
                    writer.write(rows.filter(table_labels[is_kept] == label))
            bar.update(len(table))
    return {split: writer.summary() for split, writer in zip(SPLITS, writers, strict=True)}


def prepare(
    sources: Sequence[Source],
    out: Path,
    options: PrepareOptions,
    tokenizer: PreTrainedTokenizerFast | None = None,
) -> JsonObject:
    """Write a dataset folder that `datasets.load_dataset` opens, and return its manifest.

    Args:
        sources: the text, from `open_sources`.
        out: the folder to create. It appears whole or not at all.
        options: how to read the text, and how to split and cap it.
        tokenizer: one that is already loaded, to use in place of `options.tokenizer`.

    Raises:
        FileExistsError: `out` already exists.
        ValueError: a row is broken, or there is too little text to fill three splits.
    """
    workers = options.num_proc or core_count()
    counts: Counter[str] = Counter()
    with atomic_write(out) as draft:
        tables = sentence_tables(sources, options, workers, counts)
        first = next(tables)  # an empty source shows before a tokenizer is downloaded
        tokenizer = tokenizer or load_tokenizer(options.tokenizer)
        draft.mkdir()
        spool = _Spool(draft)
        for table in itertools.chain([first], tables):
            spool.add(table)
        caps = {
            TRAIN: options.max_train,
            VALIDATION: options.max_validation,
            TEST: options.max_test,
        }
        labels, unit = assign_splits(
            np.diff(spool.document_starts, append=spool.sentences),
            np.array(spool.document_sources),
            spool.keys_file,
            options.seed,
            caps,
            counts,
        )
        manifest = {
            "format_version": FORMAT_VERSION,
            "sources": list(spool.source_numbers)[:_MOST_SOURCES_LISTED],
            "license": options.license,
            "splitter": options.splitter,
            "layout": options.layout,
            "seed": options.seed,
            "split_by": unit,
            "tokenizer": {"name": _short_name(tokenizer), "fingerprint": fingerprint(tokenizer)},
            "counts": {key: counts[key] for key in _COUNTS},
            "splits": _write_splits(spool.drain(), labels, tokenizer, draft, workers),
        }
        tokenizer.save_pretrained(draft / TOKENIZER_FOLDER)
        write_description(draft, manifest)
    return manifest


def _short_name(tokenizer: PreTrainedTokenizerFast) -> str:
    """A Hub id, or a folder's name without the path to it, which may get published."""
    path = Path(tokenizer.name_or_path)
    return path.resolve().name if path.exists() else tokenizer.name_or_path
