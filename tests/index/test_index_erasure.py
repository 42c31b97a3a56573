"""What may erase and what may not, case by case. `test_index_model.py` mixes the cases."""

import json
import os
import shutil
from pathlib import Path

import pytest

from sentcomp import Index
from support.index_kit import (
    STORY,
    contents,
    flip_in,
    interrupted,
    legible_bytes,
    rival,
    write_files,
)
from support.paths import ROOT

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(20)


def table(*rows):
    return "".join(json.dumps({"key": key, "text": text}) + "\n" for key, text in rows)


@pytest.fixture
def held(index, tmp_path_factory):
    """All that `extract --gone` writes, joined."""

    def extract():
        index.extract(out := tmp_path_factory.mktemp("out"), gone=True)
        return b"\n".join(contents(out).values()).decode()

    return extract


def test_only_one_function_discards():
    package = ROOT / "sentcomp"
    callers = [x for x in package.rglob("*.py") if "change.discard_" in x.read_text("utf-8")]
    assert callers == [package / "index/store/erasure.py"]


@pytest.mark.parametrize("glob", ["*.log", "old/", "*"])
def test_pruning_never_takes_a_file_that_is_kept(glob, index, held, tmp_path):
    kept = {"a.txt": "Kept one.", "old/b.log": "Kept two."}
    folder = write_files(tmp_path / "f", kept | {"old/c.log": "Unwanted."})
    index.update(folder, keep_missing=True)
    for name in kept:
        (folder / name).unlink()
    index.update(folder, exclude=glob)
    assert [entry.id for entry in index.entries(gone=True)] == ["f/old/c.log"]
    index.update(folder, prune=True)
    assert held().split("\n").count("Unwanted.") == 0 and list(index) == ["f/a.txt", "f/old/b.log"]


def test_a_kept_file_outlasts_a_new_one_with_its_name_or_its_ids(index, held, tmp_path):
    folder = write_files(tmp_path / "f", {"a.txt": "First.", "t.jsonl": table((1, "Old row."))})
    index.update(folder, keep_missing=True, id_column="key")
    shutil.rmtree(folder)
    index.update(write_files(folder, {"b.txt": "Between."}))
    write_files(folder, {"a.txt": "Second.", "u.jsonl": table((1, "New row."))})
    for _ in range(2):
        index.update(folder, prune=True)
    assert (index["f/a.txt"], index["f/a (kept 1).txt"]) == ("Second.", "First.")
    assert (index[1], index["f/t.jsonl#id=1"]) == ("New row.", "Old row.")


@pytest.mark.parametrize("keep_missing", [False, True])
@pytest.mark.parametrize("shared", [1, 5])
def test_a_similar_folder_erases_nothing(shared, keep_missing, index, held, tmp_path):
    common = {f"LICENSE{number}": f"Licence {number}." for number in range(shared)}
    spring = write_files(tmp_path / "spring", common | {"plan.txt": "Sow.", "own.txt": "Only."})
    index.update(spring, keep_missing=keep_missing)
    shutil.rmtree(spring)
    index.update(write_files(tmp_path / "autumn", common | {"plan.txt": "Reap."}), prune=True)
    assert all(text in held() for text in ("Sow.", "Reap.", "Only."))
    assert not keep_missing or "spring/LICENSE0" in index


def test_an_index_that_is_moved_among_other_files_erases_nothing(run, tmp_path):
    first = write_files(tmp_path / "first", {"todo.txt": "Mine."})
    second = write_files(tmp_path / "second", {"todo.txt": "Theirs."})
    run("index", first, at=first / "a.index")
    run("index", second, "--prune", at=(path := (first / "a.index").rename(second / "a.index")))
    run("extract", "--gone", "--out", tmp_path / "out", at=path)
    assert sorted(contents(tmp_path / "out").values()) == [b"Mine.", b"Theirs."]


@pytest.mark.parametrize("content", ["", " \n", "\0" * 2, "key,text\n"])
def test_a_file_with_no_text_left_replaces_nothing(content, index, held, tmp_path):
    name = "t.csv" if "," in content else "a.txt"
    index.update(write_files(tmp_path / "f", {name: "key,text\n1,A dog.\n"}))
    index.update(write_files(tmp_path / "f", {name: content}), prune=True)
    assert "A dog." in held()


def test_a_file_that_changes_while_it_is_read_replaces_nothing(index, held, tmp_path, monkeypatch):
    folder = write_files(tmp_path / "f", {"a.txt": "The whole first draft."})
    index.update(folder)
    write_files(folder, {"a.txt": "The sec"})
    real = os.fstat

    def writing_meanwhile(descriptor):
        status = real(descriptor)
        if status.st_size == len("The sec"):
            write_files(folder, {"a.txt": "The second."})
        return status

    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", writing_meanwhile)
        index.update(folder)
    assert "first draft" in held()
    index.update(folder)
    assert index["f/a.txt"] == "The second."


def test_a_table_may_change_or_go_at_any_moment_of_a_run(run, tmp_path):
    for moment in range(8):
        files = {f"{name}.jsonl": table((1, name)) for name in "abc"}
        folder, path = write_files(tmp_path / f"f{moment}", files), tmp_path / f"{moment}.index"

        def disturb(folder=folder):
            write_files(folder, {"a.jsonl": table((1, "a"), (2, "late"))})
            (folder / "b.jsonl").unlink()

        with interrupted(disturb, moment, folder):
            assert run("index", folder, at=path).code == 0
        with Index(path) as index:
            assert f"{folder.name}/c.jsonl#1" in index
            index.update()
            assert sorted(index[key] for key in index) == ["a", "c", "late"]


def test_what_is_left_of_a_damaged_file_is_kept_until_it_comes_back(run, index, held, tmp_path):
    folder = write_files(tmp_path / "f", {"a.txt": STORY, "b.txt": "A dog."})
    run("index", folder, "--keep-missing")
    (folder / "a.txt").unlink()
    flip_in(index.path, "blocks", "signs", byte=5)
    outcome = run("index", write_files(folder, {"c.txt": "New."}), "--prune")
    assert "f/a.txt: is damaged" in outcome.err and "no sound source" in outcome.err
    assert STORY[-2000:] in held() and "is lost]" in held() and index.verify()
    assert Path(f"{index.path}.damaged").stat().st_mode & 0o777 == 0o600
    run("index", write_files(folder, {"a.txt": STORY}))
    assert "is lost]" not in held() and index["f/a.txt"] == STORY
    assert "a.index.damaged" in run("remove", "f/a.txt").err


@pytest.mark.parametrize("moment", [1, 4, 8])
def test_two_runs_take_turns(moment, run, tmp_path, tmp_path_factory):
    first, second = (
        write_files(tmp_path_factory.mktemp(name) / "notes", {"todo.txt": name}) for name in "ab"
    )

    def work():
        outcome = run("index", second)
        assert outcome.code == 0, outcome.err

    with rival(work) as start, interrupted(start, moment, first):
        assert run("index", first).code == 0
    with Index(tmp_path / "a.index") as index:
        assert sorted(index[key] for key in index) == ["a", "b"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.index"]


def test_a_row_never_takes_an_added_documents_id(index, tmp_path):
    index.add(["Zero.", "One."])
    path = write_files(tmp_path, {"t.jsonl": table((1, "A row."))}) / "t.jsonl"
    with pytest.raises(ValueError, match="already has the id 1"):
        index.update(path, id_column="key")
    assert index[1] == "One." and len(index) == 2 and not index.sources


def test_an_added_document_never_erases_a_gone_row(index, held, tmp_path):
    folder = write_files(tmp_path / "f", {"t.jsonl": table((0, "Zero."), (1, "One.")), "a": "A."})
    index.update(folder, id_column="key")
    (folder / "t.jsonl").unlink()
    index.update()
    assert index.add("Mine.") == [0] and index.add("Mine too.", 1) == [1]
    assert "Zero." in held() and "One." in held()


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_skipped_text_is_named_and_pictures_are_one_count(options, run, tmp_path):
    files = {f"{number}.png": PICTURE for number in range(12)} | {"letter.txt": PICTURE, "a": "A."}
    outcome = run("index", write_files(tmp_path / "f", files), *options)
    assert "letter.txt" in outcome.err and "12 picture" in outcome.err and ".png" not in outcome.err


@pytest.mark.parametrize("is_named", [False, True])
def test_an_empty_folder_is_never_pruned(is_named, run, index, tmp_path):
    run("index", folder := write_files(tmp_path / "f", {"a.txt": "A dog."}))
    shutil.rmtree(folder)
    write_files(folder, {".DS_Store": ""})
    run("index", *[folder] * is_named, "--prune").fails_with("is empty")
    assert "stay as they were" in run("index").err and len(index) == 1
    assert "erased 1" in run("remove", "f/").err and not index.sources


@pytest.mark.parametrize("id_column", ["key", ""])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_erased_row_is_in_no_copy(is_replaced, id_column, index, held, tmp_path):
    rows = [(1, "A secret."), (2, "A horse.")]
    folder = write_files(tmp_path / "f", {"may.jsonl": table(*rows, (3, "Only in May."))})
    index.update(folder, id_column=id_column)
    (folder / "may.jsonl").unlink()
    index.update(write_files(folder, {"june.jsonl": table(*rows[::-1])}))
    key = 1 if id_column else "f/june.jsonl#2"
    index.add("Redacted.", key) if is_replaced else index.remove(key)
    assert "secret" not in held() and b"secret" not in legible_bytes(index.path)
    assert "Only in May." in held() and held().count("A horse.") == 2


def test_a_removed_files_name_is_nowhere(index, tmp_path):
    files = {f"{number}-divorce.txt": f"Note {number}." for number in range(150)}
    alone = write_files(tmp_path / "lawyer", {"divorce.txt": "Alone."}) / "divorce.txt"
    index.update(folder := write_files(tmp_path / "f", files | {"a.txt": "A dog."}), alone)
    (folder / "7-divorce.txt").write_text("")
    index.update()
    assert b"lawyer" in legible_bytes(index.path)
    index.remove([key for key in index if "divorce" in key])
    assert b"divorce" not in legible_bytes(index.path) and b"lawyer" not in legible_bytes(
        index.path
    )


@pytest.mark.parametrize("command", ["extract", "verify"])
def test_a_long_read_sees_one_state(command, index, tiny_base, tmp_path, monkeypatch):
    files = {"a.txt": STORY, "t.csv": "text\nA dog.\n", "z.txt": "Last."}
    index.update(write_files(tmp_path / "f", files))
    decode = type(index.file.coder).decode

    def removing(*arguments):
        with Index(index.path, tiny_base) as other:
            other.remove([key for key in ("f/t.csv", "f/z.txt") if other.holds(key)])
        return decode(*arguments)

    monkeypatch.setattr(type(index.file.coder), "decode", removing)
    if command == "verify":
        assert index.verify() == (3, 0, [], None)
    else:
        assert index.extract(tmp_path / "out").written == 3
    assert len(index) == 1


def test_a_disk_that_was_mounted_inside_a_folder_is_not_pruned(index, tmp_path, monkeypatch):
    folder = write_files(tmp_path / "f", dict.fromkeys(["a", "usb/b", "sub/c"], "A dog."))
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path.endswith("usb"))
        index.update(folder)
    for name in ("usb/b", "sub/c"):
        (folder / name).unlink()
    index.update(prune=True)
    assert [entry.id for entry in index.entries()] == ["f/a", "f/usb/b"] == list(index)


def test_files_are_not_pruned_in_the_run_that_stops_keeping_them_unasked(index, held, tmp_path):
    first = write_files(tmp_path / "f", {"a.txt": "Kept.", "b.txt": "Here."})
    index.update(first, keep_missing=True)
    (first / "a.txt").unlink()
    index.update()
    index.update(write_files(tmp_path / "g", {"c.txt": "Other."}), keep_missing=False)
    index.update(first, prune=True)
    assert "Kept." in held()
    index.update(first, prune=True)
    assert "Kept." not in held()


def test_a_table_does_not_take_back_a_row_that_a_program_replaced(run, index, held, tmp_path):
    index.update(write_files(tmp_path / "f", {"t.jsonl": table((1, "A secret."), (2, "A horse."))}))
    index.add("Redacted.", "f/t.jsonl#1")
    assert "already has the id 'f/t.jsonl#1'; remove that one" in run("index").err
    assert "Redacted." in held() and "secret" not in held()


def test_a_removed_file_leaves_no_earlier_name(index, tmp_path):
    path = write_files(tmp_path / "f", {"divorce.txt": "A note.", "a": "A dog."}) / "divorce.txt"
    index.update(path, tmp_path / "f/a")
    index.update(path.rename(tmp_path / "f/b.txt"))
    index.remove("f/b.txt")
    assert b"divorce" not in legible_bytes(index.path) and list(index) == ["f/a"]


def test_removing_a_row_never_takes_the_only_copy_of_damaged_ones(index, held, tmp_path):
    folder = write_files(tmp_path / "f", {"t.jsonl": table((1, "A dog."), (2, "A horse."))})
    index.update(folder)
    shutil.rmtree(folder)
    flip_in(index.path, "blocks", "signs")
    index.update(write_files(tmp_path / "g", {"a.txt": "Other."}))
    with pytest.raises(ValueError, match="only in its original"):
        index.remove("f/t.jsonl#2")
    assert "A dog." in held()
    index.remove("f/t.jsonl")
    assert "A horse." not in held()
