"""The tables about sentcomp-base's records, in docs/results.md."""

import numpy as np

from sentcomp.runtime.output import JsonObject

from .results import Rows, load

_SOURCES = {"sms": "Text messages", "reviews": "Reviews", "posts": "Posts"}
_CODES = {
    "utf8": "UTF-8",
    "record": "**A record**",
    "text_alone": "**The text alone**, without signs",
    "zstd_dictionary": "zstd",
    "brotli": "brotli",
    "ppmd": "PPMd",
    "unigram": "Control: a unigram model",
    "untrained": "Control: an untrained decoder",
}


def base_sizes() -> Rows:
    by_source = load("base")["test"]["by_source"]
    parts = [by_source["wikipedia"], by_source["books"]]
    counts = [part["sentences"] for part in parts]
    sizes = {key: np.average([x["bytes"][key] for x in parts], weights=counts) for key in _CODES}
    columns: dict[str, JsonObject] = {"Our corpus": {"sentences": sum(counts), "bytes": sizes}}
    columns |= {title: load(f"base-{name}") for name, title in _SOURCES.items()}
    rows = [["Mean bytes", *(f"{name} ({x['sentences']:,})" for name, x in columns.items())]]
    for key, name in _CODES.items():
        rows.append([name, *(f"{x['bytes'][key]:.1f}" for x in columns.values())])
    return rows


def base_damage() -> Rows:
    run = load("base-damage")
    rows = [[f"{run['records']:,} records", "A wrong text", "An error", "The right text"]]
    for kind, counts in run["outcomes"].items():
        shares = (counts.get(key, 0) / run["records"] for key in ("wrong", "error", "right"))
        rows.append([kind, *(f"{share:.1%}" for share in shares)])
    return rows


TABLES = (base_sizes, base_damage)
