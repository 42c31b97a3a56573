"""A run's text: finding or preparing it, and tokenising it for the model."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import cast

import pyarrow as pa
from datasets import Dataset
from transformers import PreTrainedTokenizerFast

from ...data_prep import builtin_text
from ...data_prep.dataset import TOKENIZER_FOLDER, PreparedDataset, sample_texts
from ...data_prep.inputs import Data, open_data
from ...data_prep.mapping import TOKEN_FEATURES, token_columns
from ...data_prep.options import PrepareOptions
from ...data_prep.prepare import prepare
from ...data_prep.tokenization import (
    known_fingerprints,
    load_tokenizer,
    plain_backend,
    train_byte_level_bpe,
    whole_words,
)
from ...runtime.hardware import core_count
from ...runtime.output import atomic_write
from ...runtime.terminal import logger, progress
from ...sources.finding import LocalSource
from ...sources.options import SplitOptions
from .folder import DATA, TOKENIZER, TOKENS
from .options import CommonOptions
from .teacher import Teacher

_SENTENCES_PER_SHARD = 100_000
_MOST_SENTENCES_FOR_BPE = 200_000


@contextmanager
def open_training_data(options: CommonOptions) -> Iterator[Data]:
    """What `--data` names, or else Python's own documentation."""
    with ExitStack() as stack:
        names = options.data or [stack.enter_context(builtin_text.python_documentation())]
        yield stack.enter_context(open_data(names, options))


def data_digests(data: Data) -> list[str]:
    """Every name that this text has, wherever it lies. The first is the one to write."""
    if isinstance(data, PreparedDataset):
        text = data.manifest["splits"]["train"]["text_digest"]
        recorded = data.manifest["tokenizer"]["fingerprint"]
        known = known_fingerprints(load_tokenizer(data.folder / TOKENIZER_FOLDER))
        by_text = [f"{text}-{tokenizer}" for tokenizer in (recorded, *known)]
        if "rest_digest" not in data.manifest["splits"]["train"]:  # as 0.1 prepared it
            return by_text
        every_split = json.dumps(data.manifest["splits"], sort_keys=True)
        return [f"{hashlib.sha256(every_split.encode()).hexdigest()[:16]}-{recorded}", *by_text]
    digest = hashlib.sha256()
    for source in data:
        if isinstance(source, LocalSource):
            with source.file.open_stored() as file:
                digest.update(hashlib.file_digest(cast(BufferedReader, file), "sha256").digest())
        else:
            digest.update(source.name.encode())
    return [digest.hexdigest()[:16]]


def as_dataset(
    data: Data,
    options: CommonOptions,
    folder: Path,
    tokenizer: PreTrainedTokenizerFast | None,
) -> PreparedDataset:
    """Sources are prepared into the run's folder, once."""
    if isinstance(data, PreparedDataset):
        return data
    if not (folder / DATA).exists():
        reading = {x.name: getattr(options, x.name) for x in dataclasses.fields(SplitOptions)}
        licence = options.license if options.data else builtin_text.LICENCE
        settings = PrepareOptions(**reading, license=licence)
        prepare(data, folder / DATA, settings, tokenizer)
    dataset = PreparedDataset.find(folder / DATA)
    if dataset is None:
        raise FileExistsError(f"{folder / DATA} is not this run's data; remove it")
    return dataset


def stand_in_tokenizer() -> PreTrainedTokenizerFast:
    """For preparing sources whose ids will go unused. It is plain bytes, which saves a download."""
    return train_byte_level_bpe([], 0)


def trained_tokenizer(
    dataset: PreparedDataset, vocab_size: int, folder: Path, teacher: Teacher | None
) -> PreTrainedTokenizerFast:
    """A byte-level BPE tokenizer, trained on the dataset once and kept in the run's folder."""
    if not (folder / TOKENIZER).exists():
        logger.info("training the tokenizer")
        texts, _ = sample_texts(dataset.split("train"), _MOST_SENTENCES_FOR_BPE)
        # A word in pieces loses much of its meaning, so the teacher's words are kept whole.
        words = whole_words(teacher.model.tokenizer) if teacher else []
        with atomic_write(folder / TOKENIZER) as draft:
            train_byte_level_bpe(texts, vocab_size, words).save_pretrained(draft)
    return load_tokenizer(folder / TOKENIZER)


def training_tokens(
    dataset: PreparedDataset, tokenizer: PreTrainedTokenizerFast, limit: int | None, folder: Path
) -> Dataset:
    """The training split's `input_ids` and `length`, memory-mapped, and made afresh if need be."""
    split = dataset.split("train")
    all_wanted = limit is None or limit >= len(split)
    if all_wanted and dataset.manifest["tokenizer"]["fingerprint"] in known_fingerprints(tokenizer):
        return split
    if not (folder / TOKENS).exists():
        backend = plain_backend(tokenizer)
        batches, count = sample_texts(split, limit, _SENTENCES_PER_SHARD)
        with (
            atomic_write(folder / TOKENS) as draft,
            pa.ipc.new_stream(str(draft), TOKEN_FEATURES.arrow_schema) as writer,
            progress("Tokenising", count, "sentences") as bar,
        ):
            for texts in batches:
                writer.write_table(token_columns(pa.table({"text": texts}), backend, core_count()))
                bar.update(len(texts))
    return Dataset.from_file(str(folder / TOKENS))
