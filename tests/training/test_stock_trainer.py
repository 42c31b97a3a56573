"""A researcher's own script, with transformers' `Trainer` as it comes."""

import runpy
import sys

import numpy as np
import pytest
import torch
from datasets import load_dataset
from transformers import (
    AutoModel,
    AutoTokenizer,
    EarlyStoppingCallback,
    EvalPrediction,
    Trainer,
    TrainingArguments,
    set_seed,
)

import sentcomp
from sentcomp.evaluation.reconstruction.scoring import score
from support.paths import ROOT
from support.text import make_sentences

SHAPE = {"hidden_size": 48, "num_hidden_layers": 1, "intermediate_size": 16, "multiplier": "inf"}
IDS = {"vocab_size": 60, "bos_token_id": 2, "eos_token_id": 3, "max_position_embeddings": 16}
PACKED = {"position_encoding": "packing", "meaning_size": 12, "embedding_size": 4}


@pytest.fixture(scope="module")
def data(dataset_folder):
    return load_dataset(str(dataset_folder))


@pytest.fixture(params=["paper", "pooled", "packed", "causal"])
def new_model(request):
    def make():
        set_seed(0)
        if request.param in ("pooled", "causal"):
            run = "tiny_run" if request.param == "pooled" else "causal_run"
            return AutoModel.from_pretrained(request.getfixturevalue(run))
        own = PACKED | {"hidden_size": 96, "training_noise": 0.5} if "pack" in request.param else {}
        return sentcomp.SentCompForReconstruction(sentcomp.SentCompConfig(**SHAPE | IDS | own))

    assert make().config.design_name == request.param
    return make


@pytest.fixture
def trainer_for(data, tokenizer_folder, tmp_path):
    def make(model, callbacks=None, **settings):
        defaults = {"output_dir": tmp_path, "use_cpu": True, "disable_tqdm": True}
        return Trainer(
            model,
            TrainingArguments(**defaults | settings),
            train_dataset=data["train"],
            eval_dataset=data["validation"].take(20),
            data_collator=sentcomp.DataCollatorForReconstruction(
                AutoTokenizer.from_pretrained(tokenizer_folder)
            ),
            preprocess_logits_for_metrics=sentcomp.predicted_tokens,
            compute_metrics=sentcomp.compute_metrics,
            callbacks=callbacks,
        )

    return make


def test_it_trains_evaluates_predicts_and_resumes(new_model, trainer_for, data, tmp_path):
    settings = {"max_steps": 4, "save_steps": 2, "eval_strategy": "steps", "eval_steps": 2}
    whole = trainer_for(start := new_model(), **settings)
    before = {name: x.clone() for name, x in start.state_dict().items()}
    whole.train()
    assert any((x != before[name]).any() for name, x in whole.model.state_dict().items())
    resumed = trainer_for(new_model(), output_dir=tmp_path / "resumed", **settings)
    resumed.train(str(tmp_path / "checkpoint-2"))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)

    scores, predicted = whole.evaluate(), whole.predict(data["validation"].take(20))
    assert predicted.predictions.shape == predicted.label_ids.shape
    assert ((predicted.predictions == -100) == (predicted.label_ids == -100)).all()
    for key in ("loss", "mean_accuracy", "weighted_accuracy", "exact_match"):
        assert scores[f"eval_{key}"] == predicted.metrics[f"test_{key}"]


def test_it_stops_early_and_keeps_the_best_checkpoint(new_model, trainer_for, tmp_path):
    each_step = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1}
    trainer = trainer_for(
        new_model(),
        [EarlyStoppingCallback(2)],
        **each_step,
        max_steps=50,
        learning_rate=1.0,  # so that it soon gets worse
        load_best_model_at_end=True,
    )
    trainer.train()
    losses = [x["eval_loss"] for x in trainer.state.log_history if "eval_loss" in x]
    assert len(losses) == losses.index(min(losses)) + 3 < 50
    assert trainer.evaluate()["eval_loss"] == pytest.approx(min(losses))
    best, last = (
        AutoModel.from_pretrained(tmp_path / f"checkpoint-{step}").state_dict()
        for step in (len(losses) - 2, len(losses))
    )
    torch.testing.assert_close(trainer.model.state_dict(), best, atol=0, rtol=0)
    assert any((best[name] != last[name]).any() for name in best)


@pytest.mark.parametrize("concatenated", [True, False])
def test_the_metrics_are_our_own_scores_when_told_the_length(
    concatenated, tiny_run, trainer_for, data
):
    codec, rows = sentcomp.SentComp.from_pretrained(tiny_run), data["validation"].take(20)
    theirs = trainer_for(codec.model, eval_do_concat_batches=concatenated).evaluate()
    ours = score(codec, [rows["text"][:]])["told_length"]
    assert 0.1 < ours["weighted_accuracy"] < 1
    assert {key: theirs[f"eval_{key}"] for key in ours} == pytest.approx(ours)


def test_the_metrics_leave_out_special_tokens_and_refuse_logits():
    labels = np.array([[2, 5, 6, 7, 8, 3], [2, 5, 3, -100, -100, -100]])
    guesses = np.array([[2, 5, 0, 0, 0, 3], [0, 5, 0, 9, 9, 9]])
    scores = sentcomp.compute_metrics(EvalPrediction(guesses, labels))
    assert scores == {"mean_accuracy": 0.625, "weighted_accuracy": 0.4, "exact_match": 0.5}
    with pytest.raises(TypeError, match="predicted_tokens"):
        sentcomp.compute_metrics(EvalPrediction((np.zeros((2, 6, 9)), np.zeros((2, 4))), labels))


def test_the_collator_pads_on_the_right_and_leaves_padding_out_of_the_labels(tokenizer_folder):
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder, padding_side="left")
    collate, texts = sentcomp.DataCollatorForReconstruction(tokenizer), make_sentences(3)
    batch = collate([{"text": text, **tokenizer(text)} for text in texts])
    padded = tokenizer(texts, padding=True, padding_side="right")
    assert batch["input_ids"].tolist() == padded["input_ids"] and (batch["labels"] < 0).any()
    assert torch.equal(batch["labels"] == -100, batch["attention_mask"] == 0)
    again = collate([{key: padded[key][row] for key in padded} for row in range(3)])
    torch.testing.assert_close(again, batch)
    with pytest.raises(ValueError, match="input_ids"):
        collate([{"text": "It rained."}])


def test_the_example_runs(dataset_folder, tmp_path, monkeypatch):
    path = ROOT / "examples/own_trainer.py"
    monkeypatch.setattr(sys, "argv", [str(path), str(dataset_folder), str(tmp_path)])
    names = runpy.run_path(str(path))
    assert names["vectors"].shape == (1, 192)
    assert names["trainer"].evaluate()["eval_loss"] < np.log(len(names["tokenizer"]))
    assert AutoTokenizer.from_pretrained(tmp_path).vocab == names["tokenizer"].vocab
