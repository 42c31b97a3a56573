"""The demo's layout and its server."""

import html
import os
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ..codec import SentComp
from ..evaluation.sample_text import LONG_SENTENCE, QUERIES, SENTENCES
from ..runtime.extras import require
from .answers import Answers

if TYPE_CHECKING:
    from gradio import Blocks

_CSS = """
.reconstruction { font-size: 1.25em; white-space: pre-wrap; overflow-wrap: anywhere; }
.reconstruction mark { background: #ffd0cc; color: #8a1100; text-decoration: underline wavy; }
.note { opacity: 0.75; }
.vector { width: 100%; image-rendering: pixelated; border: 1px solid #8884; }
.hits, .hits tr, .hits td { border: none !important; }
.hits td { padding: 0.25em 1em 0.25em 0 !important; white-space: pre-wrap; }
"""


def _page(gradio: ModuleType, codec: SentComp) -> "Blocks":
    answers, listing = Answers(codec), "\n".join(SENTENCES)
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
    """Serve the page on 127.0.0.1 until interrupted. With no `port`, it takes a free one."""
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
