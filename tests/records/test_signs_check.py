"""`from_bytes` holds a record's text against its signs."""

import contextlib
import random

import numpy as np
import pytest

from sentcomp.records.framing import as_segmented
from support.text import make_sentences


def text_or_none(base, record, check):
    with contextlib.suppress(ValueError):
        return base.from_bytes(record, check=check)


def test_99_in_100_damaged_records_are_refused(base):
    rng, damaged = random.Random(0), []
    for record in base.to_bytes(make_sentences(100)):
        flipped = bytearray(record)
        flipped[rng.randrange(32, len(record))] ^= 1 << rng.randrange(8)
        damaged += [flipped, record[:-1], record[:32] + record[33:]]
    unchecked = [record for record in damaged if text_or_none(base, record, False) is not None]
    passed = [record for record in unchecked if text_or_none(base, record, True) is not None]
    assert len(unchecked) > len(damaged) / 2 and len(passed) <= len(damaged) / 100
    with pytest.raises(ValueError, match="record 1 is damaged"):
        base.from_bytes([base.to_bytes("It rained."), unchecked[0]])


def test_a_writer_may_round_numbers_near_zero_either_way(base):
    texts = [*make_sentences(10), "", " ", "龘 ☃", "A long day. " * 200]
    vectors = base.encode(texts)
    bodies = [as_segmented(body) for body in base.to_bytes(texts, searchable=False)]
    rounded = np.packbits(np.where(np.abs(vectors) < 0.02, -vectors, vectors) > 0, axis=1)
    assert (rounded != np.packbits(vectors > 0, axis=1)).any()
    records = [bytes(signs) + body for signs, body in zip(rounded, bodies, strict=True)]
    assert base.from_bytes(records) == texts
