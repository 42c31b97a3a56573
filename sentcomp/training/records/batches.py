"""The batches of both stages. Each is a pure function of the seed and its number.

Texts are drawn a pool at a time, and a pool is sorted into batches that need little padding.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...codec.batching import pad
from ...codec.tokens import TokenCodec
from ...records.spelling import Speller
from ...runtime.batches import length_batches
from ..run.batches import Batch, Batches, ShuffledSampler
from ..run.targets import digit_offsets
from .options import RecordOptions
from .texts import Sentences, decoder_text

_BATCHES_PER_POOL = 32
_TEXTS_TO_MEASURE = 2000


class _PooledBatches(ABC):
    def __init__(self, texts: int, tokens: TokenCodec, tokens_per_batch: int, seed: int) -> None:
        self._tokens, self._tokens_per_batch, self._seed = tokens, tokens_per_batch, seed
        random = np.random.default_rng(seed)
        sample = self._texts_at(random.integers(texts, size=_TEXTS_TO_MEASURE), random)
        mean_tokens = np.mean([len(ids) for ids in self._tokenize(sample)])
        pool_size = math.ceil(_BATCHES_PER_POOL * tokens_per_batch / mean_tokens)
        self._sampler = ShuffledSampler(np.arange(texts), pool_size, seed)
        self.batches_per_epoch = self._sampler.batches_per_epoch * _BATCHES_PER_POOL
        self._last_pool: tuple[int, list[Batch]] = (-1, [])

    def __getitem__(self, batch: int) -> Batch:
        number, place = divmod(batch, _BATCHES_PER_POOL)
        if number != self._last_pool[0]:
            random = np.random.default_rng([self._seed, number])
            self._last_pool = number, self._pool(self._sampler.rows(number), random)
        return self._last_pool[1][place]

    @abstractmethod
    def _texts_at(self, rows: np.ndarray, random: np.random.Generator) -> list[str]: ...

    @abstractmethod
    def _pool(self, rows: np.ndarray, random: np.random.Generator) -> list[Batch]: ...

    def _members(self, lengths: list[int], random: np.random.Generator) -> list[np.ndarray]:
        """A pool's batches in random order. If it has a few too many, they wait for another epoch.

        A batch's length decides its shape, for a CPU compiles a bfloat16 kernel for each new one.
        """
        batches = list(length_batches(np.array(lengths), self._tokens_per_batch))
        order = np.resize(random.permutation(len(batches)), _BATCHES_PER_POOL)
        return [batches[number] for number in order]

    def _encoder_input(self, sentences: list[list[int]]) -> Batch:
        input_ids, mask = pad(sentences, self._tokens.model.config.pad_token_id)
        return {"input_ids": input_ids, "attention_mask": mask}

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        """The rare text that is over one window loses its tail."""
        limit = self._tokens.limit
        return [ids[:-1][: limit - 1] + ids[-1:] for ids in self._tokens.tokenize(texts)]


class EncoderBatches(_PooledBatches):
    """Texts, each with the direction that its vector should have."""

    def __init__(
        self,
        texts: list[str],
        targets: Tensor,
        digit_directions: Tensor,
        tokens: TokenCodec,
        tokens_per_batch: int,
        seed: int,
    ) -> None:
        self._texts, self._targets, self._digits = texts, targets, digit_directions
        super().__init__(len(texts), tokens, tokens_per_batch, seed)

    def _texts_at(self, rows: np.ndarray, random: np.random.Generator) -> list[str]:
        return [self._texts[row] for row in rows]

    def _pool(self, rows: np.ndarray, random: np.random.Generator) -> list[Batch]:
        sentences = self._tokenize(self._texts_at(rows, random))
        batches = []
        for members in self._members(list(map(len, sentences)), random):
            batch = self._encoder_input([sentences[member] for member in members])
            offsets = digit_offsets(self._digits, batch["input_ids"], batch["attention_mask"])
            batches.append(batch | {"targets": self._targets[rows[members]] + offsets})
        return batches


class DecoderBatches(_PooledBatches):
    """Texts as the encoder's tokens and as the decoder's symbols, and which of them get signs."""

    def __init__(
        self,
        sentences: Sentences,
        tokens: TokenCodec,
        speller: Speller,
        options: RecordOptions,
        seed: int,
    ) -> None:
        self._sentences, self._speller = sentences, speller
        self._share_without_signs = options.share_without_signs
        super().__init__(len(sentences), tokens, options.tokens_per_batch, seed)

    def _texts_at(self, rows: np.ndarray, random: np.random.Generator) -> list[str]:
        return [decoder_text(self._sentences, row, random) for row in rows.tolist()]

    def _pool(self, rows: np.ndarray, random: np.random.Generator) -> list[Batch]:
        texts = self._texts_at(rows, random)
        sentences = self._tokenize(texts)
        lead = [(self._speller.end, 0)]
        spellings = [lead + self._speller.spell(text)[: self._tokens.limit] for text in texts]
        batches = []
        for members in self._members(list(map(len, spellings)), random):
            symbols, mask = pad([[symbol for symbol, _ in spellings[x]] for x in members], 0)
            forms, _ = pad([[form for _, form in spellings[x]] for x in members], 0)
            places = torch.from_numpy(random.permutation(len(members)) + random.random())
            given = places >= self._share_without_signs * len(members)
            spelt = {"symbols": symbols, "forms": forms, "mask": mask, "given": given}
            batches.append(self._encoder_input([sentences[x] for x in members]) | spelt)
        return batches


@dataclass
class StagedBatches(Batches):
    """So many of the encoder's batches, and then the decoder's."""

    encoder: EncoderBatches | None
    encoder_count: int
    decoder: DecoderBatches

    def make(self, number: int) -> Batch:
        if self.encoder and number < self.encoder_count:
            return self.encoder[number]
        return self.decoder[number - self.encoder_count]
