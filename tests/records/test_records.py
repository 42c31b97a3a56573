"""Records, with a tiny model. Its window of 24 tokens makes ordinary texts long."""

import itertools
import math
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sentcomp.codec.batching import pad
from sentcomp.records import encoding, framing
from sentcomp.records.fallback.interval import Interval
from sentcomp.records.fallback.precision import decoder_levels
from support.models import CORE_ROUNDING
from support.text import make_sentences

SIGN_BYTES = 2
SENTENCES = make_sentences(200, seed=77)
seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
fragments = st.sampled_from([*SENTENCES[:9], " ", "\n", "\r\n", "\r", "FERRY", "oldRiver", "[SEP]"])


@seeded
@given(st.lists(st.text(max_size=20) | fragments, max_size=12).map("".join), st.booleans())
@example("", True)
@example("\x00\ufeff\ufffd\U0010ffff", False)
@example("the " * 23, True)
@example("the " * 24, True)
def test_any_text_comes_back_and_grows_by_a_byte_at_most(tiny_base, text, searchable):
    record = tiny_base.to_bytes(text, searchable)
    assert tiny_base.from_bytes(record, searchable) == text
    assert len(record) <= len(text.encode()) + 1 + SIGN_BYTES * searchable


@seeded
@given(st.lists(st.text(max_size=20) | fragments, max_size=12).map("".join), st.integers(4, 24))
def test_segments_spell_any_text_within_their_limit(tiny_base, text, limit):
    """Records of odd text are mostly raw, which would hide a fault here."""
    speller = tiny_base.records.speller
    segments = list(speller.segments(text, limit))
    assert b"".join(map(speller.unspell, segments)) == text.encode()
    for segment in segments:
        assert len(segment) <= limit
        assert [symbol for symbol, _ in segment].index(speller.end) == len(segment) - 1


def test_each_kind_of_body_is_used(tiny_base):
    texts = [SENTENCES[0], " ".join(SENTENCES[:9]), "ǲ☃龘"]
    one, several, raw = tiny_base.to_bytes(texts, searchable=False)
    assert one[0] < 0xFE and len(one) < len(texts[0]) / 3
    assert several[0] == 0xFE and len(several) < len(texts[1]) / 3
    assert raw == b"\xff" + texts[2].encode()
    assert tiny_base.from_bytes([one, several, raw], searchable=False) == texts


@pytest.mark.parametrize("length", [1, 254, 255, 256, 5000])
def test_a_code_of_any_length_is_framed(length):
    codes = [bytes(length), b"x"]
    body = b"\xfe" + b"".join(map(framing._framed, codes))
    assert [body[frame] for frame in framing._frames(body, 0)] == codes


@seeded
@given(st.lists(st.lists(st.integers(1, 2**24), min_size=1, max_size=5), max_size=40), st.randoms())
def test_a_code_is_within_a_byte_of_its_information(distributions, rng):
    writer, reader, steps, bits = Interval(), Interval(), [], -math.log2(254 / 256)
    for counts in distributions:
        choice = rng.randrange(len(counts))
        steps.append((sum(counts[:choice]), counts[choice], sum(counts)))
        writer.narrow(*steps[-1])
        bits -= math.log2(counts[choice] / sum(counts))
    code = writer.shortest_code()
    assert len(code) <= math.ceil(bits / 8 + 1e-4) and code[0] < 0xFE
    for start, size, total in steps:
        assert start <= reader.part_of(code, total) < start + size
        reader.narrow(start, size, total)


@pytest.mark.parametrize("width", [64, 256, 304, 768, 1024])
def test_the_largest_sums_are_still_exact(width):
    levels = decoder_levels(width)
    assert width * levels * 127 <= 2**24 and 127 <= levels <= 255


@pytest.mark.parametrize("searchable", [True, False])
def test_a_record_costs_what_the_float_decoder_predicts(searchable, tiny_base):
    speller = tiny_base.records.speller
    spellings = [[(speller.end, 0), *speller.spell(text)] for text in SENTENCES]
    symbols, mask = pad([[symbol for symbol, _ in own] for own in spellings], 0)
    forms, _ = pad([[form for _, form in own] for own in spellings], 0)
    signs = torch.tensor(np.sign(tiny_base.encode(SENTENCES))) * searchable
    with torch.no_grad():
        ideal = tiny_base.model.autoencoder.decoder(signs, symbols, forms, mask).sum(1)
    sizes = [len(x) - SIGN_BYTES * searchable for x in tiny_base.to_bytes(SENTENCES, searchable)]
    excess = np.array(sizes) - ideal.numpy() / math.log(256)
    assert 0 < excess.mean() < 0.6 and excess.max() < 1.1


def test_a_record_starts_with_its_signs(tiny_base):
    texts = [*SENTENCES[:20], "", " ".join(SENTENCES)]
    heads = [record[:SIGN_BYTES] for record in tiny_base.to_bytes(texts)]
    assert heads == [np.packbits(vector > 0).tobytes() for vector in tiny_base.encode(texts)]


def test_records_do_not_depend_on_their_batch(tiny_base, monkeypatch):
    texts = [*SENTENCES[:30], " ".join(SENTENCES[:20]), "", "龘"]
    together = tiny_base.to_bytes(texts)
    assert [tiny_base.to_bytes(text) for text in texts] == together
    assert [tiny_base.from_bytes(record) for record in together] == texts
    monkeypatch.setattr(framing, "_SEGMENTS_PER_BATCH", 3)
    assert tiny_base.to_bytes(texts) == together
    assert tiny_base.from_bytes(together[::-1]) == texts[::-1]


def test_a_long_text_is_encoded_as_the_model_would(tiny_base, monkeypatch):
    monkeypatch.setattr(encoding, "_PIECE_CHARACTERS", 50)
    monkeypatch.setattr(encoding, "_WINDOWS_PER_BATCH", 3)
    texts = ["", SENTENCES[0], "the " * 22, "the " * 23, " ".join(SENTENCES[:20])]
    batch = tiny_base.tokenizer(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        expected = tiny_base.model.encode(**batch)
    np.testing.assert_allclose(tiny_base.encode(texts), expected, atol=CORE_ROUNDING)


def test_memory_does_not_grow_with_a_texts_symbols(tiny_base, monkeypatch):
    monkeypatch.setattr(framing, "_SEGMENTS_PER_BATCH", 64)

    def peak(text):
        tracemalloc.start()
        assert tiny_base.from_bytes(tiny_base.to_bytes(text, False), False) == text
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest

    short, long = (" ".join(SENTENCES * copies) for copies in (2, 8))
    assert peak(long) - peak(short) < 4 * (len(long) - len(short))


def test_damage_gives_some_text_or_a_value_error(tiny_base):
    rng, refused = random.Random(0), 0
    whole = tiny_base.to_bytes([SENTENCES[0], " ".join(SENTENCES[:6]), "ǲ☃龘"])
    cut = [record[:end] for record in whole for end in range(0, len(record), 3)]
    junk = [b"ab" + start + rng.randbytes(20) for start in [b"", b"\xfe", b"\xff"] * 10]
    for record in [*cut, *junk, b"ab\xfe" + bytes(10**6), rng.randbytes(10**6)]:
        try:
            assert isinstance(tiny_base.from_bytes(record), str)
        except ValueError as error:
            refused += "record 0 is damaged" in str(error)
    assert refused > len(junk)
    with pytest.raises(ValueError, match="record 1 is damaged"):
        tiny_base.from_bytes([whole[0], whole[0] + b"\0"])


def test_the_kinds_of_argument(tiny_base):
    record = tiny_base.to_bytes("A dog.")
    assert type(record) is bytes and tiny_base.to_bytes([]) == tiny_base.from_bytes([]) == []
    assert tiny_base.encode([]).shape == (0, 16)
    assert tiny_base.from_bytes(memoryview(record)) == "A dog."
    assert tiny_base.from_bytes(pd.Series([record, bytearray(record)])) == ["A dog."] * 2
    for wrong in ("text", [record, "text"], [None], 3, {record}):
        with pytest.raises(TypeError):
            tiny_base.from_bytes(wrong)
    with pytest.raises(TypeError):
        tiny_base.to_bytes(record)
    with pytest.raises(ValueError, match="surrogate"):
        tiny_base.to_bytes("\ud800")


def test_a_method_of_another_design_names_the_right_one(tiny_base, codec):
    wrong = {
        "use to_bytes": lambda: tiny_base.compress("A dog."),
        "use from_bytes": lambda: tiny_base.decompress(np.ones((1, 16))),
        "use compress": lambda: codec.to_bytes("A dog."),
        "use decompress": lambda: codec.from_bytes(b"abc"),
    }
    for phrase, call in wrong.items():
        with pytest.raises(ValueError, match=phrase):
            call()


def test_a_guess_is_plain_text_and_follows_the_vector(tiny_base):
    vectors = tiny_base.embed(SENTENCES[:12])
    guesses = tiny_base.decode(np.vstack([vectors, np.zeros(16), vectors[:2].mean(0)]))
    assert all(guess and "[" not in guess and "##" not in guess for guess in guesses)
    cosines = tiny_base.embed(guesses[:12]) @ vectors.T
    others = [cosines[pair] for pair in itertools.permutations(range(12), 2)]
    assert cosines.diagonal().mean() > np.mean(others) + 0.3
