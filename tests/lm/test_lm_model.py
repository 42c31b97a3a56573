import itertools
import math
import random

import pytest
import torch
from datasets import Dataset
from transformers import GPT2Config, GPT2Model

from sentcomp import SentComp, SentCompConfig, SentCompForReconstruction
from sentcomp.data_prep.tokenization import train_byte_level_bpe
from sentcomp.lm import scoring
from sentcomp.lm.checkpoint import config_for
from sentcomp.lm.generation import continuation, generate, sampler
from sentcomp.lm.modeling import SentenceLMModel
from sentcomp.lm.packing import run_packed
from sentcomp.lm.reader import Reader
from sentcomp.lm.windows import Piece, as_batch
from support.text import make_sentences

VARIANTS = ("sentence", "two_grains", "literal", "no_context", "token")
SIZES = {"core_size": 32, "head_size": 32, "attention_head_size": 16, "head_layers": 2}
SIZES |= {"context_sentences": 4, "context_tokens": 30}
every_variant = pytest.mark.parametrize("variant", VARIANTS)


def make_encoder(tokenizer, limit, vocab_size=None):
    torch.manual_seed(0)
    shape = {"hidden_size": 96, "meaning_size": 16, "embedding_size": 6, "decoder_hidden_size": 8}
    shape |= {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    shape |= {"position_encoding": "packing", "multiplier": None, "pass_through_init": True}
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    size = {"vocab_size": vocab_size or len(tokenizer), "max_position_embeddings": limit}
    return SentComp(SentCompForReconstruction(SentCompConfig(**shape, **ids, **size)), tokenizer)


@pytest.fixture(scope="module")
def encoder():
    """Untrained, and with a limit that some of the test sentences pass."""
    return make_encoder(train_byte_level_bpe([make_sentences(200)], 420), limit=14)


def make_model(encoder, variant, spread=0.3, **changes):
    """Large random weights, so that everything it reads changes what it says."""
    torch.manual_seed(0)
    model = SentenceLMModel(config_for("tiny", encoder, SIZES | {"variant": variant} | changes))
    model.use_encoder(encoder)
    for weight in model.parameters() if spread else ():
        weight.data.normal_(std=spread)
    if spread and variant == "literal":
        model.one_pass.sharpness.data.fill_(0.005)
    return model.eval()


def as_split(*documents):
    rows = [
        {"text": text, "source": "tests", "document": number, "position": position}
        for number, document in enumerate(documents)
        for position, text in enumerate(document)
    ]
    return Dataset.from_list(rows)


def costs(model, encoder, *documents):
    split = as_split(*documents)
    return scoring.sentence_nats(model, Reader(model.config, encoder), split, range(len(split)))


def test_packing_gives_what_each_sequence_gives_alone():
    torch.manual_seed(0)
    transformer = GPT2Model(GPT2Config(vocab_size=2, n_embd=8, n_layer=2, n_head=2)).eval()
    for seed, longest in enumerate((2, 9, 9, 30, 400)):
        sizes = random.Random(seed).choices(range(1, longest), k=12)
        inputs = torch.randn(sum(sizes), 8)
        alone = [transformer(inputs_embeds=x[None])[0][0] for x in inputs.split(sizes)]
        packed = run_packed(transformer, inputs, torch.tensor(sizes))
        torch.testing.assert_close(packed, torch.cat(alone))


@every_variant
def test_no_score_depends_on_later_text(encoder, variant):
    model, document = make_model(encoder, variant), make_sentences(14)
    whole = costs(model, encoder, document)
    for cut in range(1, len(document)):
        changed = costs(model, encoder, document[:cut] + make_sentences(3, seed=cut))
        assert changed[:cut] == pytest.approx(whole[:cut], rel=1e-4)


@every_variant
def test_scores_depend_on_the_documents_earlier_text_and_no_other(encoder, variant):
    model, last = make_model(encoder, variant), "The dog left."
    first, second = (costs(model, encoder, [x, last])[-1] for x in ("A storm.", "Old red ferry."))
    assert (first == pytest.approx(second, abs=1e-4)) == (variant == "no_context")
    alone = costs(model, encoder, ["A storm.", last])
    assert costs(model, encoder, make_sentences(3), ["A storm.", last])[3:] == pytest.approx(alone)


@every_variant
def test_the_chances_of_all_sentences_sum_to_at_most_one(encoder, variant):
    """With three words and room for two, every piece can be listed. A leak would exceed one."""
    tiny = make_encoder(encoder.tokenizer, limit=4, vocab_size=6)
    model = make_model(tiny, variant, spread=None)
    words = [list(x) for count in range(3) for x in itertools.product((3, 4, 5), repeat=count)]
    pieces = [Piece([1, *x, 2]) for x in words] + [Piece([1, *x, 2], True) for x in words[4:]]
    batch = as_batch([[Piece([1, 3, 2], scored=False), piece] for piece in pieces], model.config)
    if variant == "no_context":
        batch = as_batch([[piece] for piece in pieces], model.config)
    optimizer = torch.optim.Adam(model.parameters(), 0.004, (0.9, 0.9))
    for _ in range(120):  # push all the chance onto these pieces
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    nats = model(**batch).nats
    assert 0.8 < (-nats[batch["labels"][:, 1] >= 0]).exp().sum() <= 1 + 1e-4


def test_the_token_variant_is_a_plain_gpt2(encoder):
    model, document = make_model(encoder, "token"), ["A dog left.", "The storm came.", "Home."]
    sentences = encoder.tokens.tokenize(document)
    stream = torch.tensor([[1, *(token for ids in sentences for token in ids[1:])]])
    plain = model.head(stream, labels=stream).loss.item() * (stream.shape[1] - 1)
    assert sum(costs(model, encoder, document)) == pytest.approx(plain)


def test_a_model_that_knows_nothing_pays_for_each_token_and_each_end(encoder):
    model, document = make_model(encoder, "sentence"), ["Zoë left.", "A dog " * 9 + "left."]
    model.head.lm_head.weight.data.zero_()
    short, long = (len(ids) - 2 for ids in encoder.tokens.tokenize(document))
    ends = 1 + math.ceil(long / 12)  # the long one is in pieces, and pays for each one's end
    scores = scoring.score(model, as_split(document), None)
    assert ends > 2 and scores["bytes"] == 10 + 59 + 2
    expected = (short + long + ends) * math.log2(model.config.vocab_size) / scores["bytes"]
    assert scores["bits_per_byte"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("total", "limit"), [(1, None), (100, None), (100, 99), (5000, 70), (9, 50)]
)
def test_passages_never_overlap_and_hold_the_limit(total, limit):
    rows = [row for passage in scoring.passages(total, limit) for row in passage]
    assert len(set(rows)) == len(rows) == min(limit or total, total) and max(rows) < total


def test_sampled_softmax_is_close_to_the_whole_one(encoder):
    model = make_model(encoder, "sentence", num_sampled_tokens=100)
    batch = as_batch([[Piece([1, 300, 310, 320, 2]), Piece([1, 330, 2])]], model.config)
    exact = model(**batch).loss.item()
    sampled = [model.train()(**batch).loss.item() for _ in range(50)]
    assert len(set(sampled)) > 1 and sum(sampled) / 50 == pytest.approx(exact, abs=0.03)


@every_variant
def test_cached_and_uncached_generation_agree(encoder, variant):
    model = make_model(encoder, variant)
    prompt = " ".join(make_sentences(2))
    cached, uncached, other = (
        list(generate(model, prompt, 3, sampler(1.0, seed), cache))
        for seed, cache in ((0, True), (0, False), (1, True))
    )
    assert len(cached) == 3 and cached == uncached != other


@pytest.mark.parametrize("variant", ["sentence", "two_grains", "no_context", "token"])
def test_generation_draws_from_the_distribution_that_is_scored(encoder, variant):
    model, document = make_model(encoder, variant), make_sentences(12)
    reader = Reader(model.config, encoder)
    pieces = reader.pieces(document)
    script = iter([x for piece in pieces for x in (*piece.ids[1:-1], 0 if piece.goes_on else 2)])
    logits, targets = [], []
    hook = model.head.lm_head.register_forward_hook(lambda *call: logits.append(call[-1]))
    writer = continuation(model, reader, [])
    written = [writer.write(lambda _: targets.append(next(script)) or targets[-1]) for _ in pieces]
    hook.remove()
    assert written == pieces and any(piece.goes_on for piece in pieces)
    nats = torch.nn.functional.cross_entropy(
        torch.stack(logits), torch.tensor(targets), reduction="sum"
    )
    assert nats.item() == pytest.approx(sum(costs(model, encoder, document)), rel=1e-5)


@pytest.mark.parametrize("variant", ["sentence", "two_grains", "token"])
def test_it_overfits_one_document(encoder, variant):
    # They all start alike, so only the context says which comes next.
    document = [f"The {x} left." for x in ("dog", "ferry", "doctor", "horse", "storm")]
    model = make_model(encoder, variant, spread=None)
    sentences = encoder.tokens.tokenize(document)
    window = [Piece(ids, opens_document=not index) for index, ids in enumerate(sentences)]
    batch, optimizer = (
        as_batch([window], model.config),
        torch.optim.Adam(model.parameters(), 0.004, (0.9, 0.9)),
    )
    for _ in range(150):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    assert sum(costs(model, encoder, document)) < 0.5
    assert list(generate(model, "", 5, sampler(0, 0))) == document
