import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, set_seed

from sentcomp import SentCompConfig, SentCompForReconstruction, cli
from sentcomp.training.kinds import vector_recipe
from sentcomp.training.run.recipe import parse_flags
from sentcomp.training.vectors.factored import factored_model, multiplied_out
from support.commands import flags

SHAPE = {"hidden_size": 144, "num_attention_heads": 2, "intermediate_size": 192}
TURNED_DOWN = flags(
    recipe="paper-quick",
    **SHAPE,
    gated_positions=16,
    code_size=4,
    max_steps=150,
    tokens_per_batch=128,
    gradient_accumulation_steps=1,
    key_learning_rate=0.01,
    table_learning_rate=0.05,
    save_steps=140,
    eval_steps=1000,
    max_test_sentences=100,
    threads=1,
)


@pytest.fixture(scope="module")
def quick_run(tmp_path_factory, dataset_folder):
    folder = tmp_path_factory.mktemp("runs") / "quick"
    cli.main(["train", *TURNED_DOWN, *flags(data=dataset_folder, output_dir=folder)])
    return folder


def test_the_recipe_is_a_cell_of_the_papers_table():
    ours = vector_recipe(parse_flags(["--recipe", "paper-quick"])).model
    cell = "--recipe paper --num_hidden_layers 2 --multiplier inf"
    theirs = vector_recipe(parse_flags(cell.split())).model
    assert theirs.items() <= ours.items()
    assert ours.keys() - theirs.keys() == {
        "hidden_dropout_prob",
        "attention_probs_dropout_prob",
        "num_sampled_tokens",
    }


@pytest.mark.parametrize("depth", [2, 3])
def test_the_factors_multiply_out_into_the_same_function(depth):
    set_seed(0)
    config = SentCompConfig(vocab_size=50, num_hidden_layers=depth, multiplier=None, **SHAPE)
    factored = factored_model(config, 16, 4).eval()
    with torch.no_grad():
        for weight in factored.parameters():  # so that no branch is still zero
            weight += 0.01 * torch.randn_like(weight)
    plain = multiplied_out(factored)
    input_ids = torch.randint(50, (3, 12))
    mask = torch.arange(12) < torch.tensor([[12], [7], [2]])
    with torch.no_grad():
        before, after = factored(input_ids, mask), plain(input_ids, mask)
    torch.testing.assert_close(after.pooler_output, before.pooler_output, atol=1e-3, rtol=0)
    torch.testing.assert_close(after.logits, before.logits, atol=1e-2, rtol=0)
    assert before.logits[mask].std() > 0.5


def test_it_learns_from_a_start_that_is_no_better_than_chance(
    quick_run, dataset_folder, sentcomp, tmp_path
):
    untrained = flags(data=dataset_folder, output_dir=tmp_path, max_steps=0)
    assert sentcomp("train", *TURNED_DOWN, *untrained).code == 0
    before, after = (
        json.loads((folder / "results.json").read_text())["test"]["told_length"]
        for folder in (tmp_path, quick_run)
    )
    assert before["weighted_accuracy"] < 0.05 and after["weighted_accuracy"] > 0.8


@pytest.mark.parametrize("name", [".", "checkpoint-140"])
def test_what_is_saved_is_an_ordinary_model_of_the_papers_shape(quick_run, name):
    model, loading = AutoModel.from_pretrained(quick_run / name, output_loading_info=True)
    assert not any(loading.values())
    shape = {"vocab_size": model.config.vocab_size, "num_hidden_layers": 2, "multiplier": None}
    papers = SentCompForReconstruction(SentCompConfig(**shape, **SHAPE))
    assert repr(model) == repr(papers).replace("p=0.1", "p=0.0")
    assert all(weight.any() for weight in model.parameters() if weight.ndim == 2)


def test_a_resumed_run_ends_with_the_same_weights(quick_run, dataset_folder, sentcomp, tmp_path):
    shutil.copytree(quick_run / "checkpoint-140", tmp_path / "checkpoint-140")
    shutil.copy(quick_run / "run.json", tmp_path)
    done = sentcomp("train", *TURNED_DOWN, *flags(data=dataset_folder, output_dir=tmp_path))
    assert done.code == 0 and "resuming" in done.err
    weights = (load_file(folder / "model.safetensors") for folder in (quick_run, tmp_path))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"num_hidden_layers": 1}, "use --recipe paper"),
        ({"multiplier": 2}, "use --recipe paper"),
        ({"position_encoding": "learned"}, "leave out position_encoding"),
        ({"gated_positions": 17}, "multiple of 34"),
        ({"code_size": 7}, "at least code_size times"),
        ({"hidden_size": 12}, "hidden_size must be at least"),
    ],
)
def test_a_shape_that_cannot_be_factored_is_refused(sentcomp, tmp_path, change, phrase):
    sentcomp("train", *TURNED_DOWN, *flags(output_dir=tmp_path, **change)).fails_with(phrase)
