"""Ask the model-labelled questions of search_trial.csv, beside ripgrep and MiniLM.

Usage: python scripts/search_trial.py FOLDER > results/search-trial.json

FOLDER holds `httpx/`, which is encode/httpx at ae1b9f66, and `documents/`: basecamp/handbook at
c953606, the PDF manuals of libtasn1 and shared-mime-info, and three licences. The questions were
written before any search. MiniLM ranks the index's own passages, and ripgrep's files are ranked by
their matching lines.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from sentcomp import Index
from sentcomp.cli.parsing import DEFAULT_TEACHER
from sentcomp.evaluation.peer import Embed, peer_embedding
from sentcomp.index.text.cutting import Landmarks, cut
from sentcomp.runtime.output import JsonObject
from sentcomp.runtime.provenance import provenance, recorded_command

_DEPTH = 5


def by_ripgrep(folder: Path, pattern: str) -> list[str]:
    """The files with the most matching lines first."""
    command = ["rg", "--ignore-case", "--count", "--sort", "path", pattern, "."]
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()
    counts = dict(line.removeprefix("./").rsplit(":", 1) for line in lines)
    return sorted(counts, key=lambda name: -int(counts[name]))


def by_teacher(teacher: Embed, texts: dict[str, str], questions: list[str]) -> list[list[str]]:
    """The files with the nearest passage first. The passages are the index's own."""
    passages = [(name, x.text) for name, text in texts.items() for x in cut(text, Landmarks())]
    cosines = teacher(questions) @ teacher([text for _, text in passages]).T
    return [list(dict.fromkeys(passages[x][0] for x in np.argsort(-own))) for own in cosines]


def score(folder: Path, rows: list[dict[str, str]], teacher: Embed) -> JsonObject:
    questions = [row["question"] for row in rows]
    with Index(":memory:") as index:
        index.update(folder, stop_after="meaning")
        names = {key: str(key).removeprefix(f"{folder.name}/") for key in index}
        texts = {name: index.searched_text(key) for key, name in names.items()}
        found = [[names[hit.id] for hit in hits] for hits in index.search(questions, _DEPTH)]
    rankings = {
        "index": found,
        "teacher": by_teacher(teacher, texts, questions),
        "ripgrep": [by_ripgrep(folder, row["pattern"]) for row in rows],
    }

    def right(ranked: list[list[str]], depth: int) -> int:
        pairs = zip(rows, ranked, strict=True)
        return sum(not set(row["files"].split()).isdisjoint(own[:depth]) for row, own in pairs)

    scores = {x: {"first": right(own, 1), "top": right(own, _DEPTH)} for x, own in rankings.items()}
    return {"files": len(texts), "questions": len(rows), "right": scores}


def main(parent: str) -> None:
    rows = list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text("utf-8").splitlines()))
    teacher = peer_embedding(DEFAULT_TEACHER)
    folders = {
        name: score(Path(parent, name), [row for row in rows if row["folder"] == name], teacher)
        for name in dict.fromkeys(row["folder"] for row in rows)
    }
    command = recorded_command("python scripts/search_trial.py", [parent])
    print(json.dumps(provenance(command, seed=0) | {"folders": folders}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
