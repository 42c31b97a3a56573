"""`SentComp`: text to vectors and back."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from transformers import PreTrainedTokenizerFast

from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.hardware import best_device
from ..runtime.terminal import progress
from .checks import checked_array, checked_texts
from .exact import exact_vectors
from .loading import DEFAULT_MODEL, load_model
from .tokens import TokenCodec

_SENTENCES_PER_CHUNK = 4096


class SentComp:
    """Turns sentences into vectors, and those vectors back into the sentences.

    `from_pretrained` makes one. Its `model` and `tokenizer` are ordinary transformers objects.

    >>> codec = SentComp.from_pretrained()
    >>> codec.decode(codec.encode("It rained."))
    'It rained.'
    """

    def __init__(
        self, model: SentCompForReconstruction, tokenizer: PreTrainedTokenizerFast
    ) -> None:
        self.tokens = TokenCodec(model.eval(), tokenizer)
        self.tokenizer = tokenizer

    @property
    def model(self) -> SentCompForReconstruction:
        """The underlying transformers model."""
        return self.tokens.model

    @model.setter
    def model(self, model: SentCompForReconstruction) -> None:
        self.tokens = TokenCodec(model, self.tokenizer)

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        device: str | torch.device | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
    ) -> Self:
        """Load a model and its tokenizer.

        Args:
            name_or_path: a bundled model's name, a folder, or a Hub id.
            device: where the model runs. By default, a GPU if there is one.
            revision: a branch, tag or commit of a Hub repository.
            token: a Hub token, for a private repository.

        Raises:
            OSError: the model or its tokenizer is missing or damaged.
            ValueError: it is not a sentcomp model, or it needs a newer sentcomp.
        """
        model, tokenizer = load_model(name_or_path, revision, token)
        return cls(model.to(device or best_device()), tokenizer)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the weights, the tokenizer, and the code that loads them without this package.

        Args:
            folder: where to write. It is made if it is missing.
        """
        weights = self.model.state_dict()
        halved = {name: x.half() if x.is_floating_point() else x for name, x in weights.items()}
        lossless = all((halved[name] == x).all() for name, x in weights.items())
        # config.json still names the model's own type, and so that is what they load as.
        self.model.save_pretrained(folder, state_dict=halved if lossless else weights)
        self.tokenizer.save_pretrained(folder)

    def encode(self, sentences: str | Iterable[str]) -> np.ndarray:
        """Turn each sentence into one vector.

        Args:
            sentences: one string, or any ordered iterable of them.

        Returns:
            A float32 array with a row for each sentence, in order. One string gives one vector.

        Raises:
            TypeError: a sentence is not a string.
            ValueError: a sentence is over the model's token limit, or is not valid Unicode.
                `compress` takes text of any length.
        """
        texts = checked_texts(sentences)
        vectors = np.empty((len(texts), self.model.config.hidden_size), np.float32)
        for chunk in _chunks("Encoding", len(texts)):
            places = (f"sentence {index}" for index in itertools.count(chunk.start))
            token_ids = self.tokens.tokenize_within_limit(texts[chunk], places)
            vectors[chunk] = self.tokens.encode(token_ids)
        return vectors[0] if isinstance(sentences, str) else vectors

    # The result's type depends on the array's shape, which an annotation cannot say.
    def decode(self, vectors: ArrayLike | torch.Tensor) -> Any:
        """Turn vectors back into sentences, from the vectors alone.

        Args:
            vectors: one vector or rows of them, as `encode` returns: an array, tensor or list.

        Returns:
            A list of strings, in order. One vector gives one string.

        Raises:
            TypeError: the vectors do not hold numbers.
            ValueError: they have the wrong width, or hold NaN or infinite values.
        """
        array = checked_array(vectors, self.model.config.hidden_size)
        rows = np.atleast_2d(array)
        texts: list[str] = []
        for chunk in _chunks("Decoding", len(rows)):
            texts += self.tokens.decode_to_text(rows[chunk])
        return texts[0] if array.ndim == 1 else texts

    def embed(self, sentences: str | Iterable[str]) -> np.ndarray:
        """The meaning part of each sentence's vector, for search and comparison.

        A model with no meaning part gives its whole vector, with a warning.

        Args:
            sentences: one string, or any ordered iterable of them.

        Returns:
            A float32 row of unit length for each sentence, so that a dot product is a cosine.
            One string gives one vector. These cannot be decoded.

        Raises:
            TypeError, ValueError: as for `encode`.
        """
        if not self.model.config.meaning_size:
            warnings.warn("this model has no meaning part; using its whole vector", stacklevel=2)
        return self.tokens.meaning(self.encode(sentences))

    def compress(self, text: str) -> np.ndarray:
        """Turn a text of any length into vectors that `decompress` gives back exactly.

        Args:
            text: one string. White space travels with its sentence.

        Returns:
            A float32 array with a row for each piece of the text, which is usually a sentence.

        Raises:
            TypeError: `text` is not a string.
            ValueError: it is not valid Unicode, or this model cannot give a character back.
        """
        from ..data_prep.sentences import cut_at_sentences  # NLTK is slow to import

        if not isinstance(text, str):
            raise TypeError(f"compress takes one string, not {type(text).__name__}")
        checked_texts(text)
        parts = [np.empty((0, self.model.config.hidden_size), np.float32)]
        with progress("Compressing", len(text), "characters") as bar:
            for vectors, characters in exact_vectors(self.tokens, cut_at_sentences(text)):
                parts.append(vectors)
                bar.update(characters)
        return np.concatenate(parts)

    def decompress(self, vectors: ArrayLike | torch.Tensor) -> str:
        """Turn the result of `compress` back into its text.

        Args:
            vectors: the rows that `compress` returned, in order.

        Returns:
            The text, as one string.

        Raises:
            TypeError, ValueError: as for `decode`.
        """
        return "".join(self.decode(vectors))


def _chunks(description: str, count: int) -> Iterator[slice]:
    if count <= _SENTENCES_PER_CHUNK // 16:  # even a hidden bar costs as much as a few sentences
        yield slice(0, count)
        return
    with progress(description, count, "sentences") as bar:
        for start in range(0, count, _SENTENCES_PER_CHUNK):
            yield slice(start, start + _SENTENCES_PER_CHUNK)
            bar.update(min(_SENTENCES_PER_CHUNK, count - start))
