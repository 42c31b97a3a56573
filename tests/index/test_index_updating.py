"""What an index remembers, its passes, its modes, and opening it where that is hard."""

import errno
import fcntl
import io
import json
import os
import shutil
import sqlite3
import time
from pathlib import Path, PureWindowsPath

import pytest

from sentcomp import Index
from sentcomp.index import nearest_index
from sentcomp.index.folders import watch
from sentcomp.index.folders.survey import survey
from sentcomp.index.store import blocks, coding, database, passes
from sentcomp.index.store.entries import Kind
from sentcomp.index.text import cutting
from support.index_kit import SENTENCES, STORY, contents, in_child, sql, write_files

TABLE = "key,text\nk1,A dog.\n"
KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "A" * 70 + "\n"


def mode_of(path):
    return path.stat().st_mode & 0o777


def kinds_in(index):
    with index.file.reading() as snapshot:
        return {snapshot.passage(int(number)).kind for number in snapshot.searchable.numbers}


def test_the_commands_need_no_arguments_in_any_subfolder(run, sentcomp, tmp_path, monkeypatch):
    top = write_files(tmp_path / "p", {"a.txt": "A dog.", "sub/b.txt": "A horse."})
    monkeypatch.chdir(top)
    sentcomp("list").fails_with("no index")
    assert sentcomp("index").code == 0 and nearest_index() == top / ".sentcomp.index"
    monkeypatch.chdir(top / "sub")
    write_files(top, {"c.txt": "A ferry."})
    assert "1 document(s) written" in sentcomp("index").err
    assert "erased 1" in sentcomp("remove", "a.txt").err and sentcomp("verify").code == 0
    assert sentcomp("list").out.split()[1::2] == ["c.txt", "sub/b.txt"]
    moved = write_files(top.rename(tmp_path / "q"), {"d.txt": "A storm."})
    monkeypatch.chdir(moved / "sub")
    assert "2 document(s) written and 0 removed; 2 file(s) unchanged" in sentcomp("index").err
    assert not sentcomp("list", "--gone").out


def test_each_source_keeps_its_own_flags(index, tmp_path):
    with_ids = write_files(tmp_path / "a", {"t.csv": TABLE})
    plain = write_files(tmp_path / "b", {"t.csv": TABLE})
    index.update(with_ids, id_column="key", originals=False)
    index.update([plain])
    for folder in (with_ids, plain):
        write_files(folder, {"t.csv": TABLE + "k2,A horse.\n", "u.csv": "key,text\nk3,A ferry.\n"})
    assert index.update().written == 4 and index.sources == [str(with_ids), str(plain)]
    assert set(index) == {"k1", "k2", "k3", "b/t.csv#1", "b/t.csv#2", "b/u.csv#1"}
    index.extract(tmp_path / "out")
    assert contents(tmp_path / "out").keys() == {"b/t.csv", "b/u.csv", "records.jsonl"}
    index.update(with_ids, id_column="")
    assert index.update().unchanged == 4 and "a/u.csv#1" in index


def test_a_named_file_that_is_deleted_is_gone_and_stops_nothing(index, tmp_path):
    index.update(*write_files(tmp_path / "f", {"a.txt": "A dog.", "b.txt": "A horse."}).iterdir())
    (tmp_path / "f/a.txt").unlink()
    assert index.update().removed == 1 and list(index) == ["f/b.txt"]


def test_bad_arguments_make_no_index(run, index, tmp_path):
    folder, path = write_files(tmp_path / "f", {"a.txt": "A dog."}), tmp_path / "new.index"
    (tmp_path / "empty").mkdir()
    run("index", folder, "--exclude", "[x", at=path).fails_with("[x")
    run("index", folder, "--encoding", "klingon", at=path).fails_with("klingon")
    run("index", tmp_path / "empty", at=path).fails_with("holds no files")
    run("index", tmp_path / "absent.txt", at=path).fails_with("no such file")
    assert not path.exists()
    for error, keywords in [
        (TypeError, {"prune": "no"}),
        (TypeError, {"exclude": [1]}),
        (ValueError, {"stop_after": "lunch"}),
        (ValueError, {"format": "scroll"}),
    ]:
        with pytest.raises(error):
            index.update(folder, **keywords)
    with pytest.raises(ValueError, match="empty"):
        index.update([])
    with Index(index.path, read_only=True) as reader, pytest.raises(io.UnsupportedOperation):
        reader.update(folder)
    assert not len(index)


def test_an_index_in_memory_can_be_updated(tiny_base, tmp_path):
    with Index(":memory:", tiny_base) as index:
        index.update(write_files(tmp_path / "f", {"a.txt": "A dog."}))
        assert list(index) == ["f/a.txt"] and index.verify()
        assert index.extract(tmp_path / "out").written == 1


def test_a_survey_has_only_what_a_search_should_read(index, tmp_path):
    files = {"a.txt": "A dog.", "b.txt": "A horse.", "c.txt": "A ferry.", "bad.txt": bytes(99)}
    index.update(folder := write_files(tmp_path / "f", files))
    index.remove("f/a.txt")
    assert survey(index.file) == []
    write_files(folder, {"b.txt": "Edited.", "new.txt": "New.", "bad.txt": "Mended."})
    found = {item.origin.name: bool(item.old) for item in survey(index.file)}
    assert found == {"f/b.txt": True, "f/new.txt": False, "f/bad.txt": False}


def test_a_new_cutter_reads_files_again_and_leaves_kept_ones(index, coded, tmp_path, monkeypatch):
    folder = write_files(tmp_path / "f", {"a.txt": STORY, "b.txt": "A dog.", "t.csv": TABLE})
    index.update(folder, keep_missing=True)
    (folder / "b.txt").unlink()
    monkeypatch.setattr(cutting, "VERSION", cutting.VERSION + 1)
    coded.clear()
    assert index.update().written == 2 and index.update().written == 0 and not coded
    assert index["f/b.txt"] == "A dog." and not index.entries(gone=True)


def test_each_pass_leaves_a_whole_index(index, coded, tiny_base, tmp_path):
    files = {f"{n}.txt": " ".join(SENTENCES[9 * n : 9 * n + 9]).encode() for n in range(30)}
    folder, sizes = write_files(tmp_path / "f", files), []
    for stop_after, kinds in (
        ("words", {Kind.BARE}),
        ("meaning", {Kind.SIGNED}),
        (None, {Kind.CODED}),
    ):
        index.update(folder, stop_after=stop_after)
        assert kinds_in(index) == kinds and bool(coded) == (stop_after != "words")
        assert "f/7.txt" in [hit.id for hit in index.search(SENTENCES[66], None, exact=True)]
        index.extract(out := tmp_path / f"out-{stop_after}")
        assert index.verify() and contents(out / "f") == files
        sizes.append(sql(index.path, "SELECT sum(length(bodies)) FROM blocks")[0][0])
    assert sizes[2] < sizes[1] and len(coded) == len(set(coded))


def test_the_newest_files_get_their_signs_first(index, coded, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 1)
    folder = write_files(tmp_path / "f", {"a": "Middle.", "b": "Oldest.", "c": "Newest."})
    for name, seconds in ("a", 2), ("b", 1), ("c", 3):
        os.utime(folder / name, (seconds, seconds))
    index.update(folder)
    assert coded == ["Newest.", "Middle.", "Oldest."]


def test_watching_stores_a_change_in_the_middle_of_the_last_pass(index, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 1)
    monkeypatch.setattr(coding, "PASSAGES_PER_BATCH", 1)
    monkeypatch.setattr(watch, "_IDLE_SECONDS", -1)
    monkeypatch.setattr(watch, "_SHRINKING_SECONDS", -1)
    folder = write_files(tmp_path / "f", {"a": "One.", "b": "Two.", "c": "Three."})
    index.update(folder, stop_after="meaning")

    def unfinished():
        with index.file.reading() as snapshot:
            return sum(each.awaits == Kind.SIGNED for each in snapshot.outlines())

    def ticks(*_):
        yield False
        assert unfinished() == 2
        write_files(folder, {"d": "Four."})
        yield True
        assert index["f/d"] == "Four." and unfinished() == 2
        yield from [False] * 3

    monkeypatch.setattr(watch, "_ticks", ticks)
    index.watch()
    assert len(index) == 4 and not unfinished()


def test_a_pass_may_be_stopped_or_overtaken(index, tiny_base, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 4)
    monkeypatch.setattr(coding, "PASSAGES_PER_BATCH", 4)
    folder = write_files(tmp_path / "f", {"a.txt": STORY, "b.txt": STORY.upper()})
    index.update(folder, stop_after="words")
    shutil.rmtree(folder)
    sign, calls = coding.Coder.sign, iter(range(99))

    def disturbed(*arguments):
        if (call := next(calls)) == 1:
            with Index(index.path, tiny_base) as other:
                other.remove("f/a.txt")
        if call == 2:
            raise KeyboardInterrupt
        return sign(*arguments)

    monkeypatch.setattr(coding.Coder, "sign", disturbed)
    with pytest.raises(KeyboardInterrupt):
        index.finish()
    assert kinds_in(index) == {Kind.BARE, Kind.SIGNED}
    index.finish()
    assert max(kinds_in(index)) <= Kind.PLAIN and list(index) == ["f/b.txt"] and index.verify()


def test_each_pass_says_what_works_and_what_is_left(run, tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "_WORTH_SAYING", 16)
    said = run("index", write_files(tmp_path / "f", {"a.txt": STORY, "b.txt": STORY})).err
    assert "by its words; the rest takes about" in said and "by its meaning; the rest" in said


def test_an_index_and_what_it_gives_back_are_private(run, tmp_path):
    folder = write_files(tmp_path / "f", {"shut/a.txt": "A.", "open/b.txt": "B.", "t.csv": TABLE})
    for name, mode in ("", 0o755), ("shut", 0o700), ("open", 0o555), ("open/b.txt", 0o644):
        (folder / name).chmod(mode)
    run("index", folder)
    run("extract", "--out", out := tmp_path / "out")
    names = "../a.index", "", "records.jsonl", "f", "f/shut", "f/open", "f/open/b.txt"
    assert [mode_of(out / x) for x in names] == [0o600, 0o700, 0o600, 0o755, 0o700, 0o555, 0o644]


@pytest.mark.parametrize("private", ["sub/b.txt", "sub"])
def test_a_shared_index_is_closed_before_it_takes_a_private_file(private, run, index, tmp_path):
    folder = write_files(tmp_path / "f", {"a.txt": "A dog."})
    for path, mode in (index.path, 0o644), (folder, 0o755), (folder / "a.txt", 0o644):
        path.chmod(mode)
    assert run("index", folder).code == 0 and mode_of(index.path) == 0o644
    (write_files(folder, {"sub/b.txt": "Mine."}) / private).chmod(0o700)
    assert "private" in run("index", folder).err and mode_of(index.path) == 0o600


def test_secrets_and_links_out_are_left_out_unless_named(run, index, tmp_path):
    secrets = {"id_rsa": KEY, "prod.env": "A=1", "credentials": "me:pass", "deploy": KEY}
    folder = write_files(tmp_path / "f", secrets | {"a.txt": "A dog."})
    (folder / "link.txt").symlink_to(write_files(tmp_path, {"out.txt": "Outside."}) / "out.txt")
    said = run("index", folder).err
    assert all(name in said for name in secrets) and "1 link" in said and list(index) == ["f/a.txt"]
    run("index", folder / "prod.env", folder / "deploy")
    said = run("index", write_files(folder, {"prod.env": "A=2"})).err
    assert index["f/prod.env"] == "A=2" and "f/deploy" in index and "prod.env" not in said


def test_a_reader_opens_after_a_writer_was_killed_in_a_commit(index, tiny_base):
    index.add(STORY, "a")

    def write():
        connection = sqlite3.connect(index.path)
        connection.execute("PRAGMA cache_size = 1")
        connection.execute("UPDATE blocks SET bodies = zeroblob(99999)")
        os._exit(0)

    in_child(write)
    before = contents(index.path.parent)
    assert before.keys() == {"a.index", "a.index-journal"}
    with Index(index.path, tiny_base, read_only=True) as reader:
        assert reader["a"] == STORY and reader.search("a dog") and reader.verify()
        assert contents(index.path.parent) == before
        index.add("Later.", "b")
        assert reader["b"] == "Later."


def test_a_windows_share_is_not_taken_for_a_host(tmp_path):
    assert database.sqlite_uri(PureWindowsPath(r"\\nas\my share\n")) == "file:////nas/my%20share/n"
    assert database.sqlite_uri(PureWindowsPath(r"C:\n")) == "file:///C:/n"
    sqlite3.connect(f"file:///{tmp_path}/n", uri=True).close()  # SQLite takes four slashes
    assert (tmp_path / "n").exists()


def test_a_mount_with_no_locks_is_read_and_a_writer_is_told_at_once(index, tiny_base, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    index.add("A dog.", "a")
    monkeypatch.setattr(fcntl, "lockf", refuse)
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited"))
    with index.file.database.scratch() as connection:  # so that SQLite says "busy", as it would
        connection.execute("BEGIN EXCLUSIVE")
        with Index(index.path, tiny_base, read_only=True) as reader:
            assert reader["a"] == "A dog."
        with pytest.raises(OSError, match="no locks"):
            Index(Path(index.path), tiny_base)


def test_private_files_never_go_into_another_users_shared_index(index, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    index.path.chmod(0o666)
    (write_files(tmp_path / "f", {"a.txt": "Mine."}) / "a.txt").chmod(0o600)
    monkeypatch.setattr(Path, "chmod", refuse)
    monkeypatch.setattr(os, "geteuid", lambda: index.path.stat().st_uid + 1)
    with pytest.raises(PermissionError, match="another user's"):
        index.update(tmp_path / "f")
    assert not len(index)


def test_a_tables_warning_is_given_once(run, tmp_path):
    row = json.dumps({"text": "A dog.", "vector": [0.5] * 99})
    assert run("index", write_files(tmp_path / "f", {"t.jsonl": row})).err.count("too large") == 1


def test_a_file_with_a_kept_ones_name_gets_its_sources_flags(index, tmp_path):
    folder = write_files(tmp_path / "f", {"t.csv": "text\nOld.\n", "a.txt": "A dog."})
    index.update(folder, keep_missing=True)
    (folder / "t.csv").unlink()
    index.update(id_column="key")
    index.update(write_files(folder, {"t.csv": TABLE}))
    assert index["k1"] == "A dog."
