"""Stored files that have changed are refused by name, or passed over."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.training.run import checkpoints
from support.commands import flags


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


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
