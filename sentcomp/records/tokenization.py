"""Text to token ids. A special token's name in a text stays text."""

import functools
import os
from collections.abc import Sequence

from tokenizers import Tokenizer

# A forked child has none of the library's threads, and would wait for them for ever.
if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=lambda: os.environ.update(TOKENIZERS_PARALLELISM="false"))


@functools.lru_cache(2)  # the reranker shares sentcomp-base's
def load_tokenizer(content: bytes) -> Tokenizer:
    """From a `tokenizer.json`. It neither pads nor truncates."""
    backend = Tokenizer.from_buffer(content)
    backend.no_padding()
    backend.no_truncation()
    return backend


def tokenize(backend: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    """Each text's token ids, with a special token at each end."""
    backend.encode_special_tokens = True  # pickling forgets it, so it is set here
    return [encoding.ids for encoding in backend.encode_batch_fast(list(texts))]
