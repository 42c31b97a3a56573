"""Each bundled model in other libraries: pipelines, sentence-transformers, torch.export, ONNX."""

import sys
from importlib.resources import files

import numpy as np
import onnxruntime
import pytest
import torch
from sentence_transformers import SentenceTransformer
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModel, pipeline

from sentcomp import SentComp
from sentcomp.codec.devices import best_device
from sentcomp.data_prep.tokenization import ordinary_token_ids
from sentcomp.hub.onnx_file import write_onnx_encoder
from sentcomp.modeling_pooled import PooledAutoencoder
from support.models import CORE_ROUNDING, build, sentences

TEXTS = [
    "Two kestrels circled the quarry until the light failed.",
    "Yes.",
    "Invoice 4471 was paid twice, on 3 May and again on 9 May. " * 5,
]
pytestmark = pytest.mark.filterwarnings("ignore:this model has no meaning part")


@pytest.fixture(scope="module", params=["sentcomp-tiny", "sentcomp-small", "sentcomp-base"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def bundled(name):
    return SentComp.from_pretrained(name, device="cpu")


@pytest.fixture
def folder(name):
    return str(files("sentcomp") / "pretrained" / name)


def rounding(codec):
    return CORE_ROUNDING if codec.writes_records else 1e-4


def tokens(codec, texts):
    batch = codec.tokenizer(texts, padding=True, return_tensors="pt")
    return {key: batch[key] for key in ("input_ids", "attention_mask")}


def test_a_pipeline_gives_the_vectors_and_the_model_still_gives_logits(bundled, folder):
    expected = bundled.encode(TEXTS)[:, None, None]
    model = AutoModel.from_pretrained(folder)
    by_name = pipeline("feature-extraction", model=folder)
    by_object = pipeline("feature-extraction", model=model, tokenizer=bundled.tokenizer)
    np.testing.assert_allclose(by_name(TEXTS), expected, atol=rounding(bundled))
    np.testing.assert_allclose(by_object(TEXTS, batch_size=2), expected, atol=rounding(bundled))
    assert model(**tokens(bundled, TEXTS))[0].shape[-1] == model.config.vocab_size


def test_a_pipeline_takes_a_long_text_that_has_no_logits(base):
    text = " ".join(TEXTS * 3)
    extract = pipeline("feature-extraction", model=base.model, tokenizer=base.tokenizer)
    np.testing.assert_allclose(extract(text)[0][0], base.encode(text), atol=CORE_ROUNDING)
    with torch.no_grad(), pytest.raises(ValueError, match="limit"):
        base.model(**tokens(base, [text]))[0]


@pytest.mark.parametrize("saver", ["codec", "model", "bundle"])
def test_sentence_transformers_gives_what_embed_gives(bundled, folder, saver, tmp_path):
    if saver == "codec":
        bundled.save_pretrained(tmp_path)
    elif saver == "model":
        bundled.model.save_pretrained(tmp_path)
        bundled.tokenizer.save_pretrained(tmp_path)
    embedder = SentenceTransformer(folder if saver == "bundle" else str(tmp_path), device="cpu")
    expected = bundled.embed(TEXTS)
    np.testing.assert_allclose(embedder.encode(TEXTS), expected, atol=rounding(bundled) / 10)
    assert embedder.get_embedding_dimension() == expected.shape[1]


def test_the_encoder_passes_torch_export(bundled):
    limit = bundled.model.config.max_position_embeddings
    free = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=limit)}
    example = tuple(tokens(bundled, TEXTS[:2]).values())
    program = torch.export.export(bundled.model.get_encoder(), example, dynamic_shapes=(free, free))
    vectors = program.module()(*tokens(bundled, TEXTS).values())
    np.testing.assert_allclose(vectors.detach(), bundled.encode(TEXTS), atol=rounding(bundled))


def test_onnx_runtime_gives_the_same_vectors_from_what_is_published(
    sentcomp, name, bundled, tmp_path
):
    assert sentcomp("push", name, "--to-folder", tmp_path).code == 0
    path = tmp_path / "onnx/encoder_model.onnx"
    session = onnxruntime.InferenceSession(path)
    longest = "a " * (bundled.model.config.max_position_embeddings - 3) + "b"
    for texts in (TEXTS, [""], [longest, *TEXTS, ""]):
        inputs = {key: value.numpy() for key, value in tokens(bundled, texts).items()}
        (vectors,) = session.run(["vectors"], inputs)
        np.testing.assert_allclose(vectors, bundled.encode(texts), atol=rounding(bundled))
    assert sys.prefix.encode() not in path.read_bytes()


def test_the_papers_encoder_exports_too(tmp_path):
    model, batch = build(), sentences(3, 30, 0)
    write_onnx_encoder(model, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "onnx/encoder_model.onnx")
    (vectors,) = session.run(None, {key: value.numpy() for key, value in batch.items()})
    np.testing.assert_allclose(vectors, model.encode(**batch).detach(), atol=1e-4)


@pytest.mark.usefixtures("fresh_onnx_exports")
def test_a_failed_export_does_not_stop_publishing(sentcomp, tiny_run, tmp_path, monkeypatch):
    monkeypatch.setattr(PooledAutoencoder, "encode", lambda _, ids, mask: ids if ids.any() else 0)
    outcome = sentcomp("push", tiny_run, "--to-folder", tmp_path)
    assert outcome.code == 0 and "encoder_model.onnx is left out" in outcome.err
    assert (tmp_path / "model.safetensors").exists() and not (tmp_path / "onnx").exists()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_near_vectors_and_a_finite_loss(bundled, folder, dtype):
    model, batch = AutoModel.from_pretrained(folder, dtype=dtype), tokens(bundled, TEXTS[:2])
    output = model(**batch, labels=batch["input_ids"])
    expected = torch.from_numpy(bundled.encode(TEXTS[:2]))
    assert torch.cosine_similarity(output.pooler_output.float(), expected).min() > 0.995
    assert output.loss.isfinite()
    if not model.config.writes_records:
        assert torch.equal(model.decode(output.pooler_output), batch["input_ids"])


class SimulatedTf32(TorchDispatchMode):
    """Keeps 10 bits of each float32 factor in a matrix product, as a GPU does under TF32."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function.overloadpacket.__name__ in ("mm", "bmm", "matmul"):
            arguments = [
                (x.view(torch.int32) & -(2**13)).view(x.dtype) if x.dtype == torch.float32 else x
                for x in arguments
            ]
        return function(*arguments, **options or {})


def test_tf32_does_not_break_exact_text(codec):
    """The longest sentences have the fewest numbers for each token, and so the closest codes."""
    torch.manual_seed(0)
    model, ordinary = codec.model, torch.from_numpy(ordinary_token_ids(codec.tokenizer))
    input_ids = ordinary[torch.randint(len(ordinary), (4, 126))]
    input_ids[:, 0], input_ids[:, -1] = model.config.bos_token_id, model.config.eos_token_id
    # A little noise, so that the whole vocabulary is scored, as it always is on a GPU.
    vectors = model.encode(input_ids) + 1e-3 * torch.randn(4, 768)
    expected = model.decode(vectors)
    with SimulatedTf32():
        assert not torch.equal(model.decode(vectors), expected)  # so the simulation does harm
        torch.set_float32_matmul_precision("high")
        try:
            assert torch.equal(model.decode(vectors), expected)
        finally:
            torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(("has_cuda", "chosen"), [(False, "mps"), (True, "cuda")])
def test_apples_gpu_is_chosen_when_there_is_no_other(has_cuda, chosen, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert best_device() == chosen
