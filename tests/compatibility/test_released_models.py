"""What version 0.1 wrote still loads, scores and resumes. See tests/released/README.md."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import load_dataset
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer, BertTokenizer, PreTrainedTokenizerFast

from sentcomp import SentComp, SentCompForReconstruction
from sentcomp.data_prep.tokenization import fingerprint, known_fingerprints
from support.commands import flags
from support.paths import RELEASED

EXPECTED = json.loads((RELEASED / "expected-0.1.json").read_text("utf-8"))
SENTENCES = EXPECTED["sentences"]
DESIGNS = ["paper", "binding", "packing"]
DTYPES = ["float32", "float16", "int8"]
# Processors round float32 differently, and ten steps of Adam magnify that. The weights before
# those steps give vectors that are off by more than 1.
ROUNDING, ROUNDING_AFTER_TRAINING = 1e-3, 2e-2


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def losses(run):
    return [loss for _, loss in read_json(run / "results.json")["training"]["loss"]]


@pytest.fixture
def copy(tmp_path):
    """Copies a released run, so that a test may write to it."""

    def make(name):
        folder = shutil.copytree(RELEASED / name, tmp_path / name)
        if name.startswith("lm"):
            shutil.copytree(RELEASED / "binding", folder / "encoder")
        elif name in DESIGNS:  # every checkpoint held this same code, which is stored once
            for code in (RELEASED / "stopped/checkpoint-10").glob("*.py"):
                shutil.copy(code, folder)
        return folder

    return make


@pytest.mark.parametrize("design", DESIGNS)
def test_a_checkpoint_gives_the_same_vectors_and_text(design):
    expected = EXPECTED["models"][design]
    codec = SentComp.from_pretrained(RELEASED / design, device="cpu")
    np.testing.assert_allclose(codec.encode(SENTENCES), expected["vectors"], atol=ROUNDING)
    assert codec.decode(np.array(expected["vectors"])) == expected["decoded"]
    if design == "packing":
        np.testing.assert_allclose(codec.embed(SENTENCES), expected["embeddings"], atol=ROUNDING)


def test_packing_makes_the_same_guesses_under_noise():
    """Clean vectors decode by construction, so only noisy ones use the decoder's weights."""
    expected = EXPECTED["noisy_packing"]
    codec = SentComp.from_pretrained(RELEASED / "packing", device="cpu")
    assert codec.decode(np.array(expected["vectors"])) == expected["decoded"] != SENTENCES


@pytest.mark.parametrize("design", DESIGNS)
def test_auto_model_finds_every_weight_and_gives_the_same_loss(design):
    model, report = AutoModel.from_pretrained(RELEASED / design, output_loading_info=True)
    assert isinstance(model, SentCompForReconstruction)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    tokenizer = AutoTokenizer.from_pretrained(RELEASED / design)
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    with torch.no_grad():
        loss = model(batch.input_ids, batch.attention_mask, labels=labels).loss
    assert loss.item() == pytest.approx(EXPECTED["models"][design]["loss"], abs=ROUNDING)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_checkpoint_gets_the_same_scores(design, sentcomp):
    stories = RELEASED / "text" / "stories.jsonl"
    scores = json.loads(sentcomp("evaluate", stories, "--model", RELEASED / design, "--json").out)
    for key, expected in EXPECTED["models"][design]["scores"].items():
        assert scores[key] == pytest.approx(expected, abs=0.025), key  # one sentence in 48


@pytest.mark.parametrize("name", [*DESIGNS, "lm"])
def test_a_published_model_keeps_the_record_of_its_run(name, sentcomp, copy, tmp_path):
    outcome = sentcomp("push", copy(name), "--to-folder", tmp_path / "published")
    assert outcome.code == 0, outcome.err
    published = read_json(tmp_path / "published" / "results.json")
    assert published["test"] == read_json(RELEASED / name / "results.json")["test"]


def test_a_stopped_run_resumes_to_the_same_model(sentcomp, copy):
    run = copy("stopped")
    options = flags(recipe=RELEASED / "recipes" / "binding.yaml", data=RELEASED / "dataset")
    options += flags(max_steps=20, save_strategy="steps", use_cpu=True, output_dir=run)
    outcome = sentcomp("train", *options)
    assert outcome.code == 0 and "resuming from" in outcome.err, outcome.err
    expected = EXPECTED["stopped"]
    assert losses(run) == pytest.approx(expected["losses"], abs=ROUNDING_AFTER_TRAINING)
    vectors = SentComp.from_pretrained(run, device="cpu").encode(SENTENCES)
    np.testing.assert_allclose(vectors, expected["vectors"], atol=ROUNDING_AFTER_TRAINING)
    assert not (run / "tokens").exists()  # the dataset's tokenizer was recognised as the model's


def test_a_language_model_gets_the_same_score_and_writes(sentcomp, copy):
    model = copy("lm")
    outcome = sentcomp("lm", "evaluate", RELEASED / "dataset", "--model", model, "--json")
    assert outcome.code == 0, outcome.err
    bits = json.loads(outcome.out)["bits_per_byte"]
    assert bits == pytest.approx(EXPECTED["lm"]["bits_per_byte"], abs=ROUNDING)
    written = sentcomp("lm", "generate", SENTENCES[0], "--model", model, "--sentences", 2)
    assert len(written.out.splitlines()) == 2, written.err


@pytest.mark.parametrize(("name", "message"), [("lm-stopped", "resuming from"), ("lm", "finished")])
def test_a_language_models_folder_still_belongs_to_its_run(name, message, sentcomp, copy):
    run = copy(name)
    options = flags(recipe=RELEASED / "recipes" / "lm.yaml", data=RELEASED / "dataset")
    options += flags(encoder=RELEASED / "binding", use_cpu=True, output_dir=run)
    outcome = sentcomp("lm", "train", *options)
    assert outcome.code == 0 and message in outcome.err, outcome.err
    assert losses(run) == pytest.approx(EXPECTED["lm"]["losses"], abs=ROUNDING_AFTER_TRAINING)
    scored = sentcomp("lm", "evaluate", RELEASED / "dataset", "--model", run, "--json")
    bits = json.loads(scored.out)["bits_per_byte"]
    assert bits == pytest.approx(EXPECTED["lm"]["bits_per_byte"], abs=ROUNDING)


def test_a_dataset_opens_and_the_same_text_gives_the_same_one(sentcomp, tmp_path):
    released = load_dataset(str(RELEASED / "dataset"))
    assert {name: list(split["text"]) for name, split in released.items()} == EXPECTED["dataset"]
    combined = json.loads(sentcomp("stats", RELEASED / "dataset", "--json").out)["combined"]
    assert (combined["documents"], combined["sentences"]) == (12, 48)
    options = flags(tokenizer=RELEASED / "dataset" / "tokenizer", out=tmp_path / "again")
    assert sentcomp("prepare", RELEASED / "text" / "stories.jsonl", *options).code == 0
    for name, split in load_dataset(str(tmp_path / "again")).items():
        assert split.to_dict() == released[name].to_dict()


@pytest.mark.parametrize(
    ("original", "dtype"),
    [
        *(("letter.txt", dtype) for dtype in DTYPES),
        *(("notes.jsonl", dtype) for dtype in DTYPES),
        ("marked.txt", "int8"),
    ],
)
def test_a_vector_file_decodes_to_its_original(original, dtype, sentcomp, tmp_path):
    vectors = RELEASED / "vectors" / f"{Path(original).stem}-{dtype}.parquet"
    outcome = sentcomp("decode", vectors, "--out", tmp_path / original)
    assert outcome.code == 0, outcome.err
    assert (tmp_path / original).read_bytes() == (RELEASED / "text" / original).read_bytes()


def test_a_vector_file_decodes_with_its_own_model_and_no_other(sentcomp):
    vectors = RELEASED / "vectors" / "lines-binding.parquet"
    decoded = sentcomp("decode", vectors, "--model", RELEASED / "binding").out
    assert decoded == "the baker lit the lamp.\nthe noon went home.\n"  # it gets "dog" wrong
    sentcomp("decode", vectors, "--model", RELEASED / "paper").fails_with("other weights")


def as_a_later_library_might_save(state):
    """Every part with one more field, and all keys in another order."""
    if isinstance(state, list):
        return [as_a_later_library_might_save(member) for member in state]
    if not isinstance(state, dict):
        return state
    changed = {key: as_a_later_library_might_save(state[key]) for key in reversed(state)}
    return changed | {"new_option": False} if isinstance(state.get("type"), str) else changed


@pytest.mark.parametrize(
    ("design", "current"), [("binding", "217a0370d90705c0"), ("packing", "3187949faf4584ee")]
)
def test_fingerprints_outlive_a_change_in_the_librarys_format(design, current, monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(RELEASED / design)
    expected = [current, EXPECTED["tokenizer_fingerprints"][design]]
    assert known_fingerprints(tokenizer) == expected
    state = as_a_later_library_might_save(json.loads(tokenizer.backend_tokenizer.to_str()))
    monkeypatch.setattr(Tokenizer, "to_str", lambda *_: json.dumps(state))
    assert "new_option" in tokenizer.backend_tokenizer.to_str()
    assert known_fingerprints(tokenizer) == expected


def test_tokenizers_that_give_other_ids_have_other_fingerprints():
    vocabulary = AutoTokenizer.from_pretrained(RELEASED / "binding").get_vocab()
    swapped = vocabulary | {"dog": vocabulary["crow"], "crow": vocabulary["dog"]}
    tokenizers = [
        BertTokenizer(vocab=vocabulary),
        BertTokenizer(vocab=swapped),
        BertTokenizer(vocab=vocabulary, do_lower_case=False),
    ]
    state = read_json(RELEASED / "packing" / "tokenizer.json")
    for merges in (state["model"]["merges"], state["model"]["merges"][::-1]):
        state["model"]["merges"] = merges
        backend = Tokenizer.from_str(json.dumps(state))
        tokenizers.append(PreTrainedTokenizerFast(tokenizer_object=backend))
    assert len({fingerprint(tokenizer) for tokenizer in tokenizers}) == 5
