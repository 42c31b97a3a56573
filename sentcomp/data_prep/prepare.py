"""`sentcomp prepare`: split into sentences, assign splits, tokenise, write Arrow."""

import itertools
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from transformers import PreTrainedTokenizerFast

from ..runtime.hardware import core_count
from ..runtime.output import atomic_write, write_json
from ..runtime.terminal import progress
from .dataset import FEATURES, FORMAT_VERSION, MANIFEST, TOKENIZER_FOLDER, SplitWriter, split_header
from .mapping import sentence_tables, token_columns
from .options import SPLITS, PrepareOptions
from .sources import Source
from .splits import LEFT_OUT, TEST, TRAIN, VALIDATION, assign_splits
from .tokenization import fingerprint, load_tokenizer, plain_backend

_COUNTS = ("documents", "sentences", "empty_records", "too_long", "duplicates", "over_cap")


class _Spool:
    """Sentences parked on disk until every document's size is known."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.keys_file = folder / "keys.spool"
        self.shards = 0
        self.sizes, self.sources = array("q"), array("q")  # one entry for each document
        self.source_numbers: dict[str, int] = {}
        self._last_document = -1

    def add(self, table: pa.Table) -> None:
        documents, starts, sizes = np.unique(
            table["document"], return_index=True, return_counts=True
        )
        positions = np.arange(len(table)) - np.repeat(starts, sizes)
        names = table["source"].take(starts).to_pylist()
        if documents[0] == self._last_document:  # a long document goes on from the last shard
            positions[: sizes[0]] += self.sizes[-1]
            self.sizes[-1] += int(sizes[0])
            sizes, names = sizes[1:], names[1:]
        self._last_document = documents[-1]
        self.sizes.extend(sizes.tolist())
        self.sources.extend(
            self.source_numbers.setdefault(x, len(self.source_numbers)) for x in names
        )
        with self.keys_file.open("ab") as file:
            file.write(table["key"].to_numpy().tobytes())
        table = table.append_column("position", pa.array(positions, pa.int32()))
        with pa.ipc.new_stream(str(self.folder / f"{self.shards}.spool"), table.schema) as writer:
            writer.write_table(table)
        self.shards += 1

    def drain(self) -> Iterator[pa.Table]:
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
) -> dict[str, Any]:
    backend = plain_backend(tokenizer)
    with ExitStack() as stack:
        bar = stack.enter_context(progress("Tokenising", len(labels), "sentences"))
        writers = [stack.enter_context(SplitWriter(folder / split)) for split in SPLITS]
        for table in tables:
            own, labels = labels[: len(table)], labels[len(table) :]
            table, kept = table.filter(own != LEFT_OUT), own[own != LEFT_OUT]
            if len(table):
                tokens = token_columns(table, backend, workers)
                columns = {
                    name: part[name] for part in (table, tokens) for name in part.column_names
                }
                table = pa.table({name: columns[name] for name in FEATURES}, FEATURES.arrow_schema)
                for split, writer in enumerate(writers):
                    writer.write(table.filter(kept == split))
            bar.update(len(own))
    return {split: writer.summary() for split, writer in zip(SPLITS, writers, strict=True)}


def prepare(
    sources: Sequence[Source],
    out: Path,
    options: PrepareOptions,
    tokenizer: PreTrainedTokenizerFast | None = None,
) -> dict[str, Any]:
    """Write a dataset folder that `datasets.load_dataset` opens, and return its manifest."""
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
            np.array(spool.sizes),
            np.array(spool.sources),
            spool.keys_file,
            options.seed,
            caps,
            counts,
        )
        manifest = {
            "format_version": FORMAT_VERSION,
            "sources": list(spool.source_numbers)[:100],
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
        (draft / "README.md").write_text(split_header(), "utf-8")
        write_json(draft / MANIFEST, manifest)
    return manifest


def _short_name(tokenizer: PreTrainedTokenizerFast) -> str:
    """A Hub id, or a folder's name without the path to it, which may get published."""
    path = Path(tokenizer.name_or_path)
    return path.resolve().name if path.exists() else tokenizer.name_or_path
