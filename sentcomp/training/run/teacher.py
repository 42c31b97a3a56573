"""A sentence-transformers teacher, whose vectors are cached because it is the slow part."""

import functools
import hashlib
import json
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import datasets
import numpy as np
import torch
from datasets import Dataset
from transformers import BertModel, PreTrainedTokenizerFast

from ...codec.devices import has_fast_bfloat16
from ...data_prep.tokenization import load_tokenizer
from ...evaluation.peer import load_embedder
from ...runtime.batches import length_batches
from ...runtime.extras import require
from ...runtime.output import atomic_write
from ...runtime.terminal import progress

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_TEXTS_PER_FILE = 10_000
_TOKENS_PER_BATCH = 2048
# The teacher's cost goes by tokens and what it teaches by sentences, so short ones are the bargain.
_CHARACTERS = range(16, 128)


class Teacher:
    """A sentence-transformers model, named by its folder or Hub id and loaded only if needed."""

    def __init__(self, name: str) -> None:
        self.name, self.cache = name, Path(datasets.config.HF_DATASETS_CACHE, "sentcomp")
        require("sentence_transformers", "teacher")

    @functools.cached_property
    def model(self) -> "SentenceTransformer":
        model = load_embedder(self.name)
        return model.bfloat16() if has_fast_bfloat16(model.device.type) else model

    def tokenizer(self) -> PreTrainedTokenizerFast:
        """A copy of its own, which treats a special token's name in a text as text."""
        return load_tokenizer(self.model[0].auto_model.name_or_path)

    def bert(self) -> BertModel:
        """Its transformer, in float32 on the CPU."""
        location = self.model[0].auto_model.name_or_path
        return BertModel.from_pretrained(location, dtype=torch.float32)

    def vectors(self, texts: list[str]) -> np.ndarray:
        """The teacher's vector for each text, from the cache if it was asked before.

        The cache has a file for each run of 10,000 texts, so a longer list that starts with the
        same texts reuses it, and a run that is cut off keeps the files that it finished.

        Returns:
            A float16 row of unit length for each text.

        Raises:
            FileNotFoundError: the teacher is needed, and cannot be loaded.
        """
        parts = []
        with progress("Asking the teacher", len(texts), "sentences") as bar:
            for start in range(0, len(texts), _TEXTS_PER_FILE):
                part = texts[start : start + _TEXTS_PER_FILE]
                parts.append(np.load(self._cached(part)))
                bar.update(len(part))
        return np.concatenate(parts)

    def _cached(self, texts: list[str]) -> Path:
        local = Path(self.name)
        versions = sorted(x.stat().st_mtime for x in local.rglob("*")) if local.is_dir() else []
        key = hashlib.sha256(json.dumps([self.name, versions, texts]).encode()).hexdigest()[:32]
        path = self.cache / f"teacher-{key}.npy"
        if not path.exists():
            vectors = self._ask(texts)
            with atomic_write(path, overwrite=True) as draft, draft.open("wb") as file:
                np.save(file, vectors.astype(np.float16))
        return path

    def _ask(self, texts: list[str]) -> np.ndarray:
        """Batched by tokens, for the library goes by characters and needs more padding."""
        sentences = self.model.tokenizer(texts, truncation=True)["input_ids"]
        batches = list(length_batches(np.array(list(map(len, sentences))), _TOKENS_PER_BATCH))
        settings = {"normalize_embeddings": True, "show_progress_bar": False}
        parts = [
            self.model.encode([texts[x] for x in batch], batch_size=len(batch), **settings)
            for batch in batches
        ]
        return np.concatenate(parts)[np.concatenate(batches).argsort()]


def distillation_texts(train: Dataset, count: int) -> list[str]:
    """Up to `count` short sentences in hash order, so that asking for more reuses the cache."""
    column = train.select_columns("text")
    texts: list[str] = []
    for batch in column.iter(max(count, _TEXTS_PER_FILE)):
        candidates = {*texts, *(text for text in batch["text"] if len(text) in _CHARACTERS)}
        texts = sorted(candidates, key=lambda text: (zlib.crc32(text.encode()), text))[:count]
    if not texts:
        raise ValueError(
            f"the teacher needs sentences of {_CHARACTERS[0]} to {_CHARACTERS[-1]} characters, and "
            "the training split has none; add some, or pass --teacher null"
        )
    return texts
