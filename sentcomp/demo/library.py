"""The view of a search: an index in memory that follows a visitor's texts, and its hits."""

import hashlib
import html
import itertools
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..codec import SentComp
from ..index import Index
from ..index.query.hits import Found
from ..index.query.phrases import matched_words
from ..index.query.search import Request, search
from ..index.store.coding import Coder
from ..index.store.entries import Origin, Stored
from ..index.text.cutting import Landmarks
from ..sources.sentences import cut_at_sentences
from .markup import MOST_IN_A_FIELD, check_size, note, own_text
from .texts import Text

_REQUEST = Request(k=5, context=1)
_BLANK_LINES = re.compile(r"\n\s*\n")


class _Entry(NamedTuple):
    """A document of the index: a file, or a sentence of the typed text."""

    text: Text
    first_line: int = 1


class _DecodedOnce(Coder):
    """Keeps each text that it decodes, because the page searches again at every keystroke."""

    def __init__(self, coder: Coder) -> None:
        super().__init__(coder.codec)
        self.texts: dict[Stored | None, str | None] = {}

    def decode(self, stored: Sequence[Stored | None]) -> list[str | None]:
        if new := [passage for passage in stored if passage not in self.texts]:
            self.texts.update(zip(new, super().decode(new), strict=True))
        return [self.texts[passage] for passage in stored]


def _sentences(typed: Text) -> Iterator[_Entry]:
    """Typed text is often a list of unrelated sentences, which passages would run together."""
    line = 1
    for piece in cut_at_sentences(typed.words):
        if sentence := piece.strip():
            yield _Entry(Text("", sentence), line + piece.count("\n", 0, piece.index(sentence)))
        line += piece.count("\n")


def _entries(texts: Sequence[Text]) -> dict[str, _Entry]:
    """By ids that depend on their own content, so that an edit leaves the others as they are.

    A file's id is a path that ends in its name, which the index searches too.
    """
    entries, copies = {}, Counter[str]()
    for text in texts:
        for entry in [_Entry(text)] if text.name else _sentences(text):
            digest = hashlib.sha256(ascii(entry.text).encode()).hexdigest()
            copies[digest] += 1
            entries[f"{digest}-{copies[digest]}/{text.name}"] = entry
    return entries


def _place(found: Found, entry: _Entry) -> str:
    text, number = entry.text, ""
    if found.hit.page:
        number = f", page {found.hit.page}"
    elif text.has_lines:
        line = entry.first_line + found.hit.line - 1
        number = f":{line}" if text.name else f"line {line}"
    return f'<bdi>{html.escape(text.name)}</bdi><span class="number">{number}</span>'


def _marked(found: Found, query: str) -> str:
    """With the query's words marked, and the best sentence in bold if there are others."""
    text = found.hit.text
    tags: list[tuple[str, ...]] = [()] * len(text)  # for each character
    if text[found.best] != text:
        tags[found.best] = [("b",)] * len(tags[found.best])
    for span in matched_words(text, query):
        tags[span] = [("mark", *own) for own in tags[span]]
    parts = []
    for own, run in itertools.groupby(zip(tags, text, strict=True), key=lambda pair: pair[0]):
        part = html.escape("".join(character for _, character in run))
        for tag in own:
            part = f"<{tag}>{part}</{tag}>"
        parts.append(part)
    return "".join(parts)


def _row(found: Found, entry: _Entry, query: str) -> str:
    hit, place, marked = found.hit, _place(found, entry), _marked(found, query)
    if hit.before or hit.after:
        before, after = (
            f'<span class="context">{html.escape(text)}</span>' for text in (hit.before, hit.after)
        )
        place += '<label class="more"><input type="checkbox"> Context</label>'
        marked = before + marked + after
    marked = _BLANK_LINES.sub("\n<br>", marked)  # other line breaks flow with the page
    return f'<tr><td class="place">{place}</td><td>{own_text(marked, "hit")}</td></tr>'


class Library:
    """One visitor's index."""

    def __init__(self, codec: SentComp) -> None:
        self._index = Index(":memory:", codec)
        self._index.file.coder = self._coder = _DecodedOnce(self._index.file.coder)
        self._lock = threading.Lock()

    def show_hits(self, query: str, texts: Sequence[Text]) -> str:
        """Search exactly these texts. Raises `ValueError` if the query is too long."""
        check_size(query, "the query", MOST_IN_A_FIELD)
        entries = _entries(texts)
        with self._lock:
            self._hold(entries)
            (hits,) = search(self._index.file, [query], _REQUEST) if query.strip() else [[]]
        if not hits:
            return note("Type a query, and give some text to search.")
        rows = "".join(_row(found, entries[str(found.hit.id)], query) for found in hits)
        caption = "Each hit is found by its meaning and words, and decoded from the index."
        return f'<table class="plain hits">{rows}</table>{note(caption)}'

    def _hold(self, entries: dict[str, _Entry]) -> None:
        if gone := [key for key in self._index if key not in entries]:
            self._index.remove(gone)
            self._coder.texts.clear()
        new = {key: text for key, (text, _) in entries.items() if key not in self._index}
        prepared = [self._coder.prepare(x.words, Landmarks(x.page_starts)) for x in new.values()]
        if batch := list(zip(new, self._coder.complete(prepared, lambda _: None), strict=True)):
            with self._index.file.changing() as change:
                for key, coded in batch:
                    if entries[key].text.name:
                        change.add(coded, origin=change.put_origin(Origin(key)))
                    else:
                        change.add(coded, key)
