"""`sentcomp evaluate --report`: one page that needs no network, with users' text escaped."""

import base64
import io
from pathlib import Path

import jinja2

from ..codec import SentComp
from ..evaluation.errors import Errors
from ..evaluation.examples import marked_spans
from ..runtime.output import JsonObject, atomic_write, write_json
from ..runtime.terminal import logger, printable
from .plots import accuracy_by_length
from .scores import describe_condition, describe_repeats, score_rows


def write_report(codec: SentComp, scores: JsonObject, errors: Errors, folder: Path) -> None:
    """Write `index.html`, its plot and `scores.json` to `folder`, which must be new or empty."""
    sample = [
        (marked_spans(codec, reference, prediction), marked_spans(codec, prediction, reference))
        for prediction, reference in errors.sample
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["printable"] = printable
    png = io.BytesIO()
    accuracy_by_length([(scores["by_length"], "", ".-C0")]).savefig(png, format="png")
    page = environment.get_template("report.html.jinja").render(
        name=Path(codec.model.name_or_path).resolve().name,
        scores=scores,
        condition=describe_condition(scores),
        rows=score_rows(scores, {}),
        plot=base64.b64encode(png.getvalue()).decode(),
        repeats=describe_repeats(errors.counts) if errors.counts["count"] else "",
        eligible=errors.eligible,
        sample=sample,
    )
    with atomic_write(folder) as draft:
        draft.mkdir()
        (draft / "index.html").write_text(page, "utf-8")
        (draft / "accuracy_by_length.png").write_bytes(png.getvalue())
        write_json(draft / "scores.json", scores)
    logger.info(f"the report is {folder / 'index.html'}")
