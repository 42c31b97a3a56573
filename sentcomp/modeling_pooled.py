"""Variations on the paper's model: binding, thin tables, other starts and int8 storage."""

import math
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration import SentCompConfig
from .modeling_design import OnePassDesign, Revealed, RevealedTokens
from .modeling_layers import LayerStack, matrices, quantize_rows, resized, unit_rms
from .modeling_paper import PaperAutoencoder, sinusoids
from .modeling_readout import Readout


class PooledAutoencoder(PaperAutoencoder):
    """The paper's wiring, with each change that the config asks for. recipes/fast.yaml says why."""

    def __init__(self, config: SentCompConfig) -> None:
        OnePassDesign.__init__(self, config)  # any part may differ in shape from the paper's
        width, decoder_width = config.hidden_size, config.decoder_width
        code_size, positions = config.embedding_size, config.max_position_embeddings

        def projection(needed: int | None, inputs: int, outputs: int | None) -> nn.Module:
            return nn.Linear(inputs, outputs, bias=False) if needed and outputs else nn.Identity()

        self.token_table = nn.Embedding(config.vocab_size, code_size or width)
        self.up_projection = projection(code_size, code_size or width, width)
        self.encoder = LayerStack(config, width, config.num_hidden_layers)
        self.decoder_projection = projection(config.decoder_hidden_size, width, decoder_width)
        self.decoder = LayerStack(
            config, decoder_width, config.decoder_depth, config.relative_positions
        )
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
        if config.any_order:
            self.revealed_tokens = RevealedTokens(config)
        if config.int8_matrices:
            # In memory, and in a file from the middle of a run, these two change nothing.
            shapes = [matrix.shape for matrix in self._int8_matrices().values()]
            self.row_scales = nn.Buffer(torch.ones(sum(rows for rows, _ in shapes)))
            self.diagonals = nn.Buffer(torch.zeros(sum(map(min, shapes))))

    def start(self) -> None:
        super().start()
        config = self.config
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
        up = cast(Tensor, self.up_projection.weight)  # (hidden, code)
        down = cast(Tensor, self.down_projection.weight)
        width, code_size = up.shape
        keys.copy_(torch.randn_like(keys).sign())
        if self.config.key_init == "orthogonal":
            # A block of numbers for each number of the code, with the cosine basis as its keys.
            block = width // code_size
            angles = torch.outer(torch.arange(block), torch.arange(block) + 0.5) * math.pi / block
            basis = unit_rms(angles.cos())[: len(keys) - 1]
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

    def resize_vocabulary(self, size: int) -> None:
        super().resize_vocabulary(size)
        if self.config.cosine_logits:
            self.token_bias = resized(self.token_bias, size)

    def _codes(self, rows: Tensor) -> Tensor:
        return unit_rms(rows) if self.config.embedding_size else rows

    def _mark_positions(self, hidden: Tensor, side: str) -> Tensor:
        if self.config.position_encoding == "sinusoidal":
            return hidden + sinusoids(hidden)
        table = getattr(self, f"{side}_position_table")[: hidden.shape[1]]
        return hidden * table if self.config.position_encoding == "binding" else hidden + table

    def encode(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        return self._pool(self._codes(self.token_table(input_ids)), mask)

    def _pool(self, codes: Tensor, mask: Tensor) -> Tensor:
        hidden = self._mark_positions(self.up_projection(codes), "encoder")
        return self.encoder.leading_token(hidden, mask)

    def length_logits(self, vectors: Tensor) -> Tensor:
        if self.config.length_from == "head":
            return super().length_logits(vectors)
        keys = self.decoder_position_table
        codes = (vectors[:, None] * self.end_projection) @ keys.T  # (batch, code, positions)
        # Had the sentence ended here, LayerNorm would have divided each code by √position.
        gain = torch.arange(len(keys), device=keys.device) * codes.shape[1] ** 2 / keys.shape[1]
        end_id = torch.tensor(self.config.eos_token_id, device=keys.device)
        end_code = self._codes(self.token_table(end_id))
        distances = (codes * gain.sqrt() - end_code[:, None]).square().sum(1)
        return -distances * self.length_log_scale.exp()

    def _unexplained(self, vectors: Tensor, mask: Tensor, revealed: Revealed) -> Tensor:
        """A bound vector is a sum, so the revealed tokens' part of it can be projected out."""
        codes = self._codes(self.token_table(revealed.token_ids)) * revealed.where[..., None]
        known = F.normalize(self._pool(codes, mask), dim=1)
        known = known * revealed.where[:, 1:].any(1, keepdim=True)
        rest = vectors - known * (known * vectors).sum(1, keepdim=True)
        return F.normalize(rest, dim=1) * vectors.norm(dim=1, keepdim=True)

    def read(
        self, vectors: Tensor, mask: Tensor, revealed: Revealed | None = None
    ) -> list[Readout]:
        config = self.config
        if revealed and config.position_encoding == "binding":
            vectors = self._unexplained(vectors, mask, revealed)
        hidden = self.decoder_input(vectors, mask.shape[1])
        hidden = self.decoder_projection(self._mark_positions(hidden, "decoder"))
        if config.position_encoding == "binding":
            hidden = torch.cat([self.leading_state.expand(len(hidden), 1, -1), hidden[:, 1:]], 1)
        if revealed:
            hidden = hidden + self.revealed_tokens(revealed)
        queries = self.down_projection(self.decoder(hidden, mask)[mask])
        table = (self.token_table if config.tie_word_embeddings else self.head).weight
        if config.cosine_logits:
            queries = F.pad(unit_rms(queries) * self.log_scale.exp(), (0, 1), value=1.0)
            table = torch.cat([unit_rms(table), self.token_bias], -1)
        return [Readout(mask, queries, table)]

    def _int8_matrices(self) -> dict[str, Tensor]:
        """Those of the layers, which are most of a model with narrow codes, and the positions."""
        parts = (".layers.", "position_table") if self.config.int8_matrices else ()
        return {name: x for name, x in matrices(self).items() if any(y in name for y in parts)}

    def round_for_storage(self) -> None:
        for matrix in self._int8_matrices().values():
            matrix.copy_(_SplitMatrix.nearest(matrix).joined())

    def stored_weights(self) -> dict[str, Tensor]:
        """With int8 matrices, if the config asks for them and that loses nothing."""
        weights = self.state_dict()
        split = {name: _SplitMatrix.nearest(x) for name, x in self._int8_matrices().items()}
        if split and all((x.joined() == weights[name]).all() for name, x in split.items()):
            weights |= {name: x.numbers for name, x in split.items()}
            weights["row_scales"] = torch.cat([x.scales for x in split.values()])
            weights["diagonals"] = torch.cat([x.diagonal for x in split.values()])
        return weights

    def finish_loading(self) -> None:
        if weights := self._int8_matrices().values():
            scales = self.row_scales.split([len(matrix) for matrix in weights])
            diagonals = self.diagonals.split([min(matrix.shape) for matrix in weights])
            for matrix, own_scales, diagonal in zip(weights, scales, diagonals, strict=True):
                matrix.copy_(_SplitMatrix(matrix, own_scales, diagonal).joined())
            self.row_scales.fill_(1)
            self.diagonals.zero_()


class _SplitMatrix(NamedTuple):
    """A matrix as int8 rows, with its diagonal kept apart in float16.

    A pass-through layer is near the identity. Its ones would set the scale of each row, and all
    that it has learned would be rounded away.
    """

    numbers: Tensor  # (rows, columns), zero on the diagonal
    scales: Tensor  # (rows,)
    diagonal: Tensor

    @classmethod
    def nearest(cls, matrix: Tensor) -> "_SplitMatrix":
        rest = matrix.detach().clone()
        rest.diagonal().zero_()
        return cls(*quantize_rows(rest), matrix.detach().diagonal().half().float())

    def joined(self) -> Tensor:
        matrix = self.numbers * self.scales[:, None]
        matrix.diagonal().add_(self.diagonal)
        return matrix
