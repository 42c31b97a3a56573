"""What ours is compared with: the embedding model that it was distilled from, and BM25."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import Stemmer

from ..runtime.batches import in_batches
from ..runtime.extras import require
from ..runtime.terminal import first_line, progress

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

Embed = Callable[[list[str]], np.ndarray]  # gives a float32 row of unit length for each text

_TEXTS_PER_UPDATE = 1024


def load_embedder(name: str) -> "SentenceTransformer":
    """A sentence-transformers model, from a folder or a Hub id.

    Raises:
        ModuleNotFoundError: that library is not installed.
        FileNotFoundError: there is no such model.
    """
    library = require("sentence_transformers", "teacher")
    try:
        return library.SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise FileNotFoundError(
            f"{name}: no teacher in such a folder or Hub repository ({first_line(error)})"
        ) from error


def peer_embedding(name: str) -> Embed:
    """That model's counterpart of `SentComp.embed`. It raises what `load_embedder` does."""
    model = load_embedder(name)

    def embed(texts: list[str]) -> np.ndarray:
        parts = []
        with progress("Asking the teacher", len(texts), "texts", leave=False) as bar:
            for batch in in_batches(texts, _TEXTS_PER_UPDATE):
                parts.append(
                    model.encode(batch, normalize_embeddings=True, show_progress_bar=False)
                )
                bar.update(len(batch))
        return np.concatenate(parts)

    return embed


def bm25_scores(documents: list[str], queries: list[str]) -> list[np.ndarray]:
    """Each query's score for every document, by `bm25s` with English stems and stop words.

    Raises:
        ModuleNotFoundError: that library is not installed.
    """
    bm25s = require("bm25s", "compare")
    options = {"stemmer": Stemmer.Stemmer("english"), "return_ids": False, "show_progress": False}
    model = bm25s.BM25()
    model.index(bm25s.tokenize(documents, **options), show_progress=False)
    return [
        model.get_scores(words) if words else np.zeros(len(documents))
        for words in bm25s.tokenize(queries, **options)
    ]
