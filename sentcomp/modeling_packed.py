"""The design of sentcomp-small: a meaning part, with the tokens' codes packed beside it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration import SentCompConfig
from .modeling_design import Decoding, OnePassDesign, Reconstruction, Revealed, RevealedTokens
from .modeling_layers import LayerStack, length_mask, resize_table, resized, unit_rms, widened
from .modeling_paper import sinusoids
from .modeling_readout import Readout


class PackedAutoencoder(OnePassDesign):
    """A vector laid out as `[meaning | length | token codes side by side]`.

    The encoder's layers pool the meaning. Each token gets an equal share of the wording part,
    and stores that many leading numbers of its code. The decoder's layers guess each token from
    its context, and their guess counts in proportion to the noise on the vector.
    """

    # A clean vector has no noise to divide by. At this floor a code outvotes any guess.
    # Scores are then far beyond float16's range, so they are always worked out in float32.
    _LEAST_VARIANCE = 1e-6
    tokens_per_decoding = 2**16  # a batch builds its tables once, and looks each token up once

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__(config)
        self.code_size = config.embedding_size or 0
        vocabulary, decoder_width = config.vocab_size, config.decoder_width
        rows = config.meaning_vocab_size or vocabulary
        self.meaning_rows = nn.Buffer(torch.arange(vocabulary, dtype=torch.int32) % rows)
        # The leading token's row stays zero, so that it adds nothing to what it pools.
        self.meaning_table = nn.Embedding(rows, config.meaning_size, config.bos_token_id)
        self.encoder = LayerStack(config, config.meaning_size, config.num_hidden_layers)
        self.token_table = nn.Embedding(vocabulary, self.code_size)
        self.code_projection = nn.Linear(self.code_size, decoder_width)
        self.meaning_projection = nn.Linear(config.meaning_size, decoder_width)
        self.decoder = LayerStack(
            config, decoder_width, config.decoder_depth, config.relative_positions
        )
        self.context_projection = nn.Linear(decoder_width, config.context_size)
        self.context_table = nn.Embedding(vocabulary, config.context_size)
        self.token_bias = nn.Parameter(torch.zeros(vocabulary, 1))
        self.log_scale = nn.Parameter(torch.zeros(1))
        if config.any_order:
            self.revealed_tokens = RevealedTokens(config)

    def start(self) -> None:
        self.token_table.weight.normal_()
        self.code_projection.weight.normal_(std=self.code_size**-0.5)
        self.meaning_table.weight.normal_()
        if self.config.bos_token_id is not None:
            self.meaning_table.weight[self.config.bos_token_id] = 0
        if self.config.pass_through_init:
            self.encoder.start_as_pass_through(average=True)

    def resize_vocabulary(self, size: int) -> None:
        first = self.meaning_table.num_embeddings
        added = max(size - len(self.meaning_rows), 0)  # each gets a meaning row of its own
        new_rows = torch.arange(first, first + added).to(self.meaning_rows)
        self.meaning_rows = nn.Buffer(torch.cat([self.meaning_rows[:size], new_rows]))
        self.config.meaning_vocab_size = first + added
        resize_table(self.meaning_table, first + added)
        super().resize_vocabulary(size)
        resize_table(self.context_table, size)
        self.token_bias = resized(self.token_bias, size)

    def meaning(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """`(batch, meaning_size)`: the meaning part, at unit RMS."""
        # Normalised as in BertEmbeddings, so that a stock BertModel can compute the same.
        hidden = self.meaning_table(self.meaning_rows[input_ids])
        hidden = F.layer_norm(hidden, hidden.shape[-1:], eps=self.config.layer_norm_eps)
        return unit_rms(self.encoder.leading_token(hidden, mask))

    def _shares(self, lengths: Tensor) -> Tensor:
        """How many numbers each token of a sentence gets."""
        room = torch.full_like(lengths, self.config.wording_size)  # ONNX divides only tensors
        return (room // lengths).clamp(max=self.code_size)

    def _length_codes(self, lengths: Tensor) -> Tensor:
        """A length's bits and their parity as ±1: any two lengths differ in two places."""
        places = torch.arange(self.config.length_code_size - 1, device=lengths.device)
        bits = lengths[:, None] // 2**places % 2  # ONNX has no shift for int64
        return torch.cat([bits, bits.sum(1, keepdim=True) % 2], 1) * 2 - 1

    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        rows, lengths = self.token_table(input_ids), mask.sum(1)
        shares = self._shares(lengths)
        # (batch, length, code), true at the numbers that are stored
        stored = mask[..., None] & length_mask(shares, self.code_size)[:, None]
        codes = F.normalize(widened(rows) * stored, dim=-1)
        codes = (codes * shares.sqrt().to(codes.dtype)[:, None, None]).to(rows.dtype)
        wording = self._pack(codes, lengths, shares)
        meaning = self.meaning(input_ids, mask) * self.config.meaning_scale
        return torch.cat([meaning, self._length_codes(lengths).to(codes.dtype), wording], 1)

    def _pack(self, codes: Tensor, lengths: Tensor, shares: Tensor) -> Tensor:
        """`(batch, wording_size)`: each code's leading numbers side by side, and then zeros."""
        # A gather, because shapes that depend on the data do not export.
        places = torch.arange(self.config.wording_size, device=codes.device)
        all_shares = torch.arange(self.code_size + 1, device=codes.device).clamp(min=1)[:, None]
        sources = (places // all_shares * self.code_size + places % all_shares)[shares]
        filled = length_mask(lengths * shares, self.config.wording_size)
        return torch.where(filled, codes.flatten(1).gather(1, sources * filled), 0)

    def _parts(self, vectors: Tensor) -> tuple[Tensor, ...]:
        config = self.config
        return vectors.split([config.meaning_size, config.length_code_size, config.wording_size], 1)

    def length_logits(self, vectors: Tensor) -> Tensor:
        lengths = torch.arange(self.config.max_position_embeddings, device=vectors.device) + 1
        stored = unit_rms(self._parts(vectors.detach())[1])
        # Sharp, so that a part with nothing to learn adds next to nothing to the loss.
        return 8 * stored @ self._length_codes(lengths).to(vectors.dtype).T

    def may_be_foreign(self, vectors: Tensor) -> Tensor:
        """In a written vector, at any scale, each bit of the length has the codes' RMS."""
        _, bits, wording = self._parts(widened(vectors))
        lengths, _ = self.read_lengths(vectors)
        rms = wording.norm(dim=1) / (lengths * self._shares(lengths)).sqrt()
        return ~((bits.abs() / rms[:, None] - 1).abs().amax(1) < 0.05)

    def reconstruct(
        self, vectors: Tensor, input_ids: Tensor, mask: Tensor, labels: Tensor | None
    ) -> Reconstruction:
        with torch.autocast(vectors.device.type, enabled=False):
            return super().reconstruct(vectors, input_ids, mask, labels)

    def decode(self, vectors: Tensor, lengths: Tensor | None) -> Decoding:
        with torch.autocast(vectors.device.type, enabled=False):
            return super().decode(vectors, lengths)

    def _unpack(self, wording: Tensor, mask: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """The `(batch, length, code)` codes at unit RMS, and the variance of the noise on them."""
        lengths = mask.sum(1)
        stored = mask[..., None] & length_mask(shares, self.code_size)[:, None]
        filled = length_mask(lengths * shares, wording.shape[1])
        codes = wording.new_zeros(stored.shape).masked_scatter(stored, wording[filled])
        # A sentence's codes were all written at one norm, so the spread of norms is the noise.
        norms = codes.detach().norm(dim=-1)
        mean_norm = (norms.sum(1) / lengths).clamp(min=1e-12)
        spread = ((norms / mean_norm[:, None] - 1) * mask).square().sum(1) / lengths
        gain = shares.sqrt().to(codes.dtype) / mean_norm
        return codes * gain[:, None, None], spread * shares + self._LEAST_VARIANCE

    def read(
        self, vectors: Tensor, mask: Tensor, revealed: Revealed | None = None
    ) -> list[Readout]:
        meaning, _, wording = self._parts(vectors)
        shares = self._shares(mask.sum(1))
        codes, variance = self._unpack(widened(wording), mask, shares)
        # Detached, here and in the noise's RMS: the meaning part answers to its teacher alone.
        topic = self.meaning_projection(unit_rms(meaning.detach()))
        hidden = self.code_projection(codes.to(topic.dtype)) + topic[:, None]
        if revealed:
            hidden = hidden + self.revealed_tokens(revealed)
        guesses = self.context_projection(self.decoder(hidden + sinusoids(hidden), mask))
        # Bayes' rule: a Gaussian log-likelihood, code · row / variance, plus a log prior.
        evidence = codes * (widened(self.log_scale).exp() / variance)[:, None, None]
        readouts = []
        for share in shares.unique().tolist():
            where = mask & (shares == share)[:, None]
            queries = torch.cat([evidence[where][:, :share], guesses[where]], -1)
            rows = unit_rms(widened(self.token_table.weight[:, :share]))
            table = torch.cat([rows, self.context_table.weight, self.token_bias], -1)
            readouts.append(Readout(where, F.pad(queries, (0, 1), value=1.0), table, share))
        return readouts
