"""The view of a search's hits."""

import html
import itertools
import re
from collections.abc import Sequence

from ..index import Hit
from .library import Placed
from .markup import note, own_text


def _place(placed: Placed) -> str:
    hit, name, line = placed
    number = f", {hit.page_name}" if hit.page_name else f":{line}" if name else f"line {line}"
    return f'<bdi>{html.escape(name)}</bdi><span class="number">{html.escape(number)}</span>'


def _marked(hit: Hit) -> str:
    """With the query's words marked, and the best sentence in bold if there are others."""
    tags: list[tuple[str, ...]] = [()] * len(hit.text)  # for each character
    if hit.text[hit.best] != hit.text:
        tags[hit.best] = [("b",)] * len(tags[hit.best])
    for span in hit.matches:
        tags[span] = [("mark", *own) for own in tags[span]]
    parts = []
    for own, run in itertools.groupby(zip(tags, hit.text, strict=True), key=lambda pair: pair[0]):
        part = html.escape("".join(character for _, character in run))
        for tag in own:
            part = f"<{tag}>{part}</{tag}>"
        parts.append(part)
    return "".join(parts)


def _row(placed: Placed) -> str:
    hit, place, marked = placed.hit, _place(placed), _marked(placed.hit)
    if hit.before or hit.after:
        before, after = (
            f'<span class="context">{html.escape(text)}</span>' for text in (hit.before, hit.after)
        )
        place += '<label class="more"><input type="checkbox"> Context</label>'
        marked = before + marked + after
    marked = re.sub(r"\n\s*\n", "\n", marked)  # a gap would look like the end of the hit
    return f'<tr><td class="place">{place}</td><td>{own_text(marked, "hit")}</td></tr>'


def show_hits(hits: Sequence[Placed]) -> str:
    if not hits:
        return note("Type a query, and give some text to search.")
    caption = note("Each hit is found by its meaning and words, and read from the index.")
    return f'<table class="plain hits">{"".join(map(_row, hits))}</table>{caption}'
