import json

import datasets
import numpy as np
import pandas as pd
import pytest
from nltk import word_tokenize

from sentcomp import SentCompConfig, SentCompForReconstruction
from sentcomp.data_prep import statistics
from support.commands import flags
from support.text import make_sentences, write_documents


def test_statistics_match_pandas_on_the_whole_dataset(
    sentcomp, tokenizer_folder, tmp_path, monkeypatch
):
    write_documents(tmp_path / "news.jsonl", documents=3, sentences_each=40)
    (tmp_path / "book.txt").write_text(" ".join(make_sentences(200, 9)) + " Don't go, Zoë!")
    sources = tmp_path / "news.jsonl", tmp_path / "book.txt"
    sentcomp("prepare", *sources, *flags(out=tmp_path / "d", tokenizer=tokenizer_folder))
    monkeypatch.setattr(statistics, "_SENTENCES_PER_WORKER", 25)
    found = json.loads(sentcomp("stats", tmp_path / "d", "--json").out)

    rows = pd.concat(x.to_pandas() for x in datasets.load_dataset(str(tmp_path / "d")).values())
    rows["characters"], rows["tokens"] = rows.text.str.len(), rows.length - 2
    rows["words"] = [len(word_tokenize(text, preserve_line=True)) for text in rows.text]
    for name, part in [*rows.groupby("source"), ("", rows)]:
        entry = found["sources"].get(name, found["combined"])
        assert (entry["documents"], entry["sentences"]) == (part.document.nunique(), len(part))
        for unit in statistics.UNITS:
            lengths = part[unit].to_numpy()
            q = {n: np.percentile(lengths, n, method="inverted_cdf") for n in (25, 50, 75, 95, 99)}
            expected = {"total": lengths.sum(), "mean": lengths.mean(), "stddev": lengths.std()}
            expected |= {"iqr": q[75] - q[25], "median": q.pop(50)}
            assert entry[unit] == pytest.approx(expected | {f"q{n}": q[n] for n in q})
    assert found["histograms"]["words"] == np.bincount(rows.words).tolist()


def test_stats_shows_the_papers_rows_and_draws(sentcomp, dataset_folder, tmp_path):
    shown = sentcomp("stats", dataset_folder, "--plot", tmp_path / "h.png").out
    assert all(part in shown for part in ("stories", "227,469,451", "5.13", "104.2", "####"))
    assert (tmp_path / "h.png").read_bytes().startswith(b"\x89PNG")
    sentcomp("stats", dataset_folder, "--plot", tmp_path / "h.png").fails_with("exists")
    sentcomp("stats", tmp_path).fails_with("sentcomp prepare")


def test_sizes_are_the_real_models(sentcomp):
    counts = json.loads(sentcomp("sizes", "--json").out)["parameters"]["768"]
    model = SentCompForReconstruction(SentCompConfig(num_hidden_layers=1))
    assert counts["Whole model, ℓ = 1"] == model.num_parameters()
    assert "7.09   5.36" in sentcomp("sizes").out
