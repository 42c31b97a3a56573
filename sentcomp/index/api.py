"""`Index`, the public face of this package."""

import copy
import io
import math
import numbers
import os
from collections.abc import Iterable, Iterator, KeysView, Mapping, Set
from pathlib import Path
from typing import Any, Literal, Self

from ..codec import SentComp
from ..records.checks import checked_texts
from ..runtime.batches import in_batches
from ..runtime.bundled import RECORD_MODEL
from ..runtime.terminal import progress
from .query.exact import search_exactly
from .query.filters import parse_filter
from .query.hits import Found
from .query.search import ALL, Request, search
from .query.selection import Selection
from .store.coding import Coder, Job
from .store.database import Damaged, Database
from .store.entries import Document, Id
from .store.erasure import remove
from .store.index_file import IndexFile, check_exists, check_is_index
from .store.metadata import Metadata, checked_metadata
from .store.rebuilding import markup_text, upgrade

_QUERIES_PER_BATCH = 512
_INTEGERS = range(-(2**63), 2**63)

Model = str | os.PathLike[str] | SentComp


def checked_id(key: object) -> Id:
    """An int or a string that an index can hold. Raises `TypeError` or `ValueError` if not."""
    if isinstance(key, str):
        return str(checked_texts(key)[0])
    if isinstance(key, bool) or not isinstance(key, numbers.Integral):
        raise TypeError(f"an id is an int or a string, not {type(key).__name__}")
    if int(key) not in _INTEGERS:
        raise ValueError(f"the id {key} does not fit in 64 bits; give it as a string")
    return int(key)


def _checked_ids(ids: Id | Iterable[Id]) -> list[Id]:
    is_one = isinstance(ids, str | bytes) or not isinstance(ids, Iterable)
    return [checked_id(key) for key in ([ids] if is_one else ids)]  # type: ignore[union-attr]


def _loaded(model: Model) -> SentComp:
    codec = model if isinstance(model, SentComp) else SentComp.from_pretrained(model)
    if not codec.writes_records:
        raise ValueError(f"an index needs a model that writes records, such as {RECORD_MODEL}")
    return codec


def _checked_count(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if int(value) < least:
        raise ValueError(f"{name} is {value}, but starts from {least}")
    return min(int(value), ALL)


def _checked_score(score: object) -> float:
    if not isinstance(score, numbers.Real):
        raise TypeError(f"min_score must be a number, not {type(score).__name__}")
    if math.isnan(score):
        raise ValueError("min_score is NaN; give a number, or None")
    return float(score)


def coder_for(model: Model) -> Coder:
    return Coder(_loaded(model).records)  # later changes to the weights do not reach this


def open_existing(path: Path, model: Model, salvage: bool = False) -> IndexFile:
    """It never makes a file. Unlike `read_only`, it can undo a write that was interrupted."""
    check_is_index(path)
    return open_file(path, model, salvage)


def open_file(
    path: Path, model: Model, salvage: bool = False, read_only: bool = False
) -> IndexFile:
    """What an `Index` is made of, for the commands. `salvage` is that of `Database`."""
    coder = coder_for(model)
    if read_only:
        check_exists(path)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    return IndexFile(Database(path, salvage, is_read_only=read_only), coder)


class Index:
    """Documents in one SQLite file, which can be searched by meaning and given back exactly.

    The file holds their text in compressed form only. Threads may share it, and so may processes.

    >>> with Index("notes.index") as index:
    ...     _ = index.add(["The disk was full.", "Knead the dough."], ids=["a", "b"])
    ...     index.search("baking bread", k=1)[0].text
    'Knead the dough.'
    """

    def __init__(
        self, path: str | os.PathLike[str], model: Model = RECORD_MODEL, *, read_only: bool = False
    ) -> None:
        """Open an index, or make one if the file is missing.

        Args:
            path: the file, or ":memory:" for an index that is never saved.
            model: a model that writes records: a loaded one, a bundled name, a folder or a Hub id.
            read_only: never make or change a file, so that a mistyped path is an error.

        Raises:
            ValueError: the file is damaged, is not an index, has a newer format, or belongs to
                other weights; or the model does not write records.
            OSError: the file or the model cannot be opened. With `read_only`, a missing file is
                a `FileNotFoundError`.
        """
        self.path, self.codec = Path(path), _loaded(model)
        self.file = open_file(self.path, self.codec, read_only=read_only)  # internal

    def close(self) -> None:
        """Release the file. Every change is already saved."""
        self.file.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
        self._check_writable()
        texts = checked_texts(texts)
        if isinstance(ids, Set) and not isinstance(ids, KeysView) and len(ids) > 1:
            raise TypeError("a set of ids has no order to pair them with the texts by; pass a list")
        keys = [None] * len(texts) if ids is None else _checked_ids(ids)
        if len(keys) != len(texts):
            raise ValueError(f"there are {len(texts):,} text(s) and {len(keys):,} id(s)")
        described = zip(keys, texts, checked_metadata(metadata, len(texts)), strict=True)
        jobs = (Job(key, text, metadata=own) for key, text, own in described)
        if texts:
            upgrade(self.file)
        added: list[Id] = []
        with progress("Indexing", sum(map(len, texts)), "characters") as bar:
            for batch in self.file.coder.code(jobs, bar.update):
                with self.file.changing() as change:
                    for key, coded in batch:
                        added.append(change.next_int() if key is None else key)
                        change.add(coded, added[-1])
        return added

    def remove(self, ids: Id | Iterable[Id]) -> None:
        """Remove documents, and overwrite what the file held of them.

        That includes a file that has gone from its folder, and the original of a row's table. A
        table's name stands for all of its rows.

        Args:
            ids: one id, or an iterable of them.

        Raises:
            KeyError: an id is not in the index. Nothing is then removed.
            TypeError, OSError: as for `add`.
        """
        self._check_writable()
        remove(self.file, _checked_ids(ids))

    def __getitem__(self, key: Id) -> str:
        """A document's exact text. Of a file that is not text, such as a PDF, that is its words.

        Raises:
            KeyError: it is absent.
            ValueError: it is damaged.
        """
        with self.file.reading() as reader:
            origin = reader.catalog.origin_of(self._document(key))
            if origin and origin.is_markup:
                if (text := markup_text(self.file, origin)) is None:
                    raise Damaged(self.path, f"the original of {key!r} is lost")
                return text
        return self.searched_text(key)

    def searched_text(self, key: Id) -> str:
        """The text that a hit's `start` and `end` count in. It raises as `index[key]` does.

        That is `index[key]`, except that of a file in markup, such as HTML, it is only the words.
        """
        with self.file.reading() as reader:
            catalog, document = reader.catalog, self._document(key)
        if not (read := next(self.file.read(catalog, [document]), None)):
            raise self._absent(key)
        if (text := read.text) is None:
            raise Damaged(self.path, f"{key!r} differs from its checksum")
        return text

    def metadata(self, key: Id) -> Metadata:
        """A document's metadata, which is empty if it has none. It raises as `index[key]` does."""
        with self.file.reading() as reader:
            return copy.deepcopy(reader.metadata(self._document(key).first))

    def __contains__(self, key: object) -> bool:
        try:
            checked = checked_id(key)
        except (TypeError, ValueError):
            return False
        with self.file.reading() as reader:
            return checked in reader.catalog.by_id or checked in self.file.whole_catalog().by_id

    def __len__(self) -> int:
        """The number of documents."""
        with self.file.reading() as reader:
            return reader.count()

    def __iter__(self) -> Iterator[Id]:
        """The ids that it has now, oldest first. It may be changed meanwhile."""
        with self.file.reading():
            return iter(self.file.whole_catalog().ids())

    # The result's type depends on the argument's, as in `SentComp.decode`.
    def search(
        self,
        queries: str | Iterable[str],
        k: int | None = 10,
        candidates: int | None = None,
        *,
        exact: bool = False,
        where: Mapping[str, Any] | None = None,
        ids: Id | Iterable[Id] | None = None,
        per_document: int | Literal["auto"] | None = "auto",
        context: int = 0,
        min_score: float | None = None,
    ) -> Any:
        """Find the passages that are nearest to a query, in meaning and in words.

        Args:
            queries: one string, or any ordered iterable of them.
            k: the most hits to return, or `None` for all.
            candidates: how many passages to decode and score closely. More is better and slower.
                By default it is from 10 long ones to 30 short ones. With 0, only the hits are
                decoded, and they are ranked by their signs and words alone.
            exact: instead, list each passage that has the query's words in order, in any case.
            where: search only the documents whose metadata passes this filter, such as
                `{"team": "app", "week": {"$gte": 3}}`. It takes Chroma's operators.
            ids: search only these documents. Any that are absent are passed over.
            per_document: the most hits from one document, or `None` for no limit. By default it
                is 1, and with `exact` there is no limit.
            context: how many passages on each side go into a hit's `before` and `after`.
            min_score: leave out the hits that score less.

        Returns:
            A list of `Hit`, best first. Exact hits come in the order of the index, and all score
            1. Several queries give a list of such lists.

        Raises:
            TypeError: an argument has the wrong type.
            ValueError: a query is blank, a number is out of range, `where` is not a filter, or the
                file is damaged.
        """
        texts = checked_texts(queries)
        if per_document == "auto":
            per_document = None if exact else 1
        request = Request(
            ALL if k is None else _checked_count("k", k, 1),
            None if candidates is None else _checked_count("candidates", candidates, 0),
            ALL if per_document is None else _checked_count("per_document", per_document, 1),
            _checked_count("context", context, 0),
            -math.inf if min_score is None else _checked_score(min_score),
            Selection(
                None if where is None else parse_filter(where),
                None if ids is None else _checked_ids(ids),
            ),
        )
        if not all(text.strip() for text in texts):
            raise ValueError("a query is empty; give some words to search for")
        results: list[list[Found]] = []
        if exact:
            results = [search_exactly(self.file, text, request) for text in texts]
        else:
            with progress("Searching", len(texts), "queries") as bar:
                for batch in in_batches(texts, _QUERIES_PER_BATCH):
                    results += search(self.file, batch, request)
                    bar.update(len(batch))
        hits = [[found.hit for found in own] for own in results]
        return hits[0] if isinstance(queries, str) else hits

    def _document(self, key: Id) -> Document:
        key = checked_id(key)
        with self.file.reading() as reader:
            # A catalog that lacks other documents, through damage, may still have this one.
            document = reader.catalog.by_id.get(key) or self.file.whole_catalog().by_id.get(key)
        if not document:
            raise self._absent(key)
        return document

    def _absent(self, key: Id) -> KeyError:
        return KeyError(f"{self.path} has no document with the id {key!r}")

    def _check_writable(self) -> None:
        if self.file.database.is_read_only:
            raise io.UnsupportedOperation(f"{self.path}: is open with read_only; leave that out")
