"""`sentcomp index`: bringing an index up to date with its sources. Nothing is erased unasked."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...runtime.terminal import Progress, logger, progress
from ...sources.columns import NoTextColumn
from ...sources.finding import LocalSource, Source, local_source
from ...sources.kinds import is_text_document
from ..store.entries import Id, Origin
from ..store.index_file import IndexFile
from .apply import Update, Updater
from .missing import settle_missing
from .plan import Item, Planner, skip
from .reading import Settings, Text, list_ids, read_rows, read_text, read_words
from .walk import Argument

UNREADABLE = (ValueError, OSError, ModuleNotFoundError)


class _Table(NamedTuple):
    update: Update
    ids: set[Id]
    is_named: bool


def refuse_empty_folders(arguments: Sequence[Argument]) -> None:
    """Such a folder is more often a mistake, or a disk that is away, than a wish."""
    for argument in arguments:
        if argument.is_folder and not argument.paths:
            raise ValueError(
                f"{argument.text}: holds no files; nothing was changed (if you deleted them on "
                "purpose, see --keep-missing and --prune)"
            )


def open_item(item: Item, settings: Settings) -> Source:
    """As a table or as plain text. Raises one of `UNREADABLE`."""
    check_name(item)
    if not isinstance(path := item.source, Path):
        return path
    if path.match("cache-*.arrow"):
        raise ValueError(f"{path}: is a cache of other files' rows; name it to read it")
    options = settings.options
    return local_source(
        path, str(path), replace(options, format="text") if item.origin.is_document else options
    )


def check_name(item: Item) -> None:
    """Raises `ValueError` if it cannot have its id."""
    origin, old, source, *_ = item
    where = source if isinstance(source, Path) else source.name
    if origin.name.encode("utf-8", "replace").decode() != origin.name:
        raise ValueError(f"{where}: its name is not valid UTF-8; rename it")
    if old and old.location != origin.location:
        raise ValueError(f"{where}: another file already has the id {origin.name}; rename it")


class Sync:
    """`counts` has the documents `written` and `removed`, and all that `Planner` counts."""

    def __init__(self, file: IndexFile, settings: Settings) -> None:
        self._file, self._settings = file, settings
        self.counts: Counter[str] = Counter()

    def run(self, arguments: Sequence[Argument]) -> None:
        """Add what is new and replace what has changed. Only then set aside what has gone."""
        items = Planner(self._file, self._settings, self.counts).plan(arguments)
        sizes = [item.origin.size for item in items]  # a dataset's is not known
        total = None if None in sizes else sum(filter(None, sizes))
        tables: list[_Table] = []
        with progress("Indexing", total, "bytes") as bar:
            updater = Updater(self._file, self._settings, self.counts, bar)
            updater.store_texts(self._texts(items, tables, bar))
            for table in self._without_clashes(tables):
                updater.store_table(table.update, table.ids)
        missing = settle_missing(self._file, arguments, self._settings.prune)
        missing.report(replaced=updater.kept)
        self.counts["removed"] += missing.documents

    def _texts(
        self, items: list[Item], tables: list[_Table], bar: Progress
    ) -> Iterator[tuple[Origin | None, Text]]:
        """Read each item that is one document, with what it replaces. Others go in `tables`."""
        for item in items:
            read = None
            try:
                read = self._read_document(item) if item.origin.is_document else self._read(item)
            except UNREADABLE as error:
                skip(self.counts, error, item.is_named, is_notable=item.origin.is_document)
            if isinstance(read, _Table):
                tables.append(read)
            elif read:
                yield item.old, read
            else:
                bar.update(item.origin.size or 0)

    def _read(self, item: Item) -> Text | _Table:
        source = open_item(item, self._settings)
        if table := self._as_table(item, source):
            return table
        assert isinstance(source, LocalSource)
        return read_text(item.origin._replace(is_document=False), source, self._settings)

    def _read_document(self, item: Item) -> Text | _Table | None:
        """Broken markup is still text, and is stored as that unless its words are stored."""
        assert isinstance(item.source, Path)
        check_name(item)
        try:
            return read_words(item.origin, item.source, self._settings)
        except ValueError as error:
            if not is_text_document(item.source) or (item.old and item.old.is_document):
                raise
            text = None if item.is_current else self._read(item)
            logger.warning(f"indexed as plain text: {error}")
            self.counts["unchanged"] += item.is_current
            return text

    def _as_table(self, item: Item, source: Source) -> _Table | None:
        """`None` if it is to be read as text, as any file in a folder is that gives no rows."""
        origin = item.origin._replace(encoding=None)
        may_be_text = False
        if isinstance(source, LocalSource):
            if source.format == "text" or (source.text_file and not origin.size):
                return None
            may_be_text = not item.is_named and source.text_file is not None
            origin = origin._replace(gzipped=source.file.is_gzipped)
        try:
            ids, has_text = list_ids(read_rows(origin.name, source, self._settings))
        except ValueError as error:
            old, has_no_column = item.old, isinstance(error, NoTextColumn)
            # Rows that are stored stay, rather than go because of a typing mistake or a lost flag.
            is_meant = has_no_column and old and old.digest and self._settings.reads_as_before(old)
            if not may_be_text or (old and old.is_table and not is_meant):
                raise
            if not has_no_column:
                logger.warning(f"indexed as plain text: {error}")
            return None
        if may_be_text and not has_text:
            return None
        return _Table(Update(origin, item.old, source), ids, item.is_named)

    def _without_clashes(self, tables: list[_Table]) -> Iterator[_Table]:
        """A row may move from one table to another, but no two may have its id."""
        ids_of = {table.update.origin.name: table.ids for table in tables}
        for table in tables:
            if self._settings.id_column and (clash := self._clash(table, ids_of)):
                skip(self.counts, clash, table.is_named)
            else:
                yield table

    def _clash(self, table: _Table, ids_of: dict[str, set[Id]]) -> ValueError | None:
        catalog, name = self._file.whole_catalog(), table.update.origin.name
        for key in table.ids & catalog.by_id.keys():
            holder = catalog.by_id[key]
            owner = catalog.origin_of(holder)
            if not owner or owner.name == name or holder.is_file:
                continue
            if owner.name in ids_of:
                still_has_it = key in ids_of[owner.name]
            else:
                still_has_it = not owner.location or os.path.lexists(owner.location)
            if still_has_it:
                return ValueError(
                    f"{table.update.source.name}: {owner.name} already has the id {key!r}; leave "
                    "out --id-column, or use another index"
                )
        return None
