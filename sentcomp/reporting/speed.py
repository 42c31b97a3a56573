"""The results of `sentcomp bench` as a table."""

from typing import Any

from ..runtime.terminal import table


def bench_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Sentences per second", "Ours", "Peer", "Ratio", "Range"]]
    peers = {
        "round_trip": "Round trip, against the paper's best shape",
        "encode": "Encoding, against the teacher",
    }
    for key, title in peers.items():
        rates = results[key]["per_second"]
        for dtype, ratio in results[key]["ratio"].items():
            spread = "{:.0f} to {:.0f}".format(*results[key]["ratio_range"][dtype])
            rows.append(
                [
                    f"{title} in {dtype}",
                    f"{rates['ours']:,.0f}",
                    f"{rates[dtype]:,.1f}",
                    f"{ratio:.0f}×",
                    spread,
                ]
            )
    return rows


def format_bench(results: dict[str, Any]) -> str:
    return "{device}, {threads} threads\n\n".format(**results["hardware"]) + table(
        bench_rows(results)
    )
