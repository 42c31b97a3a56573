"""Scoring a decoder's output against the whole vocabulary, without holding all the logits."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_LOGITS_PER_CHUNK = 2**20  # 4 MB, which stays in a CPU's cache until its maximum is taken
_ARGMAX_BLOCK = 128
_FEWEST_QUERIES_FOR_BANDS = 64
_STEPS_PER_RADIAN = 1000
_LEAST_BAND_RADIUS = 0.02  # in radians; rows outside then lose by 2e-4, well clear of rounding
_CLEAR_LEAD = 2e-4
_SAME_CODE = 2**-10  # unit codes that differ by less are looked up as one
_NEAR = 0.025  # a unit row that is further from a code loses by 3e-4
_GRID_AXES = 4


class Readout(NamedTuple):
    """Logits kept as two factors, `queries @ table.T`, so that callers build what they need."""

    where: Tensor  # (batch, length), true at the positions that the queries belong to
    queries: Tensor  # (positions, features)
    table: Tensor  # (vocabulary, features)
    code_size: int = 0  # how many of a row's leading numbers, if any, are a code of unit RMS

    def at(self, wanted: Tensor) -> "Readout":
        """Only the queries at the positions where `wanted`, `(batch, length)`, is true."""
        return self._replace(where=self.where & wanted, queries=self.queries[wanted[self.where]])


def sampling_correction(absent: int, drawn: int) -> float:
    """For a drawn token's logit: it stands for several absent ones in the normaliser."""
    return math.log(max(absent, 1) / max(drawn, 1))


def sampled_cross_entropy(readout: Readout, targets: Tensor, samples: int) -> Tensor:
    """The summed loss against the batch's own tokens and `samples` of the others."""
    vocabulary = len(readout.table)
    present, targets = targets.unique(return_inverse=True)
    absent = torch.ones(vocabulary, dtype=torch.bool, device=targets.device)
    absent[present] = False
    order = torch.randperm(vocabulary, device=targets.device)
    drawn = order[absent[order]][:samples]
    correction = readout.queries.new_zeros(len(present) + len(drawn))
    correction[len(present) :] = sampling_correction(vocabulary - len(present), len(drawn))
    logits = F.linear(readout.queries, readout.table[torch.cat([present, drawn])], correction)
    return F.cross_entropy(logits.float(), targets, reduction="sum")


def _has_rounded_products(values: Tensor) -> bool:
    """Whether this process lets products of float32 matrices use TF32 or bfloat16."""
    backend = {"cuda": torch.backends.cuda, "cpu": torch.backends.mkldnn}.get(values.device.type)
    return backend is not None and backend.matmul.fp32_precision in ("tf32", "bf16")


def best_tokens(queries: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's best row, and its lead on the next as a share of the terms in its score."""
    given_type = queries.dtype
    if _has_rounded_products(queries):  # near codes differ by less than TF32 can tell
        queries, table = queries.double(), table.double()
    blocks = -(-len(table) // _ARGMAX_BLOCK)
    # A wide table does not fit the cache anyway, and is worth reading less often.
    chunk_size = max(_LOGITS_PER_CHUNK // len(table), table.shape[1])
    chunk_size *= 1 if queries.is_cpu else 64
    buffer = queries.new_empty(min(chunk_size, len(queries)), blocks * _ARGMAX_BLOCK)
    buffer[:, len(table) :] = -math.inf
    rows = torch.arange(len(buffer), device=queries.device)
    block_maxima, best_blocks = [], []
    for chunk in queries.split(chunk_size):
        torch.mm(chunk, table.T, out=buffer[: len(chunk), : len(table)])
        logits = buffer[: len(chunk)].view(len(chunk), blocks, _ARGMAX_BLOCK)
        # amax is vectorised and argmax is not: find the best block, and search only that one.
        block_maxima.append(logits.amax(-1))
        best_blocks.append(logits[rows[: len(chunk)], block_maxima[-1].argmax(-1)])
    maxima, inside = torch.cat(block_maxima), torch.cat(best_blocks)
    block, (best, offset) = maxima.argmax(-1, keepdim=True), inside.max(-1, keepdim=True)
    rivals = torch.cat(
        [maxima.scatter(1, block, -math.inf), inside.scatter(1, offset, -math.inf)], 1
    )
    token_ids = (block * _ARGMAX_BLOCK + offset)[:, 0]
    terms = (queries * table[token_ids]).abs().sum(1)
    return token_ids, ((best[:, 0] - rivals.amax(1)) / terms).to(given_type)


def best_nearby_tokens(queries: Tensor, table: Tensor, code_size: int) -> tuple[Tensor, Tensor]:
    """`best_tokens`, but quick where the codes are clean. A clear lead may be understated.

    A token's clean code is the same wherever it comes, so each is looked up once, by itself. Its
    answer stands for every query that the rest of the score provably cannot overturn.
    """
    precise = queries.dtype.itemsize >= 4
    if not (code_size and precise and queries.is_cpu and len(queries) >= _FEWEST_QUERIES_FOR_BANDS):
        return best_tokens(queries, table)
    reach, slack = _bounds(queries, table, code_size)
    if not (slack / reach).median() < _CLEAR_LEAD:
        return _best_in_bands(queries, table, code_size)
    codes = F.normalize(queries[:, :code_size], dim=1)
    keys, group = _cell_keys(codes[:, :5], _SAME_CODE).unique(return_inverse=True)
    distinct = codes[group.new_empty(len(keys)).scatter_(0, group, torch.arange(len(group)))]
    found, cosine_gaps = _nearest_codes(distinct, table[:, :code_size] / math.sqrt(code_size))

    token_ids, drift = found[group], (codes - distinct[group]).norm(dim=1)
    margins = (reach * (cosine_gaps[group] - 2 * drift) - 2 * slack) / (reach + slack)
    if (unclear := ~(margins > _CLEAR_LEAD)).any():
        token_ids[unclear], margins[unclear] = _best_in_bands(queries[unclear], table, code_size)
    return token_ids, margins


def _cell_keys(points: Tensor, width: float) -> Tensor:
    """A number for each point's cell in a grid. Along the first axis, numbers are consecutive."""
    strides = math.ceil(3 / width) ** torch.arange(points.shape[-1])
    return ((points / width).floor().long() * strides).sum(-1)


def _nearest_codes(codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each unit code's nearest unit row, and the least by which its cosine beats any other's.

    Only the cells that reach within `_NEAR` of the code are searched. With no row so near, the
    lead is zero.
    """
    axes, width = min(_GRID_AXES, codes.shape[1]), 2 * _NEAR
    keys, order = _cell_keys(rows[:, :axes], width).sort()
    corners = (torch.arange(0, 2**axes, 2)[:, None] >> torch.arange(axes)) & 1
    lowest = _cell_keys(codes[:, :axes] - _NEAR, width)
    pairs = (lowest[:, None] + _cell_keys((corners + 0.5) * width, width)).flatten()  # of cells
    ends = torch.searchsorted(keys, pairs + 2)
    counts = ends - torch.searchsorted(keys, pairs)
    pair = torch.repeat_interleave(counts)
    owners = pair // len(corners)
    candidates = order[torch.arange(len(pair)) + (ends - counts.cumsum(0))[pair]]

    cosines = torch.linalg.vecdot(codes.index_select(0, owners), rows.index_select(0, candidates))
    outside = codes.new_full((len(codes),), 1 - _NEAR**2 / 2)
    best = outside.scatter_reduce(0, owners, cosines, "amax")
    wins = cosines == best[owners]
    found = lowest.new_zeros(len(codes)).scatter_(0, owners[wins], candidates[wins])
    rivals = cosines.masked_fill(candidates == found[owners], -1)
    return found, best - outside.scatter_reduce(0, owners, rivals, "amax")


def _bounds(queries: Tensor, table: Tensor, code_size: int) -> tuple[Tensor, Tensor]:
    """A score is within `slack` of `reach` times the cosine between the codes."""
    reach = queries[:, :code_size].norm(dim=1) * math.sqrt(code_size)
    return reach, queries[:, code_size:].norm(dim=1) * table[:, code_size:].norm(dim=1).max()


def _best_in_bands(queries: Tensor, table: Tensor, code_size: int) -> tuple[Tensor, Tensor]:
    """`best_tokens`, skipping rows whose codes are too far from a query's to win.

    Codes lie on a sphere, and two points are at least as far apart as their latitudes. So with
    rows and queries sorted by latitude, a run of clean queries needs only a narrow band of rows.
    """
    if len(queries) < _FEWEST_QUERIES_FOR_BANDS:
        return best_tokens(queries, table)
    reach, slack = _bounds(queries, table, code_size)
    radius = (_LEAST_BAND_RADIUS**2 + (4 * slack + 8 * code_size) / reach).sqrt().clamp(max=math.pi)
    if not radius.median() < 0.3:  # noisy, so the bands would hold most rows
        return best_tokens(queries, table)
    latitudes = F.normalize(queries[:, :code_size], dim=1)[:, 0].clamp(-1, 1).acos()
    row_latitudes = (table[:, 0] / math.sqrt(code_size)).clamp(-1, 1).acos()
    # Whole steps of latitude, because integers sort many times faster.
    steps, row_order = (row_latitudes * _STEPS_PER_RADIAN).int().sort(stable=True)
    firsts = torch.searchsorted(steps, ((latitudes - radius) * _STEPS_PER_RADIAN).int())
    lasts = torch.searchsorted(steps, ((latitudes + radius) * _STEPS_PER_RADIAN).int() + 1)
    sorted_table = table.index_select(0, row_order)
    token_ids, margins = torch.empty_like(firsts), torch.empty_like(reach)
    # Longer runs have wider bands, and shorter ones cost more calls.
    for run in latitudes.argsort().split(2 * math.isqrt(len(queries))):
        first, last = min(int(firsts[run].min()), len(table) - 1), int(lasts[run].max()) + 1
        found, margins[run] = best_tokens(queries[run], sorted_table[first:last])
        token_ids[run] = row_order[first + found]
    terms = queries * table[token_ids]
    lead = (terms.sum(1) - reach * radius.cos() - slack) / terms.abs().sum(1)
    margins, unproven = margins.minimum(lead), ~(lead > 0)
    if unproven.any():
        token_ids[unproven], margins[unproven] = best_tokens(queries[unproven], table)
    return token_ids, margins
