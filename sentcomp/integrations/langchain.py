"""`SentCompVectorStore`: an `Index` as a LangChain vector store."""

import os
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from ..index import Hit, Id, Index, Model
from ..runtime.bundled import RECORD_MODEL
from ..runtime.extras import from_extra
from .ids import stored_id

with from_extra("langchain"):
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance

__all__ = ["SentCompVectorStore"]


class SentCompVectorStore(VectorStore):
    """Documents in one index file. It needs no `Embeddings`, since a record is its own vector.

    Threads may share it, so every method's `async` twin works too.

    >>> store = SentCompVectorStore("notes.index")
    >>> _ = store.add_texts(["The disk was full.", "Knead the dough."])
    >>> store.as_retriever().invoke("baking bread")[0].page_content
    'Knead the dough.'

    Attributes:
        index: the `Index` that it uses.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        model: Model = RECORD_MODEL,
        read_only: bool = False,
        passages: bool = False,
    ) -> None:
        """Open an index, or make one if the file is missing. It raises as `Index` does.

        Args:
            path: the file, or ":memory:" for a store that is never saved. It must be given.
            model: a model that writes records, as for `Index`.
            read_only: never make or change a file.
            passages: have searches give the best passages, and not whole documents. Use this for
                long documents that no splitter has cut, such as the files of `sentcomp index`.
        """
        if path is None:
            raise TypeError('give the store a path, or path=":memory:" if it need not be saved')
        self.index = Index(path, model, read_only=read_only)
        self._passages = passages
        self._deleting = threading.Lock()

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings | None = None,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **options: Any,
    ) -> Self:
        """A store with these texts added. `options` are the constructor's, such as `path`.

        `embedding` is there because LangChain passes it. It is not used, and a warning says so.
        """
        if embedding is not None:
            message = "SentCompVectorStore embeds with its own model, so `embedding` is not used"
            warnings.warn(message, stacklevel=2)
        store = cls(**options)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @classmethod
    def from_documents(
        cls, documents: list[Document], embedding: Embeddings | None = None, **options: Any
    ) -> Self:
        """As `from_texts`, with each document's id and metadata."""
        return super().from_documents(documents, embedding, **options)

    @classmethod
    async def afrom_texts(
        cls, texts: list[str], embedding: Embeddings | None = None, *others: Any, **options: Any
    ) -> Self:
        return await super().afrom_texts(texts, embedding, *others, **options)

    @classmethod
    async def afrom_documents(
        cls, documents: list[Document], embedding: Embeddings | None = None, **options: Any
    ) -> Self:
        return await super().afrom_documents(documents, embedding, **options)

    def close(self) -> None:
        """Release the file. Every change is already saved."""
        self.index.close()

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: Sequence[Mapping[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        batch_size: int | None = None,
    ) -> list[str]:
        """Store texts of any length. It raises as `Index.add` does.

        Args:
            texts: each becomes one document.
            metadatas: a dict of JSON values for each.
            ids: one that is in use replaces its document. A text with none gets a random UUID.
            batch_size: passed by LangChain's `index`, and not used: an index batches by itself.

        Returns:
            The ids, in order.
        """
        if isinstance(texts, str) or isinstance(ids, str):
            raise TypeError("texts and ids are lists of strings; put a single one in a list")
        texts = list(texts)
        given = ids or [None] * len(texts)
        keys = [str(uuid.uuid4()) if x in (None, "") else stored_id(self.index, x) for x in given]
        return list(map(str, self.index.add(texts, keys, metadatas or None)))

    def delete(self, ids: Sequence[str] | None = None) -> bool:
        """Erase these documents, passing over any that are absent.

        Raises:
            ValueError: `ids` is `None`, which is too easy a way to lose everything.
        """
        if ids is None:
            raise ValueError("name the ids to delete; for all of them, pass list(store.index)")
        with self._deleting:  # or another thread could remove one between the test and the removal
            if present := [key for key in self._stored_ids(ids) if key in self.index]:
                self.index.remove(present)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The whole documents that have these ids, in order, less any that are absent."""
        return [found for key in self._stored_ids(ids) if (found := self._whole(key))]

    def similarity_search(self, query: str, k: int = 4, **options: Any) -> list[Document]:
        """The documents of `similarity_search_with_score`, which takes the same arguments."""
        return [document for document, _ in self.similarity_search_with_score(query, k, **options)]

    def similarity_search_with_score(
        self,
        query: str,
        k: int = 4,
        filter: Mapping[str, Any] | None = None,
        *,
        score_threshold: float | None = None,
        **options: Any,
    ) -> list[tuple[Document, float]]:
        """Search by meaning and by words. It raises as `Index.search` does.

        Args:
            query: any text. A blank one is near nothing, and gives the first documents.
            k: the most results to give.
            filter: search only the documents whose metadata passes this. It takes Chroma's
                operators, as in `{"team": "app", "week": {"$gte": 3}}`.
            score_threshold: leave out the results that score less.
            options: those of `Index.search`, such as `ids`, `exact` and, for passages, `context`.

        Returns:
            Documents and their scores, best first. A score is about a cosine, plus a bonus for
            the query's own words, so higher is better.
        """
        given: dict[str, Any] = {"where": filter, "min_score": score_threshold}
        named = {name: value for name, value in given.items() if value is not None}
        if options.get("ids") is not None:
            options["ids"] = self._stored_ids(options["ids"])
        options.setdefault("per_document", None if self._passages else 1)
        options.pop("verbose", None)  # a retriever hands its own argument on
        is_blank = isinstance(query, str) and not query.strip()
        if is_blank:
            query, options = r"\S", options | {"regex": True, "exact": False, "per_document": 1}
        hits = self.index.search(query, k, **named, **options) if k != 0 else []
        if is_blank:
            hits = [hit._replace(score=0.0) for hit in hits if (score_threshold or 0) <= 0]
        fresh = options.get("fresh", True)
        found = (_passage(hit) if self._passages else self._whole(hit.id, fresh) for hit in hits)
        return [(own, hit.score) for own, hit in zip(found, hits, strict=True) if own]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        """Of the best `fetch_k` results, `k` that are near the query and far from each other.

        `lambda_mult` runs from 0, for the most variety, to 1. `options` are those of
        `similarity_search_with_score`.
        """
        found = self.similarity_search(query, max(k, fetch_k), **options)
        vectors = self.index.codec.embed([query, *(each.page_content for each in found)])
        chosen = maximal_marginal_relevance(vectors[0], list(vectors[1:]), lambda_mult, k)
        return [found[place] for place in chosen]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda score: min(max(score, 0.0), 1.0)

    def _stored_ids(self, ids: Iterable[Id]) -> list[Id]:
        listed = [ids] if isinstance(ids, str) else ids
        return list(dict.fromkeys(stored_id(self.index, key) for key in listed))

    def _whole(self, key: Id, fresh: bool = True) -> Document | None:
        """`None` if it is absent, as a hit's document is once another thread has deleted it."""
        try:
            whole = self.index.read(key, fresh=fresh)
        except KeyError:
            return None
        return Document(whole.text, id=str(key), metadata=whole.metadata)


def _passage(hit: Hit) -> Document:
    """Its place goes under the keys that LangChain's loaders and splitters use."""
    place = {"source": str(hit.id), "line": hit.line, "start_index": hit.start - len(hit.before)}
    if hit.path:
        place["path"] = str(hit.path)
    if hit.page:
        place["page"] = hit.page
    return Document(
        hit.before + hit.text + hit.after, id=str(hit.id), metadata=place | hit.metadata
    )
