import itertools
import json
import re
from collections import Counter
from types import SimpleNamespace

import evaluate
import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from transformers import AutoModel

from sentcomp.codec.tokens import TokenCodec
from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.evaluation.controls import degrade, without_layers
from sentcomp.evaluation.options import Condition
from sentcomp.evaluation.reconstruction import scoring
from sentcomp.evaluation.reconstruction.metric import ReconstructionAccuracy
from sentcomp.evaluation.round_trips import marked_spans, round_trip, verdict
from sentcomp.evaluation.sample_text import LONG_SENTENCE, SENTENCES
from sentcomp.evaluation.similarity import read_pairs
from sentcomp.evaluation.speed import models as bench
from sentcomp.evaluation.speed.models import format_bench
from support.text import make_sentences


def test_the_metric_on_a_worked_example():
    metric = ReconstructionAccuracy()
    assert isinstance(metric, evaluate.Metric)
    scores = metric.compute(
        references=[[1, 5, 2], [1, 5, 6, 7, 8, 2], [1, 5, 6, 2], [1, 5, 6, 7, 2]],
        # Exact; one token wrong; right but too long; shifted by one.
        predictions=[[1, 5, 2], [1, 5, 9, 7, 8, 2], [1, 5, 6, 7, 2], [1, 6, 7, 2]],
    )
    assert scores["mean_accuracy"] == pytest.approx((1 + 3 / 4 + 1 + 0) / 4)
    assert scores["weighted_accuracy"] == pytest.approx(6 / 10)
    assert scores["exact_match"] == 1 / 4
    assert scores["with_special_tokens"]["weighted_accuracy"] == pytest.approx(12 / 18)


def test_noise_keeps_the_rms_and_has_its_stated_level():
    vectors = np.random.default_rng(0).standard_normal((50, 4000), np.float32) * 3
    noisy = degrade(vectors, Condition(noise=0.75), np.random.default_rng(1))
    assert noisy.std() == pytest.approx(3, rel=0.01)
    assert np.corrcoef(vectors.ravel(), noisy.ravel())[0, 1] == pytest.approx(0.8, abs=0.01)


def test_scores_do_not_depend_on_chunks_and_count_overlong_sentences_as_wrong(codec):
    texts = [*SENTENCES[:9], "word " * 200]
    whole = scoring.score(codec, [texts])
    assert (whole["exact_text"], whole["over_limit"], whole["sentences"]) == (0.9, 1, 10)
    assert scoring.score(codec, [texts[:3], texts[3:]]) == whole


def test_under_noise_english_beats_random_tokens(codec):
    texts = [LONG_SENTENCE] * 30
    noisy = scoring.score(codec, [texts], condition=Condition(noise=0.5))
    assert 1 > noisy["weighted_accuracy"] > noisy["random_tokens"]["weighted_accuracy"] + 0.1


def test_the_layer_tells_unrelated_sentences_apart(codec):
    """Without it, common words make every sentence look alike."""
    ours, bare = (each.embed(SENTENCES) for each in (codec, without_layers(codec)))
    assert (ours @ ours.T).mean() < (bare @ bare.T).mean() - 0.1


def test_evaluate_agrees_with_counting_each_sentence_by_hand(sentcomp, tiny_run, dataset_folder):
    model = AutoModel.from_pretrained(tiny_run)
    test = PreparedDataset.find(dataset_folder).split("test")["input_ids"]
    scores = json.loads(sentcomp("evaluate", dataset_folder, "--model", tiny_run, "--json").out)
    for reported, is_given_length in ((scores, False), (scores["told_length"], True)):
        right, sizes, exact = [], [], []
        for ids in test:
            vector = model.encode(torch.tensor([ids]))
            (returned,) = model.decode(vector, [len(ids)] if is_given_length else None).tolist()
            right.append(sum(a == b for a, b in zip(ids[1:-1], returned[1:-1], strict=False)))
            sizes.append(len(ids) - 2)
            exact.append(returned == ids)
        assert 0 < sum(right) < sum(sizes)
        assert reported["mean_accuracy"] == pytest.approx(np.mean(np.divide(right, sizes)))
        assert reported["weighted_accuracy"] == pytest.approx(sum(right) / sum(sizes))
        assert reported["exact_match"] == pytest.approx(np.mean(exact))
    assert scores["told_length"]["weighted_accuracy"] > scores["weighted_accuracy"]


def test_evaluate_scores_a_split_or_a_source(sentcomp, tiny_run, dataset_folder, tmp_path):
    scores = json.loads(sentcomp("evaluate", dataset_folder, "--model", tiny_run, "--json").out)
    assert scores["sentences"] == sum(row["sentences"] for row in scores["by_length"]) == 150
    assert scores["exact_text"] == 0  # the tokenizer is uncased
    assert scores["told_length"]["exact_match"] >= scores["exact_match"]
    assert str(tmp_path.parent) not in scores["command"]
    (tmp_path / "a.txt").write_text(" ".join(make_sentences(30)))
    report = sentcomp("evaluate", tmp_path / "a.txt", "--noise", 0.1, "--dtype", "int8").out
    assert report.startswith("30 sentences, noise 0.1, int8") and "random tokens" in report
    sentcomp("evaluate", tmp_path / "a.txt", "--noise", -1).fails_with("noise")
    sentcomp("evaluate").fails_with("nothing to score")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'A cat.,"A dog, wet.",1.5\nUp.,Down.,0\n'),
        ("a.csv", "Pairs\nScore;id;Sentence1;Sentence2\n1,5;1;A cat.;A dog, wet.\n0;2;Up.;Down.\n"),
        ("a.tsv", "A cat.\tA dog, wet.\t1.5\nUp.\tDown.\t0\n"),
        (
            "a.jsonl",
            '{"sentence1": "A cat.", "sentence2": "A dog, wet.", "score": 1.5}\n'
            '{"score": 0, "sentence2": "Down.", "sentence1": "Up."}',
        ),
    ],
)
def test_pair_files(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_pairs(str(tmp_path / name)) == (
        ["A cat.", "Up."],
        ["A dog, wet.", "Down."],
        [1.5, 0],
    )


def test_spearman_agrees_with_scipy_when_scores_tie(sentcomp, codec, tmp_path):
    first, second, gold = make_sentences(40), make_sentences(40, seed=1), [n % 5 for n in range(40)]
    rows = [f"{a},{b},{score}\n" for a, b, score in zip(first, second, gold, strict=True)]
    (tmp_path / "p.csv").write_text("".join(rows))
    scores = json.loads(sentcomp("evaluate", "--pairs", tmp_path / "p.csv", "--json").out)
    cosines = (codec.embed(first) * codec.embed(second)).sum(1)
    assert scores["spearman"] == pytest.approx(spearmanr(cosines, gold).statistic)
    (tmp_path / "p.csv").write_text("".join(rows) + "One.,Two.,high\n")
    sentcomp("evaluate", "--pairs", tmp_path / "p.csv").fails_with("line 41")


def test_roundtrip_marks_errors_and_shows_unknown_tokens(sentcomp, codec, tiny_run):
    assert "Exact" in sentcomp("roundtrip", "Zoë 🦆 \x1b[2J").out
    assert "\x1b" not in sentcomp("roundtrip", "Zoë 🦆 \x1b[2J").out
    assert "⟦" in sentcomp("roundtrip", LONG_SENTENCE, "--noise", 0.8).out
    assert "5 token(s)" in (shown := sentcomp("roundtrip", "Zebra [SEP].", "--model", tiny_run).out)
    assert "1 unknown" in shown
    trip = round_trip(codec, "🦆 " + LONG_SENTENCE, noise=0.8)
    assert "".join(piece for piece, _ in trip.spans) == trip.reconstruction


def test_the_counts_of_a_round_trip_add_up(codec):
    seen = set()
    for text, noise in itertools.product(["It rained.", LONG_SENTENCE], [0.8, 1.5, 9]):
        trip = round_trip(codec, text, noise)
        counts = Counter({kind: int(n) for n, kind in re.findall(r"(\d+) (\w+)", verdict(trip))})
        assert counts["wrong"] + counts["missing"] <= counts["token"]
        assert counts["token"] - counts["missing"] + counts["extra"] == trip.returned_tokens
        seen |= set(counts)
    assert seen >= {"wrong", "extra"}
    cut_short = trip._replace(tokens=9, wrong_tokens=5, returned_tokens=6)
    assert verdict(cut_short) == "9 token(s), 2 wrong, 3 missing."


def test_what_is_left_of_a_broken_character_is_marked(codec):
    (ids,), ((_, letter, _),) = codec.tokens.tokenize(["A 🦆 and 𐍈"]), codec.tokens.tokenize(["x"])
    changed = [[*ids[:n], letter, *ids[n + 1 :]] for n in range(1, len(ids) - 1)]
    for returned in [*changed, [*ids[:-2], ids[-1]]]:
        spans = marked_spans(codec, returned, ids)
        assert ["".join(piece for piece, _ in spans)] == codec.tokens.detokenize([returned])
        assert "\ufffd" not in "".join(piece for piece, is_wrong in spans if not is_wrong)
    assert spans[-1] == ("\ufffd", True)
    (own,) = codec.tokens.tokenize(["A \ufffd of its own"])
    assert marked_spans(codec, own, own) == [("A \ufffd of its own", False)]


def test_bench_compares_on_the_same_sentences(
    sentcomp, published, tokenizer_folder, dataset_folder, monkeypatch
):
    from sentence_transformers import SentenceTransformer

    monkeypatch.setattr(bench, "PAPER_BEST_SHAPE", {"hidden_size": 24, "intermediate_size": 24})
    monkeypatch.setattr(bench, "_LEAST_SECONDS", 0.001)
    monkeypatch.setattr(bench, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    clock = SimpleNamespace(seconds=0)

    def charge(owner, method, seconds_each):
        """The method runs as ever, and moves the clock by a known time for each sentence."""
        real = getattr(owner, method)

        def charged(self, sentences, *arguments, **options):
            clock.seconds += seconds_each(self) * len(sentences)
            return real(self, sentences, *arguments, **options)

        monkeypatch.setattr(owner, method, charged)

    def decoding_seconds(tokens):
        if tokens.model.config.meaning_size:  # ours, and not the paper's shape
            return 3
        return {torch.float32: 39, torch.bfloat16: 19}[tokens.model.dtype]

    charge(TokenCodec, "encode", lambda _: 1)
    charge(TokenCodec, "decode", decoding_seconds)
    charge(SentenceTransformer, "encode", lambda x: 8 if x.dtype == torch.float32 else 2)
    monkeypatch.setattr(bench, "has_fast_bfloat16", lambda _: True)
    peers = ("--teacher", published, "--paper-tokenizer", tokenizer_folder)
    outcome = sentcomp("bench", dataset_folder, *peers, "--limit", 16, "--repeats", 1, "--json")
    results = json.loads(outcome.out)
    round_trips, encodings = results["round_trip"], results["encode"]
    assert (round_trips["sentences"], encodings["sentences"]) == (2, 16)
    assert round_trips["per_second"] == {"ours": 1 / 4, "float32": 1 / 40, "bfloat16": 1 / 20}
    assert round_trips["ratio"] == pytest.approx({"float32": 10, "bfloat16": 5})
    assert encodings["per_second"] == {"ours": 1, "float32": 1 / 8, "bfloat16": 1 / 2}
    assert encodings["ratio"] == {"float32": 8, "bfloat16": 2}
    for job in (round_trips, encodings):
        rates = job["per_second"]
        assert job["ratio"] == {key: rates["ours"] / rates[key] for key in ("float32", "bfloat16")}
    assert "teacher in bfloat16" in format_bench(results)
