"""One visitor's index, in memory, which follows the text that they type and the files they drop."""

import hashlib
import logging
import re
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..codec import SentComp
from ..index import Hit, Id, Index
from ..runtime.terminal import logger
from ..sources.kinds import is_document
from ..sources.sentences import cut_at_sentences

MOST_CHARACTERS = 200_000  # in all, so that indexing takes seconds and not minutes
MOST_FILE_BYTES = 10 * 2**20

_ADVICE_ABOUT_A_FLAG = re.compile(r"; [^;]*--encoding[^;]*?( if that is wrong)?$")


class File(NamedTuple):
    name: str
    id: Id
    passages: tuple[str, ...]
    warnings: list[str]


class Placed(NamedTuple):
    hit: Hit
    name: str  # of its file; empty if it was typed
    line: int


def _sentences(typed: str) -> dict[Id, tuple[str, int]]:
    """Each with its line, by an id that an edit to the others leaves as it is.

    Typed text is often a list of unrelated sentences, which passages would run together.
    """
    found: dict[Id, tuple[str, int]] = {}
    line, copies = 1, Counter[str]()
    for piece in cut_at_sentences(typed):
        if sentence := piece.strip():
            copies[sentence] += 1
            own_line = line + piece.count("\n", 0, piece.index(sentence))
            found[f"/{copies[sentence]} {sentence!a}"] = sentence, own_line
        line += piece.count("\n")
    return found


@contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    """This thread's, such as of pages that were not read. A visitor would not see the log."""
    thread, warnings = threading.get_ident(), []

    def goes_to_log(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return record.thread != thread

    logger.addFilter(goes_to_log)
    try:
        yield warnings
    finally:
        logger.removeFilter(goes_to_log)


def _for_a_visitor(message: str, path: Path) -> str:
    """They never saw this path, and have no command line to put a flag on."""
    cause = message.removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")
    return _ADVICE_ABOUT_A_FLAG.sub(r"; save it as UTF-8\1", cause)


class Library:
    """A file is known by the key that `add_file` gives. An unknown key is a `KeyError`."""

    def __init__(self, codec: SentComp) -> None:
        self._index, self._lock = Index(":memory:", codec), threading.Lock()
        self._files: dict[str, File] = {}
        self._searched: set[str] = set()  # the keys of the last search
        self._folder = tempfile.TemporaryDirectory()
        weakref.finalize(self, self._folder.cleanup)

    def add_file(self, name: str, content: bytes) -> tuple[str, list[str]]:
        """Its key and any warnings. Raises `ValueError`, with a cure that a visitor can follow."""
        key = hashlib.sha256(ascii(name).encode() + content).hexdigest()
        with self._lock:
            if key in self._files:
                return key, self._files[key].warnings
            folder = tempfile.mkdtemp(dir=self._folder.name)
            path = Path(folder, re.sub(r"[^\w.-]+", " ", name)[-60:].lstrip(". ") or "file")
            path.write_bytes(content)
            before = set(self._index)
            try:
                with _collecting_warnings() as warnings:
                    as_text = None if is_document(path.name) else "text"
                    self._index.update(path, format=as_text, stop_after="words")
            except ValueError as error:
                raise ValueError(_for_a_visitor(str(error), path)) from error
            finally:
                path.write_bytes(b"")  # if it were missing, a copy would count as its new name
            warnings = [_for_a_visitor(warning, path) for warning in warnings]
            added = list(set(self._index) - before)
            words = self._index.read(added[0], fresh=False).text if added else ""
            if not words.strip() or len(words) > MOST_CHARACTERS:
                self._index.remove(added)
                raise ValueError(
                    f"has more than the {MOST_CHARACTERS:,} characters that this page takes; "
                    "use `sentcomp index`"
                    if words.strip()
                    else next(iter(warnings), "has no text")
                )
            self._index.finish(stop_after="meaning")
            everything = self._index.search(
                "the", None, candidates=0, ids=added, per_document=None, fresh=False
            )
            passages = tuple(hit.text for hit in sorted(everything, key=lambda hit: hit.start))
            self._files[key] = File(name, added[0], passages, warnings)
        return key, warnings

    def pieces(self, typed: str, keys: Sequence[str]) -> list[tuple[str, ...]]:
        """The typed sentences, then each file's passages. Raises `ValueError` past the limit."""
        files = [self._files[key].passages for key in keys]
        if (total := len(typed) + sum(len(x) for own in files for x in own)) > MOST_CHARACTERS:
            raise ValueError(
                f"that is {total:,} characters, and this page takes {MOST_CHARACTERS:,} in all; "
                "remove some, or use `sentcomp index`"
            )
        return [tuple(sentence for sentence, _ in _sentences(typed).values()), *files]

    def search(self, query: str, typed: str, keys: Sequence[str]) -> list[Placed]:
        """Search exactly these texts, and forget earlier ones. It raises as `pieces` does."""
        index = self._index
        with self._lock:
            self.pieces(typed, keys)
            sentences = _sentences(typed)
            for key in self._searched.difference(keys):  # a newer file may be yet to be named
                del self._files[key]
            self._searched = set(keys)
            names = {file.id: file.name for file in self._files.values()}
            if gone := [key for key in index if key not in sentences and key not in names]:
                index.remove(gone)
            if new := [key for key in sentences if key not in index]:
                index.add([sentences[key][0] for key in new], new)
            if not query.strip():
                return []
            ids = [*sentences, *(self._files[key].id for key in keys)]
            hits = index.search(query, 5, ids=ids, per_document=None, context=1, fresh=False)
        return [
            Placed(hit, names[hit.id], hit.line)
            if hit.id in names
            else Placed(hit, "", sentences[hit.id][1] + hit.line - 1)
            for hit in hits
        ]
