"""A sentence-transformers teacher, whose vectors are cached because it is the slow part."""

import functools
import hashlib
import json
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import datasets
import numpy as np
from datasets import Dataset

from ..runtime.extras import require
from ..runtime.hardware import has_fast_bfloat16
from ..runtime.output import atomic_write
from ..runtime.terminal import first_line, progress

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_TEXTS_PER_FILE = 10_000
# The teacher's cost goes by tokens and what it teaches by sentences, so short ones are the bargain.
_CHARACTERS = range(16, 128)


class Teacher:
    """A sentence-transformers model, named by its folder or Hub id and loaded only if needed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._library = require("sentence_transformers", "teacher")

    @functools.cached_property
    def model(self) -> "SentenceTransformer":
        try:
            model = self._library.SentenceTransformer(self.name)
        except (OSError, ValueError) as error:
            raise FileNotFoundError(
                f"{self.name}: no teacher in such a folder or Hub repository ({first_line(error)})"
            ) from error
        return model.bfloat16() if has_fast_bfloat16(model.device.type) else model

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
        path = Path(datasets.config.HF_DATASETS_CACHE, "sentcomp", f"teacher-{key}.npy")
        if not path.exists():
            vectors = self.model.encode(
                texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False
            )
            with atomic_write(path, overwrite=True) as draft, draft.open("wb") as file:
                np.save(file, vectors.astype(np.float16))
        return path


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
