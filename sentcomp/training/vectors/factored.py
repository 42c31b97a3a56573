"""The paper's model, held in factors while `paper-quick` trains it.

Positions are added to tokens, so a plain mean forgets their order, and the layers must first find
a way to keep it. This start builds that way in, without text. It gives each position its own units
in the first layer of each side, makes the encoder's last attention a mean, and has the other layers
change nothing.

Training must find the token codes, where each position writes in the vector, and how to read it.
"""

import copy
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers.models.bert.modeling_bert import BertLayer

from ...configuration import SentCompConfig
from ...modeling_layers import unit_rms
from ...modeling_paper import sinusoids
from ...modeling_pooled import PooledAutoencoder
from ...modeling_sentcomp import SentCompForReconstruction
from .factors import GatedPairs, Keys, PairDifferences, ThinLinear, multiply_out

_RANK = 32  # of the thin matrices; a guess
# A gate's neighbour sees at most 0.86 of it, so this puts the neighbour below -4, where GELU is 0.
_GATE_GAIN = 30.0
_LEAST_SINGULAR_VALUE = 0.01  # as a share of the largest; weaker directions would need huge gates
_POOLING_GAIN = 256.0  # the sentence's mean must drown the leading token's own state
# These were chosen in short runs, on validation sentences.
_WRITING_SPREAD, _WRITING_GAIN, _READING_SPREAD, _HEAD_GAIN = 0.02, 15.0, 0.005, 4.0

# The fields that may differ from the paper's defaults.
_FREE_FIELDS = (
    *("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
    *("multiplier", "max_position_embeddings", "num_sampled_tokens", "training_noise"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "vocab_size"),
)


def check_factorable(config: SentCompConfig, fields: list[str], positions: int, code: int) -> None:
    """Raise a `ValueError` unless the model, whose recipe sets these `fields`, can be factored."""
    if others := [name for name in fields if name not in _FREE_FIELDS]:
        raise ValueError(f"gated_positions trains the paper's own model; leave out {others[0]}")
    if config.num_hidden_layers < 2 or config.multiplier is not None:
        raise ValueError(
            "gated_positions needs 2 or more layers and a multiplier of inf; "
            "for the other cells, use --recipe paper"
        )
    pairs, rest = divmod(config.intermediate_size, 2 * positions)
    if rest or pairs < code:
        raise ValueError(
            f"intermediate_size must be a multiple of {2 * positions}, twice gated_positions, "
            f"and at least code_size times that"
        )
    taken = _position_gates(config.hidden_size, positions)[1].shape[1] + 2 * code
    if config.hidden_size < taken:
        raise ValueError(f"hidden_size must be at least {taken}, to hold the positions and codes")


def factored_model(config: SentCompConfig, positions: int, code: int) -> SentCompForReconstruction:
    """An untrained model that `multiplied_out` turns into one of `config`'s shape.

    Args:
        config: a shape that `check_factorable` accepts.
        positions: how many positions get units of their own. Tokens after them are lost.
        code: the numbers in a token's code.
    """
    narrow = copy.deepcopy(config)
    narrow.embedding_size, narrow.tie_word_embeddings, narrow.pass_through_init = code, True, True
    model = SentCompForReconstruction(narrow)
    with torch.no_grad():
        _factor(cast(PooledAutoencoder, model.autoencoder), positions)
    return model


@torch.no_grad()
def multiplied_out(model: SentCompForReconstruction) -> SentCompForReconstruction:
    """An ordinary model of the paper's shape, which computes what this factored one does."""
    config, factored = copy.deepcopy(model.config), cast(PooledAutoencoder, model.autoencoder)
    config.embedding_size, config.tie_word_embeddings, config.pass_through_init = None, False, False
    with torch.random.fork_rng(devices=[]):
        plain = SentCompForReconstruction(config).to(model.device)
    codes = factored.token_table.weight  # (vocabulary, code)
    for name, module in plain.autoencoder.named_modules():
        if name == "token_table":
            module.load_state_dict({"weight": factored.up_projection(codes)})
        elif name == "head":
            down = factored.get_parameter("down_projection.weight")
            module.load_state_dict({"weight": codes @ down})
        elif isinstance(module, nn.Linear):
            multiply_out(factored.get_submodule(name), module)
        elif isinstance(module, nn.LayerNorm):
            module.load_state_dict(factored.get_submodule(name).state_dict())
    return plain.eval()


class _UnitRows(nn.Module):
    def forward(self, rows: Tensor) -> Tensor:
        return unit_rms(rows)


def _position_gates(width: int, positions: int) -> tuple[Tensor, Tensor]:
    """A row for each position, and a basis `(width, rank)` for what the sinusoids take up.

    A row's product with a layer's normalised input is 1 at its own position and less elsewhere.
    """
    # Fitted to a third more positions than are gated, so that the gates stay shut just past them.
    waves = sinusoids(torch.empty(1, positions * 4 // 3, width)).double()
    waves = waves - waves.mean(1, keepdim=True)
    left, values, right = torch.linalg.svd(waves, full_matrices=False)
    kept = values > _LEAST_SINGULAR_VALUE * values[0]
    gates = (left[:, kept] / values[kept]) @ right[kept]
    # LayerNorm divides by the spread of the sinusoid and of the content, whose RMS is 1.
    seen = waves / (waves.square().mean(1, keepdim=True) + 1).sqrt()
    gates = gates / (gates * seen).sum(1, keepdim=True)
    mean = torch.full((width, 1), width**-0.5)
    return gates[:positions].float(), torch.cat([right[kept].T.float(), mean], 1)


def _factor(parts: PooledAutoencoder, positions: int) -> None:
    width, code = parts.config.hidden_size, parts.token_table.embedding_dim
    pairs = parts.config.intermediate_size // 2
    gates, span = _position_gates(width, positions)
    # Positions, a token's code and the sentence's vector each get directions of their own.
    taken = torch.linalg.qr(torch.cat([span, torch.randn(width, code)], 1)).Q
    up = taken[:, -code:] * (width / code) ** 0.5  # (width, code), which keeps the RMS
    down = up.T * code / width  # its inverse

    parametrize.register_parametrization(parts.token_table, "weight", _UnitRows())
    parts.get_parameter("up_projection.weight").copy_(up).requires_grad_(False)
    parts.get_parameter("down_projection.weight").copy_(_HEAD_GAIN * down)
    parts.length_head.weight.zero_()
    encoder, decoder = parts.encoder.in_order, parts.decoder.in_order
    pooling = encoder[-1].attention.output.dense
    pooling.weight.copy_(_POOLING_GAIN * (torch.eye(width) - taken @ taken.T))
    for layer in (*encoder[:-1], *decoder):
        _make_thin(layer)

    def gated(inner: nn.Module) -> GatedPairs:
        return GatedPairs(inner, _GATE_GAIN * gates, -_GATE_GAIN, span)

    def spread_over_pairs() -> Tensor:
        """`(pairs, code)`: for each position, a random rotation of a code into its pairs."""
        return torch.linalg.qr(torch.randn(positions, pairs // positions, code)).Q.flatten(0, 1)

    # The two sides are drawn independently, so nothing tells the decoder how to read.
    writer, reader = encoder[0], decoder[0]
    writer.intermediate.dense = gated(ThinLinear(spread_over_pairs(), 2**0.5 * down))
    writer.output.dense = PairDifferences(Keys(pairs, width, _WRITING_SPREAD, _WRITING_GAIN))
    reader.intermediate.dense = gated(Keys(width, pairs, _READING_SPREAD))
    reader.output.dense = PairDifferences(ThinLinear(up, spread_over_pairs().T))


def _make_thin(layer: BertLayer) -> None:
    """Replace each of the layer's six matrices. Those that end a residual branch start at zero."""

    def thin(linear: nn.Linear, scale: float) -> ThinLinear:
        left = torch.randn(linear.out_features, _RANK) * scale * _RANK**-0.5
        return ThinLinear(left, torch.randn(_RANK, linear.in_features) * linear.in_features**-0.5)

    attention = layer.attention.self
    attention.query = thin(attention.query, 0.5)
    attention.key = thin(attention.key, 0.5)
    attention.value = thin(attention.value, 0.5)
    layer.attention.output.dense = thin(layer.attention.output.dense, 0)
    layer.intermediate.dense = thin(layer.intermediate.dense, 0.5)
    layer.output.dense = thin(layer.output.dense, 0)
