import json
import math

import pytest

from sentcomp.evaluation.beir import RetrievalSet, read_set
from sentcomp.evaluation.peer import bm25_scores
from sentcomp.evaluation.retrieval import ndcg, score_retrieval

CORPUS = {
    "bread": "Knead the dough, then leave it somewhere warm to rise.",
    "dog": "Our dog hides under the bed whenever there is a thunderstorm.",
    "disk": "The program crashed because the disk was full.",
    "long": "word " * 200,
}


@pytest.fixture
def beir_folder(tmp_path):
    folder = tmp_path / "sets" / "notes"
    (folder / "qrels").mkdir(parents=True)
    queries = {"1": "software failure", "2": "baking bread", "3": "a query with no answer"}
    for name, texts in {"corpus": CORPUS, "queries": queries}.items():
        lines = (json.dumps({"_id": key, "title": "", "text": x}) for key, x in texts.items())
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    rows = ["query-id\tcorpus-id\tscore", "1\tdisk\t1", "2\tbread\t2", "2\tdog\t0"]
    (folder / "qrels/test.tsv").write_text("\n".join(rows))
    return folder


def test_ndcg_on_worked_examples():
    assert ndcg([7, 8, 9], {9: 1}) == 0.5
    assert ndcg(range(20), {10: 1}) == 0
    assert ndcg([1, 5, 2], {1: 1, 2: 3}) == pytest.approx((1 + 3 / 2) / (3 + 1 / math.log2(3)))
    assert ndcg(range(10), dict.fromkeys(range(30), 1)) == pytest.approx(1)


def test_bm25_matches_stems_and_not_stop_words():
    cats, nothing, unknown = bm25_scores(["A cat", "the dog"], ["the CATS", "the", "zebra"])
    assert cats[0] > 0 == cats[1] and not nothing.any() and not unknown.any()


def test_short_texts_are_also_scored_as_notes(base):
    texts = [f"Locker K{number} is empty." for number in range(90)]
    data = RetrievalSet("", texts, [f"K{x}" for x in range(90)], [{x: 1} for x in range(90)])
    notes = data.joined(8)
    assert sorted("\n\n".join(notes.documents).split("\n\n")) == sorted(texts)
    scores = score_retrieval(base, data.with_at_most(3), None, with_index=True)
    assert scores["queries"] == 3
    assert scores["ndcg_joined"] == {"index": 1, "index_fastest": 1, "bm25": 1}


def test_evaluate_finds_and_scores_a_beir_folder(beir_folder, sentcomp, published):
    outcome = sentcomp("evaluate", beir_folder.parent, "--teacher", published, "--json")
    scores = json.loads(outcome.out)["retrieval"]["notes"]
    assert (scores["queries"], scores["documents"], scores["over_limit"]) == (2, 4, 1)
    assert scores["ndcg"]["embed"] == scores["ndcg"]["teacher"] == 1
    assert scores["ndcg"]["bm25"] == 0.75  # no word is shared, so the answers stay third and first


def test_a_malformed_set_is_refused(beir_folder, sentcomp, published):
    faults = {"a\tb\tc\n1\tdisk\t1": "query-id", "query-id\tcorpus-id\tscore\n1\tdisk\tx": "line 2"}
    for content, phrase in faults.items():
        (beir_folder / "qrels/test.tsv").write_text(content)
        sentcomp("evaluate", beir_folder, "--teacher", published).fails_with(phrase)


def test_an_index_is_scored_and_weighed_on_the_same_documents(beir_folder, base):
    scores = score_retrieval(base, read_set(beir_folder), None, with_index=True)
    assert scores["ndcg"]["index"] == 1
    assert scores["text_bytes"] == sum(len(text.strip()) for text in CORPUS.values())
    assert 0 < scores["records_size"] < 1 < scores["index_size"]  # an empty index takes a few KB
