"""Index each file or folder. Give its size beside xz's, and how often a rare word comes first.

Usage: python scripts/measure_index_sizes.py TITLE=PATH... > results/index-sizes.json

A table is indexed with --no-originals, and measured against its rows' text.

The manual's book is Buchan's The Thirty-Nine Steps, which training never saw. Its Markdown is
httpx's manual and basecamp/handbook, its code is httpx's, its log is from Loghub (Zhu et al.,
2023), and its tickets are BANKING77's (Casanueva et al., 2020).
"""

import json
import lzma
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from sentcomp import Index, cli
from sentcomp.runtime.provenance import provenance, recorded_command

_QUERIES = 200
_WORD = re.compile(r"[^\W_]+")
_CODE = re.compile(r"\w+(?:[-.]\w+)+")


def rare_words_first(index: Index, text: str) -> float:
    """For a sample of the words and codes that occur once, how often the first hit has it."""
    lower = text.lower()
    words = [word for word, count in Counter(_WORD.findall(lower)).items() if count == 1]
    codes = [code for code in dict.fromkeys(_CODE.findall(lower)) if re.search(r"\d", code)]
    random.Random(0).shuffle(rare := words + codes)
    # A code may also be inside a longer one.
    sample = [x for x in rare[: 20 * _QUERIES] if _WORD.fullmatch(x) or lower.count(x) == 1]
    firsts = index.search(sample := sample[:_QUERIES], k=1)
    found = (
        re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", hits[0].text.lower())
        for word, hits in zip(sample, firsts, strict=True)
    )
    return round(sum(map(bool, found)) / len(sample), 4)


def measure(source: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "index")
        cli.main(["index", str(source), "--out", str(path), "--no-originals"])
        with Index(path) as index:
            texts = [index[key] for key in index]
            size, joined = sum(len(text.encode()) for text in texts), "\n".join(texts)
            return {
                "bytes": size,
                "index": round(path.stat().st_size / size, 4),
                "xz": round(len(lzma.compress(joined.encode(), preset=9)) / size, 4),
                "rare_words": rare_words_first(index, joined),
            }


def main(arguments: list[str]) -> None:
    texts = {title: measure(Path(path)) for title, path in (x.split("=") for x in arguments)}
    command = recorded_command("python scripts/measure_index_sizes.py", arguments)
    print(json.dumps(provenance(command, seed=0) | {"texts": texts}, indent=2))


if __name__ == "__main__":
    main(sys.argv[1:])
