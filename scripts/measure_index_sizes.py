"""Index each file or folder, and give the index's size as a share of the files'.

Usage: python scripts/measure_index_sizes.py TITLE=PATH... > results/index-sizes.json
"""

import json
import sys
import tempfile
from pathlib import Path

from sentcomp import cli
from sentcomp.runtime.provenance import recorded_command


def share(source: Path) -> float:
    files = source.iterdir() if source.is_dir() else [source]
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        cli.main(["index", str(source), "--out", str(index)])
        return round(index.stat().st_size / sum(file.stat().st_size for file in files), 4)


def main(arguments: list[str]) -> None:
    shares = {title: share(Path(path)) for title, path in (x.split("=") for x in arguments)}
    command = recorded_command("python scripts/measure_index_sizes.py", arguments)
    print(json.dumps({"command": command, "shares": shares}, indent=2))


if __name__ == "__main__":
    main(sys.argv[1:])
