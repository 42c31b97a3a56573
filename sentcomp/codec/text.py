"""`SentComp`: text to vectors or records, and back."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ..records.checks import Record, checked_array, checked_records, checked_texts
from ..records.codec import RecordCodec, unit_length
from ..records.locating import find_stored
from ..records.signs import check_signs
from ..records.stored import StoredModel
from ..runtime.bundled import DEFAULT_MODEL
from ..runtime.extras import full_install
from ..runtime.terminal import progress
from .exact import exact_vectors

if TYPE_CHECKING:  # records need none of these, so each is imported where it is first used
    import torch
    from numpy.typing import ArrayLike
    from transformers import PreTrainedTokenizerFast

    from ..modeling_sentcomp import SentCompForReconstruction
    from .causal import CausalCodec
    from .tokens import TokenCodec

_loading_torch = threading.Lock()


class SentComp:
    """Turns sentences into vectors or records, and those back into the sentences.

    `from_pretrained` makes one. Its `model` and `tokenizer` are ordinary transformers objects.

    >>> codec = SentComp.from_pretrained()
    >>> codec.decode(codec.encode("It rained."))
    'It rained.'
    >>> base = SentComp.from_pretrained("sentcomp-base")
    >>> base.from_bytes(base.to_bytes("It rained."))
    'It rained.'
    """

    # A model that writes records starts with `_stored` alone, and runs without torch. That goes
    # once `model` is handed out, because from then on its weights may change.
    _stored: StoredModel | None = None
    _tokens: TokenCodec | None = None
    _device: str | torch.device | None = None

    def __init__(
        self, model: SentCompForReconstruction, tokenizer: PreTrainedTokenizerFast
    ) -> None:
        self._tokens = _token_codec(model.eval(), tokenizer)

    @property
    def model(self) -> SentCompForReconstruction:
        """The underlying transformers model. Vectors and records follow any change to it."""
        model, self._stored = self.tokens.model, None
        return model

    @property
    def tokenizer(self) -> PreTrainedTokenizerFast:
        """The underlying transformers tokenizer."""
        return self.tokens.tokenizer

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        device: str | torch.device | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        trust_remote_code: bool = False,
    ) -> Self:
        """Load a model and its tokenizer.

        Args:
            name_or_path: a bundled model's name, a folder, or a Hub id.
            device: where the model runs. By default, a GPU if there is one; but a model that writes
                records stays on the CPU, and needs no torch, until its `model` is used.
            revision: a branch, tag or commit of a Hub repository.
            token: a Hub token, for a private repository.
            trust_remote_code: run the code of a user's own design, if the model comes with any.

        Raises:
            OSError: the model or its tokenizer is missing or damaged.
            ValueError: it is not a sentcomp model, or it needs a newer sentcomp.
            ModuleNotFoundError: it needs torch, which the light install lacks.
        """
        is_for_cpu = str(device or "cpu").startswith("cpu")
        if is_for_cpu and (stored := find_stored(name_or_path, revision, token)):
            codec = cls.__new__(cls)
            codec._stored, codec._device = stored, device
            return codec
        with full_install():
            from .devices import best_device
            from .loading import load_model
        model, tokenizer = load_model(name_or_path, revision, token, trust_remote_code)
        return cls(model.to(device or best_device()), tokenizer)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the weights, the tokenizer, and the code that loads them without this package.

        `SentenceTransformer` can load the folder too, and then gives what `embed` gives.

        Args:
            folder: where to write. It is made if it is missing.

        Raises:
            OSError: `folder` is a file, or cannot be written.
        """
        tokens = self.tokens
        from .saving import save_model

        save_model(tokens.model, tokens.tokenizer, Path(folder))

    def encode(self, sentences: str | Iterable[str]) -> np.ndarray:
        """Turn each sentence into one vector.

        Args:
            sentences: one string, or any ordered iterable of them.

        Returns:
            A float32 array with a row for each sentence, in order. One string gives one vector.

        Raises:
            TypeError: a sentence is not a string.
            ValueError: a sentence is not valid Unicode, or is over the model's token limit.
                sentcomp-base has no limit, and with other models `compress` has none.
        """
        texts, stored = checked_texts(sentences), self._stored
        vectors = (stored.records if stored else self.tokens).encode_texts(texts)
        return vectors[0] if isinstance(sentences, str) else vectors

    # The result's type depends on the array's shape, which an annotation cannot say.
    def decode(self, vectors: ArrayLike | torch.Tensor) -> Any:
        """Turn vectors back into sentences, from the vectors alone.

        With sentcomp-base the result is a best guess: a text of like meaning. It takes any
        vector, such as the midpoint of two. sentcomp-small warns that such a vector gives junk.

        Args:
            vectors: one vector or rows of them, as `encode` returns: an array, tensor or list.

        Returns:
            A list of strings, in order. One vector gives one string.

        Raises:
            TypeError: the vectors do not hold numbers.
            ValueError: they have the wrong width, or hold NaN or infinite values.
        """
        array = checked_array(vectors, self.tokens.model.config.hidden_size)
        texts = self.tokens.decode_vectors(np.atleast_2d(array))
        return texts[0] if array.ndim == 1 else texts

    def embed(self, sentences: str | Iterable[str]) -> np.ndarray:
        """The meaning part of each sentence's vector, for search and comparison.

        With sentcomp-base that is the whole vector. A model with no meaning part also gives its
        whole vector, with a warning.

        Args:
            sentences: one string, or any ordered iterable of them.

        Returns:
            A float32 row of unit length for each sentence, so that a dot product is a cosine.
            One string gives one vector. Only sentcomp-base can decode these.

        Raises:
            TypeError, ValueError: as for `encode`.
        """
        if self.writes_records:
            return unit_length(self.encode(sentences))
        if not self.model.config.has_meaning:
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
        self._check_exact_vectors("to_bytes")
        from ..sources.sentences import cut_at_sentences  # NLTK is slow to import

        if not isinstance(text, str):
            raise TypeError(f"compress takes one string, not {type(text).__name__}")
        checked_texts(text)
        parts = [np.empty((0, self.tokens.model.config.hidden_size), np.float32)]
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
        self._check_exact_vectors("from_bytes")
        return "".join(self.decode(vectors))

    # The result's type depends on the argument's, as in `decode`.
    def to_bytes(self, texts: str | Iterable[str], searchable: bool = True) -> Any:
        """Turn each text into a record, from which `from_bytes` gives it back on any machine.

        Args:
            texts: one string, or any ordered iterable of them, each of any length.
            searchable: start each record with `np.packbits(self.encode(text) > 0)`, which is
                32 bytes with sentcomp-base. Without them, a record holds the text alone.

        Returns:
            A list of `bytes`, in order. One string gives one record. A record is at most the
            signs and one byte longer than its text's UTF-8.

        Raises:
            TypeError: a text is not a string.
            ValueError: it is not valid Unicode, or this model does not write records.
        """
        records = self._record_codec("compress").to_records(checked_texts(texts), searchable)
        return records[0] if isinstance(texts, str) else records

    def from_bytes(
        self, records: Record | Iterable[Record], searchable: bool = True, *, check: bool = True
    ) -> Any:
        """Turn records back into their texts, exactly.

        Args:
            records: one record, or any ordered iterable of them, written with these weights.
            searchable: the value that `to_bytes` was given.
            check: refuse a searchable record whose text does not have its signs, which takes an
                encoding. Unchecked, or with no signs, a damaged record usually gives a wrong text.

        Returns:
            A list of strings, in order. One record gives one string.

        Raises:
            TypeError: a record is not `bytes` or the like.
            ValueError: a record is damaged or from other weights, or this model writes none.
        """
        codec, listed = self._record_codec("decompress"), checked_records(records)
        texts = codec.from_records(listed, searchable)
        if check and searchable:
            check_signs(codec, listed, texts)
        return texts[0] if isinstance(records, Record) else texts

    # The rest is internal.

    @property
    def writes_records(self) -> bool:
        return self._stored is not None or self.tokens.model.config.writes_records

    @property
    def records(self) -> RecordCodec:
        """What writes records, with the weights as they are now."""
        return self._record_codec("compress")

    @property
    def tokens(self) -> TokenCodec:
        """The torch model and its tokenizer, which are loaded if they have not been."""
        if self._tokens is None:
            with full_install():
                from .devices import best_device
                from .loading import load_stored
            with _loading_torch:
                if stored := self._tokens is None and self._stored:
                    model, tokenizer = load_stored(stored)
                    self._tokens = _token_codec(model.to(self._device or best_device()), tokenizer)
        return cast("TokenCodec", self._tokens)

    @property
    def inner(self) -> RecordCodec | TokenCodec:
        """Whichever of those two writes what this model stores, and so names its weights."""
        return self.records if self.writes_records else self.tokens

    def _record_codec(self, instead: str) -> RecordCodec:
        if not self.writes_records:
            raise ValueError(
                f"this model keeps text in vectors, not records; use {instead}, or load "
                "sentcomp-base"
            )
        stored = self._stored
        return stored.records if stored else cast("CausalCodec", self.tokens).records()

    def _check_exact_vectors(self, instead: str) -> None:
        if self.writes_records:
            raise ValueError(f"this model's vectors hold meaning, not exact text; use {instead}")


def _token_codec(
    model: SentCompForReconstruction, tokenizer: PreTrainedTokenizerFast
) -> TokenCodec:
    from .causal import CausalCodec
    from .tokens import TokenCodec

    kind = CausalCodec if model.config.writes_records else TokenCodec
    return kind(model, tokenizer)
