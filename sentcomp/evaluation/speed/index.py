"""`sentcomp bench --passages`: an index's speed, memory and size, beside the teacher and FAISS."""

import functools
import itertools
import json
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from ...codec import SentComp
from ...codec.devices import describe_hardware
from ...index import Index
from ...runtime.batches import in_batches
from ...runtime.extras import require
from ...runtime.output import JsonObject
from ...runtime.terminal import progress, table
from ..peer import peer_embedding
from ..sample_text import LONG_SENTENCE, QUERIES
from .filling import SHELVES, fill, made_up_metadata

_QUERIES = 21
_QUERY_WORDS = 8
_SHELL_QUERIES = 5
_PAGE_BYTES = 1024
# Of each thousand documents, the first passes 46 and the second all the others.
_FILTERS = {"narrow": {"shelf": {"$lt": 46}}, "wide": {"shelf": {"$gte": 46}}}


class _Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of the whole process, sampled every few milliseconds


def _cost(work: Callable[[], object]) -> _Cost:
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher, started = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return _Cost(time.perf_counter() - started, max(sizes))


def _pages(path: Path) -> list[int]:
    with path.open("rb") as file:
        return [hash(page) for page in iter(lambda: file.read(_PAGE_BYTES), b"")]


def _adding_one(index: Index) -> JsonObject:
    before = _pages(index.path)
    index.add(LONG_SENTENCE)
    changed = sum(a != b for a, b in itertools.zip_longest(before, _pages(index.path)))
    return {"changed": changed * _PAGE_BYTES, "bytes": index.path.stat().st_size}


def _median_seconds(
    searches: Mapping[str, Callable[[str], object]], queries: list[str]
) -> dict[str, float]:
    """They take turns, a query at a time."""
    seconds: dict[str, list[float]] = {name: [] for name in searches}
    for query in progress("Searching", len(queries), "queries", iterable=queries, leave=False):
        for name, search in searches.items():
            started = time.perf_counter()
            search(query)
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in seconds.items()}


def _query_megabytes(path: Path, model: Path, queries: list[str]) -> float:
    """For a new process, which has no freed memory to reuse."""
    codec = SentComp.from_pretrained(model)
    codec.embed(QUERIES)
    loaded = psutil.Process().memory_info().rss
    with Index(path, codec) as index:
        peak = _cost(lambda: [index.search(query) for query in queries[:5]]).peak_bytes
    return (peak - loaded) / 1e6


def _shell_seconds(index: Index, model: Path, queries: list[str]) -> dict[str, float]:
    """For `sentcomp search` in a new process: on this index, with a filter, and on an empty one."""

    def command(path: Path, *flags: str) -> Callable[[str], object]:
        words = [sys.executable, "-m", "sentcomp", "search", "--model", str(model), *flags]
        words += ["--", str(path)]
        return lambda query: subprocess.run([*words, query], check=True, capture_output=True)

    with Index(index.path.with_name("empty"), index.codec) as empty:
        searches = {"full": command(index.path), "empty": command(empty.path)}
    searches["narrow"] = command(index.path, "--where", json.dumps(_FILTERS["narrow"]))
    return _median_seconds(searches, queries[:_SHELL_QUERIES])


def _filter_seconds(index: Index, queries: list[str]) -> dict[str, float]:
    """With no filter and with each of `_FILTERS`, once the metadata has been read."""
    index.search(queries[0], where=_FILTERS["narrow"])
    filters = {"none": None, **_FILTERS}
    searches = {name: functools.partial(index.search, where=x) for name, x in filters.items()}
    return _median_seconds(searches, queries)


def _small_filter_seconds(
    codec: SentComp, texts: list[str], folder: Path, queries: list[str]
) -> dict[str, float]:
    """For a document on each shelf. Each is two of the sentences."""
    draw = random.Random(0)
    documents = [" ".join(draw.choices(texts, k=2)) for _ in range(SHELVES)]
    with Index(folder / "small", codec) as index:
        index.add(documents, metadata=map(made_up_metadata, range(SHELVES)))
        return _filter_seconds(index, queries)


def _peer_search(teacher: str, texts: list[str], count: int) -> Callable[[str], object]:
    faiss, embed = require("faiss", "compare"), peer_embedding(teacher)
    vectors = embed(texts[:100])  # a flat index takes the same time, whatever it holds
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(np.resize(vectors, (count, vectors.shape[1])))
    return lambda query: flat.search(embed([query]), 10)


def _paragraphs(texts: list[str]) -> list[str]:
    return [" ".join(batch) for batch in in_batches(texts, 5)]


def _building(codec: SentComp, texts: list[str], folder: Path) -> JsonObject:
    document, size = " ".join(texts), sum(len(text.encode()) + 1 for text in texts)
    with Index(folder / "joined", codec) as joined, Index(folder / "apart", codec) as apart:
        apart.add(texts)
        once = _cost(lambda: joined.add(document))
        sizes = {x.path.name: x.path.stat().st_size / size for x in (joined, apart)}
    # Each has its own order, because an index codes equal passages only once.
    documents = [" ".join(random.Random(seed).sample(texts, len(texts))) for seed in range(10)]
    with Index(folder / "tenfold", codec) as tenfold:
        more = _cost(lambda: tenfold.add(documents))
    growth = {"time": more.seconds / once.seconds, "memory": more.peak_bytes / once.peak_bytes}
    return {"size": sizes, "growth": growth}


def bench_index(codec: SentComp, texts: list[str], teacher: str, count: int) -> JsonObject:
    """Index the sentences, `fill` the index up to `count` passages, and search.

    The queries are the first words of some of the sentences, so each has real passages to decode.

    Raises:
        ValueError: there are no sentences, or the model does not write records.
        ModuleNotFoundError: FAISS or sentence-transformers is not installed.
    """
    require("faiss", "compare")
    if not texts:
        raise ValueError("there are no sentences to index; name other text")
    sampled = texts[:: max(1, len(texts) // _QUERIES)][:_QUERIES]
    queries = [" ".join(text.split()[:_QUERY_WORDS]) for text in sampled]
    results: JsonObject = {"hardware": describe_hardware(codec.model.device), "passages": count}
    with tempfile.TemporaryDirectory() as name:
        results |= _building(codec, texts, Path(name))
        with Index(Path(name, "searched"), codec) as index:
            index.add(_paragraphs(texts))
            fill(index, " ".join(texts), count)
            results["adding_one"] = _adding_one(index)
            codec.save_pretrained(Path(name, "model"))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                measuring = fresh.submit(_query_megabytes, index.path, Path(name, "model"), queries)
                results["query_megabytes"] = measuring.result()
            results["shell_seconds"] = _shell_seconds(index, Path(name, "model"), queries)
            searches: dict[str, Callable[[str], object]] = {
                "index": index.search,
                "index_fastest": lambda query: index.search(query, candidates=0),
                "teacher_and_faiss": _peer_search(teacher, texts, count),
            }
            first = _cost(lambda: index.search(QUERIES[0])).seconds
            results["query_seconds"] = {"first": first, **_median_seconds(searches, queries)}
            results["filter_seconds"] = {
                "small": _small_filter_seconds(codec, texts, Path(name), queries),
                "full": _filter_seconds(index, queries),
            }
    return results


def index_bench_rows(results: JsonObject) -> list[list[str]]:
    seconds, growth, added = results["query_seconds"], results["growth"], results["adding_one"]
    theirs = seconds["teacher_and_faiss"]
    shell, empty = results["shell_seconds"]["full"], results["shell_seconds"]["empty"]

    def query(name: str) -> str:
        return f"{1000 * seconds[name]:,.0f} ms, {seconds[name] / theirs:.2f}× the peer's time"

    def filtered(own: dict[str, float], name: str) -> str:
        return f"{1000 * own[name]:,.0f} ms, {own[name] / own['none']:.2f}× the time with no filter"

    small, full = results["filter_seconds"]["small"], results["filter_seconds"]["full"]
    from_shell = {"none": shell, "narrow": results["shell_seconds"]["narrow"]}
    return [
        [f"{results['passages']:,} passages", "Measured"],
        ["A query: the teacher and FAISS's flat index", f"{1000 * theirs:,.0f} ms"],
        ["A query: Index", query("index")],
        ["A query: Index with candidates=0", query("index_fastest")],
        ["The first query, which reads the signs and words", f"{1000 * seconds['first']:,.0f} ms"],
        ["A query from the shell", f"{shell:.2f} s, {shell / empty:.1f}× an empty index's"],
        ["A filter that passes 4.6% of the documents", filtered(full, "narrow")],
        ["A filter that passes 95.4%", filtered(full, "wide")],
        ["The 4.6% filter from the shell", filtered(from_shell, "narrow")],
        ["In a small index, a filter that passes 46 of 1,000", filtered(small, "narrow")],
        ["Peak memory above the loaded model", f"{results['query_megabytes']:,.0f} MB"],
        ["Adding a document rewrites", f"{added['changed']:,} of {added['bytes']:,} bytes"],
        ["Indexing ten times the text takes", f"{growth['time']:.1f}× the time"],
        ["and the process's peak memory is", f"{growth['memory']:.2f}× as much"],
        ["File size, with the sentences as one document", f"{results['size']['joined']:.0%}"],
        ["File size, with each as a document", f"{results['size']['apart']:.0%}"],
    ]


def format_index_bench(results: JsonObject) -> str:
    return table(index_bench_rows(results))
