"""The other tables of docs/results.md: meaning, accuracy, rates and resources."""

from .results import Rows, load

_RESOURCES = ("encode, 5 MB", "encode, 50 MB", "prepare, a tenth", "prepare, all", "train fast")


def similarity() -> Rows:
    rows = [["Spearman", "Trained", "Control: untrained"]]
    for size in ("base", "small"):
        scores = load(size)["similarity"]
        both = scores["spearman"], scores["untrained"]
        rows.append([f"`sentcomp-{size}`", *(f"{100 * x:.1f}" for x in both)])
    return [*rows, ["The teacher", f"{100 * load('base-search')['teacher_spearman']:.1f}", ""]]


def vector_models() -> Rows:
    runs = {
        "`fast`": "fast",
        "`fast`, orthogonal keys, untrained": "fast-orthogonal",
        "`sentcomp-tiny`": "tiny",
        "`sentcomp-small`": "small",
    }
    rows = [["Percent", "Mean", "Weighted", "Exact text", "Weighted: random tokens", "Untrained"]]
    for title, name in runs.items():
        test = load(name)["test"]
        scores = [test[key] for key in ("mean_accuracy", "weighted_accuracy", "exact_text")]
        scores += [test[control]["weighted_accuracy"] for control in ("random_tokens", "untrained")]
        rows.append([title, *(f"{100 * x:.2f}" for x in scores)])
    return rows


def rates() -> Rows:
    base, small = load("base-bench"), load("bench")
    jobs = [
        *((f"`base.{x}`", base[x], "Teacher", "int8") for x in ("embed", "to_bytes", "from_bytes")),
        ("`small.encode`", small["encode"], "Teacher", "bfloat16"),
        ("`small`, round trip", small["round_trip"], "Paper's best shape", "bfloat16"),
    ]
    rows = [["Job", "Sentences a second", "Peer", "Ratio (range)"]]
    for title, job, peer, dtype in jobs:
        ratio = "{:.1f}× ({:.1f}–{:.1f})".format(job["ratio"][dtype], *job["ratio_range"][dtype])
        rows.append([title, f"{job['per_second']['ours']:,.0f}", f"{peer}, {dtype}", ratio])
    return rows


def resources() -> Rows:
    runs = [load("resources")[name] for name in _RESOURCES]
    return [
        ["", *_RESOURCES],
        ["Seconds", *(f"{run['seconds']:,.0f}" for run in runs)],
        ["Peak MB", *(f"{run['peak_mb']:,}" for run in runs)],
    ]


TABLES = (similarity, vector_models, rates, resources)
