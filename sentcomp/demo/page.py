"""The demo's layout and its server."""

import functools
import html
import json
import os
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

from ..codec import SentComp
from ..evaluation.sample_text import LONG_SENTENCE, SENTENCES
from ..runtime.bundled import DEFAULT_MODEL, RECORD_MODEL
from ..runtime.extras import require
from .blend import blend
from .file_search import add_file_search, static_file
from .library import MOST_FILE_BYTES
from .noise import MOST_NOISE, reconstruct

if TYPE_CHECKING:
    from gradio import Blocks, Component, Textbox

_LIVE = {
    "queue": False,  # the queue polls, and that alone would take longer than the model
    "show_progress": "hidden",
    "trigger_mode": "always_last",
    "preprocess": False,  # a slider would answer an empty or out-of-range box with an error
}


def _name(codec: SentComp) -> str:
    return html.escape(codec.inner.name)


def _keep_answering(
    gradio: ModuleType,
    answer: Callable[..., object],
    inputs: list["Component"],
    outputs: list["Component"],
    name: str,
) -> None:
    """Until an answer comes, the last is marked as `waiting`, for it is about other inputs."""
    changes, ids = [each.change for each in inputs], json.dumps([x.elem_id for x in outputs])
    mark = "() => {{ for (const id of {}) document.getElementById(id).classList.{}('waiting'); }}"
    gradio.on(changes, None, js=mark.format(ids, "add"))
    event = gradio.on(changes, answer, inputs, outputs, api_name=name, **_LIVE)
    event.success(None, js=mark.format(ids, "remove"))


def _blend(gradio: ModuleType, codec: SentComp) -> list["Textbox"]:
    gradio.HTML("<h2>Between two sentences</h2>")
    ends, answer = (SENTENCES[4], SENTENCES[9]), functools.partial(blend, codec)
    with gradio.Row():
        with gradio.Column():
            first, second = (
                gradio.Textbox(ends[0], label="From"),
                gradio.Textbox(ends[1], label="To"),
            )
            share = gradio.Slider(0, 1, 0, step=0.1, label="How far along", elem_id="share")
        with gradio.Column():
            guess = gradio.HTML(answer(*ends, 0), elem_id="guess")
    _keep_answering(gradio, answer, [first, second, share], [guess], "blend")
    return [first, second]


def _noise(gradio: ModuleType, codec: SentComp) -> list["Textbox"]:
    gradio.HTML(f"<h2>Noise</h2><p>{_name(codec)} keeps the wording in the vector itself.</p>")
    answer = functools.partial(reconstruct, codec)
    with gradio.Row():
        with gradio.Column():
            text = gradio.Textbox(LONG_SENTENCE, label="Sentence", lines=4, max_lines=8)
            noise = gradio.Slider(
                0, MOST_NOISE, 0, step=0.05, label="Noise on the vector", elem_id="noise"
            )
        with gradio.Column():
            shown, picture = answer(LONG_SENTENCE, 0)
            outputs = [
                gradio.HTML(shown, elem_id="reconstruction"),
                gradio.HTML(picture, elem_id="picture"),
            ]
    _keep_answering(gradio, answer, [text, noise], outputs, "reconstruct")
    return [text]


def _keep_across_reloads(gradio: ModuleType, page: "Blocks", fields: list["Textbox"]) -> None:
    """In the tab's own storage, which is gone when the tab closes."""
    for field in fields:
        key = repr(f"sentcomp {field.label}")
        field.change(None, field, js=f"text => {{ sessionStorage.setItem({key}, text); }}")
        page.load(None, field, field, js=f"text => sessionStorage.getItem({key}) ?? text")


def _page(gradio: ModuleType, records: SentComp, vectors: SentComp) -> "Blocks":
    with gradio.Blocks(title="sentcomp", analytics_enabled=False) as page:
        gradio.HTML(
            f"<h1>sentcomp</h1><p>{_name(records)} stores each sentence or passage as one record, "
            "which can be searched by meaning and gives the text back exactly.</p>"
        )
        add_file_search(gradio, records)
        fields = [*_blend(gradio, records), *_noise(gradio, vectors)]
        _keep_across_reloads(gradio, page, fields)
    return page


def serve(codec: SentComp, port: int | None) -> None:
    """Serve the page on 127.0.0.1 until interrupted. With no `port`, it takes a free one.

    `codec` serves the views that suit its design, and a bundled model serves the others.
    """
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # read at import
    gradio = require("gradio", "demo")
    # System fonts: the default theme would fetch its own from a third party.
    theme = gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    if codec.writes_records:
        page = _page(gradio, codec, SentComp.from_pretrained(DEFAULT_MODEL))
    else:
        page = _page(gradio, SentComp.from_pretrained(RECORD_MODEL), codec)
    _, address, _ = page.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        theme=theme,
        css=static_file("page.css"),
        footer_links=[],
        max_file_size=MOST_FILE_BYTES,
        ssr_mode=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    print(f"The demo is at {address} (Ctrl-C stops it)", flush=True)
    page.block_thread()
