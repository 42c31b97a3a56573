"""The short hashes by which a stored file names the weights and the tokenizer that it needs."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Sequence

import numpy as np
from tokenizers import Tokenizer

from .tokenization import tokenize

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
_VERSION_0_1_FIELDS = {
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


def weights_fingerprints(tensors: Iterable[np.ndarray], partners: Sequence[str]) -> list[str]:
    """One for each of `partners`, the fingerprints of the tokenizer or encoder that a model needs.

    `tensors` hold the numbers of its state dict, in the sorted order of their names.
    """
    digests = [hashlib.sha256(partner.encode()) for partner in partners]
    for tensor in tensors:
        values = np.ascontiguousarray(tensor, "<f4").data
        for digest in digests:
            digest.update(values)
    return [digest.hexdigest()[:16] for digest in digests]


def tokenizer_fingerprints(tokenizer: Tokenizer) -> list[str]:
    """Every value by which a saved file may name this tokenizer: today's, then that of 0.1."""
    return [tokenizer_fingerprint(tokenizer), _version_0_1_fingerprint(tokenizer)]


def tokenizer_fingerprint(tokenizer: Tokenizer) -> str:
    """A short hash of the vocabulary, and of the ids that the tokenizer gives some fixed texts.

    It depends on what the tokenizer does, and not on how its library saves it.
    """
    vocabulary = sorted(tokenizer.get_vocab().items())
    # Two tokens run together have to be split again, which shows the order of a BPE's merges.
    words = [token for token, _ in vocabulary if token.isascii() and token.isalpha()]
    sampled_words = words[:: len(words) // _PROBE_COMPOUNDS + 1]
    compounds = " ".join(first + second for first, second in itertools.pairwise(sampled_words))
    return _short_hash([vocabulary, tokenize(tokenizer, [*_PROBES, compounds])])


def _version_0_1_fingerprint(tokenizer: Tokenizer) -> str:
    """Version 0.1 hashed the library's serialisation, so this rebuilds that as it was then."""
    state = json.loads(tokenizer.to_str())
    parts = [_version_0_1_form(state[key]) for key in ("normalizer", "pre_tokenizer", "model")]
    vocabulary = sorted(tokenizer.get_vocab().items())
    return _short_hash([*parts, vocabulary, *tokenize(tokenizer, [""])])


def _version_0_1_form(part: object) -> object:
    """A serialised part, or a list of them, without the fields that were added later."""
    if isinstance(part, list):
        return [_version_0_1_form(member) for member in part]
    if not isinstance(part, dict):
        return part
    fields = ["type", *_VERSION_0_1_FIELDS.get(part["type"], "").split()]
    kept = {field: part[field] for field in fields if field in part}
    if part["type"] == "Sequence":
        return {field: _version_0_1_form(value) for field, value in kept.items()}
    return kept


def _short_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
