"""The tables about an index, in the README and docs/results.md."""

import numpy as np

from sentcomp.evaluation.retrieval import mean_ndcg, retrieval_rows

from .results import Rows, load

_TEACHER_BYTES = 384 * 4


def headline() -> Rows:
    """Whole ways to keep and search the same documents, on the sets that nothing was tuned on."""
    sets = load("base-search-unseen")["retrieval"]
    ndcg, text_bytes = mean_ndcg(sets), [own["text_bytes"] for own in sets.values()]

    def share(key: str) -> float:
        return np.average([own[key] for own in sets.values()], weights=text_bytes)

    vector_bytes = _TEACHER_BYTES * sum(own["documents"] for own in sets.values())
    with_vectors = 1 + vector_bytes / sum(text_bytes)
    rows = [
        ("**A sentcomp index**", f"{share('index_size'):.0%}", "index"),
        (
            "**Bare records**, ranked by their first 32 bytes",
            f"{share('records_size'):.0%}",
            "signs",
        ),
        ("The text, with BM25", "over 100%", "bm25"),
        ("The text, with MiniLM's vectors", f"{with_vectors:.0%}", "teacher"),
        (
            "The text, with MiniLM's vectors and BM25",
            f"over {with_vectors:.0%}",
            "teacher_and_bm25",
        ),
    ]
    header = ["Documents are kept as", "Size, against the text", "Search (nDCG@10)"]
    return [header, *([name, size, f"{100 * ndcg[method]:.1f}"] for name, size, method in rows)]


def base_retrieval() -> Rows:
    return retrieval_rows(load("base-search-unseen")["retrieval"])


def base_joined() -> Rows:
    return retrieval_rows(load("base-search-unseen")["retrieval"], "ndcg_joined")


def search_trial() -> Rows:
    methods = {"index": "Index", "teacher": "Teacher", "ripgrep": "ripgrep"}
    rows = [["A right file is first; is in the first five", "Files", *methods.values()]]
    for name, own in load("search-trial")["folders"].items():
        counts = ["{first}; {top}".format(**own["right"][method]) for method in methods]
        rows.append([f"`{name}`, of {own['questions']} questions", str(own["files"]), *counts])
    return rows


def index_sizes() -> Rows:
    rows = [["Text", "KB", "Index", "xz", "A word that occurs once comes first"]]
    for title, own in load("index-sizes")["texts"].items():
        shares = [f"{own[key]:.1%}" for key in ("index", "xz", "rare_words")]
        rows.append([title, f"{own['bytes'] / 1000:,.0f}", *shares])
    return rows


TABLES = (headline, base_retrieval, base_joined, search_trial, index_sizes)
