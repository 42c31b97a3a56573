"""Put public test collections in BEIR's layout, for `sentcomp evaluate --index`.

Usage: python scripts/make_search_sets.py DOWNLOADS OUT

DOWNLOADS has each collection's own files: CISI's `CISI.ALL`, `.QRY` and `.REL`; CoSQA's
`data/search/`; PubMedQA's `ori_pqal.json`; TrecQA's `test.csv` from brmson/dataset-sts; and
`WikiQA-test.tsv`. OUT gets `unseen/`, whose sets are only ever reported, and `tuning/`, on which
weights may be chosen.
"""

import csv
import json
import random
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from sentcomp.runtime.output import JsonObject

Pairs = Iterable[tuple[str, str, bool]]  # a query, a document, and whether it is relevant

_OTHER_FUNCTIONS = 700


def _smart(path: Path) -> dict[str, dict[str, str]]:
    """Each record's fields by their letters, in the format of the SMART system."""
    records = {}
    for record in re.split(r"^\.I ", path.read_text("utf-8"), flags=re.MULTILINE)[1:]:
        key, *parts = re.split(r"^\.([A-Z]) *$", record, flags=re.MULTILINE)
        texts = (" ".join(text.split()) for text in parts[1::2])
        records[key.strip()] = dict(zip(parts[::2], texts, strict=True))
    return records


def cisi(folder: Path) -> Pairs:
    documents = {key: f"{x['T']} {x['W']}" for key, x in _smart(folder / "CISI.ALL").items()}
    queries = _smart(folder / "CISI.QRY")
    yield from (("", text, False) for text in documents.values())
    for query, document, *_ in map(str.split, (folder / "CISI.REL").read_text().splitlines()):
        yield queries[query]["W"], documents[document], True


def pubmedqa(folder: Path) -> Pairs:
    for row in json.loads((folder / "ori_pqal.json").read_bytes()).values():
        yield row["QUESTION"], " ".join(row["CONTEXTS"]), True


def wikiqa(folder: Path) -> Pairs:
    lines = (folder / "WikiQA-test.tsv").read_text("utf-8").split("\n")
    rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    answered = {row["Question"] for row in rows if row["Label"] == "1"}
    own = (row for row in rows if row["Question"] in answered)
    return ((row["Question"], row["Sentence"], row["Label"] == "1") for row in own)


def trecqa(folder: Path) -> Pairs:
    rows = csv.DictReader((folder / "test.csv").read_text("utf-8").splitlines())
    return ((row["qtext"], row["atext"], row["label"] == "1") for row in rows)


def cosqa(folder: Path, split: str) -> Pairs:
    for row in json.loads((folder / f"cosqa-retrieval-{split}-500.json").read_bytes()):
        yield row["doc"], row["code"], True
    functions = list(json.loads((folder / "code_idx_map.txt").read_bytes()))
    yield from (("", x, False) for x in random.Random(split).sample(functions, _OTHER_FUNCTIONS))


def write(folder: Path, pairs: Pairs) -> None:
    documents: dict[str, int] = {}
    queries: dict[str, int] = {}
    qrels: list[JsonObject] = []
    for query, document, is_relevant in pairs:
        number = documents.setdefault(document, len(documents))
        if is_relevant:
            asked = queries.setdefault(query, len(queries))
            qrels.append({"query-id": asked, "corpus-id": number, "score": 1})
    tables: dict[str, list[JsonObject]] = {
        "corpus": [{"_id": key, "text": text} for text, key in documents.items()],
        "queries": [{"_id": key, "text": text} for text, key in queries.items()],
        "qrels": qrels,
    }
    folder.mkdir(parents=True)
    for name, rows in tables.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def main(downloads: Path, out: Path) -> None:
    for read in (cisi, pubmedqa, wikiqa, trecqa):
        write(out / "unseen" / read.__name__, read(downloads))
    write(out / "unseen/cosqa", cosqa(downloads, "test"))
    write(out / "tuning/cosqa-dev", cosqa(downloads, "dev"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
