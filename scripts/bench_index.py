"""Time `sentcomp index` and `sentcomp search` beside an earlier release and three peers.

Usage: python scripts/bench_index.py BOOKS ARTICLES.jsonl.gz... > results/index-passes.json

The `.txt` files in the folder BOOKS, which training must not have seen, give 1,000
files of 5,000 characters. The `text` of the articles gives ten times as many, for the first pass
alone. This checkout and the release are each built and installed in a temporary folder, and their
commands take turns. It needs git, ripgrep and the `compare` extra, and takes a quarter of an hour
on two cores. Run nothing else meanwhile.
"""

import gzip
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sentcomp.runtime.output import JsonObject
from sentcomp.runtime.provenance import provenance, recorded_command
from sentcomp.runtime.terminal import progress

RELEASE = "7699664"
FILES, CHARACTERS, TURNS, FILES_FOR_PEER = 1000, 5000, 2, 40
PHRASE = "of the"
QUERIES = [
    "a storm at sea in the night",
    "she regrets her marriage",
    "how coral islands are formed",
    "the army retreats from the city",
    "harpoon",
    "who inherits the money",
    "an earthquake destroys the town",
]
_CHECKOUT = Path(__file__).parents[1]
_FTS5 = """
import pathlib, sqlite3, sys
with sqlite3.connect(sys.argv[2]) as sql:
    sql.execute("CREATE VIRTUAL TABLE notes USING fts5(name, text, tokenize=porter)")
    files = ((x.name, x.read_text("utf-8")) for x in pathlib.Path(sys.argv[1]).iterdir())
    sql.executemany("INSERT INTO notes VALUES (?, ?)", files)
"""


def parts(text: str) -> Iterator[str]:
    starts = range(0, len(text) - CHARACTERS + 1, CHARACTERS)
    return (text[start : start + CHARACTERS] for start in starts)


def parts_of_books(folder: str) -> Iterator[str]:
    """One from each in turn, while it has any."""
    books = (parts(path.read_text("utf-8")) for path in sorted(Path(folder).glob("*.txt")))
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*books)))


def parts_of_articles(paths: list[str]) -> Iterator[str]:
    for path in paths:
        with gzip.open(path) as lines:
            yield from (part for line in lines for part in parts(json.loads(line)["text"]))


def write_files(folder: Path, texts: Iterator[str], count: int) -> int:
    """Returns their size in bytes."""
    folder.mkdir()
    numbered = zip(range(count), itertools.islice(texts, count), strict=True)
    return sum((folder / f"{number}.txt").write_bytes(text.encode()) for number, text in numbered)


def install(folder: Path) -> None:
    """This checkout in `ours`, and the release in `release`. They share our dependencies."""
    (source := folder / "source").mkdir()
    archive = subprocess.check_output(["git", "-C", _CHECKOUT, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    for name, own in ("ours", _CHECKOUT), ("release", source):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", folder / name, own], check=True, stdout=sys.stderr)


class Stopwatch:
    """Runs commands in a folder, and keeps each job's times and peak memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.megabytes: dict[str, int] = defaultdict(int)
        self.lines: dict[str, int] = {}  # of output

    def run(self, job: str, *command: str, package: str = "") -> None:
        environment = os.environ | {"PYTHONPATH": str(self._folder / package)}
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            started = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self._folder, env=environment, stdout=out, stderr=errors
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            self.seconds[job].append(round(time.perf_counter() - started, 3))
            out.seek(0)
            errors.seek(0)
            if process.returncode:
                raise RuntimeError(f"{job} failed: {errors.read().decode()}")
            self.lines[job] = sum(1 for _ in out)
        self.megabytes[job] = max(self.megabytes[job], round(usage.ru_maxrss * 1024 / 1e6))

    def sentcomp(self, package: str, job: str, *words: str) -> None:
        self.run(f"{package} {job}", sys.executable, "-m", "sentcomp", *words, package=package)


def take_turn(watch: Stopwatch, folder: Path) -> None:
    for path in folder.glob("*.index"):
        path.unlink()
    watch.sentcomp("release", "finished", "index", "notes", "--out", "release.index")
    ours = ["index", "notes", "--out", "ours.index"]
    watch.sentcomp("ours", "words", *ours, "--stop-after", "words")
    watch.sentcomp("ours", "meaning", *ours, "--stop-after", "meaning")
    watch.sentcomp("ours", "finished", *ours)
    watch.run("fts5", sys.executable, "-c", _FTS5, "notes", "fts5.index")
    tenfold = ["index", "tenfold", "--out", "tenfold.index", "--stop-after", "words"]
    watch.sentcomp("ours", "tenfold", *tenfold)
    for query, package in itertools.product(QUERIES, ("release", "ours")):
        watch.sentcomp(package, "search", "search", f"{package}.index", query)
    for package in ("release", "ours"):
        watch.sentcomp(package, "exact", "search", f"{package}.index", "--exact", PHRASE)
    watch.run("ripgrep", "rg", "--ignore-case", "--word-regexp", "--line-number", PHRASE, "notes")


def against_peer(notes: Path) -> JsonObject:
    """The model's work alone in the second pass, and the peer's on the same passages.

    It imports late and comes last, for a child's peak memory starts from its parent's.
    """
    from sentcomp import SentComp
    from sentcomp.evaluation.onnx_peer import INT8_MINILM, onnx_embedding
    from sentcomp.index.text.cutting import Landmarks, cut
    from sentcomp.records.engine import kernel_in_use

    files = [notes / f"{number}.txt" for number in range(FILES_FOR_PEER)]
    texts = [each.text for path in files for each in cut(path.read_text("utf-8"), Landmarks())]
    codec = SentComp.from_pretrained("sentcomp-base").records
    peer = onnx_embedding(INT8_MINILM, texts)
    jobs = {"ours": lambda x: codec.signs(x, roughly=True), "peer": peer}
    rates: dict[str, list[float]] = {name: [] for name in jobs}
    for _, (name, job) in itertools.product(range(5), jobs.items()):
        started = time.perf_counter()
        job(texts)
        rates[name].append(len(texts) / (time.perf_counter() - started))
    medians = {name: round(statistics.median(own), 1) for name, own in rates.items()}
    return {"kernel": kernel_in_use(), "passages_per_second": medians}


def main(folder: Path, books: str, *articles: str) -> None:
    results = provenance(recorded_command("python scripts/bench_index.py", [books, *articles]))
    results["bytes"] = write_files(folder / "notes", parts_of_books(books), FILES)
    write_files(folder / "tenfold", parts_of_articles(list(articles)), 10 * FILES)
    install(folder)
    watch = Stopwatch(folder)
    for _ in progress("Timing", TURNS, "turns", range(TURNS)):
        take_turn(watch, folder)
    results["index_bytes"] = {path.stem: path.stat().st_size for path in folder.glob("*.index")}
    results |= {"seconds": watch.seconds, "megabytes": watch.megabytes, "lines": watch.lines}
    print(json.dumps(results | against_peer(folder / "notes"), indent=2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), *sys.argv[1:])
