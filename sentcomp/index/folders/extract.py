"""`sentcomp extract`: files back byte for byte, and rows and other documents as JSON Lines."""

import gzip
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...runtime.terminal import describe_error, logger, progress
from ..store.catalog import Catalog
from ..store.entries import Document, Origin
from ..store.index_file import IndexFile, Read
from ..store.rebuilding import read_original, text_bytes
from ..store.snapshot import original_blocks
from .naming import with_parents
from .output_folder import OutputFolder

_RECORDS, _DAMAGED, _GONE = "records.jsonl", "_damaged", "_gone"
_GAP = "\n[part of this text is lost]\n"


class _Plan:
    """Where each file goes. No name is used twice, or for both a file and a folder."""

    def __init__(self, catalog: Catalog, with_gone: bool) -> None:
        origins = [x for x in catalog.origins.values() if with_gone or x.number not in catalog.gone]
        self.origins = {origin.number for origin in origins}
        self._tops = {origin.name.partition("/")[0] for origin in origins}
        self.names: dict[int, str] = {}  # by origin
        self._files: set[str] = set()
        self._folders: set[str] = set()
        # What is there now has first claim to a name, unless it is empty. Then the newest has.
        origins.sort(key=lambda x: (x.size == 0, x.number in catalog.gone, -x.number))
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
        if name in self._folders or not self._files.isdisjoint(with_parents(name)):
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
    def __init__(self, file: IndexFile, catalog: Catalog, plan: _Plan, out: OutputFolder) -> None:
        self._file, self._catalog, self._plan, self._out = file, catalog, plan, out
        self.written, self.damaged, self.blocked = 0, catalog.lost_documents, 0
        self.bar = progress("Extracting", len(catalog.documents), "documents")

    def write_originals(self) -> None:
        for number in self._plan.names:
            origin = self._catalog.origins[number]
            if not origin.original:
                continue
            if (parts := read_original(self._file, origin)) is None:
                self.damaged += 1
                logger.warning(f"{origin.name}: its original is damaged")
            elif self._write(self._plan.names[number], original_blocks(parts), origin):
                self.written += not origin.is_table  # a table's documents are its rows

    def write_texts(self, documents: list[Document]) -> None:
        for read in self._file.read(self._catalog, documents):
            self.bar.update()
            origin, text = read.origin, read.text
            data = text_bytes(text, origin) if origin and text is not None else None
            if not origin or data is None:
                self._save_remains(read)
            else:
                name = self._plan.names.get(origin.number, origin.name)
                blocks = [_zipped(data, origin) if origin.gzipped else data]
                self.written += self._write(name, blocks, origin)

    def write_records(self, documents: list[Document]) -> None:
        def lines() -> Iterator[bytes]:
            for read in self._file.read(self._catalog, documents):
                self.bar.update()
                if read.text is None or self._catalog.is_orphan(read.document):
                    damaged.append(read)
                    continue
                fields: dict[str, object] = {
                    "id": read.document.id_given(read.origin),
                    "text": read.text,
                }
                fields |= {"metadata": read.metadata} if read.metadata else {}
                yield f"{json.dumps(fields, ensure_ascii=False)}\n".encode(
                    "utf-8", "backslashreplace"
                )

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
        runs = itertools.groupby(read.texts, lambda text: text is None)
        text = "".join(_GAP if is_lost else "".join(filter(None, own)) for is_lost, own in runs)
        private = Origin(name, mode=0o600)
        is_saved = any(read.texts) and self._write(name, [text.encode()], private)
        logger.warning(f"{label} is damaged" + f"; what is left of it is in {name}" * is_saved)


def extract(file: IndexFile, folder: Path, overwrite: bool, with_gone: bool = False) -> int:
    """Write every document under `folder`, and return how many there are.

    Raises:
        FileExistsError: a file is in the way and `overwrite` is false. Nothing is written.
        ValueError: some documents are damaged or cannot be written. All the others are written.
    """
    with file.reading() as reader:
        catalog = reader.catalog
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

    out = OutputFolder(folder, overwrite, file.path)
    if not overwrite:
        for number, name in plan.names.items():
            # What is gone can then be restored among the files that are still there.
            out.check_free(name, catalog.origins[number].digest if with_gone else None)
        if records:
            out.check_free(plan.own_name(_RECORDS))
    folder.mkdir(parents=True, exist_ok=True)
    extraction = _Extraction(file, catalog, plan, out)
    with extraction.bar:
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
    return extraction.written
