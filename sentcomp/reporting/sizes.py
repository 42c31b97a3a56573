"""Parameter counts as a table, beside those that the paper prints."""

from typing import Any

from ..evaluation import paper


def size_rows(results: dict[str, Any]) -> list[list[str]]:
    by_width = results["parameters"]
    rows = [["Millions", *(x for width in by_width for x in (f"d = {width}", "Paper"))]]
    for part in next(iter(by_width.values())):
        printed = paper.MILLIONS_OF_PARAMETERS.get(part)
        row = [part]
        for index, counts in enumerate(by_width.values()):
            row += [f"{counts[part] / 1e6:.2f}", f"{printed[index]:.2f}" if printed else ""]
        rows.append(row)
    return rows
