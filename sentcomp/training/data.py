"""A run's text: finding or preparing it, and tokenising it for the model."""

import dataclasses
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
from datasets import Dataset
from transformers import PreTrainedTokenizerFast

from ..data_prep import builtin_text
from ..data_prep.dataset import TOKENIZER_FOLDER, PreparedDataset, sample_texts
from ..data_prep.mapping import TOKEN_FEATURES, token_columns
from ..data_prep.options import PrepareOptions, SplitOptions
from ..data_prep.prepare import prepare
from ..data_prep.sources import LocalSource, Source, open_sources
from ..data_prep.tokenization import (
    fingerprint,
    load_tokenizer,
    plain_backend,
    train_byte_level_bpe,
    whole_words,
)
from ..runtime.hardware import core_count
from ..runtime.output import atomic_write
from ..runtime.terminal import logger, progress
from .folder import DATA, TOKENIZER, TOKENS
from .options import BYTE_LEVEL_BPE, CommonOptions, RunOptions
from .teacher import Teacher

_SENTENCES_PER_SHARD = 100_000
_MOST_SENTENCES_FOR_BPE = 200_000


@contextmanager
def open_data(options: CommonOptions) -> Iterator[PreparedDataset | list[Source]]:
    with ExitStack() as stack:
        names = options.data or [stack.enter_context(builtin_text.python_documentation())]
        prepared = PreparedDataset.find(names[0]) if len(names) == 1 else None
        yield prepared or stack.enter_context(open_sources(names, options))


def data_digest(data: PreparedDataset | list[Source]) -> str:
    """Equal for the same text, wherever it lies."""
    if isinstance(data, PreparedDataset):
        text, tokenizer = data.manifest["splits"]["train"], data.manifest["tokenizer"]
        return f"{text['text_digest']}-{tokenizer['fingerprint']}"
    digest = hashlib.sha256()
    for source in data:
        if isinstance(source, LocalSource):
            with source.path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(source.name.encode())
    return digest.hexdigest()[:16]


def as_dataset(
    data: PreparedDataset | list[Source],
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
        # With a tokenizer still to be trained, these ids go unused: bytes save a download.
        untrained = getattr(options, "tokenizer", None) == BYTE_LEVEL_BPE
        stand_in = train_byte_level_bpe([], 0) if untrained else None
        prepare(data, folder / DATA, settings, tokenizer or stand_in)
    dataset = PreparedDataset.find(folder / DATA)
    if dataset is None:
        raise FileExistsError(f"{folder / DATA} is not this run's data; remove it")
    return dataset


def tokenizer_for(
    dataset: PreparedDataset,
    options: RunOptions,
    vocab_size: int,
    folder: Path,
    teacher: Teacher | None,
) -> PreTrainedTokenizerFast:
    """The dataset's own tokenizer, or one trained on it."""
    if options.tokenizer != BYTE_LEVEL_BPE:
        return load_tokenizer(dataset.folder / TOKENIZER_FOLDER)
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
    if all_wanted and fingerprint(tokenizer) == dataset.manifest["tokenizer"]["fingerprint"]:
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
