"""`SentComp` in other people's programs: wrong arguments, forks and pickles."""

import pickle

import pandas as pd
import pyarrow as pa
import pytest
from datasets import Dataset

from support.commands import python


@pytest.mark.parametrize("kind", [pd.DataFrame, dict, Dataset.from_dict, pa.table])
def test_a_whole_table_is_not_a_list_of_sentences(kind, codec):
    with pytest.raises(TypeError, match="pick a column"):
        codec.encode(kind({"review": ["Fine."]}))


def test_saving_onto_a_file_is_an_error(codec, tmp_path):
    (tmp_path / "a").write_text("Mine.")
    for saver in (codec, codec.model):
        with pytest.raises(NotADirectoryError):
            saver.save_pretrained(tmp_path / "a")
    assert (tmp_path / "a").read_text() == "Mine."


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
