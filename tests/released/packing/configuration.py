"""The architecture's settings. Copied into every checkpoint, so it imports only transformers."""

from typing import Any

from transformers import BertConfig

_FORMAT_VERSION = 1
_BERT_VOCAB_SIZE, _BERT_CLS_ID, _BERT_SEP_ID = 30522, 101, 102

_CHOICES = {
    "position_encoding": ("sinusoidal", "learned", "binding", "packing"),
    "key_init": ("random", "orthogonal"),
    "length_from": ("head", "end_token"),
}
_MINIMUMS = {
    "vocab_size": 2,
    "hidden_size": 1,
    "num_hidden_layers": 0,
    "num_attention_heads": 1,
    "intermediate_size": 1,
    "max_position_embeddings": 2,
    "multiplier": 1,
    "embedding_size": 1,
    "decoder_hidden_size": 1,
    "num_decoder_layers": 0,
    "num_sampled_tokens": 1,
    "meaning_size": 0,
    "meaning_vocab_size": 1,
    "context_size": 1,
    "training_noise": 0,
}


class SentCompConfig(BertConfig):
    """A sentence autoencoder. The defaults are the paper's model at ℓ = 3, d = 768, m = 1.

    BERT's fields keep their meaning: `hidden_size` is d, the size of a sentence vector,
    `num_hidden_layers` is ℓ on each side, and `max_position_embeddings` is the longest
    sentence in tokens, special tokens included.

    Args:
        multiplier: m, how many decoder positions get the vector; the rest get ones. `None` is all.
        position_encoding: how a token's place is marked. "sinusoidal" and "learned" add a vector,
            "binding" multiplies by a learned key, and "packing" lays token codes side by side.
        key_init: how binding keys start: "random" signs, or an "orthogonal" cosine basis.
        embedding_size: width of a factorised table of unit-RMS token codes. `None` is full width.
        tie_word_embeddings: score the decoder's output against the input table.
        cosine_logits: score by cosine, with a learned scale and a bias per token.
        pass_through_init: start with an encoder that averages and layers that change nothing.
        decoder_hidden_size: width of the decoder's layers, if not d.
        num_decoder_layers: depth of the decoder, if not ℓ.
        share_layers: as in ALBERT, each side has one layer and applies it at every depth.
        length_from: "head" is a linear classifier on the detached vector; "end_token" looks for
            the end token's code at every position. Packing stores the length, and uses neither.
        num_sampled_tokens: train on the batch's tokens and this many random ones, not on all.
        training_noise: mean level of the noise put on vectors in training.
        meaning_size: with packing, how many leading numbers carry meaning. The encoder's layers
            work at this width.
        meaning_vocab_size: the meaning table's rows, where tokens like " The" and " the" share one.
        meaning_scale: RMS of those numbers, where a token code's is 1.
        context_size: with packing, width of the decoder's guess at a token from its context.
    """

    model_type = "sentcomp"

    num_hidden_layers: int = 3
    tie_word_embeddings: bool = False
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    multiplier: int | None = 1
    position_encoding: str = "sinusoidal"
    key_init: str = "random"
    embedding_size: int | None = None
    cosine_logits: bool = False
    pass_through_init: bool = False
    decoder_hidden_size: int | None = None
    num_decoder_layers: int | None = None
    share_layers: bool = False
    length_from: str = "head"
    num_sampled_tokens: int | None = None
    training_noise: float = 0.0
    meaning_size: int = 0
    meaning_vocab_size: int | None = None
    meaning_scale: float = 0.5
    context_size: int = 16
    format_version: int = _FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.vocab_size == _BERT_VOCAB_SIZE and self.bos_token_id is self.eos_token_id is None:
            self.bos_token_id, self.eos_token_id = _BERT_CLS_ID, _BERT_SEP_ID
        super().__post_init__(**kwargs)
        self._check_values()
        self._check_combinations()

    @property
    def _encoder_width(self) -> int:
        return self.meaning_size or self.hidden_size

    @property
    def _decoder_width(self) -> int:
        return self.decoder_hidden_size or self.hidden_size

    @property
    def _decoder_depth(self) -> int:
        return (
            self.num_hidden_layers if self.num_decoder_layers is None else self.num_decoder_layers
        )

    @property
    def _length_code_size(self) -> int:
        """With packing: the numbers that hold the length's bits, and one for their parity."""
        return self.max_position_embeddings.bit_length() + 1

    @property
    def _wording_size(self) -> int:
        """With packing: the numbers that a sentence's tokens share."""
        return self.hidden_size - self.meaning_size - self._length_code_size

    def _check_values(self) -> None:
        if self.format_version > _FORMAT_VERSION:
            raise ValueError(
                f"this checkpoint has format version {self.format_version}, and this code reads "
                f"up to {_FORMAT_VERSION}; upgrade sentcomp"
            )
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(
                    f"{name} is {getattr(self, name)!r}; choose one of {', '.join(choices)}"
                )
        for name, minimum in _MINIMUMS.items():
            value = getattr(self, name)
            if value is not None and not value >= minimum:
                raise ValueError(f"{name} is {value}; it must be at least {minimum}")
        for name in ("hidden_dropout_prob", "attention_probs_dropout_prob"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be from 0 to below 1")
        if not self.meaning_scale > 0:
            raise ValueError(f"meaning_scale is {self.meaning_scale}; it must be above 0")

    def _check_combinations(self) -> None:
        encoder_field = "meaning_size" if self.meaning_size else "hidden_size"
        decoder_field = "decoder_hidden_size" if self.decoder_hidden_size else "hidden_size"
        for name in (encoder_field, decoder_field):
            if getattr(self, name) % self.num_attention_heads:
                raise ValueError(
                    f"{name} {getattr(self, name)} is not a multiple of num_attention_heads "
                    f"{self.num_attention_heads}; change one of them"
                )
        binding, packing = (self.position_encoding == kind for kind in ("binding", "packing"))
        if packing != bool(self.meaning_size):
            raise ValueError("position_encoding 'packing' and a meaning_size go together")
        if (binding or packing) and (self.embedding_size is None or self.multiplier is not None):
            raise ValueError(
                f"position_encoding {self.position_encoding!r} needs an embedding_size and an "
                "infinite multiplier (None)"
            )
        if packing and self._wording_size < 2 * self.max_position_embeddings:
            raise ValueError(
                f"hidden_size {self.hidden_size} leaves {self._wording_size} numbers for wording, "
                f"under 2 for each of max_position_embeddings {self.max_position_embeddings}; "
                "lower that or meaning_size"
            )
        if (self.embedding_size or 0) > min(self.hidden_size, self._decoder_width):
            raise ValueError(f"embedding_size {self.embedding_size} is wider than the model")
        if self.tie_word_embeddings and not self.embedding_size and self.decoder_hidden_size:
            raise ValueError("tie_word_embeddings with a decoder_hidden_size needs embedding_size")
        if self.key_init == "orthogonal" and not binding:
            raise ValueError("key_init 'orthogonal' needs position_encoding 'binding'")
        if self.length_from == "end_token" and (not binding or self.eos_token_id is None):
            raise ValueError(
                "length_from 'end_token' needs position_encoding 'binding' and an eos_token_id"
            )
