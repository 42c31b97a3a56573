"""`sentcomp demo`: a web page for trying a checkpoint. Visitors' text is always escaped."""

import base64
import functools
import html
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.image import imsave

from ._sample_text import LONG_SENTENCE, QUERIES, SENTENCES
from .codec import SentComp
from .evaluation.examples import round_trip
from .evaluation.text import verdict
from .runtime.extras import require

_MOST_CHARACTERS = 2000
_MOST_SENTENCES = 500
_HITS = 5
_PICTURE_COLUMNS = 64
_CSS = """
.reconstruction { font-size: 1.25em; white-space: pre-wrap; overflow-wrap: anywhere; }
.reconstruction mark { background: #ffd0cc; color: #8a1100; text-decoration: underline wavy; }
.note { opacity: 0.75; }
.vector { width: 100%; image-rendering: pixelated; border: 1px solid #8884; }
.hits, .hits tr, .hits td { border: none !important; }
.hits td { padding: 0.25em 1em 0.25em 0 !important; white-space: pre-wrap; }
"""


def _note(message: str) -> str:
    return f'<p class="note">{html.escape(message)}</p>'


def _check_size(text: str, what: str) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"{what} has {len(text):,} characters; try at most {_MOST_CHARACTERS:,}")


def _picture(vector: np.ndarray, meaning_size: int) -> str:
    cells = np.pad(vector, (0, -len(vector) % _PICTURE_COLUMNS)).reshape(-1, _PICTURE_COLUMNS)
    reach, png = 3 * float(np.sqrt(np.mean(vector**2))), io.BytesIO()
    imsave(png, cells, cmap=colormaps["RdBu_r"], vmin=-reach, vmax=reach, format="png")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    parts = (
        f" The first {meaning_size} carry meaning, and the rest the wording."
        if meaning_size
        else ""
    )
    caption = _note(f"The vector's {len(vector)} numbers, red above zero and blue below.{parts}")
    return f'<img class="vector" alt="The sentence vector" src="{source}">{caption}'


class _Answers:
    """The HTML for each thing that a visitor can do."""

    def __init__(self, codec: SentComp) -> None:
        self._codec = codec
        self._index = functools.lru_cache(maxsize=8)(self._encode_lines)

    def reconstruct(self, text: str | None, noise: float | None) -> tuple[str, str]:
        if not text:
            return _note("Type a sentence."), ""
        try:
            _check_size(text, "the text")
            trip = round_trip(self._codec, text, noise or 0.0)
        except ValueError as error:
            return _note(f"Cannot encode that: {error}."), ""
        marked = "".join(
            ("<mark>{}</mark>" if wrong else "{}").format(html.escape(x)) for x, wrong in trip.spans
        )
        shown = f'<p class="reconstruction">{marked}</p>{_note(verdict(trip))}'
        return shown, _picture(trip.vector, self._codec.model.config.meaning_size)

    def _encode_lines(self, lines: tuple[str, ...]) -> np.ndarray:
        return self._codec.encode(lines)

    def search(self, query: str | None, listing: str | None) -> str:
        lines = tuple(line for line in (listing or "").splitlines() if line.strip())
        if not query or not query.strip() or not lines:
            return _note("Type a query, and some sentences to search.")
        try:
            if len(lines) > _MOST_SENTENCES:
                raise ValueError(
                    f"the list has {len(lines):,} lines; try at most {_MOST_SENTENCES}"
                )
            _check_size(query, "the query")
            _check_size(max(lines, key=len), "a line")
            vectors, wanted = self._index(lines), self._codec.encode(query)
        except ValueError as error:
            return _note(f"Cannot search: {error}.")
        cosines = self._codec._meaning_of(vectors) @ self._codec._meaning_of(wanted)
        best = np.argsort(-cosines, kind="stable")[:_HITS]
        hits = zip(cosines[best], self._codec.decode(vectors[best]), strict=True)
        rows = "".join(
            f"<tr><td>{cosine:.2f}</td><td>{html.escape(x)}</td></tr>" for cosine, x in hits
        )
        has_meaning = self._codec.model.config.meaning_size
        caveat = (
            "" if has_meaning else " This model has no meaning part, so the order follows wording."
        )
        return f'<table class="hits">{rows}</table>' + _note(
            f"Each hit is decoded from its vector.{caveat}"
        )


def _page(gradio: Any, codec: SentComp) -> Any:
    answers, listing = _Answers(codec), "\n".join(SENTENCES)
    # Not queued, because the queue polls, and that alone would take longer than the model.
    live = {"queue": False, "show_progress": "hidden", "trigger_mode": "always_last"}
    with gradio.Blocks(title="sentcomp", analytics_enabled=False) as page:
        name = html.escape(Path(codec.model.name_or_path).name)
        gradio.HTML(f"<h1>sentcomp</h1><p>{name} turns a sentence into one vector, and back.</p>")
        with gradio.Row():
            with gradio.Column():
                text = gradio.Textbox(LONG_SENTENCE, label="Sentence", lines=4, max_lines=8)
                noise = gradio.Slider(0, 1.5, value=0, step=0.05, label="Noise on the vector")
            with gradio.Column():
                first = answers.reconstruct(LONG_SENTENCE, 0)
                outputs = [gradio.HTML(first[0], elem_id="reconstruction"), gradio.HTML(first[1])]
        gradio.HTML("<h2>Search by meaning</h2>")
        with gradio.Row():
            sentences = gradio.Textbox(
                listing, label="Sentences, one per line", lines=8, max_lines=8
            )
            with gradio.Column():
                query = gradio.Textbox(QUERIES[0], label="Query")
                hits = gradio.HTML(answers.search(QUERIES[0], listing), elem_id="hits")
        gradio.on([text.change, noise.change], answers.reconstruct, [text, noise], outputs, **live)
        gradio.on(
            [query.change, sentences.change], answers.search, [query, sentences], hits, **live
        )
    return page


def serve(codec: SentComp, port: int | None) -> None:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # read at import
    gradio = require("gradio", "demo")
    # System fonts: the default theme would fetch its own from a third party.
    theme = gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    page = _page(gradio, codec)
    _, address, _ = page.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        theme=theme,
        css=_CSS,
        footer_links=[],
        ssr_mode=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    print(f"The demo is at {address} (Ctrl-C stops it)", flush=True)
    page.block_thread()
