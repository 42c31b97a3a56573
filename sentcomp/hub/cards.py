"""Model and dataset cards, made from a run's results alone."""

import html
import json
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import yaml
from huggingface_hub import CardData, DatasetCardData, EvalResult, ModelCardData

from ..data_prep.dataset import load_dataset_configs
from ..evaluation import paper
from ..evaluation.reconstruction.plot import Curve, accuracy_by_length
from ..evaluation.reconstruction.tables import (
    control_rows,
    describe_condition,
    score_rows,
    start_label,
)
from ..evaluation.record_sizes import size_rows, source_rows
from ..modeling_registry import SAVED_MODULE
from ..runtime.output import JsonObject
from ..runtime.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT = "accuracy_by_length.png"
_METRICS = ("mean_accuracy", "weighted_accuracy", "exact_match", "exact_text")
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B")


class Traits(NamedTuple):
    """What a model's card says that its results do not hold."""

    writes_records: bool = False
    has_meaning: bool = False
    is_uncased: bool = False
    has_own_design: bool = False  # a user's, whose file imports sentcomp


def escape_markdown(value: object) -> str:
    """Inert in Markdown and HTML alike."""
    escaped = html.escape(printable(str(value)), quote=False)
    return re.sub(r"[\\`*_\[\]|~$@:!]", lambda match: f"&#{ord(match[0])};", escaped)


def _as_code(text: str) -> str:
    """Indented, because unlike a fence, nothing inside can close that."""
    return "\n".join(f"    {printable(line)}" for line in text.rstrip("\n").split("\n"))


def render(template: str, metadata: CardData, **values: object) -> str:
    """A card: the metadata as front matter, and then the template filled with `values`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "text": escape_markdown,
        "code": _as_code,
        "literal": json.dumps,
        "shell": shlex.quote,
        "yaml": yaml.safe_dump,
        "count": "{:,}".format,
    }
    return f"---\n{metadata.to_yaml()}\n---\n\n" + environment.get_template(template).render(values)


def safe_title(title: str) -> str:
    return escape_markdown(title) if re.search(r"[^\w.-]", title) else title


def held_out_name(results: JsonObject) -> str:
    return f"Held-out sentences ({', '.join(map(escape_markdown, results['data']['sources'][:5]))})"


def start_name(results: JsonObject) -> str:
    """What to call the record model that a run began from."""
    return "before fine-tuning" if results["settings"].get("model") else "as it started"


def _eval_results(results: JsonObject, writes_records: bool) -> list[EvalResult]:
    test = results["test"]
    if writes_records:
        task = "Lossless compression of single sentences"
        metrics = {
            "exact_text": test["exact_text"],
            "record_bytes": test["bytes"]["record"],
            "text_alone_bytes": test["bytes"]["text_alone"],
        }
    else:
        task = "Sentence reconstruction from one vector"
        metrics = {metric: test[metric] for metric in _METRICS}
    found = [
        EvalResult(
            task_type="feature-extraction",
            task_name=task,
            dataset_type="custom",
            dataset_name=held_out_name(results),
            dataset_split="test",
            metric_type=metric,
            metric_value=round(value, 4),
        )
        for metric, value in metrics.items()
    ]
    if similarity := results.get("similarity"):
        on_pairs = EvalResult(
            task_type="sentence-similarity",
            dataset_type="custom-pairs",
            dataset_name=escape_markdown(similarity["file"]),
            metric_type="spearman_cosine",
            metric_value=round(similarity["spearman"], 4),
        )
        found.append(on_pairs)
    return found


def _tables(results: JsonObject, writes_records: bool) -> JsonObject:
    """What the template shows of the test scores."""
    test = results["test"]
    if writes_records:
        start = start_name(results)
        sources = source_rows(test["by_source"])
        return {"start": start, "sizes": size_rows(test, start), "sources": sources}
    others = control_rows(results) | {"The paper's best, on its own text": paper.BEST}
    return {"rows": score_rows(test, others), "plot": PLOT}


def model_card(results: JsonObject | None, name: str, traits: Traits) -> str:
    """A checkpoint from the middle of a run has no results, and its card says so."""
    title, writes_records = name.split("/")[-1], traits.writes_records
    tags = ["sentcomp", "compression" if writes_records else "autoencoder"]
    metadata = ModelCardData(
        model_name=safe_title(title),
        license=results["model"]["license"] if results else None,
        language="en",
        library_name="transformers",
        pipeline_tag="feature-extraction",
        tags=[*tags, "sentence-transformers"] if traits.has_meaning else tags,
        eval_results=_eval_results(results, writes_records) if results else None,
    )
    template = "records.md.jinja" if writes_records else "vectors.md.jinja"
    tables = _tables(results, writes_records) if results else {}
    return render(
        template, metadata, name=name, title=title, traits=traits, results=results, **tables
    )


def card_plot(results: JsonObject) -> "Figure":
    noisy = [each for each in results["conditions"] if each["noise"] and not each["without_layers"]]
    curves: list[Curve] = []
    for colour, scores in enumerate([results["test"], *noisy[:1]]):
        label, before = describe_condition(scores) or "clean", scores["untrained"]["by_length"]
        curves.append((scores["by_length"], f"trained, {label}", f".-C{colour}"))
        curves.append((before, f"{start_label(results)}, {label}", f"--C{colour}"))
    return accuracy_by_length(curves)


def write_model_card(results: JsonObject | None, folder: Path, name: str, traits: Traits) -> None:
    """The model's own files must be in the folder already."""
    traits = traits._replace(has_own_design=(folder / f"{SAVED_MODULE}.py").exists())
    (folder / "README.md").write_text(model_card(results, name, traits), "utf-8")
    if results and not traits.writes_records:
        card_plot(results).savefig(folder / PLOT)


def dataset_card(manifest: JsonObject, name: str) -> str:
    sentences = sum(split["sentences"] for split in manifest["splits"].values())
    licence = manifest["license"] or "unknown"
    metadata = DatasetCardData(
        # The Hub takes only its own identifiers here. The body has the licence as it was given.
        license=licence if re.fullmatch(r"[a-z0-9.-]+", licence) else "other",
        language="en",
        task_categories=["feature-extraction"],
        size_categories=_SIZES[min(max(len(str(sentences)) - 3, 0), len(_SIZES) - 1)],
        tags=["sentcomp"],
        configs=load_dataset_configs(manifest),
    )
    return render("dataset.md.jinja", metadata, name=name, title=name.split("/")[-1], data=manifest)
