"""The bundled language model."""

import json

import pytest
from huggingface_hub import ModelCard
from transformers import AutoModel

from sentcomp import SentComp, SentenceLM
from sentcomp.lm.checkpoint import fingerprint
from sentcomp.training.kinds import language_recipe
from support.paths import ROOT

FOLDER = ROOT / "sentcomp/pretrained/sentcomp-lm"
PROMPT = "The ferry left at six."
VOLCANO = [
    "The volcano erupted in 1902, and its lava buried two villages.",
    "Ash from the eruption fell on the harbour for a week.",
    "The volcano has two craters, and lava still flows from the lower one.",
    "Geologists expect another eruption.",
]


@pytest.fixture(scope="module")
def lm():
    return SentenceLM.from_pretrained(device="cpu")


def test_it_is_small_and_the_docs_read_the_results_of_its_weights(lm):
    results = json.loads((FOLDER / "results.json").read_text("utf-8"))
    assert results == json.loads((ROOT / "results/lm-base-sentence.json").read_text("utf-8"))
    assert results["model"]["weights"] == fingerprint(lm.model)
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= 2_000_000


def test_earlier_sentences_help_it_and_unrelated_ones_do_not(lm):
    assert lm.bits_per_byte([VOLCANO]) < 0.97 * lm.bits_per_byte([VOLCANO], context=False)

    def last_bits(earlier):
        def bits(document):
            return lm.bits_per_byte([document]) * sum(len(text) + 1 for text in document)

        return bits([*earlier, VOLCANO[2]]) - bits(earlier)

    assert last_bits(VOLCANO[:2]) + 5 < last_bits(["She sang badly.", "Nobody clapped."])


def test_it_writes_unless_another_model_is_named(sentcomp, lm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/lm-sentence").mkdir(parents=True)
    (tmp_path / "runs/lm-sentence/config.json").write_text("{")
    command, expected = ("lm", "generate", PROMPT, "--sentences", 1), lm.generate(PROMPT, 1)
    assert sentcomp(*command) == (0, f"{expected[0]}\n", "")
    sentcomp(*command, "--model", "runs/lm-sentence").fails_with("runs/lm-sentence", "damaged")


def test_training_defaults_to_its_design(lm):
    recipe = language_recipe({})
    assert recipe.run.encoder == lm.model.config.encoder_name
    assert recipe.model.items() <= lm.model.config.to_dict().items()


def test_its_published_form_loads_with_auto_model(sentcomp, lm, tmp_path):
    assert sentcomp("push", "sentcomp-lm", "--to-folder", tmp_path / "out").code == 0
    assert ModelCard.load(tmp_path / "out/README.md").data.eval_results
    copy = SentenceLM(AutoModel.from_pretrained(tmp_path / "out"))
    assert copy.bits_per_byte([VOLCANO]) == lm.bits_per_byte([VOLCANO])


def test_it_is_not_mistaken_for_a_sentence_model():
    with pytest.raises(ValueError, match="is not a sentcomp model"):
        SentComp.from_pretrained("sentcomp-lm")
