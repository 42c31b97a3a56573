"""Reading a retrieval set in BEIR's layout: `corpus`, `queries` and `qrels`."""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self, cast

from ..sources.finding import LocalSource, open_sources
from ..sources.options import ReadOptions

_PATTERNS = (("corpus.*",), ("queries.*",), ("qrels.*", "qrels/test.*", "qrels/dev.*"))


class RetrievalSet(NamedTuple):
    name: str
    documents: list[str]
    queries: list[str]  # only those that some document answers
    gains: list[dict[int, float]]  # for each query, by the number of a document

    def with_at_most(self, queries: int | None) -> Self:
        """So many of its queries, at even steps."""
        total = len(self.queries)
        count = min(queries or total, total)
        kept = [step * total // count for step in range(count)]
        asked, gains = [self.queries[x] for x in kept], [self.gains[x] for x in kept]
        return self._replace(queries=asked, gains=gains)

    def joined(self, size: int) -> Self:
        """So many random documents to each new one, which is as relevant as the best of them."""
        order = random.Random(0).sample(range(len(self.documents)), len(self.documents))
        groups = [order[start : start + size] for start in range(0, len(order), size)]
        group_of = {number: place // size for place, number in enumerate(order)}
        return self._replace(
            documents=["\n\n".join(self.documents[x] for x in group) for group in groups],
            gains=[
                {group_of.get(x, x): own[x] for x in sorted(own, key=own.__getitem__)}
                for own in self.gains
            ],
        )


def _files(folder: Path) -> list[Path]:
    """Those of the three that the folder has."""
    found = [[x for name in names for x in sorted(folder.glob(name))] for names in _PATTERNS]
    return [paths[0] for paths in found if paths]


def find_sets(name: str) -> list[Path]:
    """This folder if it is a retrieval set, and any such folders inside it."""
    folders = {path.parent for path in Path(name).rglob("corpus.*")}
    return sorted(folder for folder in folders if len(_files(folder)) == len(_PATTERNS))


def _rows(path: Path, *needed: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells as text."""
    with open_sources([str(path)], ReadOptions()) as sources:
        source = cast(LocalSource, sources[0])
        rows = source.rows()
        _, header = next(rows, ("", []))
        if missing := [name for name in needed if name not in header]:
            raise ValueError(f"{path}: has no {missing[0]}; BEIR's has {', '.join(needed)}")
        for place, cells in rows:
            texts = ["" if cell is None else str(cell) for cell in cells]
            yield place, defaultdict(str, zip(header, texts, strict=False))


def read_set(folder: Path) -> RetrievalSet:
    """A document is its title and its text. Raises `ValueError` if a file is malformed."""
    corpus_file, queries_file, qrels_file = _files(folder)
    corpus = {
        row["_id"]: f"{row['title']} {row['text']}".strip()
        for _, row in _rows(corpus_file, "_id", "text")
    }
    queries = {row["_id"]: row["text"] for _, row in _rows(queries_file, "_id", "text")}
    numbers = {key: number for number, key in enumerate(corpus)}
    gains: dict[str, dict[int, float]] = defaultdict(dict)
    for place, row in _rows(qrels_file, "query-id", "corpus-id", "score"):
        try:
            gain = float(row["score"])
        except ValueError:
            raise ValueError(f"{place}: the score is not a number") from None
        if gain > 0 and row["query-id"] in queries:
            # A document that the corpus lacks still counts against every method, as in BEIR.
            number = numbers.setdefault(row["corpus-id"], len(numbers))
            gains[row["query-id"]][number] = gain
    if not gains or not corpus:
        raise ValueError(f"{folder}: no query has a relevant document; check the ids in its qrels")
    asked = [queries[key] for key in gains]
    return RetrievalSet(folder.resolve().name, list(corpus.values()), asked, list(gains.values()))
