"""The sentence-level language model. A batch is windows of consecutive sentences, end to end."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GPT2LMHeadModel, GPT2Model, PreTrainedModel
from transformers.utils import ModelOutput

from ..modeling_causal import CausalAutoencoder, CausalDecoder
from ..modeling_design import IGNORED_LABEL, OnePassDesign
from ..modeling_readout import Readout
from .configuration import SentenceLMConfig
from .decoder_head import DecoderHead
from .packing import places_in, run_packed

if TYPE_CHECKING:  # importing transformers imports this file, so it must stay light
    from ..codec import SentComp

_SAMPLING_POWER = 0.75  # of a token's frequency, as in word2vec
# Both start by passing the core's state on whole, which would drown the tokens.
_INPUT_GAIN, _OUTPUT_GAIN = 0.02, 0.15
_BLOCK_QUERIES, _BLOCK_ROWS = 512, 2048  # 4 MB of logits, which stay in a CPU's cache


@dataclass
class SentenceLMOutput(ModelOutput):
    """The loss per label, and the `(sentences,)` nats that each sentence's labels cost."""

    loss: Tensor | None = None
    nats: Tensor | None = None


def _exact_nats(queries: Tensor, table: Tensor, targets: Tensor) -> Tensor:
    """Each target's cost under the full softmax, whose logits are made a block at a time."""
    normalisers = []
    for block in queries.split(_BLOCK_QUERIES):
        parts = [(block @ rows.T).float().logsumexp(1) for rows in table.split(_BLOCK_ROWS)]
        normalisers.append(torch.stack(parts))  # (blocks of rows, queries)
    return torch.cat(normalisers, 1).logsumexp(0) - (queries * table[targets]).sum(1)


def _sampled_nats(queries: Tensor, table: Tensor, targets: Tensor, chances: Tensor) -> Tensor:
    """Each token joins the normaliser by its chance, and counts for the inverse of that."""
    chances = chances.index_fill(0, targets, 1.0)
    drawn = (torch.rand_like(chances) < chances).nonzero()[:, 0]
    logits = F.linear(queries, table.index_select(0, drawn), -chances[drawn].log())
    return F.cross_entropy(logits.float(), torch.searchsorted(drawn, targets), reduction="none")


class _OnePass(nn.Module):
    """The paper's proposal: a predicted vector goes through the frozen decoder.

    That decoder was trained to be certain, and a prediction is not. So its logits get a learned
    temperature and bias, and the length has a classifier of its own.
    """

    def __init__(self, config: SentenceLMConfig) -> None:
        super().__init__()
        self.to_vector = nn.Linear(config.core_size, config.vector_size)
        # Class n is n tokens between the special ones. The last is a full piece that goes on.
        self.to_length = nn.Linear(config.core_size, config.token_limit)
        self.sharpness = nn.Parameter(torch.zeros(1))
        self.bias_table = nn.Parameter(torch.zeros(config.vocab_size, 1))

    def read(self, decoder: OnePassDesign, states: Tensor, mask: Tensor) -> list[Readout]:
        return [
            Readout(
                where,
                F.pad(queries * self.sharpness, (0, 1), value=1.0),
                torch.cat([table, self.bias_table], 1),
            )
            for where, queries, table, _ in decoder.read(self.to_vector(states), mask)
        ]


class SentenceLMModel(PreTrainedModel):
    """The trained weights, which `AutoModel` loads. `sentcomp.SentenceLM` gives them text."""

    config: SentenceLMConfig
    config_class = SentenceLMConfig
    _supports_sdpa = True

    def __init__(self, config: SentenceLMConfig) -> None:
        super().__init__(config)
        self._encoder: SentComp | None = None  # no module, and so neither trained nor saved
        if config.has_decoder_head:
            self.decoder_head = DecoderHead(config)
        else:
            self._add_core_and_head(config)
        self.post_init()

    def _add_core_and_head(self, config: SentenceLMConfig) -> None:
        if config.reads_vectors:
            self.from_vector = nn.Linear(config.vector_size, config.core_size, bias=False)
            self.core = GPT2Model(config.core_config())
        if config.variant == "literal":
            self.one_pass = _OnePass(config)
        else:
            self.head = GPT2LMHeadModel(config.head_config())
            if config.reads_vectors:
                self.to_input = nn.Linear(config.core_size, config.head_size, bias=False)
                self.to_output = nn.Linear(config.core_size, config.head_size, bias=False)
        self.token_frequencies = nn.Buffer(torch.full((config.vocab_size,), 1 / config.vocab_size))

    def use_encoder(self, encoder: "SentComp") -> None:
        encoder.model.eval().requires_grad_(False)
        self._encoder = encoder

    @property
    def encoder(self) -> "SentComp":
        """The frozen model that this one was trained with, which is loaded when first needed."""
        if self._encoder is None:
            from .encoders import load_encoder

            self.use_encoder(load_encoder(self.config))
        return cast("SentComp", self._encoder)

    @property
    def autoencoder(self) -> OnePassDesign:
        """The frozen encoder and decoder, on this model's device."""
        frozen = self.encoder.model
        if frozen.device != self.device:
            frozen.to(self.device)
        return cast(OnePassDesign, frozen.autoencoder)

    @property
    def decoder(self) -> CausalDecoder:
        """The frozen part of a decoder head, on this model's device."""
        decoder = cast(CausalAutoencoder, self.encoder.model.autoencoder).decoder
        return decoder if decoder.slot_of.device == self.device else decoder.to(self.device)

    def sentence_inputs(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """`(sentences, core_size)`: what the core reads."""
        with torch.autocast(self.device.type, enabled=False):
            vectors = self.autoencoder.encode(input_ids, mask)
        if size := self.autoencoder.config.meaning_size:
            vectors = torch.cat(
                [vectors[:, :size], vectors[:, size:] * self.config.wording_gain], 1
            )
        return self.from_vector(vectors)

    def guides(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """`(sentences, head_size)` twice: to add to the head's inputs, and to its outputs."""
        return self.to_input(states) * _INPUT_GAIN, self.to_output(states) * _OUTPUT_GAIN

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        window_sizes: Tensor,
        opens_document: Tensor,
        labels: Tensor,
        vectors: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: object,
    ) -> SentenceLMOutput:
        """Score each sentence, given the earlier ones of its window.

        `input_ids` and `labels` are `(sentences, longest)`, with special tokens. A sentence that
        is there only as context has no labels. `opens_document` is true for a document's first.
        A decoder head takes the sentences' `vectors` too, where a new head's encoder makes them.
        """
        batch = input_ids, attention_mask, window_sizes, opens_document, labels
        if self.config.has_decoder_head:
            nats = self.decoder_head(self.decoder, *batch, vectors)
        else:
            nats = self._nats(*batch)
        count = num_items_in_batch or (labels != IGNORED_LABEL).sum()
        return SentenceLMOutput(loss=nats.sum() / count, nats=nats)

    def _nats(
        self,
        input_ids: Tensor,
        mask: Tensor,
        window_sizes: Tensor,
        opens_document: Tensor,
        labels: Tensor,
    ) -> Tensor:
        states = None
        if self.config.reads_vectors:
            earlier = self.sentence_inputs(input_ids, mask).roll(1, 0)
            is_first = places_in(window_sizes)[:, None] == 0
            inputs = torch.where(is_first, self.core.wte(opens_document.long()), earlier)
            states = run_packed(self.core, inputs, window_sizes)
        if states is not None and self.config.variant == "literal":
            return self._one_pass_nats(states, mask, labels)
        return self._head_nats(states, input_ids, mask, window_sizes, opens_document, labels)

    def _token_nats(self, queries: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        samples = self.config.num_sampled_tokens
        if not (self.training and samples):
            return _exact_nats(queries, table, targets)
        weights = self.token_frequencies**_SAMPLING_POWER
        chances = (samples * weights / weights.sum()).clamp(max=1)
        return _sampled_nats(queries, table, targets, chances)

    def _readings(self, window_sizes: list[int], scored: list[bool]) -> list[range]:
        """The runs of sentences that the head reads, each in one go."""
        variant, readings = self.config.variant, []
        for start, end in itertools.pairwise([0, *itertools.accumulate(window_sizes)]):
            if variant == "token":
                readings.append(range(start, end))
            elif variant == "two_grains" and self.training:
                # Pairs that do not overlap, so that no token is paid for twice.
                readings += [range(x, min(x + 2, end)) for x in range(start, end, 2)]
            else:
                back = int(variant == "two_grains")
                readings += [
                    range(max(x - back, start), x + 1) for x in range(start, end) if scored[x]
                ]
        return readings

    def _head_nats(
        self,
        states: Tensor | None,
        input_ids: Tensor,
        mask: Tensor,
        window_sizes: Tensor,
        opens_document: Tensor,
        labels: Tensor,
    ) -> Tensor:
        config, device = self.config, input_ids.device
        readings = self._readings(window_sizes.tolist(), (labels[:, 1] != IGNORED_LABEL).tolist())
        # Every token is an input but the last. The one before a sentence ends the one before it.
        input_ids, counts = input_ids.clone(), mask.sum(1) - 1
        input_ids[:, 0] = torch.where(opens_document, config.bos_token_id, config.eos_token_id)
        read = torch.tensor([x for reading in readings for x in reading], device=device)
        sentence, place = read.repeat_interleave(counts[read]), places_in(counts[read])
        inputs = self.head.transformer.wte(input_ids[sentence, place])
        if states is not None:
            before, after = (x.index_select(0, sentence) for x in self.guides(states))
            inputs = inputs + before
        lengths = counts.tolist()
        sizes = torch.tensor([sum(lengths[x.start : x.stop]) for x in readings], device=device)
        outputs = run_packed(self.head.transformer, inputs, sizes)
        if states is not None:
            outputs = outputs + after

        targets = labels[sentence, place + 1]
        kept = targets != IGNORED_LABEL
        if config.variant == "two_grains" and not self.training:  # the first of a pair is context
            lasts = torch.tensor([reading[-1] for reading in readings], device=device)
            kept &= sentence == lasts.repeat_interleave(sizes)
        nats = self._token_nats(outputs[kept], self.head.lm_head.weight, targets[kept])
        return nats.new_zeros(len(labels)).index_add(0, sentence[kept], nats)

    def _one_pass_nats(self, states: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        scored = (labels[:, 1] != IGNORED_LABEL).nonzero()[:, 0]
        total = states.new_zeros(len(labels), dtype=torch.float32)
        states, mask, labels = states[scored], mask[scored], labels[scored]
        # The length pays for the sentence's end, so the decoder's last token is free.
        ends = (mask.sum(1, keepdim=True) - 1).long()
        goes_on = labels.gather(1, ends)[:, 0] != self.config.eos_token_id
        labels = labels.scatter(1, ends, IGNORED_LABEL)
        length_logits = self.one_pass.to_length(states).float()
        nats = F.cross_entropy(length_logits, ends[:, 0] - 1 + goes_on, reduction="none")
        for where, queries, table, _ in self.one_pass.read(self.autoencoder, states, mask):
            kept = labels[where] != IGNORED_LABEL
            own = self._token_nats(queries[kept], table, labels[where][kept])
            nats = nats.index_add(0, where.nonzero()[kept, 0], own)
        return total.index_copy(0, scored, nats)
