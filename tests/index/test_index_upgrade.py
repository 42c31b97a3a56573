"""Formats 1 and 2, as releases wrote them: reading never changes one, and a write upgrades it."""

import json
import resource
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest

from sentcomp import Index
from support.index_kit import contents, flip_in, in_child, killed, legible_bytes, sql, write_files
from support.paths import RELEASED

EXPECTED = json.loads((RELEASED / "expected-0.2.json").read_text("utf-8"))["index"]
DOCUMENTS = EXPECTED["documents"]
SECOND = json.loads((RELEASED / "documents.json").read_text("utf-8"))


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(RELEASED / "sources.index", tmp_path))


def format_of(path):
    return sql(path, "PRAGMA user_version")[0][0]


def documents_of(path, model):
    with Index(path, model) as index:
        return [[key, index[key]] for key in index]


def test_reading_never_changes_it(old, base, sentcomp, tmp_path):
    with Index(old, base) as index:
        assert [hit[::3] for hit in index.search("wrk-7890", exact=True)] == [
            ("notes/server.log.gz", 2)
        ]
        assert index.search("a dog") and 502 in index and len(index) == len(DOCUMENTS)
        index.add([])
        with pytest.raises(KeyError):
            index.remove("absent")
    assert (
        sentcomp("verify", old).code == sentcomp("extract", old, "--out", tmp_path / "o").code == 0
    )
    assert old.read_bytes() == (RELEASED / "sources.index").read_bytes()


def test_the_first_write_upgrades_it(old, base, sentcomp, tmp_path):
    sentcomp("extract", old, "--out", tmp_path / "before")
    with Index(old, base) as writer, Index(old, base) as reader:
        assert reader[502] == "Login fails after the update."
        assert writer.add("Later.") == [504] and reader[504] == "Later."
        assert reader.search("cormorant", k=1)[0].id == "notes/diary.md"
        reader.remove(504)
    assert format_of(old) == 3 and documents_of(old, base) == DOCUMENTS
    sentcomp("extract", old, "--out", tmp_path / "after")
    assert contents(tmp_path / "after") == contents(tmp_path / "before")


def test_its_files_are_known_after_the_upgrade(old, base, sentcomp, tmp_path):
    names = ["notes/diary.md", "notes/deep/wide.txt", "notes/empty.txt"]
    write_files(tmp_path, {name: bytes.fromhex(EXPECTED["files"][name]) for name in names})
    outcome = sentcomp("index", tmp_path / "notes", "--out", old)
    assert (
        "3 document(s) written and 6 removed" in outcome.err and "another file" not in outcome.err
    )
    sentcomp("extract", old, "--gone", "--out", tmp_path / "out")
    assert contents(tmp_path / "out").keys() == {*EXPECTED["files"], "records.jsonl"}


def test_a_kill_leaves_it_wholly_old_or_wholly_new(old, base):
    def write():
        with Index(old, base) as index:
            index.remove(503)

    def write_until_the_journal_is_full(limit):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        write()

    for limit in (6000, 18000):  # it dies while it copies the new pages over the old
        assert in_child(partial(write_until_the_journal_is_full, limit)) == -signal.SIGXFSZ
        assert Path(f"{old}-journal").exists()
        assert documents_of(old, base) == DOCUMENTS and format_of(old) == 1
    formats = []
    for statements in range(5, 999, 12):
        if not killed(write, statements):
            break
        assert documents_of(old, base) == DOCUMENTS
        formats.append(format_of(old))
    assert formats.count(1) > 2 and documents_of(old, base) == DOCUMENTS[:-1]


def test_damage_is_not_shown_or_carried_over(old, base, sentcomp):
    flip_in(old, "passages", "record", byte=3)
    damaged = old.read_bytes()
    with Index(old, base) as index:
        for attempt in (lambda: index.search("the price of tea"), lambda: index.add("Later.")):
            with pytest.raises(ValueError, match="damaged"):
                attempt()
    sentcomp("verify", old).fails_with("1 document(s) are lost")
    assert old.read_bytes() == damaged


def test_a_spoilt_page_costs_only_its_own_documents(old, sentcomp, tmp_path):
    content = old.read_bytes()
    ((last_record,),) = sql(old, "SELECT record FROM passages WHERE id = 503")
    start = content.index(last_record) // 2048 * 2048
    old.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
    sentcomp("extract", old, "--out", tmp_path / "out").fails_with("are damaged")
    assert contents(tmp_path / "out")["notes/deep/old.txt"].hex() in EXPECTED["files"].values()


@pytest.fixture
def second(tmp_path):
    return Path(shutil.copy(RELEASED / "documents.index", tmp_path))


def assert_is_whole(path, model, out):
    """All that the release of format 2 gave from it."""
    with Index(path, model, read_only=True) as index:
        assert [[key, index[key], index.metadata(key)] for key in index] == SECOND["documents"]
        assert [entry._asdict() for entry in index.entries()] == SECOND["listed"]
        assert index.verify() and index.search("dredging", exact=True)[0].page == 3
        for gone, files in (False, SECOND["files"]), (True, SECOND["files"] | SECOND["with_gone"]):
            shutil.rmtree(out, ignore_errors=True)
            index.extract(out, gone=gone)
            assert {name: data.hex() for name, data in contents(out).items()} == files
    assert (out / "papers/plan.md").stat().st_mode & 0o777 == 0o600


def test_format_2_is_whole_before_and_after_its_upgrade(second, base, tmp_path):
    assert_is_whole(second, base, tmp_path / "out")
    assert second.read_bytes() == (RELEASED / "documents.index").read_bytes()
    with Index(second, base) as index:
        index.remove(index.add("Later."))
        assert format_of(second) == 3
        assert_is_whole(second, base, tmp_path / "out")
        index.remove("papers/deleted.txt")
    assert b"deleted" not in legible_bytes(second)


def test_format_2_is_upgraded_whole_or_not_at_all(second, base, tmp_path):
    def write():
        with Index(second, base) as index:
            index.remove(index.add("Later.", "later"))

    def write_until_the_journal_is_full():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))
        write()

    assert in_child(write_until_the_journal_is_full) == -signal.SIGXFSZ
    assert Path(f"{second}-journal").exists()
    assert_is_whole(second, base, tmp_path / "out")
    for statements in (3, 12, 20):
        assert killed(write, statements) and format_of(second) == 2
        assert_is_whole(second, base, tmp_path / "out")


def test_format_2_keeps_its_flags_and_reads_its_files_again(second, base, tmp_path):
    files = {name: bytes.fromhex(x) for name, x in SECOND["files"].items() if "/" in name}
    del files["archive/1999.txt"]
    rows = '{"key": 7, "text": "The gate sticks."}\n{"key": 11, "text": "A tap drips."}\n'
    write_files(tmp_path, files | {"tickets/open.jsonl": rows, "papers/new.txt": "Never given."})
    with Index(second, base) as index:
        assert index.metadata("papers/plan.md") == {} and index.update().skipped == 0
        assert index.metadata("papers/plan.md") == {"status": "final"}
        assert index[11] == "A tap drips." and "papers/new.txt" not in index
        assert "archive/1999.txt" in index and index.update().written == 0
        assert index.update(tmp_path / "papers").written == 1 and index.verify()
        index.extract(tmp_path / "out", gone=True)
    found = {data.hex() for data in contents(tmp_path / "out").values()}
    assert {x for name, x in SECOND["with_gone"].items() if "/" in name} <= found
    assert not (tmp_path / "out/tickets").exists()


def test_a_damaged_format_2_is_mended_and_not_upgraded_unseen(second, base, sentcomp, tmp_path):
    flip_in(second, "origins", "data")
    damaged = second.read_bytes()
    with Index(second, base) as index, pytest.raises(ValueError, match="damaged"):
        index.add("Later.")
    assert second.read_bytes() == damaged
    outcome = sentcomp("index", write_files(tmp_path / "f", {"a.txt": "A dog."}), "--out", second)
    assert "no sound source" in outcome.err and sentcomp("verify", second).code == 0
    assert Path(f"{second}.damaged").read_bytes() == damaged
