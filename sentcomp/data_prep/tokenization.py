"""Loading, training and running tokenizers. A special token's name in a sentence stays text."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from ..records.fingerprints import tokenizer_fingerprint, tokenizer_fingerprints
from ..records.tokenization import tokenize
from ..runtime.bundled import RECORD_MODEL, bundled_folder
from ..runtime.terminal import first_line, one_line

if TYPE_CHECKING:  # transformers brings in torch, which `sentcomp split` should not wait for
    from transformers import PreTrainedTokenizerFast

_PAD, _CLS, _SEP = "[PAD]", "[CLS]", "[SEP]"
_WORD_REPEATS = 8


def load_tokenizer(name: str | Path, **hub_options: object) -> PreTrainedTokenizerFast:
    """Load a bundled model's tokenizer, or a folder's or Hub id's, and check that it is usable.

    Raises:
        FileNotFoundError: there is no tokenizer there.
        ValueError: it has no padding token, or does not mark both ends of a sentence.
    """
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(
            str(bundled_folder(name) or name),
            split_special_tokens=True,
            trust_remote_code=False,
            **hub_options,
        )
    except Exception as error:  # for a damaged file, `tokenizers` raises just this
        if Path(name).is_dir():
            raise FileNotFoundError(
                f"{name}: holds no tokenizer, or a damaged one ({one_line(error)}); copy it again"
            ) from error
        raise FileNotFoundError(
            f"{name}: no tokenizer in such a folder, and none could be downloaded "
            f"({first_line(error)}); check the name and the network, or pass --tokenizer "
            f"{RECORD_MODEL}, which is BERT's and needs no download"
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of no files
        raise FileNotFoundError(f"{name}: holds no tokenizer; save one there with save_pretrained")
    if len(tokenizer("")["input_ids"]) != 2 or tokenizer.pad_token_id is None:
        raise ValueError(
            f"{name}: the tokenizer must have a padding token, and put one special token at each "
            "end of a sentence, as BERT's does"
        )
    return tokenizer


def plain_backend(tokenizer: PreTrainedTokenizerFast) -> Tokenizer:
    """A private copy of the Rust tokenizer that never pads or truncates."""
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.no_truncation()
    return backend


def ordinary_token_ids(tokenizer: PreTrainedTokenizerFast) -> np.ndarray:
    """The ids of all tokens but the special ones."""
    return np.setdiff1d(np.arange(len(tokenizer)), tokenizer.all_special_ids)


def fingerprint(tokenizer: PreTrainedTokenizerFast) -> str:
    """The short hash by which a new file names this tokenizer."""
    return tokenizer_fingerprint(plain_backend(tokenizer))


def known_fingerprints(tokenizer: PreTrainedTokenizerFast) -> list[str]:
    """Every value by which a saved file may name this tokenizer, newest first."""
    return tokenizer_fingerprints(plain_backend(tokenizer))


def whole_words(tokenizer: PreTrainedTokenizerFast) -> list[str]:
    """The English words and numbers that a tokenizer has a single token for."""
    backend = plain_backend(tokenizer)
    token_texts = backend.decode_batch([[index] for index in range(len(tokenizer))])
    spellings = {text.strip() for text in token_texts}
    words = sorted(text for text in spellings if text.isascii() and text.isalnum())
    word_ids = zip(words, tokenize(backend, words), strict=True)
    return [word for word, ids in word_ids if len(ids) == 3]  # one token between two special ones


def train_byte_level_bpe(
    batches: Iterable[list[str]], vocab_size: int, words: Sequence[str] = ()
) -> PreTrainedTokenizerFast:
    """Train a cased tokenizer that gives any text back unchanged.

    Args:
        batches: the text to learn from.
        vocab_size: the most tokens to learn.
        words: each of these, with and without a capital, gets a token of its own, beyond
            `vocab_size` if need be.
    """
    from transformers import PreTrainedTokenizerFast

    backend = Tokenizer(models.BPE())
    # A space goes in front and comes off again, so that a first word is the token it usually is.
    backend.normalizer = normalizers.Prepend(" ")
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=[_PAD, _CLS, _SEP],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    spellings = sorted({f" {form}" for word in words for form in (word, word.capitalize())})
    # Seen in training too, so that merges reach a word's stem in its unlisted forms.
    backend.train_from_iterator(itertools.chain(batches, [spellings] * _WORD_REPEATS), trainer)
    learned = json.loads(backend.to_str())["model"]
    vocabulary = learned["vocab"]
    for spelling in spellings:
        for token, _ in backend.pre_tokenizer.pre_tokenize_str(spelling):
            vocabulary.setdefault(token, len(vocabulary))
    merges = [tuple(pair) for pair in learned["merges"]]
    backend.model = models.BPE(vocabulary, merges, ignore_merges=True)
    backend.post_processor = processors.TemplateProcessing(
        single=f"{_CLS} $A {_SEP}",
        special_tokens=[(token, backend.token_to_id(token)) for token in (_CLS, _SEP)],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token=_PAD,
        cls_token=_CLS,
        sep_token=_SEP,
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
    )
