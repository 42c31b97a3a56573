"""Text to vectors and back: `SentComp` for text, and `TokenCodec` beneath it for token ids."""

from .text import SentComp

__all__ = ["SentComp"]
