"""What 0.2 and 0.3 wrote still opens: vectors, records, indexes. See tests/released/README.md."""

import gzip
import json
import shutil

import numpy as np
import pytest

from sentcomp import Index, SentComp
from support.paths import RELEASED

EXPECTED = json.loads((RELEASED / "expected-0.2.json").read_text("utf-8"))
MODELS = {"sentcomp-base": "sentcomp-base", "fine-tuned": RELEASED / "fine-tuned"}


def cases(name):
    return [json.loads(x) for x in (RELEASED / f"{name}-records.jsonl").read_bytes().splitlines()]


def cosines(ours, theirs):
    return np.vecdot(ours, theirs) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)


def test_the_bundled_model_gives_the_same_vectors(base):
    vectors = base.encode([case["text"] for case in cases("base")])
    assert cosines(vectors, np.load(RELEASED / "base-vectors.npy")).min() > 0.99999


def test_a_fine_tuned_model_gives_the_same_records_and_vectors():
    model, frozen = SentComp.from_pretrained(MODELS["fine-tuned"]), cases("fine-tuned")
    texts = [case["text"] for case in frozen]
    for kind, searchable in (("record", True), ("alone", False)):
        records = [bytes.fromhex(case[kind]) for case in frozen]
        assert model.from_bytes(records, searchable) == texts
        assert model.to_bytes(texts, searchable) == records
    assert cosines(model.encode(texts), [case["vector"] for case in frozen]).min() > 0.99999


@pytest.mark.parametrize("name", MODELS)
def test_fingerprints_keep_their_values(name):
    model = SentComp.from_pretrained(MODELS[name], device="cpu")
    assert model.records.known_fingerprints == EXPECTED["fingerprints"][name]
    assert model.tokens.known_fingerprints == EXPECTED["fingerprints"][name]


def test_an_index_of_every_kind_of_source_opens_whole(sentcomp, base, tmp_path):
    path, expected = shutil.copy(RELEASED / "sources.index", tmp_path), EXPECTED["index"]
    with Index(path, base) as index:
        assert [[key, index[key]] for key in index] == expected["documents"]
        for query, (key, text, *_) in expected["best_hits"].items():
            (hit,) = index.search(query, k=1)
            assert hit.id == key and hit.text in index[key] and text in index[key]
    assert sentcomp("extract", path, "--out", tmp_path / "out").code == 0
    for name, content in expected["files"].items():
        found = (tmp_path / "out" / name).read_bytes()
        assert (gzip.decompress(found) if name.endswith(".gz") else found).hex() == content


def test_an_index_of_format_2_opens_whole(sentcomp, base, tmp_path):
    path = shutil.copy(RELEASED / "format-2.index", tmp_path)
    expected = json.loads((RELEASED / "expected-0.3.json").read_text("utf-8"))
    meters = [[503 + number, f"Water meter {number}."] for number in range(520)]
    with Index(path, base) as index:
        assert list(index) == [key for key, _ in expected["documents"] + meters]
        assert all(index[key] == text for key, text in expected["documents"] + meters[::50])
        for query, (key, _) in expected["best_hits"].items():
            (hit,) = index.search(query, k=1)
            assert hit.id == key and index[key].splitlines()[hit.line - 1] in hit.text
        assert len(index.search("water", k=None, exact=True)) == 520  # a word that is only counted
    assert sentcomp("extract", path, "--gone", "--out", tmp_path / "out").code == 0
    for name, content in expected["files"].items():
        assert (tmp_path / "out" / name).read_bytes().hex() == content
    status = (tmp_path / "out/notes/diary.md").stat()
    assert (status.st_mode & 0o777, status.st_mtime) == (0o600, 1.7e9)
