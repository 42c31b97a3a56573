"""`sentcomp index` and `extract`: following folders and tables, and never losing a file."""

import gzip
import io
import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from sentcomp import Index
from sentcomp.index.store import changes
from sentcomp.index.store.entries import Origin
from support.index_kit import FILES, SENTENCES, STORY, contents, write_files

NOTES = {"a.txt": b"The dog left.", "b.txt": b"A horse saw the river.", "sub/c.txt": b"A ferry."}
TABLE = "n,text,team\r\n1,A dog.,red\r\n2,A horse.,blue\r\n"


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "docs", FILES)


@pytest.fixture
def notes(tmp_path):
    return write_files(tmp_path / "notes", NOTES)


@pytest.fixture
def extracted(run, tmp_path_factory):
    """What `extract` writes to a new folder."""

    def extract(*arguments, **where):
        out = tmp_path_factory.mktemp("out")
        outcome = run("extract", "--out", out, *arguments, **where)
        assert outcome.code == 0, outcome.err
        return contents(out)

    return extract


def under(name, files):
    return {f"{name}/{key}": content for key, content in files.items()}


def texts_of(path):
    with Index(path) as index:
        return {key: index[key] for key in index}


def test_a_folder_comes_back_byte_for_byte(run, folder, tmp_path):
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(99))
    (folder / "zipped.txt.gz").write_bytes(gzip.compress(b"A horse."))
    (folder / "link.txt").symlink_to(folder / "story.txt")
    (folder / "deep/loop").symlink_to(folder)
    assert "6 document(s) written and 0 removed; 0 file(s) unchanged and 1 skipped" in (
        run("index", folder).err
    )
    assert run("extract", "--out", tmp_path / "out").code == 0
    zipped = {"zipped.txt.gz": (folder / "zipped.txt.gz").read_bytes()}
    assert contents(tmp_path / "out/docs") == FILES | zipped

    (tmp_path / "out/docs/README.md").unlink()
    (tmp_path / "out/docs/story.txt").write_text("Mine.")
    run("extract", "--out", tmp_path / "out").fails_with("already exists", "--overwrite")
    assert not (tmp_path / "out/docs/README.md").exists()
    run("extract", "--out", tmp_path / "out", "--overwrite")
    assert (tmp_path / "out/docs/story.txt").read_bytes() == FILES["story.txt"]


def test_files_keep_their_modes_and_times(run, notes, tmp_path):
    run("index", notes)
    (notes / "a.txt").chmod(0o600)
    (notes / "b.txt").chmod(0o755)
    os.utime(notes / "a.txt", (10**9, 10**9))
    assert "0 document(s) written" in run("index", notes).err
    run("extract", "--out", tmp_path / "out")
    for name in NOTES:
        ours, theirs = (tmp_path / "out/notes" / name).stat(), (notes / name).stat()
        assert (ours.st_mode, ours.st_mtime_ns) == (theirs.st_mode, theirs.st_mtime_ns)


def test_tables_and_what_only_looks_like_one_come_back(run, index, extracted, tmp_path):
    tables = {
        "post.json": b'{"title": "Dogs", "date": 5, "content": "A dog."}',
        "chat.log": b'{"who": "a", "text": "Hello."}\n{"who": "b", "text": "Bye."}\n',
        "t.csv": TABLE.encode(),
    }
    texts = {
        "package.json": b'{\n  "name": "left-pad",\n  "private": true\n}\n',
        "numbers.csv": b"x,y\n1,2\n",
        "book.ipynb": b'{"cells": [], "nbformat": 4}',
        "header.csv": b"id,text\n",
        "dataset_dict.json": b'{"splits": ["train"]}',
        "broken.jsonl": b'{"text": "A dog."}\n{"text": \n',
        "nothing.json": b"",
        "t.csv#1": b"A file, and not a row.",
    }
    outcome = run("index", write_files(tmp_path / "mixed", tables | texts))
    assert "0 skipped" in outcome.err and outcome.err.count("indexed as plain text") == 1
    found = extracted()
    assert len(found.pop("records.jsonl").splitlines()) == 5
    assert found == under("mixed", tables | texts)
    assert index["mixed/t.csv#1"] == "A dog." and index["./mixed/t.csv#1"].startswith("A file")
    assert index.search("left-pad", k=1)[0].id == "mixed/package.json"


def test_a_new_file_never_takes_another_documents_id(run, index, extracted, tmp_path):
    folder = write_files(tmp_path / "f", {"t.csv": TABLE})
    index.add("A program's.", "f/mine")
    run("index", folder)
    run("index", write_files(folder, {"t.csv#1": "A file.", "mine": "Another."}))
    assert (index["f/t.csv#1"], index["f/mine"], len(index)) == ("A dog.", "A program's.", 5)
    assert extracted().items() >= under("f", contents(folder)).items()


def test_without_originals_only_the_text_is_kept(run, extracted, tmp_path):
    folder = write_files(tmp_path / "f", {"t.csv": TABLE, "a.txt.gz": gzip.compress(b"A dog.")})
    run("index", folder, "--no-originals")
    found = extracted()
    assert found.keys() == {"records.jsonl", "f/a.txt.gz"}
    assert gzip.decompress(found["f/a.txt.gz"]) == b"A dog." and b"a.txt\0" in found["f/a.txt.gz"]
    assert "0 document(s) written" in run("index", folder).err and extracted() == found
    run("index", folder, "--originals")
    assert extracted().items() >= under("f", contents(folder)).items()


def test_an_encoding_that_would_change_the_bytes_keeps_its_original(run, extracted, tmp_path):
    content = b"\x1b(B" + "犬".encode("iso2022_jp")  # the first escape is needless
    run("index", write_files(tmp_path / "f", {"a.txt": content}), "--encoding", "iso2022_jp")
    assert extracted() == {"f/a.txt": content} and run("verify").code == 0


def test_removing_a_row_erases_the_original_that_holds_it(run, index, extracted, tmp_path):
    run("index", write_files(tmp_path / "f", {"t.csv": TABLE}))
    index.remove("f/t.csv#1")
    row = {"id": "f/t.csv#2", "text": "A horse.", "metadata": {"n": 2, "team": "blue"}}
    assert extracted() == {"records.jsonl": f"{json.dumps(row)}\n".encode()}


def test_a_deleted_file_is_named_and_kept_until_it_is_pruned(run, notes, index, extracted):
    run("index", notes)
    (notes / "a.txt").unlink()
    assert "notes/a.txt: is gone" in run("index", notes).err
    assert list(index) == ["notes/b.txt", "notes/sub/c.txt"] and len(index) == 2
    assert "notes/a.txt" not in [hit.id for hit in index.search("The dog left.")]
    assert "notes/a.txt" not in extracted() and extracted("--gone") == under("notes", NOTES)
    assert run("extract", "--gone", "--out", notes.parent).code == 0 and contents(notes) == NOTES
    assert "0 document(s) written" in run("index", notes).err and len(index) == 3

    (notes / "a.txt").unlink()
    (notes / "b.txt").unlink()
    run("index", notes)
    index.remove("notes/b.txt")
    assert extracted("--gone").keys() == {"notes/a.txt", "notes/sub/c.txt"}
    run("index", notes, "--prune")
    assert extracted("--gone").keys() == {"notes/sub/c.txt"}


def test_the_index_remembers_to_keep_missing_files(run, notes, index):
    run("index", notes)
    (notes / "a.txt").unlink()
    run("index", notes)
    run("index", notes, "--keep-missing")
    shutil.rmtree(notes)
    notes.mkdir()
    assert run("index", notes).code == 0 and len(index) == 3
    assert index.search("The dog left.", k=1)[0].id == "notes/a.txt"
    run("index", write_files(notes, {"new.txt": "New."}), "--no-keep-missing")
    assert list(index) == ["notes/new.txt"]


def test_an_empty_folder_changes_nothing(run, notes, index):
    run("index", notes)
    shutil.rmtree(notes)
    notes.mkdir()
    run("index", notes).fails_with("holds no files")
    assert len(index) == 3


@pytest.mark.parametrize("options", [[], ["--keep-missing"]])
def test_a_new_file_with_a_gone_files_name_does_not_erase_it(options, run, notes, extracted):
    run("index", notes, *options)
    (notes / "a.txt").unlink()
    run("index", notes)
    run("index", write_files(notes, {"a.txt": "Another."}))
    found = extracted("--gone")
    assert found["notes/a.txt"] == b"Another." and NOTES["a.txt"] in found.values()


def test_a_file_that_is_cut_to_nothing_is_kept(run, notes, extracted):
    run("index", write_files(notes, {"t.csv": TABLE}))
    before = extracted()
    assert "is empty" in run("index", write_files(notes, {"a.txt": "", "t.csv": ""})).err
    assert extracted() == under("notes", contents(notes)) and extracted("--gone") == before


def test_files_that_are_out_of_reach_stay(run, notes, index, tmp_path, monkeypatch):
    run("index", write_files(notes, {"linked/d.txt": "A storm."}))
    shutil.rmtree(notes / "linked")
    (notes / "linked").symlink_to(tmp_path / "unmounted")
    scandir = os.scandir

    def refusing(path):  # a test may run as root, whom no mode stops
        if Path(path).name == "sub":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    outcome = run("index", notes, "--prune")
    assert outcome.code == 0 and "Permission denied" in outcome.err and "nowhere" in outcome.err
    assert len(index) == 4


def test_both_of_two_hard_links_come_back(run, notes, extracted):
    (notes / "twin.txt").hardlink_to(notes / "a.txt")
    run("index", notes)
    assert extracted() == under("notes", contents(notes))


def test_an_index_moved_into_another_folder_keeps_what_it_had(run, notes, tmp_path):
    run("index", notes)
    diary = write_files(tmp_path / "diary", {"a.txt": "Monday."})
    moved = (tmp_path / "a.index").rename(diary / "a.index")
    run("index", diary, "--prune", at=moved)
    assert texts_of(moved).keys() == {*under("notes", NOTES), "diary/a.txt"}


def test_an_index_moved_away_from_its_files_follows_them(run, notes, tmp_path_factory, tmp_path):
    run("index", notes)
    moved = shutil.move(tmp_path / "a.index", tmp_path_factory.mktemp("elsewhere"))
    run("index", write_files(notes, {"sub/c.txt": "Edited."}) / "sub", at=moved)
    assert len(texts_of(moved)) == 3 and texts_of(moved)["notes/sub/c.txt"] == "Edited."


@pytest.mark.parametrize(
    ("move", "edited"), [(shutil.move, 3), (shutil.move, 1), (shutil.copytree, 1)]
)
@pytest.mark.parametrize("inside", [False, True])
def test_an_index_moved_with_its_files_follows_them(move, edited, inside, run, tmp_path):
    place = "notes/a.index" if inside else "a.index"
    run("index", write_files(tmp_path / "old/notes", NOTES), at=tmp_path / "old" / place)
    ids = texts_of(tmp_path / "old" / place).keys()
    move(tmp_path / "old", tmp_path / "new")
    notes = write_files(tmp_path / "new/notes", dict.fromkeys(list(NOTES)[:edited], "Edited."))
    assert f"{edited} document(s) written" in run("index", notes, at=tmp_path / "new" / place).err
    found = texts_of(tmp_path / "new" / place)
    assert found.keys() == ids and list(found.values()).count("Edited.") == edited


def test_a_renamed_folder_is_not_coded_again(run, notes, index, extracted, coded, tmp_path):
    run("index", write_files(notes, {"t.csv": TABLE, "empty": ""}))
    coded.clear()
    renamed = write_files(notes.rename(tmp_path / "jottings"), {"a.txt": "Edited."})
    run("index", renamed)
    assert coded == ["Edited."] and len(index) == 6 and index["jottings/t.csv#2"] == "A horse."
    assert extracted().keys() == {*under("jottings", contents(renamed)), "records.jsonl"}
    assert NOTES["a.txt"] in extracted("--gone").values()  # the rename was only a guess


def test_a_renamed_file_needs_no_flags_and_a_rotated_log_no_coding(run, index, coded, tmp_path):
    files = {"a.txt": "犬が川を渡った。".encode("shift_jis"), "app.log": "Started."}
    run("index", folder := write_files(tmp_path / "f", files), "--encoding", "shift_jis")
    coded.clear()
    (folder / "a.txt").rename(folder / "b.txt")
    (folder / "app.log").rename(folder / "app.log.1")
    assert "0 skipped; 2 had moved" in run("index", write_files(folder, {"app.log": "Again."})).err
    assert coded == ["Again."] and index["f/b.txt"] == "犬が川を渡った。" and len(index) == 3


def test_nothing_goes_until_its_replacement_is_saved(run, notes, index, monkeypatch):
    run("index", notes)
    write_files((notes / "sub").rename(notes / "moved"), {"c.txt": "Edited."})

    def fail(*_, **__):
        raise OSError(28, "No space left on device", str(index.path))

    monkeypatch.setattr(changes.Change, "add", fail)
    run("index", notes, "--prune").fails_with("make room")
    assert index["notes/sub/c.txt"] == "A ferry."


def test_only_what_has_changed_is_coded_again(run, index, coded, tmp_path):
    rows = [json.dumps({"text": f"{text} {n}"}) + "\n" for n, text in enumerate(SENTENCES)]
    files = {"long.txt": STORY, "t.jsonl": "".join(rows[:-1])}
    run("index", write_files(tmp_path / "f", files))
    appended = {"long.txt": STORY + "\nThe end.\n", "t.jsonl": "".join(rows)}
    inserted = {"long.txt": "First. " + appended["long.txt"], "t.jsonl": "".join(rows[::-1])}
    for edit in (appended, inserted):
        coded.clear()
        run("index", write_files(tmp_path / "f", edit))
        assert 1 <= len(coded) <= 3 and index["f/long.txt"] == edit["long.txt"]
        found = [index[f"f/t.jsonl#{row}"] for row in range(1, 401)]
        assert found == [json.loads(line)["text"] for line in edit["t.jsonl"].splitlines()]


def test_running_again_follows_changes(run, folder, index, tmp_path, monkeypatch):
    index.add("Added by a program.", "docs/mine")
    run("index", folder)
    before = index.path.read_bytes()
    monkeypatch.chdir(folder)
    assert "0 document(s) written and 0 removed; 5 file(s) unchanged" in run("index", ".").err
    (folder / "README.md").write_text("Changed.")
    (folder / "deep/old.txt").rename(folder / "new.txt")
    run("index", folder, tmp_path / "absent").fails_with("no such file")
    assert index.path.read_bytes() == before
    index.remove("docs/story.txt")
    assert "2 document(s) written and 0 removed; 3 file(s) unchanged" in run("index", folder).err
    assert index["docs/README.md"] == "Changed." and index["docs/story.txt"] == STORY
    assert "docs/deep/old.txt" not in index and "docs/mine" in index and len(index) == 6


def test_folders_with_one_name_stay_apart(run, index, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    for year in ("2025", "2026"):
        (elsewhere / year / "notes").mkdir(parents=True)
        (elsewhere / year / "notes/a.txt").write_text(year)
    for source in ("2025/notes", "2026/notes", "2025/notes/a.txt", "2026/notes"):
        assert run("index", elsewhere / source).code == 0
    assert {key: index[key] for key in index} == {"notes/a.txt": "2025", "2026/notes/a.txt": "2026"}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("id_column", [False, True])
def test_a_tables_rows_are_documents(suffix, id_column, run, index, tmp_path):
    path, options = tmp_path / f"faq.{suffix}", ["--column", "q", *["--id-column", "n"] * id_column]
    writers = {
        "csv": {"index": False},
        "jsonl": {"orient": "records", "lines": True},
        "parquet": {},
    }

    def update(numbers, texts):
        frame = pd.DataFrame({"n": numbers, "q": texts})
        getattr(frame, f"to_{suffix.removesuffix('l')}")(path, **writers[suffix])
        return run("index", path, *options)

    update([5, 6, 7], ["A dog.", "A horse.", "A ferry."])
    assert "1 document(s) written and 1 removed" in update([5, 6], ["A dog.", "Two\nlines."]).err
    ids = [f"{path.name}#1", f"{path.name}#2"]
    if id_column:
        ids = ["5", "6"] if suffix == "csv" else [5, 6]
        update([5, 5], ["A.", "B."]).fails_with("repeats the id")
    assert index[ids[0]] == "A dog." and len(index) == 2
    run("extract", "--out", tmp_path / "out")
    lines = (tmp_path / "out/records.jsonl").read_text().splitlines()
    assert [tuple(json.loads(x).values())[:2] for x in lines] == [
        (ids[0], "A dog."),
        (ids[1], "Two\nlines."),
    ]


@pytest.mark.parametrize(("source", "target"), [("a.csv", "b.csv"), ("b.csv", "a.csv")])
def test_a_row_may_move_between_tables(source, target, run, index, tmp_path):
    def update(source_rows, target_rows):
        tables = {source: f"n,text\n{source_rows}", target: f"n,text\n{target_rows}"}
        return run("index", write_files(tmp_path / "f", tables), "--id-column", "n")

    update("1,A dog.\n2,A horse.\n", "3,A ferry.\n")
    assert "0 skipped" in update("1,A dog.\n", "3,A ferry.\n2,A horse.\n").err
    assert {key: index[key] for key in index} == {"1": "A dog.", "2": "A horse.", "3": "A ferry."}
    assert (
        "already has the id '3'" in update("1,A dog.\n3,Twice.\n", "3,A ferry.\n2,A horse.\n").err
    )
    assert index["3"] == "A ferry."


def test_a_pipe_is_named_by_its_content(run, index, extracted, monkeypatch):
    for content in (b"A dog.", b"A horse.", b"A dog."):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        run("index", "-")
    assert sorted(extracted().values()) == [b"A dog.", b"A horse."] and len(index) == 2


def test_extraction_never_writes_through_a_link(run, notes, tmp_path):
    run("index", notes)
    (notes / "b.txt").unlink()
    (notes / "b.txt").symlink_to("a.txt")
    run("index", notes)
    (notes / "sub").rename(tmp_path / "elsewhere")
    (notes / "sub").symlink_to(write_files(tmp_path / "elsewhere", {"c.txt": "Mine."}))
    outcome = run("extract", "--gone", "--out", tmp_path, "--overwrite")
    outcome.fails_with("1 file(s) could not be written", "other 2")
    assert [(notes / name).read_bytes() for name in NOTES] == [*list(NOTES.values())[:2], b"Mine."]


def test_extraction_never_leaves_its_folder(run, notes, index, tmp_path):
    run("index", notes / "a.txt")
    for name in ("../escaped", str(tmp_path / "escaped")):
        with index.file.changing() as change:
            change.put_origin(Origin(name, number=1))
        assert "outside" in run("extract", "--out", tmp_path / "out").err
    assert not (tmp_path / "escaped").exists()


def test_awkward_names_stop_nothing(run, extracted, tmp_path):
    folder = write_files(tmp_path / "f", {"x" * 251 + ".txt": "Long.", "plan/a.txt": "Old plan."})
    run("index", folder)
    shutil.rmtree(folder / "plan")
    run("index", write_files(folder, {"plan": "New plan."}))
    assert sorted(extracted("--gone").values()) == [b"Long.", b"New plan.", b"Old plan."]


def test_names_that_a_file_system_confuses_replace_nothing(run, tmp_path, monkeypatch):
    run("index", write_files(tmp_path / "f", {"A.txt": "Upper.", "a.txt": "Lower.", "b": "B."}))
    for method in ("lstat", "replace"):  # as where case is ignored
        real = getattr(os, method)
        folded = lambda *paths, real=real: real(*(x.with_name(x.name.lower()) for x in paths))  # noqa: E731
        monkeypatch.setattr(Path, method, folded)
    outcome = run("extract", "--out", tmp_path / "out", "--overwrite")
    monkeypatch.undo()
    outcome.fails_with("1 file(s) could not be written")
    assert contents(tmp_path / "out/f") == {"a.txt": b"Upper.", "b": b"B."}


def test_search_prints_as_grep_does(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("search", "dog").fails_with("no such index")
    (tmp_path / "a.txt").write_text("\n\nThe dog\x1b[2J left\ntoday.")
    run("index", tmp_path / "a.txt", "--id-column", "id").fails_with("no columns")
    run("index", tmp_path / "a.txt")
    assert run("search", "dog").out == "a.txt:3: The dog\\x1b[2J left today.\n"
    hit = json.loads(run("search", "dog", "--json", "-k", 1).out)
    assert hit.pop("score") > 0
    assert hit == {"id": "a.txt", "path": "a.txt", "line": 3, "text": "The dog\x1b[2J left\ntoday."}
    run("search", " ").fails_with("empty")


def test_a_table_that_stops_being_one_is_followed_unless_it_is_broken(run, index, tmp_path):
    files = {"post.json": '{"content": "A dog."}', "t.jsonl": '{"text": "A horse."}'}
    run("index", write_files(tmp_path / "f", files))
    files = {"post.json": '{"title": "A dog."}', "t.jsonl": '{"text": "A hor'}
    assert "1 skipped" in run("index", write_files(tmp_path / "f", files)).err
    found = {key: index[key] for key in index}
    assert found == {"f/t.jsonl#1": "A horse.", "f/post.json": files["post.json"]}
