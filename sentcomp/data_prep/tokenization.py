"""Loading, training and running tokenizers. A special token's name in a sentence stays text."""

from __future__ import annotations

import hashlib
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

from ..runtime.bundled import RECORD_MODEL, bundled_folder
from ..runtime.terminal import first_line, one_line

if TYPE_CHECKING:  # transformers brings in torch, which `sentcomp split` should not wait for
    from transformers import PreTrainedTokenizerFast

_PAD, _CLS, _SEP = "[PAD]", "[CLS]", "[SEP]"
_WORD_REPEATS = 8

# Saved files record fingerprints, so neither the probes nor the table below may ever change.
# The probes show how a tokenizer treats case, accents, spacing, digits and other scripts.
_PROBES = (
    "",
    "The ferry's crew didn't WAIT; they left at 10:45 (with 1,234 well-packed crates)!",
    "  two  spaces,\ta tab\r\nand a new line ",
    "Caf\u00e9 cafe\u0301 \u00c5NGSTR\u00d6M \ufb01ne \uff21\u00b2 a\u00a0b c\u200bd e\x00f",
    "\u201cquoted\u201d \u2014 \u20ac5 \u0414\u043e\u043c \u6771\u4eac \U0001f600",
    "a" * 120,
)
_PROBE_COMPOUNDS = 500
# The fields that `tokenizers` 0.23 serialises for each kind of part, beside its "type".
_RELEASE_1_FIELDS = {
    "BertNormalizer": "clean_text handle_chinese_chars strip_accents lowercase",
    "BPE": "dropout unk_token continuing_subword_prefix end_of_word_suffix fuse_unk "
    "byte_fallback ignore_merges vocab merges",
    "ByteLevel": "add_prefix_space trim_offsets use_regex",
    "CharDelimiterSplit": "delimiter",
    "Digits": "individual_digits",
    "FixedLength": "length",
    "Metaspace": "replacement prepend_scheme split",
    "Precompiled": "precompiled_charsmap",
    "Prepend": "prepend",
    "Punctuation": "behavior",
    "Replace": "pattern content",
    "Sequence": "normalizers pretokenizers",
    "Split": "pattern behavior invert",
    "Strip": "strip_left strip_right",
    "Unigram": "unk_id vocab byte_fallback",
    "WordLevel": "vocab unk_token",
    "WordPiece": "unk_token continuing_subword_prefix max_input_chars_per_word vocab",
}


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


def tokenize(backend: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    """Each text's token ids, with a special token at each end."""
    backend.encode_special_tokens = True  # pickling forgets it, so it is set here
    return [encoding.ids for encoding in backend.encode_batch_fast(list(texts))]


def detokenize(backend: Tokenizer, sentences: Iterable[Sequence[int]]) -> list[str]:
    """The text between each sentence's two special tokens. Unknown tokens stay visible."""
    return backend.decode_batch([ids[1:-1] for ids in sentences], skip_special_tokens=False)


def ordinary_token_ids(tokenizer: PreTrainedTokenizerFast) -> np.ndarray:
    """The ids of all tokens but the special ones."""
    return np.setdiff1d(np.arange(len(tokenizer)), tokenizer.all_special_ids)


def fingerprint(tokenizer: PreTrainedTokenizerFast) -> str:
    """A short hash of the vocabulary, and of the ids that the tokenizer gives some fixed texts.

    It depends on what the tokenizer does, and not on how its library saves it.
    """
    vocabulary = sorted(tokenizer.get_vocab().items())
    # Two tokens run together have to be split again, which shows the order of a BPE's merges.
    words = [token for token, _ in vocabulary if token.isascii() and token.isalpha()]
    sampled_words = words[:: len(words) // _PROBE_COMPOUNDS + 1]
    compounds = " ".join(first + second for first, second in itertools.pairwise(sampled_words))
    probe_ids = tokenizer([*_PROBES, compounds], verbose=False)["input_ids"]
    return _short_hash([vocabulary, probe_ids])


def known_fingerprints(tokenizer: PreTrainedTokenizerFast) -> list[str]:
    """Every value by which a saved file may name this tokenizer: today's, then release 1's."""
    return [fingerprint(tokenizer), _release_1_fingerprint(tokenizer)]


def _release_1_fingerprint(tokenizer: PreTrainedTokenizerFast) -> str:
    """Release 1 hashed the library's serialisation, so this rebuilds that as it was then."""
    state = json.loads(tokenizer.backend_tokenizer.to_str())
    parts = [_release_1_form(state[key]) for key in ("normalizer", "pre_tokenizer", "model")]
    vocabulary = sorted(tokenizer.get_vocab().items())
    return _short_hash([*parts, vocabulary, tokenizer("")["input_ids"]])


def _release_1_form(part: object) -> object:
    """A serialised part, or a list of them, without the fields that were added later."""
    if isinstance(part, list):
        return [_release_1_form(member) for member in part]
    if not isinstance(part, dict):
        return part
    fields = ["type", *_RELEASE_1_FIELDS.get(part["type"], "").split()]
    kept = {field: part[field] for field in fields if field in part}
    if part["type"] == "Sequence":
        return {field: _release_1_form(value) for field, value in kept.items()}
    return kept


def _short_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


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
