"""The bundled cross-encoder."""

import numpy as np
import pytest

from sentcomp.records.engine import kernel_names
from sentcomp.records.reranker import FOLDER, Reranker, reranker
from sentcomp.runtime.weights import WEIGHTS, check_weights, split_file, stated_checksum

QUERY = "how do I give notice"
PASSAGES = [
    "Either party may end the tenancy by giving two months' notice in writing.",
    "Knead the dough for ten minutes.",
]


def test_it_gives_the_logits_of_the_model_that_it_was_made_from():
    in_float32 = [-0.667, -11.162]  # by transformers
    assert reranker().logits(QUERY, PASSAGES) == pytest.approx(in_float32, abs=0.15)


def test_every_kernel_gives_the_same_bits_with_any_batch():
    together = reranker().logits(QUERY, PASSAGES)
    for own in map(Reranker, kernel_names()):
        assert np.array_equal([own.logits(QUERY, [x])[0] for x in PASSAGES], together)


def test_any_length_will_do():
    assert np.isfinite(reranker().logits("why " * 500, ["", "because " * 500])).all()
    assert reranker().logits(QUERY, []).shape == (0,)


def test_the_file_is_small_and_sound_and_has_its_licence():
    header, data = split_file((FOLDER / WEIGHTS).read_bytes())
    assert stated_checksum(header) and (FOLDER / WEIGHTS).stat().st_size <= 23_000_000
    check_weights(header, data)
    assert "Apache" in (FOLDER / "LICENSE").read_text() and (FOLDER / "NOTICE").exists()
