"""`Index`, with a tiny model. `test_base.py` tests what a search finds by meaning."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from sentcomp import Index, SentComp
from sentcomp.evaluation.speed import index as index_bench
from sentcomp.evaluation.speed.filling import fill
from sentcomp.evaluation.speed.index import format_index_bench
from sentcomp.index.query.filters import parse_filter
from sentcomp.index.query.freshness import Changes
from sentcomp.index.query.selection import Selection
from sentcomp.index.query.view import View
from sentcomp.index.store import blocks, changes, coding, database
from sentcomp.records.scan import scan
from support.commands import flags
from support.index_kit import SENTENCES, STORY, sql


def test_documents_come_back_by_their_ids(index, tiny_base, monkeypatch):
    monkeypatch.setattr(coding, "PASSAGES_PER_BATCH", 7)
    stored = {7: STORY, "7": " Zoë\x00 🦆\r", "": "", -(2**63): "\n\n", "a#1": "A dog."}
    assert index.add(stored.values(), stored) == list(stored)
    assert index.add(["One.", "Two."]) == [8, 9] and index.add("Three.", np.int64(8)) == [8]
    stored |= {9: "Two.", 8: "Three."}
    with Index(index.path, tiny_base) as again:
        assert {key: again[key] for key in again} == stored and len(again) == 7
        assert 7 in again and "8" not in again and None not in again and 7.5 not in again


def test_the_scan_is_the_dot_product_with_the_signs(index, tiny_base):
    index.add(SENTENCES[:50])
    query = tiny_base.embed("a dog")
    expected = np.sign(tiny_base.records.embed(SENTENCES[:50], roughly=True)) @ query
    with index.file.reading() as reader:
        scanned = scan(reader.searchable.signs, query)
    np.testing.assert_allclose(scanned, expected, atol=1e-5)


@pytest.mark.parametrize("candidates", [0, 1, 30])
def test_a_search_gives_one_hit_for_each_document(candidates, index):
    assert index.search("a dog") == [] and index.search([]) == []
    index.add([STORY * 9, *SENTENCES[100:104], " \n"])
    for hits in index.search([SENTENCES[0], "north"], k=9, candidates=candidates):
        assert sorted(hit.id for hit in hits) == [0, 1, 2, 3, 4]
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        for hit in hits:
            assert hit.text in index[hit.id]
            line = index[hit.id].split("\n")[hit.line - 1]
            assert any(part and part in line for part in hit.text.split("\n"))
    assert len(index.search("north", k=2, candidates=candidates)) == 2


def test_a_search_sees_every_sql(index, tiny_base):
    index.add(SENTENCES[:30])
    assert index.search(SENTENCES[5])[0].id == 5
    with Index(index.path, tiny_base) as other:
        other.add(SENTENCES[99], "new")
    assert index.search(SENTENCES[99])[0].id == "new"
    index.remove("new")
    assert "new" not in [hit.id for hit in index.search(SENTENCES[99], k=99)]


def test_random_changes_agree_with_a_dict(index, tiny_base, monkeypatch):
    """Blocks and word lists are made small, so that documents span them and they often merge."""
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 5)
    monkeypatch.setattr(changes, "PASSAGES_PER_WORD_LIST", 12)
    rng, expected = random.Random(0), {}
    for step in range(120):
        keys = [rng.choice([n, f"{n}"]) for n in rng.sample(range(15), rng.randint(1, 4))] * 2
        if rng.random() < 0.4:
            index.remove(keys := [key for key in keys if key in expected])
            expected = {key: text for key, text in expected.items() if key not in keys}
        else:
            texts = [f"{STORY[: rng.choice([0, 60, 3000])]} mark{step}x{key}" for key in keys]
            index.add(texts, keys)
            expected = {k: x for k, x in expected.items() if k not in keys}
            expected |= zip(keys, texts, strict=True)
        assert list(index) == list(expected) and len(index) == len(expected)
    with Index(index.path, tiny_base) as again:
        assert [(key, again[key]) for key in again] == list(expected.items())
        for key, text in expected.items():
            assert key in [hit.id for hit in again.search(text.split()[-1], exact=True)]


def test_an_index_may_be_changed_while_it_is_iterated(index):
    index.add(SENTENCES[:5])
    for key in index:
        index.add(index[key].upper(), ids=key)
    assert [index[key] for key in index] == [text.upper() for text in SENTENCES[:5]]


@pytest.mark.parametrize("seed", range(3))
def test_removed_and_replaced_text_is_gone_from_the_file(seed, index, tiny_base, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 3)  # many rows, for SQLite to rebalance
    rng = random.Random(seed)
    index.add([f"{text} {number}" for number, text in enumerate(SENTENCES)])
    before = sql(index.path, "SELECT outline, signs, bodies FROM blocks")
    with pytest.raises(KeyError, match="'absent'"):
        index.remove([0, "absent"])
    assert 0 in index
    keys = rng.sample(range(400), 300)
    for start in range(0, 280, 40):
        index.remove(keys[start : start + 40])
    index.add(SENTENCES[:20], keys[280:])
    after = sql(index.path, "SELECT outline, signs, bodies FROM blocks")
    kept, content = b"".join(blob for row in after for blob in row), index.path.read_bytes()
    ends = [end for row in before for blob in row for end in (blob[:12], blob[-12:])]
    gone = [end for end in ends if end not in kept]
    assert len(gone) > 300 and not any(end in content for end in gone)
    assert [path.name for path in index.path.parent.iterdir()] == ["a.index"]


def test_no_text_lies_in_the_pages_that_sqlite_rebalances(index, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 100)
    for size in range(1, 60, 3):
        index.add(SENTENCES[:size] * 5)
    content = index.path.read_bytes()
    pages = (content[start : start + 1024] for start in range(0, len(content), 1024))
    leaves = b"".join(page for page in pages if page[0] == 13)
    firsts = sql(index.path, "SELECT outline FROM blocks UNION SELECT data FROM words")
    assert len(firsts) > 12 and not any(blob[:16] in leaves for (blob,) in firsts)


def test_bad_arguments_change_nothing(index):
    for error, texts, ids in [
        (TypeError, ["A.", None], None),
        (TypeError, ["A."], [1.0]),
        (TypeError, ["A."], [True]),
        (TypeError, pd.DataFrame({"text": ["A."]}), None),
        (TypeError, ["A.", "B."], {"x", "y"}),
        (ValueError, ["A.", "B."], "ab"),
        (ValueError, ["A."], [2**63]),
    ]:
        with pytest.raises(error):
            index.add(texts, ids)
    assert not len(index)
    with pytest.raises(ValueError, match="empty"):
        index.search(" ")
    with pytest.raises(ValueError, match="k is 0"):
        index.search("a dog", k=0)
    with pytest.raises(KeyError, match="no document"):
        index[3]


def test_automatic_ids_stop_at_the_last_int(index):
    index.add("A dog.", 2**63 - 2)
    with pytest.raises(ValueError, match="pass ids"):
        index.add(["A horse.", "A ferry."])
    assert list(index) == [2**63 - 2] and index.add("A horse.") == [2**63 - 1]


def test_a_name_is_never_a_uri(tiny_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Index("file:v?mode=memory", tiny_base) as index, Index(":memory:", tiny_base):
        index.add("A dog.")
    assert [path.name for path in tmp_path.iterdir()] == ["file:v?mode=memory"]


def test_zstd_stores_what_it_stores_better(index):
    log = "".join(f"2031-04-05 12:00:{n % 60:02} INFO worker={n % 7} ok\n" for n in range(3000))
    index.add(log, "log")
    ((size,),) = sql(index.path, "SELECT sum(length(bodies)) FROM blocks")
    assert size < len(log) / 20 and index["log"] == log


def test_a_passage_that_does_not_come_back_is_not_stored(index, monkeypatch):
    index.add("The old one.", "a")
    monkeypatch.setattr(index.file.coder.codec, "from_records", lambda *_, **__: ["wrong"])
    with pytest.raises(FloatingPointError):
        index.add(SENTENCES[0], "a")
    monkeypatch.undo()
    assert index["a"] == "The old one."


def test_files_that_are_not_this_models_index_are_refused(index, causal_run, codec, tmp_path):
    index.add(SENTENCES)
    whole, other = index.path.read_bytes(), SentComp.from_pretrained(causal_run)
    other.model.autoencoder.decoder.symbol_bias.data += 1
    with pytest.raises(ValueError, match=r"other weights .*'causal'"):
        Index(index.path, other)
    with pytest.raises(ValueError, match="writes records"):
        Index(tmp_path / "b", codec)
    sql(tmp_path / "b", "CREATE TABLE mine (x)")
    sql(index.path, "PRAGMA user_version = 4")
    cases = [(whole[: len(whole) // 2], "damaged"), (b"Plain text. " * 99, "not an index")]
    cases += [(b"x", "not an index")]
    cases += [
        ((tmp_path / "b").read_bytes(), "another program"),
        (index.path.read_bytes(), "upgrade"),
    ]
    for content, phrase in cases:
        (tmp_path / "b").write_bytes(content)
        with pytest.raises(ValueError, match=phrase):
            Index(tmp_path / "b", index.codec)
        assert (tmp_path / "b").read_bytes() == content


def test_readers_work_during_a_write_and_a_second_writer_is_told(index, tiny_base, monkeypatch):
    index.add("A dog.", "a")
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.05)
    with Index(index.path, tiny_base) as other, index.file.database.writing() as connection:
        connection.execute("DELETE FROM blocks")
        assert other["a"] == other.search("dog")[0].text == "A dog."
        with pytest.raises(TimeoutError, match="another process"):
            other.add("A horse.")


def test_writers_at_the_same_time_lose_nothing(index, tiny_base):
    with Index(index.path, tiny_base) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(Index.add, [index, other] * 10, SENTENCES[:20]))
    assert sorted(index[key] for key in range(20)) == sorted(SENTENCES[:20])


def test_a_commit_is_flushed_to_the_disk(index):
    with index.file.database.scratch() as connection:
        settings = [
            connection.execute(f"PRAGMA {x}").fetchone() for x in ("synchronous", "fullfsync")
        ]
    assert settings == [(3,), (1,)]


def test_bench_measures_an_index_beside_faiss(
    sentcomp, causal_run, tiny_teacher, dataset_folder, monkeypatch
):
    monkeypatch.setattr(index_bench, "_SHELL_QUERIES", 1)
    monkeypatch.setattr(index_bench, "_QUERIES", 3)
    options = flags(model=causal_run, teacher=tiny_teacher, limit=30, passages=5000)
    measured = json.loads(sentcomp("bench", dataset_folder, *options, "--json").out)
    assert 0 < measured["adding_one"]["changed"] < measured["adding_one"]["bytes"] / 5
    assert measured["query_seconds"].keys() >= {"index", "teacher_and_faiss"}
    assert measured["shell_seconds"].keys() == {"full", "narrow", "empty"}
    assert measured["filter_seconds"].keys() == {"small", "full"}
    assert "no filter" in format_index_bench(measured)


def test_the_benchmarks_filters_pass_what_they_are_said_to(index):
    fill(index, " ".join(SENTENCES[:9]), 10_000)
    with index.file.reading() as snapshot:
        view = View(snapshot, Changes({}, {}))
        selections = (Selection(parse_filter(where)) for where in index_bench._FILTERS.values())
        masks = [each.mask(view)[view.searchable.edges[:-1]] for each in selections]
    assert len(index) == 1000 and [mask.sum() for mask in masks] == [46, 954]
