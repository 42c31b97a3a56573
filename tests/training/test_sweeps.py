import json
from unittest import mock

import pytest
import yaml

from sentcomp.training.sweeps import estimate, workers
from sentcomp.training.sweeps.grid import load_grid
from support.commands import flags
from support.models import TINY_RECIPE

SETTINGS = {k: v for k, v in TINY_RECIPE.items() if k != "base"} | {"max_steps": 4}
GRID = {
    "settings": SETTINGS,
    "grid": {"num_hidden_layers": [1, 2], "hidden_size": [48, 96]},
    "cells": {"Explodes": {"table_learning_rate": 1e38}, "Last": {"seed": 1}},
}


@pytest.fixture
def sweep(sentcomp, dataset_folder, tmp_path):
    def run(grid, *more):
        text = grid if isinstance(grid, str) else yaml.safe_dump(grid, sort_keys=False)
        (tmp_path / "grid.yaml").write_text(text)
        where = flags(data=dataset_folder, output_dir=tmp_path / "out")
        return sentcomp("sweep", tmp_path / "grid.yaml", *where, *more)

    return run


def finished(folder):
    return {x.parent.name: x.stat().st_mtime_ns for x in folder.glob("out/cells/*/results.json")}


def test_the_paper_grid_is_table_1_and_the_miniature_keeps_its_architecture():
    paper, miniature = (load_grid(name, {}) for name in ("paper", "miniature"))
    assert len(paper.cells) == len({cell.folder for cell in paper.cells}) == 36
    last = paper.cells[-1].recipe()
    assert last.model == {
        "num_hidden_layers": 3,
        "hidden_size": 2048,
        "multiplier": None,
        "num_attention_heads": 16,
    }
    assert last.training["learning_rate"] == 5e-5
    sizes = {"intermediate_size", "max_position_embeddings"}
    assert all(set(x.recipe().model) == {*last.model, *sizes} for x in miniature.cells[:36])
    assert len({cell.recipe().training["max_steps"] for cell in miniature.cells}) == 1
    assert load_grid("ablations", {}).cells[0].changes == {}


def test_one_cell_then_the_rest_past_a_failure(sweep, tmp_path):
    assert "1 of 6 cell(s) finished" in sweep(GRID, "--cell", 2).out
    first = finished(tmp_path)
    assert list(first) == ["num_hidden_layers=2-hidden_size=48"]

    outcome = sweep(GRID, "--jobs", 2)
    outcome.fails_with("1 cell(s) failed", "Explodes", "NaN")
    assert "skipping 1" in outcome.err and first.items() < finished(tmp_path).items()
    assert "last" in finished(tmp_path) and not list(tmp_path.glob("out/cells/last/checkpoint*"))
    assert (tmp_path / "out/table.txt").read_text() == outcome.out

    # The table's second row and first column is the cell that ran first.
    run = json.loads((tmp_path / "out/cells" / next(iter(first)) / "results.json").read_text())
    lines = [line.split() for line in outcome.out.splitlines()]
    assert lines[1] == ["d", "48", "96"]
    assert lines[4][:5] == [
        "ℓ",
        "=",
        "2",
        "mean",
        f"{100 * run['test']['told_length']['mean_accuracy']:.2f}",
    ]
    record = (tmp_path / "out/sweep.json").read_text()
    cells = json.loads(record)["cells"]
    assert len({cell["training"]["sentences"] for cell in cells[:4]}) == 1
    assert cells[5]["seed"] == 1 and cells[5]["hardware"]["threads"] == 1
    assert str(tmp_path.parent) not in record

    sweep(GRID, "--max_steps", 5).fails_with("another run", "max_steps")


def test_cells_share_a_process_and_end_as_they_would_alone(
    sweep, sentcomp, dataset_folder, tmp_path
):
    small = {"intermediate_size": 16, "tokens_per_batch": 128, "max_test_sentences": 5}
    settings = {"recipe": "paper-muon", "num_hidden_layers": 1, "max_steps": 2, **small}
    grid = {"settings": settings | {"threads": 1}, "grid": {"multiplier": [1, "inf"]}}
    with mock.patch.object(workers, "_Worker", wraps=workers._Worker) as started:
        outcome = sweep(grid)
    assert outcome.code == 0 and started.call_count == 1
    assert ["the", "paper's", "76.05"] in [line.split() for line in outcome.out.splitlines()]
    assert "shuffled words" in outcome.out
    alone = flags(**settings, data=dataset_folder, output_dir=tmp_path / "alone", threads=1)
    assert sentcomp("train", *alone).code == 0
    first, second = (
        (folder / "model.safetensors").read_bytes()
        for folder in (tmp_path / "alone", tmp_path / "out/cells/multiplier=inf")
    )
    assert first == second


def test_a_dry_run_lists_the_table_before_it_times_a_cell(sentcomp, monkeypatch):
    monkeypatch.setattr(estimate, "estimate", mock.Mock(side_effect=ValueError("timing")))
    outcome = sentcomp("sweep", "paper-muon", "--dry-run")
    outcome.fails_with("timing")
    lines = outcome.out.strip().splitlines()
    assert (
        len(lines) == 36 and lines[-1] == "35 num_hidden_layers=3 multiplier=inf hidden_size=2048"
    )


def test_shrinking_keeps_short_sentences_under_a_small_tokenizer(sweep, tmp_path):
    settings = SETTINGS | {"max_position_embeddings": 14, "max_steps": 0}
    grid = {
        "settings": settings,
        "shrink": {"vocab_size": 400, "max_tokens": 12},
        "cells": {"a": {}},
    }
    assert sweep(grid).code == 0
    run = json.loads((tmp_path / "out/cells/a/results.json").read_text())
    assert run["model"]["vocab_size"] == 400 and run["test"]["over_limit"] == 0
    assert run["test"]["by_length"][-1]["length"] == 12
    assert 0 < run["data"]["splits"]["test"]["sentences"] < 150


def test_a_dry_run_estimates_and_writes_nothing(sweep, tmp_path):
    cells = {"short": {}, "long": {"max_steps": 10**6}, "none": {"max_steps": 0}}
    outcome = sweep({"settings": SETTINGS, "cells": cells}, "--dry-run", "--json")
    short, long, none = json.loads(outcome.out)["cells"]
    assert (short["steps"], long["steps"], none["seconds"]) == (4, 10**6, 0)
    assert long["seconds"] > 0 and long["sentences"] > 10**5 * short["sentences"] > 0
    rows = {"recipe": "paper-muon", "hidden_size": 24, "intermediate_size": 8, "max_steps": 3}
    (cell,) = json.loads(sweep({"cells": {"rows": rows}}, "--dry-run", "--json").out)["cells"]
    assert 3 * 1536 / 15 < cell["sentences"] < 3 * 1536 / 7 and cell["seconds"] > 0
    assert "96,000,000" in sweep(GRID, "--dry-run", "--cell", 0).out
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("grid", "phrase"),
    [
        ("grid: {hidden_size: [96, 98]}", "cell 1 (hidden_size=98)"),
        ("grid: {hiden_size: [96]}", "did you mean hidden_size"),
        ("grid: {seed: [1, 1]}", "twice"),
        ("grid: {seed: 1}", "list of values"),
        ("grid: {seed: []}", "list of values"),
        ("grid: {lr_scheduler_type: [linear, wavy]}", "wavy"),
        ("cells:\n  a: {seed: 1}\n  a: {seed: 2}", "line 3 repeats 'a'"),
        ("cells: {a: {column: text}}", "cannot differ"),
        ("cells: {a: {push_to_hub: true}}", "single run"),
        ("cells: {a: 3}", "must hold settings"),
        ("gird: {seed: [1]}", "unknown key 'gird'"),
        ("settings: {seed: 1}", "no cells"),
        ("shrink: {max_tokens: 5}", "vocab_size"),
        ("grid: [", "not valid YAML"),
    ],
)
def test_a_bad_grid_is_refused_before_any_cell(grid, phrase, sweep, tmp_path):
    sweep(grid).fails_with(phrase)
    assert not (tmp_path / "out").exists()


def test_bad_flags_and_other_folders_are_refused(sweep, tmp_path):
    sweep(GRID, "--cell", 6).fails_with("0 to 5")
    sweep(GRID, "--hidden_size", 24).fails_with("varies hidden_size")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/table.txt").write_text("Mine.")
    sweep(GRID).fails_with("not a sweep's folder")
