"""`Index`, the public face of this package."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from ..records.checks import checked_texts
from ..runtime.bundled import RECORD_MODEL
from .folders.extract import Extracted, extract
from .folders.listing import Entry, entries
from .folders.summary import Updated
from .folders.watch import watch
from .query import excerpts
from .query.request import Count, Paths, Request, checked_globs
from .query.search import search
from .store import by_id, passes
from .store.coding import Coder
from .store.entries import Id, checked_id, checked_ids
from .store.index_file import IndexFile, open_file
from .store.metadata import Metadata
from .store.model import Model, record_codec
from .store.verification import Verified, verify


class Index:
    """Documents in one SQLite file, which can be searched by meaning and given back exactly.

    The file holds their text in compressed form only. Threads may share it, and so may processes.

    >>> with Index("notes.index") as index:
    ...     _ = index.add(["The disk was full.", "Knead the dough."], ids=["a", "b"])
    ...     index.search("baking bread", k=1)[0].text
    'Knead the dough.'
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: Model = RECORD_MODEL,
        *,
        read_only: bool = False,
        lazy: bool = False,
    ) -> None:
        """Open an index, or make one if the file is missing.

        Args:
            path: the file, or ":memory:" for an index that is never saved.
            model: a model that writes records: a loaded one, a bundled name, a folder or a Hub id.
            read_only: never make or change a file, so that a mistyped path is an error.
            lazy: neither make nor open the file until it is used, and then open even one that was
                cut short, so that `extract`, `verify` and `update` can deal with it.

        Raises:
            ValueError: the file is damaged, is not an index, has a newer format, or belongs to
                other weights; or the model does not write records.
            OSError: the file or the model cannot be opened. With `read_only`, a missing file is
                a `FileNotFoundError`.
        """
        self.path, self.codec = Path(path), record_codec(model)
        self._opened = functools.cache(
            lambda: open_file(self.path, Coder(self.codec), read_only, salvage=lazy)
        )
        if not lazy:
            self._opened()

    @property
    def file(self) -> IndexFile:
        """For this package's own use."""
        return self._opened()

    def close(self) -> None:
        """Release the file. Every change is already saved."""
        if self._opened.cache_info().currsize:
            self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(
        self,
        *sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        column: str | None = None,
        id_column: str | None = None,
        encoding: str | None = None,
        format: str | None = None,
        originals: bool | None = None,
        exclude: str | Iterable[str] = (),
        ignore: bool | None = None,
        keep_missing: bool | None = None,
        prune: bool = False,
        dry_run: bool = False,
        stop_after: passes.StopAfter = None,
    ) -> Updated:
        """Store what is new in some files and folders, as `sentcomp index` does.

        A file that has gone is hidden but kept. Damage is mended. If another run is writing, this
        one waits for it. Every choice but the last three is remembered, and `None` leaves it be.

        Args:
            sources: files, folders, Hub datasets, or "-" for standard input. By default they are
                those that the index remembers, or else the working folder.
            column, id_column: a table's columns of text and of ids. "" forgets the choice.
            encoding, format: how to read the files, where that is not detected. "" forgets it.
            originals: whether to keep the bytes of tables, PDFs and the like beside their text.
            exclude: more globs of files to leave out. "" forgets the earlier ones.
            ignore: whether to leave out what `.gitignore` files name.
            keep_missing: whether files stay searchable after they have left their folders.
            prune: erase these sources' gone files.
            dry_run: change nothing, and only say what would be done.
            stop_after: "words" or "meaning", to leave the later passes for `finish`.

        Raises:
            OSError: a source is missing, or the index cannot be written.
            ValueError: a choice is bad, a folder is empty, or a file that you named cannot be read.
                A file in a folder is only skipped, with a warning.
        """
        from .folders.arguments import Settings  # a search need not wait for these
        from .folders.update import update

        globs = [exclude] if isinstance(exclude, str) else list(exclude)
        how_to_read = column, id_column, encoding, format, originals
        settings = Settings(*how_to_read, globs, ignore, keep_missing, prune, dry_run, stop_after)
        return update(self.path, self._opened, Coder(self.codec), sources, settings)

    def finish(self, stop_after: passes.StopAfter = None) -> None:
        """Run the passes that an `update` left undone. It reads no source.

        Args:
            stop_after: "meaning", to give passages their signs but not yet shrink the file.
        """
        passes.check_stop_after(stop_after)
        self.file.database.check_writable()
        passes.finish(self.file, stop_after)

    def watch(self, stop_after: passes.StopAfter = None) -> None:
        """Run `update` whenever a source changes, until interrupted. A failure is only a warning.

        Args:
            stop_after: as for `update`. By default the file is shrunk once changes have ceased.
        """
        passes.check_stop_after(stop_after)
        self.file.database.check_writable()
        update = functools.partial(self.update, stop_after=stop_after or "meaning")
        shrink_for = None if stop_after else functools.partial(passes.shrink_for, self.file)
        watch(self.sources, self.path, update, shrink_for)

    @property
    def sources(self) -> list[str]:
        """The folders, files and datasets that `update` remembers."""
        with self.file.reading() as snapshot:
            return [source.location for source in snapshot.state.sources]

    def extract(
        self, folder: str | os.PathLike[str], *, gone: bool = False, overwrite: bool = False
    ) -> Extracted:
        """Write the files back byte for byte, and the other documents as `records.jsonl`.

        Args:
            folder: where to write. It is made if it is missing.
            gone: also write the files that have gone from their folders.
            overwrite: replace files that are in the way.

        Raises:
            FileExistsError: a file is in the way. Nothing is then written.
            ValueError: some documents are damaged or cannot be written. The others are written.
        """
        return extract(self.file, Path(folder), overwrite, gone)

    def verify(self) -> Verified:
        """Test every checksum and decode every document. The result is true if all is sound."""
        return verify(self.file)

    def entries(self, *, rows: bool = False, gone: bool = False) -> list[Entry]:
        """What `sentcomp list` shows: files and tables by name, and then added documents.

        Args:
            rows: also each row of each table.
            gone: only what is gone.
        """
        return entries(self.file, rows, gone)

    def add(
        self,
        texts: str | Iterable[str],
        ids: Id | Iterable[Id] | None = None,
        metadata: Mapping[str, Any] | Iterable[Mapping[str, Any] | None] | None = None,
    ) -> list[Id]:
        """Store documents of any length. One with an id that is in use replaces the old one.

        Each is saved whole or not at all, and only once its records have given it back.

        Args:
            texts: one string, or any ordered iterable of them.
            ids: an int or a string for each. By default, those after the highest int in use.
            metadata: a dict of JSON values for each, or `None`. It replaces any that was stored.

        Returns:
            The ids, in order.

        Raises:
            TypeError: a text is not a string, an id is neither an int nor a string, either come in
                a set, which has no order, or metadata holds what JSON cannot.
            ValueError: the numbers of texts, ids and dicts differ, a text is not valid Unicode, the
                ints of 64 bits have run out, or the file is damaged.
            OSError: the file cannot be written. `TimeoutError` means another process holds it, and
                `io.UnsupportedOperation` that it was opened with `read_only`.
        """
        return by_id.add(self.file, texts, ids, metadata)

    def remove(self, ids: Id | Iterable[Id]) -> int:
        """Erase documents from every copy that the file has of them, and say how many went.

        That includes a file that has gone from its folder, and the original of a row's table. A
        table's name stands for all of its rows, and a folder's, ending in "/", for its files.

        Args:
            ids: one id, or an iterable of them.

        Raises:
            KeyError: an id is not in the index. Nothing is then removed.
            TypeError, OSError: as for `add`.
        """
        return by_id.remove(self.file, checked_ids(ids))

    def holds(self, key: Id) -> bool:
        """Whether `remove` would take this id. Unlike `in`, it sees tables and what is gone."""
        return by_id.holds(self.file, checked_id(key))

    def __getitem__(self, key: Id) -> str:
        """A document's exact text. Of a file that is not text, such as a PDF, that is its words.

        Raises:
            KeyError: it is absent.
            ValueError: it is damaged.
        """
        return by_id.text(self.file, checked_id(key))

    def searched_text(self, key: Id) -> str:
        """The text that a hit's `start` and `end` count in. It raises as `index[key]` does.

        That is `index[key]`, except that it follows a changed file, and that of a file in markup,
        such as HTML, it is only the words.
        """
        return self.read(key).text

    def metadata(self, key: Id) -> Metadata:
        """A document's metadata, which is empty if it has none. It raises as `index[key]` does."""
        return by_id.metadata(self.file, checked_id(key))

    def __contains__(self, key: object) -> bool:
        return by_id.contains(self.file, key)

    def __len__(self) -> int:
        """The number of documents."""
        with self.file.reading() as snapshot:
            return snapshot.state.visible

    def __iter__(self) -> Iterator[Id]:
        """The ids that it has now, oldest first. It may be changed meanwhile."""
        with self.file.reading() as snapshot:
            return iter(snapshot.whole_catalog().ids())

    # The result's type depends on the argument's, as in `SentComp.decode`.
    def search(
        self,
        queries: str | Iterable[str],
        k: Count = "auto",
        candidates: int | None = None,
        *,
        exact: bool = False,
        regex: bool = False,
        where: Mapping[str, Any] | None = None,
        ids: Id | Iterable[Id] | None = None,
        path: Paths = None,
        per_document: Count = "auto",
        context: int = 0,
        min_score: float | None = None,
        fresh: bool = True,
    ) -> Any:
        """Find the passages that are nearest to a query, in meaning and in words.

        Args:
            queries: one string, or any ordered iterable of them.
            k: the most hits, or `None` for all. By default 10, and all with `exact` or `regex`.
            candidates: how many passages to read and score closely. More is better and slower.
                With 0, hits are ranked by their signs and words alone.
            exact: instead, list each passage that has the query's words in order, in any case.
            regex: instead, list each line that matches the query as a regular expression.
            where: search only the documents whose metadata passes this filter, such as
                `{"team": "app", "week": {"$gte": 3}}`. It takes Chroma's operators.
            ids: search only these documents. Any that are absent are passed over.
            path: search only the files that match this glob, or these. "!" leaves them out.
            per_document: the most hits from one document, or `None` for no limit. By default it
                is 1, and with `exact` or `regex` there is no limit.
            context: how many passages, or lines, on each side go into `before` and `after`.
            min_score: leave out the hits that score less.
            fresh: search the sources' new and changed files as they now are. Nothing is written.

        Returns:
            `Hits`, a list of `Hit`, best first. With `exact` or `regex` they come in the order of
            the index, and all score 1. Several queries give a list of such lists.

        Raises:
            TypeError: an argument has the wrong type.
            ValueError: a query is blank, a number is out of range, a filter, glob or pattern is
                wrong, or the file is damaged.
        """
        request = Request.checked(
            k, candidates, exact, regex, where, ids, path, per_document, context, min_score, fresh
        )
        hits = search(self.file, checked_texts(queries), request)
        return hits[0] if isinstance(queries, str) else hits

    def read(
        self,
        key: Id,
        *,
        start: int | None = None,
        line: int | None = None,
        page: int | None = None,
        before: int = 0,
        after: int | None = None,
        fresh: bool = True,
    ) -> excerpts.Excerpt:
        """A document's text as a search sees it, or a part of that. No more is decoded.

        Args:
            key: its id.
            start, line, page: where to start, counted as in a hit. Give at most one.
            before: how many characters to give before that place.
            after: how many to give from it on. By default, the rest of the page or the document.
            fresh: as for `search`.

        Raises:
            KeyError: it is absent.
            ValueError: it has no such place, or it is damaged.
        """
        return excerpts.read(self.file, checked_id(key), start, line, page, before, after, fresh)

    def files(self, path: Paths = None, *, fresh: bool = True) -> list[excerpts.File]:
        """What a search covers: files and tables by name, and then added documents.

        Args:
            path, fresh: as for `search`.
        """
        return excerpts.files(self.file, checked_globs(path), fresh)
