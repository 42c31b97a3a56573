"""The bundled model with the paper's wiring."""

import json

import numpy as np
import pytest
import torch
from transformers.models.bert.modeling_bert import BertLayer

from sentcomp import SentComp, SentCompForReconstruction
from sentcomp.codec.precision import restore, store
from support.paths import ROOT

FOLDER = ROOT / "sentcomp/pretrained/sentcomp-tiny"
UNSEEN = [
    "two kestrels circled the quarry until the light failed.",
    "invoice 4471 was paid twice, on 3 may and again on 9 may.",
    "the harbour master, who had not slept since the storm began, walked to the end of the pier "
    "with a lantern and counted the boats twice before he would believe that none was missing.",
]


@pytest.fixture(scope="module")
def tiny():
    return SentComp.from_pretrained("sentcomp-tiny", device="cpu")


def test_the_bundle_is_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= 4_000_000


def test_it_has_the_papers_tokenizer_and_layers_on_both_sides(tiny):
    assert len(tiny.tokenizer) == 30522 and tiny.model.config.num_passes == 1
    for side in (tiny.model.autoencoder.encoder, tiny.model.autoencoder.decoder):
        assert [type(layer) for layer in side.layers] == [BertLayer]


def test_it_gives_sentences_back_in_lower_case_which_it_could_not_untrained(tiny):
    assert tiny.decode(tiny.encode([text.upper() for text in UNSEEN])) == UNSEEN
    torch.manual_seed(0)
    untrained = SentComp(SentCompForReconstruction(tiny.model.config), tiny.tokenizer)
    assert not set(untrained.decode(untrained.encode(UNSEEN))) & set(UNSEEN)


def test_released_vectors_still_decode(tiny):
    written = json.loads((ROOT / "tests/released/small-sentences.json").read_text("utf-8"))
    expected = [text.lower().replace("-", " - ") for text in (written[0], written[3])]
    assert tiny.decode(np.load(ROOT / "tests/released/tiny-vectors.npy")) == expected


def test_its_vectors_survive_storage_as_int8(tiny):
    assert tiny.decode(restore(*store(tiny.encode(UNSEEN), "int8"))) == UNSEEN


def test_saving_keeps_its_weights_and_its_size(tiny, tmp_path):
    tiny.save_pretrained(tmp_path)
    assert SentComp.from_pretrained(tmp_path).tokens.fingerprint == tiny.tokens.fingerprint
    saved, bundled = (folder / "model.safetensors" for folder in (tmp_path, FOLDER))
    assert saved.stat().st_size == bundled.stat().st_size
