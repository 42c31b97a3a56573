"""Where each stage starts: the encoder from the teacher, and the decoder from the encoder."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import BertModel

from ...modeling_causal import FORMS, CausalAutoencoder, MeaningEncoder, signs_of
from ..run.targets import rotated, whitened_axes
from .batches import DecoderBatches, EncoderBatches

_SAMPLE_TEXTS = 50_000
_WHITENING = 0.25  # the power of its variance that each of the teacher's directions is divided by
_BATCHES_FOR_PROJECTION = 32
_BATCHES_FOR_ROWS = 64
_BATCHES_FOR_COUNTS = 512
_TYPICAL_SYMBOLS = 8000  # the most frequent, on which a row's usual size is measured
_CLUSTERING_ROUNDS = 8


def _ridge(inputs: Tensor, outputs: Tensor, strength: float) -> Tensor:
    device = inputs.device
    inputs, outputs = inputs.cpu().double(), outputs.cpu().double()  # MPS has no float64
    penalty = strength * torch.eye(inputs.shape[1])
    return torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ outputs).float().to(device)


def teacher_targets(vectors: Tensor, size: int) -> Tensor:
    """The teacher's vectors in `size` numbers, each as likely to be positive as negative."""
    sample = vectors[:_SAMPLE_TEXTS].double()
    mean = sample.mean(0)
    axes, scales = whitened_axes(torch.cov(sample.T), size, _WHITENING)
    projection = rotated(axes * scales, torch.Generator().manual_seed(0))
    parts = vectors.split(_SAMPLE_TEXTS)
    return torch.cat([F.normalize((part - mean) @ projection).half() for part in parts])


@torch.no_grad()
def start_encoder(
    encoder: MeaningEncoder, teacher: BertModel, layers: list[int], batches: EncoderBatches
) -> None:
    """Copy the teacher's table and `layers`, and fit the projection of their mean."""
    embeddings = teacher.embeddings
    positions = embeddings.position_embeddings.weight[: encoder.position_table.num_embeddings]
    encoder.token_table.weight.copy_(embeddings.word_embeddings.weight)
    encoder.position_table.weight.copy_(positions + embeddings.token_type_embeddings.weight[0])
    encoder.norm.load_state_dict(embeddings.LayerNorm.state_dict())
    for layer, number in zip(encoder.stack.layers, layers, strict=False):
        layer.load_state_dict(teacher.encoder.layer[number].state_dict())

    sample = [batches[number] for number in range(_BATCHES_FOR_PROJECTION)]
    pooled = torch.cat([encoder.pool(x["input_ids"], x["attention_mask"]) for x in sample])
    targets = torch.cat([batch["targets"] for batch in sample])
    fit = _ridge(F.pad(pooled, (0, 1), value=1), targets * targets.shape[1] ** 0.5, 30)
    encoder.projection.weight.copy_(fit[:-1].T)
    encoder.projection.bias.copy_(fit[-1])


def _cluster(points: Tensor, members: Tensor, size: int) -> list[Tensor]:
    """`members` in groups of `size` (the last may have fewer), by repeated balanced 2-means."""
    groups = math.ceil(len(members) / size)
    if groups == 1:
        return [members]
    half = groups // 2 * size
    for _ in range(_CLUSTERING_ROUNDS):
        own = points[members]
        apart = own[half:].mean(0) - own[:half].mean(0)
        members = members[(own @ apart).argsort(stable=True)]
    return _cluster(points, members[:half], size) + _cluster(points, members[half:], size)


def _starting_rows(model: CausalAutoencoder, batches: DecoderBatches, counts: Tensor) -> Tensor:
    """A row for each symbol: what it adds to a text's signs, then its kind of word."""
    table = model.encoder.token_table.weight
    chances = counts[: len(table)] / counts[: len(table)].sum()
    table = table - chances @ table
    bags, signs = [], []
    for number in range(min(_BATCHES_FOR_ROWS, math.ceil(batches.batches_per_epoch))):
        input_ids = batches[number]["input_ids"].to(table.device)
        mask = batches[number]["attention_mask"].to(table.device)
        bags.append((table[input_ids] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).sqrt())
        signs.append(signs_of(model.encode(input_ids, mask)))
    evidence = table @ _ridge(torch.cat(bags), torch.cat(signs), 1.0)

    typical = chances.argsort(descending=True, stable=True)[:_TYPICAL_SYMBOLS]
    rows = torch.randn_like(model.decoder.symbol_table.weight[: len(counts)])
    axes = torch.linalg.svd(table[typical], full_matrices=False).Vh
    kinds = table @ axes[: rows.shape[1] - evidence.shape[1]].T
    parts = [part / part[typical].std() for part in (evidence, kinds) if part.numel()]
    known = torch.cat(parts, 1)
    rows[: len(table), : known.shape[1]] = known
    return rows


@torch.no_grad()
def start_decoder(model: CausalAutoencoder, batches: DecoderBatches) -> None:
    """Start as a unigram model that favours the symbols whose rows agree with the signs."""
    decoder = model.decoder
    pairs = torch.zeros(len(decoder.slot_of) * FORMS)
    for number in range(min(_BATCHES_FOR_COUNTS, math.ceil(batches.batches_per_epoch))):
        batch = batches[number]
        seen = (batch["symbols"] * FORMS + batch["forms"])[:, 1:][batch["mask"][:, 1:]]
        pairs.index_add_(0, seen, torch.ones(len(seen)))
    pairs = pairs.view(-1, FORMS).to(decoder.slot_of.device)
    counts = pairs.sum(1) + 0.3
    rows = _starting_rows(model, batches, counts)

    # Symbols that are used alike share a block, so that the context can predict the block.
    signs_size = model.config.hidden_size
    usual_forms = (pairs + pairs.sum(0) / pairs.sum()) / (pairs.sum(1, keepdim=True) + 1)
    points = torch.cat([rows[:, :signs_size] * 0.5, rows[:, signs_size:], 8 * usual_forms], 1)
    by_count = counts.argsort(descending=True, stable=True)
    blocks = _cluster(points, by_count[decoder.common :], decoder.block_size)
    symbols = torch.cat([by_count[: decoder.common], *blocks])

    used = slice(len(symbols))
    decoder.slot_of.copy_(symbols.argsort())
    decoder.symbol_table.weight.zero_()[used] = rows[symbols]
    decoder.symbol_bias.fill_(-30)[used] = (counts / counts.sum()).log()[symbols]
    decoder.form_bias.weight[used] = usual_forms.clamp(min=1e-5).log()[symbols]
    # A row's agreement with random signs would otherwise favour the longest rows.
    decoder.given_bias[used] = -0.5 * rows[symbols, :signs_size].square().mean(1).clamp(max=4)
    for block, members in enumerate(blocks):
        decoder.block_table.weight[block] = counts[members] @ rows[members] / counts[members].sum()
    torch.nn.init.eye_(decoder.signs_linear.weight[:signs_size])
