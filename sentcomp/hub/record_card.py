"""The card of a model that writes records, made from its run's record alone."""

from pathlib import Path

from huggingface_hub import EvalResult, ModelCardData

from ..reporting.records import size_rows, source_rows
from ..runtime.output import JsonObject
from .cards import held_out_name, render, safe_title, similarity_results


def start_name(results: JsonObject) -> str:
    """What to call the model that a run began from."""
    return "before fine-tuning" if results["settings"].get("model") else "as it started"


def _eval_results(results: JsonObject) -> list[EvalResult]:
    test = results["test"]
    metrics = {
        "exact_text": test["exact_text"],
        "record_bytes": test["bytes"]["record"],
        "text_alone_bytes": test["bytes"]["text_alone"],
    }
    sizes = [
        EvalResult(
            task_type="feature-extraction",
            task_name="Lossless compression of single sentences",
            dataset_type="custom",
            dataset_name=held_out_name(results),
            dataset_split="test",
            metric_type=metric,
            metric_value=value,
        )
        for metric, value in metrics.items()
    ]
    return sizes + similarity_results(results)


def record_card(results: JsonObject | None, name: str) -> str:
    """A checkpoint from the middle of a run has no results, and its card says so."""
    title = name.split("/")[-1]
    metadata = ModelCardData(
        model_name=safe_title(title),
        license=results["model"]["license"] if results else None,
        language="en",
        library_name="transformers",
        pipeline_tag="feature-extraction",
        tags=["sentcomp", "compression", "sentence-transformers"],
        eval_results=_eval_results(results) if results else None,
    )
    measured: JsonObject = {}
    if results:
        test, start = results["test"], start_name(results)
        measured = {"start": start, "sizes": size_rows(test, start)}
        measured["sources"] = source_rows(test["by_source"])
    return render("records.md.jinja", metadata, name=name, title=title, results=results, **measured)


def write_record_card(results: JsonObject | None, folder: Path, name: str) -> None:
    (folder / "README.md").write_text(record_card(results, name), "utf-8")
