"""What users of transformers and of vector databases do to a model, for each design."""

import copy
import json
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import torch
from accelerate.utils import convert_to_fp32
from transformers import AutoConfig, AutoModel, AutoTokenizer, Trainer, TrainingArguments

from support.commands import flags
from support.text import make_sentences

SENTENCES = ["The ferry left.", "A quiet doctor crossed the river before the storm."]
UNSEEN = [
    "Two kestrels circled the quarry until the light failed.",
    "Invoice 4471 was paid twice, on 3 May and again on 9 May.",
    "Could you water the tomatoes while we're in Lisbon?",
]


@pytest.fixture(params=["pooled", "packed", "causal"])
def folder(request):
    if request.param == "packed":
        return str(files("sentcomp") / "pretrained/sentcomp-small")
    return str(request.getfixturevalue("tiny_run" if request.param == "pooled" else "causal_run"))


@pytest.fixture
def model(folder):
    return AutoModel.from_pretrained(folder)


@pytest.fixture
def batch(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return tokenizer(SENTENCES, padding=True, return_tensors="pt", return_token_type_ids=False)


def test_the_first_output_is_the_logits_in_a_tuple_too(model, batch):
    output, as_tuple = model(**batch), model(**batch, return_dict=False)
    assert output[0].shape == (*batch["input_ids"].shape, model.config.vocab_size)
    assert isinstance(as_tuple, tuple) and torch.equal(as_tuple[0], output.logits)
    assert output.hidden_states is None and output.attentions is None


def test_logits_stay_first_under_mixed_precision_and_in_predictions(model, batch, tmp_path):
    logits = model(**batch).logits.detach()
    assert torch.equal(convert_to_fp32(model(**batch))[0], logits)
    rows = [{key: value[row] for key, value in batch.items()} for row in range(len(SENTENCES))]
    trainer = Trainer(model, TrainingArguments(tmp_path, use_cpu=True, report_to="none"))
    predicted, _ = trainer.predict(rows).predictions
    torch.testing.assert_close(torch.from_numpy(predicted), logits)


def test_a_saved_config_has_only_its_own_designs_fields(model, tmp_path):
    own = {"pooled": "length_from", "packed": "meaning_size", "causal": "token_block_size"}
    config = model.config
    config.save_pretrained(tmp_path)
    for folder in (tmp_path, Path(model.name_or_path)):
        saved = json.loads((folder / "config.json").read_text())
        assert saved.keys() & own.values() == {own[config.design_name]}
        assert ("position_encoding" in saved) != config.writes_records
    config.meaning_scale, config.token_block_size = 0.25, 64  # what was set is never lost
    config.save_pretrained(tmp_path)
    loaded = AutoConfig.from_pretrained(tmp_path)
    assert loaded.to_dict() == config.to_dict() | {"_name_or_path": str(tmp_path)}


def test_hidden_states_and_attentions_are_those_of_the_layers(folder, batch):
    model = AutoModel.from_pretrained(folder, attn_implementation="eager")
    plain, seen = model(**batch), []
    for module in model.modules():
        if type(module).__name__ == "BertSelfAttention":
            module.register_forward_hook(lambda _, inputs, output: seen.append(output[1]))
    output = model(**batch, output_hidden_states=True, output_attentions=True)

    depth = model.config.num_hidden_layers
    assert len(output.hidden_states) == depth + 1 and len(output.attentions) == depth
    assert all(state.shape[:2] == batch["input_ids"].shape for state in output.hidden_states)
    torch.testing.assert_close(list(output.attentions), seen[:depth])
    torch.testing.assert_close(output.pooler_output, plain.pooler_output, atol=1e-4, rtol=1e-4)


def test_inputs_embeds_stand_in_for_ids_and_get_a_gradient(model, batch):
    rows = model.get_input_embeddings()(batch["input_ids"]).detach().requires_grad_()
    output = model(inputs_embeds=rows, attention_mask=batch["attention_mask"])
    torch.testing.assert_close(output.pooler_output, model(**batch).pooler_output)
    output.pooler_output.sum().backward()
    assert rows.grad.abs().sum() > 0
    with pytest.raises(ValueError, match="either input_ids or inputs_embeds"):
        model(**batch, inputs_embeds=rows)


def test_gradient_checkpointing_gives_the_same_gradients(model, batch):
    def gradients():
        torch.manual_seed(0)
        model.train().zero_grad()
        model(**batch, labels=batch["input_ids"]).loss.backward()
        return {name: x.grad.clone() for name, x in model.named_parameters() if x.grad is not None}

    expected = gradients()
    model.activation_checkpointing_enable()
    assert model.is_activation_checkpointing
    torch.testing.assert_close(gradients(), expected)


def test_training_takes_the_checkpointing_flag(sentcomp, tiny_flags, tmp_path):
    options = flags(output_dir=tmp_path / "run", activation_checkpointing=True, max_steps=3)
    assert sentcomp("train", *tiny_flags, *options).code == 0


def test_an_added_token_is_saved_and_leaves_other_sentences_alone(model, batch, tmp_path):
    size = model.config.vocab_size
    if model.config.design == "causal":
        with pytest.raises(ValueError, match="records depend on it"):
            model.resize_token_embeddings(size + 1)
        return
    before = model(**batch).pooler_output
    assert model.resize_token_embeddings(size + 1).num_embeddings == size + 1
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded(**batch).pooler_output, before)
    batch["input_ids"][0, 1] = size
    assert loaded(**batch, labels=batch["input_ids"]).loss.isfinite()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_small_is_exact_in_half_precision_and_its_loss_is_finite(codec, dtype):
    model = copy.deepcopy(codec.model).to(dtype)
    batch = codec.tokenizer(UNSEEN, padding=True, return_tensors="pt")
    ids = model.decode(model.encode(batch["input_ids"], batch["attention_mask"]))
    assert torch.equal(ids, batch["input_ids"])
    assert model(**batch, labels=batch["input_ids"]).loss < 0.1


def test_the_tokenizer_knows_the_models_limit(folder):
    limit = AutoTokenizer.from_pretrained(folder).model_max_length
    model = AutoModel.from_pretrained(folder)
    model(torch.full((1, limit), 5))
    with pytest.raises(ValueError, match="limit"):
        model(torch.full((1, limit + 1), 5))


def test_smalls_vectors_survive_what_a_vector_database_does(codec):
    sentences = UNSEEN + make_sentences(50)
    vectors = codec.encode(sentences)
    steps = np.abs(vectors).max(1, keepdims=True) / 7
    with warnings.catch_warnings(action="error"):
        assert codec.decode(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)) == sentences
        assert codec.decode(np.round(vectors / steps) * steps) == sentences


def test_small_warns_about_an_average_and_points_to_base(codec):
    vectors = codec.encode(UNSEEN)
    with pytest.warns(UserWarning, match=r"1 vector.*sentcomp-base"):
        codec.decode([vectors[0], vectors.mean(0)])
