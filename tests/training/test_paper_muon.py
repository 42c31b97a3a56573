"""The recipe `paper-muon`: packed rows, a random start, and an ordinary checkpoint at the end."""

import json
import math
import shutil
import socket

import numpy as np
import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from torch._dynamo.testing import CompileCounterWithBackend
from torch._dynamo.utils import counters
from transformers import AutoModel, TrainingArguments, set_seed

from sentcomp import SentCompConfig, SentCompForReconstruction, cli
from sentcomp.codec.batching import pad
from sentcomp.training.run.muon import MuonAndAdamW
from sentcomp.training.vectors import row_model
from sentcomp.training.vectors.options import VectorOptions
from sentcomp.training.vectors.row_batches import RowBatches, SentencesByLength
from sentcomp.training.vectors.row_model import RowModel
from support.commands import flags, python
from support.paths import ROOT

SHAPE = {"hidden_size": 48, "num_attention_heads": 6, "intermediate_size": 64}
TURNED_DOWN = flags(
    recipe="paper-muon",
    **SHAPE,
    row_length=32,
    tokens_per_batch=256,
    first_length_limit=10,
    code_size=6,
    muon_rank=24,
    max_steps=120,
    save_steps=110,
    eval_steps=60,
    max_eval_sentences=20,
    max_test_sentences=100,
    threads=1,
)
VOCABULARY = 500
LENGTHS = np.random.default_rng(0).integers(3, 40, 300)
SPLIT = Dataset.from_dict(
    {"input_ids": [list(range(n, n + size)) for n, size in enumerate(LENGTHS)], "length": LENGTHS}
)


def config_for(**settings):
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return SentCompConfig(vocab_size=VOCABULARY, **SHAPE, **no_dropout, **settings)


def batches_for(config, **options):
    return RowBatches(
        20, 0, SentencesByLength(SPLIT, 32, 1), VectorOptions(**options), config, 3, 32
    )


def tensors_of(batch):
    return {key: value for key, value in batch.items() if isinstance(value, torch.Tensor)}


def unpacked(batch):
    real = batch["input_ids"][batch["targets"] >= 0]
    return [x.tolist() for x in real.split(batch["lengths"][batch["lengths"] > 0].tolist())]


def model_for(config):
    set_seed(0)
    model = RowModel(SentCompForReconstruction(config), 6, torch.randint(50, (VOCABULARY,)))
    with torch.no_grad():
        for weight in model.parameters():  # so that no bias is zero, and no gain is one
            weight += 0.1 * torch.randn_like(weight)
    return model


def gradients(loss, model):
    weights = {name: x for name, x in model.named_parameters() if x.requires_grad}
    return dict(zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True))


def test_batches_hold_whole_sentences_in_one_shape_and_the_short_ones_first():
    limits = {"short_first": 0.5, "first_length_limit": 6, "last_length_limit": 16}
    batches = batches_for(config_for(num_sampled_tokens=50), **limits)
    shapes, longest = set(), []
    for batch in map(batches.__getitem__, range(20)):
        shapes.add(tuple(x.shape for x in tensors_of(batch).values()))
        sentences, is_real = unpacked(batch), batch["targets"] >= 0
        assert all(ids == SPLIT[ids[0]]["input_ids"] for ids in sentences)
        assert len(sentences) == batch["sentences"]
        assert (batch["candidates"][batch["targets"]] == batch["input_ids"])[is_real].all()
        assert len(batch["candidates"].unique()) == 3 * 32 + 50
        assert batch["corrections"].exp().sum() == pytest.approx(VOCABULARY)
        longest.append(max(map(len, sentences)))
    assert len(shapes) == 1 and is_real.float().mean() > 0.9
    assert all(longest[n] <= 6 + n for n in range(10)) and min(longest[10:]) > 16
    torch.testing.assert_close(batches[7], batches[7])


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("multiplier", [1, 2, 4, "inf"])
def test_a_packed_batch_has_the_loss_and_gradients_of_its_sentences_unpacked(
    depth, multiplier, monkeypatch
):
    config = config_for(num_hidden_layers=depth, multiplier=multiplier)
    model, batch = model_for(config), tensors_of(batches_for(config)[0])
    input_ids, mask = pad(unpacked(batch), 0)
    labels, loss = input_ids.masked_fill(~mask, -100), model(**batch)
    alone = model(
        input_ids, mask.sum(1, keepdim=True), labels, torch.arange(VOCABULARY), torch.zeros(1)
    )
    assert len(input_ids) > len(batch["input_ids"])
    torch.testing.assert_close(alone, loss)
    torch.testing.assert_close(gradients(alone, model), gradients(loss, model))

    # The ordinary model holds the means as biases, so to its gradients they are constants.
    ordinary = model.multiplied_out(batch["input_ids"], batch["lengths"])
    own_loss = ordinary(input_ids, mask, labels).loss
    torch.testing.assert_close(own_loss, loss)
    thin = model.with_thin_head(ordinary)(input_ids, mask).logits
    torch.testing.assert_close(thin, ordinary(input_ids, mask).logits, atol=1e-4, rtol=0)
    centred = row_model._centred
    monkeypatch.setattr(
        row_model, "_centred", lambda x, real: (x - centred(x, real)[1].detach(), None)
    )
    ours, theirs = gradients(model(**batch), model), gradients(own_loss, ordinary.autoencoder)
    matrices = [name for name in ours.keys() & theirs.keys() if ours[name].ndim == 2]
    assert len(matrices) == 12 * depth + 1
    for name in matrices:
        torch.testing.assert_close(ours[name], theirs[name], atol=1e-4, rtol=1e-3)


def test_the_start_knows_nothing_of_positions(monkeypatch):
    """Other position vectors leave every weight as it was."""
    config = config_for(num_hidden_layers=2)
    usual = model_for(config).state_dict()
    monkeypatch.setattr(row_model, "sinusoids", lambda x: torch.zeros(x.shape[1:]))
    torch.testing.assert_close(model_for(config).state_dict(), usual, atol=0, rtol=0)


def test_a_step_compiles_once_without_a_break_and_runs_in_bfloat16():
    counter = CompileCounterWithBackend("aot_eager")
    torch.compiler.reset()
    for multiplier in (1, "inf"):
        config = config_for(num_hidden_layers=2, multiplier=multiplier, num_sampled_tokens=50)
        model, batches = model_for(config), batches_for(config, short_first=0.5)
        compiled = torch.compile(model, backend=counter, fullgraph=True, dynamic=False)
        for batch in (tensors_of(batches[0]), tensors_of(batches[19])):
            with torch.autocast("cpu", torch.bfloat16):
                loss = compiled(**batch)
            assert loss.item() == pytest.approx(model(**batch).item(), rel=0.02)
            assert all(x.isfinite().all() for x in gradients(loss, model).values())
    assert counter.frame_count == 1


@pytest.mark.parametrize("rank", [None, 8])
def test_a_step_reads_no_value_from_the_device(rank, tmp_path):
    """Meta tensors have no values, so whatever would wait for a GPU fails on them."""
    config = config_for(num_hidden_layers=2)
    model = model_for(config)
    group = {"params": [x for x in model.encoder.parameters() if x.ndim == 2]}
    optimizer = MuonAndAdamW(
        [group | {"muon": True, "rank": rank}], TrainingArguments(tmp_path, use_cpu=True)
    )
    model.to("meta")
    optimizer.param_groups[0]["params"] = [x for x in model.encoder.parameters() if x.ndim == 2]
    model(**{k: x.to("meta") for k, x in tensors_of(batches_for(config)[0]).items()}).backward()
    optimizer.step()
    assert len(optimizer.state) == 12


def test_muon_at_a_rank_moves_a_matrix_along_its_strongest_directions(tmp_path):
    set_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(40, 12), full_matrices=False)
    gradient = left * torch.tensor([9.0, 6, 4, *[0.5] * 9]) @ right
    weight = torch.nn.Parameter(torch.zeros(40, 12))
    group = {"params": [weight], "muon": True, "rank": 3, "lr": 1.0}
    optimizer = MuonAndAdamW([group], TrainingArguments(tmp_path, use_cpu=True))
    for _ in range(4):
        weight.data.zero_()
        weight.grad = gradient.clone()
        optimizer.step()
    moves = -(left.T @ weight.detach() @ right.T).diagonal() / math.sqrt(40 / 12)
    assert moves[:3].tolist() == pytest.approx([1] * 3, abs=0.35) and moves[3:].abs().max() < 1e-3


def test_a_step_that_overflows_in_float16_is_skipped_by_both_halves(tmp_path):
    layer, scaler = torch.nn.Linear(4, 4), torch.amp.GradScaler("cpu")
    groups = [{"params": [layer.weight], "muon": True}, {"params": [layer.bias]}]
    optimizer = MuonAndAdamW(groups, TrainingArguments(tmp_path, use_cpu=True))
    for size, is_taken in ((math.inf, False), (1.0, True)):
        before = [x.detach().clone() for x in layer.parameters()]
        optimizer.zero_grad()
        scaler.scale(layer(torch.ones(4)).sum() * size).backward()
        scaler.step(optimizer)
        scaler.update()
        for weight, old in zip(layer.parameters(), before, strict=True):
            assert weight.isfinite().all() and torch.equal(weight, old) != is_taken


@pytest.fixture(scope="module")
def muon_run(tmp_path_factory, dataset_folder):
    folder = tmp_path_factory.mktemp("runs") / "muon"
    cli.main(["train", *TURNED_DOWN, *flags(data=dataset_folder, output_dir=folder)])
    return folder


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_it_learns_and_its_scores_are_the_saved_models(muon_run, dataset_folder, sentcomp):
    test = results(muon_run)["test"]
    again = sentcomp("evaluate", dataset_folder, "--model", muon_run, "--limit", 100, "--json")
    assert json.loads(again.out)["told_length"] == pytest.approx(test["told_length"], abs=0.002)
    assert test["untrained"]["weighted_accuracy"] < 0.15
    # This corpus's words come in random order, so shuffling them changes little.
    english, shuffled, nonsense = (
        test[f"{key}told_length"]["weighted_accuracy"]
        for key in ("", "shuffled_words_", "random_tokens_")
    )
    assert english > 0.25 and shuffled == pytest.approx(english, abs=0.05) and nonsense < english


@pytest.mark.parametrize("name", [".", "checkpoint-110"])
def test_what_is_saved_is_an_ordinary_model_of_the_papers_shape(muon_run, name):
    model, loading = AutoModel.from_pretrained(muon_run / name, output_loading_info=True)
    assert not any(loading.values())
    shape = {"vocab_size": model.config.vocab_size, "num_hidden_layers": 2, "multiplier": "inf"}
    papers = SentCompForReconstruction(SentCompConfig(**shape, **SHAPE))
    assert repr(model) == repr(papers).replace("p=0.1", "p=0.0")


def test_a_resumed_run_ends_with_the_same_weights(muon_run, dataset_folder, sentcomp, tmp_path):
    shutil.copytree(muon_run / "checkpoint-110", tmp_path / "checkpoint-110")
    shutil.copy(muon_run / "run.json", tmp_path)
    done = sentcomp("train", *TURNED_DOWN, *flags(data=dataset_folder, output_dir=tmp_path))
    assert done.code == 0 and "resuming" in done.err
    weights = (load_file(folder / "model.safetensors") for folder in (muon_run, tmp_path))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_a_learning_rate_of_zero_freezes_its_weights(sentcomp, dataset_folder, tmp_path):
    frozen = flags(projection_learning_rate=0, max_steps=3, max_test_sentences=5)
    where = flags(data=dataset_folder, output_dir=tmp_path)
    assert sentcomp("train", *TURNED_DOWN, *frozen, *where).code == 0
    length_head = AutoModel.from_pretrained(tmp_path).autoencoder.length_head
    assert not length_head.weight.any() and length_head.bias.any()  # both start at zero


def test_trainer_compiles_a_run_into_one_graph(sentcomp, dataset_folder, tmp_path):
    torch.compiler.reset()
    counters.clear()
    on_a_gpu = flags(bf16=True, torch_compile_backend="eager", muon_rank="null", max_steps=3)
    where = flags(data=dataset_folder, output_dir=tmp_path, max_test_sentences=5)
    assert sentcomp("train", *TURNED_DOWN, *on_a_gpu, *where).code == 0
    assert counters["stats"]["unique_graphs"] == 1 and not counters["graph_break"]


def test_two_processes_match_one_with_twice_the_batches(sentcomp, dataset_folder, tmp_path):
    short = [*TURNED_DOWN, *flags(data=dataset_folder, max_steps=5, logging_steps=1)]
    one = flags(output_dir=tmp_path / "one", gradient_accumulation_steps=2)
    assert sentcomp("train", *short, *one).code == 0
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = flags(num_processes=2, main_process_ip="127.0.0.1", main_process_port=port)
    command = ["-m", "accelerate.commands.launch", "--multi_gpu", *launch, ROOT / "train.py"]
    two = flags(output_dir=tmp_path / "two", use_cpu=True)
    python(*command, *short, *two, env={"GLOO_SOCKET_IFNAME": "lo"})
    first, second = (results(tmp_path / name)["training"] for name in ("one", "two"))
    assert dict(second["loss"]) == pytest.approx(dict(first["loss"]), abs=1e-3)
    assert second["sentences"] == first["sentences"]


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"position_encoding": "learned"}, "leave out position_encoding"),
        ({"training_noise": 0.1}, "leave out training_noise"),
        ({"input_noise": "mask"}, "leave out input_noise"),
        ({"optim": "sgd"}, "leave out optim"),
        ({"num_hidden_layers": 0}, "a layer or more"),
        ({"short_first": 2}, "at most 1"),
    ],
)
def test_what_it_cannot_train_is_refused(sentcomp, tmp_path, change, phrase):
    sentcomp("train", *TURNED_DOWN, *flags(output_dir=tmp_path, **change)).fails_with(phrase)
