import copy
import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sentcomp import SentComp
from sentcomp.codec import exact, tokens
from sentcomp.evaluation.sample_text import LONG_SENTENCE, QUERIES, SENTENCES
from support.paths import RELEASED, ROOT
from support.text import make_sentences

CASES = [json.loads(line) for line in (ROOT / "tests/support/roundtrip.jsonl").open()]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_cases_that_other_tools_fail(case, codec):
    assert codec.decompress(codec.compress(case["text"])) == case["text"]
    assert codec.decode(codec.encode(case["text"])) == case["text"]


fragments = st.sampled_from([*SENTENCES, ". ", "\n", "\r\n", " " * 200, "[SEP]", "龘" * 90, "Dr. "])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(max_size=300) | fragments, max_size=8).map("".join))
@example("x" * 5000)
@example("\x00\ufeff\ufffd\U0010ffff")
def test_compress_gives_any_text_back(codec, text):
    vectors = codec.compress(text)
    assert vectors.dtype == np.float32 and vectors.shape[1:] == (768,)
    assert codec.decompress(vectors) == text


def test_compress_survives_other_rounding_and_other_batches(codec):
    rng = np.random.default_rng(0)
    text = " ".join([*SENTENCES, "".join(map(chr, rng.integers(0x20, 0x3000, 1500)))])
    vectors = codec.compress(text)
    assert "".join(codec.decode(vector) for vector in vectors) == text
    in_double = SentComp(copy.deepcopy(codec.model).double(), codec.tokenizer)
    assert in_double.decompress(vectors * (1 + 1e-6 * rng.standard_normal(vectors.shape))) == text


def test_compress_cuts_at_sentences(codec):
    pieces = ["It rained.  ", LONG_SENTENCE + "\n\n", "We left."]
    assert codec.decode(codec.compress("".join(pieces))) == pieces


def test_compress_cuts_again_where_the_margin_is_thin(codec):
    """At the token limit a code has only four numbers, and a few lie very near another."""
    words = sorted(x[1:] for x in codec.tokenizer.get_vocab() if re.fullmatch("Ġ[a-z]{3,6}", x))
    texts = [" ".join(words[start : start + 110]) for start in range(0, 1100, 110)]
    margins = codec.tokens.decode(codec.encode(texts)).margins
    thinnest = texts[margins.argmin()]
    assert margins.min() < exact._SAFE_MARGIN
    pieces = codec.decode(codec.compress(thinnest))
    assert len(pieces) > 1 and "".join(pieces) == thinnest


def test_a_lossy_model_refuses_to_compress(tiny_run):
    with pytest.raises(ValueError, match=r"cannot give .* back exactly"):
        SentComp.from_pretrained(tiny_run).compress("Zoë")


def test_order_is_kept_and_a_vector_does_not_depend_on_its_batch(codec, monkeypatch):
    monkeypatch.setattr(tokens, "_SENTENCES_PER_CHUNK", 256)
    texts = ["It rained.", LONG_SENTENCE, "", *make_sentences(600)]
    vectors = codec.encode(iter(texts))
    assert vectors.dtype == np.float32 and codec.decode(vectors) == texts
    for index in (0, 1, 2, 600):
        np.testing.assert_allclose(codec.encode(texts[index]), vectors[index], atol=1e-5)


def test_one_item_many_or_none(codec):
    assert codec.encode("Hi.").shape == (768,) and codec.embed("Hi.").shape == (256,)
    assert codec.encode([]).shape == (0, 768) and codec.embed([]).shape == (0, 256)
    assert codec.decode([]) == codec.decode(codec.encode([])) == []
    vectors = codec.encode(pd.Series(["Hi.", "Go."], index=[5, 3]))
    for form in (vectors.tolist(), torch.tensor(vectors), pd.Series(list(vectors))):
        assert codec.decode(form) == ["Hi.", "Go."]


def test_embed_finds_sentences_that_share_no_content_word_with_the_query(codec):
    embeddings = codec.embed(SENTENCES)
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), 1, atol=1e-5)
    best = [SENTENCES[index] for index in (codec.embed(QUERIES) @ embeddings.T).argmax(1)]
    assert [sentence.split()[1] for sentence in best] == ["dog", "the", "program"]


def test_released_vectors_still_decode(codec):
    assert codec.decode(np.load(RELEASED / "small-vectors.npy")) == json.loads(
        (RELEASED / "small-sentences.json").read_text("utf-8")
    )


def test_bad_input_is_named(codec):
    longest = " ".join(["the"] * 124)
    assert codec.decode(codec.encode(longest)) == longest
    with pytest.raises(ValueError, match=r"sentence 1 .* 127 tokens.* limit of 126"):
        codec.encode(["Fine.", longest + " the"])
    for value in (None, 7, b"bytes", ["Fine.", None], [["nested"]], {"no", "order"}):
        with pytest.raises(TypeError):
            codec.encode(value)
    with pytest.raises(TypeError):
        codec.compress(["a list"])
    with pytest.raises(ValueError, match="surrogate"):
        codec.compress("half \ud83d")
    for value in (np.zeros((2, 256)), np.zeros((1, 2, 768)), [[0.0] * 768, [0.0]]):
        with pytest.raises(ValueError, match="768"):
            codec.decode(value)
    for value in (np.nan, np.inf, 1e300):
        with pytest.raises(ValueError, match="vector 1 holds NaN or infinite"):
            codec.decode(np.array([[0.0] * 768, [value] * 768]))
    with pytest.raises(TypeError):
        codec.decode("text")
    with pytest.warns(UserWarning, match="junk"):
        assert isinstance(codec.decode(np.zeros(768)), str)


def test_loading_names_what_is_wrong(codec, tmp_path):
    with pytest.raises(FileNotFoundError, match="no such model"):
        SentComp.from_pretrained(tmp_path / "absent")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ValueError, match="not a sentcomp model"):
        SentComp.from_pretrained(tmp_path)
    codec.save_pretrained(tmp_path)
    assert SentComp.from_pretrained(tmp_path).tokens.fingerprint == codec.tokens.fingerprint
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(OSError, match="cannot load"):
        SentComp.from_pretrained(tmp_path)
