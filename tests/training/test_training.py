import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModel

from sentcomp import SentComp, SentCompForReconstruction, train
from sentcomp.training.run import checkpoints
from sentcomp.training.vectors.trainers import VectorTrainer
from support.commands import exit_code_in_fork, flags, python
from support.paths import ROOT
from support.text import make_sentences

TRAIN = ROOT / "train.py"
ACCELERATE = ("-m", "accelerate.commands.launch")
TINY_PAPER = flags(
    recipe="paper",
    hidden_size=24,
    num_hidden_layers=1,
    intermediate_size=24,
    hidden_dropout_prob=0,
    attention_probs_dropout_prob=0,
    learning_rate=3e-3,
    logging_steps=1,
    max_test_sentences=20,
    threads=1,
)


def results(folder):
    return json.loads((folder / "results.json").read_text())


def losses(folder):
    return [loss for _, loss in results(folder)["training"]["loss"]]


def assert_same_weights(first, second, tolerance=0.0):
    weights = (load_file(folder / "model.safetensors") for folder in (first, second))
    torch.testing.assert_close(*weights, atol=tolerance, rtol=0)


@pytest.fixture
def at_step(monkeypatch):
    """Runs `action(model)` just before the given step's loss."""

    def install(step, action):
        compute_loss = VectorTrainer.compute_loss

        def hooked(trainer, model, *arguments, **options):
            if trainer.state.global_step + 1 == step:
                action(model)
            return compute_loss(trainer, model, *arguments, **options)

        monkeypatch.setattr(VectorTrainer, "compute_loss", hooked)

    return install


def test_accelerate_launch_learns_and_uses_the_cores(tiny_flags, tmp_path):
    options = flags(
        output_dir=tmp_path, max_steps=200, save_steps=100, eval_steps=100, threads="null"
    )
    done = python(*ACCELERATE, TRAIN, *tiny_flags, *options, env={"OMP_NUM_THREADS": "1"})
    test = results(tmp_path)["test"]
    assert test["untrained"]["weighted_accuracy"] < 0.6 and test["weighted_accuracy"] > 0.9
    assert "Control: random tokens" in done.stdout and "Reconstruction:" in done.stdout
    assert "eval_weighted_accuracy" in done.stderr
    assert results(tmp_path)["hardware"]["threads"] == len(os.sched_getaffinity(0))
    assert isinstance(AutoModel.from_pretrained(tmp_path), SentCompForReconstruction)


def test_with_no_data_it_trains_on_pythons_documentation(sentcomp, tmp_path):
    options = flags(max_steps=2, max_test_sentences=20, tokenizer="byte-level-bpe", vocab_size=400)
    outcome = sentcomp("train", "--output_dir", tmp_path, *options)
    assert outcome.code == 0, outcome.err
    data = results(tmp_path)["data"]
    assert data["sources"] == ["pydoc"] and data["splits"]["train"]["sentences"] > 1000
    assert results(tmp_path)["model"]["vocab_size"] == 400  # so the text was tokenised afresh


def test_accumulation_gives_the_same_curve_as_one_large_batch(sentcomp, dataset_folder, tmp_path):
    for name, size, steps in (("one", 8, 1), ("four", 2, 4)):
        batch = flags(per_device_train_batch_size=size, gradient_accumulation_steps=steps)
        length = flags(max_train_sentences=64, num_train_epochs=2, save_strategy="epoch")
        where = flags(data=dataset_folder, output_dir=tmp_path / name)
        assert sentcomp("train", *TINY_PAPER, *batch, *length, *where).code == 0
    curve = losses(tmp_path / "one")
    assert len(curve) == 16 and curve[-1] < curve[0]
    assert losses(tmp_path / "four") == pytest.approx(curve, abs=1e-4)
    assert results(tmp_path / "four")["training"]["sentences"] == 128
    assert {x.name for x in (tmp_path / "one").glob("checkpoint-*")} == {
        "checkpoint-8",
        "checkpoint-16",
    }


def test_flops_are_six_times_the_weights_that_a_token_meets(sentcomp, dataset_folder, tmp_path):
    """With no layers, that is the head. The length head meets each sentence once."""
    options = flags(num_hidden_layers=0, tokens_per_batch=120, gradient_accumulation_steps=1)
    options += flags(max_steps=5, max_position_embeddings=16, data=dataset_folder)
    sentcomp("train", *TINY_PAPER, *options, "--output_dir", tmp_path)
    run = results(tmp_path)
    outputs = 5 * 120 * run["model"]["vocab_size"] + run["training"]["sentences"] * 16
    assert run["training"]["flops"] == pytest.approx(6 * 24 * outputs, rel=0.1)


def test_a_folder_belongs_to_one_run(sentcomp, tiny_flags, tiny_run, tmp_path):
    before = (tiny_run / "model.safetensors").stat().st_mtime_ns
    again = sentcomp("train", *tiny_flags, "--output_dir", tiny_run, "--logging_steps", 5)
    assert again.code == 0 and "finished" in again.err and "Held out" in again.out
    sentcomp("train", *tiny_flags, "--output_dir", tiny_run, "--seed", 1).fails_with(
        "another run", "seed"
    )
    assert (tiny_run / "model.safetensors").stat().st_mtime_ns == before
    (tmp_path / "thesis.txt").write_text("Mine.")
    sentcomp("train", *tiny_flags, "--output_dir", tmp_path).fails_with("not an empty folder")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["thesis.txt"]


def test_a_finished_run_is_extended_and_its_model_is_kept(sentcomp, tiny_flags, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    command = ("train", *tiny_flags, "--output_dir", folder)
    sentcomp(*command, "--max_steps", 8).fails_with("another run", "max_steps")
    sentcomp(*command, "--max_steps", 40, "--seed", 1).fails_with("another run")
    assert "resuming from" in sentcomp(*command, "--max_steps", 40).err
    training = results(folder)["training"]
    assert (training["steps"], training["extended_at"]) == (40, [12])
    assert losses(folder)[:12] == losses(tiny_run) and losses(folder)[-1] < losses(tiny_run)[-1]
    assert "first ended after 12 steps" in (folder / "README.md").read_text()
    kept, first = map(SentComp.from_pretrained, (folder / "finished-12", tiny_run))
    assert kept.tokens.fingerprint == first.tokens.fingerprint
    assert "finished" in sentcomp(*command, "--max_steps", 40).err


def test_an_extension_that_was_cut_short_goes_on(sentcomp, tiny_flags, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.copytree(tiny_run, folder / "finished-12")
    (folder / "results.json").unlink()
    assert sentcomp("train", *tiny_flags, *flags(output_dir=folder, max_steps=14)).code == 0
    assert results(folder)["training"]["steps"] == 14


def test_a_run_without_its_last_checkpoint_is_left_alone(sentcomp, tiny_flags, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(folder / "checkpoint-12")
    sentcomp("train", *tiny_flags, *flags(output_dir=folder, max_steps=14)).fails_with("--model")
    assert results(folder) == results(tiny_run)


def test_a_finished_record_model_is_extended(sentcomp, causal_flags, causal_run, tmp_path):
    folder = shutil.copytree(causal_run, tmp_path / "run")
    assert sentcomp("train", *causal_flags, *flags(output_dir=folder, max_steps=70)).code == 0
    assert results(folder)["training"]["steps"] == results(causal_run)["training"]["steps"] + 10


def test_tensorboard_gets_a_loss_curve_from_a_short_run(sentcomp, tiny_flags, tmp_path):
    options = flags(output_dir=tmp_path, report_to="tensorboard", logging_steps=250, max_steps=4)
    assert sentcomp("train", *tiny_flags, *options).code == 0
    (events,) = tmp_path.glob("runs/*")
    points = EventAccumulator(str(events)).Reload().Scalars("train/loss")
    assert [point.step for point in points] == [1, 2, 3, 4]


@pytest.mark.parametrize(("name", "cure"), [("wandb", "pip install"), ("tensorbord", "choose")])
def test_a_missing_tracker_is_refused_before_any_work(name, cure, sentcomp, tmp_path):
    sentcomp("train", *flags(output_dir=tmp_path / "run", report_to=name)).fails_with(name, cure)
    assert not (tmp_path / "run").exists()


def test_int8_matrices_shrink_the_file_and_load_as_they_were_scored(
    sentcomp, tiny_flags, tiny_run, tmp_path
):
    assert sentcomp("train", *tiny_flags, *flags(int8_matrices=True, output_dir=tmp_path)).code == 0
    rounded, plain = map(SentComp.from_pretrained, (tmp_path, tiny_run))
    assert rounded.tokens.fingerprint == results(tmp_path)["model"]["weights"]
    sizes = [(x / "model.safetensors").stat().st_size for x in (tmp_path, tiny_run)]
    assert sizes[0] < 0.5 * sizes[1]
    texts = make_sentences(5)
    torch.testing.assert_close(rounded.encode(texts), plain.encode(texts), atol=0.03, rtol=0)


def test_a_source_with_no_sentences_leaves_no_run(sentcomp, tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    where = flags(data=tmp_path / "empty.txt", output_dir=tmp_path / "run")
    sentcomp("train", *where).fails_with("no sentences")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_same_command_resumes(
    number, sentcomp, at_step, tiny_flags, tiny_run, tmp_path
):
    at_step(6, lambda _: os.kill(os.getpid(), number))
    stopped = sentcomp("train", *tiny_flags, "--output_dir", tmp_path)
    assert stopped.code == 128 + number and "same command" in stopped.err
    assert checkpoints.last_whole(tmp_path).name == "checkpoint-6"
    assert not (tmp_path / "model.safetensors").exists()
    assert "resuming" in sentcomp("train", *tiny_flags, "--output_dir", tmp_path).err
    assert_same_weights(tmp_path, tiny_run)
    assert results(tmp_path)["training"]["sentences"] == results(tiny_run)["training"]["sentences"]


def test_a_kill_in_the_middle_of_a_save_changes_nothing(
    sentcomp, tiny_flags, tiny_run, tmp_path, monkeypatch
):
    save = torch.save

    def die_half_way(value, path):
        save(value, path)
        if str(path).endswith("checkpoint-8/optimizer.pt"):
            os.truncate(path, 1000)
            os.kill(os.getpid(), signal.SIGKILL)

    command = ["train", *tiny_flags, "--output_dir", tmp_path]
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", die_half_way)
        assert exit_code_in_fork(*command) == -signal.SIGKILL
    assert (tmp_path / "checkpoint-8").exists()
    assert "checkpoint-4" in sentcomp(*command).err
    assert_same_weights(tmp_path, tiny_run)


def test_changed_intervals_take_effect_on_resuming(sentcomp, tiny_flags, tiny_run, tmp_path):
    shutil.copytree(tiny_run / "checkpoint-8", tmp_path / "checkpoint-8")
    shutil.copy(tiny_run / "run.json", tmp_path)
    changed = flags(save_steps=9, eval_steps=10, logging_steps=11, output_dir=tmp_path)
    assert sentcomp("train", *tiny_flags, *changed).code == 0
    log = json.loads((tmp_path / "checkpoint-12/trainer_state.json").read_text())["log_history"]
    assert [x["step"] for x in log if "loss" in x][-2:] == [8, 11]
    assert 10 in [x["step"] for x in log if "eval_loss" in x]
    assert checkpoints.is_intact(tmp_path / "checkpoint-9")
    assert_same_weights(tmp_path, tiny_run)


@pytest.mark.parametrize("kind", ["tiny_flags", "causal_flags"])
def test_the_validation_loss_chooses_the_best_checkpoint(kind, request, sentcomp, tmp_path):
    options = [*request.getfixturevalue(kind), *flags(max_steps=6, max_eval_sentences=20)]
    options += flags(eval_strategy="steps", eval_steps=2, save_steps=2, output_dir=tmp_path)
    options += flags(
        load_best_model_at_end=True, warmup_steps=6, learning_rate=3
    )  # worse and worse
    sentcomp("train", *options, "--metric_for_best_model", "f1").fails_with("'f1'", "loss")
    assert sentcomp("train", *options, "--metric_for_best_model", "eval_loss").code == 0
    state = json.loads((checkpoints.last_whole(tmp_path) / "trainer_state.json").read_text())
    by_step = {x["step"]: x["eval_loss"] for x in state["log_history"] if "eval_loss" in x}
    best = min(by_step, key=by_step.get)
    assert len(by_step) == 3 and state["best_global_step"] == best != max(by_step)
    final, chosen = map(AutoModel.from_pretrained, (tmp_path, tmp_path / f"checkpoint-{best}"))
    for name, weight in final.named_parameters():
        if weight.ndim == 1:  # a record model is rounded at the end, and its matrices to int8
            torch.testing.assert_close(weight, chosen.get_parameter(name), atol=1e-3, rtol=1e-3)


def test_a_run_on_private_text_is_private(sentcomp, tiny_flags, dataset_folder, tmp_path):
    private = shutil.copytree(dataset_folder, tmp_path / "data")
    private.chmod(0o700)
    where = flags(data=private, output_dir=tmp_path / "run", max_steps=1)
    assert sentcomp("train", *tiny_flags, *where).code == 0
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "run").rglob("[!.]*"))


def test_a_damaged_checkpoint_is_passed_over(sentcomp, tiny_flags, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    (folder / "results.json").unlink()
    os.truncate(folder / "checkpoint-12" / "model.safetensors", 100)
    assert "checkpoint-8" in sentcomp("train", *tiny_flags, "--output_dir", folder).err
    assert_same_weights(folder, tiny_run)
    (folder / "results.json").unlink()  # as if killed while scoring
    assert "checkpoint-12" in sentcomp("train", *tiny_flags, "--output_dir", folder).err
    assert_same_weights(folder, tiny_run)


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(
    sentcomp, at_step, tiny_flags, tmp_path
):
    at_step(8, lambda model: model.autoencoder.log_scale.data.fill_(torch.nan))
    sentcomp("train", *tiny_flags, "--output_dir", tmp_path).fails_with(
        "NaN", "step 8", "checkpoint-4"
    )
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-4"]
    weights = load_file(tmp_path / "checkpoint-4" / "model.safetensors")
    assert all(weight.isfinite().all() for weight in weights.values())


def test_two_processes_match_one_across_an_interruption(sentcomp, dataset_folder, tmp_path):
    # Three epochs of 40 steps, stopped in the second.
    shared = [*TINY_PAPER, *flags(data=dataset_folder, max_train_sentences=320, max_steps=120)]
    shared += flags(gradient_accumulation_steps=1, save_steps=45)
    one, two = tmp_path / "one", tmp_path / "two"
    assert (
        sentcomp("train", *shared, *flags(per_device_train_batch_size=8, output_dir=one)).code == 0
    )

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = flags(num_processes=2, main_process_ip="127.0.0.1", main_process_port=port)
    command = [*ACCELERATE, "--multi_gpu", *launch, str(TRAIN), *shared, "--use_cpu"]
    command += flags(per_device_train_batch_size=4, output_dir=two)
    loopback = {"GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen([sys.executable, *command], env=os.environ | loopback) as first:
        while not checkpoints.last_whole(two) and first.poll() is None:
            time.sleep(0.005)
        first.terminate()
    assert 45 <= int(checkpoints.last_whole(two).name.split("-")[1]) < 120
    assert (checkpoints.last_whole(two) / "rng_state_1.pth").exists()
    assert "resuming" in python(*command, env=loopback).stderr
    assert losses(two) == pytest.approx(losses(one), abs=1e-3)
    assert results(two)["training"]["sentences"] == 960


@pytest.fixture
def own_text(tmp_path):
    (tmp_path / "mine.txt").write_text("\n".join(make_sentences(300)))
    return flags(data=tmp_path / "mine.txt", max_test_sentences=20, output_dir=tmp_path / "run")


def test_fine_tuning_changes_the_wording_and_keeps_the_meaning(sentcomp, codec, own_text, tmp_path):
    options = flags(model="sentcomp-small", max_steps=3, warmup_steps=0)
    sentcomp("train", *own_text, *options, "--hidden_size", 1024).fails_with("fixed by --model")
    assert "before fine-tuning" in sentcomp("train", *own_text, *options).out
    tuned, text = codec.from_pretrained(tmp_path / "run"), "Zoë left  early."
    assert tuned.decode(tuned.encode(text)) == text
    assert tuned.embed(text) == pytest.approx(codec.embed(text), abs=1e-6)
    assert (tuned.encode(text) != codec.encode(text)).any()


@pytest.mark.parametrize("fresh", [True, False])
def test_distillation_moves_the_meaning_towards_the_teacher(
    fresh, sentcomp, tiny_teacher, own_text, tmp_path
):
    texts = make_sentences(60, seed=5)
    theirs = SentenceTransformer(str(tiny_teacher)).encode(texts, normalize_embeddings=True)

    def distance(folder):
        ours = SentComp.from_pretrained(folder).embed(texts)
        return abs(ours @ ours.T - theirs @ theirs.T).mean()

    small = flags(recipe="small", vocab_size=500, meaning_size=32)
    options = [*own_text, *flags(teacher=tiny_teacher, tokens_per_batch=64, warmup_steps=2)]
    options += flags(teacher_batch_size=32, learning_rate=1e-3, test_conditions="null")
    start = flags(max_steps=0, output_dir=tmp_path / "start")
    assert sentcomp("train", *options, *small, *start).code == 0
    tuning = flags(model=tmp_path / "start", meaning_learning_rate=0.05)
    outcome = sentcomp("train", *options, *(small if fresh else tuning), "--max_steps", 40)
    assert outcome.code == 0, outcome.err
    assert distance(tmp_path / "run") < 0.5 * distance(tmp_path / "start")


def test_training_from_python_is_the_same_run(tiny_flags, tiny_run, dataset_folder, tmp_path):
    codec = train(Path(tiny_flags[1]), data=dataset_folder, output_dir=tmp_path, seed=42)
    assert codec.tokens.fingerprint == SentComp.from_pretrained(tiny_run).tokens.fingerprint
    assert "--seed 42" in json.loads((tmp_path / "results.json").read_text())["command"]
    with pytest.raises(ValueError, match="did you mean max_steps"):
        train(max_step=1)
