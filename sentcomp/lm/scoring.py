"""Bits per byte. Which text is scored, and in which passages, does not depend on the model."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from ..data_prep.mapping import FEATURES
from ..runtime.output import JsonObject
from ..runtime.terminal import excerpt, logger, progress, table
from .modeling import SentenceLMModel
from .reader import Reader, document_nats, size_of

_PASSAGE_SENTENCES = 32
_SCHEMA = pa.schema(
    [FEATURES.arrow_schema.field(x) for x in ("text", "source", "document", "position")]
)


def as_split(tables: Iterable[pa.Table], folder: Path) -> Dataset:
    """What `sentence_tables` gives, as a split on disk in `folder`."""
    path = str(folder / "sentences.arrow")
    with pa.ipc.new_stream(path, _SCHEMA) as writer:
        for sentences in tables:
            writer.write_table(sentences.select(_SCHEMA.names))
    return Dataset.from_file(path)


def of_sources(split: Dataset, names: Sequence[str] | None) -> Dataset:
    """The rows of these sources, or all rows if none is named."""
    if not names:
        return split
    sources = split.data.column("source")
    present = sources.unique().to_pylist()
    if missing := [name for name in names if name not in present]:
        raise ValueError(
            f"a split has no source {excerpt(missing[0])}; choose from {', '.join(present[:20])}"
        )
    wanted = pc.is_in(sources, pa.array(names, sources.type)).to_numpy()
    return split.select(np.flatnonzero(wanted), keep_in_memory=True)


def passages(total: int, limit: int | None) -> Iterator[range]:
    """All the rows, or `limit` of them in evenly spread runs."""
    wanted = min(limit or total, total)
    for start in range(0, wanted, _PASSAGE_SENTENCES):
        first = start * total // wanted
        yield range(first, first + min(_PASSAGE_SENTENCES, wanted - start))


def sentence_nats(
    model: SentenceLMModel, reader: Reader, split: Dataset, rows: range
) -> list[float]:
    """What each of these sentences costs, with the ones before them as context."""
    config = model.config
    # Reading is most of a decoder head's work, so it starts as it would go on after a slide.
    lead = math.ceil(
        config.context_sentences * (config.kept_share if config.has_decoder_head else 1)
    )
    documents = reader.documents(split, range(max(rows.start - lead, 0), rows.stop), rows.start)
    return list(document_nats(model, reader, documents))


def score(model: SentenceLMModel, split: Dataset, limit: int | None) -> JsonObject:
    """Score a split in bits per byte. A sentence's bytes are its UTF-8 bytes, and one for its end.

    Args:
        model: the language model.
        split: rows of `text`, `source`, `document` and `position`.
        limit: the most sentences to score, in passages spread over the split.

    Returns:
        `bits_per_byte`, overall and `by_source`, with the counts behind it.
    """
    split, reader = split.select_columns(_SCHEMA.names), Reader(model.config, model.encoder)
    bits, sizes = defaultdict[str, float](float), defaultdict[str, int](int)
    count, altered = min(limit or len(split), len(split)), 0
    with progress("Scoring", count, "sentences") as bar:
        for rows in passages(len(split), limit):
            own, costs = split[rows.start : rows.stop], sentence_nats(model, reader, split, rows)
            returned = reader.detokenize(reader.tokenize(own["text"]))
            for source, text, back, nats in zip(
                own["source"], own["text"], returned, costs, strict=True
            ):
                bits[source] += nats / math.log(2)
                sizes[source] += size_of(text)
                altered += text != back
            bar.update(len(rows))
    if altered:
        logger.warning(
            f"the tokenizer loses detail in {altered:,} of {count:,} sentences, so bits per byte "
            "are too low to compare with another tokenizer's"
        )
    largest = sorted(sizes, key=lambda source: -sizes[source])[:10]
    return {
        "bits_per_byte": sum(bits.values()) / sum(sizes.values()),
        "sentences": count,
        "bytes": sum(sizes.values()),
        "altered_sentences": altered,
        "by_source": {source: bits[source] / sizes[source] for source in sorted(largest)},
        "bytes_by_source": {source: sizes[source] for source in sorted(largest)},
    }


def format_scores(scores: JsonObject) -> str:
    named = {"Model": scores, "Control: untrained": scores.get("untrained")}
    sources = list(scores["by_source"]) if len(scores["by_source"]) > 1 else []
    rows = [["", "Bits per byte", *sources]]
    for name, own in named.items():
        if own:
            bits = [own["bits_per_byte"], *(own["by_source"][source] for source in sources)]
            rows.append([name, *(f"{value:.4f}" for value in bits)])
    return f"{scores['sentences']:,} sentences, {scores['bytes']:,} bytes\n{table(rows)}"
