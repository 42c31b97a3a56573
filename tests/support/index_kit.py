"""What the index's tests share: some text, some files, and ways to look at and spoil an index."""

import io
import itertools
import os
import re
import select
import signal
import sqlite3
import traceback
from contextlib import closing, contextmanager, suppress
from unittest import mock

import zstandard

from support.text import make_sentences

SENTENCES = make_sentences(400, seed=9)
STORY = "\n\n".join(" ".join(SENTENCES[start : start + 4]) for start in range(0, 80, 4))
FILES = {
    "story.txt": STORY.encode(),
    "README.md": b"# The dog\r\n\r\nIt left.  \r\n",
    "deep/wide.log": "Zoë saw 🦆\n".encode("utf-16"),
    "deep/old.txt": "The café left.".encode("cp1252"),
    "deep/empty.txt": b"",
}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def pdf_of(*pages):
    """A PDF with a line of text, or nothing, on each page."""
    kids = " ".join(f"{4 + 2 * place} 0 R" for place in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in pages:
        drawing = f"BT /F 10 Tf 50 400 Td ({text}) Tj ET"
        page = f"/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page{page}>>")
        objects.append(f"<</Length {len(drawing)}>>stream\n{drawing}\nendstream")
    body = "".join(f"{n} 0 obj\n{x}\nendobj\n" for n, x in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def flip(path, bit):
    content = bytearray(path.read_bytes())
    content[bit // 8] ^= 1 << bit % 8
    path.write_bytes(content)


def flip_in(path, table, column, byte=0):
    """Flip a bit of the table's first row."""
    number, blob = sql(path, f"SELECT number, {column} FROM {table} ORDER BY 1")[0]
    spoilt = bytearray(blob)
    spoilt[byte] ^= 4
    sql(path, f"UPDATE {table} SET {column} = ? WHERE number = ?", bytes(spoilt), number)


def killed(work, statements):
    """Run `work` in a child that is killed at that many SQL statements. Says whether it was."""

    def connect(*arguments, **options):
        connection = real_connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")  # so that a transaction soon reaches the file
        connection.set_trace_callback(count)
        return connection

    def count(statement):
        if not statement.startswith(("SELECT", "PRAGMA")) and next(counter) == statements:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched():
        sqlite3.connect = connect
        work()

    real_connect, counter = sqlite3.connect, itertools.count()
    return in_child(watched) == -signal.SIGKILL


def in_child(work):
    """The exit code of a forked process that runs `work`, or minus the signal that ended it."""
    if not (child := os.fork()):
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code <= 0
    return code


@contextmanager
def interrupted(action, events, folder, statement="BEGIN IMMEDIATE"):
    """Run `action` once, after so many such statements and openings of files under `folder`."""

    def count(*_):
        if next(counter) == events:
            action()

    def connect(*arguments, **options):
        connection = real_connect(*arguments, **options)
        connection.set_trace_callback(lambda x: x == statement and count())
        return connection

    def opened(path, *arguments, **options):
        if str(path).startswith(str(folder)):
            count()
        return real_open(path, *arguments, **options)

    real_connect, real_open, counter = sqlite3.connect, io.open, itertools.count()
    with mock.patch("sqlite3.connect", connect), mock.patch("io.open", opened):
        yield
    if next(counter) <= events:
        action()


@contextmanager
def rival(work, patience=0.3):
    """Yield a function that starts `work` in another process, and gives it a head start."""
    (start, starting), (ended, ending) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        try:
            os.read(start, 1)
            work()
            os._exit(0)
        except BaseException:
            os.write(ending, traceback.format_exc()[-4000:].encode())
        finally:
            os._exit(1)
    os.close(ending)
    try:
        yield lambda: os.write(starting, b"!") and select.select([ended], [], [], patience)
    finally:
        os.write(starting, b"!")
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        failure = os.read(ended, 4096).decode()
        for descriptor in (start, starting, ended):
            os.close(descriptor)
    assert code == 0, failure


def blobs_of(path):
    """Every blob of every row."""
    tables = sql(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    rows = (row for (table,) in tables for row in sql(path, f"SELECT * FROM {table}"))
    return [blob for row in rows for blob in row if isinstance(blob, bytes) and any(blob)]


def legible_bytes(path):
    """All that can be read in an index without its model: its bytes, and its zstd frames'."""
    parts = [path.read_bytes()]
    for blob in blobs_of(path):
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), blob):
            with suppress(zstandard.ZstdError):
                parts.append(
                    zstandard.ZstdDecompressor().decompressobj().decompress(blob[frame.start() :])
                )
    return b"\0".join(parts)


def leftovers(path, earlier_blobs):
    """Pieces of rows that the index no longer has, which are still in its file."""
    kept, content = b"".join(blobs_of(path)), path.read_bytes()
    pieces = (
        blob[start : start + 16] for blob in earlier_blobs for start in range(0, len(blob), 64)
    )
    return [x for x in pieces if len(set(x)) > 8 and x in content and x not in kept]
