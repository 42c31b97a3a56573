"""`TokenCodec`: a model and its tokenizer, for code that works with token ids and vectors."""

import functools
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from transformers import PreTrainedTokenizerFast

from ..data_prep.tokenization import known_fingerprints, plain_backend
from ..modeling_sentcomp import SentCompForReconstruction, checked_vectors
from ..records.codec import unit_length
from ..records.fingerprints import weights_fingerprints
from ..records.tokenization import tokenize
from ..runtime.batches import length_batches
from ..runtime.terminal import excerpt, progress
from .batching import TOKENS_PER_BATCH, pad

_SENTENCES_PER_CHUNK = 4096
_LEAST_COSINE = 0.9  # with the decoded text's own vector; noise of level 0.3 leaves 0.96


class Decoded(NamedTuple):
    token_ids: list[list[int]]
    margins: np.ndarray  # for each sentence, the narrowest relative lead of any choice made


class TokenCodec:
    """The steps between text, token ids and vectors, one at a time.

    Ids include the two special tokens. Work is batched by length, and returned in order.
    """

    def __init__(
        self, model: SentCompForReconstruction, tokenizer: PreTrainedTokenizerFast
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        tokenizer.model_max_length = self.limit
        self.backend = plain_backend(tokenizer)
        _survive_forks()

    @property
    def name(self) -> str:
        return Path(self.model.name_or_path).name

    @property
    def limit(self) -> int:
        """The most tokens that a sentence may have, special ones included."""
        return self.model.config.max_position_embeddings

    @property
    def fingerprint(self) -> str:
        """Names these weights and this tokenizer. Write this, and check `known_fingerprints`."""
        return self.known_fingerprints[0]

    @functools.cached_property
    def known_fingerprints(self) -> list[str]:
        """Every name that a release has given these weights and this tokenizer, newest first."""
        return self.work_out_fingerprints()

    def work_out_fingerprints(self) -> list[str]:
        """`known_fingerprints` afresh, for weights that may have changed."""
        return model_fingerprints(self.model, known_fingerprints(self.tokenizer))

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids, however many there are."""
        return tokenize(self.backend, texts)

    def tokenize_within_limit(self, texts: list[str], places: Iterable[str]) -> list[list[int]]:
        """Each text's ids. One over the limit raises a `ValueError` that names its place."""
        sentences = self.tokenize(texts)
        if max(map(len, sentences), default=0) > self.limit:
            for place, text, ids in zip(places, texts, sentences, strict=False):
                if len(ids) > self.limit:
                    raise ValueError(
                        f"{place} ({excerpt(text)}) has {len(ids)} tokens ({len(ids) - 2} and 2 "
                        f"special), over this model's limit of {self.limit}; "
                        "split it, or compress it as running text"
                    )
        return sentences

    def texts_within_limit(self, texts: list[str]) -> list[str]:
        """Those of `texts` that the model can take."""
        sentences = zip(texts, self.tokenize(texts), strict=True)
        return [text for text, ids in sentences if len(ids) <= self.limit]

    def detokenize(self, sentences: Iterable[Sequence[int]]) -> list[str]:
        """The text between each sentence's two special tokens. Unknown tokens stay visible."""
        inner = [ids[1:-1] for ids in sentences]
        return self.backend.decode_batch(inner, skip_special_tokens=False)

    @torch.inference_mode()
    def encode(self, sentences: Sequence[Sequence[int]]) -> np.ndarray:
        """A float32 row for each list of ids."""
        model = self.model
        vectors = np.empty((len(sentences), model.config.hidden_size), np.float32)
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        for batch in length_batches(lengths, TOKENS_PER_BATCH):
            input_ids, mask = pad([sentences[index] for index in batch], model.config.pad_token_id)
            encoded = model.encode(input_ids.to(model.device), mask.to(model.device))
            vectors[batch] = encoded.float().cpu().numpy()
        return vectors

    @torch.inference_mode()
    def decode(self, vectors: np.ndarray, true_lengths: Sequence[int] | None = None) -> Decoded:
        """Each row's ids, from the vector alone unless `true_lengths` are given."""
        design = self.model.autoencoder
        tensor = checked_vectors(self.model, torch.tensor(vectors))
        lengths, margins = None, np.full(len(vectors), np.inf, np.float32)
        if true_lengths is not None:
            lengths = torch.tensor(true_lengths, device=tensor.device)
        elif found := design.read_lengths(tensor):
            lengths, margins = found[0], found[1].float().cpu().numpy()
        sizes = np.full(len(vectors), self.limit) if lengths is None else lengths.cpu().numpy()
        token_ids: list[list[int]] = [[] for _ in vectors]
        for batch in length_batches(sizes, design.tokens_per_decoding):
            decoding = design.decode(tensor[batch], None if lengths is None else lengths[batch])
            margins[batch] = np.minimum(margins[batch], decoding.margins.float().cpu().numpy())
            rows = zip(batch, decoding.token_ids.tolist(), decoding.lengths.tolist(), strict=True)
            for index, padded, length in rows:
                token_ids[index] = padded[:length]
        return Decoded(token_ids, margins)

    def decode_to_text(self, vectors: np.ndarray) -> list[str]:
        """Each row's text, from the vector alone."""
        return self.detokenize(self.decode(vectors).token_ids)

    def encode_texts(self, texts: list[str]) -> np.ndarray:
        """A float32 row for each of any number of texts, with progress shown."""
        vectors = np.empty((len(texts), self.model.config.hidden_size), np.float32)
        for chunk in _chunks("Encoding", len(texts)):
            places = (f"sentence {index}" for index in itertools.count(chunk.start))
            vectors[chunk] = self.encode(self.tokenize_within_limit(texts[chunk], places))
        return vectors

    def decode_vectors(self, vectors: np.ndarray) -> list[str]:
        """`decode_to_text` for any number of rows, with progress, and a warning about junk."""
        texts: list[str] = []
        foreign = 0
        for chunk in _chunks("Decoding", len(vectors)):
            sentences = self.decode(vectors[chunk]).token_ids
            texts += self.detokenize(sentences)
            foreign += self._count_foreign(vectors[chunk], sentences)
        if foreign:
            warnings.warn(
                f"{foreign:,} vector(s) are far from any that this model writes, so their text may "
                "be junk; to decode an average of vectors, use sentcomp-base",
                stacklevel=3,
            )
        return texts

    @torch.inference_mode()
    def _count_foreign(self, vectors: np.ndarray, sentences: list[list[int]]) -> int:
        """How many vectors are far from that of the sentence that they were decoded to."""
        tensor = checked_vectors(self.model, torch.tensor(vectors))
        doubted = self.model.autoencoder.may_be_foreign(tensor).nonzero()[:, 0].tolist()
        given, written = vectors[doubted], self.encode([sentences[x] for x in doubted])
        lengths = np.linalg.norm(given, axis=1) * np.linalg.norm(written, axis=1)
        return int(np.sum(np.vecdot(given, written) <= _LEAST_COSINE * lengths))

    def meaning(self, vectors: np.ndarray) -> np.ndarray:
        """Each vector's meaning part, or all of it if the model has none, at unit length."""
        return unit_length(vectors[..., : self.model.config.projection_dim])


@functools.cache
def _survive_forks() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever."""
    if hasattr(os, "register_at_fork"):  # Windows cannot fork
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _chunks(description: str, count: int) -> Iterator[slice]:
    if count <= _SENTENCES_PER_CHUNK // 16:  # even a hidden bar costs as much as a few sentences
        yield slice(0, count)
        return
    with progress(description, count, "sentences") as bar:
        for start in range(0, count, _SENTENCES_PER_CHUNK):
            yield slice(start, start + _SENTENCES_PER_CHUNK)
            bar.update(min(_SENTENCES_PER_CHUNK, count - start))


def model_fingerprints(model: torch.nn.Module, partners: Sequence[str]) -> list[str]:
    """One for each of `partners`, the fingerprints of the tokenizer or encoder that it needs."""
    tensors = (x.float().cpu().numpy() for _, x in sorted(model.state_dict().items()))
    return weights_fingerprints(tensors, partners)
