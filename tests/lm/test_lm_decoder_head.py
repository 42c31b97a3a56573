"""Language models whose head is a record model's decoder, and `SentenceLM`."""

import itertools
import json
import math

import pytest
import torch
from transformers import AutoModel

import sentcomp as package
from sentcomp import SentComp, SentenceLM
from sentcomp.lm.checkpoint import config_for
from sentcomp.lm.generation import continuation, generate, sampler
from sentcomp.lm.modeling import SentenceLMModel
from sentcomp.lm.reader import Reader, document_nats
from sentcomp.modeling_causal import FORMS
from support.commands import flags
from support.text import make_sentences

SIZES = {"core_size": 16, "head_size": 16, "attention_head_size": 8, "context_sentences": 4}
SIZES |= {"context_tokens": 60}
RUN = SIZES | {"max_steps": 6, "warmup_steps": 1, "save_steps": 3, "max_test_sentences": 20}
LONG = "The dog left " * 9 + "Zoë."  # more than one piece
every_variant = pytest.mark.parametrize("variant", ["sentence", "token", "no_context"])


@pytest.fixture(scope="module")
def encoder(causal_run):
    return SentComp.from_pretrained(causal_run, device="cpu")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, causal_run, dataset_folder):
    folder = tmp_path_factory.mktemp("runs") / "lm"
    where = {"data": dataset_folder, "encoder": causal_run, "output_dir": folder}
    return package.train("base-sentence", **where, **RUN, threads=1), folder


def make_model(encoder, variant, spread=0.1):
    """With a `spread`, random weights, so that everything it reads changes what it says."""
    torch.manual_seed(0)
    settings = SIZES | {"head": "decoder", "variant": variant}
    model = SentenceLMModel(config_for("tiny", encoder, settings))
    model.use_encoder(encoder)
    with torch.no_grad():
        model.decoder_head.start()
        for weight in model.parameters() if spread else ():
            weight.normal_(std=spread)
    return model.eval()


def costs(model, *documents):
    reader = Reader(model.config, model.encoder)
    return list(document_nats(model, reader, map(reader.pieces, documents)))


def test_untrained_and_with_no_context_it_is_the_decoder_itself(encoder):
    model, text = make_model(encoder, "no_context", spread=None), "The old Ferry left, Zoë."
    ids = torch.tensor(Reader(model.config, encoder).tokenize([text]))
    no_signs = torch.zeros(1, model.config.vector_size)
    own = model.decoder(no_signs, ids // FORMS, ids % FORMS, torch.ones_like(ids).bool())
    assert costs(model, [text]) == pytest.approx([own.sum().item()], rel=1e-5)


@every_variant
def test_a_score_depends_only_on_the_documents_earlier_text(encoder, variant):
    model, document = make_model(encoder, variant), make_sentences(9)
    whole = costs(model, document)
    for cut in range(1, len(document)):
        changed = costs(model, document[:cut] + make_sentences(2, seed=cut))
        assert changed[:cut] == pytest.approx(whole[:cut], rel=1e-4)
    assert costs(model, make_sentences(3, seed=9), document)[3:] == pytest.approx(whole, rel=1e-4)
    other_start = costs(model, ["A storm.", document[1]])[1]
    assert (other_start == pytest.approx(whole[1], abs=1e-4)) == (variant == "no_context")


@every_variant
def test_generation_draws_from_the_distribution_that_is_scored(encoder, variant, monkeypatch):
    """Generation sees no later symbol and its chances sum to one, so scoring has no leak."""
    model, document = make_model(encoder, variant), [*make_sentences(4), LONG, *make_sentences(3)]
    reader, head, decoder = Reader(model.config, encoder), model.decoder_head, model.decoder
    pieces, expected = reader.pieces(document), sum(costs(model, document))
    predictions, predict = [], head.predict
    monkeypatch.setattr(
        head, "predict", lambda *x: predictions.append(predict(*x)) or predictions[-1]
    )
    writer, targets = continuation(model, reader, []), []
    for piece in pieces:
        last = model.config.pad_token_id if piece.goes_on else piece.ids[-1]
        pairs = [divmod(pair, FORMS) for pair in (*piece.ids[1:-1], last)]
        script = itertools.chain.from_iterable(pairs)
        assert writer.write(lambda _, script=script: next(script)) == piece
        targets += pairs
    nats = 0.0
    for prediction, (symbol, form) in zip(predictions, targets, strict=True):
        chances, slot = head.log_chances(decoder, prediction), decoder.slot_of[[symbol]].long()
        assert chances.exp().sum().item() == pytest.approx(1, abs=1e-3)
        forms = decoder.form_logits(prediction.form_states, decoder.symbol_table(slot), slot)
        nats -= (chances[symbol] + forms[0].log_softmax(0)[form]).item()
    assert any(piece.goes_on for piece in pieces) and nats == pytest.approx(expected, rel=1e-4)


@every_variant
def test_cached_and_uncached_generation_agree(encoder, variant):
    model, prompt = make_model(encoder, variant), " ".join(make_sentences(3))
    cached, uncached, other = (
        list(generate(model, prompt, 3, sampler(1.0, seed), cache))
        for seed, cache in ((0, True), (0, False), (1, True))
    )
    assert len(cached) == 3 and cached == uncached != other


def test_it_does_not_go_in_circles(encoder):
    model = make_model(encoder, "sentence", spread=None)
    slot = model.decoder.slot_of[encoder.tokenizer.convert_tokens_to_ids("dog")]
    model.decoder_head.bias_table.data[slot] = 100
    (text,) = generate(model, "", 1, sampler(0, 0))
    assert "dog dog dog" in text.lower() and "dog dog dog dog" not in text.lower()


@pytest.mark.parametrize("variant", ["sentence", "token"])
def test_it_overfits_one_document(encoder, variant):
    # They all start alike, so only the context says which comes next.
    document = [f"The {x} left." for x in ("dog", "ferry", "doctor", "horse")]
    model = make_model(encoder, variant, spread=None)
    reader = Reader(model.config, encoder)
    batch = reader.batch([reader.pieces(document)])
    optimizer = torch.optim.Adam(model.parameters(), 0.01, (0.9, 0.9))
    for _ in range(100):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    assert sum(costs(model, document)) < 1


def test_train_returns_a_language_model_that_auto_model_loads(trained):
    lm, folder = trained
    results = json.loads((folder / "results.json").read_text())
    assert results["command"].startswith("accelerate launch train.py lm --recipe base-sentence")
    assert results["test"]["bits_per_byte"] != results["test"]["untrained"]["bits_per_byte"]
    documents = [make_sentences(6)]
    again = SentenceLM(AutoModel.from_pretrained(folder))
    assert again.bits_per_byte(documents) == lm.bits_per_byte(documents)
    assert again.generate("The dog left.", 2, seed=1) == lm.generate("The dog left.", 2, seed=1)


def test_a_resumed_run_ends_with_the_same_weights(
    sentcomp, trained, causal_run, dataset_folder, tmp_path
):
    lm, folder = trained
    where = flags(recipe="base-sentence", data=dataset_folder, encoder=causal_run, threads=1)
    resume = flags(output_dir=tmp_path, resume_from_checkpoint=folder / "checkpoint-3")
    assert "resuming" in sentcomp("lm", "train", *where, *flags(**RUN), *resume).err
    resumed = SentenceLM.from_pretrained(tmp_path).model.state_dict()
    torch.testing.assert_close(resumed, lm.model.state_dict(), atol=0, rtol=0)


def test_bits_per_byte_counts_every_byte_and_the_control_sees_nothing(encoder):
    lm, document = SentenceLM(make_model(encoder, "sentence")), ["Zoë left.", LONG, "Home."]
    size = sum(len(text.encode()) + 1 for text in document)
    expected = sum(costs(lm.model, document)) / math.log(2) / size
    assert lm.bits_per_byte([document, []]) == pytest.approx(expected)
    swapped = [document[0], document[2], document[1]]
    alone = [lm.bits_per_byte([x], context=False) for x in (document, swapped)]
    assert alone[0] == pytest.approx(alone[1]) != lm.bits_per_byte([swapped])


@pytest.mark.parametrize(
    ("call", "error", "phrase"),
    [
        (lambda lm: lm.bits_per_byte(["One sentence."]), TypeError, "lists of sentences"),
        (lambda lm: lm.bits_per_byte([[]]), ValueError, "no sentences"),
        (lambda lm: lm.generate(["A dog."]), TypeError, "not a string"),
        (lambda lm: lm.generate("A dog.", -1), ValueError, "0 or more"),
        (lambda lm: lm.generate(temperature=math.nan), ValueError, "temperature"),
        (lambda lm: lm.generate(seed=2**70), ValueError, "seed"),
        (lambda lm: SentenceLM("sentcomp-lm"), TypeError, "from_pretrained"),
        (lambda lm: SentenceLM.from_pretrained("sentcomp-base"), ValueError, "language model"),
    ],
)
def test_mistakes_are_named(encoder, call, error, phrase):
    with pytest.raises(error, match=phrase):
        call(SentenceLM(make_model(encoder, "sentence")))


def test_a_head_and_an_encoder_that_do_not_fit_are_refused(sentcomp, dataset_folder, tmp_path):
    where = flags(recipe="base-sentence", data=dataset_folder, output_dir=tmp_path / "run")
    sentcomp("lm", "train", *where, "--encoder", "sentcomp-tiny").fails_with("sentcomp-base")
    sentcomp("lm", "train", *where, "--variant", "literal").fails_with("no decoder head")


def test_bench_stays_within_the_trained_context(sentcomp, trained, dataset_folder):
    outcome = sentcomp("lm", "bench", dataset_folder, *flags(model=trained[1], repeats=1), "--json")
    contexts = json.loads(outcome.out)["contexts"]
    assert contexts and all(x["sentences"] <= SIZES["context_sentences"] for x in contexts)
    assert all(0 < x["ours"]["cache_bytes"] < x["token"]["cache_bytes"] for x in contexts)
