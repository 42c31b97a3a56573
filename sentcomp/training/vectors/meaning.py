"""Distilling a teacher's sentence vectors into the meaning part.

The constants here were chosen on the STS Benchmark's dev set.
"""

from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from transformers import PreTrainedTokenizerFast

from ...codec import SentComp
from ...codec.batching import pad
from ...data_prep.tokenization import plain_backend
from ...modeling_packed import PackedAutoencoder
from ...records.tokenization import tokenize
from ..run.batches import ShuffledSampler
from ..run.targets import digit_directions, digit_offsets, rotated, whitened_axes
from ..run.teacher import Teacher

_SAMPLE_SENTENCES = 50_000
_WHITENING = 0.2  # the power of its variance that each of the teacher's directions is divided by
_DIGIT_WEIGHT = 1.5  # beside an average word's
_RARE_FREQUENCY = 1e-3  # a of the smooth inverse frequency a / (a + p), from Arora et al. (2017)


def shared_rows(tokenizer: PreTrainedTokenizerFast) -> tuple[list[str], torch.Tensor]:
    """The meaning table's spellings, and each token's row. Case and spacing do not change a row."""
    backend = plain_backend(tokenizer)
    letter = tokenize(backend, ["a"])[0][1]  # in front, or decoding would drop a token's space
    texts = backend.decode_batch([[letter, index] for index in range(len(tokenizer))], False)
    rows: dict[str, int] = {}
    numbers = []
    for index, text in enumerate(text[1:] for text in texts):
        if index <= max(tokenizer.all_special_ids):
            key = f"{index}\t"  # a row to itself, so that a special token's row is its id
        elif text.isalpha() and text.islower():
            key = text  # the inside of a word: the "car" of "Oscar" is not " car"
        else:
            key = f" {text.strip().lower()}"
        numbers.append(rows.setdefault(key, len(rows)))
    return ["" if "\t" in key else key.strip() for key in rows], torch.tensor(numbers)


class MeaningTargets:
    """Sentences, each with the vector that the meaning part should point along."""

    def __init__(
        self,
        codec: SentComp,
        teacher: Teacher,
        texts: list[str],
        batch_size: int,
        seed: int,
        fresh: bool,
    ) -> None:
        """A `fresh` model also has its meaning table and attention started."""
        self._tokens, self._config, self._texts = codec.tokens, codec.model.config, texts
        self._sampler = ShuffledSampler(np.arange(len(texts)), batch_size, seed)
        self._vectors = torch.from_numpy(teacher.vectors(texts))
        size, teacher_size = self._config.meaning_size, self._vectors.shape[1]
        if size > teacher_size:
            raise ValueError(f"meaning_size {size} is over the teacher's {teacher_size}; lower it")
        spellings, self._rows = shared_rows(codec.tokenizer)
        self._digits = digit_directions(spellings, size, _DIGIT_WEIGHT)

        sample = self._vectors[:_SAMPLE_SENTENCES].double()
        sentences = self._tokenize(texts[:_SAMPLE_SENTENCES])
        if fresh:
            self._projection = _principal_directions(sample, size).float()
            lone_tokens = torch.from_numpy(teacher.vectors(spellings))
            self._start(cast(PackedAutoencoder, codec.model.autoencoder), lone_tokens, sentences)
        else:  # Procrustes: turn the teacher's space onto the one already learned, keeping angles
            ours = torch.from_numpy(codec.tokens.meaning(codec.tokens.encode(sentences))).double()
            left, _, right = torch.linalg.svd(sample.T @ ours, full_matrices=False)
            self._projection = (left @ right).float()

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        # These texts are short. One in a rare script may still pass the limit, and lose its tail.
        return [ids[: self._tokens.limit] for ids in self._tokens.tokenize(texts)]

    @torch.no_grad()
    def _start(
        self, design: PackedAutoencoder, lone_tokens: torch.Tensor, sentences: list[list[int]]
    ) -> None:
        """Start as a mean of the teacher's vectors for lone tokens; rare ones weigh most."""
        vectors = lone_tokens.float() @ self._projection
        # What all lone tokens share says only "this is a lone token".
        vectors = F.normalize(vectors - vectors.mean(0)) + self._digits
        table = F.normalize(vectors) * vectors.shape[1] ** 0.5
        counts = self._rows[np.concatenate(sentences)].bincount(minlength=len(table))
        weights = _RARE_FREQUENCY / (_RARE_FREQUENCY + counts / counts.sum()) * vectors.norm(dim=1)
        if design.encoder.layers:
            # LayerNorm erases a row's size, so its first number holds a log weight for attention.
            table[:, 0] = weights.log().clamp(min=-4)
            attention = design.encoder.in_order[-1].attention.self
            head_size = attention.attention_head_size
            attention.key.weight[::head_size] = torch.eye(1, table.shape[1])
            attention.query.bias[::head_size] = head_size**0.5
            attention.value.weight[0] = 0
        table[self._config.bos_token_id] = 0
        design.meaning_table.weight.copy_(table)

    def __call__(self, batch: int) -> dict[str, torch.Tensor]:
        """The sentences that go with this batch, and their `(sentences, meaning_size)` targets."""
        chosen = self._sampler.rows(batch)
        sentences = self._tokenize([self._texts[row] for row in chosen])
        input_ids, mask = pad(sentences, self._config.pad_token_id)
        targets = F.normalize(self._vectors[chosen].float() @ self._projection)
        targets += digit_offsets(self._digits, self._rows[input_ids], mask)
        return {"input_ids": input_ids, "mask": mask, "targets": targets}


def _principal_directions(vectors: torch.Tensor, count: int) -> torch.Tensor:
    """`(width, count)`: the directions that keep most of `vectors`, partly whitened."""
    axes, scales = whitened_axes(vectors.T @ vectors, count, _WHITENING)
    scales[-1] = 1  # the mean, which is better left at full strength
    return rotated(axes * scales)
