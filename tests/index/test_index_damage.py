"""Damage, kills and full disks: no wrong answer passes for a right one, and little is lost."""

import random
import resource
import shutil
import signal

import pytest

from sentcomp import Index
from sentcomp.index.store import coding
from support.index_kit import SENTENCES, STORY, contents, flip, flip_in, write_files

FIVE = {f"{n}.txt": " ".join(SENTENCES[9 * n : 9 * n + 3 * n + 1]).encode() for n in range(4)}
FIVE["t.csv"] = b"text\nA dog.\n"


@pytest.fixture
def five(run, tmp_path):
    run("index", write_files(tmp_path / "f", FIVE))
    return tmp_path / "a.index"


@pytest.fixture
def many_files(tmp_path):
    files = {f"{n}.txt": " ".join(SENTENCES[n : n + 20]) for n in range(150)}
    return write_files(tmp_path / "many", files)


def test_no_flipped_bit_gives_a_wrong_answer(run, five, tmp_path):
    whole, out, rng = five.read_bytes(), tmp_path / "out", random.Random(0)
    questions = [("search", "the dog", "--json"), ("search", "the", "--exact")]
    answers = [run(*question).out for question in questions]
    run("extract", "--out", out)
    files, noticed = contents(out), 0
    for byte in rng.sample([place for place, value in enumerate(whole) if value], 50):
        shutil.rmtree(out, ignore_errors=True)
        five.write_bytes(whole)
        flip(five, 8 * byte + rng.randrange(8))
        extraction = run("extract", "--out", out)
        found = {k: x for k, x in contents(out).items() if not k.startswith("_damaged/")}
        assert all(content in (files[name], b"") for name, content in found.items())
        assert found == files or extraction.code
        outcomes = [run(*question) for question in questions]
        for outcome, answer in zip(outcomes, answers, strict=True):
            assert outcome.out == ("" if outcome.code else answer)
        if any(outcome.code for outcome in [extraction, *outcomes]):
            noticed += 1
            run("verify").fails_with()
    assert noticed > 15


@pytest.mark.parametrize(
    "place",
    [
        *(("blocks", column) for column in ("outline", "signs", "layout", "bodies")),
        *((table, "data") for table in ("catalog", "spare", "words", "originals")),
    ],
)
def test_verify_finds_damage_and_the_next_run_mends_it(place, run, five, tmp_path):
    assert "all 5 document(s) are sound" in run("verify").out
    flip_in(five, *place)
    run("verify").fails_with("is damaged")
    assert "mending" in run("index", tmp_path / "f").err and run("verify").code == 0
    run("extract", "--out", tmp_path / "out")
    assert contents(tmp_path / "out/f") == FIVE and not list(tmp_path.glob("*.damaged"))


def test_mending_keeps_a_copy_of_what_it_cannot_bring_back(run, five, tmp_path):
    flip_in(five, "blocks", "signs")
    damaged = five.read_bytes()
    (tmp_path / "f/0.txt").unlink()
    assert "1 document(s) had no sound source" in run("index", tmp_path / "f").err
    assert (tmp_path / "a.index.damaged").read_bytes() == damaged


def test_damage_costs_only_its_own_part_of_a_document(run, tmp_path):
    path = tmp_path / "a.index"
    run("index", write_files(tmp_path / "f", {"a.txt": STORY, "b.txt": "A dog."}))
    flip_in(path, "blocks", "signs", byte=5)
    with Index(path) as index:
        assert index["f/b.txt"] == "A dog."
        with pytest.raises(ValueError, match="checksum"):
            index["f/a.txt"]
    run("extract", "--out", tmp_path / "out").fails_with("1 document(s) are damaged")
    found = contents(tmp_path / "out")
    assert found.keys() == {"f/b.txt", "_damaged/1.txt"}
    assert found["_damaged/1.txt"].endswith(STORY[-2000:].encode())


def test_a_spoilt_or_missing_page_costs_few_files(run, many_files, tmp_path):
    path, files = tmp_path / "a.index", contents(many_files)
    run("index", many_files)
    whole = path.read_bytes()
    starts = [len(whole) - 1024, len(whole) - 512, len(whole) // 2048 * 1024]
    spoilt = [whole[:start] + bytes(512) + whole[start + 512 :] for start in starts]
    for number, content in enumerate([*spoilt, whole[:-1024]]):
        path.write_bytes(content)
        outcome = run("extract", "--out", tmp_path / f"out{number}")
        found = contents(tmp_path / f"out{number}/many")
        assert found.items() <= files.items() and len(found) > 100
        if found != files:
            outcome.fails_with(f"{150 - len(found)} document(s) are damaged")
        assert run("index", many_files).code == 0
        with Index(path) as index:
            assert len(index) == 150
    assert run("verify").code == 0


@pytest.mark.parametrize("content", [b"", b"x"])
def test_reading_never_turns_a_file_into_an_index(content, run, tmp_path):
    (tmp_path / "a.index").write_bytes(content)
    for command in (["extract", "--out", tmp_path / "out"], ["search", "dog"], ["verify"]):
        run(*command).fails_with("not an index")
    assert contents(tmp_path) == {"a.index": content}


def test_a_full_disk_leaves_an_index_that_the_next_run_completes(
    run, many_files, tmp_path, monkeypatch
):
    monkeypatch.setattr(coding, "PASSAGES_PER_BATCH", 6)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, limits[1]))
    try:
        outcome = run("index", many_files)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    outcome.fails_with("make room")
    assert " 0 file(s) unchanged" not in run("index", many_files).err
    run("extract", "--out", tmp_path / "out")
    assert contents(tmp_path / "out/many") == contents(many_files)
