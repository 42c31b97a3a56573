"""The core and its NumPy twin. No torch here: test_core_builds.py runs it under sanitizers."""

import json
import random
from decimal import Decimal

import numpy as np
import pytest

from sentcomp import SentComp
from sentcomp.records import engine
from sentcomp.records.engine import NUMPY, core, kernel_names, make_coder, make_encoder
from sentcomp.records.fallback.kernels import FREQUENCY_TABLE
from sentcomp.records.scan import scan
from support.core_files import PIECES, write_random_model
from support.paths import RELEASED
from support.reference_reader import Reader

KERNELS = kernel_names()
COMPILED = KERNELS[:-1]
WORDS = [*(piece for piece in PIECES if "#" not in piece), "Dogs", "FERRY", "rivery", "\n", "Zoë"]


@pytest.fixture(scope="module")
def small():
    return SentComp.from_pretrained(RELEASED / "fine-tuned").records


def random_segments(rng, shape, count):
    symbols = [x for x in range(shape.vocabulary + 256) if x != shape.last_id]
    segments, signs = [], []
    for _ in range(count):
        length = rng.choice([0, shape.positions - 1, rng.randrange(shape.positions)])
        chosen = [*rng.choices(symbols[: rng.choice([9, 999])], k=length), shape.last_id]
        segments.append([(symbol, rng.randrange(12)) for symbol in chosen])
        signs.append(rng.choice([b"", rng.randbytes(shape.vector_size // 8)]))
    return segments, signs


def in_random_batches(rng, work, *columns):
    results, start = [], 0
    while start < len(columns[0]):
        end = start + rng.choice([1, 5, 13, 99])
        results.extend(work(*(column[start:end] for column in columns), rng.choice([1, 2, 7])))
        start = end
    return results


def test_the_core_was_built():
    assert COMPILED[-1] == "plain"


@pytest.mark.parametrize("seed", range(12))
def test_every_kernel_gives_the_same_bits_with_any_batch_and_threads(seed, tmp_path):
    weights = SentComp.from_pretrained(write_random_model(tmp_path, seed)).records.weights
    rng, shape = random.Random(seed), weights.shape
    segments, signs = random_segments(rng, shape, 45)
    junk = [rng.randbytes(rng.choice([0, 1, 1, 2, 3, 30])) for _ in signs]
    texts = [rng.choices(range(shape.vocabulary), k=len(segment)) for segment in segments]

    coder = make_coder(weights, shape.last_id, NUMPY)
    codes, from_junk = coder.write(segments, signs, 1), coder.read(junk, signs, 1)
    vectors = make_encoder(weights, NUMPY).encode(texts, 1)
    rough = make_encoder(weights, NUMPY, is_rough=True).encode(texts, 1)
    assert np.isfinite(vectors).all() and None in from_junk
    for kernel in KERNELS:
        coder, encoder = make_coder(weights, shape.last_id, kernel), make_encoder(weights, kernel)
        assert in_random_batches(rng, coder.write, segments, signs) == codes, kernel
        assert in_random_batches(rng, coder.read, codes, signs) == segments, kernel
        assert in_random_batches(rng, coder.read, junk, signs) == from_junk, kernel
        assert np.array_equal(in_random_batches(rng, encoder.encode, texts), vectors), kernel
        encoder = make_encoder(weights, kernel, is_rough=True)
        assert np.array_equal(in_random_batches(rng, encoder.encode, texts), rough), kernel


@pytest.mark.parametrize("weight", [127, -128])
@pytest.mark.parametrize("level", [9.0, -9.0])
def test_no_sum_of_bytes_overflows_with_the_largest_weights_and_inputs(weight, level, small):
    """Inputs that are nearly all alike fill every group to its limit."""
    arrays = dict(small.weights.encoder)
    for name, array in arrays.items():
        if name.startswith("stack.") and array.ndim == 2:
            arrays[name] = np.where(np.arange(len(array))[:, None] % 2, np.int8(weight), array)
        elif name.lower().endswith("norm.bias"):
            arrays[name] = array + np.float32(level)
    weights, texts = small.weights._replace(encoder=arrays), [[2, 5, 6, 7, 3]]
    in_floats = make_encoder(weights, NUMPY, is_rough=True).encode(texts, 1)
    for kernel in COMPILED:
        assert np.array_equal(make_encoder(weights, kernel, True).encode(texts, 1), in_floats)


def test_rough_vectors_are_near_the_exact_ones():
    cases = map(json.loads, (RELEASED / "base-records.jsonl").read_bytes().splitlines())
    codec = SentComp.from_pretrained("sentcomp-base").records
    texts = [case["text"] for case in cases][:8]
    cosines = np.vecdot(codec.embed(texts), codec.embed(texts, roughly=True))
    assert 0.995 < cosines.min() < 0.99999


@pytest.mark.parametrize("seed", range(12))
def test_the_specifications_reader_reads_what_any_model_writes(seed, tmp_path):
    model, rng = SentComp.from_pretrained(write_random_model(tmp_path, seed)), random.Random(seed)
    texts = ["garden", *(" ".join(rng.choices(WORDS, k=count)) for count in (2, 6, 30))]
    reader, coded = Reader(tmp_path), 0
    for searchable in (True, False):
        records = model.to_bytes(texts, searchable)
        assert [reader.read(record, searchable) for record in records] == texts
        coded += sum(record[model.records.sign_bytes * searchable] != 0xFF for record in records)
    assert coded >= 4


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_reads_and_writes_the_frozen_records(kernel, monkeypatch):
    monkeypatch.setenv("SENTCOMP_KERNEL", kernel)
    cases = list(map(json.loads, (RELEASED / "base-records.jsonl").read_bytes().splitlines()))
    base, texts = SentComp.from_pretrained("sentcomp-base"), [case["text"] for case in cases]
    records, alone = ([bytes.fromhex(case[key]) for case in cases] for key in ("record", "alone"))
    assert base.from_bytes(records) == base.from_bytes(alone, searchable=False) == texts
    assert base.to_bytes(texts) == records and base.to_bytes(texts, searchable=False) == alone


def test_any_exp_gives_the_table_of_frequencies():
    powers = [2**24 * (Decimal(-step) / 64).exp() for step in range(1101)]
    assert FREQUENCY_TABLE.tolist() == [int(power) + 1 for power in powers]
    assert min(abs(power - round(power)) for power in powers[1:]) > 1e-5


@pytest.mark.parametrize(("rows", "size"), [(0, 32), (1, 1), (13, 3), (70_001, 32)])
def test_a_scan_is_the_dot_product_with_the_signs(rows, size, monkeypatch):
    rng = np.random.default_rng(rows)
    signs, query = rng.integers(0, 256, (rows, size), np.uint8), rng.normal(size=8 * size)
    query = query.astype(np.float32)
    products = scan(signs, query)
    np.testing.assert_allclose(products, (np.unpackbits(signs, 1) * 2.0 - 1) @ query, atol=1e-4)
    assert np.array_equal(scan(signs[::-1], query), products[::-1])
    monkeypatch.setenv("SENTCOMP_KERNEL", NUMPY)
    assert np.array_equal(scan(signs, query), products)


def test_an_unknown_kernel_is_refused(monkeypatch):
    monkeypatch.setenv("SENTCOMP_KERNEL", "quantum")
    with pytest.raises(ValueError, match=r"choose one of .*plain, numpy"):
        engine.kernel_in_use()


def test_arguments_of_the_wrong_size_are_refused(small):
    shape, end = small.weights.shape, (small.speller.end, 0)
    coder, encoder = (
        make_coder(small.weights, end[0], "plain"),
        make_encoder(small.weights, "plain"),
    )
    long, unknown = [(5, 0)] * shape.positions, shape.vocabulary + 256
    wrong_pairs = [(-1, 0), (unknown, 0), (5, 12), (5, -1), end]
    for segment in [[], [(5, 0)], [*long, end], *([pair, end] for pair in wrong_pairs)]:
        with pytest.raises(ValueError, match=r"segment|unknown"):
            coder.write([segment], [b""], 1)
    for signs in ([], [b"", b""], [b"x"], [bytes(small.sign_bytes + 1)]):
        with pytest.raises(ValueError, match="signs"):
            coder.read([b"x"], signs, 1)
    for ids in ([], [-1], [shape.vocabulary], [1] * (shape.positions + 1)):
        with pytest.raises(ValueError, match="token"):
            encoder.encode([ids], 1)
    with pytest.raises(ValueError, match="thread"):
        encoder.encode([[1]], 0)
    with pytest.raises(ValueError, match="eight numbers"):
        core().scan(np.zeros((2, 3), np.uint8), np.zeros(16, np.float32), 1)
    assert coder.read([], [], 2) == [] and encoder.encode([], 2).shape == (0, shape.vector_size)


def use(weights, end_symbol, kernel):
    """Without the checks that Python makes first."""
    shape = weights.shape
    settings = (shape.decoder_heads, shape.common, shape.block_size, end_symbol)
    coder = core().Coder(kernel, weights.decoder, *settings)
    settings = (shape.encoder_heads, "gelu", shape.epsilon, False)
    encoder = core().Encoder(kernel, weights.encoder, *settings)
    signs = [b"", bytes(shape.vector_size // 8)]
    coder.read(coder.write([[(5, 0), (200, 4), (end_symbol, 0)]] * 2, signs, 1), signs, 1)
    encoder.encode([[2, 5, 3]], 1)


@pytest.mark.parametrize("side", ["encoder", "decoder"])
def test_weights_that_do_not_fit_together_are_refused(side, small):
    arrays = getattr(small.weights, side)
    for name, array in arrays.items():
        wrong = [array[:0], array.astype(np.float64), array[None]]
        if name != "slot_of":  # which would do for another tokenizer
            wrong += [array[:-1], array[..., :-1].copy()]
        if array.dtype == np.float32:
            wrong.append(np.full_like(array, np.nan))
        for changed in wrong:
            with pytest.raises(ValueError):
                use(small.weights._replace(**{side: arrays | {name: changed}}), 3, "plain")


def test_settings_that_do_not_fit_the_weights_are_refused(small):
    weights, slots = small.weights, small.weights.decoder["slot_of"]
    for field in ("encoder_heads", "decoder_heads", "common", "block_size"):
        for value in (0, -1, 5, 2**31 - 1):
            with pytest.raises(ValueError):
                use(weights._replace(shape=weights.shape._replace(**{field: value})), 3, "plain")
    for end_symbol in (-1, len(slots)):
        with pytest.raises(ValueError, match="end symbol"):
            use(weights, end_symbol, "plain")
    for wrong in (slots - 1, slots + 99, slots // 2):
        with pytest.raises(ValueError, match="slot_of"):
            use(weights._replace(decoder=weights.decoder | {"slot_of": wrong}), 3, "plain")


@pytest.mark.parametrize("kernel", COMPILED)
@pytest.mark.parametrize("scale", [0, 3e38, -1e20, 1e-44])
def test_absurd_weights_still_give_codes_that_read_back(scale, kernel, small):
    """Activations overflow to infinity and NaN, and must not lead outside a table."""
    weights, rng = small.weights, random.Random(0)
    segments, signs = random_segments(rng, weights.shape, 5)
    for arrays in (weights.encoder, weights.decoder):
        absurd = {x: np.full_like(y, scale) for x, y in arrays.items() if y.dtype == np.float32}
        side = "encoder" if arrays is weights.encoder else "decoder"
        weights = weights._replace(**{side: arrays | absurd})
    coder = make_coder(weights, weights.shape.last_id, kernel)
    assert coder.read(coder.write(segments, signs, 1), signs, 1) == segments
    for is_rough in (False, True):
        assert make_encoder(weights, kernel, is_rough).encode([[2, 5, 3]], 1).shape == (1, 24)


@pytest.mark.parametrize("kernel", COMPILED)
def test_the_peak_counts_the_work_of_every_thread(kernel):
    assert core().run_at_peak(kernel, 100, 3) == 3 * core().run_at_peak(kernel, 100, 1) > 9600
