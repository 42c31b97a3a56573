"""XLNet's relative positions, and decoding in any order."""

import json

import pytest
import torch

from sentcomp import SentCompConfig
from sentcomp.modeling_design import Revealed, least_sure, reveal_at_random
from sentcomp.modeling_layers import LayerStack
from support.commands import flags
from support.models import VARIANTS, build, labelled, sentences

DESIGNS = ["paper", "binding", "packing"]


def test_relative_positions_add_a_term_for_each_clipped_distance():
    config = build().config
    stack = LayerStack(config, 16, 1, reach=2).eval()
    positions, layer = stack.relative_positions[0], stack.layers[0]
    for weight in positions.parameters():
        weight.data.normal_()
    hidden = torch.randn(1, 7, 16)
    queries = layer.attention.self.query(hidden)[0].view(7, 4, 4)
    expected = torch.zeros(1, 4, 7, 7)
    for head, place, other in torch.cartesian_prod(*map(torch.arange, (4, 7, 7))).tolist():
        column = max(-2, min(2, other - place)) + 2
        by_query = queries[place, head] @ positions.distance_table[head, :, column] / 2
        expected[0, head, place, other] = by_query + positions.bias_table[head, 0, column]
    mask = torch.ones(1, 7, dtype=torch.bool)
    torch.testing.assert_close(stack(hidden, mask), layer(hidden, expected))


def test_training_reveals_from_none_to_nearly_all_of_the_allowed_tokens():
    torch.manual_seed(0)
    allowed = (torch.arange(60) < 50).expand(2000, -1)
    revealed = reveal_at_random(torch.full((2000, 60), 7), allowed)
    shares = revealed.where.sum(1) / 50
    assert not revealed.where[:, 50:].any() and not revealed.token_ids[~revealed.where].any()
    assert 0.2 < (shares == 0).float().mean() < 0.33 and 0.04 < (shares > 0.9).float().mean() < 0.1


def test_the_least_sure_are_chosen_among_the_candidates():
    leads = torch.tensor([[0.5, 0.1, 0.3, 0.0], [0.2, 0.9, 0.4, 0.6]])
    candidates = torch.tensor([[1, 1, 1, 0], [0, 1, 0, 0]]).bool()
    chosen = least_sure(leads, candidates, torch.tensor([2, 3]))
    assert chosen.int().tolist() == [[0, 1, 1, 0], [0, 1, 0, 0]]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_decoder_uses_revealed_tokens_and_no_others(design):
    model, batch = build(**VARIANTS[design], any_order=True), sentences(8)
    for weight in model.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    vectors, mask = model.encode(**batch), batch["attention_mask"].bool()

    def last_query(changed_place):
        token_ids = batch["input_ids"].clone()
        token_ids[0, changed_place] = 0
        revealed = Revealed(token_ids, mask & (torch.arange(10) < 4))
        return model.autoencoder.read(vectors, mask, revealed)[0].queries[-1]

    assert torch.equal(last_query(5), last_query(9))
    assert not torch.equal(last_query(5), last_query(2))


@pytest.mark.parametrize("design", DESIGNS)
def test_labels_are_never_revealed_outside_training(design):
    model, batch = build(**VARIANTS[design], any_order=True), sentences(8, 3)
    assert torch.equal(model(**labelled(batch)).logits, model(**batch).logits)


@pytest.mark.parametrize("design", DESIGNS)
def test_each_pass_fixes_an_equal_share_and_keeps_what_was_fixed(design, monkeypatch):
    model, batch = build(**VARIANTS[design], any_order=True, num_passes=4), sentences(10, 2)
    shown, read = [], model.autoencoder.read

    def recording_read(vectors, mask, revealed):
        shown.append(revealed and Revealed(revealed.token_ids.clone(), revealed.where))
        return read(vectors, mask, revealed)

    monkeypatch.setattr(model.autoencoder, "read", recording_read)
    decoded = model.decode(model.encode(**batch), lengths=[12, 4])
    assert shown[0] is None
    assert [each.where.sum(1).tolist() for each in shown[1:]] == [[3, 1], [6, 2], [9, 3]]
    for token_ids, where in shown[1:]:
        inner = where & (batch["input_ids"] > 2)
        assert torch.equal(decoded[inner], token_ids[inner])


def test_more_passes_mend_errors_in_a_crowded_vector(
    sentcomp, tiny_flags, dataset_folder, tmp_path
):
    options = flags(hidden_size=48, any_order=True, relative_positions=4, max_steps=300)
    options += flags(save_steps=1000, logging_steps=100, output_dir=tmp_path)
    assert sentcomp("train", *tiny_flags, *options).code == 0

    def errors(passes):
        options = flags(model=tmp_path, passes=passes)
        scores = json.loads(sentcomp("evaluate", dataset_folder, "--json", *options).out)
        return 1 - scores["told_length"]["weighted_accuracy"]

    assert errors(8) < 0.9 * errors(1)


def test_passes_need_a_model_that_was_trained_for_them(sentcomp, dataset_folder, tiny_run):
    with pytest.raises(ValueError, match="any_order"):
        SentCompConfig(num_passes=2)
    sentcomp("evaluate", dataset_folder, *flags(model=tiny_run, passes=2)).fails_with("any_order")
    sentcomp("train", "--test_conditions", "[{passes: 2}]").fails_with("any_order")
