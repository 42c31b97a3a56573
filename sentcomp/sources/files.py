"""A file's bytes, from the disk or from memory, and unzipped if need be."""

import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from .limits import check_unpacked, stream_limit

_BLOCK_BYTES = 2**16


@dataclass(frozen=True)
class ByteFile:
    content: Path | bytes = field(repr=False)
    name: str  # for messages

    @property
    def stored_size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def is_gzipped(self) -> bool:
        with self.open_stored() as stored:
            return stored.read(2) == b"\x1f\x8b"

    def open_stored(self) -> IO[bytes]:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        """With no limit, so go through its `blocks` first."""
        with self.open_stored() as stored:
            yield cast(IO[bytes], gzip.open(stored)) if self.is_gzipped else stored  # noqa: SIM115

    def blocks(self, limit: int | None = None) -> Iterator[bytes]:
        """Raises `ValueError` if the gzip data is damaged, or unpacks past `limit` bytes."""
        limit = limit or stream_limit(self.stored_size)
        try:
            with self.open_bytes() as file:
                while block := file.read(_BLOCK_BYTES):
                    check_unpacked(self.name, file.tell(), limit)
                    yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(
                f"{self.name}: the gzip data is cut short or damaged ({error}); copy the file again"
            ) from error

    def head(self) -> bytes:
        return next(self.blocks(), b"")

    def measure(self, limit: int | None = None) -> int:
        """Its size when unzipped. None of it is kept, so one that swells takes no memory."""
        return sum(map(len, self.blocks(limit))) if self.is_gzipped else self.stored_size

    def read(self) -> bytes:
        self.measure()
        with self.open_bytes() as file:
            return file.read()

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """For formats that are read from their end. Gzip is unzipped to a temporary file."""
        with tempfile.TemporaryFile() if self.is_gzipped else self.open_stored() as file:
            if self.is_gzipped:
                file.writelines(self.blocks())
                file.seek(0)
            yield file
