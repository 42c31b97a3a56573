"""A sentence becomes one vector, and that vector becomes the sentence again.

The names in `__all__` and the command line are the public interface. All else is internal.
"""

import importlib
from typing import TYPE_CHECKING

from . import auto_classes
from .runtime.extras import full_install

if TYPE_CHECKING:
    from .codec import SentComp
    from .configuration import SentCompConfig
    from .data_prep.collator import DataCollatorForReconstruction
    from .evaluation.reconstruction.accuracy import compute_metrics, predicted_tokens
    from .index import Index
    from .lm.text import SentenceLM
    from .modeling_paper import PaperAutoencoder
    from .modeling_registry import register_design
    from .modeling_sentcomp import SentCompForReconstruction
    from .training.launch import train

__version__ = "0.4.0"
__all__ = [
    "DataCollatorForReconstruction",
    "Index",
    "PaperAutoencoder",
    "SentComp",
    "SentCompConfig",
    "SentCompForReconstruction",
    "SentenceLM",
    "compute_metrics",
    "predicted_tokens",
    "register_design",
    "train",
]

# Each name is imported on first use. torch takes seconds, which `--help` must not wait for.
_MODULE_OF = {
    "DataCollatorForReconstruction": "data_prep.collator",
    "Index": "index",
    "PaperAutoencoder": "modeling_paper",
    "SentComp": "codec",
    "SentCompConfig": "configuration",
    "SentCompForReconstruction": "modeling_sentcomp",
    "SentenceLM": "lm.text",
    "compute_metrics": "evaluation.reconstruction.accuracy",
    "predicted_tokens": "evaluation.reconstruction.accuracy",
    "register_design": "modeling_registry",
    "train": "training.launch",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with full_install():
        return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


auto_classes.register_with_transformers()
