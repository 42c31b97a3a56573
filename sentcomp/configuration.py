"""The architecture's settings. Copied into every checkpoint, so it imports only transformers."""

import numbers

from transformers import BertConfig
from transformers.activations import ACT2FN
from transformers.utils.versions import require_version

# A checkpoint runs this file first. On 4.x, the others would fail with no hint of the cause.
require_version("transformers>=5.27", "Run: pip install --upgrade 'transformers>=5.27,<6'")
require_version("torch>=2.9", "Run: pip install --upgrade torch")

_FORMAT_VERSION = 1
_BERT_VOCAB_SIZE, _BERT_CLS_ID, _BERT_SEP_ID = 30522, 101, 102

_AUTOMATIC = -1  # as a default; BERT's field takes only a whole number
INFINITY = ("inf", "infinity", "∞")  # spellings of m = ∞, which a config holds as `None`

_MOST_NOISE = 1_000_000  # far more would overflow float32
# With the causal design, float32 holds the sum of this many products of int8 numbers exactly.
_LONGEST_EXACT_SUM = 1024

# No recipe sets these: they come from the tokenizer or the format, or only BERT's heads read them.
FIXED_FIELDS = {
    *("pad_token_id", "bos_token_id", "eos_token_id", "meaning_vocab_size", "format_version"),
    *("type_vocab_size", "use_cache", "classifier_dropout", "is_decoder", "add_cross_attention"),
}
# The fields that only some designs read. Recipes and `config.json` follow this table.
_PAPER_FIELDS = {"multiplier", "num_sampled_tokens", "training_noise"}
_ONE_PASS_FIELDS = {
    *_PAPER_FIELDS,
    *("position_encoding", "pass_through_init", "share_layers"),
    *("relative_positions", "any_order", "num_passes", "context_size"),
}
_SHAPE_FIELDS = {"embedding_size", "decoder_hidden_size", "num_decoder_layers"}
_DESIGN_FIELDS = {
    "paper": _PAPER_FIELDS,
    "pooled": {
        *_ONE_PASS_FIELDS,
        *("key_init", "tie_word_embeddings", "cosine_logits", "length_from", "int8_matrices"),
    },
    "packed": {*_ONE_PASS_FIELDS, "meaning_size", "meaning_vocab_size", "meaning_scale"},
    "causal": {
        *("encoder_hidden_size", "num_decoder_heads", "decoder_intermediate_size"),
        *("num_common_tokens", "token_block_size"),
    },
}
_CHOICES = {
    "position_encoding": ("sinusoidal", "learned", "binding", "packing"),
    "hidden_act": tuple(ACT2FN),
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
    "encoder_hidden_size": 1,
    "num_decoder_heads": 1,
    "decoder_intermediate_size": 1,
    "num_common_tokens": 1,
    "token_block_size": 1,
    "training_noise": 0,
    "relative_positions": 0,
}


def unused_fields(*designs: str) -> set[str]:
    """The config's fields that none of these designs reads. A new design may read them all."""
    optional = set().union(*_DESIGN_FIELDS.values())
    return optional.difference(*(_DESIGN_FIELDS.get(design, optional) for design in designs))


def paper_heads(*widths: int) -> int:
    """The attention heads for layers of these widths: 12 or 16, "depending on divisibility"."""
    return 16 if any(width % 12 for width in widths) else 12


class SentCompConfig(BertConfig):
    """A sentence autoencoder. The defaults are the paper's model at ℓ = 3, d = 768, m = 1.

    BERT's fields keep their meaning: `hidden_size` is d, the size of a sentence vector,
    `num_hidden_layers` is ℓ on each side, and `max_position_embeddings` is the longest
    sentence in tokens, special tokens included.

    Args:
        num_attention_heads: by default as in the paper, 12 if that divides d and otherwise 16.
        multiplier: m, how many decoder positions get the vector; the rest get ones. "inf",
            `math.inf` and `None` are all of them, and are held as `None`.
        design: a name given to `register_design`, or a built-in one. `None` is "paper" unless a
            field below departs from it, and then "packed" with packing and "pooled" otherwise.
            "causal" gives a vector of meaning alone, and writes records.
        position_encoding: how a token's place is marked. "sinusoidal" and "learned" add a vector,
            "binding" multiplies by a learned key, and "packing" lays token codes side by side.
        key_init: how binding keys start: "random" signs, or an "orthogonal" cosine basis.
        embedding_size: width of a factorised table of unit-RMS token codes. `None` is full width.
            With the causal design, the width of the decoder's table.
        tie_word_embeddings: score the decoder's output against the input table.
        cosine_logits: score by cosine, with a learned scale and a bias per token.
        pass_through_init: start with an encoder that averages and layers that change nothing.
        decoder_hidden_size: width of the decoder's layers, if not d.
        num_decoder_layers: depth of the decoder, if not ℓ.
        share_layers: as in ALBERT, each side has one layer and applies it at every depth.
        relative_positions: as in XLNet, the decoder's attention knows how far apart two tokens
            are, up to this distance. 0 is without.
        any_order: as in XLNet, train the decoder with a random part of the tokens revealed.
        num_passes: with `any_order`, decode in so many passes, each fixing the surest tokens.
        length_from: "head" is a linear classifier on the detached vector; "end_token" looks for
            the end token's code at every position. Packing stores the length, and uses neither.
        num_sampled_tokens: train on the batch's tokens and this many random ones, not on all.
        training_noise: mean level of the noise put on vectors in training.
        int8_matrices: with the pooled design, a finished run rounds its layers and positions to
            int8, and its file holds them so.
        meaning_size: with packing, how many leading numbers carry meaning. The encoder's layers
            work at this width.
        meaning_vocab_size: the meaning table's rows, where tokens like " The" and " the" share one.
        meaning_scale: RMS of those numbers, where a token code's is 1.
        context_size: with packing, width of the decoder's guess at a token from its context.
            With `any_order`, also the width of the table of revealed tokens.
        encoder_hidden_size: with the causal design, width of the encoder's layers, if not d.
        num_decoder_heads: with the causal design, the decoder's heads, if not the encoder's.
        decoder_intermediate_size: likewise, the decoder's feed-forward width.
        num_common_tokens: with the causal design, how many symbols the first softmax names.
        token_block_size: the others are in blocks of this size, and take a second softmax.

    Raises:
        ValueError: a value is out of range, or two values do not go together.
    """

    model_type = "sentcomp"
    keys_to_ignore_at_inference = ["last_hidden_state"]  # noqa: RUF012 (`Trainer` adds a list)

    num_hidden_layers: int = 3
    num_attention_heads: int = _AUTOMATIC
    tie_word_embeddings: bool = False
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    design: str | None = None
    multiplier: int | None = 1
    position_encoding: str = "sinusoidal"
    key_init: str = "random"
    embedding_size: int | None = None
    cosine_logits: bool = False
    pass_through_init: bool = False
    decoder_hidden_size: int | None = None
    num_decoder_layers: int | None = None
    share_layers: bool = False
    relative_positions: int = 0
    any_order: bool = False
    num_passes: int = 1
    length_from: str = "head"
    num_sampled_tokens: int | None = None
    training_noise: float = 0.0
    int8_matrices: bool = False
    meaning_size: int = 0
    meaning_vocab_size: int | None = None
    meaning_scale: float = 0.5
    context_size: int = 16
    encoder_hidden_size: int | None = None
    num_decoder_heads: int | None = None
    decoder_intermediate_size: int | None = None
    num_common_tokens: int = 1024
    token_block_size: int = 128
    format_version: int = _FORMAT_VERSION

    def __post_init__(self, **kwargs: object) -> None:
        if self.vocab_size == _BERT_VOCAB_SIZE and self.bos_token_id is self.eos_token_id is None:
            self.bos_token_id, self.eos_token_id = _BERT_CLS_ID, _BERT_SEP_ID
        if self.num_attention_heads == _AUTOMATIC:
            decoder_width = 0 if self.num_decoder_heads else self.decoder_width
            encoder_width = self.meaning_size or self.encoder_width
            self.num_attention_heads = paper_heads(encoder_width, decoder_width)
        super().__post_init__(**kwargs)
        self._check_values()
        if self.design == "causal":
            self._check_causal()
        else:
            self._check_combinations()

    def __setattr__(self, key: str, value: object) -> None:
        """`from_pretrained` sets its overrides this way, and not through the constructor."""
        if key == "multiplier" and str(value).lower() in INFINITY:
            value = None
        elif key == "multiplier" and not isinstance(value, numbers.Integral | None):
            raise ValueError(f'multiplier is {value!r}; it must be a whole number, or "inf"')
        super().__setattr__(key, value)

    def to_diff_dict(self) -> dict[str, object]:
        """What `config.json` holds. It leaves out other designs' fields, unless they were set."""
        saved = super().to_diff_dict()
        for name in unused_fields(self.design_name):
            if getattr(self, name) == getattr(SentCompConfig, name):
                saved.pop(name, None)
        return saved

    @property
    def design_name(self) -> str:
        """`design`, or else the one that the other fields imply."""
        if self.design:
            return self.design
        if self.position_encoding == "packing":
            return "packed"
        return "pooled" if self.departures_from_paper else "paper"

    @property
    def departures_from_paper(self) -> list[str]:
        """The fields that ask for something that the paper's model does not have."""
        names = sorted((_DESIGN_FIELDS["pooled"] | _SHAPE_FIELDS) - _PAPER_FIELDS)
        return [name for name in names if getattr(self, name) != getattr(SentCompConfig, name)]

    @property
    def writes_records(self) -> bool:
        """Whether exact text comes from a record, and only a best guess from the vector."""
        return self.design == "causal"

    @property
    def has_meaning(self) -> bool:
        """Whether some or all of the vector is a search embedding."""
        return bool(self.meaning_size) or self.writes_records

    @property
    def projection_dim(self) -> int:
        """The size of `embed`'s result, under the name that sentence-transformers looks for."""
        return self.meaning_size or self.hidden_size

    @property
    def end_ids(self) -> tuple[int, int]:
        """With the causal design, which must have both: the ids that start and end a text."""
        assert self.bos_token_id is not None and self.eos_token_id is not None
        return self.bos_token_id, self.eos_token_id

    @property
    def encoder_width(self) -> int:
        return self.encoder_hidden_size or self.hidden_size

    @property
    def decoder_heads(self) -> int:
        return self.num_decoder_heads or self.num_attention_heads

    @property
    def decoder_inner_size(self) -> int:
        return self.decoder_intermediate_size or self.intermediate_size

    @property
    def row_size(self) -> int:
        """With the causal design: the numbers in a row of the decoder's table."""
        return self.embedding_size or self.hidden_size

    @property
    def decoder_width(self) -> int:
        return self.decoder_hidden_size or self.hidden_size

    @property
    def decoder_depth(self) -> int:
        return (
            self.num_hidden_layers if self.num_decoder_layers is None else self.num_decoder_layers
        )

    @property
    def length_code_size(self) -> int:
        """With packing: the numbers that hold the length's bits, and one for their parity."""
        return self.max_position_embeddings.bit_length() + 1

    @property
    def wording_size(self) -> int:
        """With packing: the numbers that a sentence's tokens share."""
        return self.hidden_size - self.meaning_size - self.length_code_size

    def check_passes(self) -> None:
        """`num_passes` may be changed after loading, so decoding checks it again."""
        if self.num_passes < 1:
            raise ValueError(f"num_passes is {self.num_passes}; it must be at least 1")
        if self.num_passes > 1 and not self.any_order:
            raise ValueError(f"{self.num_passes} passes need a model trained with any_order")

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
        if self.training_noise > _MOST_NOISE:
            raise ValueError(
                f"training_noise is {self.training_noise}; the most is {_MOST_NOISE:,}"
            )
        self.check_passes()
        if not self.meaning_scale > 0:
            raise ValueError(f"meaning_scale is {self.meaning_scale}; it must be above 0")

    def _check_causal(self) -> None:
        sides = {
            "encoder": (self.encoder_width, self.num_attention_heads),
            "decoder": (self.decoder_width, self.decoder_heads),
        }
        for side, (width, heads) in sides.items():
            if width % heads:
                raise ValueError(f"the {side}'s width {width} is not a multiple of {heads} heads")
        summed = {
            "embedding_size": self.row_size,
            "decoder_hidden_size": self.decoder_width,
            "decoder_intermediate_size": self.decoder_inner_size,
            "max_position_embeddings": self.max_position_embeddings,
        }
        for name, size in summed.items():
            if size > _LONGEST_EXACT_SUM:
                raise ValueError(f"{name} is {size}; exact coding allows {_LONGEST_EXACT_SUM}")
        if self.hidden_size % 8 or self.hidden_size > self.row_size:
            raise ValueError(
                f"hidden_size is {self.hidden_size}; its signs must fill whole bytes, and "
                f"embedding_size {self.row_size} must be no less"
            )
        if self.num_common_tokens > self.vocab_size:
            raise ValueError(f"num_common_tokens is over the vocabulary's {self.vocab_size}")
        if self.max_position_embeddings < 4 or None in (self.bos_token_id, self.eos_token_id):
            raise ValueError(
                "the causal design needs a bos_token_id, an eos_token_id, and 4 positions or more"
            )
        for name in ("share_layers", "meaning_size", "relative_positions", "any_order"):
            if getattr(self, name):
                raise ValueError(f"the causal design does not take {name}; leave it out")

    def _check_combinations(self) -> None:
        encoder_field = "meaning_size" if self.meaning_size else "hidden_size"
        decoder_field = "decoder_hidden_size" if self.decoder_hidden_size else "hidden_size"
        for name in (encoder_field, decoder_field):
            if getattr(self, name) % self.num_attention_heads:
                raise ValueError(
                    f"{name} {getattr(self, name)} is not a multiple of num_attention_heads "
                    f"{self.num_attention_heads}; change one of them"
                )
        binding = self.position_encoding == "binding"
        packing = self.position_encoding == "packing"
        if self.design in ("pooled", "packed") and packing != (self.design == "packed"):
            raise ValueError("design 'packed' and position_encoding 'packing' go together")
        if packing and self.int8_matrices:
            raise ValueError("int8_matrices does not go with position_encoding 'packing'")
        if packing != bool(self.meaning_size):
            raise ValueError("position_encoding 'packing' and a meaning_size go together")
        if (binding or packing) and (self.embedding_size is None or self.multiplier is not None):
            raise ValueError(
                f"position_encoding {self.position_encoding!r} needs an embedding_size and an "
                "infinite multiplier (None)"
            )
        if packing and self.wording_size < 2 * self.max_position_embeddings:
            raise ValueError(
                f"hidden_size {self.hidden_size} leaves {self.wording_size} numbers for wording, "
                f"under 2 for each of max_position_embeddings {self.max_position_embeddings}; "
                "lower that or meaning_size"
            )
        if (self.embedding_size or 0) > min(self.hidden_size, self.decoder_width):
            raise ValueError(f"embedding_size {self.embedding_size} is wider than the model")
        if self.tie_word_embeddings and not self.embedding_size and self.decoder_hidden_size:
            raise ValueError("tie_word_embeddings with a decoder_hidden_size needs embedding_size")
        if self.key_init == "orthogonal" and not binding:
            raise ValueError("key_init 'orthogonal' needs position_encoding 'binding'")
        if self.length_from == "end_token" and (not binding or self.eos_token_id is None):
            raise ValueError(
                "length_from 'end_token' needs position_encoding 'binding' and an eos_token_id"
            )
