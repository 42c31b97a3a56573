"""`sentcomp extract`: files back byte for byte, and rows and other documents as JSON Lines."""

import gzip
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...runtime.terminal import describe_error, logger, progress
from ..store.catalog import Catalog
from ..store.coding import Coder
from ..store.documents import Read, original_blocks, read_documents, read_original, text_bytes
from ..store.entries import Document, Origin, with_parents
from ..store.index_file import IndexFile
from ..store.snapshot import Snapshot
from .output_folder import OutputFolder

_RECORDS, _DAMAGED, _GONE = "records.jsonl", "_damaged", "_gone"


class Extracted(NamedTuple):
    """What `Index.extract` did.

    Attributes:
        written: how many documents were written.
        gone: how many gone files were left in the index.
    """

    written: int
    gone: int


class _Plan:
    """Where each file goes. No name is used twice, or for both a file and a folder."""

    def __init__(self, catalog: Catalog, with_gone: bool) -> None:
        origins = [x for x in catalog.origins.values() if with_gone or not x.gone]
        self.origins = {origin.number for origin in origins}
        self._tops = {origin.name.partition("/")[0] for origin in origins}
        self.names: dict[int, str] = {}  # by origin
        self._files: set[str] = set()
        self._folders: set[str] = set()
        # What is there now has first claim to a name, unless it is empty. Then the newest has.
        origins.sort(key=lambda x: (x.size == 0, x.is_gone, -x.number))
        for origin in origins:
            if origin.original or (origin.is_plain_text and catalog.has_documents(origin)):
                self._place(origin)

    def own_name(self, name: str) -> str:
        """For something that extraction adds."""
        while name in self._tops:
            name = f"_{name}"
        return name

    def _place(self, origin: Origin) -> None:
        name = origin.name
        if origin.gone == "damaged":
            name = f"{self.own_name(_DAMAGED)}/kept-{origin.number}.txt"
            logger.warning(f"{origin.name} was damaged; what is left of it is in {name}")
        elif name in self._folders or not self._files.isdisjoint(with_parents(name)):
            if origin.size == 0 and name in self._files:
                return  # it was emptied, and what it held before has its name
            moved = f"{self.own_name(_GONE)}/{origin.number}/{name}"
            logger.warning(f"{name}: another file has that name, so this one goes to {moved}")
            name = moved
        self.names[origin.number] = name
        self._files.add(name)
        self._folders.update(itertools.islice(with_parents(name), 1, None))


def _zipped(data: bytes, origin: Origin) -> bytes:
    zipped, seconds = io.BytesIO(), max(origin.modified or 0, 0) // 10**9 % 2**32
    with gzip.GzipFile(Path(origin.name).name, "wb", fileobj=zipped, mtime=seconds) as file:
        file.write(data)
    return zipped.getvalue()


class _Extraction:
    def __init__(self, snapshot: Snapshot, coder: Coder, plan: _Plan, out: OutputFolder) -> None:
        self._snapshot, self._coder, self._plan, self._out = snapshot, coder, plan, out
        self._catalog = catalog = snapshot.catalog
        self.written, self.damaged, self.blocked = 0, catalog.lost_documents, 0
        self.bar = progress("Extracting", len(catalog.documents), "documents")

    def write_originals(self) -> None:
        for number in self._plan.names:
            origin = self._catalog.origins[number]
            if not origin.original:
                continue
            if (parts := read_original(self._snapshot, origin)) is None:
                self.damaged += 1
                logger.warning(f"{origin.name}: its original is damaged")
            elif self._write(self._plan.names[number], original_blocks(parts), origin):
                self.written += not origin.is_table  # a table's documents are its rows

    def write_texts(self, documents: list[Document]) -> None:
        for read in read_documents(self._snapshot, self._coder, documents):
            self.bar.update()
            origin, text = read.origin, read.text
            data = text_bytes(text, origin) if origin and text is not None else None
            if not origin or data is None:
                self._save_remains(read)
            else:
                name = self._plan.names[origin.number]
                blocks = [_zipped(data, origin) if origin.gzipped else data]
                self.written += self._write(name, blocks, origin)

    def write_records(self, documents: list[Document]) -> None:
        def lines() -> Iterator[bytes]:
            for read in read_documents(self._snapshot, self._coder, documents):
                self.bar.update()
                if read.text is None or self._catalog.is_orphan(read.document):
                    damaged.append(read)
                    continue
                fields: dict[str, object] = {
                    "id": read.document.id_given(read.origin),
                    "text": read.text,
                }
                fields |= {"metadata": read.metadata} if read.metadata else {}
                line = f"{json.dumps(fields, ensure_ascii=False)}\n"
                yield line.encode("utf-8", "backslashreplace")

        damaged: list[Read] = []
        if self._write(self._plan.own_name(_RECORDS), lines(), None):
            self.written += len(documents) - len(damaged)
        for read in damaged:
            self._save_remains(read)

    def _write(self, name: str, blocks: Iterable[bytes], origin: Origin | None) -> bool:
        try:
            self._out.write(name, blocks, origin)
        except OSError as error:
            self.blocked += 1
            logger.warning(f"{name} is left out: {describe_error(error)}")
            return False
        return True

    def _save_remains(self, read: Read) -> None:
        """What is left of a damaged document goes where nobody will take it for the whole."""
        self.damaged += 1
        is_named = not self._catalog.is_orphan(read.document)
        label = read.document.id_given(read.origin) if is_named else "a document with no name"
        name = f"{self._plan.own_name(_DAMAGED)}/{read.document.first}.txt"
        is_saved = bool(read.remains) and self._write(name, [read.remains.encode()], None)
        logger.warning(f"{label} is damaged" + f"; what is left of it is in {name}" * is_saved)


def extract(file: IndexFile, folder: Path, overwrite: bool, with_gone: bool) -> Extracted:
    """Write every document under `folder`, as the index is now.

    Raises:
        FileExistsError: a file is in the way and `overwrite` is false. Nothing is written.
        ValueError: some documents are damaged or cannot be written. All the others are written.
    """
    with file.frozen() as copy, copy.reading() as snapshot:
        return _extract(copy, snapshot, OutputFolder(folder, overwrite, file.path), with_gone)


def _extract(file: IndexFile, snapshot: Snapshot, out: OutputFolder, with_gone: bool) -> Extracted:
    catalog = snapshot.catalog
    plan = _Plan(catalog, with_gone)
    texts, records = [], []
    for document in catalog.documents.values():
        origin = catalog.origin_of(document)
        if origin and origin.number not in plan.origins:
            continue
        has_only_words = origin and origin.is_document and not origin.original
        if not document.is_file or has_only_words:
            records.append(document)
        elif not origin or (origin.number in plan.names and not origin.original):
            texts.append(document)

    if not out.overwrite:
        for number, name in plan.names.items():
            # What is gone can then be restored among the files that are still there.
            out.check_free(name, catalog.origins[number].digest if with_gone else None)
        if records:
            out.check_free(plan.own_name(_RECORDS))
    extraction = _Extraction(snapshot, file.coder, plan, out)
    with extraction.bar, out.opened():
        extraction.write_originals()
        extraction.write_texts(texts)
        if records:
            extraction.write_records(records)

    damaged = max(extraction.damaged, catalog.lost_origins)
    faults = [f"{damaged:,} document(s) are damaged"] if damaged else []
    faults += [f"{extraction.blocked:,} file(s) could not be written"] if extraction.blocked else []
    if faults:
        cure = "restore it from a copy, or index its sources again" if damaged else "see above"
        raise ValueError(
            f"{file.path}: {' and '.join(faults)}, and the other {extraction.written:,} were "
            f"extracted; {cure}"
        )
    left = (x for x in catalog.origins.values() if x.number not in plan.origins)
    return Extracted(extraction.written, sum(map(catalog.holds_anything, left)))
