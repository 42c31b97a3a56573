"""Coding a batch of segments. A segment is as many symbols as the decoder reads at once.

A symbol takes up to three choices: a common symbol or a block, its place in a block, and its form.
"""

import numpy as np
import torch
from torch import Tensor

from ..modeling_causal_decoder import CausalDecoder
from .batching import length_batches
from .interval import Interval
from .predictor import Prediction, Predictor
from .spelling import Spelling

_SYMBOLS_PER_PASS = 1024  # measured: a longer pass falls out of a CPU's cache


def _parts(ends: Tensor, choices: np.ndarray) -> np.ndarray:
    """The arguments of `Interval.narrow` for each choice, from running totals of frequencies."""
    totals, rows = ends.numpy(), np.arange(len(choices))
    starts = np.where(choices > 0, totals[rows, choices - 1], 0)
    return np.stack([starts, totals[rows, choices] - starts, totals[:, -1]], 1)


class _Readers:
    def __init__(self, codes: list[bytes]) -> None:
        self._codes, self._intervals = codes, [Interval() for _ in codes]

    def choose(self, texts: np.ndarray, frequencies: Tensor) -> np.ndarray:
        """The choice that each of these texts' codes makes next."""
        ends, own = frequencies.cumsum(1), texts.tolist()
        totals = zip(own, ends[:, -1].tolist(), strict=True)
        points = [[self._intervals[x].part_of(self._codes[x], total)] for x, total in totals]
        choices = torch.searchsorted(ends, ends.new_tensor(points), right=True).numpy()[:, 0]
        for text, part in zip(own, _parts(ends, choices).tolist(), strict=True):
            self._intervals[text].narrow(*part)
        return choices

    def is_used_up(self, text: int) -> bool:
        """Whether the code is just what a writer would give for the choices so far."""
        return self._intervals[text].shortest_code() == self._codes[text]


class SegmentCoder:
    """`signs` are a row of ±1 for each segment, or `None` if none of them has any."""

    @torch.autocast("cpu", enabled=False)
    def __init__(self, decoder: CausalDecoder, end_symbol: int) -> None:
        self._model = model = Predictor(decoder)
        self._end, self.limit = end_symbol, model.limit  # the limit counts the end symbol
        self._symbol_in = np.full(len(model.symbols.scales), -1)  # the last slots are spare
        self._symbol_in[model.slot_of] = np.arange(len(model.slot_of))

    @torch.inference_mode()
    @torch.autocast("cpu", enabled=False)
    def write(self, segments: list[Spelling], signs: np.ndarray | None) -> list[bytes]:
        """The code for each segment."""
        codes = [b""] * len(segments)
        context = self._model.context(len(segments), signs)
        for members in length_batches(np.array(list(map(len, segments))), _SYMBOLS_PER_PASS):
            prediction = Prediction(self._model, context.select(members))
            plans = self._plan([segments[member] for member in members], prediction)
            for member, parts in zip(members, plans, strict=True):
                interval = Interval()
                for part in parts:
                    interval.narrow(*part)
                codes[member] = interval.shortest_code()
        return codes

    def _plan(self, segments: list[Spelling], prediction: Prediction) -> list[list[list[int]]]:
        """For each segment, the arguments of `Interval.narrow` for each of its choices."""
        model, longest = self._model, max(map(len, segments))
        pairs = np.zeros((len(segments), 1 + longest, 2), np.int64)
        pairs[:, 0, 0] = self._end  # it also leads a text
        for row, segment in zip(pairs, segments, strict=True):
            row[1 : 1 + len(segment)] = segment
        slots, forms = model.slot_of[pairs[..., 0]], pairs[..., 1]
        first_frequencies = prediction.next_symbols(slots[:, :-1], forms[:, :-1])

        slots, forms = slots[:, 1:].ravel(), forms[:, 1:].ravel()
        is_real = (np.arange(longest) < [[len(segment)] for segment in segments]).ravel()
        blocks, inside = np.divmod(slots - model.common, model.block_size)
        parts = np.zeros((len(slots), 3, 3), np.int64)  # for each symbol, for each choice
        first_choices = np.where(blocks < 0, slots, model.common + blocks)
        parts[:, 0] = _parts(first_frequencies.cumsum(1), first_choices)
        if len(rare := np.flatnonzero(is_real & (blocks >= 0))):
            ends = prediction.inside_blocks(rare, blocks[rare]).cumsum(1)
            parts[rare, 1] = _parts(ends, inside[rare])
        parts[:, 2] = _parts(prediction.forms(slots).cumsum(1), forms)
        parts[~is_real] = 0
        return [own[own[:, 1] > 0].tolist() for own in parts.reshape(len(segments), -1, 3)]

    @torch.inference_mode()
    @torch.autocast("cpu", enabled=False)
    def read(self, codes: list[bytes], signs: np.ndarray | None) -> list[Spelling | None]:
        """The segment in each code, or `None` for a code that `write` would never give."""
        model, texts = self._model, np.arange(len(codes))  # those that have not ended
        prediction, readers = Prediction(model, model.context(len(codes), signs)), _Readers(codes)
        segments: list[Spelling] = [[] for _ in codes]
        slots, forms = np.full(len(codes), model.slot_of[self._end]), np.zeros_like(texts)
        for _ in range(self.limit):
            slots = readers.choose(texts, prediction.next_symbols(slots[:, None], forms[:, None]))
            if len(rare := np.flatnonzero(slots >= model.common)):
                blocks = slots[rare] - model.common
                inside = readers.choose(texts[rare], prediction.inside_blocks(rare, blocks))
                slots[rare] = model.common + blocks * model.block_size + inside
            forms, symbols = readers.choose(texts, prediction.forms(slots)), self._symbol_in[slots]
            for text, symbol, form in np.stack([texts, symbols, forms], 1).tolist():
                segments[text].append((symbol, form))
            left = prediction.keep(symbols != self._end)
            texts, slots, forms = texts[left], slots[left], forms[left]
            if not len(texts):
                break
        return [
            segment if self._is_whole(segment) and readers.is_used_up(text) else None
            for text, segment in enumerate(segments)
        ]

    def _is_whole(self, segment: Spelling) -> bool:
        return segment[-1][0] == self._end and all(symbol >= 0 for symbol, _ in segment)
