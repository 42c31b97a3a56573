"""The tables of docs/speed.md."""

from statistics import median

from sentcomp.evaluation.speed.index import index_bench_rows
from sentcomp.evaluation.speed.peak import peak_rows

from .results import Rows, load


def index_bench() -> Rows:
    return index_bench_rows(load("index-bench"))


def base_peak() -> Rows:
    return peak_rows(load("base-bench"))


def _duration(seconds: float) -> str:
    return f"{seconds:.{0 if seconds >= 20 else 1 if seconds >= 1 else 2}f} s"


def index_passes() -> Rows:
    results = load("index-passes")
    seconds = {job: median(own) for job, own in results["seconds"].items()}
    words, rates = seconds["ours words"], results["passages_per_second"]
    meaning, release = words + seconds["ours meaning"], seconds["release finished"]

    def row(title: str, ours: float, theirs: float, peer: str = "") -> list[str]:
        return [title, _duration(ours), _duration(theirs), f"{theirs / ours:.1f}×", peer]

    fts5, ripgrep = f"SQLite's FTS5: {_duration(seconds['fts5'])}", _duration(seconds["ripgrep"])
    peer = f"MiniLM in int8 embeds at {rates['peer'] / rates['ours']:.0%} of our rate"
    return [
        [f"Kernel {results['kernel']}", "Ours", "Version 0.3", "Sooner by", "Peer"],
        row("Every file is stored, and found by its words", words, release, fts5),
        row("Every passage is found by meaning", meaning, release, peer),
        row("The index is finished", meaning + seconds["ours finished"], release),
        row("A search from the shell", seconds["ours search"], seconds["release search"]),
        row(
            '`--exact "of the"`',
            seconds["ours exact"],
            seconds["release exact"],
            f"ripgrep: {ripgrep}",
        ),
    ]


def index_memory() -> Rows:
    results = load("index-passes")
    size, megabytes, sizes = results["bytes"], results["megabytes"], results["index_bytes"]
    ours = max(own for job, own in megabytes.items() if job.startswith("ours"))
    theirs = max(own for job, own in megabytes.items() if job.startswith("release"))
    return [
        ["", "Ours", "Version 0.3"],
        ["The finished index", f"{sizes['ours'] / size:.1%}", f"{sizes['release'] / size:.1%}"],
        ["Peak memory of any of these commands", f"{ours} MB", f"{theirs} MB"],
        ["The first pass over 50 MB", _duration(median(results["seconds"]["ours tenfold"])), ""],
    ]


TABLES = (index_passes, index_memory, index_bench, base_peak)
