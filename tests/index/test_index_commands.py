"""Ignoring files, dry runs, `list`, `remove`, and what `search` prints."""

import json
import os
import shutil
from pathlib import Path

import pytest

from sentcomp import Index
from sentcomp.runtime import terminal
from support.index_kit import STORY, contents, flip_in, write_files
from support.paths import ROOT

PROJECT = {
    ".gitignore": "node_modules/\n*.log\n",
    "a.md": "The dog left.",
    "a.log": "Started.",
    "node_modules/x/LICENSE": "Permission is granted.",
    "sub/.gitignore": "!keep.log\n",
    "sub/keep.log": "Stopped.",
    "sub/private/b.md": "A horse.",
}
TABLE = "text,team\nA dog.,red\nA horse.,blue\n"


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path / "p", PROJECT)


def test_an_index_remembers_what_to_ignore_and_keeps_what_it_had(run, project, index, tmp_path):
    assert "; 2 ignored." in run("index", project, "--keep-missing").err
    assert list(index) == ["p/a.md", "p/sub/keep.log", "p/sub/private/b.md"]
    assert "p/sub/private/b.md: is ignored" in run("index", project, "--exclude", "private").err
    run("index", project, "--no-ignore", "--exclude", "*.log")
    flip_in(index.path, "words", "data")
    assert "; 3 ignored." in run("index", project).err
    assert list(index) == ["p/a.md", "p/node_modules/x/LICENSE"]
    run("extract", "--gone", "--out", tmp_path / "out")
    assert (tmp_path / "out/p/sub/private/b.md").read_text() == "A horse."
    assert "0 document(s) written" in run("index", project, "--exclude", "", "--ignore").err
    assert list(index) == ["p/a.md", "p/sub/keep.log", "p/sub/private/b.md"]
    assert run("index", project, project / "a.log").code == 0 and "p/a.log" in index
    run("index", project, "--exclude", "a\\").fails_with("not a glob")


def test_a_folder_that_ignores_all_its_files_names_the_cure(run, project):
    assert "--no-ignore" in run("index", write_files(project, {".gitignore": "*"})).err
    assert "warning" not in run("index", project, "--no-ignore").err


@pytest.mark.parametrize("name", ["base.index", "format-2.index"])
def test_an_older_index_goes_on_ignoring_nothing(name, sentcomp, base, project, tmp_path):
    path = shutil.copy(ROOT / "tests/released" / name, tmp_path)
    before = Path(path).read_bytes()
    assert "add    p/a.log\n" in sentcomp("index", project, "--out", path, "--dry-run").out
    assert Path(path).read_bytes() == before
    sentcomp("index", project, "--out", path)
    with Index(path, base) as index:
        assert "p/a.log" in index and "p/node_modules/x/LICENSE" in index


def test_a_dry_run_says_what_a_run_would_do(run, project, tmp_path):
    write_files(project, {"photo.png": b"\x89PNG" + bytes(9), "c.md": "A ferry."})
    outcome = run("index", project, "--dry-run", at=tmp_path / "new/a.index")
    assert outcome.out.split() == [
        word
        for x in ("a.md", "c.md", "sub/keep.log", "sub/private/b.md")
        for word in ("add", f"p/{x}")
    ]
    assert (
        "would read 4 file(s) of 37 bytes" in outcome.err and "1 skipped; 2 ignored" in outcome.err
    )
    assert list(tmp_path.iterdir()) == [project]
    run("index", project)
    write_files(project, {"a.md": "Edited."})
    (project / "c.md").rename(project / "d.md")
    (project / "sub/keep.log").unlink()
    before = contents(tmp_path)
    assert run("index", project, "--dry-run", "--exclude", "b.md").out.splitlines() == [
        "move   p/c.md -> p/d.md",
        "update p/a.md",
        "hide   p/sub/keep.log",
        "hide   p/sub/private/b.md",
    ]
    assert "erase  p/sub/keep.log" in run("index", project, "--dry-run", "--prune").out
    assert contents(tmp_path) == before


def test_progress_counts_the_bytes_to_be_read(run, tmp_path, monkeypatch):
    bars = []
    monkeypatch.setattr(terminal.Progress, "close", lambda bar: bars.append((bar.n, bar.total)))
    files = {"wide.txt": STORY.encode("utf-16"), "t.csv": TABLE.encode(), "x.bin": bytes(99)}
    run("index", write_files(tmp_path / "f", files))
    assert (sum(map(len, files.values())),) * 2 in bars


def test_indexing_shows_a_bar_for_each_pass_and_not_those_of_its_steps(run, tmp_path, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LOG_LINES", 0)
    shown = run("index", write_files(tmp_path / "f", {"a.txt": STORY})).err
    assert all(f"{x}: 100%" in shown for x in ("Indexing", "Learning meanings", "Shrinking"))
    assert "Encoding" not in shown and "records" not in shown


def test_list_shows_sizes_and_what_is_gone_and_remove_erases(run, index, tmp_path):
    folder = write_files(tmp_path / "f", {"a.txt": STORY, "b.txt": "Old.", "t.csv": TABLE})
    run("index", folder)
    (folder / "b.txt").unlink()
    run("index", folder)
    index.add(["Zoë", "Seven."], [7, "7"])
    assert [line.split(maxsplit=1) for line in run("list").out.splitlines()] == [
        [f"{len(STORY):,}", "f/a.txt"],
        ["4", "f/b.txt  (gone)"],
        [f"{len(TABLE)}", "f/t.csv  (2 row(s))"],
        ["4", "7"],
        ["6", "7"],
    ]
    gone = {"id": "f/b.txt", "bytes": 4, "rows": None, "gone": True, "missing": False}
    assert json.loads(run("list", "--gone", "--json").out) == gone
    assert " 8  f/t.csv#2\n" in run("list", "--rows").out
    run("remove", "f/a.txt", "f/absent").fails_with("'f/absent'", "nothing was removed")
    assert "erased 4 document(s)" in run("remove", "f/b.txt", "f/t.csv", "7").err
    assert list(index) == ["f/a.txt", 7] and not run("list", "--gone").out
    assert run("remove", "7").code == 0 and list(index) == ["f/a.txt"]
    for command in (["list"], ["remove", "7"]):
        run(*command, at=tmp_path / "absent").fails_with("no such index")


def test_search_says_when_a_hits_file_has_changed(run, tmp_path):
    files = {"a.txt": "A dog.", "b.txt": "The dog.", "c.txt": "Our dog.", "t.csv": TABLE}
    run("index", write_files(tmp_path / "old/f", files), at=tmp_path / "old/a.index")
    home = (tmp_path / "old").rename(tmp_path / "new")
    os.utime(home / "f/c.txt", (0, 0))
    assert not run("search", "dog", at=home / "a.index").err
    write_files(home / "f", {"a.txt": "A cat.", "t.csv": TABLE + "More.,red\n"})
    (home / "f/b.txt").unlink()
    warnings = sorted(run("search", "dog", "--no-fresh", at=home / "a.index").err.splitlines())
    assert [line.split(": ", 2)[2].partition(" since")[0] for line in warnings] == [
        "f/a.txt: has changed",
        "f/b.txt: has been moved or deleted",
        "f/t.csv: has changed",
    ]


def test_format_1_is_listed_and_knows_its_changed_files(sentcomp, tmp_path):
    path = shutil.copy(ROOT / "tests/released/sources.index", tmp_path)
    sentcomp("extract", path, "--out", tmp_path)
    diary = tmp_path / "notes/diary.md"
    assert f" {diary.stat().st_size:,}  notes/diary.md\n" in sentcomp("list", path).out
    assert not sentcomp("search", path, "cormorant", "--path", "*.md").err
    diary.write_text("Edited.")
    assert sentcomp("search", path, "cormorant", "--path", "*.md").out.endswith(":1: Edited.\n")
