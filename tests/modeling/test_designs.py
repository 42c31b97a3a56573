"""A new design needs only its own class, under `register_design`."""

import json
import math
import runpy
import sys

import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModel, set_seed

from sentcomp import (
    PaperAutoencoder,
    SentComp,
    SentCompConfig,
    SentCompForReconstruction,
    modeling_registry,
    register_design,
)
from sentcomp.data_prep.tokenization import load_tokenizer
from sentcomp.modeling_design import Decoding, Design, Reconstruction
from sentcomp.modeling_pooled import PooledAutoencoder
from support.commands import flags, python

SHAPE = {"vocab_size": 60, "hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 8}
IDS = torch.tensor([[2, 11, 12, 3]])
BOUNDED = """
import torch
import sentcomp

LIMIT = 0.25

@sentcomp.register_design("tanh")
class Bounded(sentcomp.PaperAutoencoder):
    def encode(self, input_ids, mask):
        model = super().encode(input_ids, mask)
        return squash(model)

def squash(vectors):
    return LIMIT * torch.tanh(vectors)
"""


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    monkeypatch.setattr(modeling_registry, "_REGISTERED", designs := {})
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules")
    )
    yield designs
    for name in [name for name in sys.modules if name.startswith("transformers_modules")]:
        del sys.modules[name]


class WithoutLengthHead(Design):
    """Writes the ids into the vector, and learns a sentence's length only by decoding it."""

    def __init__(self, config):
        super().__init__(config)
        self.token_table = torch.nn.Embedding(config.vocab_size, 1)

    def start(self):
        self.token_table.weight.fill_(1)

    def encode(self, input_ids, mask):
        return F.pad(input_ids * mask, (0, self.config.hidden_size - mask.shape[1])).float()

    def reconstruct(self, vectors, input_ids, mask, labels):
        return Reconstruction(self.token_table(input_ids)[mask].sum(), None)

    def decode(self, vectors, lengths):
        token_ids = vectors.long()
        return Decoding(token_ids, token_ids.count_nonzero(1), torch.ones(len(vectors)))


def test_a_design_brings_its_own_loss_and_decoding(tokenizer_folder):
    register_design("ids")(WithoutLengthHead)
    model = SentCompForReconstruction(SentCompConfig(design="ids", **SHAPE))
    assert model(IDS, labels=IDS, num_items_in_batch=8).loss == 4 / 8
    codec, texts = SentComp(model, load_tokenizer(tokenizer_folder)), ["a dog", "", "the old ferry"]
    assert codec.decode(codec.encode(texts)) == texts


@pytest.fixture
def bounded(tmp_path, monkeypatch):
    """The design, from a module of the user's own."""
    (tmp_path / "my_design.py").write_text(BOUNDED)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("my_design").Bounded
    del sys.modules["my_design"]


def test_a_saved_design_loads_in_a_new_process_only_if_it_is_trusted(bounded, registered, tmp_path):
    model = SentCompForReconstruction(SentCompConfig(design="tanh", **SHAPE)).eval()
    (tmp_path / "my_design.py").write_text("raise SystemExit('edited during the run')")
    model.save_pretrained(tmp_path / "saved")
    assert type(AutoModel.from_pretrained(tmp_path / "saved").autoencoder) is bounded
    registered.clear()
    for load in (AutoModel.from_pretrained, SentCompForReconstruction.from_pretrained):
        with pytest.raises(ValueError, match="trust_remote_code=True"):
            load(tmp_path / "saved")

    script = """if True:
        import sys, torch, transformers
        model = transformers.AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
        model.save_pretrained(sys.argv[2])
        print(model.encode(torch.tensor([[2, 11, 12, 3]])).tolist())"""
    printed = python("-c", script, tmp_path / "saved", tmp_path / "again").stdout
    torch.testing.assert_close(torch.tensor(json.loads(printed)), model.encode(IDS))
    again = AutoModel.from_pretrained(tmp_path / "again", trust_remote_code=True)
    torch.testing.assert_close(again.encode(IDS), model.encode(IDS))
    rows = again.get_input_embeddings()(IDS)
    torch.testing.assert_close(again(inputs_embeds=rows).pooler_output, model.encode(IDS))


def test_from_a_script_only_the_design_is_saved(registered, tmp_path, capsys):
    (tmp_path / "my-script.py").write_text(
        f"from __future__ import annotations\nTOKEN = 'hf_secret'\n{BOUNDED}\n"
        f"model = sentcomp.SentCompForReconstruction(sentcomp.SentCompConfig(design='tanh', "
        f"**{SHAPE}))\nprint('training')\nmodel.save_pretrained({str(tmp_path / 'saved')!r})"
    )
    model = runpy.run_path(str(tmp_path / "my-script.py"), run_name="__main__")["model"].eval()
    assert "hf_secret" not in (tmp_path / "saved/custom_design.py").read_text()
    registered.clear()
    loaded = AutoModel.from_pretrained(tmp_path / "saved", trust_remote_code=True)
    assert capsys.readouterr().out.count("training") == 1
    assert 0.2 < loaded.encode(IDS).abs().max() < 0.25
    assert torch.equal(
        loaded.state_dict()["autoencoder.head.weight"], model.autoencoder.head.weight
    )


def test_a_design_with_no_file_says_that_it_is_not_saved(registered, tmp_path):
    @register_design("local")
    class Local(PaperAutoencoder):
        pass

    model = SentCompForReconstruction(SentCompConfig(design="local", **SHAPE))
    with pytest.warns(UserWarning, match="register it again"):
        model.save_pretrained(tmp_path)
    assert type(AutoModel.from_pretrained(tmp_path).autoencoder) is Local
    registered.clear()
    with pytest.raises(ValueError, match="import the file that registers it"):
        AutoModel.from_pretrained(tmp_path, trust_remote_code=True)


def test_a_flag_chooses_the_design(bounded, sentcomp, dataset_folder, registered, tmp_path):
    where = flags(design="tanh", data=dataset_folder, output_dir=tmp_path / "run", max_steps=2)
    sentcomp("train", *where).fails_with("built on the paper's model", "cosine_logits")
    shape = flags(hidden_size=24, num_hidden_layers=1, intermediate_size=8, max_test_sentences=9)
    assert sentcomp("train", "--recipe", "paper", *shape, *where).code == 0
    registered.clear()
    with pytest.raises(ValueError, match="trust_remote_code=True"):
        SentComp.from_pretrained(tmp_path / "run")
    loaded = AutoModel.from_pretrained(tmp_path / "run", trust_remote_code=True)
    assert loaded.encode(IDS).abs().max() < 0.25

    registered.clear()
    tuning = flags(model=tmp_path / "run", data=dataset_folder, output_dir=tmp_path / "tuned")
    tuning += flags(max_steps=1, max_test_sentences=5)
    sentcomp("train", *tuning).fails_with("--trust-remote-code")
    assert sentcomp("train", *tuning, "--trust-remote-code").code == 0
    registered.clear()
    tuned = AutoModel.from_pretrained(tmp_path / "tuned", trust_remote_code=True)
    assert tuned.encode(IDS).abs().max() < 0.25


def test_register_design_refuses_mistakes():
    with pytest.raises(ValueError, match="built-in"):
        register_design("paper")
    with pytest.raises(TypeError, match="takes a name"):
        register_design(WithoutLengthHead)
    with pytest.raises(TypeError, match="subclass"):
        register_design("linear")(torch.nn.Linear)


@pytest.mark.parametrize("multiplier", [1, 2, "inf"])
def test_the_variations_with_nothing_varied_are_the_papers_model(multiplier):
    models = []
    for design in (None, "pooled"):
        set_seed(0)
        config = SentCompConfig(design=design, multiplier=multiplier, **SHAPE)
        models.append(SentCompForReconstruction(config).eval())
    plain, varied = models
    assert (type(plain.autoencoder), type(varied.autoencoder)) == (
        PaperAutoencoder,
        PooledAutoencoder,
    )
    assert list(plain.state_dict()) == list(varied.state_dict())
    torch.testing.assert_close(*(dict(x(IDS, labels=IDS)) for x in models), atol=0, rtol=0)


def test_the_config_takes_infinity_and_chooses_the_papers_heads(tmp_path):
    heads = [SentCompConfig(hidden_size=d).num_attention_heads for d in (768, 1024, 2048)]
    assert heads == [12, 16, 16]
    assert SentCompConfig(hidden_size=1024, num_attention_heads=8).num_attention_heads == 8
    assert SentCompConfig(multiplier="inf") == SentCompConfig(multiplier=math.inf)
    SentCompConfig(hidden_size=1024, multiplier="inf").save_pretrained(tmp_path / "all")
    loaded = SentCompConfig.from_pretrained(tmp_path / "all")
    assert (loaded.multiplier, loaded.num_attention_heads) == (None, 16)
    SentCompConfig().save_pretrained(tmp_path / "one")
    assert SentCompConfig.from_pretrained(tmp_path / "one", multiplier="inf").multiplier is None
    for wrong in ("many", 1.5, 0):
        with pytest.raises(ValueError, match="multiplier"):
            SentCompConfig(multiplier=wrong)


@pytest.mark.parametrize(
    ("design", "phrase"), [("absent", "choose one of"), ("packed", "together")]
)
def test_a_wrong_design_is_refused_before_any_work(design, phrase, sentcomp, tmp_path):
    sentcomp("train", *flags(design=design, output_dir=tmp_path / "run")).fails_with(phrase)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("design", ["paper", "pooled"])
def test_an_untied_head_grows_with_the_vocabulary(design):
    model = SentCompForReconstruction(SentCompConfig(design=design, **SHAPE)).eval()
    before = model(IDS).logits
    model.resize_token_embeddings(64)
    assert model(IDS).logits.shape[-1] == 64
    torch.testing.assert_close(model(IDS).logits[..., :60], before)
