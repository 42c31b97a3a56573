"""`sentcomp evaluate --report`: one page that needs no network, with users' text escaped."""

import base64
import difflib
import functools
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jinja2

from ...codec import SentComp
from ...data_prep.options import MAX_SENTENCE_CHARACTERS
from ...runtime.output import JsonObject, atomic_write, write_json
from ...runtime.terminal import logger, printable
from ..round_trips import marked_spans
from .failures import Failures
from .plot import accuracy_by_length
from .tables import describe_condition, describe_repeats, score_rows


@contextmanager
def writing_report(
    codec: SentComp, scores: JsonObject, folder: Path, left_out_before: str = ""
) -> Iterator[Failures]:
    """Score inside this, and add the results to `scores`. The report is written at the end.

    Args:
        codec: the model being scored.
        scores: the results, which are read only at the end.
        folder: a new or empty one, for `index.html`, its plot, `scores.json` and `failures.jsonl`.
        left_out_before: what preparing the dataset left out, in a phrase.
    """
    with atomic_write(folder) as draft:
        draft.mkdir()
        listing = draft / "failures.jsonl"
        # A file's name may not be valid Unicode, and JSON can spell that with the same escapes.
        with listing.open("w", encoding="utf-8", errors="backslashreplace") as file:
            failures = Failures(file)
            yield failures
        png = io.BytesIO()
        accuracy_by_length([(scores["by_length"], "", ".-C0")]).savefig(png, format="png")
        page = _template().render(
            name=Path(codec.model.name_or_path).resolve().name,
            scores=scores,
            condition=describe_condition(scores),
            rows=score_rows(scores, {}),
            plot=base64.b64encode(png.getvalue()).decode(),
            repeats=functools.partial(describe_repeats, scores["wrong_tokens"]),
            failures=failures,
            marked_spans=functools.partial(marked_spans, codec),
            differences=_differences,
            most_characters=MAX_SENTENCE_CHARACTERS,
            left_out_before=left_out_before,
        )
        (draft / "index.html").write_text(page, "utf-8")
        (draft / "accuracy_by_length.png").write_bytes(png.getvalue())
        write_json(draft / "scores.json", scores)
    logger.info(f"the report is {folder / 'index.html'}")


def _differences(first: str, second: str) -> list[list[tuple[str, bool]]]:
    """Each text in pieces, true where the other does not have that piece."""
    steps = difflib.SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
    return [
        [(first[start:stop], tag != "equal") for tag, start, stop, _, _ in steps if stop > start],
        [(second[start:stop], tag != "equal") for tag, _, _, start, stop in steps if stop > start],
    ]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"printable": printable, "number": "{:,}".format}
    return environment.get_template("report.html.jinja")
