"""The results of `sentcomp bench` as a table."""

from ..runtime.output import JsonObject
from ..runtime.terminal import table

_TITLES = {
    "round_trip": "Round trip, against the paper's best shape",
    "encode": "Encoding, against the teacher",
    "embed": "embed, against the teacher",
    "to_bytes": "to_bytes, against the teacher",
    "from_bytes": "from_bytes, against the teacher",
}


def bench_rows(results: JsonObject) -> list[list[str]]:
    rows = [["Sentences per second", "Ours", "Peer", "Ratio", "Range"]]
    comparisons = {title: results[job] for job, title in _TITLES.items() if job in results}
    for title, comparison in comparisons.items():
        rates = comparison["per_second"]
        for dtype, ratio in comparison["ratio"].items():
            lowest, highest = comparison["ratio_range"][dtype]
            speeds = [f"{rates['ours']:,.0f}", f"{rates[dtype]:,.1f}"]
            digits = 2 if ratio < 10 else 0
            ratios = [f"{ratio:.{digits}f}×", f"{lowest:.{digits}f} to {highest:.{digits}f}"]
            rows.append([f"{title} in {dtype}", *speeds, *ratios])
    return rows


def format_bench(results: JsonObject) -> str:
    hardware = results["hardware"]
    return f"{hardware['device']}, {hardware['threads']} threads\n\n{table(bench_rows(results))}"
