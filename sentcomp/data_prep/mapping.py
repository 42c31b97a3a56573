"""The `datasets.map` steps, run a shard at a time so that memory stays flat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, Features, List, Value
from tokenizers import Tokenizer

from ..records.tokenization import tokenize
from ..runtime.terminal import logger, progress
from ..sources.finding import LocalSource, Passage, Source, read_passages
from ..sources.options import SplitOptions
from ..sources.sentences import load_splitter, split_sentences
from .options import MAX_SENTENCE_CHARACTERS
from .splits import sentence_key

_SHARD_CHARACTERS_PER_WORKER = 4_000_000
_ROW_OVERHEAD = 100  # so that a million tiny rows count as the memory they take
_FEWEST_BYTES_FOR_WORKERS = 500_000
_SENTENCE_FEATURES = Features(
    text=Value("string"), source=Value("string"), document=Value("int64"), key=Value("int64")
)
TOKEN_FEATURES = Features(input_ids=List(Value("int32")), length=Value("int32"))
FEATURES = Features(  # of a prepared dataset
    text=Value("string"),
    **TOKEN_FEATURES,
    source=Value("string"),
    document=Value("int64"),
    position=Value("int32"),
)

Batch = dict[str, list[Any]]  # the values of each column


def map_table(
    table: pa.Table,
    function: Callable[..., Batch],
    features: Features,
    workers: int,
    **arguments: object,
) -> pa.Table:
    """Apply `function(batch, **arguments)` to a table, in worker processes if it is large.

    The result has only the columns in `features`, and may have another number of rows.
    """
    workers = min(workers, len(table)) if table.nbytes > _FEWEST_BYTES_FOR_WORKERS else 1
    bars_were_off = datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()  # one bar covers all the shards
    try:
        mapped = Dataset(table, fingerprint="shard").map(
            function,
            fn_kwargs=arguments,
            batched=True,
            remove_columns=table.column_names,
            features=features,
            num_proc=workers if workers > 1 else None,
            keep_in_memory=True,
            new_fingerprint="mapped",  # nothing is cached, so nothing need be hashed
        )
    finally:
        if not bars_were_off:
            datasets.enable_progress_bars()
    return mapped.data.table


def _split_batch(batch: Batch, layout: str, splitter: str) -> Batch:
    """One row for each sentence. One that is too long has no text, so that it can be counted."""
    rows: Batch = {name: [] for name in _SENTENCE_FEATURES}
    passages = zip(batch["source"], batch["document"], batch["text"], strict=True)
    for source, document, text in passages:
        for sentence in split_sentences(text, layout, splitter):
            fits = len(sentence) <= MAX_SENTENCE_CHARACTERS
            rows["text"].append(sentence if fits else None)
            rows["key"].append(sentence_key(sentence) if fits else 0)
            rows["source"].append(source)
            rows["document"].append(document)
    return rows


def _tokenize_batch(batch: Batch, backend: Tokenizer) -> Batch:
    input_ids = tokenize(backend, batch["text"])
    return {"input_ids": input_ids, "length": [len(ids) for ids in input_ids]}


def token_columns(table: pa.Table, backend: Tokenizer, workers: int) -> pa.Table:
    """`input_ids` and `length` for a table's `text`."""
    texts = table.select(["text"])
    return map_table(texts, _tokenize_batch, TOKEN_FEATURES, workers, backend=backend)


def with_tokens(table: pa.Table, backend: Tokenizer, workers: int) -> pa.Table:
    """A table of sentences as a dataset's rows, with this tokenizer's ids."""
    tokens = token_columns(table, backend, workers)
    columns = {name: (tokens if name in TOKEN_FEATURES else table)[name] for name in FEATURES}
    return pa.table(columns, FEATURES.arrow_schema)


def _shards(passages: Iterable[Passage], workers: int) -> Iterator[list[Passage]]:
    """Runs of passages that are large enough to keep the workers busy."""
    shard: list[Passage] = []
    size = 0
    for passage in passages:
        shard.append(passage)
        size += len(passage.text) + _ROW_OVERHEAD
        if size >= workers * _SHARD_CHARACTERS_PER_WORKER:
            yield shard
            shard, size = [], 0
    if shard:
        yield shard


def _split_shard(shard: list[Passage], options: SplitOptions, workers: int) -> pa.Table:
    sources, documents, texts = zip(*shard, strict=True)
    passages = pa.table({"source": sources, "document": documents, "text": texts})
    rules = {"layout": options.layout, "splitter": options.splitter}
    return map_table(passages, _split_batch, _SENTENCE_FEATURES, workers, **rules)


def _total_bytes(sources: Sequence[Source]) -> int | None:
    """The sources' size, which is known only if all of them are local files of text."""
    total = 0
    for source in sources:
        if not isinstance(source, LocalSource) or source.text_file is None:
            return None
        total += source.text_file.size
    return total


def sentence_tables(
    sources: Sequence[Source], options: SplitOptions, workers: int, counts: Counter[str]
) -> Iterator[pa.Table]:
    """The sources' sentences, in order: `text`, `source`, `document`, `position` and `key`.

    Adds `documents`, `unreadable`, `empty_records`, `sentences` and `too_long` to `counts`.

    Raises:
        ValueError: a row is broken, or the sources turn out to hold no sentence.
    """
    load_splitter(options.splitter)  # a missing model is reported before any worker starts
    document, position = -1, 0  # of the next sentence, if its document goes on into the next shard
    with progress("Splitting", _total_bytes(sources), "characters") as bar:
        for shard in _shards(read_passages(sources, options.column, counts), workers):
            table = _split_shard(shard, options, workers)
            bar.update(sum(len(passage.text) for passage in shard))
            if len(table):
                counts["too_long"] += table["text"].null_count
                table = table.filter(pc.is_valid(table["text"]))
            if len(table):
                counts["sentences"] += len(table)
                documents = table["document"].to_numpy()
                positions = np.arange(len(table)) - np.searchsorted(documents, documents)
                positions[documents == document] += position
                document, position = documents[-1], positions[-1] + 1
                yield table.append_column("position", pa.array(positions, pa.int32()))
        bar.total = bar.n  # the estimate was in bytes, markup included
    left_out = describe_left_out(counts)
    if not counts["sentences"]:
        names = ", ".join(source.name for source in sources[:3])
        cause = f" (left out: {left_out})" if left_out else ""
        raise ValueError(
            f"{names}: no sentences found{cause}; check the file, --column and --layout"
        )
    if left_out:
        logger.warning(f"left out: {left_out}")


def describe_left_out(counts: Counter[str]) -> str:
    """How much was left out and why, in a phrase. It is empty if nothing was."""
    reasons = {
        "unreadable": "unreadable file(s)",
        "empty_records": "empty or null row(s)",
        "too_long": f"sentence(s) of {MAX_SENTENCE_CHARACTERS + 1} characters or more",
        "duplicates": "sentence(s) that a held-out split also has",
        "over_cap": "sentence(s) over a split's cap",
    }
    return ", ".join(f"{counts[key]:,} {reason}" for key, reason in reasons.items() if counts[key])
