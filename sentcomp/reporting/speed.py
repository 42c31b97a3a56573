"""The results of `sentcomp bench` as a table."""

from ..evaluation.bench import BenchResults
from ..runtime.terminal import table


def bench_rows(results: BenchResults) -> list[list[str]]:
    rows = [["Sentences per second", "Ours", "Peer", "Ratio", "Range"]]
    comparisons = {
        "Round trip, against the paper's best shape": results["round_trip"],
        "Encoding, against the teacher": results["encode"],
    }
    for title, comparison in comparisons.items():
        rates = comparison["per_second"]
        for dtype, ratio in comparison["ratio"].items():
            lowest, highest = comparison["ratio_range"][dtype]
            speeds = [f"{rates['ours']:,.0f}", f"{rates[dtype]:,.1f}"]
            ratios = [f"{ratio:.0f}×", f"{lowest:.0f} to {highest:.0f}"]
            rows.append([f"{title} in {dtype}", *speeds, *ratios])
    return rows


def format_bench(results: BenchResults) -> str:
    hardware = results["hardware"]
    return f"{hardware['device']}, {hardware['threads']} threads\n\n{table(bench_rows(results))}"
