"""A new design needs only its own class and a line in `DESIGNS`."""

import json

import pytest
import torch
import torch.nn.functional as F
from conftest import flags

from sentcomp import SentComp, SentCompConfig, SentCompForReconstruction
from sentcomp.data_prep.tokenization import load_tokenizer
from sentcomp.modeling_design import Decoding, Design, Reconstruction
from sentcomp.modeling_pooled import PooledAutoencoder
from sentcomp.modeling_sentcomp import DESIGNS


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


class FrozenTable(PooledAutoencoder):
    def __init__(self, config):
        super().__init__(config)
        self.token_table.requires_grad_(False)


def test_a_design_brings_its_own_loss_and_decoding(monkeypatch, tokenizer_folder):
    monkeypatch.setitem(DESIGNS, "ids", WithoutLengthHead)
    model = SentCompForReconstruction(SentCompConfig(design="ids", vocab_size=60, hidden_size=24))
    input_ids = torch.tensor([[2, 11, 12, 3]])
    assert model(input_ids, labels=input_ids, num_items_in_batch=8).loss == 4 / 8
    codec, texts = SentComp(model, load_tokenizer(tokenizer_folder)), ["a dog", "", "the old ferry"]
    assert codec.decode(codec.encode(texts)) == texts


def test_a_flag_chooses_the_design(monkeypatch, sentcomp, tiny_flags, tiny_run, tmp_path):
    monkeypatch.setitem(DESIGNS, "frozen_table", FrozenTable)
    assert (
        sentcomp("train", *tiny_flags, *flags(design="frozen_table", output_dir=tmp_path)).code == 0
    )
    assert type(SentComp.from_pretrained(tmp_path).model.autoencoder) is FrozenTable
    frozen, usual = (json.loads((x / "results.json").read_text()) for x in (tmp_path, tiny_run))
    assert frozen["training"]["loss"][0] == usual["training"]["loss"][0]
    assert frozen["training"]["loss"][-1] != usual["training"]["loss"][-1]


@pytest.mark.parametrize(
    ("design", "phrase"), [("absent", "choose one of"), ("packed", "together")]
)
def test_a_wrong_design_is_refused_before_any_work(design, phrase, sentcomp, tmp_path):
    sentcomp("train", *flags(design=design, output_dir=tmp_path / "run")).fails_with(phrase)
    assert not (tmp_path / "run").exists()
