"""`SentenceLM`: a language model that takes and gives plain text."""

import math
import operator
import os
from collections.abc import Iterable
from typing import Self

import torch

from ..codec.devices import best_device
from ..records.checks import checked_texts
from ..runtime.bundled import LANGUAGE_MODEL
from ..runtime.terminal import progress
from .encoders import load_encoder
from .generation import generate, sampler
from .loading import load_model
from .modeling import SentenceLMModel
from .reader import Reader, document_nats, each_sentence, size_of


class SentenceLM:
    """A language model that reads each earlier sentence as one vector.

    `from_pretrained` makes one. Its `model` is an ordinary transformers model, and the constructor
    takes such a model, as `AutoModel` loads it.

    >>> lm = SentenceLM.from_pretrained()
    >>> len(lm.generate("The ferry left at six.", sentences=2))
    2
    """

    def __init__(self, model: SentenceLMModel) -> None:
        if not isinstance(model, SentenceLMModel):
            raise TypeError(
                f"expected a language model, not {type(model).__name__}; to load one by name, use "
                "SentenceLM.from_pretrained"
            )
        self.model = model.eval()

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | os.PathLike[str] = LANGUAGE_MODEL,
        *,
        encoder: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
    ) -> Self:
        """Load a language model, with the frozen encoder that it was trained with.

        Args:
            name_or_path: the bundled model's name, a folder, or a Hub id.
            encoder: where that encoder is, if it has moved.
            device: where the model runs. By default, a GPU if there is one.
            revision: a branch, tag or commit of a Hub repository.
            token: a Hub token, for a private repository.

        Raises:
            OSError: either model is missing or damaged.
            ValueError: it is not a language model, or the encoder is not its own.
        """
        model = load_model(name_or_path, revision, token)
        model.use_encoder(load_encoder(model.config, encoder))
        return cls(model.to(device or best_device()))

    def generate(
        self, prompt: str = "", sentences: int = 3, *, seed: int = 0, temperature: float = 0.8
    ) -> list[str]:
        """Continue a text.

        Args:
            prompt: whole sentences at the top of a document, or nothing to start one. If there are
                more than the context holds, the last are used, and a warning says so.
            sentences: how many to write.
            seed: the same seed gives the same text on the same machine.
            temperature: 0 always takes the likeliest token.

        Returns:
            The new sentences, without the prompt.

        Raises:
            TypeError: `prompt` is not a string, or `sentences` or `seed` is not an integer.
            ValueError: a number is out of range, or `prompt` is not valid Unicode.
        """
        if not isinstance(prompt, str):
            raise TypeError(f"the prompt is {type(prompt).__name__}, not a string")
        if operator.index(sentences) < 0:
            raise ValueError(f"sentences is {sentences}; it must be 0 or more")
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature is {temperature}; it must be 0 or more")
        (prompt,) = checked_texts(prompt)
        return list(generate(self.model, prompt, sentences, sampler(temperature, seed)))

    def bits_per_byte(self, documents: Iterable[Iterable[str]], context: bool = True) -> float:
        """Score text. A sentence's bytes are those of its UTF-8, and one for its end.

        Args:
            documents: each is a list of its sentences, in order.
            context: if false, each sentence is scored with no sight of the earlier ones.

        Returns:
            The bits of all the sentences, over their bytes. Lower is better.

        Raises:
            TypeError: a document is not a list of strings.
            ValueError: there are no sentences, or one is not valid Unicode.
        """
        reader, nats, size = Reader(self.model.config, self.model.encoder), 0.0, 0
        with progress("Scoring", None, "sentences", leave=False) as bar:
            for document in documents:
                if isinstance(document, str):
                    raise TypeError("expected documents that are lists of sentences, not strings")
                texts = checked_texts(document)
                pieces = reader.pieces(texts)
                runs = [pieces] if context else each_sentence(pieces)
                for cost in document_nats(self.model, reader, runs):
                    nats += cost
                    bar.update()
                size += sum(map(size_of, texts))
        if not size:
            raise ValueError("there are no sentences to score; pass at least one")
        return nats / math.log(2) / size
