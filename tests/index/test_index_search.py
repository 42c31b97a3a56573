"""What a search can be asked for: passages, context, metadata and filters, in either format."""

import copy
import json
import operator
import pickle
import random
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from sentcomp import Index
from sentcomp.index import Hit
from sentcomp.index.store import blocks
from sentcomp.index.text.passages import passages
from support.index_kit import SENTENCES, STORY, contents, flip_in, write_files
from support.paths import ROOT

VALUES = [0, 1, 1.0, 2.5, -3, 2**60, 2**60 + 1, True, False, None, "", "1", "app", "x' OR 1=1 --"]
KEYS = ["team", "a.b", "'); DROP TABLE blocks; --"]
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


@pytest.fixture
def format_1(tmp_path, base):
    with Index(shutil.copy(ROOT / "tests/released/sources.index", tmp_path), base) as index:
        yield index


def same(one, other):
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def holds(value, name, operand):
    if name in ORDERS:
        kinds = (str,) if isinstance(operand, str) else (int, float)
        return type(value) in kinds and ORDERS[name](value, operand)
    if name in ("$contains", "$not_contains"):
        has_it = isinstance(value, list) and any(same(item, operand) for item in value)
        return has_it == (name == "$contains")
    has_it = any(same(value, x) for x in (operand if name in ("$in", "$nin") else [operand]))
    return has_it == (name in ("$eq", "$in"))


def passes(metadata, where):
    ((key, test),) = where.items()
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(passes(metadata, part) for part in test)
    tests = test if isinstance(test, dict) else {"$eq": test}
    return all(holds(metadata.get(key), name, operand) for name, operand in tests.items())


def random_filter(rng):
    if rng.random() < 0.3:
        return {rng.choice(["$and", "$or"]): [random_filter(rng) for _ in range(rng.randrange(4))]}
    ordered = [value for value in VALUES if type(value) in (int, float, str)]
    tests = [
        rng.choice(VALUES),
        {rng.choice(["$eq", "$ne"]): rng.choice(VALUES)},
        {name: rng.choice(ordered) for name in rng.sample(list(ORDERS), rng.choice([1, 2]))},
        {rng.choice(["$in", "$nin"]): rng.sample(VALUES, rng.randrange(4))},
        {rng.choice(["$contains", "$not_contains"]): rng.choice(ordered)},
    ]
    return {rng.choice([*KEYS, "absent"]): rng.choice(tests)}


def test_filters_agree_with_plain_python(index, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 16)
    rng, values = random.Random(0), [*VALUES, [], [1, "app"], [True, [0]], {"team": 1}]
    stored = [{x: rng.choice(values) for x in rng.sample(KEYS, n % 4)} for n in range(60)]
    index.add([" " if n == 7 else "A dog." for n in range(60)], metadata=stored)
    index.remove(range(20, 25))
    for _ in range(200):
        where = random_filter(rng)
        expected = [key for key in index if key != 7 and passes(stored[key], where)]
        hits = index.search("dog", None, exact=True, where=where)
        assert [hit.id for hit in hits] == expected, where
    assert all(json.dumps(index.metadata(key)) == json.dumps(stored[key]) for key in index)


def test_a_filter_comes_before_the_ranking(index):
    rare = set(random.Random(0).sample(range(400), 12))
    index.add(SENTENCES, metadata=[{"rare": key in rare, "n": key} for key in range(400)])
    for restriction in ({"where": {"rare": True}}, {"ids": [*rare, "absent"]}):
        hits = index.search(SENTENCES[0], k=10, **restriction)
        assert len(hits) == 10 and {hit.id for hit in hits} < rare
        assert all(hit.metadata == {"rare": True, "n": hit.id} for hit in hits)
    both = index.search("a dog", where={"rare": True, "n": {"$lt": 300}}, ids=range(200, 400))
    assert {hit.id for hit in both} == rare & set(range(200, 300))
    assert index.search("a dog", ids=[]) == index.search("a dog", where={"n": "1"}) == []
    assert index.search("a dog", where={}) == index.search("a dog")


def test_metadata_is_replaced_with_its_document_and_is_never_shared(index, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 4)
    given = {"tags": ["a"], "n": np.int64(3), "pair": (1, 2)}
    index.add([STORY, "", "A dog."], ["story", "empty", "dog"], [given, {"x": "\ud800"}, None])
    expected = {"tags": ["a"], "n": 3, "pair": [1, 2]}
    hits = index.search("the", None, per_document=None, where={"n": 3})
    assert len(hits) > 4 and all(hit.metadata == expected for hit in hits)
    hits[0].metadata["tags"].append("b")
    index.metadata("story")["tags"].append("b")
    assert [index.metadata(key) for key in index] == [expected, {"x": "\ud800"}, {}]
    index.add(STORY, "story")
    assert index.metadata("story") == {} and not index.search("the", where={"n": 3})
    with pytest.raises(KeyError):
        index.metadata("absent")


@pytest.mark.parametrize(
    ("error", "metadata"),
    [
        (TypeError, [{1: "a"}, None]),
        (TypeError, [{"on": date(2020, 1, 1)}, None]),
        (TypeError, ["a", "b"]),
        (ValueError, [{"x": [float("nan")]}, None]),
        (ValueError, {"team": "app"}),
    ],
)
def test_bad_metadata_changes_nothing(error, metadata, index):
    with pytest.raises(error):
        index.add(["A dog.", "A horse."], metadata=metadata)
    assert not len(index)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"where": {"week": {"$like": 3}}}, r"unknown operator, '\$like'; use \$eq, .*\$or"),
        ({"where": {"$not": [{"week": 3}]}}, "unknown operator"),
        ({"where": {"$gt": 3}}, "under a key"),
        ({"where": {"$or": {"week": 3}}}, "list of filters"),
        ({"where": {"week": [3, 4]}}, r"use \$in"),
        ({"where": {"week": {"$in": 3}}}, "list of values"),
        ({"where": {"week": {"$gt": None}}}, "number or a string"),
        ({"where": {"week": {}}}, "is empty"),
        ({"per_document": 0}, "per_document is 0"),
        ({"context": -1}, "context is -1"),
        ({"min_score": float("nan")}, "NaN"),
    ],
)
def test_a_bad_request_is_explained(arguments, phrase, index):
    with pytest.raises(ValueError, match=phrase):
        index.search("a dog", **arguments)


def test_damaged_metadata_is_never_used(index, tiny_base):
    index.add(SENTENCES[:9], metadata=[{"n": n} for n in range(9)])
    flip_in(index.path, "blocks", "layout", byte=-12)
    for attempt in (lambda: index.metadata(3), lambda: index.search("dog", where={"n": 99})):
        with pytest.raises(ValueError, match="checksum"):
            attempt()


def test_removed_metadata_is_gone_from_the_file(index):
    index.add(SENTENCES[:2], metadata=[{"key": "Zq8#xV2"}, {"other": 1}])
    assert b"Zq8#xV2" in index.path.read_bytes()
    index.remove(0)
    assert b"Zq8#xV2" not in index.path.read_bytes() and index.metadata(1) == {"other": 1}


@pytest.mark.parametrize("exact", [False, True])
def test_per_document_limits_a_documents_hits(exact, index):
    index.add([STORY * 30, STORY, "The dog."])
    counts = {}
    for limit in (1, 3, None):
        hits = index.search("the", 7, 0, exact=exact, per_document=limit)
        counts[limit] = sorted(sum(hit.id == key for hit in hits) for key in index)
        assert len({(hit.id, hit.start) for hit in hits}) == len(hits)
    assert counts[1] == [1, 1, 1] and counts[3] == [1, 3, 3] and sum(counts[None]) == 7
    assert len(index.search("the", 7, exact=exact)) == (7 if exact else 3)


@pytest.mark.parametrize("exact", [False, True])
def test_a_hit_knows_its_span_and_its_neighbours(exact, index, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 4)
    text = "\n  " + STORY.replace("\n\n", " the 🦆\r\n\r\n  ")
    index.add(["The one before.", text, "The one after."])
    cut = [passage.text for passage in passages(text)]
    hits = index.search("the", None, exact=exact, ids=1, per_document=None, context=2)
    assert len(hits) == len(cut)
    for place, hit in enumerate(sorted(hits, key=lambda hit: hit.start)):
        assert text[hit.start : hit.end] == hit.text and hit.page is None
        around = "".join(cut[max(place - 2, 0) : place + 3]).strip()
        assert hit.before + hit.text + hit.after == around
    assert {(hit.before, hit.after) for hit in index.search("the", exact=exact)} == {("", "")}


def test_min_score_cuts_weak_hits(index):
    index.add(SENTENCES[:20])
    hits = index.search(SENTENCES[3])
    assert index.search(SENTENCES[3], min_score=hits[2].score) == hits[:3]


def test_a_hit_is_still_a_named_tuple_of_four(index):
    index.add("  A dog.", "a", {"n": 1})
    (hit,) = index.search("dog")
    key, text, score, line = hit
    assert hit == (key, text, score, line) == Hit("a", "A dog.", score, 1) and hash(hit)
    assert list(hit._asdict()) == ["id", "text", "score", "line"]
    for again in (pickle.loads(pickle.dumps(hit)), copy.deepcopy(hit), hit._replace(line=1)):
        assert (again, again.start, again.end, again.metadata) == (hit, 2, 8, {"n": 1})


def test_format_1_has_spans_context_filters_and_names(format_1):
    before = format_1.path.read_bytes()
    hits = format_1.search("the", None, ids="notes/diary.md", per_document=None, context=1)
    text = format_1["notes/diary.md"]
    assert format_1.search("diary", k=1)[0].id == "notes/diary.md"
    assert format_1.search("the", where={"team": "app"}) == [] == list(format_1.metadata(502))
    format_1.close()
    assert len(hits) > 2 and format_1.path.read_bytes() == before
    for hit in pickle.loads(pickle.dumps(hits)):
        assert text[hit.start : hit.end] == hit.text and (hit.before or hit.after)
        around = text[hit.start - len(hit.before) : hit.end + len(hit.after)]
        assert around == hit.before + hit.text + hit.after


def test_a_files_name_counts_as_part_of_it(sentcomp, base, tmp_path):
    files = {f"note-{n}.md": text for n, text in enumerate(SENTENCES[:40])}
    files |= {"Dentist.md": " " * 600 + "Tuesday at ten. Bring the card.", "TaxReturn.md": "Soon."}
    folder, path = write_files(tmp_path / "notes", files), tmp_path / "a.index"
    sentcomp("index", folder, "--out", path)
    with Index(path, base) as index:
        found = index.search(["dentist", "when do I see the dentists", "tax returns"], k=1)
        assert [Path(hit.id).stem for (hit,) in found] == ["Dentist", "Dentist", "TaxReturn"]
        assert not index.search("dentist", exact=True)
        (folder / "Dentist.md").rename(folder / "Plumber.md")
        sentcomp("index", folder, "--out", path)
        assert index.search("plumber", k=1, candidates=0)[0].id == "notes/Plumber.md"


def test_read_only_never_makes_or_changes_a_file(tiny_base, tmp_path):
    with pytest.raises(FileNotFoundError, match="no such index"):
        Index(tmp_path / "absent/a.index", tiny_base, read_only=True)
    (path := tmp_path / "a ?#%.index").touch()
    with pytest.raises(ValueError, match="is empty"):
        Index(path, tiny_base, read_only=True)
    assert list(tmp_path.iterdir()) == [path] and not path.read_bytes()
    with Index(path, tiny_base) as writer, Index(path, tiny_base, read_only=True) as reader:
        writer.add("A dog.")
        before = contents(tmp_path)
        assert reader.search("dog")[0].text == reader[0]
        for attempt in (lambda: reader.add("A horse."), lambda: reader.remove(0)):
            with pytest.raises(OSError, match="read_only"):
                attempt()
    assert contents(tmp_path) == before
