import re

import numpy as np
import pytest

from sentcomp.training.kinds import any_recipe, vector_recipe
from sentcomp.training.run.arguments import training_arguments
from sentcomp.training.run.batches import LengthSampler, ShuffledSampler
from sentcomp.training.run.recipe import as_words, parse_flags
from support.paths import ROOT


def recipe(command):
    return vector_recipe(parse_flags(command.split()))


@pytest.mark.parametrize(
    ("width", "heads", "rate"), [(768, 12, 1e-4), (1024, 16, 5e-5), (2048, 16, 5e-5)]
)
def test_the_paper_recipe_is_appendix_e(width, heads, rate):
    paper = recipe(f"--recipe paper --data x --hidden_size {width} --multiplier inf")
    assert paper.model == {
        "num_hidden_layers": 3,
        "hidden_size": width,
        "multiplier": None,
        "num_attention_heads": heads,
    }
    got = training_arguments(paper)
    assert (got.learning_rate, got.lr_scheduler_type, got.warmup_steps) == (rate, "constant", 0)
    assert (got.per_device_train_batch_size, got.gradient_accumulation_steps) == (16, 8)
    assert (got.adam_beta1, got.adam_beta2, got.adam_epsilon) == (0.9, 0.999, 1e-8)
    assert (got.weight_decay, got.max_grad_norm, got.num_train_epochs, got.max_steps) == (
        0,
        0,
        1,
        -1,
    )


def test_flags_override_the_recipe_which_overrides_defaults(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "learning_rate: 3e-4\nhidden_size: 48\nsave_strategy: no\nseed: 1"
    )
    got = recipe(f"--recipe {tmp_path}/mine.yaml --seed=7 --cosine-logits --data a 2024 --column 5")
    assert got.model == {"hidden_size": 48, "cosine_logits": True}
    assert got.training == {
        "learning_rate": 3e-4,
        "save_strategy": "no",
        "seed": 7,
        "output_dir": "runs/mine",
    }
    assert (got.run.data, got.run.column) == (["a", "2024"], "5")


@pytest.mark.parametrize(
    "settings",
    [
        {
            "data": ["a b.txt", "2024"],
            "test_conditions": [{"noise": 0.3}],
            "tokens_per_batch": None,
        },
        {
            "recipe": "base",
            "teacher_layers": [0, 3],
            "teacher_weights": {"books": 0.5},
            "bf16": False,
        },
    ],
)
def test_the_command_that_a_python_run_records_gives_the_same_recipe(settings):
    assert any_recipe(parse_flags(as_words(settings))) == any_recipe(settings)


def test_none_from_python_is_the_default_and_a_folder_may_be_called_that():
    given, plain = any_recipe({"model": None, "output_dir": None}), any_recipe({})
    assert given == plain and recipe("--output_dir none").output_dir.name == "none"


def test_a_file_with_a_bundled_recipes_name_is_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base").write_text("Not a recipe.")
    assert any_recipe({"recipe": "base"}).model["design"] == "causal"


def test_a_flag_is_not_outvoted_by_a_related_recipe_key():
    got = recipe("--num_train_epochs 2 --per_device_train_batch_size 4")
    assert "max_steps" not in got.training and got.run.tokens_per_batch is None
    assert recipe("--max_steps 5").training["max_steps"] == 5


def test_no_arguments_is_a_short_fast_run_from_random_keys():
    demo, full = recipe(""), recipe("--data x")
    assert demo.model == full.model and full.model["key_init"] == "random"
    assert demo.training["max_steps"] < full.training["max_steps"] / 4


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("--hiden_size 64", "did you mean hidden_size"),
        ("--recipe quick", "no such recipe"),
        ("--max_steps many", "max_steps is 'many'"),
        ("--max_steps", "max_steps is True"),
        ("--learning_rate -1", "at least 0"),
        ("--lr_scheduler_type wavy", "wavy"),
        ("--recipe paper --hidden_size 100", "not a multiple"),
        ("--data absent.txt", "no such file"),
        ("--teacher any", "meaning_size"),
        ("--test_conditions [{volume:1}]", "test_conditions"),
        ("--deepspeed x.json", "does not work"),
    ],
)
def test_mistakes_get_one_line_and_no_folder(command, phrase, sentcomp, tmp_path):
    sentcomp("train", "--output_dir", tmp_path / "run", *command.split()).fails_with(phrase)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("command", "folders"),
    [("train --recipe", [".", "records"]), ("sweep", ["grids"]), ("lm train --recipe", ["lm"])],
)
def test_help_and_errors_name_every_bundled_recipe(command, folders, sentcomp, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    paths = (path for x in folders for path in (ROOT / "sentcomp/recipes" / x).glob("*.yaml"))
    names, words = {path.stem for path in paths}, command.split()
    for text in (sentcomp(*words, "absent").err, sentcomp(*words, "absent", "--help").out):
        (line,) = (line for line in text.splitlines() if "or a YAML file" in line)
        assert names and names <= set(re.findall(r"[\w-]+", line))


def test_a_recipe_for_another_kind_of_model_is_not_offered_again(sentcomp):
    outcome = sentcomp("train", "--model", "sentcomp-small", "--recipe", "base")
    outcome.fails_with("choose fast, finetune")


def test_an_unknown_recipe_key_is_named(sentcomp, tmp_path):
    (tmp_path / "r.yaml").write_text("learnig_rate: 0.1")
    sentcomp("train", "--recipe", tmp_path / "r.yaml").fails_with("'learnig_rate'", "r.yaml")


@pytest.mark.parametrize("size", [1, 2, 17, 1000])
def test_shuffling_visits_each_row_once_an_epoch(size):
    sampler = ShuffledSampler(np.arange(size) * 3, batch_size=7, seed=0)
    stream = np.concatenate([sampler.rows(batch) for batch in range(2 * size // 7 + 1)])
    first, second = stream[:size], stream[size : 2 * size]
    assert sorted(first) == sorted(second) == list(range(0, 3 * size, 3))
    if size == 1000:
        assert abs(np.corrcoef([first, second, np.arange(size)])[0, 1:]).max() < 0.1


def test_length_batches_have_one_length_drawn_by_the_power():
    lengths = np.array([4] * 3200 + [20] * 40)  # sixteen times the tokens
    sampler = LengthSampler(np.arange(3240), lengths, tokens=100, power=0.5, seed=0)
    batches = [tuple(lengths[sampler.rows(batch)]) for batch in range(1000)]
    assert set(batches) == {(4,) * 25, (20,) * 5}
    assert batches.count((20,) * 5) == pytest.approx(200, abs=40)
