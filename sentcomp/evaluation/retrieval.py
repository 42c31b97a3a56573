"""nDCG@10 on a retrieval set, beside another embedding model and BM25."""

import statistics
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..codec import SentComp
from ..index import Index
from ..runtime.output import JsonObject
from ..runtime.terminal import logger, table
from .beir import RetrievalSet
from .peer import Embed, bm25_scores

_DEPTH = 10
_KEYWORD_WEIGHT = 0.45  # of the best BM25 score, in the hybrid peer: what words get in an index
_DISCOUNTS = 1 / np.log2(np.arange(_DEPTH) + 2)
_TEXTS_PER_NOTE, _SHORT_TEXT = 8, 400  # a set's median length, in characters
_METHODS = {
    "embed": "embed",
    "signs": "Signs",
    "hamming": "Both as signs",
    "index": "Index",
    "index_fastest": "Index, fastest",
    "teacher": "Teacher",
    "bm25": "BM25",
    "teacher_and_bm25": "Teacher and BM25",
}


def ndcg(ranking: Iterable[int], gains: dict[int, float]) -> float:
    """One query's nDCG@10, with linear gains as in trec_eval. `ranking` starts with the best."""
    found = sum(gains.get(x, 0) * weight for x, weight in zip(ranking, _DISCOUNTS, strict=False))
    best = sorted(gains.values(), reverse=True)[:_DEPTH]
    return float(found / np.dot(best, _DISCOUNTS[: len(best)]))


def _ndcg_by_scores(scores: Iterable[np.ndarray], data: RetrievalSet) -> float:
    rankings = (np.argsort(-own, kind="stable")[:_DEPTH].tolist() for own in scores)
    return round(float(np.mean(list(map(ndcg, rankings, data.gains)))), 4)


def _products(queries: np.ndarray, documents: np.ndarray) -> Iterator[np.ndarray]:
    return (documents @ query for query in queries)


def _hybrid(cosines: np.ndarray, keywords: np.ndarray) -> np.ndarray:
    return cosines + _KEYWORD_WEIGHT * keywords / (keywords.max() or 1)


def _embed_those_that_fit(codec: SentComp, texts: list[str]) -> tuple[np.ndarray, int]:
    """A text over the model's limit gets zeros, and is counted."""
    if codec.model.config.writes_records:
        return codec.embed(texts), 0
    fits = np.array([len(ids) <= codec.tokens.limit for ids in codec.tokens.tokenize(texts)])
    embedded = codec.embed([text for text, fitting in zip(texts, fits, strict=True) if fitting])
    vectors = np.zeros((len(texts), embedded.shape[1]), np.float32)
    vectors[fits] = embedded
    return vectors, int(np.sum(~fits))


def _score_index(codec: SentComp, data: RetrievalSet) -> tuple[dict[str, float], int]:
    """The scores of a real index, with and without its second step, and its size on disk."""
    with tempfile.TemporaryDirectory() as folder, Index(Path(folder, "index"), codec) as index:
        index.add(data.documents)
        scores = {}
        for name, candidates in {"index": None, "index_fastest": 0}.items():
            found = index.search(data.queries, _DEPTH, candidates)
            rankings = [[hit.id for hit in hits] for hits in found]
            scores[name] = round(float(np.mean(list(map(ndcg, rankings, data.gains)))), 4)
        return scores, index.path.stat().st_size


def _score_peers(data: RetrievalSet, teacher: Embed | None) -> dict[str, float]:
    methods: dict[str, list[np.ndarray]] = {}
    try:
        methods["bm25"] = bm25_scores(data.documents, data.queries)
    except ModuleNotFoundError as error:
        logger.warning(f"BM25 is left out: {error}")
    if teacher:
        methods["teacher"] = list(_products(teacher(data.queries), teacher(data.documents)))
    if len(methods) == 2:
        methods["teacher_and_bm25"] = list(map(_hybrid, methods["teacher"], methods["bm25"]))
    return {name: _ndcg_by_scores(scores, data) for name, scores in methods.items()}


def score_retrieval(
    codec: SentComp, data: RetrievalSet, teacher: Embed | None, with_index: bool = False
) -> JsonObject:
    """Rank every document for every query.

    Returns:
        The counts, and the `ndcg` of each method: `embed`, the query's floats against the
        documents' `signs`, signs against signs (`hamming`), `bm25`, `teacher` and
        `teacher_and_bm25`. `with_index` adds `index` and `index_fastest`, the documents'
        `text_bytes`, and as shares of those the `index_size` and the bare `records_size`.
        For a set of short texts it also adds `ndcg_joined`, where they are joined eight at a
        time, as unrelated thoughts are in a note and functions in a file.
    """
    queries, long_queries = _embed_those_that_fit(codec, data.queries)
    documents, long_documents = _embed_those_that_fit(codec, data.documents)
    methods = {
        "embed": _products(queries, documents),
        "signs": _products(queries, np.sign(documents)),
        "hamming": _products(np.sign(queries), np.sign(documents)),
    }
    results: JsonObject = {
        "queries": len(data.queries),
        "documents": len(data.documents),
        "over_limit": long_queries + long_documents,
        "ndcg": {name: _ndcg_by_scores(own, data) for name, own in methods.items()},
    }
    results["ndcg"] |= _score_peers(data, teacher)
    if not with_index:
        return results

    scores, index_bytes = _score_index(codec, data)
    results["ndcg"] |= scores
    results["text_bytes"] = size = sum(len(text.encode()) for text in data.documents)
    results["index_size"] = round(index_bytes / size, 4)
    results["records_size"] = round(sum(map(len, codec.to_bytes(data.documents))) / size, 4)
    is_short = statistics.median(map(len, data.documents)) <= _SHORT_TEXT
    if is_short and len(data.documents) > _TEXTS_PER_NOTE * _DEPTH:
        notes = data.joined(_TEXTS_PER_NOTE)
        results["ndcg_joined"] = _score_index(codec, notes)[0] | _score_peers(notes, teacher)
    return results


def mean_ndcg(sets: JsonObject, key: str = "ndcg") -> dict[str, float]:
    """Each method's mean over the sets that have these scores."""
    scores = [own[key] for own in sets.values() if key in own]
    return {method: statistics.mean(own[method] for own in scores) for method in scores[0]}


def retrieval_rows(sets: JsonObject, key: str = "ndcg") -> list[list[str]]:
    """The results of `score_retrieval`, by each set's name."""
    scores, means = {x: own[key] for x, own in sets.items() if key in own}, mean_ndcg(sets, key)
    methods = [method for method in _METHODS if method in means]
    if len(scores) > 1:
        scores["Mean"] = means
    rows = [[name, *(f"{100 * own[x]:.1f}" for x in methods)] for name, own in scores.items()]
    title = "nDCG@10" if key == "ndcg" else "Joined eight at a time"
    return [[title, *(_METHODS[method] for method in methods)], *rows]


def format_retrieval(sets: JsonObject) -> str:
    parts = [table(retrieval_rows(sets))]
    if any("ndcg_joined" in own for own in sets.values()):
        parts.append(table(retrieval_rows(sets, "ndcg_joined")))
    shares = [f"{x} {own['index_size']:.0%}" for x, own in sets.items() if "index_size" in own]
    if shares:
        parts.append(f"The index's size against the documents' UTF-8: {', '.join(shares)}.")
    if over_limit := sum(own["over_limit"] for own in sets.values()):
        parts.append(f"{over_limit:,} text(s) over the token limit got no vector.")
    return "\n\n".join(parts)
