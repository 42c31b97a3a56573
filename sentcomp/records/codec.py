"""`RecordCodec`: texts to vectors and records, and records back to texts."""

import functools
from collections.abc import Callable

import numpy as np
from tokenizers import Tokenizer

from ..runtime.hardware import thread_count
from ..runtime.terminal import progress
from .encoding import EncodeWindows, TextEncoder
from .engine import kernel_in_use, make_coder, make_encoder
from .framing import BodyCoder, DamagedRecord
from .spelling import Speller
from .weights import Weights


class RecordCodec:
    """One set of weights, which never changes. Threads may share it."""

    def __init__(
        self,
        name: str,
        weights: Weights,
        tokenizer: Tokenizer,
        speller: Speller,
        find_fingerprints: Callable[[], list[str]],
        encode_windows: EncodeWindows | None = None,
        refusal: str | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """`encode_windows` stands in for an encoder that the core cannot run, and `refusal` says
        why these weights may give vectors alone. `check` raises if they are damaged, and comes
        before any result that might be stored.
        """
        self.name, self.weights, self.speller = name, weights, speller
        self.sign_bytes = weights.shape.vector_size // 8  # a searchable record starts with these
        self._find_fingerprints, self._refusal, self._check = find_fingerprints, refusal, check
        self._texts, self._rough_texts = (
            TextEncoder(weights.shape, tokenizer, encode_windows or _on_core(weights, is_rough))
            for is_rough in (False, True)
        )

    @property
    def fingerprint(self) -> str:
        """Names these weights and this tokenizer. Write this, and check `known_fingerprints`."""
        return self.known_fingerprints[0]

    @functools.cached_property
    def known_fingerprints(self) -> list[str]:
        """Every name that a release has given these weights and this tokenizer, newest first."""
        return self._find_fingerprints()

    def encode_texts(self, texts: list[str]) -> np.ndarray:
        """A float32 row for each text, of any length."""
        self._check()
        return self._texts.encode(texts)

    def embed(self, texts: list[str], *, roughly: bool = False) -> np.ndarray:
        """The same rows at unit length. `roughly` is quicker, and close enough for a search."""
        return unit_length(self._rough_texts.encode(texts) if roughly else self.encode_texts(texts))

    def signs(self, texts: list[str], *, roughly: bool = False) -> np.ndarray:
        """A row of packed bits for each text: 1 where its vector is above zero."""
        self._check()
        batches = (self._rough_texts if roughly else self._texts).batches(texts)
        packed = (np.packbits(vectors > 0, axis=1) for vectors in batches)
        return np.concatenate([np.empty((0, self.sign_bytes), np.uint8), *packed])

    def to_records(self, texts: list[str], searchable: bool) -> list[bytes]:
        """See `SentComp.to_bytes`."""
        _ = self._bodies  # first, so that a refusal comes at once
        signs = list(map(bytes, self.signs(texts))) if searchable else [b""] * len(texts)
        bodies = self.to_records_given(texts, signs)
        return [own + body for own, body in zip(signs, bodies, strict=True)]

    def to_records_given(self, texts: list[str], signs: list[bytes]) -> list[bytes]:
        """The body that follows each text's signs. Any signs will do; its own make it shortest."""
        size = sum(len(text.encode()) for text in texts)
        with progress("Writing records", size, "bytes", leave=False) as bar:
            return self._bodies.write(texts, signs, bar.update)

    def from_records(self, records: list[bytes], searchable: bool) -> list[str]:
        """See `SentComp.from_bytes`."""
        head = self.sign_bytes if searchable else 0
        for index, record in enumerate(records):
            if len(record) <= head:
                raise DamagedRecord(index)
        signs, bodies = [record[:head] for record in records], [record[head:] for record in records]
        with progress("Reading records", sum(map(len, bodies)), "bytes", leave=False) as bar:
            return self._bodies.read(bodies, signs, bar.update)

    @functools.cached_property
    def _bodies(self) -> BodyCoder:
        if self._refusal:
            raise ValueError(self._refusal)
        self._check()
        coder = make_coder(self.weights, self.speller.end, kernel_in_use())
        return BodyCoder(coder, self.speller, self.weights.shape.positions)


def _on_core(weights: Weights, is_rough: bool) -> EncodeWindows:
    """The weights are laid out at the first call."""
    encoder = functools.cache(lambda: make_encoder(weights, kernel_in_use(), is_rough))
    return lambda windows: encoder().encode(windows, thread_count())


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Each vector scaled so that a dot product is a cosine."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
