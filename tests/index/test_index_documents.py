"""PDFs, web pages, mail, base64 and tables' columns in an index. Readers have their own tests."""

import base64
import gzip
import json
import random
import shutil
import sys

import pytest

from sentcomp import Index
from sentcomp.index.folders import reading
from sentcomp.index.store import entries
from sentcomp.sources import finding, limits
from sentcomp.sources.options import ReadOptions
from support.index_kit import SENTENCES, contents, flip_in, pdf_of, write_files
from support.paths import ROOT

PICTURE = base64.b64encode(random.Random(0).randbytes(9000)).decode()
PAGE = f"""<html><head><title>Ferries</title>
<style>
p {{ colour: The walrus sang at dawn }}
</style></head>
<body><img src="data:image/png;base64,{PICTURE}">
<p>The caf&eacute; is <b>shut</b> on Sundays.
   The walrus sang at dawn.</p>

<p>Zoë saw a narwhal.</p></body></html>
"""
MAIL = b"Subject: Lunch\nContent-Transfer-Encoding: base64\n\n" + base64.b64encode(b"An okapi ate.")
FILES = {
    "report.pdf": pdf_of("The dog left.", "", "A zebra came home."),
    "page.html": PAGE.encode("cp1252"),
    "mail.eml.gz": gzip.compress(MAIL),
}


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "f", FILES)


def places(index, query):
    return [(hit.id, hit.page) for hit in index.search(query, None, exact=True)]


def test_words_are_searched_and_originals_come_back(run, folder, index, tmp_path):
    assert "3 document(s) written" in run("index", folder).err
    assert places(index, "zebra") == [("f/report.pdf", 3)]
    assert places(index, "left. A zebra") == [("f/report.pdf", 1)]
    assert places(index, "okapi") == [("f/mail.eml.gz", None)]
    assert places(index, "colour") == places(index, "body") == []
    assert index["f/page.html"] == PAGE and index["f/mail.eml.gz"] == MAIL.decode()
    assert index["f/report.pdf"] == "The dog left.\n\nA zebra came home.\n"
    for hit in index.search("the", None, per_document=None):
        assert index.searched_text(hit.id)[hit.start : hit.end] == hit.text
    assert run("search", "zebra", "--exact").out.endswith(
        "f/report.pdf:3: [page 3] A zebra came home.\n"
    )
    assert json.loads(run("search", "zebra", "--exact", "--json").out)["page"] == 3
    assert "0 document(s) written" in run("index", folder).err and run("verify").code == 0
    assert "wrote 3 document(s)" in run("extract", "--out", tmp_path / "out").err
    assert contents(tmp_path / "out") == {f"f/{name}": data for name, data in FILES.items()}


def test_a_hit_in_markup_has_the_line_of_the_file(run, folder, index):
    cells = [{"cell_type": "markdown", "source": ["# Tides\n", "\n", "The moon pulls the sea."]}]
    notebook = json.dumps({"cells": cells, "nbformat": 4}, indent=1)
    run("index", write_files(folder, {"n.ipynb": notebook}))
    for word, line in [("ferries", 1), ("shut", 6), ("walrus", 7), ("narwhal", 9), ("moon", 8)]:
        (hit,) = index.search(word, exact=True)
        assert hit.line == line and word in index[hit.id].split("\n")[line - 1].lower()


def test_pages_lines_and_metadata_outlast_mending(run, folder, index):
    run("index", write_files(folder, {"t.csv": "text,n\nA dog.,1\n"}))
    before = [
        (*x, x.start, x.metadata, x.page) for x in index.search("the", None, per_document=None)
    ]
    flip_in(index.path, "words", "data")
    assert "0 document(s) written" in run("index", folder).err and run("verify").code == 0
    after = [
        (*x, x.start, x.metadata, x.page) for x in index.search("the", None, per_document=None)
    ]
    assert after == before and {each[-1] for each in after} == {None, 1, 3}


def test_markup_whose_original_is_damaged_is_never_extracted_as_its_words(run, index, tmp_path):
    run("index", write_files(tmp_path / "f", {"page.html": PAGE}))
    flip_in(index.path, "originals", "data")
    with pytest.raises(ValueError, match="damaged"):
        index["f/page.html"]
    run("extract", "--out", tmp_path / "out").fails_with("damaged")
    assert not contents(tmp_path / "out")
    run("index", write_files(tmp_path / "other", {"a.txt": "A dog."}))
    assert index.verify() and "narwhal" in index["f/page.html"]
    assert run("index", tmp_path / "f").code == 0 and index["f/page.html"] == PAGE


def test_without_originals_only_markup_keeps_its_bytes(run, folder, tmp_path):
    run("index", folder)
    run("index", folder, "--no-originals")
    run("extract", "--out", tmp_path / "out")
    found = contents(tmp_path / "out")
    assert json.loads(found.pop("records.jsonl"))["id"] == "f/report.pdf"
    assert found == {f"f/{name}": FILES[name] for name in ("page.html", "mail.eml.gz")}


def test_an_unreadable_document_is_named_and_what_was_stored_stays(run, folder, index, tmp_path):
    run("index", folder)
    scans = {f"scan{number}.pdf": pdf_of("") for number in range(12)}
    write_files(folder, scans | {"report.pdf": b"%PDF-1.4 cut", "mail.eml.gz": b"\x1f\x8b cut"})
    for sources in ([folder, "--prune"], sorted(folder.iterdir())):
        outcome = run("index", *sources)
        assert outcome.code == 0 and "14 skipped" in outcome.err
        assert all(name in outcome.err for name in [*scans, "report.pdf", "mail.eml.gz"])
    run("index", folder / "scan0.pdf").fails_with("scanned")
    run("extract", "--out", tmp_path / "out")
    assert contents(tmp_path / "out/f") == FILES and places(index, "zebra")


def test_broken_markup_is_stored_as_text(run, index, tmp_path):
    folder = write_files(tmp_path / "f", {"n.ipynb": '{"cells": [{"source": "A zebra'})
    assert "as plain text" in run("index", folder).err
    assert "0 document(s) written" in run("index", folder).err
    assert places(index, "cells") == [("f/n.ipynb", None)]


def test_files_from_before_their_readers_are_picked_up(run, folder, index, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(reading, "is_document", lambda _: False)
        earlier.setattr(finding, "is_document", lambda _: False)
        earlier.setattr(entries, "reader_version", lambda _: 0)
        run("index", folder)
    assert places(index, "colour") and not places(index, "okapi")
    with monkeypatch.context() as bare:
        bare.setitem(sys.modules, "pypdfium2", None)
        assert "[documents]" in run("index", folder).err
    assert places(index, "okapi") and not places(index, "colour") and not places(index, "zebra")
    assert "1 document(s) written" in run("index", folder).err and places(index, "zebra")


def test_base64_is_stored_but_is_never_a_hit(index, coded):
    wrapped = "\n".join(PICTURE[start : start + 76] for start in range(0, 760, 76))
    text = f"Look. ![a dog](data:image/png;base64,{PICTURE})\n\nThe key\n{wrapped}\nis here.\n"
    index.add([text, PICTURE], ["note", "only"])
    assert index["note"] == text and index["only"] == PICTURE and len("".join(coded)) < 200
    hits = index.search(PICTURE[:60], None, per_document=None, context=9)
    assert len(hits) == 3 and all(len(hit.before + hit.text + hit.after) < 50 for hit in hits)
    assert all(text[hit.start : hit.end] == hit.text for hit in hits)
    assert not places(index, PICTURE[:76]) and not places(index, "key is")
    assert [hit.line for hit in index.search("here", exact=True)] == [14]


def test_a_tables_other_columns_are_metadata_and_follow_it(run, index, coded, tmp_path):
    rows = [f"{number},{text},{number % 9}\n" for number, text in enumerate(SENTENCES[:210])]

    def update(rows):
        folder = write_files(tmp_path / "f", {"t.csv": "".join(["key,text,week\n", *rows])})
        return run("index", folder, "--id-column", "key").err

    update(rows)
    coded.clear()
    rows[5] = rows[5].replace(",5\n", ",77\n")
    assert "1 document(s) written" in update(rows) and not coded
    assert index.metadata("5") == {"week": 77}
    hit = json.loads(run("search", "dog", "--where", '{"week": {"$gt": 8}}', "--json").out)
    assert (hit["id"], hit["metadata"]) == ("5", {"week": 77})
    update([*rows, "210,A dog.,soon\n"])  # the column is now of strings
    assert index.metadata("5") == {"week": "77"} and coded == ["A dog."]


def test_a_table_from_format_1_gains_its_metadata(sentcomp, base, tmp_path):
    path = shutil.copy(ROOT / "tests/released/base.index", tmp_path)
    with Index(path, base) as index:
        row = {"text": index["text/notes.jsonl#1"], "week": 3}
        sentcomp(
            "index", write_files(tmp_path / "text", {"notes.jsonl": json.dumps(row)}), "--out", path
        )
        assert index.metadata("text/notes.jsonl#1") == {"week": 3}


def test_a_text_that_is_held_whole_has_an_absolute_limit_and_a_stream_has_not(
    run, tmp_path, monkeypatch
):
    for module in finding, limits:
        monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 2**10)
    rows = [
        json.dumps({"text": text}) for text in SENTENCES * (2**11 // len("".join(SENTENCES)) + 1)
    ]
    packed = gzip.compress("\n".join(rows).encode(), compresslevel=0)
    write_files(tmp_path / "g", {"a.txt.gz": packed, "b.jsonl.gz": packed})
    outcome = run("index", tmp_path / "g")
    assert "a.txt.gz: unpacks to over the limit" in outcome.err and "b.jsonl" not in outcome.err
    assert f"{len(rows)} document(s) written" in outcome.err
    assert len(list(finding.local_source(packed, "a.txt", ReadOptions()).text_rows(None))) == len(
        rows
    )
