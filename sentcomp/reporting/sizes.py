"""Parameter counts as a table, beside those that the paper prints."""

from ..evaluation import paper


def size_rows(results: dict[str, dict[str, dict[str, int]]]) -> list[list[str]]:
    by_width = results["parameters"]
    header = ["Millions"]
    for width in by_width:
        header += [f"d = {width}", "Paper"]
    rows = [header]
    for part in next(iter(by_width.values())):
        printed = paper.MILLIONS_OF_PARAMETERS.get(part)
        row = [part]
        for index, counts in enumerate(by_width.values()):
            row += [f"{counts[part] / 1e6:.2f}", f"{printed[index]:.2f}" if printed else ""]
        rows.append(row)
    return rows
