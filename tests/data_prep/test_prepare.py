import json
import os
import shutil
import signal
from collections import defaultdict

import pytest
from datasets import load_dataset

from sentcomp.data_prep import mapping
from sentcomp.data_prep.dataset import MANIFEST, PreparedDataset
from sentcomp.data_prep.options import SPLITS
from sentcomp.sources import finding
from support.commands import exit_code_in_fork, flags
from support.text import make_sentences, write_documents


@pytest.fixture
def prepare(tmp_path, sentcomp, tokenizer_folder):
    def run(*names, out="out", **options):
        options = {"out": tmp_path / out, "tokenizer": tokenizer_folder} | options
        spelt = {key.replace("_", "-"): value for key, value in options.items()}
        outcome = sentcomp("prepare", *names, *flags(**spelt))
        assert outcome.code == 0, outcome.err
        dataset = PreparedDataset.find(tmp_path / out)
        return {split: dataset.split(split).to_dict() for split in SPLITS}, dataset.manifest

    return run


def test_load_dataset_never_gives_the_cached_rows_of_another_dataset(prepare, sentcomp, tmp_path):
    for seed, parent in enumerate(["a", "b", "b"]):
        shutil.rmtree(tmp_path / parent, ignore_errors=True)
        source = write_documents(tmp_path / "text.jsonl", 30, 5, seed=100 * seed)
        splits, _ = prepare(source, out=f"{parent}/data")
        published = tmp_path / parent / "published/data"
        assert sentcomp("push", tmp_path / parent / "data", "--to-folder", published).code == 0
        for folder in (tmp_path / parent / "data", published):
            assert load_dataset(str(folder))["train"].to_dict() == splits["train"]


def test_load_dataset_opens_splits_that_share_no_document(dataset_folder):
    splits = load_dataset(str(dataset_folder))
    assert tuple(splits) == SPLITS and sum(map(len, splits.values())) == 60 * 25
    documents = [set(split["document"]) for split in splits.values()]
    assert sum(map(len, documents)) == len(set.union(*documents)) == 60
    row = splits["test"][1]
    assert list(row) == ["text", "input_ids", "length", "source", "document", "position"]
    assert row["text"] == make_sentences(25, seed=row["document"])[1]
    assert (row["source"], row["position"]) == ("stories", 1)
    assert row["length"] == len(row["input_ids"]) == len(row["text"].split()) + 3


def test_the_seed_decides_the_splits_and_shards_and_workers_do_not(prepare, tmp_path, monkeypatch):
    (tmp_path / "book.txt").write_text("\n\n".join(make_sentences(300, seed=99)))
    names = write_documents(tmp_path / "a.jsonl", 40, 10), tmp_path / "book.txt"
    plain = prepare(*names, num_proc=1)
    assert prepare(*names, out="other", seed=1)[0] != plain[0]
    monkeypatch.setattr(mapping, "_SHARD_CHARACTERS_PER_WORKER", 6000)
    monkeypatch.setattr(mapping, "_FEWEST_BYTES_FOR_WORKERS", 0)
    monkeypatch.setattr(finding, "_PASSAGE_CHARACTERS", 2000)
    assert prepare(*names, out="sharded", num_proc=2) == plain


def test_no_held_out_sentence_is_trained_on(prepare, tmp_path):
    shared = ["The old café.", "THE OLD CAFE.", "The old cafe ."]
    texts = ["\n".join([*make_sentences(9, n), shared[n % 3]]) for n in range(30)]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    splits, manifest = prepare(tmp_path / "a.jsonl")
    train, validation, test = ({tuple(x) for x in splits[name]["input_ids"]} for name in SPLITS)
    assert not train & test and not train & validation and not validation & test
    assert manifest["counts"]["duplicates"] == 30 - len(set(splits["test"]["document"]))


def test_each_large_source_is_in_every_split(prepare, tmp_path):
    write_documents(tmp_path / "wiki-00.jsonl", 300, 2)
    write_documents(tmp_path / "books-00001-of-00002.jsonl", 50, 8, seed=1000)
    splits, _ = prepare(*sorted(tmp_path.glob("*.jsonl")))
    assert all(set(split["source"]) == {"wiki", "books"} for split in splits.values())


def test_a_few_books_fill_all_splits_by_blocks_whatever_their_names(prepare, tmp_path):
    (tmp_path / "books").mkdir()
    for seed, name in enumerate(["moby", "emma", "the-test-pilot"]):
        (tmp_path / "books" / f"{name}.txt").write_text(" ".join(make_sentences(400, seed)))
    splits, manifest = prepare(tmp_path / "books")
    assert (manifest["counts"]["documents"], manifest["split_by"]) == (3, "block")
    assert set(splits["train"]["source"]) == {"moby", "emma", "the-test-pilot"}
    places = defaultdict(set)
    for document, position in zip(
        splits["test"]["document"], splits["test"]["position"], strict=True
    ):
        places[document].add(position)
    followed = sum(place + 1 in own for own in places.values() for place in own)
    assert followed > 0.8 * len(splits["test"]["text"]) > 0


def test_caps_are_exact_and_counted(prepare, tmp_path):
    source = write_documents(tmp_path / "a.jsonl", 50, 20)
    splits, manifest = prepare(source, max_train=333, max_validation=7, max_test=45)
    assert [len(splits[name]["text"]) for name in SPLITS] == [333, 7, 45]
    assert manifest["counts"]["over_cap"] == 1000 - 385


def test_the_real_bert_tokenizer_keeps_control_tokens_as_text(prepare, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(f"Put [SEP] after Café {n}." for n in range(10)))
    splits, _ = prepare(tmp_path / "a.txt", tokenizer="google-bert/bert-base-uncased")
    ids = splits["train"]["input_ids"][0]
    assert ids[:7] == [101, 2404, 1031, 19802, 1033, 2044, 7668] and ids.count(102) == 1


def test_mistakes_leave_nothing_behind(tmp_path, sentcomp, tokenizer_folder, dataset_folder):
    (tmp_path / "a.txt").write_text("It rained. " * 50)
    options = flags(out=tmp_path / "out", tokenizer=tokenizer_folder)
    sentcomp("prepare", tmp_path / "a.txt", *options).fails_with("too few different sentences")
    sentcomp("prepare", tmp_path / "a.txt", *options, "--max-test", 0).fails_with("--max-test")
    sentcomp("prepare", tmp_path / "a.txt", *options, "--tokenizer", tmp_path).fails_with(
        "tokenizer"
    )
    sentcomp("prepare", tmp_path / "a.txt", "--out", dataset_folder).fails_with("already exists")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt"]


def test_a_kill_leaves_no_dataset_and_the_next_run_clears_up(
    prepare, tmp_path, tokenizer_folder, monkeypatch
):
    source = write_documents(tmp_path / "a.jsonl", 20, 10)
    options = flags(out=tmp_path / "out", tokenizer=tokenizer_folder)
    with monkeypatch.context() as patch:
        last_step = "sentcomp.data_prep.prepare.write_description"
        patch.setattr(last_step, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        assert exit_code_in_fork("prepare", source, *options) == -signal.SIGKILL
    assert not (tmp_path / "out").exists() and list(tmp_path.glob(".out.*"))
    prepare(source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "out"]


def test_damaged_and_newer_datasets_are_refused(dataset_folder, tmp_path):
    folder = shutil.copytree(dataset_folder, tmp_path / "copy")
    os.truncate(folder / "test" / "00000.arrow", 2000)
    with pytest.raises(ValueError, match="damaged"):
        PreparedDataset.find(folder).split("test")
    (folder / MANIFEST).write_text('{"format_version": 2}')
    with pytest.raises(ValueError, match="upgrade"):
        PreparedDataset.find(folder)


def test_a_dataset_is_no_more_readable_than_its_text(sentcomp, tmp_path, tokenizer_folder):
    (tmp_path / "a.txt").write_text("".join(f"It rained on day {n}.\n" for n in range(40)))
    (tmp_path / "a.txt").chmod(0o600)
    out = tmp_path / "out"
    sentcomp("prepare", tmp_path / "a.txt", "--out", out, "--tokenizer", tokenizer_folder)
    assert {path.stat().st_mode & 0o077 for path in [out, *out.rglob("*")]} == {0}
