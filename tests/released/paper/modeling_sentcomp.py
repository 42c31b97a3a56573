"""The autoencoder. Copied into every checkpoint, so it imports only torch and transformers."""

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.models.bert.modeling_bert import BertLayer
from transformers.utils import ModelOutput

from .configuration import SentCompConfig

_IGNORED_LABEL = -100
_LOGITS_PER_CHUNK = 2**20  # 4 MB, which stays in a CPU's cache until its maximum is taken
_ARGMAX_BLOCK = 128
_FEWEST_QUERIES_FOR_BANDS = 64
_STEPS_PER_RADIAN = 1000
_LEAST_BAND_RADIUS = 0.02  # in radians; rows outside then lose by 2e-4, well clear of rounding


@dataclass
class SentCompOutput(ModelOutput):
    """The loss, `(batch, length, vocabulary)` logits, and `(batch, hidden)` sentence vectors."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    pooler_output: Tensor | None = None


class _Readout(NamedTuple):
    """Logits kept as two factors, `queries @ table.T`, so that callers build what they need."""

    where: Tensor  # (batch, length), true at the positions that the queries belong to
    queries: Tensor  # (positions, features)
    table: Tensor  # (vocabulary, features)
    code_size: int = 0  # how many of a row's leading numbers, if any, are a code of unit RMS


def _unit_rms(values: Tensor) -> Tensor:
    return F.normalize(values, dim=-1) * math.sqrt(values.shape[-1])


def _add_noise(vectors: Tensor, level: Tensor | float, epsilon: Tensor) -> Tensor:
    rms = vectors.detach().square().mean(-1, keepdim=True).sqrt()
    return (vectors + level * rms * epsilon) / (1 + level**2) ** 0.5


def _mask_of(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def _sinusoids(hidden: Tensor) -> Tensor:
    """The fixed positions of Vaswani et al. (2017) for a `(batch, length, width)` input."""
    _, length, width = hidden.shape
    rates = 10_000 ** -(torch.arange(0, width, 2, device=hidden.device) / width)
    angles = torch.arange(length, device=hidden.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width].to(hidden.dtype)


class _Stack(nn.Module):
    """`BertLayer`s without cross-attention. Masks are `(batch, length)`, true at real tokens."""

    def __init__(self, config: SentCompConfig, width: int, depth: int) -> None:
        super().__init__()
        layer_config = copy.copy(config)
        layer_config.hidden_size = width
        self.repeats = max(depth, 1) if config.share_layers else 1
        self.layers = nn.ModuleList(BertLayer(layer_config) for _ in range(depth // self.repeats))

    @property
    def in_order(self) -> list[Any]:
        """The layer that is applied at each depth."""
        return list(self.layers) * self.repeats

    def forward(self, hidden: Tensor, mask: Tensor, depth: int | None = None) -> Tensor:
        # Additive, the one form that eager attention and SDPA read alike.
        bias = torch.zeros_like(mask, dtype=hidden.dtype).masked_fill(~mask, -math.inf)
        for layer in self.in_order[:depth]:
            hidden = layer(hidden, bias[:, None, None, :])
        return hidden

    def leading_token(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """`self(hidden, mask)[:, 0]` for a fraction of the work; with no layers, the mean."""
        if not self.layers:
            return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        hidden = self(hidden, mask, depth=-1)
        layer = self.in_order[-1]
        attention, leading = layer.attention.self, hidden[:, 0]
        by_head = (attention.num_attention_heads, attention.attention_head_size)
        # One query per head, so the key matrix folds into it.
        query = attention.query(leading).unflatten(1, by_head) * attention.scaling
        probe = torch.einsum("bhk,hkd->bhd", query, attention.key.weight.unflatten(0, by_head))
        # The key's bias cancels in softmax, but data-parallel training wants a gradient for it.
        scores = probe @ hidden.mT + 0 * attention.key.bias[0]
        scores = scores.masked_fill(~mask[:, None], -math.inf)
        weights = attention.dropout(scores.softmax(-1))  # (batch, heads, length)
        # Pool first: the value matrix then meets one vector per head, not one per token.
        value_weight = attention.value.weight.unflatten(0, by_head)
        context = torch.einsum("bhd,hkd->bhk", weights @ hidden, value_weight)
        context = context + weights.sum(-1, keepdim=True) * attention.value.bias.view(by_head)
        return layer.feed_forward_chunk(layer.attention.output(context.flatten(1), leading))

    def start_as_pass_through(self, average: bool) -> None:
        """Zero each residual branch. With `average`, the last attention takes the mean instead."""
        layers = self.in_order
        for layer in layers:
            layer.attention.output.dense.weight.zero_()
            layer.output.dense.weight.zero_()
        if average and layers:
            attention = layers[-1].attention
            attention.self.query.weight.zero_()
            nn.init.eye_(attention.self.value.weight)
            nn.init.eye_(attention.output.dense.weight)
            if len(layers) > 1:  # earlier layers bring the leading token to unit RMS: outweigh it
                attention.output.dense.weight.mul_(64)


class _PooledAutoencoder(nn.Module):
    """The paper's wiring: the whole sentence passes through the encoder's leading token."""

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        self.config = config
        width, decoder_width = config.hidden_size, config._decoder_width
        code_size, positions = config.embedding_size, config.max_position_embeddings

        def projection(needed: int | None, inputs: int, outputs: int | None) -> nn.Module:
            return nn.Linear(inputs, outputs, bias=False) if needed and outputs else nn.Identity()

        self.token_table = nn.Embedding(config.vocab_size, code_size or width)
        self.up_projection = projection(code_size, code_size or width, width)
        self.encoder = _Stack(config, width, config.num_hidden_layers)
        self.decoder_projection = projection(config.decoder_hidden_size, width, decoder_width)
        self.decoder = _Stack(config, decoder_width, config._decoder_depth)
        self.down_projection = projection(code_size, decoder_width, code_size)
        if config.position_encoding != "sinusoidal":
            self.encoder_position_table = nn.Parameter(torch.empty(positions, width))
            self.decoder_position_table = nn.Parameter(torch.empty(positions, width))
        if config.position_encoding == "binding":
            # Nothing is bound to the first position, so the decoder starts it from a constant.
            self.leading_state = nn.Parameter(torch.empty(1, decoder_width))
        if not config.tie_word_embeddings:
            self.head = nn.Linear(code_size or decoder_width, config.vocab_size, bias=False)
        if config.cosine_logits:
            self.log_scale = nn.Parameter(torch.zeros(1))
            self.token_bias = nn.Parameter(torch.zeros(config.vocab_size, 1))
        if config.length_from == "head":
            self.length_head = nn.Linear(width, positions)
        else:
            self.end_projection = nn.Parameter(torch.empty(code_size or width, width))
            self.length_log_scale = nn.Parameter(torch.zeros(1))

    def start(self) -> None:
        """Set what does not start as in BERT."""
        config = self.config
        self.token_table.weight.normal_()
        if config.position_encoding == "learned":
            self.encoder_position_table.normal_()
            self.decoder_position_table.normal_()
        if isinstance(self.up_projection, nn.Linear):
            self.up_projection.weight.normal_(std=self.up_projection.in_features**-0.5)
        if config.position_encoding == "binding":
            self._start_binding()
        if config.cosine_logits:
            # Logits span ±12.8 (tuned at embedding_size 8); clean orthogonal codes can bear more.
            span = 12.8 * (4 if config.key_init == "orthogonal" else 1)
            self.log_scale.fill_(math.log(span / self.token_table.embedding_dim))
        if config.pass_through_init:
            self.encoder.start_as_pass_through(average=True)
            self.decoder.start_as_pass_through(average=False)

    def _start_binding(self) -> None:
        """Start the decoder as the transpose of the encoder, so that it undoes the binding."""
        keys = self.encoder_position_table
        up: Any = self.up_projection.weight  # (hidden, code)
        down: Any = self.down_projection.weight
        width, code_size = up.shape
        keys.copy_(torch.randn_like(keys).sign())
        if self.config.key_init == "orthogonal":
            # A block of numbers for each number of the code, with the cosine basis as its keys.
            block = width // code_size
            angles = torch.outer(torch.arange(block), torch.arange(block) + 0.5) * math.pi / block
            basis = _unit_rms(angles.cos())[: len(keys) - 1]
            keys[1 : block + 1, : block * code_size] = basis.repeat(1, code_size)
            up.zero_()
            for index in range(code_size):
                # Balanced signs, or LayerNorm's mean subtraction would erase part of every code.
                signs = torch.randperm(block) % 2 * 2.0 - 1
                up[index * block : (index + 1) * block, index] = signs
        keys[0] = 0  # the leading token holds the sum, and adds nothing to it
        self.decoder_position_table.copy_(keys)
        self.leading_state.normal_()
        if isinstance(self.decoder_projection, nn.Linear):
            # The code takes the decoder's first numbers. The rest come in opposite pairs, and
            # the code's negative follows it, so that LayerNorm finds no mean to subtract.
            narrow = self.decoder_projection.weight
            narrow.normal_(std=0.25 * width**-0.5)
            narrow[: 2 * code_size] = (torch.cat([up.T, -up.T]) * width**-0.5)[: len(narrow)]
            narrow -= narrow.mean(0)
            nn.init.eye_(down)
        else:
            down.copy_(up.T * width**-0.5)
        if self.config.length_from == "end_token":
            self.end_projection.copy_(up.T * width**-0.5)

    def _codes(self, token_ids: Tensor) -> Tensor:
        codes = self.token_table(token_ids)
        return _unit_rms(codes) if self.config.embedding_size else codes

    def _mark_positions(self, hidden: Tensor, side: str) -> Tensor:
        if self.config.position_encoding == "sinusoidal":
            return hidden + _sinusoids(hidden)
        table = getattr(self, f"{side}_position_table")[: hidden.shape[1]]
        return hidden * table if self.config.position_encoding == "binding" else hidden + table

    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        hidden = self._mark_positions(self.up_projection(self._codes(input_ids)), "encoder")
        return self.encoder.leading_token(hidden, mask)

    def length_logits(self, vectors: Tensor) -> Tensor:
        """`(batch, positions)`: a score for each position as the last one."""
        if self.config.length_from == "head":
            return self.length_head(vectors.detach())  # detached, so the paper's model is untouched
        keys = self.decoder_position_table
        codes = (vectors[:, None] * self.end_projection) @ keys.T  # (batch, code, positions)
        # Had the sentence ended here, LayerNorm would have divided each code by √position.
        gain = torch.arange(len(keys), device=keys.device) * codes.shape[1] ** 2 / keys.shape[1]
        end_code = self._codes(torch.tensor(self.config.eos_token_id, device=keys.device))
        distances = (codes * gain.sqrt() - end_code[:, None]).square().sum(1)
        return -distances * self.length_log_scale.exp()

    def read(self, vectors: Tensor, mask: Tensor) -> list[_Readout]:
        config = self.config
        hidden = vectors[:, None].expand(-1, mask.shape[1], -1)
        if config.multiplier is not None:
            listed = torch.arange(mask.shape[1], device=mask.device) < config.multiplier
            hidden = torch.where(listed[:, None], hidden, 1.0)
        hidden = self.decoder_projection(self._mark_positions(hidden, "decoder"))
        if config.position_encoding == "binding":
            hidden = torch.cat([self.leading_state.expand(len(hidden), 1, -1), hidden[:, 1:]], 1)
        queries = self.down_projection(self.decoder(hidden, mask)[mask])
        table = (self.token_table if config.tie_word_embeddings else self.head).weight
        if config.cosine_logits:
            queries = F.pad(_unit_rms(queries) * self.log_scale.exp(), (0, 1), value=1.0)
            table = torch.cat([_unit_rms(table), self.token_bias], -1)
        return [_Readout(mask, queries, table)]


class _PackedAutoencoder(nn.Module):
    """A vector laid out as `[meaning | length | token codes side by side]`.

    The encoder's layers pool the meaning. Each token gets an equal share of the wording part,
    and stores that many leading numbers of its code. The decoder's layers guess each token from
    its context, and their guess counts in proportion to the noise on the vector.
    """

    # A clean vector has no noise to divide by. At this floor a code outvotes any guess.
    _LEAST_VARIANCE = 1e-6

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__()
        self.config = config
        self.code_size = config.embedding_size or 0
        vocabulary, decoder_width = config.vocab_size, config._decoder_width
        rows = config.meaning_vocab_size or vocabulary
        self.meaning_rows = nn.Buffer(torch.arange(vocabulary, dtype=torch.int32) % rows)
        # The leading token's row stays zero, so that it adds nothing to what it pools.
        self.meaning_table = nn.Embedding(rows, config.meaning_size, config.bos_token_id)
        self.encoder = _Stack(config, config.meaning_size, config.num_hidden_layers)
        self.token_table = nn.Embedding(vocabulary, self.code_size)
        self.code_projection = nn.Linear(self.code_size, decoder_width)
        self.meaning_projection = nn.Linear(config.meaning_size, decoder_width)
        self.decoder = _Stack(config, decoder_width, config._decoder_depth)
        self.context_projection = nn.Linear(decoder_width, config.context_size)
        self.context_table = nn.Embedding(vocabulary, config.context_size)
        self.token_bias = nn.Parameter(torch.zeros(vocabulary, 1))
        self.log_scale = nn.Parameter(torch.zeros(1))

    def start(self) -> None:
        """Set what does not start as in BERT."""
        self.token_table.weight.normal_()
        self.code_projection.weight.normal_(std=self.code_size**-0.5)
        self.meaning_table.weight.normal_()
        if self.config.bos_token_id is not None:
            self.meaning_table.weight[self.config.bos_token_id] = 0
        if self.config.pass_through_init:
            self.encoder.start_as_pass_through(average=True)

    def meaning(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        # Normalised as in BertEmbeddings, so that a stock BertModel can compute the same.
        hidden = self.meaning_table(self.meaning_rows[input_ids])
        hidden = F.layer_norm(hidden, hidden.shape[-1:], eps=self.config.layer_norm_eps)
        return _unit_rms(self.encoder.leading_token(hidden, mask))

    def _shares(self, lengths: Tensor) -> Tensor:
        """How many numbers each token of a sentence gets."""
        return (self.config._wording_size // lengths).clamp(max=self.code_size)

    def _length_codes(self, lengths: Tensor) -> Tensor:
        """A length's bits and their parity as ±1: any two lengths differ in two places."""
        places = torch.arange(self.config._length_code_size - 1, device=lengths.device)
        bits = (lengths[:, None] >> places) & 1
        return torch.cat([bits, bits.sum(1, keepdim=True) % 2], 1) * 2 - 1

    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        lengths = mask.sum(1)
        shares = self._shares(lengths)
        # (batch, length, code), true at the numbers that are stored
        stored = mask[..., None] & _mask_of(shares, self.code_size)[:, None]
        codes = F.normalize(self.token_table(input_ids) * stored, dim=-1)
        codes = codes * shares.sqrt().to(codes.dtype)[:, None, None]
        filled = _mask_of(lengths * shares, self.config._wording_size)
        wording = codes.new_zeros(filled.shape).masked_scatter(filled, codes[stored])
        meaning = self.meaning(input_ids, mask) * self.config.meaning_scale
        return torch.cat([meaning, self._length_codes(lengths).to(codes.dtype), wording], 1)

    def _parts(self, vectors: Tensor) -> tuple[Tensor, ...]:
        config = self.config
        return vectors.split(
            [config.meaning_size, config._length_code_size, config._wording_size], 1
        )

    def length_logits(self, vectors: Tensor) -> Tensor:
        """`(batch, positions)`: a score for each position as the last one."""
        lengths = torch.arange(self.config.max_position_embeddings, device=vectors.device) + 1
        stored = _unit_rms(self._parts(vectors.detach())[1])
        # Sharp, so that a part with nothing to learn adds next to nothing to the loss.
        return 8 * stored @ self._length_codes(lengths).to(vectors.dtype).T

    def _unpack(self, wording: Tensor, mask: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """The `(batch, length, code)` codes at unit RMS, and the variance of the noise on them."""
        lengths = mask.sum(1)
        stored = mask[..., None] & _mask_of(shares, self.code_size)[:, None]
        filled = _mask_of(lengths * shares, wording.shape[1])
        codes = wording.new_zeros(stored.shape).masked_scatter(stored, wording[filled])
        # A sentence's codes were all written at one norm, so the spread of norms is the noise.
        norms = codes.detach().norm(dim=-1)
        mean_norm = (norms.sum(1) / lengths).clamp(min=1e-12)
        spread = ((norms / mean_norm[:, None] - 1) * mask).square().sum(1) / lengths
        gain = shares.sqrt().to(codes.dtype) / mean_norm
        return codes * gain[:, None, None], spread * shares + self._LEAST_VARIANCE

    def read(self, vectors: Tensor, mask: Tensor) -> list[_Readout]:
        meaning, _, wording = self._parts(vectors)
        shares = self._shares(mask.sum(1))
        codes, variance = self._unpack(wording, mask, shares)
        # Detached, here and in the noise's RMS: the meaning part answers to its teacher alone.
        topic = self.meaning_projection(_unit_rms(meaning.detach()))
        hidden = self.code_projection(codes) + topic[:, None]
        guesses = self.context_projection(self.decoder(hidden + _sinusoids(hidden), mask))
        # Bayes' rule: a Gaussian log-likelihood, code · row / variance, plus a log prior.
        evidence = codes * (self.log_scale.exp() / variance)[:, None, None]
        readouts = []
        for share in shares.unique().tolist():
            where = mask & (shares == share)[:, None]
            queries = torch.cat([evidence[where][:, :share], guesses[where]], -1)
            rows = _unit_rms(self.token_table.weight[:, :share])
            table = torch.cat([rows, self.context_table.weight, self.token_bias], -1)
            readouts.append(_Readout(where, F.pad(queries, (0, 1), value=1.0), table, share))
        return readouts


def _sampled_cross_entropy(readout: _Readout, targets: Tensor, samples: int) -> Tensor:
    """The summed loss against the batch's own tokens and `samples` of the others."""
    vocabulary = len(readout.table)
    present, targets = targets.unique(return_inverse=True)
    absent = torch.ones(vocabulary, dtype=torch.bool, device=targets.device)
    absent[present] = False
    order = torch.randperm(vocabulary, device=targets.device)
    drawn = order[absent[order]][:samples]
    # Each drawn token stands for several, and counts that many times in the normaliser.
    correction = readout.queries.new_zeros(len(present) + len(drawn))
    correction[len(present) :] = math.log(max(vocabulary - len(present), 1) / max(len(drawn), 1))
    logits = F.linear(readout.queries, readout.table[torch.cat([present, drawn])], correction)
    return F.cross_entropy(logits.float(), targets, reduction="sum")


def _best_tokens(queries: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's best row, and its lead on the next as a share of the terms in its score."""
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
    return token_ids, (best[:, 0] - rivals.amax(1)) / (queries * table[token_ids]).abs().sum(1)


def _best_nearby_tokens(queries: Tensor, table: Tensor, code_size: int) -> tuple[Tensor, Tensor]:
    """`_best_tokens`, skipping rows whose codes are too far from a query's to win.

    Codes lie on a sphere, and two points are at least as far apart as their latitudes. So with
    rows and queries sorted by latitude, a run of clean queries needs only a narrow band of rows.
    """
    precise = queries.dtype.itemsize >= 4
    if not (code_size and precise and queries.is_cpu and len(queries) >= _FEWEST_QUERIES_FOR_BANDS):
        return _best_tokens(queries, table)
    # No score exceeds reach × cos(angle between the codes) + slack.
    reach = queries[:, :code_size].norm(dim=1) * math.sqrt(code_size)
    slack = queries[:, code_size:].norm(dim=1) * table[:, code_size:].norm(dim=1).max()
    radius = (_LEAST_BAND_RADIUS**2 + (4 * slack + 8 * code_size) / reach).sqrt().clamp(max=math.pi)
    if not radius.median() < 0.3:  # noisy, so the bands would hold most rows
        return _best_tokens(queries, table)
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
        found, margins[run] = _best_tokens(queries[run], sorted_table[first:last])
        token_ids[run] = row_order[first + found]
    terms = queries * table[token_ids]
    lead = (terms.sum(1) - reach * radius.cos() - slack) / terms.abs().sum(1)
    margins, unproven = margins.minimum(lead), ~(lead > 0)
    if unproven.any():
        token_ids[unproven], margins[unproven] = _best_tokens(queries[unproven], table)
    return token_ids, margins


class SentCompForReconstruction(PreTrainedModel):
    """Turns a sentence's tokens into one vector, and that vector back into the tokens."""

    config: SentCompConfig
    config_class = SentCompConfig
    base_model_prefix = "autoencoder"
    _supports_sdpa = True

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__(config)
        packing = config.position_encoding == "packing"
        self.autoencoder = _PackedAutoencoder(config) if packing else _PooledAutoencoder(config)
        self.post_init()
        if self.device.type != "meta":  # on meta, a checkpoint's weights are about to be loaded
            with torch.no_grad():
                self.autoencoder.start()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear) and module.in_features < 128:
            # BERT's 0.02 suits a width of 768.
            init.normal_(module.weight, std=0.5 * module.in_features**-0.5)

    def get_input_embeddings(self) -> nn.Module:
        return self.autoencoder.token_table

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        decoder_attention_mask: Tensor | None = None,
        **kwargs: Any,
    ) -> SentCompOutput:
        """Encode, then decode told the length.

        The loss is the cross entropy of the tokens and of the length, summed and divided by the
        number of labels, or by `num_items_in_batch` where a step spans several batches.
        `decoder_attention_mask` gives the labels' lengths where noise has changed the input's.
        """
        config = self.config
        mask = self._checked_mask(input_ids, attention_mask)
        vectors = seen = self.autoencoder.encode(input_ids, mask)
        if decoder_attention_mask is not None:
            mask = self._checked_mask(decoder_attention_mask, decoder_attention_mask)
        if self.training and config.training_noise:
            levels = config.training_noise * (0.5 + torch.rand_like(vectors[:, :1]))
            seen = _add_noise(vectors, levels, torch.randn_like(vectors))
        readouts = self.autoencoder.read(seen, mask)

        logits = None
        samples = config.num_sampled_tokens if self.training and labels is not None else None
        if not samples:
            pieces = [readout.queries @ readout.table.T for readout in readouts]
            logits = pieces[0].new_zeros(*mask.shape, config.vocab_size)
            for readout, piece in zip(readouts, pieces, strict=True):
                logits[readout.where] = piece
        if labels is None:
            return SentCompOutput(logits=logits, pooler_output=vectors)

        scored = mask & (labels != _IGNORED_LABEL)
        length_logits = self.autoencoder.length_logits(seen).float()
        loss = F.cross_entropy(length_logits, mask.sum(1) - 1, reduction="sum")
        for index, readout in enumerate(readouts):
            kept, targets = scored[readout.where], labels[readout.where]
            if samples:
                readout = readout._replace(queries=readout.queries[kept])
                loss = loss + _sampled_cross_entropy(readout, targets[kept], samples)
            else:
                loss = loss + F.cross_entropy(pieces[index].float(), targets, reduction="sum")
        count = scored.sum().clamp(min=1) if num_items_in_batch is None else num_items_in_batch
        return SentCompOutput(loss=loss / count, logits=logits, pooler_output=vectors)

    def encode(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """The `(batch, hidden_size)` vectors. Token types, which tokenizers return, are unused."""
        return self.autoencoder.encode(input_ids, self._checked_mask(input_ids, attention_mask))

    def decode(self, vectors: Tensor, lengths: Tensor | list[int] | None = None) -> Tensor:
        """The `(batch, longest)` token ids, padded, with their special tokens.

        Each length is read from its vector, unless `lengths` (special tokens included) gives it.
        """
        return self._decode(vectors, lengths)[0]

    @torch.no_grad()
    def _decode(
        self, vectors: Tensor, lengths: Tensor | list[int] | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Token ids, lengths, and each sentence's narrowest margin: see `_best_tokens`."""
        config = self.config
        vectors = self._checked_vectors(vectors)
        if lengths is None:
            lengths = self._read_lengths(vectors)[0]
        lengths = torch.as_tensor(lengths, dtype=torch.long, device=vectors.device)
        limit = config.max_position_embeddings
        if lengths.shape != (len(vectors),) or ((lengths < 1) | (lengths > limit)).any():
            raise ValueError(f"lengths must hold one number from 1 to {limit} for each vector")
        if not len(vectors):
            return lengths.new_empty(0, 0), lengths, vectors.new_empty(0)
        mask = _mask_of(lengths, int(lengths.max()))
        token_ids = torch.full_like(mask, config.pad_token_id or 0, dtype=torch.long)
        margins = torch.full_like(mask, math.inf, dtype=vectors.dtype)
        for where, queries, table, code_size in self.autoencoder.read(vectors, mask):
            token_ids[where], margins[where] = _best_nearby_tokens(
                queries.to(table.dtype), table, code_size
            )
        rows = torch.arange(len(vectors), device=vectors.device)
        for special_id, place in ((config.bos_token_id, 0), (config.eos_token_id, lengths - 1)):
            if isinstance(special_id, int):
                token_ids[rows, place], margins[rows, place] = special_id, math.inf
        return token_ids, lengths, margins.amin(1)

    @torch.no_grad()
    def _read_lengths(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Each vector's length, and the relative margin by which it won."""
        logits = self.autoencoder.length_logits(vectors)
        logits[:, 0] = torch.finfo(logits.dtype).min  # no sentence is shorter than [CLS] [SEP]
        scores, places = logits.topk(2)
        return places[:, 0] + 1, (scores[:, 0] - scores[:, 1]) / scores.abs().amax(1)

    def _checked_mask(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        if input_ids.ndim != 2:
            raise ValueError(f"input_ids must be (batch, length), not {tuple(input_ids.shape)}")
        mask = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).bool()
        if input_ids.shape[1] > self.config.max_position_embeddings:
            raise ValueError(
                f"the input has {input_ids.shape[1]} tokens, over this model's limit of "
                f"{self.config.max_position_embeddings}; split the sentence"
            )
        if not mask[:, :1].all() or (mask[:, 1:] & ~mask[:, :-1]).any():
            raise ValueError(
                "each sentence needs at least one token, and padding on the right only"
            )
        return mask

    def _checked_vectors(self, vectors: Tensor) -> Tensor:
        vectors = torch.as_tensor(vectors).to(self.device, self.dtype)
        if vectors.ndim != 2 or vectors.shape[1] != self.config.hidden_size:
            raise ValueError(
                f"vectors must have shape (n, {self.config.hidden_size}) for this model, "
                f"not {tuple(vectors.shape)}"
            )
        broken = (~vectors.isfinite().all(1)).nonzero()
        if len(broken):
            raise ValueError(f"vector {int(broken[0])} holds NaN or infinite values")
        return vectors


# Every saved checkpoint gets these two files, and so loads without the package.
SentCompConfig.register_for_auto_class()
SentCompForReconstruction.register_for_auto_class("AutoModel")
