"""The paper's model as `paper-muon` trains it. Each change multiplies out exactly.

- Sentences are packed into rows, so there is no padding. The short ones come first, but with a
  limit far under the recipe's the model learns six positions and never more.
- The token table and the head share one thin code for each token, and a bias. So rare tokens need
  no training of their own, and the codes need not learn frequency.
- Each LayerNorm's input loses its mean over the batch, which is saved as a bias. The sinusoids are
  mostly constant, and would drown what differs between sentences.
- Tokens and vectors start small, and each side's first feed-forward units start mostly shut. Which
  units open then depends on the position more than on the token.

Its start is random, and the same for every position. Every shape is fixed and nothing depends on a
tensor's values, so `forward` compiles into one graph and never makes the host wait.
"""

import copy
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.models.bert.modeling_bert import BertLayer, BertOutput, BertSelfOutput

from ...modeling_design import IGNORED_LABEL
from ...modeling_layers import unit_rms
from ...modeling_paper import PaperAutoencoder, sinusoids
from ...modeling_sentcomp import SentCompForReconstruction

# These were chosen in miniature, on validation sentences.
# The RMS at the start of a token's row, of a vector and of a logit; the sinusoids' is 0.7.
_TOKEN_SCALE, _VECTOR_SCALE, _LOGIT_SCALE = 0.1, 0.15, 0.3
# The spread and the mean of the input to each side's first GELUs, of which a ninth start open.
_UNIT_SPREAD, _UNIT_MEAN = 3.3, -4.0

Means = dict[nn.Module, Tensor]  # for each matrix that ends a block, the mean that was taken away


class _Places(NamedTuple):
    """The places at which a layer is worked out: a row's tokens, or its sentences' first ones."""

    is_real: Tensor  # (rows, places)
    may_see: Tensor  # (rows, places, row_length), true at the tokens that a place attends to


def _centred(hidden: Tensor, is_real: Tensor) -> tuple[Tensor, Tensor]:
    """`(rows, places, width)` less its mean over the real places, and that mean."""
    mean = (hidden * is_real[..., None]).sum((0, 1)) / is_real.sum()
    return hidden - mean, mean


def _apply(layer: BertLayer, own: Tensor, hidden: Tensor, at: _Places, means: Means) -> Tensor:
    """A layer's output for the states `own`, which attend to `hidden`.

    It differs from `BertLayer.forward` only in centring the input of each LayerNorm.
    """

    def by_head(states: Tensor) -> Tensor:
        return states.unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)

    def end_block(output: BertSelfOutput | BertOutput, branch: Tensor, residual: Tensor) -> Tensor:
        summed = residual + output.dropout(output.dense(branch))
        summed, means[output.dense] = _centred(summed, at.is_real)
        return output.LayerNorm(summed)

    attention = layer.attention.self
    scores = by_head(attention.query(own)) @ by_head(attention.key(hidden)).mT * attention.scaling
    scores = scores.masked_fill(~at.may_see[:, None], torch.finfo(scores.dtype).min)
    context = attention.dropout(scores.softmax(-1)) @ by_head(attention.value(hidden))
    own = end_block(layer.attention.output, context.transpose(1, 2).flatten(2), own)
    return end_block(layer.output, layer.intermediate(own), own)


class RowModel(nn.Module):
    """The paper's layers on packed rows, with its token table and head held as thin factors."""

    def __init__(self, start: SentCompForReconstruction, code_size: int, counts: Tensor) -> None:
        """Takes over the layers of `start`. `counts` says how often each token occurs."""
        super().__init__()
        self.config, parts = start.config, cast(PaperAutoencoder, start.autoencoder)
        width, limit = start.config.hidden_size, start.config.max_position_embeddings
        self.encoder, self.decoder = parts.encoder, parts.decoder
        self.length_head = parts.length_head
        self.code_table = nn.Parameter(torch.randn(len(counts), code_size))
        self.bias_table = nn.Parameter((counts + 1).log().float())
        self.up = nn.Parameter(torch.randn(code_size, width) * _TOKEN_SCALE / code_size**0.5)
        down = torch.randn(width, code_size) * _LOGIT_SCALE / (width * code_size) ** 0.5
        self.down = nn.Parameter(down)
        self.positions = nn.Buffer(sinusoids(torch.empty(1, limit, width)), persistent=False)
        # A tensor, so that cells that differ only in m share a compiled graph.
        multiplier = torch.tensor(start.config.multiplier or limit)
        self.multiplier = nn.Buffer(multiplier, persistent=False)
        with torch.no_grad():
            self.encoder.in_order[-1].output.LayerNorm.weight.fill_(_VECTOR_SCALE)
            self.length_head.weight.zero_()
            for side in (self.encoder, self.decoder):
                units = side.in_order[0].intermediate.dense
                units.weight.normal_(std=_UNIT_SPREAD / width**0.5)
                units.bias.fill_(_UNIT_MEAN)
        for layer in (*self.encoder.in_order, *self.decoder.in_order):
            for output in (layer.attention.output, layer.output):
                output.dense.bias.requires_grad_(False)  # centring would cancel it

    def forward(
        self,
        input_ids: Tensor,
        lengths: Tensor,
        targets: Tensor,
        candidates: Tensor,
        corrections: Tensor,
    ) -> Tensor:
        """The loss for each token, as the ordinary model counts it.

        Args:
            input_ids: `(rows, row_length)`, sentences end to end and then any padding.
            lengths: `(rows, slots)`, each sentence's tokens and then zeros.
            targets: `(rows, row_length)`, each token's place in `candidates`, and -100 at padding.
            candidates: the tokens that the softmax is taken over.
            corrections: what to add to each of their logits.
        """
        vectors, hidden = self._through_layers(input_ids, lengths, {})
        head = unit_rms(self.code_table[candidates])
        logits = F.linear(hidden @ self.down, head, self.bias_table[candidates] + corrections)
        last_places = torch.where(lengths > 0, lengths - 1, IGNORED_LABEL)
        length_logits = self.length_head(vectors.detach())
        loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="sum")
        loss += F.cross_entropy(length_logits.flatten(0, 1), last_places.flatten(), reduction="sum")
        return loss / lengths.sum()

    def _through_layers(
        self, input_ids: Tensor, lengths: Tensor, means: Means
    ) -> tuple[Tensor, Tensor]:
        """The `(rows, slots, width)` vectors, and the decoder's `(rows, row_length, width)`."""
        columns = torch.arange(input_ids.shape[1], device=input_ids.device)
        ends = lengths.cumsum(1)
        starts = ends - lengths
        is_member = (starts[..., None] <= columns) & (columns < ends[..., None])
        is_real = columns < ends[:, -1:]  # (rows, row_length)
        slots = (ends[..., None] <= columns).sum(1) * is_real  # padding is given the first
        places = columns - starts.gather(1, slots)
        tokens = _Places(is_real, is_member.take_along_dim(slots[..., None], 1))
        leaders = _Places(lengths > 0, is_member)
        positions = self.positions[places]

        hidden = unit_rms(F.embedding(input_ids, self.code_table)) @ self.up + positions
        *earlier, last = self.encoder.layers
        for layer in earlier:
            hidden = _apply(layer, hidden, hidden, tokens, means)
        leading = hidden.take_along_dim((starts * leaders.is_real)[..., None], 1)
        vectors = _apply(last, leading, hidden, leaders, means)

        hidden = vectors.take_along_dim(slots[..., None], 1)
        hidden = torch.where(places[..., None] < self.multiplier, hidden, 1.0) + positions
        for layer in self.decoder.layers:
            hidden = _apply(layer, hidden, hidden, tokens, means)
        return vectors, hidden

    @torch.no_grad()
    def multiplied_out(self, input_ids: Tensor, lengths: Tensor) -> SentCompForReconstruction:
        """An ordinary model, which gives this one's outputs on these rows. They set its means."""
        means: Means = {}
        self.eval()._through_layers(input_ids, lengths, means)
        weights = {
            name: weight.clone()
            for name, weight in self.state_dict().items()
            if name.startswith(("encoder.", "decoder.", "length_head."))
        }
        for name, module in self.named_modules():
            if module in means:
                weights[f"{name}.bias"] -= means[module]
        codes = unit_rms(self.code_table)
        weights["token_table.weight"] = codes @ self.up

        # The paper's head has no bias. But a normalised state n sums to zero, so if the last
        # LayerNorm gives n + 1, then adding a constant to a row of the head adds to its logit.
        norm = f"decoder.layers.{len(self.decoder.layers) - 1}.output.LayerNorm"
        gain, shift = weights[f"{norm}.weight"], weights[f"{norm}.bias"]
        head = codes @ (self.down.T * gain)  # (vocabulary, width)
        biases = self.bias_table + codes @ (shift @ self.down)
        weights["head.weight"] = head + (biases - head.sum(1))[:, None] / len(gain)
        gain.fill_(1)
        shift.fill_(1)

        with torch.device("meta"):
            model = SentCompForReconstruction(copy.deepcopy(self.config))
        model.autoencoder.load_state_dict(weights, assign=True)
        return model.eval()

    @torch.no_grad()
    def with_thin_head(self, ordinary: SentCompForReconstruction) -> SentCompForReconstruction:
        """A copy of `multiplied_out`'s model with the same logits, for about half the work.

        The head's rows span only `code_size` + 1 dimensions, so it works in a basis of those.
        """
        gain = self.decoder.in_order[-1].output.LayerNorm.weight[:, None]
        basis = torch.linalg.qr(F.pad(gain * self.down, (0, 1), value=1.0)).Q
        model = copy.deepcopy(ordinary)
        parts = cast(PaperAutoencoder, model.autoencoder)
        parts.head.weight = nn.Parameter(parts.head.weight @ basis)
        parts.decoder.register_forward_hook(lambda _, inputs, hidden: hidden @ basis)
        return model
