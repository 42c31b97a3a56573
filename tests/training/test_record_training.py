"""Training, saving and scoring a record model."""

import json
import os
import re
import runpy
import signal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

from sentcomp import SentComp
from sentcomp.evaluation.peer import peer_embedding
from sentcomp.evaluation.speed import models as bench
from sentcomp.training.records.trainer import RecordTrainer
from support.commands import flags, python
from support.models import CORE_ROUNDING
from support.paths import ROOT
from support.text import make_sentences

TEXTS = make_sentences(100, seed=78)


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_both_stages_learn(causal_run):
    losses = dict(results(causal_run)["training"]["loss"])
    assert losses[30] < 0.9 * losses[5] and losses[90] < 0.9 * losses[35]
    test = results(causal_run)["test"]
    sizes = test["bytes"]
    assert test["exact_text"] == 1
    assert sizes["record"] < sizes["start_record"]
    assert sizes["record"] - 2 < sizes["text_alone"] < sizes["start_alone"] < sizes["untrained"]


@pytest.mark.parametrize("step", [12, 30, 45])
def test_a_run_resumes_in_either_stage(
    step, sentcomp, causal_flags, causal_run, tmp_path, monkeypatch
):
    batch_loss = RecordTrainer.batch_loss

    def interrupted(trainer, *arguments):
        if trainer.state.global_step + 1 == step:
            os.kill(os.getpid(), signal.SIGTERM)
        return batch_loss(trainer, *arguments)

    monkeypatch.setattr(RecordTrainer, "batch_loss", interrupted)
    assert sentcomp("train", *causal_flags, "--output_dir", tmp_path).code == 143
    assert "resuming" in sentcomp("train", *causal_flags, "--output_dir", tmp_path).err
    assert results(tmp_path)["model"]["weights"] == results(causal_run)["model"]["weights"]
    assert results(tmp_path)["test"] == results(causal_run)["test"]


def test_fine_tuning_shrinks_records_and_keeps_the_vectors(
    sentcomp, causal_run, tiny_base, tmp_path
):
    lines = [f"Today the quiet doctor, {text.upper()}" for text in make_sentences(400)]
    (tmp_path / "mine.txt").write_text("\n".join(line[:60] for line in lines))
    options = flags(data=tmp_path / "mine.txt", output_dir=tmp_path / "run", layout="sentences")
    options += flags(model=causal_run, tokens_per_batch=256, threads=1, bf16=False)
    sentcomp("train", *options, "--hidden_size", 8).fails_with("fixed by --model")
    assert "before fine-tuning" in sentcomp("train", *options).out
    sizes = results(tmp_path / "run")["test"]["bytes"]
    assert sizes["text_alone"] < 0.9 * sizes["start_alone"]
    assert (SentComp.from_pretrained(tmp_path / "run").embed(TEXTS) == tiny_base.embed(TEXTS)).all()


def test_a_learning_rate_of_zero_freezes_its_weights(
    sentcomp, causal_run, dataset_folder, tmp_path
):
    frozen = flags(model=causal_run, table_learning_rate=0, max_steps=3, tokens_per_batch=256)
    where = flags(data=dataset_folder, output_dir=tmp_path, max_test_sentences=5, threads=1)
    assert sentcomp("train", *frozen, *where).code == 0
    old, new = (AutoModel.from_pretrained(x).autoencoder.decoder for x in (causal_run, tmp_path))
    assert torch.equal(old.symbol_table.weight, new.symbol_table.weight)
    assert not torch.equal(old.output.weight, new.output.weight)


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"encoder_hidden_size": 64}, "the teacher's is 32"),
        ({"teacher_layers": "[7]"}, "from 0 to 1"),
        ({"hidden_size": 12}, "whole bytes"),
        ({"decoder_intermediate_size": 2048}, "exact coding"),
        ({"teacher": "null"}, "--teacher"),
        ({"multiplier": 2}, "unknown flag"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, phrase, sentcomp, causal_flags, tmp_path):
    outcome = sentcomp("train", *causal_flags, *flags(**settings, output_dir=tmp_path / "run"))
    outcome.fails_with(phrase)
    assert not (tmp_path / "run").exists()


def test_weights_are_stored_as_int8_and_saved_again_unchanged(causal_run, tiny_base, tmp_path):
    stored = load_file(causal_run / "model.safetensors")
    assert {x.dtype for x in stored.values() if x.ndim == 2} == {torch.int8}
    assert tiny_base.tokens.fingerprint == results(causal_run)["model"]["weights"]
    tiny_base.save_pretrained(tmp_path / "ours")
    tiny_base.model.save_pretrained(tmp_path / "theirs")  # in float32
    tiny_base.tokenizer.save_pretrained(tmp_path / "theirs")
    for name in ("ours", "theirs"):
        again = SentComp.from_pretrained(tmp_path / name)
        assert again.tokens.fingerprint == tiny_base.tokens.fingerprint
        assert again.to_bytes(TEXTS) == tiny_base.to_bytes(TEXTS)


def test_it_loads_by_auto_model_and_sentence_transformers(causal_run, tiny_base):
    model = AutoModel.from_pretrained(causal_run)
    batch = tiny_base.tokenizer(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        output = model(**batch, labels=batch["input_ids"])
    np.testing.assert_allclose(output.pooler_output, tiny_base.encode(TEXTS), atol=CORE_ROUNDING)
    assert output.logits.shape == (*batch["input_ids"].shape, len(tiny_base.tokenizer))
    assert output.loss < np.log(len(tiny_base.tokenizer))
    assert (model.decode(output.pooler_output[:2], [5, 9]) != 0).sum(1).tolist() == [5, 9]
    theirs = SentenceTransformer(str(causal_run)).encode(TEXTS)
    np.testing.assert_allclose(theirs, tiny_base.embed(TEXTS), atol=CORE_ROUNDING / 4)


def test_the_cards_code_runs_and_its_figures_are_the_runs(causal_run, tiny_base, tmp_path):
    card = ModelCard.load(causal_run / "README.md")
    assert f"{results(causal_run)['test']['bytes']['record']:.1f}" in card.text
    assert str(causal_run.parent) not in card.content
    code = card.text.replace("path/to/causal", str(causal_run))
    with_package, *without = re.findall(r"```python\n(.*?)```", code, re.S)
    exec(with_package, {})
    script = "\n".join(["import sys; sys.modules['sentcomp'] = None", *without])
    out = python("-c", script, env={"HF_MODULES_CACHE": str(tmp_path)}, cwd=tmp_path).stdout
    guess = tiny_base.decode(tiny_base.encode("The ferry left at six."))
    assert re.findall(r"\w+", out.split("', '")[0])[:3] == re.findall(r"\w+", guess.lower())[:3]


@pytest.fixture
def encoded(sentcomp, causal_run, tmp_path):
    """Encodes some bytes, and gives a function that decodes them."""

    def encode(name, content, *options):
        (tmp_path / name).write_bytes(content)
        where = flags(out=tmp_path / "r.parquet", model=causal_run)
        assert sentcomp("encode", tmp_path / name, *where, *options).code == 0
        return lambda *more: sentcomp("decode", tmp_path / "r.parquet", *where[2:], *more)

    return encode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", ["", " ".join(TEXTS) + "\r\n\r\n\tZoë 🦆 " + "dog " * 99])
def test_a_text_file_comes_back_from_its_records(text, encoding, encoded, tmp_path):
    encoded("a.txt", text.encode(encoding))("--out", tmp_path / "b.txt")
    assert (tmp_path / "b.txt").read_bytes() == text.encode(encoding)


def test_a_file_of_records_has_their_two_parts_and_detects_damage(encoded, tiny_base, tmp_path):
    decode, path = encoded("a.txt", "\n".join(TEXTS).encode(), "--lines"), tmp_path / "r.parquet"
    table = pq.read_table(path)
    signs, rest = table["signs"].to_pylist(), table["rest"].to_pylist()
    assert [a + b for a, b in zip(signs, rest, strict=True)] == tiny_base.to_bytes(TEXTS)
    pq.write_table(table, path, row_group_size=7)
    assert decode().out.splitlines() == TEXTS

    def with_first_signs(value):
        return table.set_column(0, "signs", pa.array([value, *signs[1:]], pa.binary()))

    flipped = with_first_signs(bytes([signs[0][0] ^ 1]) + signs[0][1:])
    swapped, repeated = table.take([1, 0, *range(2, 100)]), table.take([0, 0, *range(2, 100)])
    for damaged in (flipped, with_first_signs(None), swapped, repeated, table.drop(["signs"])):
        pq.write_table(damaged, path)
        outcome = decode()
        outcome.fails_with("damaged")
        assert not outcome.out


def test_flags_that_records_cannot_obey_are_refused(sentcomp, causal_run, dataset_folder, tmp_path):
    (tmp_path / "a.txt").write_text("A dog.")
    model, out = flags(model=causal_run), tmp_path / "out"
    sentcomp("encode", tmp_path / "a.txt", *model, *flags(out=out, dtype="int8")).fails_with("type")
    sentcomp("evaluate", dataset_folder, *model, "--noise", 0.3).fails_with("--noise")
    sentcomp("evaluate", dataset_folder, *model, "--report", out).fails_with("--report")
    lm_flags = flags(recipe="sentence", data=dataset_folder, encoder=causal_run, output_dir=out)
    sentcomp("lm", "train", *lm_flags).fails_with("--encoder sentcomp-small")
    assert not out.exists()


def test_roundtrip_calls_a_guess_a_guess(sentcomp, causal_run):
    lines = sentcomp("roundtrip", "The  DOG\x1b left.", "--model", causal_run).out.splitlines()
    assert lines[1].endswith(r" The  DOG\x1b left.") and lines[2].startswith("Best guess")
    assert lines[3].startswith("Exact: 15 bytes")


def test_evaluate_counts_whole_bytes_beside_peers_and_controls(
    sentcomp, causal_run, tiny_base, tmp_path
):
    import brotli

    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    options = flags(model=causal_run, layout="sentences")
    scores = json.loads(sentcomp("evaluate", tmp_path / "a.txt", *options, "--json").out)
    sizes = scores["bytes"]
    assert sizes["record"] == pytest.approx(len(b"".join(tiny_base.to_bytes(TEXTS))) / 100)
    assert sizes["utf8"] == pytest.approx(len("".join(TEXTS)) / 100)
    plain = np.mean([len(brotli.compress(text.encode())) for text in TEXTS])
    assert sizes["brotli"] == pytest.approx(plain, abs=1)
    # 8 words on average, each one of 38, is 5.2 bytes.
    assert 5.2 < sizes["text_alone"] < sizes["unigram"] < sizes["zstd_dictionary"] < sizes["ppmd"]
    assert sizes["text_alone"] < sizes["random_alone"]


def test_a_guess_is_nearer_its_own_text_than_others(tiny_base, tiny_teacher):
    score_guesses = runpy.run_path(ROOT / "scripts/score_guesses.py")["score_guesses"]
    scores = score_guesses(tiny_base, TEXTS[::12][:8], peer_embedding(str(tiny_teacher)), seed=0)
    assert scores["single"] > scores["single_control"]


def test_bench_times_records_beside_the_teacher(
    sentcomp, causal_run, tiny_teacher, dataset_folder, monkeypatch
):
    monkeypatch.setattr(bench, "_LEAST_SECONDS", 0.001)
    options = flags(model=causal_run, teacher=tiny_teacher, limit=20, repeats=1)
    measured = json.loads(sentcomp("bench", dataset_folder, *options, "--json").out)
    for job in ("embed", "to_bytes", "from_bytes"):
        rates = measured[job]["per_second"]
        assert measured[job]["ratio"]["float32"] == pytest.approx(rates["ours"] / rates["float32"])
