"""What is done to a model, its vectors or its text, to see what a score depends on."""

import copy

import numpy as np
import torch

from ..codec import SentComp
from ..codec.precision import restore, store
from ..modeling_layers import LayerStack, add_noise
from .options import Condition


def without_layers(codec: SentComp) -> SentComp:
    """A control: a copy of the model with every `BertLayer` taken out."""
    model = copy.deepcopy(codec.model)
    for stack in [module for module in model.modules() if isinstance(module, LayerStack)]:
        stack.layers = torch.nn.ModuleList()
    return SentComp(model, codec.tokenizer)


def with_passes(codec: SentComp, passes: int) -> SentComp:
    """A copy of the model that decodes in so many passes."""
    model = copy.deepcopy(codec.model)
    model.config.num_passes = passes
    return SentComp(model, codec.tokenizer)


def degrade(vectors: np.ndarray, condition: Condition, random: np.random.Generator) -> np.ndarray:
    """The vectors after the condition's noise and storage."""
    if condition.noise:
        epsilon = torch.from_numpy(random.standard_normal(vectors.shape, np.float32))
        vectors = add_noise(torch.from_numpy(vectors), condition.noise, epsilon).numpy()
    return restore(*store(vectors, condition.dtype))


def random_like(
    sentences: list[list[int]], ordinary_ids: np.ndarray, random: np.random.Generator
) -> list[list[int]]:
    """Strings of random tokens, with the sentences' lengths and special tokens."""
    return [
        [ids[0], *random.choice(ordinary_ids, len(ids) - 2).tolist(), ids[-1]] for ids in sentences
    ]


def shuffled_words(text: str, random: np.random.Generator) -> str:
    """The tokens stay the same, and so does the place of the last word, with its full stop."""
    words = text.split()
    return " ".join([*(words[n] for n in random.permutation(len(words[:-1]))), *words[-1:]])
