import codecs
import gzip
import json
import os
import resource
import signal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset

from sentcomp.sources import text_files
from support.paths import RELEASED
from support.text import make_sentences

TEXT = "  Chapter 1\r\n\r\nThe café cost €3.  “Fine,” he\rsaid.\n\n\t" + "no stop " * 200
FILES = {
    "utf-8": (TEXT + "🦆\ufeff\x1b[2J").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16 unmarked": TEXT.encode("utf-16-le"),
    "windows-1252": TEXT.encode("cp1252") + b"\x81",
    "empty": b"",
    "only a mark": codecs.BOM_UTF8,
}


@pytest.fixture
def encode(tmp_path, sentcomp):
    def run(name, content, *options):
        (tmp_path / name).write_bytes(content)
        return sentcomp("encode", tmp_path / name, "--out", tmp_path / "v.parquet", *options)

    return run


@pytest.mark.parametrize(
    ("kind", "dtype"), [*((kind, "float32") for kind in FILES), ("bom", "float16"), ("bom", "int8")]
)
def test_a_text_file_comes_back_byte_for_byte(kind, dtype, encode, sentcomp, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_CHARACTERS_PER_READ", 700)
    assert encode("a.txt", FILES[kind], "--dtype", dtype).code == 0
    assert sentcomp("decode", tmp_path / "v.parquet", "--out", tmp_path / "b.txt").code == 0
    assert (tmp_path / "b.txt").read_bytes() == FILES[kind]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", b"<meta charset=sjis>\r\n<p>" + "雨だ。<script>x()".encode("shift_jis")),
        ("a.html", "<p>Zoë &amp; I</p>".encode("utf-16")),
        ("a.eml", "Subject: Café\r\n\r\nIt rained.\r\n".encode()),
        ("a.ipynb", b'{"cells": [{"source": "cut short'),
    ],
)
def test_a_document_that_is_a_text_file_comes_back_with_its_markup(
    name, content, encode, sentcomp, tmp_path
):
    assert "Latin-1" not in encode(name, content, "--model", "sentcomp-base").err
    sentcomp("decode", tmp_path / "v.parquet", "--out", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == content


def test_mail_in_mixed_encodings_comes_back_whole_but_has_no_lines(encode, sentcomp, tmp_path):
    content = "Subject: Шёл дождь\n\nCaf".encode() + b"\xe9\n"
    encode("a.eml", content, "--model", "sentcomp-base", "--lines").fails_with(
        "a.eml", "--encoding"
    )
    assert "read as Latin-1" in encode("a.eml", content, "--model", "sentcomp-base").err
    sentcomp("decode", tmp_path / "v.parquet", "--out", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == content


def test_a_binary_document_is_sent_to_other_commands(encode):
    encode("a.pdf", b"%PDF-1.4").fails_with("a.pdf", "sentcomp split", "sentcomp index")


def test_a_gzipped_file_comes_back_unzipped(encode, sentcomp, tmp_path):
    encode("a.txt.gz", gzip.compress(TEXT.encode()))
    assert sentcomp("decode", tmp_path / "v.parquet").out == TEXT


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_pandas_and_datasets_open_one_vector_per_line(dtype, encode, codec, tmp_path):
    lines = ["One. Two.", "", " three "]
    encode("a.txt", "\r\n".join(lines).encode(), "--lines", "--dtype", dtype)
    frame = pd.read_parquet(tmp_path / "v.parquet")
    assert list(frame) == ["vector", *["scale"] * (dtype == "int8")]
    vectors = np.stack(frame["vector"])
    assert vectors.dtype == dtype
    scales = frame[["scale"]].to_numpy() if dtype == "int8" else 1
    np.testing.assert_allclose(vectors * scales, codec.encode(lines), atol=0.02)
    rows = load_dataset("parquet", data_files=str(tmp_path / "v.parquet"))["train"]
    assert codec.decode(rows["vector"][:]) == lines


def test_rows_keep_their_order_and_their_line_breaks(encode, sentcomp, tmp_path):
    outcome = encode("a.csv", b'id;Text\n1;"One.\nTwo."\n2;\n3;=SUM(A1)\n')
    assert "1 empty or null" in outcome.err
    decoded = sentcomp("decode", tmp_path / "v.parquet").out.splitlines()
    assert [json.loads(line)["text"] for line in decoded] == ["One.\nTwo.", "", "=SUM(A1)"]
    long = json.dumps({"text": "word " * 200}).encode()
    encode("a.jsonl", b'{"text": "Hi."}\n' + long, "--overwrite").fails_with(
        "line 2", "limit of 126"
    )


def test_nothing_is_overwritten_unasked(encode, sentcomp, tmp_path):
    encode("a.txt", b"First.")
    encode("a.txt", b"Second.").fails_with("already exists", "--overwrite")
    decode = ("decode", tmp_path / "v.parquet", "--out", tmp_path / "a.txt")
    sentcomp(*decode).fails_with("already exists")
    assert sentcomp(*decode, "--overwrite").code == 0
    assert (tmp_path / "a.txt").read_bytes() == b"First."


@pytest.mark.parametrize("options", [(), ("--lines",)])
def test_damage_and_other_weights_are_refused(options, encode, sentcomp, tiny_run, tmp_path):
    encode("a.txt", "\n".join(make_sentences(20)).encode(), *options)
    path, out = tmp_path / "v.parquet", ("--out", tmp_path / "b.txt")
    sentcomp("decode", path, "--model", tiny_run, *out).fails_with(
        "other weights", "sentcomp-small"
    )
    content, table = path.read_bytes(), pq.read_table(path)
    flipped = content[:5000] + bytes([content[5000] ^ 1]) + content[5001:]
    for damaged in (content[:-100], flipped):
        path.write_bytes(damaged)
        sentcomp("decode", path, *out).fails_with("cut short")
    pq.write_table(table.slice(0, 19), path)
    sentcomp("decode", path, *out).fails_with("cut short")
    pq.write_table(table.replace_schema_metadata({"sentcomp": '{"format_version": 2}'}), path)
    sentcomp("decode", path, *out).fails_with("upgrade")
    pq.write_table(table.replace_schema_metadata({}), path)
    sentcomp("decode", path, *out).fails_with("not written by")
    assert not (tmp_path / "b.txt").exists()


@pytest.mark.parametrize("command", ["encode", "prepare"])
def test_a_write_that_fails_leaves_no_output(command, sentcomp, tokenizer_folder, tmp_path):
    (tmp_path / "a.txt").write_text(" ".join(make_sentences(600)))
    options = ["--tokenizer", tokenizer_folder] * (command == "prepare")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (20_000, limits[1])
    )  # a write fails as on a full disk
    try:
        outcome = sentcomp(command, tmp_path / "a.txt", "--out", tmp_path / "out", *options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    outcome.fails_with("File too large")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt"]


def test_a_released_file_still_decodes(sentcomp):
    sentences = json.loads((RELEASED / "small-sentences.json").read_text("utf-8"))
    assert sentcomp("decode", RELEASED / "small-format-1.parquet").out == "\r\n".join(sentences)


def test_rows_that_cannot_come_back_are_refused_by_name(sentcomp, tmp_path):
    table, out = tmp_path / "a.csv", tmp_path / "a.parquet"
    table.write_text("id,text\n1,it rained.\n2,It Snowed.\n")
    command = ("encode", table, "--model", "sentcomp-tiny", "--out", out)
    sentcomp(*command).fails_with("1 row(s)", "a.csv, line 3", "sentcomp-base", "--inexact")
    assert not out.exists()
    assert "line 3" in sentcomp(*command, "--inexact").err and out.exists()


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_a_private_file_stays_private_there_and_back(sentcomp, tmp_path):
    diary, encoded, back = (tmp_path / name for name in ("diary.txt", "x.parquet", "back.txt"))
    diary.write_text("It rained.")
    diary.chmod(0o600)
    sentcomp("encode", diary, "--out", encoded, "--model", "sentcomp-base")
    sentcomp("decode", encoded, "--out", back)
    assert [path.stat().st_mode & 0o777 for path in (encoded, back)] == [0o600, 0o600]
