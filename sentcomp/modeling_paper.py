"""The model of "Tiny Transformers Excel at Sentence Compression", in the order of its section 4.

In the paper's symbols, ℓ is `num_hidden_layers`, d is `hidden_size` and m is `multiplier`. Masks
are `(batch, length)`, and true at real tokens. The loss, in `OnePassDesign`, is the cross entropy
of every token at once.
"""

import torch
from torch import Tensor, nn

from .configuration import SentCompConfig
from .modeling_design import OnePassDesign, Revealed
from .modeling_layers import LayerStack, resized
from .modeling_readout import Readout


def sinusoids(hidden: Tensor) -> Tensor:
    """The fixed positions of Vaswani et al. (2017) for a `(batch, length, width)` input."""
    _, length, width = hidden.shape
    rates = 10_000 ** -(torch.arange(0, width, 2, device=hidden.device) / width)
    angles = torch.arange(length, device=hidden.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width].to(hidden.dtype)


class PaperAutoencoder(OnePassDesign):
    """Two stacks of ℓ `BertLayer`s, joined only by the first one's output at the leading token.

    To vary it, override a method in a subclass and give that to `sentcomp.register_design`.
    """

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__(config)
        width, depth = config.hidden_size, config.num_hidden_layers
        self.token_table = nn.Embedding(config.vocab_size, width)
        self.encoder = LayerStack(config, width, depth)
        self.decoder = LayerStack(config, width, depth)  # with no cross-attention
        self.head = nn.Linear(width, config.vocab_size, bias=False)
        self.length_head = nn.Linear(width, config.max_position_embeddings)

    def start(self) -> None:
        """The token table starts as N(0, 1), and all else as in BERT."""
        self.token_table.weight.normal_()

    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """The `(batch, d)` vectors of `(batch, length)` token ids."""
        tokens = self.token_table(input_ids)  # (batch, length, d)
        return self.encoder.leading_token(tokens + sinusoids(tokens), mask)

    def decoder_input(self, vectors: Tensor, length: int) -> Tensor:
        """`(batch, length, d)`: each vector listed m times, and then padded with the constant 1."""
        repeated = vectors[:, None].expand(-1, length, -1)
        if self.config.multiplier is None:  # m = ∞
            return repeated
        is_listed = torch.arange(length, device=vectors.device) < self.config.multiplier
        return torch.where(is_listed[:, None], repeated, 1.0)

    def read(
        self, vectors: Tensor, mask: Tensor, revealed: Revealed | None = None
    ) -> list[Readout]:
        """The logits of every position, as two factors. The mask tells the decoder the length."""
        listed = self.decoder_input(vectors, mask.shape[1])
        hidden = self.decoder(listed + sinusoids(listed), mask)  # (batch, length, d)
        return [Readout(mask, hidden[mask], self.head.weight)]

    def length_logits(self, vectors: Tensor) -> Tensor:
        """`(batch, positions)`: our one addition, so that a vector can be decoded by itself.

        It sends no gradient to the encoder, so the rest trains exactly as it would without it.
        """
        return self.length_head(vectors.detach())

    def resize_vocabulary(self, size: int) -> None:
        super().resize_vocabulary(size)
        if not self.config.tie_word_embeddings:
            self.head.weight, self.head.out_features = resized(self.head.weight, size), size
