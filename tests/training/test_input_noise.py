import json

import numpy as np
import pytest

from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.data_prep.tokenization import load_tokenizer
from sentcomp.training.run.batches import ShuffledSampler
from sentcomp.training.vectors.batches import SentenceBatches
from sentcomp.training.vectors.input_noise import InputNoise
from support.commands import flags

CLS, SEP, MASK = 2, 3, 4
SENTENCE = list(range(1000, 1200))  # no id of the tokenizer's, so that every change shows


@pytest.fixture
def corrupted(tokenizer_folder):
    def draw(kind, rate=0.15, limit=512, sentence=SENTENCE):
        noise = InputNoise(kind, rate, load_tokenizer(tokenizer_folder), limit)
        random = np.random.default_rng(0)
        draws = [noise.corrupt([CLS, *sentence, SEP], random) for _ in range(300)]
        assert all(ids[0] == CLS and ids[-1] == SEP for ids in draws)
        return [ids[1:-1] for ids in draws]

    return draw


def test_masking_is_80_10_10(corrupted):
    ids = np.array(corrupted("mask"))
    assert (ids == MASK).mean() == pytest.approx(0.15 * 0.8, rel=0.05)
    assert ((ids > MASK) & (ids < 1000)).mean() == pytest.approx(0.15 * 0.1, rel=0.1)
    assert (ids == SENTENCE).mean() == pytest.approx(1 - 0.15 * 0.9, rel=0.01) and ids.min() == MASK


def test_deletion_keeps_the_order_and_leaves_no_mark(corrupted):
    draws = corrupted("delete")
    assert all(ids == sorted(set(ids) & set(SENTENCE)) for ids in draws)
    assert np.mean([len(ids) for ids in draws]) == pytest.approx(170, rel=0.01)


def test_infilling_puts_one_mask_for_a_span_of_about_three(corrupted):
    draws = corrupted("infill", rate=0.3)
    hidden = sum(len(set(SENTENCE) - set(ids)) for ids in draws)
    assert hidden == pytest.approx(0.3 * 200 * 300, rel=0.03)
    assert hidden / sum(ids.count(MASK) for ids in draws) == pytest.approx(3, rel=0.05)
    for ids in draws:
        pairs = zip([999, *ids], [*ids, 1200], strict=True)
        assert all(MASK in (a, b) or b == a + 1 for a, b in pairs)  # every gap has its mask


def test_infilling_never_passes_the_limit(corrupted):
    short = SENTENCE[:6]
    assert max(map(len, corrupted("infill", sentence=short))) > 6
    assert max(map(len, corrupted("infill", sentence=short, limit=8))) == 6


def test_noise_is_fresh_for_each_batch_and_the_labels_stay_clean(dataset_folder, tokenizer_folder):
    split = PreparedDataset.find(dataset_folder).split("train")
    noise = InputNoise("delete", 0.5, load_tokenizer(tokenizer_folder), 32)
    one_row = ShuffledSampler(np.array([0]), 4, 0)
    batches = SentenceBatches(2, 0, split, one_row, 0, noise)
    assert batches[0]["labels"].tolist() == [split[0]["input_ids"]] * 4
    assert batches[0]["input_ids"].tolist() == batches[0]["input_ids"].tolist()
    assert batches[0]["input_ids"].tolist() != batches[1]["input_ids"].tolist()


@pytest.mark.parametrize("kind", ["mask", "delete", "infill"])
def test_training_on_noise_is_harder(kind, sentcomp, tiny_flags, tiny_run, tmp_path):
    options = flags(input_noise=kind, input_noise_rate=0.5, output_dir=tmp_path)
    assert sentcomp("train", *tiny_flags, *options).code == 0
    noisy, clean = (json.loads((x / "results.json").read_text()) for x in (tmp_path, tiny_run))
    assert noisy["training"]["loss"][-1][1] > clean["training"]["loss"][-1][1]
