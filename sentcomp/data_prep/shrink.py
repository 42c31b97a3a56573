"""A prepared dataset in miniature: its short sentences, under a small tokenizer of their own."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from ..runtime.hardware import core_count
from ..runtime.output import atomic_write
from ..runtime.terminal import progress
from .dataset import TOKENIZER_FOLDER, PreparedDataset, SplitWriter, sample_texts, write_description
from .mapping import with_tokens
from .options import SPLITS
from .tokenization import fingerprint, plain_backend, train_byte_level_bpe

_SENTENCES_FOR_BPE = 50_000
_SENTENCES_PER_SHARD = 200_000


def _short_sentences(table: pa.Table, backend: Tokenizer, max_tokens: int) -> pa.Table:
    """The rows that have at most `max_tokens` under this tokenizer, with its ids."""
    # Every word takes a token, so most sentences need no tokenising to rule out.
    spaces = pc.count_substring(table["text"], " ")
    table = table.filter(pc.less(spaces, max_tokens))
    if not len(table):
        return table
    table = with_tokens(table, backend, core_count())
    return table.filter(pc.less_equal(table["length"], max_tokens + 2))


def shrink(dataset: PreparedDataset, out: Path, vocab_size: int, max_tokens: int) -> None:
    """Write to `out` the sentences of at most `max_tokens`, not counting special tokens.

    The tokenizer is a new one of `vocab_size` tokens, trained on the training split.

    Raises:
        ValueError: a split has no sentence that short.
    """
    texts, _ = sample_texts(dataset.split("train"), _SENTENCES_FOR_BPE)
    tokenizer = train_byte_level_bpe(texts, vocab_size)
    backend = plain_backend(tokenizer)
    splits = {}
    total = sum(split["sentences"] for split in dataset.manifest["splits"].values())
    with atomic_write(out) as draft, progress("Shrinking", total, "sentences") as bar:
        draft.mkdir()
        for name in SPLITS:
            with SplitWriter(draft / name) as writer:
                for table in dataset.split(name).with_format("arrow").iter(_SENTENCES_PER_SHARD):
                    bar.update(len(table))
                    writer.write(_short_sentences(table, backend, max_tokens))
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
        write_description(draft, dataset.manifest | changes)
