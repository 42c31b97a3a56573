"""Running a GPT-2 over many sequences of unlike lengths, with little padding."""

import numpy as np
import torch
from torch import Tensor
from transformers import GPT2Model

_WORTH_A_CALL = 96  # sequences of this mean length pack badly, and keep a processor busy alone


def _starts(sizes: list[int], width: int) -> tuple[np.ndarray, int]:
    """Where each sequence starts when rows are laid end to end, and the number of rows."""
    room = np.full(len(sizes), width)
    starts = np.empty(len(sizes), np.int64)
    for index in np.argsort(sizes, kind="stable")[::-1]:  # first fit, longest first
        row = int(np.argmax(room >= sizes[index]))
        starts[index] = (row + 1) * width - room[row]
        room[row] -= sizes[index]
    return starts, int((room < width).sum())


def places_in(sizes: Tensor) -> Tensor:
    """Each item's place in its own sequence, for sequences of these sizes laid end to end."""
    firsts = sizes.cumsum(0) - sizes
    return torch.arange(int(sizes.sum()), device=sizes.device) - firsts.repeat_interleave(sizes)


def run_packed(transformer: GPT2Model, inputs: Tensor, sizes: Tensor) -> Tensor:
    """The `(items, width)` outputs for `inputs`, as if each sequence had been run alone."""
    if len(inputs) >= _WORTH_A_CALL * len(sizes):
        alone = [transformer(inputs_embeds=x[None]) for x in inputs.split(sizes.tolist())]
        return torch.cat([outputs.last_hidden_state[0] for outputs in alone])
    length = int(sizes.max())
    starts, rows = _starts(sizes.tolist(), length)
    places = places_in(sizes)
    slots = torch.from_numpy(starts).to(sizes.device).repeat_interleave(sizes) + places
    # A padding slot is at position 0, which makes it a sequence of its own.
    positions = places.new_zeros(rows * length).index_copy(0, slots, places).view(rows, length)
    packed = inputs.new_zeros(rows * length, inputs.shape[1]).index_copy(0, slots, inputs)
    # With no mask and no cache, transformers ends attention wherever the positions start again.
    outputs = transformer(
        inputs_embeds=packed.view(rows, length, -1), position_ids=positions, use_cache=False
    )
    return outputs.last_hidden_state.flatten(0, 1).index_select(0, slots)
