"""The other models' tables in docs/results.md."""

from sentcomp.evaluation.paper import BEST
from sentcomp.evaluation.reconstruction.tables import control_rows, score_rows
from sentcomp.evaluation.speed.models import bench_rows

from .results import Rows, load


def runs() -> Rows:
    rows = [["Run", "Parameters", "Steps", "Sentences seen", "Test sentences"]]
    for name in ("base", "small", "tiny", "fast", "fast-demo", "paper-muon", "paper-quick"):
        run = load(name)
        training = run["training"]["steps"], run["training"]["sentences"]
        counts = run["model"]["parameters"], *training, run["test"]["sentences"]
        rows.append([f"`{name}`", *map("{:,}".format, counts)])
    return rows


def fast() -> Rows:
    others = control_rows(load("fast")) | {
        "Control: orthogonal keys, untrained": load("fast-orthogonal")["test"],
        "The paper's best, on its own text": BEST,
        "No arguments (`fast-demo`), on its own text": load("fast-demo")["test"],
    }
    return score_rows(load("fast")["test"], others)


def tiny() -> Rows:
    return score_rows(load("tiny")["test"], control_rows(load("tiny")))


def small() -> Rows:
    return score_rows(load("small")["test"], control_rows(load("small")))


def similarity() -> Rows:
    scores = load("small")["similarity"]
    named = {
        "`sentcomp-small`": scores["spearman"],
        "Control: untrained": scores["untrained"],
        "Its `BertLayer` taken out": scores["without_layers"],
    }
    return [["", "Spearman"], *([name, f"{100 * value:.1f}"] for name, value in named.items())]


def bench() -> Rows:
    return bench_rows(load("bench"))


def latency() -> Rows:
    seconds = load("latency")["seconds"]
    names = {
        "import_bert": "`from transformers import BertModel`",
        "import_sentcomp": "`from sentcomp import SentComp`",
        "help": "`sentcomp --help`",
        "demo_round_trip": "The demo, from a keystroke to the reconstruction",
        "demo_search": "The demo, from a keystroke to the hits",
    }
    return [["", "Seconds"], *([name, f"{seconds[key]:.2f}"] for key, name in names.items())]


def resources() -> Rows:
    rows = [["", "Seconds", "Peak MB", "Outcome", "Processor"]]
    for name, run in sorted(load("resources").items()):
        outcome = "refused" if run["exit_code"] else "done"
        rows.append([name, f"{run['seconds']:,.1f}", f"{run['peak_mb']:,}", outcome, run["cpu"]])
    return rows


def kills() -> Rows:
    trial = load("kills")
    same = "identical" if trial["same_weights"] else "different"
    return [
        ["Kills", "In the middle of a save", "Final weights"],
        [str(trial["kills"]), str(trial["during_save"]), same],
    ]


TABLES = (runs, fast, tiny, small, similarity, bench, latency, resources, kills)
