"""Records as part of a program: what they import, threads, signals, and weights that change."""

import copy
import json
import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModel

from sentcomp import Index, SentComp
from sentcomp.records import stored
from sentcomp.records.engine import kernel_in_use, make_coder
from sentcomp.runtime import bundled
from sentcomp.runtime.hardware import core_count, thread_count
from support.commands import python
from support.core_files import write_random_model
from support.paths import ROOT
from support.text import make_sentences

FINE_TUNED = ROOT / "tests/released/fine-tuned"
TEXTS = make_sentences(40, seed=5)


@pytest.fixture
def model():
    return SentComp.from_pretrained(FINE_TUNED, device="cpu")


def by_torch(model, texts):
    with torch.no_grad():
        return model.model.encode(
            **model.tokenizer(texts, padding=True, return_tensors="pt")
        ).numpy()


def test_records_and_the_index_import_none_of_the_training_stack(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/bread").write_text("Knead the dough. Leave it to rise.")
    (tmp_path / "notes/faq.csv").write_text("text\nThe disk was full.\n")
    script = f"""if True:
        import sys, sentcomp, sentcomp.cli
        for name in ("sentcomp-base", {str(FINE_TUNED)!r}):
            model = sentcomp.SentComp.from_pretrained(name)
            assert model.from_bytes(model.to_bytes("A dog.")) == "A dog."
            assert model.embed("A dog.").shape == model.encode("A dog.").shape
            with sentcomp.Index(":memory:", model) as index:
                assert index[index.add("A dog.")[0]] == index.search("dog")[0].text
        for command in ("index notes --out a", "search a baking -k 1", "extract a --out back"):
            sentcomp.cli.main(command.split())
        assert not {{"torch", "transformers", "datasets", "nltk", "pyarrow"}} & set(sys.modules)
        assert model.decode(model.encode("A dog.")) and "torch" in sys.modules"""
    assert python("-c", script, cwd=tmp_path).stdout.startswith("notes/bread:1: Knead")


def test_without_the_core_numpy_writes_the_same_and_says_so_once(model):
    script = f"""if True:
        import importlib.machinery, sentcomp
        find = importlib.machinery.PathFinder.find_spec
        importlib.machinery.PathFinder.find_spec = lambda name, *rest: (
            None if name == "sentcomp.records._core" else find(name, *rest)
        )
        for _ in range(2):
            model = sentcomp.SentComp.from_pretrained({str(FINE_TUNED)!r})
            with sentcomp.Index(":memory:", model) as index:
                index.add("A dog.")
                assert index.search("dog")[0].text == "A dog."
        print(model.to_bytes({TEXTS!r}))"""
    done = python("-c", script)
    assert done.stdout == f"{model.to_bytes(TEXTS)}\n" and done.stderr.count("slower") == 1


def test_the_bundled_models_listed_fingerprints_are_its_own(monkeypatch):
    listed = SentComp.from_pretrained("sentcomp-base").records.known_fingerprints
    assert list(stored._KNOWN_FINGERPRINTS.values()) == [listed]
    monkeypatch.setattr(stored, "_KNOWN_FINGERPRINTS", {})
    assert SentComp.from_pretrained("sentcomp-base").records.known_fingerprints == listed


@pytest.mark.parametrize("seed", range(12))
def test_the_core_and_torch_agree_about_any_model(seed, tmp_path):
    model = SentComp.from_pretrained(write_random_model(tmp_path, seed))
    texts = ["", *TEXTS[:4], " ".join(TEXTS[:9])]
    vectors, records = model.encode(texts), model.to_bytes(texts)
    assert model.records.known_fingerprints == model.tokens.known_fingerprints
    assert np.mean(vectors * by_torch(model, texts), 1).min() > 0.9999
    # By now the torch model has been handed out, and these come from its weights.
    assert np.array_equal(model.encode(texts), vectors) and model.to_bytes(texts) == records


@pytest.mark.parametrize(
    ("value", "threads"), [("3", 3), ("4,2", 4), ("", None), ("0", None), ("many", None)]
)
def test_omp_num_threads_is_honoured(value, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == (threads or core_count())


def test_threads_may_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        records = list(pool.map(model.to_bytes, TEXTS))
        assert list(pool.map(model.from_bytes, records)) == TEXTS
    assert records == model.to_bytes(TEXTS)


def test_a_child_that_is_forked_in_the_middle_of_a_job_can_code():
    script = f"""if True:
        import os, threading, sentcomp
        base, texts = sentcomp.SentComp.from_pretrained("sentcomp-base"), {TEXTS!r}
        records = base.to_bytes(texts)
        busy = threading.Thread(target=base.from_bytes, args=[records * 9])
        busy.start()
        if not (child := os.fork()):
            os._exit(base.to_bytes(texts) != records or base.from_bytes(records) != texts)
        assert os.waitpid(child, 0)[1] == 0
        busy.join()"""
    python("-c", script, env={"OMP_NUM_THREADS": "2"})


def test_the_core_releases_the_gil_and_stops_on_ctrl_c(base):
    """The timer's thread can send the signal only if it gets the GIL."""
    records, end = base.records, (base.records.speller.end, 0)
    coder = make_coder(records.weights, end[0], kernel_in_use())
    endless, finished = [[(2000, 0)] * 127 + [end]] * 20_000, []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            # `extend` is C too, so a signal that waited for Python would come after it.
            finished.extend(map(coder.write, [endless], [[b""] * len(endless)], [2]))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not finished and coder.write([[end]], [b""], 2)


def test_a_model_outlives_its_folder_and_can_be_pickled(model, tmp_path):
    own = SentComp.from_pretrained(shutil.copytree(FINE_TUNED, tmp_path / "mine"))
    shutil.rmtree(tmp_path / "mine")
    for _ in ("before it has a torch model", "and after"):
        assert pickle.loads(pickle.dumps(own)).to_bytes(TEXTS) == model.to_bytes(TEXTS)
        assert own.model.name_or_path == str(tmp_path / "mine")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_model_is_refused_as_it_loads(name, tmp_path):
    folder, content = shutil.copytree(FINE_TUNED, tmp_path / "m"), (FINE_TUNED / name).read_bytes()
    for damaged in (b"", content[:20], content[:-20], content[:-9] + bytes(9)):
        (folder / name).write_bytes(damaged)
        with pytest.raises((OSError, ValueError), match=r"damaged|not a sentcomp model"):
            SentComp.from_pretrained(folder)


def test_a_damaged_bundled_model_gives_nothing_that_could_be_stored(tmp_path, monkeypatch):
    weights = shutil.copytree(FINE_TUNED, tmp_path / "bundled") / "model.safetensors"
    monkeypatch.setattr(bundled, "_FOLDER", tmp_path)
    record = pickle.loads(pickle.dumps(SentComp.from_pretrained("bundled"))).to_bytes("A dog.")
    weights.write_bytes(weights.read_bytes()[:-9] + bytes(9))
    own = SentComp.from_pretrained("bundled")
    with Index(":memory:", own) as index:
        jobs = [(own.from_bytes, record), (own.to_bytes, "A"), (own.embed, "A"), (index.add, "A")]
        for job, argument in jobs:
            with pytest.raises(ValueError, match="checksum; install sentcomp again"):
                job(argument)


def test_a_config_that_does_not_fit_its_weights_is_refused(tmp_path):
    path = shutil.copytree(FINE_TUNED, tmp_path / "m") / "config.json"
    config = json.loads(path.read_text())
    for change, phrase in [
        ({"num_decoder_layers": 1}, "do not match"),
        ({"num_decoder_heads": 5}, "heads"),
        ({"format_version": 2}, "upgrade"),
    ]:
        path.write_text(json.dumps(config | change))
        with pytest.raises((OSError, ValueError), match=phrase):
            SentComp.from_pretrained(path.parent)


def take_a_step(model):
    optimizer = torch.optim.AdamW(model.model.parameters(), 0.01, fused=True)
    batch = model.tokenizer(TEXTS, padding=True, return_tensors="pt")
    output = model.model(**batch, labels=batch["input_ids"])
    (output.loss + output.pooler_output[:, 0].sum()).backward()
    optimizer.step()


def change_through_data(model):
    model.model.autoencoder.decoder.output.weight.data[:, :9] *= -1


@pytest.mark.parametrize("change", [take_a_step, change_through_data])
def test_records_follow_the_weights_as_they_are(change, model, tmp_path):
    assert model.model
    before, old_name = model.to_bytes(TEXTS), model.records.fingerprint
    change(model)
    records = model.to_bytes(TEXTS)
    model.save_pretrained(tmp_path)
    saved = SentComp.from_pretrained(tmp_path)
    assert records != before and saved.from_bytes(records) == model.from_bytes(records) == TEXTS
    assert saved.records.fingerprint == model.records.fingerprint != old_name
    np.testing.assert_allclose(model.encode(TEXTS), by_torch(model, TEXTS), atol=2e-3)


@pytest.mark.parametrize("is_handed_out", [False, True])
def test_an_open_index_keeps_the_weights_that_it_names(is_handed_out, model, tmp_path):
    assert not is_handed_out or model.model
    with Index(tmp_path / "a.index", model) as index:
        take_a_step(model)
        index.add(TEXTS)
    with Index(tmp_path / "a.index", FINE_TUNED) as index:
        assert [index[key] for key in index] == TEXTS


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_weights_that_were_rounded_after_loading_are_refused(half, model, tmp_path):
    record, weights = model.to_bytes(TEXTS[0]), copy.deepcopy(model.model.state_dict())
    loaded_so = SentComp(AutoModel.from_pretrained(FINE_TUNED, dtype=half).float(), model.tokenizer)
    for dtype in (half, torch.float32):
        model.model.to(dtype)
        for rounded in (model, loaded_so):
            assert rounded.embed(TEXTS[0]).shape == (24,)
            with pytest.raises(ValueError, match=r"rounded.*float32"):
                rounded.from_bytes(record)
            with pytest.raises(ValueError, match="rounded"):
                rounded.to_bytes(TEXTS[0])

    # Once they are saved they are a model of their own, and restoring the old ones mends it too.
    model.save_pretrained(tmp_path)
    saved = SentComp.from_pretrained(tmp_path)
    assert saved.from_bytes(saved.to_bytes(TEXTS)) == TEXTS
    model.model.load_state_dict(weights)
    assert model.from_bytes(record) == TEXTS[0]


def test_weights_that_are_not_finite_are_refused(model):
    model.model.autoencoder.decoder.output.weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        model.to_bytes(TEXTS)


def test_vectors_follow_a_hook_and_an_adapter(model):
    plain = model.encode(TEXTS)
    projection = model.model.autoencoder.encoder.projection
    with projection.register_forward_hook(lambda _module, _inputs, output: -output):
        np.testing.assert_allclose(model.encode(TEXTS), -plain, atol=2e-3)
    get_peft_model(
        model.model, LoraConfig(target_modules=["value"], init_lora_weights=False)
    ).eval()
    assert np.abs(model.encode(TEXTS) - plain).max() > 0.02
    np.testing.assert_allclose(model.encode(TEXTS), by_torch(model, TEXTS), atol=1e-4)
    assert (
        SentComp.from_pretrained(FINE_TUNED).from_bytes(model.to_bytes(TEXTS), check=False) == TEXTS
    )
