"""A prepared dataset in miniature: its short sentences, under a small tokenizer of their own."""

from pathlib import Path

import pyarrow.compute as pc

from ..runtime.hardware import core_count
from ..runtime.output import atomic_write, write_json
from ..runtime.terminal import progress
from .dataset import (
    MANIFEST,
    TOKENIZER_FOLDER,
    PreparedDataset,
    SplitWriter,
    sample_texts,
    split_header,
)
from .mapping import token_columns
from .options import SPLITS
from .tokenization import fingerprint, plain_backend, train_byte_level_bpe

_SENTENCES_FOR_BPE = 50_000
_SENTENCES_PER_SHARD = 200_000


def shrink(dataset: PreparedDataset, out: Path, vocab_size: int, max_tokens: int) -> None:
    """Keep each split's sentences of at most `max_tokens`, special tokens apart."""
    texts, _ = sample_texts(dataset.split("train"), _SENTENCES_FOR_BPE)
    tokenizer = train_byte_level_bpe(texts, vocab_size)
    backend, splits = plain_backend(tokenizer), {}
    total = sum(split["sentences"] for split in dataset.manifest["splits"].values())
    with atomic_write(out) as draft, progress("Shrinking", total, "sentences") as bar:
        draft.mkdir()
        for name in SPLITS:
            with SplitWriter(draft / name) as writer:
                for table in dataset.split(name).with_format("arrow").iter(_SENTENCES_PER_SHARD):
                    bar.update(len(table))
                    # Every word takes a token, so most sentences need no tokenising to rule out.
                    table = table.filter(
                        pc.less(pc.count_substring(table["text"], " "), max_tokens)
                    )
                    if len(table):
                        tokens = token_columns(table, backend, core_count())
                        for column in tokens.column_names:
                            index = table.column_names.index(column)
                            table = table.set_column(index, column, tokens[column])
                        writer.write(table.filter(pc.less_equal(table["length"], max_tokens + 2)))
            splits[name] = writer.summary()
            if not splits[name]["sentences"]:
                raise ValueError(
                    f"the {name} split has no sentence of at most {max_tokens} tokens; raise "
                    "max_tokens, or add text"
                )
        counts = dataset.manifest["counts"]
        left_out = total - sum(split["sentences"] for split in splits.values())
        changes = {
            "tokenizer": {"name": "", "fingerprint": fingerprint(tokenizer)},
            "counts": counts | {"over_cap": counts["over_cap"] + left_out},
            "splits": splits,
        }
        tokenizer.save_pretrained(draft / TOKENIZER_FOLDER)
        (draft / "README.md").write_text(split_header(), "utf-8")
        write_json(draft / MANIFEST, dataset.manifest | changes)
