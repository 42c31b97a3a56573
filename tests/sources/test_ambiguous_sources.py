"""Sources that are easy to misread are read rightly, or refused by name."""

import json
import sys
from pathlib import Path

import pytest
from datasets import Dataset, DatasetDict

CASES = [json.loads(line) for line in (Path(__file__).parent / "records.jsonl").open()]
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
