"""The tables about sentcomp-base and its index, in the README and docs/results.md."""

import numpy as np

from sentcomp.evaluation.guesses import guess_rows
from sentcomp.evaluation.record_sizes import size_rows
from sentcomp.evaluation.retrieval import mean_ndcg, retrieval_rows
from sentcomp.evaluation.speed.index import index_bench_rows
from sentcomp.evaluation.speed.models import bench_rows
from sentcomp.evaluation.speed.peak import peak_rows
from sentcomp.runtime.output import JsonObject

from .results import Rows, load

_TEACHER_BYTES = 384 * 4
_OTHER_TEXT = {"sms": "Text messages", "reviews": "Review sentences", "posts": "Posts and emails"}


def _wikipedia_and_books() -> JsonObject:
    """The run's test scores, for those two sources together."""
    test = load("base")["test"]
    parts = [test["by_source"][source] for source in ("wikipedia", "books")]
    counts = [part["sentences"] for part in parts]
    sizes = {
        key: np.average([part["bytes"][key] for part in parts], weights=counts)
        for key in test["bytes"]
    }
    return test | {"sentences": sum(counts), "bytes": sizes}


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


def base_sizes() -> Rows:
    scores = _wikipedia_and_books()
    header, *rows = size_rows(scores)
    return [[f"{scores['sentences']:,} sentences of Wikipedia and books", *header[1:]], *rows]


def base_other_text() -> Rows:
    columns = {
        "utf8": "UTF-8",
        "record": "Record",
        "text_alone": "Text alone",
        "zstd_dictionary": "zstd",
        "brotli": "brotli",
        "ppmd": "PPMd",
        "unigram": "Unigram",
    }
    rows = [["Mean bytes", "Texts", *columns.values()]]
    for name, title in _OTHER_TEXT.items():
        scores = load(f"base-{name}")
        sizes = [f"{scores['bytes'][key]:.1f}" for key in columns]
        rows.append([title, f"{scores['sentences']:,}", *sizes])
    return rows


def base_coders() -> Rows:
    sizes = load("base-coders")["bytes"]
    return [
        ["The text given the signs", "Mean bytes"],
        *([k, f"{x:.1f}"] for k, x in sizes.items()),
    ]


def base_similarity() -> Rows:
    scores = load("base")["similarity"]
    named = {
        "`sentcomp-base`": scores["spearman"],
        "Control: its encoder as it started, from the teacher's weights": scores["untrained"],
        "The teacher": load("base-search")["teacher_spearman"],
    }
    rows = [[name, f"{100 * value:.1f}"] for name, value in named.items()]
    return [["STS Benchmark, test pairs", "Spearman"], *rows]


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


def base_guesses() -> Rows:
    return guess_rows(load("base-guesses")["guesses"])


def base_bench() -> Rows:
    return bench_rows(load("base-bench"))


def base_peak() -> Rows:
    return peak_rows(load("base-bench"))


def base_damage() -> Rows:
    run = load("base-damage")
    rows = [[f"{run['records']:,} records", "A wrong text", "An error", "The right text"]]
    for kind, counts in run["outcomes"].items():
        shares = (counts.get(key, 0) / run["records"] for key in ("wrong", "error", "right"))
        rows.append([kind, *(f"{share:.1%}" for share in shares)])
    return rows


def base_finetune() -> Rows:
    run = load("base-finetune")
    sizes, minutes = run["test"]["bytes"], run["training"]["seconds"] / 60
    pairs = {"Record": ("start_record", "record"), "Text alone": ("start_alone", "text_alone")}
    rows = [["Mean bytes", "Before", f"After {minutes:.0f} minutes", "Saved"]]
    for name, keys in pairs.items():
        before, after = (sizes[key] for key in keys)
        rows.append([name, f"{before:.1f}", f"{after:.1f}", f"{1 - after / before:.0%}"])
    return rows


def index_sizes() -> Rows:
    rows = [["Text", "KB", "Index", "xz", "A word that occurs once comes first"]]
    for title, own in load("index-sizes")["texts"].items():
        shares = [f"{own[key]:.1%}" for key in ("index", "xz", "rare_words")]
        rows.append([title, f"{own['bytes'] / 1000:,.0f}", *shares])
    return rows


def index_bench() -> Rows:
    return index_bench_rows(load("index-bench"))


TABLES = (
    *(headline, base_sizes, base_other_text, base_coders, base_similarity, base_retrieval),
    *(base_joined, search_trial, base_damage, base_peak),
    *(base_guesses, base_bench, base_finetune, index_sizes, index_bench),
)
