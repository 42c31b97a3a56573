"""A language model's first weights. The controls get the same help from them."""

import itertools
from typing import cast

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from transformers import GPT2LMHeadModel, GPT2Model

from ...codec import SentComp
from ...data_prep.dataset import sample_texts
from ...lm.modeling import SentenceLMModel

_SENTENCES_TO_COUNT = 100_000
_PSEUDOCOUNT = 0.5
_TABLE_RMS = 0.1
_FIRST_SHARPNESS = 0.2  # the last LayerNorm's gain: low, so that frequencies decide at first


def _token_frequencies(encoder: SentComp, split: Dataset) -> Tensor:
    counts = np.full(encoder.model.config.vocab_size, _PSEUDOCOUNT)
    for texts in sample_texts(split, _SENTENCES_TO_COUNT)[0]:
        labels = itertools.chain.from_iterable(x[1:] for x in encoder.tokens.tokenize(texts))
        counts += np.bincount(np.fromiter(labels, np.int64), minlength=len(counts))
    return torch.from_numpy(counts / counts.sum()).float()


def _token_meanings(encoder: SentComp) -> tuple[Tensor, Tensor]:
    """Each lone token's meaning along its principal directions, and those directions as rows."""
    config = encoder.model.config
    first, last = cast(int, config.bos_token_id), cast(int, config.eos_token_id)
    lone = [[first, token, last] for token in range(config.vocab_size)]
    meanings = torch.from_numpy(encoder.tokens.encode(lone)[:, : config.meaning_size])
    meanings = meanings - meanings.mean(0)
    directions = torch.linalg.eigh(meanings.T @ meanings).eigenvectors.T.flip(0)
    return meanings @ directions.T, directions


def _start_averaging(transformer: GPT2Model) -> None:
    """The first attention starts as the mean of what came before."""
    attention, width = transformer.h[0].attn, transformer.embed_dim
    attention.c_attn.weight[:, 2 * width :] = torch.eye(width)
    attention.c_proj.weight.copy_(torch.eye(width))


def _start_as_unigram(head: GPT2LMHeadModel, log_frequencies: Tensor) -> None:
    """GPT-2 has no token bias, so its table's last column and last LayerNorm's bias make one."""
    table, last_norm = head.transformer.wte.weight, head.transformer.ln_f
    table.normal_(std=_TABLE_RMS)
    gain = log_frequencies.std().clamp(min=_TABLE_RMS) / _TABLE_RMS
    table[:, -1] = (log_frequencies - log_frequencies.mean()) / gain
    last_norm.weight.fill_(_FIRST_SHARPNESS)
    last_norm.weight[-1], last_norm.bias[-1] = 0, gain


def _share_meaning(model: SentenceLMModel, encoder: SentComp) -> None:
    """The token table and the core start in the same coordinates, those of the meaning part."""
    config = model.config
    meanings, directions = _token_meanings(encoder)
    if config.variant != "literal":
        leading = meanings[:, : config.head_size - 1]
        model.head.transformer.wte.weight[:, : leading.shape[1]] = (
            leading * _TABLE_RMS / leading.std()
        )
    if config.reads_vectors:
        directions = directions[: config.core_size]
        model.from_vector.weight.zero_()
        model.from_vector.weight[: len(directions), : directions.shape[1]] = directions


@torch.no_grad()
def start(model: SentenceLMModel, encoder: SentComp, split: Dataset) -> None:
    """A new head is a unigram model that, with a core, leans to tokens like the earlier text."""
    config = model.config
    if config.has_decoder_head:
        model.decoder_head.start()
        return
    model.token_frequencies.copy_(_token_frequencies(encoder, split))
    log_frequencies = model.token_frequencies.log()
    if config.reads_vectors:
        _start_averaging(model.core)
    if config.variant == "literal":
        model.one_pass.bias_table.copy_(log_frequencies[:, None])
    else:
        _start_as_unigram(model.head, log_frequencies)
        if config.reads_vectors:
            torch.nn.init.eye_(model.to_input.weight)
            torch.nn.init.eye_(model.to_output.weight)[-1] = 0  # leaves the token bias alone
    if encoder.model.config.meaning_size:
        _share_meaning(model, encoder)
