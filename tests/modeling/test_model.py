import math

import pytest
import torch
import torch.nn.functional as F
from peft import LoraConfig, get_peft_model
from transformers import AutoModel
from transformers.models.bert.modeling_bert import BertLayer

from sentcomp import SentCompConfig, SentCompForReconstruction
from sentcomp.modeling_layers import LayerStack, unit_rms
from sentcomp.modeling_readout import (
    Readout,
    best_nearby_tokens,
    best_tokens,
    sampled_cross_entropy,
)
from support.models import BASE, BINDING, VARIANTS, build, labelled, sentences


@pytest.fixture(params=VARIANTS)
def model(request):
    """With every weight disturbed, so that no branch that starts at zero hides a fault."""
    model = build(**VARIANTS[request.param])
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.02 * torch.randn_like(weight)
    return model


def test_default_config_is_the_papers_model():
    with torch.device("meta"):
        model = SentCompForReconstruction(SentCompConfig())
    layers = [module for module in model.modules() if isinstance(module, BertLayer)]
    assert len(layers) == 6 and not any(layer.add_cross_attention for layer in layers)
    layer_size, table_size, length_head = 7_087_872, 30522 * 768, 769 * 512
    assert model.num_parameters() == 6 * layer_size + 2 * table_size + length_head
    assert (model.config.multiplier, model.config.hidden_dropout_prob) == (1, 0.1)


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("multiplier", [1, 2, 4, None])
def test_wiring_matches_the_paper_written_out_with_plain_layers(multiplier, attention):
    model = build(multiplier=multiplier, attn_implementation=attention)
    parts, batch = model.autoencoder, sentences(5, 11)
    positions = torch.tensor(
        [
            [(math.cos if i % 2 else math.sin)(t / 10_000 ** (i // 2 * 2 / 96)) for i in range(96)]
            for t in range(7)
        ]
    )
    hidden = parts.token_table(batch["input_ids"][:1, :7]) + positions
    for layer in parts.encoder.layers:
        hidden = layer(hidden)
    vector, hidden = hidden[0, 0], torch.ones(1, 7, 96)
    hidden[0, :multiplier] = vector
    hidden = hidden + positions
    for layer in parts.decoder.layers:
        hidden = layer(hidden)

    output = model(**batch)
    torch.testing.assert_close(output.pooler_output[0], vector, atol=1e-5, rtol=0)
    torch.testing.assert_close(output.logits[0, :7], parts.head(hidden)[0], atol=1e-5, rtol=0)


def test_leading_token_shortcut_matches_plain_layers_and_their_gradients():
    torch.manual_seed(0)
    stack = LayerStack(SentCompConfig(**BASE), 96, 2).double()
    hidden, mask = torch.randn(3, 9, 96).double(), sentences(7, 2, 4)["attention_mask"].bool()
    direction, weights = torch.randn(3, 96).double(), list(stack.parameters())
    results = []
    for output in (stack.leading_token(hidden, mask), stack(hidden, mask)[:, 0]):
        loss = (output * direction).sum()
        results.append([output, *torch.autograd.grad(loss, weights, materialize_grads=True)])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("matrix", ["key", "value"])
@pytest.mark.parametrize("change", ["lora", "hook"])
def test_the_shortcut_gives_way_to_adapters_and_hooks(change, matrix):
    torch.manual_seed(0)
    stack = LayerStack(SentCompConfig(**BASE), 96, 1)
    hidden, mask = 9 * torch.randn(3, 9, 96), sentences(7, 2, 4)["attention_mask"].bool()
    before = stack.leading_token(hidden, mask)
    if change == "lora":
        get_peft_model(stack, LoraConfig(target_modules=[matrix], init_lora_weights=False))
    else:
        getattr(stack.layers[0].attention.self, matrix).register_forward_hook(lambda *x: -x[2])
    after = stack.leading_token(hidden, mask)
    torch.testing.assert_close(after, stack(hidden, mask)[:, 0])
    assert not torch.allclose(after, before, atol=1e-3)


@pytest.mark.parametrize("vocabulary", [5, 128, 30522])
def test_blockwise_argmax_matches_plain_argmax(vocabulary):
    torch.manual_seed(0)
    queries, table = torch.randn(100, 9), torch.randn(vocabulary, 9)
    scores, expected = (queries @ table.T).topk(2)
    token_ids, margins = best_tokens(queries, table)
    assert torch.equal(token_ids, expected[:, 0])
    terms = (queries * table[token_ids]).abs().sum(1)
    torch.testing.assert_close(margins, (scores[:, 0] - scores[:, 1]) / terms)


@pytest.mark.parametrize("code_size", [4, 12])
@pytest.mark.parametrize(("noise", "believed"), [(0, 1e-3), (0.01, 0.01), (0.3, 1e-3), (0.3, 0.3)])
def test_banded_search_matches_the_full_search(code_size, noise, believed):
    torch.manual_seed(0)
    codes = unit_rms(torch.randn(5000, code_size))
    seen = codes[torch.randint(5000, (700,))] + noise * torch.randn(700, code_size)
    queries = torch.cat([seen / believed**2, torch.randn(700, 3)], 1).double()
    table = torch.cat([codes, 3 * torch.randn(5000, 3)], 1).double()
    expected, true_margins = best_tokens(queries, table)
    token_ids, margins = best_nearby_tokens(queries, table, code_size)
    assert torch.equal(token_ids, expected)
    assert (margins > 0).all() and (margins <= true_margins + 1e-9).all()


@pytest.mark.parametrize("code_size", [2, 4, 12])
def test_a_prior_still_decides_between_clean_codes_that_nearly_coincide(code_size):
    torch.manual_seed(0)
    codes = torch.randn(300, code_size).double()
    spreads = torch.logspace(-4, -1, 300)[:, None]
    codes = unit_rms(torch.cat([codes, codes + spreads * torch.randn(300, code_size)]))
    queries = torch.cat([1e6 * codes.repeat(2, 1), torch.randn(1200, 3)], 1)
    table = torch.cat([codes, torch.randn(600, 3)], 1)
    expected, true_margins = best_tokens(queries, table)
    assert not torch.equal(expected, torch.arange(600).repeat(2))
    token_ids, margins = best_nearby_tokens(queries, table, code_size)
    assert torch.equal(token_ids, expected) and (margins <= true_margins + 1e-9).all()


def test_sampled_softmax_estimates_the_full_loss():
    torch.manual_seed(0)
    readout = Readout(None, torch.randn(20, 4) / 2, torch.randn(2000, 4))
    targets = torch.randint(2000, (20,))
    full = F.cross_entropy(readout.queries @ readout.table.T, targets, reduction="sum")
    torch.testing.assert_close(sampled_cross_entropy(readout, targets, 2000), full)
    draws = torch.stack([sampled_cross_entropy(readout, targets, 200) for _ in range(30)])
    assert draws.std() > 0 and draws.mean().item() == pytest.approx(full.item(), rel=0.01)


def test_logits_are_none_only_when_training_on_samples():
    model, batch = build(num_sampled_tokens=8), labelled(sentences(3, 6))
    assert model(**batch).logits.shape == (2, 8, 60)
    assert model.train()(**batch).logits is None


def test_padding_and_neighbours_change_nothing(model):
    together = sentences(3, 30)
    alone = {name: tensor[:1, :5] for name, tensor in together.items()}
    torch.testing.assert_close(model.encode(**together)[:1], model.encode(**alone))
    logits = model(**together).logits[:1, :5], model(**alone).logits
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-3)


def test_decode_told_the_length_is_the_argmax_of_forward(model):
    batch = sentences(0, 4, 30)
    ids = model.decode(model.encode(**batch), lengths=batch["attention_mask"].sum(1))
    expected = torch.where(
        batch["input_ids"] > 2, model(**batch).logits.argmax(-1), batch["input_ids"]
    )
    assert torch.equal(ids, expected)


def test_accumulated_batches_give_the_gradient_of_one(model):
    batch = labelled(sentences(1, 9, 4, 20, 2, 7, 13, 5))
    count, weights = (batch["labels"] != -100).sum(), list(model.double().train().parameters())
    whole = model(**batch).loss
    pairs = ({name: tensor[n : n + 2] for name, tensor in batch.items()} for n in range(0, 8, 2))
    summed = sum(model(**pair, num_items_in_batch=count).loss for pair in pairs)
    torch.testing.assert_close(summed, whole)
    gradients = (torch.autograd.grad(x, weights, materialize_grads=True) for x in (summed, whole))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("variant", ["paper", "learned", "binding", "deep binding"])
def test_overfits_one_batch_and_reads_the_length_from_the_vector(variant):
    model, batch = build(**VARIANTS[variant]).train(), labelled(sentences(3, 14, 6, 9))

    def is_exact():
        vectors = model.encode(batch["input_ids"], batch["attention_mask"])
        return torch.equal(model.decode(vectors), batch["input_ids"])

    assert not is_exact()
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for step in range(400):
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 20 == 0 and is_exact():
            break
    assert is_exact()


def test_shared_layers_are_one_layer_applied_at_each_depth():
    shared, separate = build(share_layers=True), build()
    assert len(shared.autoencoder.encoder.layers) == len(shared.autoencoder.decoder.layers) == 1
    weights = shared.state_dict()
    separate.load_state_dict(
        {name: weights[name.replace("layers.1", "layers.0")] for name in separate.state_dict()}
    )
    torch.testing.assert_close(shared(**sentences(3, 6)).logits, separate(**sentences(3, 6)).logits)


def test_the_length_head_does_not_train_the_papers_model():
    model, batch = build(), sentences(3, 6)
    model(**batch, labels=torch.full_like(batch["input_ids"], -100)).loss.backward()
    moved = {
        name
        for name, weight in model.named_parameters()
        if weight.grad is not None and weight.grad.any()
    }
    assert moved == {"autoencoder.length_head.weight", "autoencoder.length_head.bias"}


@pytest.mark.parametrize("decoder_width", [None, 32])
def test_orthogonal_keys_need_no_training_and_random_keys_do(decoder_width):
    batch = sentences(2, 9, 14)
    for keys in ("orthogonal", "random"):
        model = build(**BINDING, key_init=keys, decoder_hidden_size=decoder_width)
        exact = torch.equal(model.decode(model.encode(**batch)), batch["input_ids"])
        assert exact == (keys == "orthogonal")


def test_saving_and_loading_keep_the_outputs(model, tmp_path):
    model.save_pretrained(tmp_path)
    loaded, batch = AutoModel.from_pretrained(tmp_path), sentences(3, 30)
    assert type(loaded) is SentCompForReconstruction
    assert loaded.config.multiplier == model.config.multiplier
    torch.testing.assert_close(loaded(**batch).logits, model(**batch).logits)
    assert torch.equal(loaded.decode(loaded.encode(**batch)), model.decode(model.encode(**batch)))


def test_runs_in_bfloat16(model):
    batch = labelled(sentences(3, 12))
    with torch.autocast("cpu", torch.bfloat16):
        assert model(**batch).loss.isfinite()
    vectors = model.bfloat16().encode(batch["input_ids"], batch["attention_mask"])
    assert model.decode(vectors, [5, 14]).shape == (2, 14)


def test_bad_input_is_named():
    model = build()
    model.encode(**sentences(30))
    with pytest.raises(ValueError, match=r"33 tokens.*limit of 32"):
        model.encode(**sentences(31))
    with pytest.raises(ValueError, match="padding on the right"):
        model.encode(**{name: tensor.flip(1) for name, tensor in sentences(2, 5).items()})
    with pytest.raises(ValueError, match=r"\(n, 96\)"):
        model.decode(torch.zeros(2, 95))
    with pytest.raises(ValueError, match="NaN"):
        model.decode(torch.full((1, 96), math.nan))
    with pytest.raises(ValueError, match="from 1 to 32"):
        model.decode(torch.zeros(1, 96), lengths=[33])
    assert model.decode(torch.zeros(0, 96)).shape == (0, 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"hidden_size": 100}, "hidden_size 100 is not a multiple of num_attention_heads 16"),
        ({"multiplier": 0}, "multiplier is 0"),
        ({"position_encoding": "rotary"}, "choose one of"),
        ({"position_encoding": "binding"}, "needs an embedding_size"),
        ({"key_init": "orthogonal"}, "needs position_encoding 'binding'"),
        ({"meaning_size": 48}, "go together"),
        ({"format_version": 2}, "upgrade sentcomp"),
    ],
)
def test_impossible_configs_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        SentCompConfig(**fields)
