"""A searchable record's signs as its checksum: damage gives another text, with other signs."""

import numpy as np

from ..runtime.batches import in_batches
from .codec import RecordCodec
from .framing import DamagedRecord

# Writers may round a number near zero to either side. Of a vector at unit RMS, torch moved none
# by more than 0.002 from the core's in float32, or by 0.02 in bfloat16.
_NEAR_ZERO = 0.04
_RECORDS_PER_BATCH = 16_384


def check_signs(codec: RecordCodec, records: list[bytes], texts: list[str]) -> None:
    """Raise `DamagedRecord` for the first record whose text does not have its signs."""
    for batch in in_batches(range(len(records)), _RECORDS_PER_BATCH):
        vectors = codec.encode_texts([texts[index] for index in batch])  # (batch, numbers)
        packed = b"".join(records[index][: codec.sign_bytes] for index in batch)
        is_positive = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(vectors.shape)
        is_damaged = (np.where(is_positive, vectors, -vectors) < -_NEAR_ZERO).any(axis=1)
        if is_damaged.any():
            raise DamagedRecord(batch[is_damaged.argmax()])
