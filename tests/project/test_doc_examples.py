"""The examples in docs/usage.md and docs/hub.md. Those of the Hub get text with [SEP] in it."""

import re

import numpy as np
import pytest
from transformers import AutoTokenizer

from support.paths import ROOT

TEXT = "Put [SEP] after [CLS], and </s> after <s>; not [PAD], [MASK] or <pad>."


def run_example(word, folder):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/hub.md").read_text("utf-8"), re.S)
    (code,) = (block for block in blocks if word in block)
    code = code.replace("sentcomp-base-published", folder.as_posix()).replace("It rained.", TEXT)
    exec(code, names := {})
    return names


@pytest.fixture
def text_ids(codec, published):
    """The test would be idle if the text named none of this tokenizer's special tokens."""
    assert codec.tokenizer.sep_token in TEXT
    return codec.tokens.tokenize([TEXT])[0]


def test_the_onnx_example_gives_the_vector_of_encode(codec, published, text_ids):
    names = run_example("onnxruntime", published)
    assert names["ids"] == text_ids
    np.testing.assert_allclose(names["vectors"], codec.encode([TEXT]), atol=1e-3)


def test_the_other_examples_keep_special_tokens_as_text_too(codec, published, text_ids):
    assert AutoTokenizer.from_pretrained(published)(TEXT)["input_ids"] == text_ids
    embeddings = run_example("SentenceTransformer", published)["embeddings"]
    np.testing.assert_allclose(embeddings, codec.embed([TEXT]), atol=1e-3)


def test_the_usage_pages_examples_run(tiny_run):
    page = (ROOT / "docs/usage.md").read_text("utf-8").replace("runs/fast", tiny_run.as_posix())
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), names := {})
    assert names["ids"].shape == (1, 5) and names["model"].name_or_path.endswith("sentcomp-tiny")
