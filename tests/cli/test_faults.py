"""Damage, ambiguity and mishaps: each is either handled or named, and none is silent."""

import json
import mmap
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from datasets import Dataset, DatasetDict

from sentcomp import SentComp
from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.training import checkpoints
from sentcomp.training.arguments import training_arguments
from sentcomp.training.sweeps.gpus import share_out_gpus
from sentcomp.training.vectors.recipe import load_recipe
from support.commands import flags, python
from support.paths import ROOT
from support.text import make_sentences

CASES = [json.loads(line) for line in (ROOT / "tests/support/records.jsonl").open()]
CASES += [
    {"name": "a.tsv", "content": 'id\ttext\n1\t"One.\nTwo."\n', "records": ["One.\nTwo."]},
    {"name": "a.csv", "content": "text\n\nOne.\n\n\n", "records": ["", "One."]},
    {"name": "a.csv", "content": "Report,,\nid,text,n\n1,One.,2\n", "records": ["One."]},
    {
        "name": "a.json",
        "content": '{"n": 1,\n "text": "One."}\n["Two."]',
        "records": ["One.", "Two."],
    },
    {"name": "-", "content": '[\n  "One.",\n  "Two."\n]', "records": ["One.", "Two."]},
]


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("case", CASES, ids=[case.get("kind", case["name"]) for case in CASES])
def test_tables_and_json_that_are_easy_to_misread(case, sentcomp, tmp_path, monkeypatch):
    path = tmp_path / case["name"]
    path.write_text(case["content"])
    with path.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        source = "-" if case["name"] == "-" else path
        outcome = sentcomp("encode", source, "--out", tmp_path / "v.parquet")
    if case["name"] == "frame.csv":  # none of its columns has a name for text
        return outcome.fails_with("--column", "'0'")
    sentcomp("decode", tmp_path / "v.parquet", "--out", tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(line)["text"] for line in lines] == case["records"]


@pytest.mark.parametrize("kind", [pd.DataFrame, dict, Dataset.from_dict, pa.table])
def test_a_whole_table_is_not_a_list_of_sentences(kind, codec):
    with pytest.raises(TypeError, match="pick a column"):
        codec.encode(kind({"review": ["Fine."]}))


def test_links_give_their_text_once_and_plain_text_has_no_column(sentcomp, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/b.txt").write_text("It rained.")
    (tmp_path / "a.txt").symlink_to(tmp_path / "real/b.txt")
    (tmp_path / "c.txt").hardlink_to(tmp_path / "real/b.txt")
    (tmp_path / "alias").symlink_to(tmp_path / "real")
    (tmp_path / "real/up").symlink_to(tmp_path)
    assert sentcomp("split", tmp_path).out == "It rained.\n"
    sentcomp("split", tmp_path / "a.txt", "--column", "text").fails_with("no columns", "--format")


def test_a_folder_from_save_to_disk_is_a_source(sentcomp, tmp_path):
    splits = {name: Dataset.from_dict({"text": [f"In {name}."]}) for name in ("test", "train")}
    DatasetDict(splits).save_to_disk(tmp_path)
    assert sentcomp("split", tmp_path)[1:] == ("In test.\nIn train.\n", "")
    assert sentcomp("encode", tmp_path / "train", "--out", tmp_path / "v.parquet").code == 0


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_changed_rows_of_vectors_are_refused(dtype, sentcomp, tmp_path):
    (tmp_path / "a.txt").write_text("One.\nTwo.\nThree.")
    path = tmp_path / "v.parquet"
    sentcomp("encode", tmp_path / "a.txt", "--lines", *flags(out=path, dtype=dtype))
    table = pq.read_table(path)
    pq.write_table(table.append_column("id", pa.array([7, 8, 9])), path)
    assert sentcomp("decode", path).out == "One.\nTwo.\nThree.\n"
    for rows in ([1, 0, 2], [0, 0, 2]):
        pq.write_table(table.take(rows), path)
        sentcomp("decode", path).fails_with("rows have changed")


@pytest.mark.parametrize("column", ["text", "input_ids", "position"])
def test_a_dataset_that_changed_in_place_is_refused(column, dataset_folder, tmp_path):
    (path,) = shutil.copytree(dataset_folder, tmp_path / "data").glob("train/*.arrow")
    table = pa.ipc.open_stream(path.read_bytes()).read_all()
    changed = table.set_column(table.column_names.index(column), column, table[column][::-1])
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(changed.cast(table.schema))
    with pytest.raises(ValueError, match="damaged"):
        PreparedDataset.find(tmp_path / "data").split("train")


def test_a_checkpoint_with_a_flipped_bit_is_passed_over(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    flip(run / "checkpoint-12/optimizer.pt", 5000)
    assert checkpoints.last_whole(run).name == "checkpoint-8"


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "empty": lambda path: path.write_bytes(b""),
    "a list": lambda path: path.write_text("[]"),
    "flipped": lambda path: flip(path, -9),
    "retyped": lambda path: path.write_text(path.read_text().replace(": 96", ': "96"')),
    "resized": lambda path: path.write_text(path.read_text().replace(": 96", ": 48")),
}


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("model.safetensors", ["cut", "empty", "flipped"]),
        ("config.json", ["cut", "a list", "retyped", "resized"]),
        ("results.json", ["cut", "empty", "a list"]),
        ("tokenizer.json", ["cut", "a list"]),
    ],
)
def test_a_damaged_file_of_a_model_gets_one_line(name, kinds, sentcomp, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    for kind in kinds:
        shutil.copy(tiny_run / name, run / name)
        DAMAGE[kind](run / name)
        sentcomp("push", run, "--to-folder", tmp_path / "out").fails_with(str(run), "damaged")


def test_saving_onto_a_file_is_an_error(codec, tmp_path):
    (tmp_path / "a").write_text("Mine.")
    for saver in (codec, codec.model):
        with pytest.raises(NotADirectoryError):
            saver.save_pretrained(tmp_path / "a")
    assert (tmp_path / "a").read_text() == "Mine."


@pytest.mark.parametrize(
    "setting", ["save_steps=-1", "eval_steps=-2", "hidden_act=fast", "training_noise=1e300"]
)
def test_an_impossible_setting_is_named(setting, sentcomp, tiny_flags, tmp_path):
    outcome = sentcomp("train", *tiny_flags, f"--{setting}", "--output_dir", tmp_path / "run")
    outcome.fails_with(setting.split("=")[0])


def test_other_mistakes_get_their_cure(sentcomp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(" ".join(make_sentences(200)))
    sentcomp("demo", "--port", 99999).fails_with("65535")
    sentcomp("roundtrip", "Hi.", "--noise", "1e300").fails_with("up to 1,000,000")
    assert sentcomp("roundtrip", "Hi.", "--noise", "1e6").code == 0
    prepare = ("prepare", "a.txt", "--out", "data", "--tokenizer")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    sentcomp(*prepare, "nobody/nothing").fails_with("downloaded", "--tokenizer sentcomp-base")
    assert sentcomp(*prepare, "sentcomp-small").code == 0


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt"])
def test_a_full_disk_during_a_checkpoint(file, sentcomp, tiny_flags, tiny_run, tmp_path):
    size = (tiny_run / "checkpoint-12" / file).stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1000, limits[1]))
    try:
        outcome = sentcomp("train", *tiny_flags, "--output_dir", tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    outcome.fails_with("checkpoint-4", "make room")
    assert sentcomp("train", *tiny_flags, "--output_dir", tmp_path).code == 0


def test_a_signal_to_every_process_still_saves(tiny_flags, tmp_path):
    options = flags(
        max_steps=10**5, save_steps=10**5, dataloader_num_workers=2, output_dir=tmp_path
    )
    command = [sys.executable, ROOT / "train.py", *tiny_flags, *options]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        next(line for line in run.stderr if line.startswith("step 3/"))
        workers = run.children()
        os.killpg(run.pid, signal.SIGTERM)
        log = run.stderr.read()
    assert run.returncode == 143 and "Traceback" not in log and checkpoints.last_whole(tmp_path)
    assert len(workers) >= 2 and not any(worker.is_running() for worker in workers)


def test_a_process_that_has_used_a_model_can_fork(causal_run):
    script = f"""if True:
        import datasets, sentcomp, torch
        torch.set_num_threads(2)
        small = sentcomp.SentComp.from_pretrained()
        base = sentcomp.SentComp.from_pretrained({str(causal_run)!r})
        texts = [f"The dog left {{number}}." for number in range(300)]
        small.encode(texts), base.to_bytes(texts)
        def work(batch):
            return {{"back": small.decode(small.encode(batch["text"])),
                     "record": base.to_bytes(batch["text"])}}
        rows = datasets.Dataset.from_dict({{"text": texts}})
        rows = rows.map(work, batched=True, num_proc=2, new_fingerprint="mapped")[:]
        assert rows["back"] == base.from_bytes(rows["record"]) == texts"""
    python("-c", script, env={"TOKENIZERS_PARALLELISM": "true"})


def test_a_model_that_has_written_records_can_be_pickled(tiny_base):
    record = tiny_base.to_bytes("A dog.")
    assert pickle.loads(pickle.dumps(tiny_base)).from_bytes(record) == "A dog."


def test_other_processes_wait_for_days_while_the_first_prepares():
    assert training_arguments(load_recipe({})).ddp_timeout > 3 * 24 * 3600


@pytest.mark.parametrize(("visible", "names"), [(None, ["0", "1"]), ("5,3", ["5", "3"])])
def test_a_sweep_sees_one_gpu_at_a_time(visible, names, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    assert share_out_gpus() == names and os.environ == {"CUDA_VISIBLE_DEVICES": names[0]}


def test_piped_output_is_utf_8_whatever_the_code_page(tmp_path):
    (tmp_path / "a.txt").write_text("ℓ is 三.", "utf-8")
    done = python("-m", "sentcomp", "split", tmp_path / "a.txt", env={"PYTHONIOENCODING": "cp1252"})
    assert done.stdout == "ℓ is 三.\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads the list of mapped files")
def test_no_file_is_deleted_while_it_is_mapped(sentcomp, tiny_flags, tmp_path, monkeypatch):
    """Linux allows that, and Windows does not."""
    mapped, rmtree = [], shutil.rmtree

    def checked(folder, *arguments, **options):
        paths = (each.path for each in psutil.Process().memory_maps())
        mapped.extend(path for path in paths if path.startswith(f"{folder}/"))
        rmtree(folder, *arguments, **options)

    monkeypatch.setattr(shutil, "rmtree", checked)
    released, text, grid = ROOT / "tests/released", tmp_path / "a.txt", tmp_path / "grid.yaml"
    text.write_text(" ".join(make_sentences(200)))
    grid.write_text("grid: {seed: [1]}\nshrink: {vocab_size: 300, max_tokens: 30}")
    language_model = flags(model=released / "lm", encoder=released / "binding")
    assert sentcomp("lm", "evaluate", text, *language_model).code == 0
    assert sentcomp("sweep", grid, *tiny_flags[:2], "--data", text, "--dry-run").code == 0
    assert mapped == []


def raising(error):
    def fail():
        raise error

    return fail


def blame_the_file():
    try:
        pa.allocate_buffer(2**60)
    except pa.ArrowException as error:
        raise ValueError("a.arrow: is damaged") from error


@pytest.mark.parametrize(
    ("allocate", "memory"),
    [
        (lambda: bytearray(2**60), "memory"),
        (lambda: np.empty(2**60, np.uint8), "memory"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "memory"),
        (lambda: pa.allocate_buffer(2**60), "memory"),
        (lambda: mmap.mmap(-1, 2**60), "memory"),
        (blame_the_file, "memory"),
        # These need a GPU, so they are raised by hand.
        (raising(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate")), "GPU memory"),
        (raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")), "GPU memory"),
    ],
)
def test_running_out_of_memory_gives_one_line(allocate, memory, sentcomp, monkeypatch):
    monkeypatch.setattr(SentComp, "from_pretrained", lambda *_, **__: allocate())
    sentcomp("roundtrip", "Hi").fails_with(f"ran out of {memory};")


def test_a_model_too_large_to_train_is_told_what_to_lower(sentcomp, tiny_flags, tmp_path):
    options = flags(output_dir=tmp_path / "run", intermediate_size=2**50)
    sentcomp("train", *tiny_flags, *options).fails_with("ran out of memory", "model's size")


def test_only_running_out_of_memory_is_called_that(sentcomp, monkeypatch):
    sentcomp("split", "out of memory.txt").fails_with("no such file")
    monkeypatch.setattr(SentComp, "from_pretrained", lambda *_, **__: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError):
        sentcomp("roundtrip", "Hi")
