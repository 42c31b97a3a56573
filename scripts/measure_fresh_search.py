"""Time what looking for changed files adds to a search, beside a bare walk of the same folder.

Usage: python scripts/measure_fresh_search.py > results/fresh-search.json
"""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from sentcomp import Index
from sentcomp.evaluation.sample_text import SENTENCES
from sentcomp.runtime.provenance import provenance

FILES, NEW_FILES, TURNS = 10_000, 1000, 9


def write_notes(folder: Path, count: int, sentences_each: int) -> None:
    for number in range(count):
        path = folder / f"{number % 100}" / f"{number % 7}" / f"{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        own = (SENTENCES[(number + x) % len(SENTENCES)] for x in range(sentences_each))
        path.write_text(f"Note {number}. {f' ({number}) '.join(own)}\n")


def walk(folder: str | Path) -> None:
    for entry in os.scandir(folder):
        walk(entry.path) if entry.is_dir() else entry.stat()


def medians(jobs: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """In seconds. The jobs take turns."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(TURNS):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - started)
    return {name: round(statistics.median(own), 3) for name, own in seconds.items()}


def main(folder: Path) -> None:
    write_notes(folder, FILES, 1)
    (folder / ".gitignore").write_text("*.log\nbuild/\n")
    with Index(folder / ".sentcomp.index") as index:
        index.update(folder, stop_after="meaning")

    def search(fresh: bool) -> None:
        with Index(index.path, index.codec, read_only=True) as opened:  # as a command starts
            opened.search("baking bread", fresh=fresh)

    searches = {"stored": lambda: search(False), "fresh": lambda: search(True)}
    unchanged = medians(searches | {"bare_walk": lambda: walk(folder)})
    write_notes(folder / "new", NEW_FILES, 50)
    results = {"files": FILES, "unchanged": unchanged, "new_files": NEW_FILES}
    results["with_new_files"] = medians(searches)
    print(
        json.dumps(provenance("python scripts/measure_fresh_search.py", None) | results, indent=2)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
