"""What a design of autoencoder must provide, and the part that one-pass designs share."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration import SentCompConfig
from .modeling_layers import length_mask, resize_table
from .modeling_readout import Readout, best_nearby_tokens, sampled_cross_entropy

IGNORED_LABEL = -100
_SHARE_SHOWN_NOTHING = 0.25  # of training sentences, because every first pass is like that


class Reconstruction(NamedTuple):
    loss: Tensor | None  # summed over the batch, or `None` without labels
    logits: Tensor | None  # (batch, length, vocabulary), or `None` under sampled softmax


class Decoding(NamedTuple):
    token_ids: Tensor  # (batch, longest), padded, with special tokens
    lengths: Tensor  # (batch,)
    margins: Tensor  # (batch,): the narrowest relative lead of any token chosen


class Design(nn.Module, ABC):
    """An encoder and a decoder. Masks are `(batch, length)`, and true at real tokens.

    `SentCompForReconstruction` checks the input, adds the training noise and averages the loss.
    """

    token_table: nn.Embedding
    encodes_any_length = False  # if not, `max_position_embeddings` is the limit
    tokens_per_decoding = 4096  # the size of batch that `decode` is quickest with
    source_files: ClassVar[dict[str, bytes]] = {}  # a user's design's code, to save with it

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def start(self) -> None:
        """Set the weights that do not start as in BERT. Runs once, without gradients."""

    @abstractmethod
    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """The `(batch, hidden_size)` vectors."""

    @abstractmethod
    def reconstruct(
        self, vectors: Tensor, input_ids: Tensor, mask: Tensor, labels: Tensor | None
    ) -> Reconstruction:
        """The decoder's pass in training and scoring, over the positions in `mask`.

        `input_ids` are what the encoder read, for a decoder that is shown the earlier tokens.
        """

    @abstractmethod
    def decode(self, vectors: Tensor, lengths: Tensor | None) -> Decoding:
        """The tokens of one or more vectors. With no `lengths`, it must find those too."""

    def read_lengths(self, vectors: Tensor) -> tuple[Tensor, Tensor] | None:
        """Each vector's length and the margin by which it won, if known before decoding."""
        return None

    def resize_vocabulary(self, size: int) -> None:
        """Give everything that has a row for each token so many rows."""
        raise ValueError("this model's vocabulary is fixed, because its records depend on it")

    def may_be_foreign(self, vectors: Tensor) -> Tensor:
        """`(batch,)`, from a quick look: true where `encode` cannot have written the vector."""
        return torch.zeros(len(vectors), dtype=torch.bool, device=vectors.device)

    def round_for_storage(self) -> None:
        """Called without gradients at the end of a run, so that `stored_weights` loses nothing."""

    def stored_weights(self) -> dict[str, Tensor]:
        """The state dict as a file should hold it. `finish_loading` undoes any change."""
        return self.state_dict()

    def finish_loading(self) -> None:
        """Called without gradients, once a file's weights are in place."""


class Revealed(NamedTuple):
    """What a decoder is shown."""

    token_ids: Tensor  # (batch, length); any valid id outside `where`
    where: Tensor  # (batch, length), true at the tokens that it may see


class RevealedTokens(nn.Module):
    """What the revealed tokens add to the decoder's input, each at its own position."""

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        self.revealed_table = nn.Embedding(config.vocab_size, config.context_size)
        self.projection = nn.Linear(config.context_size, config.decoder_width)

    def forward(self, revealed: Revealed) -> Tensor:
        """`(batch, length, width)`, and zero at the other positions."""
        rows = self.projection(self.revealed_table(revealed.token_ids))
        return rows * revealed.where[..., None]


def reveal_at_random(token_ids: Tensor, allowed: Tensor) -> Revealed:
    """The start of a random order of each sentence's `allowed` tokens, cut at a random point."""
    draws = torch.rand(len(allowed), 1, device=allowed.device)
    shares = (draws - _SHARE_SHOWN_NOTHING) / (1 - _SHARE_SHOWN_NOTHING)
    where = allowed & (torch.rand(allowed.shape, device=allowed.device) < shares)
    return Revealed(token_ids * where, where)


def least_sure(leads: Tensor, candidates: Tensor, counts: Tensor) -> Tensor:
    """`(batch, length)`: true at the `counts` of each row's candidates that lead by the least."""
    order = leads.masked_fill(~candidates, math.inf).argsort(dim=1, stable=True)
    return candidates & (order.argsort(dim=1) < counts[:, None])


class OnePassDesign(Design):
    """A design that reads the length from the vector, and then every token at once.

    With `any_order`, after XLNet (Yang et al., 2019), training shows the decoder a random part of
    the sentence. Decoding may then repeat the pass, showing it the tokens that it was surest of.
    """

    revealed_tokens: RevealedTokens  # only with `any_order`

    @abstractmethod
    def length_logits(self, vectors: Tensor) -> Tensor:
        """`(batch, positions)`: a score for each position as the last one."""

    @abstractmethod
    def read(
        self, vectors: Tensor, mask: Tensor, revealed: Revealed | None = None
    ) -> list[Readout]:
        """The decoder's output. Together, the readouts cover each position in `mask` once.

        Tokens are `revealed` only with `any_order`.
        """

    def reconstruct(
        self, vectors: Tensor, input_ids: Tensor, mask: Tensor, labels: Tensor | None
    ) -> Reconstruction:
        """The loss is the cross entropy of the tokens and of the length."""
        revealed = None
        if self.config.any_order and self.training and labels is not None:
            revealed = reveal_at_random(labels, mask & (labels != IGNORED_LABEL))
            labels = labels.masked_fill(revealed.where, IGNORED_LABEL)
        readouts = self.read(vectors, mask, revealed)
        logits = None
        samples = self.config.num_sampled_tokens if self.training and labels is not None else None
        if not samples:
            pieces = [readout.queries @ readout.table.T for readout in readouts]
            logits = pieces[0].new_zeros(*mask.shape, self.config.vocab_size)
            for readout, piece in zip(readouts, pieces, strict=True):
                logits[readout.where] = piece
        if labels is None:
            return Reconstruction(None, logits)

        length_logits = self.length_logits(vectors).float()
        loss = F.cross_entropy(length_logits, mask.sum(1) - 1, reduction="sum")
        for index, readout in enumerate(readouts):
            if samples:
                readout = readout.at(labels != IGNORED_LABEL)
                loss = loss + sampled_cross_entropy(readout, labels[readout.where], samples)
            else:
                targets = labels[readout.where]
                loss = loss + F.cross_entropy(pieces[index].float(), targets, reduction="sum")
        return Reconstruction(loss, logits)

    def resize_vocabulary(self, size: int) -> None:
        resize_table(self.token_table, size)
        if self.config.any_order:
            resize_table(self.revealed_tokens.revealed_table, size)

    def read_lengths(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.length_logits(vectors)
        logits[:, 0] = torch.finfo(logits.dtype).min  # no sentence is shorter than [CLS] [SEP]
        scores, places = logits.topk(2)
        return places[:, 0] + 1, (scores[:, 0] - scores[:, 1]) / scores.abs().amax(1)

    def decode(self, vectors: Tensor, lengths: Tensor | None) -> Decoding:
        config = self.config
        config.check_passes()
        if lengths is None:
            lengths, _ = self.read_lengths(vectors)
        mask = length_mask(lengths, int(lengths.max()))
        token_ids, margins = self._choose_tokens(vectors, mask)
        rows = torch.arange(len(vectors), device=vectors.device)
        for special_id, place in ((config.bos_token_id, 0), (config.eos_token_id, lengths - 1)):
            if isinstance(special_id, int):
                token_ids[rows, place], margins[rows, place] = special_id, math.inf
        return Decoding(token_ids, lengths, margins.amin(1))

    def _choose_tokens(self, vectors: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's token and relative margin. A pass fixes an equal share of them."""
        passes, lengths = self.config.num_passes, mask.sum(1)
        token_ids = torch.full_like(mask, self.config.pad_token_id or 0, dtype=torch.long)
        margins = torch.full_like(mask, math.inf, dtype=torch.float32)
        leads = torch.zeros_like(margins)  # in logits
        unfixed, revealed = mask, None
        for passes_left in reversed(range(passes)):
            for readout in self.read(vectors, mask, revealed):
                where, queries, table, code_size = readout.at(unfixed) if revealed else readout
                found, own_margins = best_nearby_tokens(queries.to(table.dtype), table, code_size)
                token_ids[where], margins[where] = found, own_margins.float()
                if passes_left:
                    leads[where] = (own_margins * (queries * table[found]).abs().sum(1)).float()
            counts = lengths * passes_left // passes
            if not counts.any():
                break
            unfixed = least_sure(leads, unfixed, counts)
            revealed = Revealed(token_ids, mask & ~unfixed)
        return token_ids, margins
