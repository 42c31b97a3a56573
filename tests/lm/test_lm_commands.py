import json
import os
import random
import shutil
import signal
import socket

import numpy as np
import pytest
import torch
import yaml
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from sentcomp import SentComp, SentenceLM, cli
from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.lm import probe
from sentcomp.training.language import job as training
from support.commands import flags, python
from support.paths import ROOT
from support.text import WORDS, make_sentences

RECIPE = {"base": "sentence", "core_size": 32, "head_size": 32, "head_layers": 1}
RECIPE |= {"context_sentences": 4, "num_sampled_tokens": 20, "max_steps": 8, "save_steps": 4}
RECIPE |= {"per_device_train_batch_size": 4, "warmup_steps": 2, "logging_steps": 1, "threads": 1}
RECIPE |= {"max_eval_sentences": 10, "max_test_sentences": 60}


def results(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.fixture(scope="module")
def lm_flags(tmp_path_factory, dataset_folder, tiny_run):
    path = tmp_path_factory.mktemp("recipe") / "tiny-lm.yaml"
    path.write_text(yaml.safe_dump(RECIPE))
    return flags(recipe=path, data=dataset_folder, encoder=tiny_run)


@pytest.fixture(scope="module")
def lm_run(tmp_path_factory, lm_flags):
    folder = tmp_path_factory.mktemp("runs") / "lm"
    cli.main(["lm", "train", *lm_flags, "--output_dir", str(folder)])
    return folder


def test_the_vectors_carry_what_a_document_is_about(sentcomp, lm_flags, tmp_path):
    """Each document repeats one word, which only the context can tell the model."""
    words = random.Random(0).choices(WORDS[:8], k=300)
    lines = (" ".join(f"{x} {x} {n} {k}." for k in range(5)) for n, x in enumerate(words))
    source = tmp_path / "echoes.jsonl"
    source.write_text("".join(json.dumps({"text": x.replace(". ", ".\n\n")}) + "\n" for x in lines))
    bits = {}
    for variant in ("sentence", "no_context"):
        options = flags(data=source, variant=variant, output_dir=tmp_path / variant, max_steps=200)
        options += flags(save_steps=200, learning_rate=5e-3, table_learning_rate=2e-2)
        options += flags(core_learning_rate=3e-3)
        assert sentcomp("lm", "train", *lm_flags, *options).code == 0
        test = results(tmp_path / variant)["test"]
        bits[variant] = test["bits_per_byte"]
        assert test["bits_per_byte"] < test["untrained"]["bits_per_byte"] / 2
    assert bits["sentence"] < 0.6 * bits["no_context"]


@pytest.mark.parametrize("recipe", ["two-grains", "literal", "no-context", "token"])
def test_each_recipe_spends_the_same_arithmetic(sentcomp, lm_flags, tmp_path, recipe, monkeypatch):
    training_step, counted = training.LanguageModelTrainer.training_step, []

    def count(*arguments, **options):
        """Both passes of a real step, with the attention kernel that the counter can see into."""
        with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
            loss = training_step(*arguments, **options)
        counted.append(counter.get_total_flops())
        return loss

    monkeypatch.setattr(training.LanguageModelTrainer, "training_step", count)
    small = {key: RECIPE[key] for key in RECIPE.keys() - {"base", "max_steps", "save_steps"}}
    options = flags(**small, recipe=recipe, max_flops=2e8, output_dir=tmp_path)
    assert sentcomp("lm", "train", *lm_flags, *options).code == 0
    run = results(tmp_path)
    assert run["model"]["variant"] == recipe.replace("-", "_") and run["training"]["steps"] > 2
    assert run["training"]["flops"] == pytest.approx(2e8, rel=0.5 / run["training"]["steps"] + 0.02)
    assert len(counted) == run["training"]["steps"]
    overestimate = run["training"]["flops"] / sum(counted)
    if recipe == "literal":  # its frozen decoder is charged three passes, and makes two
        assert 1 < overestimate < 3 / 2
    else:  # the estimate is the mean of 48 batches, and these few are a sample
        assert overestimate == pytest.approx(1, abs=0.05)


def test_the_bundled_encoder_is_the_default_and_is_not_copied(sentcomp, lm_flags, tmp_path):
    options = flags(max_steps=2, max_test_sentences=4, output_dir=tmp_path, save_strategy="no")
    assert sentcomp("lm", "train", *lm_flags[:4], *options).code == 0
    assert (
        not (tmp_path / "encoder").exists() and not results(tmp_path)["test"]["altered_sentences"]
    )
    assert SentenceLM.from_pretrained(tmp_path).model.config.encoder_name == "sentcomp-small"


def test_an_interrupted_run_ends_with_the_same_weights(
    sentcomp, lm_flags, lm_run, tmp_path, monkeypatch
):
    compute_loss = training.LanguageModelTrainer.compute_loss

    def interrupt(trainer, *arguments, **options):
        if trainer.state.global_step == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return compute_loss(trainer, *arguments, **options)

    monkeypatch.setattr(training.LanguageModelTrainer, "compute_loss", interrupt)
    assert sentcomp("lm", "train", *lm_flags, "--output_dir", tmp_path).code == 143
    assert sentcomp("lm", "generate", "--model", tmp_path / "checkpoint-3").code == 0
    assert "resuming" in sentcomp("lm", "train", *lm_flags, "--output_dir", tmp_path).err
    weights = (load_file(folder / "model.safetensors") for folder in (lm_run, tmp_path))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_two_processes_under_accelerate_match_one(sentcomp, lm_flags, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    sentcomp("lm", "train", *lm_flags, *flags(gradient_accumulation_steps=2, output_dir=one))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = flags(num_processes=2, main_process_ip="127.0.0.1", main_process_port=port)
    command = ["-m", "accelerate.commands.launch", "--multi_gpu", *launch, ROOT / "train.py", "lm"]
    python(*command, *lm_flags, "--use_cpu", "--output_dir", two, env={"GLOO_SOCKET_IFNAME": "lo"})
    np.testing.assert_allclose(*(results(x)["training"]["loss"] for x in (one, two)), atol=1e-3)


def test_evaluate_repeats_the_runs_score_and_reads_sources(
    sentcomp, lm_run, dataset_folder, tmp_path
):
    outcome = sentcomp("lm", "evaluate", dataset_folder, "--model", lm_run, "--limit", 60, "--json")
    recorded = results(lm_run)["test"]["bits_per_byte"]
    assert json.loads(outcome.out)["bits_per_byte"] == pytest.approx(recorded)
    assert "loses detail" in outcome.err  # this tokenizer is uncased

    texts = {}
    for row in PreparedDataset.find(dataset_folder).split("test"):
        texts.setdefault(row["document"], []).append(row["text"])
    source = tmp_path / "same.jsonl"
    source.write_text("".join(json.dumps({"text": " ".join(x)}) + "\n" for x in texts.values()))
    prepared, raw = (
        json.loads(sentcomp("lm", "evaluate", name, "--model", lm_run, "--json").out)
        for name in (dataset_folder, source)
    )
    assert raw["bytes"] == prepared["bytes"] and raw["sentences"] == 150
    assert raw["bits_per_byte"] == pytest.approx(prepared["bits_per_byte"])


def test_generate_follows_its_seed_and_warns_of_a_long_prompt(sentcomp, lm_run):
    def run(prompt, *options):
        return sentcomp("lm", "generate", prompt, "--model", lm_run, "--sentences", 3, *options)

    new = run("")
    assert len(new.out.splitlines()) == 3 and not new.err
    assert new.out == run(" \n").out == run("", "--no-cache").out != run("", "--seed", 1).out
    assert run("", "--temperature", 0).out == run("", "--temperature", 0, "--seed", 1).out
    assert not run(" ".join(make_sentences(4))).err
    long = run(" ".join(make_sentences(9)))
    assert "last 4 of its 9" in long.err and len(long.out.splitlines()) == 3
    run("", "--temperature", -1).fails_with("--temperature")


def test_another_encoder_is_refused(sentcomp, lm_flags, lm_run, tiny_run, tmp_path):
    other = SentComp.from_pretrained(tiny_run)
    other.model.autoencoder.token_table.weight.data[7] += 0.1
    other.save_pretrained(tmp_path / "other")
    generate = ("lm", "generate", "--model", lm_run)
    sentcomp(*generate, "--encoder", tmp_path / "other").fails_with("is not the encoder")
    resume = flags(output_dir=lm_run, encoder=tmp_path / "other")
    sentcomp("lm", "train", *lm_flags, *resume).fails_with("another run", "encoder")

    moved = shutil.copytree(lm_run, tmp_path / "moved", ignore=shutil.ignore_patterns("encoder"))
    sentcomp("lm", "generate", "--model", moved).fails_with("is missing", "--encoder")
    assert sentcomp("lm", "generate", "--model", moved, "--encoder", tiny_run).code == 0
    shutil.copytree(tmp_path / "other", moved / "encoder")
    sentcomp("lm", "generate", "--model", moved).fails_with("is not the encoder")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--variant word", "choose one of"),
        ("--core_size 50", "not a multiple"),
        ("--context_sentences 0", "at least 1"),
        ("--max_flops -1", "at least 0"),
        ("--hidden_size 64", "unknown flag"),
        ("--learning_rate auto", "learning_rate"),
        ("--recipe fast", "no such recipe"),
        ("--encoder nowhere", "no such model"),
    ],
)
def test_bad_settings_are_refused_before_any_work(sentcomp, lm_flags, tmp_path, words, phrase):
    where = ("--output_dir", tmp_path / "run")
    sentcomp("lm", "train", *lm_flags, *where, *words.split()).fails_with(phrase)
    assert not (tmp_path / "run").exists()


def test_the_two_kinds_of_model_are_not_mistaken(sentcomp, lm_run, tiny_run):
    sentcomp("lm", "generate", "--model", tiny_run).fails_with("not a sentcomp language model")
    sentcomp("roundtrip", "A dog.", "--model", lm_run).fails_with("is not a sentcomp")


def test_the_published_form_has_its_card_and_its_encoder(sentcomp, lm_run, tmp_path):
    assert sentcomp("push", lm_run, "--to-folder", tmp_path / "out").code == 0
    card = ModelCard.load(tmp_path / "out" / "README.md")
    bits = results(lm_run)["test"]["bits_per_byte"]
    assert card.data.eval_results[0].metric_value == round(bits, 4) and "cc0-1.0" in card.text
    assert str(lm_run.parent.parent) not in card.content
    copy, original = (sentcomp("lm", "generate", "--model", x) for x in (tmp_path / "out", lm_run))
    assert copy.code == 0 and copy.out == original.out


def test_bench_counts_a_cache_entry_for_each_sentence_or_token(sentcomp, lm_run, dataset_folder):
    outcome = sentcomp("lm", "bench", dataset_folder, "--model", lm_run, "--repeats", 1, "--json")
    short, long = json.loads(outcome.out)["contexts"]
    config = SentenceLM.from_pretrained(lm_run).model.config
    entry = 2 * config.core_layers * config.core_size * 4  # a key and a value, in float32
    for name, unit in (("ours", "sentences"), ("token", "tokens")):
        growth = long[name]["cache_bytes"] - short[name]["cache_bytes"]
        assert growth == entry * (long[unit] - short[unit])


def test_the_probe_finds_order_only_where_there_is_some():
    random = np.random.default_rng(0)
    noise = {x: random.normal(size=(2000, 8)) for x in ("train", "validation", "test")}
    marked = {name: x + np.tile([[0], [2]], (1000, 1)) for name, x in noise.items()}
    assert probe.order_accuracy(noise, 0) == pytest.approx(0.5, abs=0.05)
    assert probe.order_accuracy(marked, 0) > 0.98


def test_the_probe_reads_true_neighbours(sentcomp, dataset_folder, tiny_run, published):
    split = PreparedDataset.find(dataset_folder).split("test")
    places = {row["text"]: (row["document"], row["position"]) for row in split}
    found = [places[x] for x in probe.neighbours(split, SentComp.from_pretrained(tiny_run), 99, 0)]
    assert len(found) > 100 and found[1::2] == [(number, x + 1) for number, x in found[::2]]
    outcome = sentcomp("lm", "probe", dataset_folder, "--teacher", published, "--limit", 100)
    assert all(row in outcome.out for row in ("teacher", "meaning part", "lengths", "Chance"))


def test_the_probe_keeps_a_private_datasets_vectors_private(
    sentcomp, dataset_folder, tiny_run, tiny_teacher, tmp_path, monkeypatch
):
    private = shutil.copytree(dataset_folder, tmp_path / "data")
    private.chmod(0o700)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    options = flags(model=tiny_run, teacher=tiny_teacher, limit=40)
    assert sentcomp("lm", "probe", private, *options).code == 0
    cached = list(tmp_path.glob("cache/sentcomp/*.npy"))
    assert cached and not any(path.stat().st_mode & 0o077 for path in cached)
