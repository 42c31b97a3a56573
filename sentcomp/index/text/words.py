"""The words of a text, as the numbers that an index stores. docs/index-format.md has the rules.

Those numbers are in users' files, so no word's term may ever change. That is why characters are
judged by Unicode 3.2, whose tables Python keeps frozen, and why the stemmer is Porter's original,
which Snowball keeps frozen.
"""

import functools
import hashlib
import re
import string
from typing import NamedTuple
from unicodedata import ucd_3_2_0 as unicode_3_2

import Stemmer

from .common_words import COMMON_WORDS, STOP_WORDS
from .outline import defined_names

# A term is a hash of a word's stem, and then a few bits that tell the forms of that stem apart.
STEM_BITS, FORM_BITS = 21, 5
TERM_BITS = STEM_BITS + FORM_BITS
LONGEST_WORD = 64  # in characters; a longer run is data, which nobody types

# Scripts that put no space between words: Thai, Lao, Burmese, Khmer, kana and Chinese characters.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\U00020000-\U0003ffff"
)
_MARK_OF_CODE = re.compile("[0-9_.@]")  # "well-known" and "and/or" have none

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_NEWER_SYMBOLS = re.compile("[\u2000-\u2bff\u2e00-\u2e7f\ufe00-\ufe6f\U0001f000-\U0001ffff]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_HYPHENS = "\u2010\u2011"
_CAPITAL = re.compile("[A-Z](?:(?<=[a-z].)|(?<=[A-Z0-9].)(?=[a-z]{2}))")  # that starts a part
_LETTERS = re.compile(r"[^\W_]+")
_UMLAUT = re.compile("[äöüøåÄÖÜØÅ\u0308]")
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "\u0308": "e"})
_CACHED_WORDS, _CACHED_CHUNKS = 2**16, 2**17
_LONGEST_CACHED, _MOST_CACHED_TERMS = 32, 4  # a chunk with more, as of Chinese, seldom recurs

_stemmer = Stemmer.Stemmer("porter", 0)


class _Folding(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicode_3_2.category(character)
        if character.isascii():
            folded = character.lower()
        elif category == "Cn":  # assigned since, if at all
            folded = " " if _NEWER_SYMBOLS.match(character) else character
        elif category[0] in "LMN" and not "\ufe00" <= character <= "\ufe0f":
            decomposed = unicode_3_2.normalize("NFKD", character).casefold()
            folded = _ACCENTS.sub("", decomposed).translate(_PLAIN_LETTERS)
        else:
            folded = "-" if character in _HYPHENS else " "
        self[code] = folded
        return folded


_FOLDING = _Folding()


class _Patterns(NamedTuple):
    """For folded text."""

    token: re.Pattern[str]
    part: re.Pattern[str]  # of a token: a word in a script that spaces them
    unspaced: re.Pattern[str]


@functools.cache
def _patterns(is_ascii: bool) -> _Patterns:
    """The wide ranges take a search 10 ms to compile, and folded text is usually ASCII."""
    unspaced = _UNSPACED[:1] if is_ascii else _UNSPACED
    letter = f"[^\\x00-/:-`{{-\\x7f{unspaced}]"
    token = f"[{unspaced}]+|{letter}+(?:[-_./:@]{letter}+)*"
    return _Patterns(re.compile(token), re.compile(f"{letter}+"), re.compile(f"[{unspaced}]"))


def _parts(folded: str) -> list[str]:
    return _patterns(folded.isascii()).part.findall(folded)


def _unspaced_characters(folded: str) -> list[str]:
    return [] if folded.isascii() else _patterns(False).unspaced.findall(folded)


class _Terms(NamedTuple):
    """The terms of one token."""

    words: tuple[int, ...]  # any text that has the token as whole words has these
    compounds: tuple[int, ...]  # a code as a whole, or pairs of characters


def fold(text: str) -> str:
    """`text` without capitals or accents, and with a space for each symbol beyond ASCII."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


@functools.lru_cache(1024)
def is_unspaced(character: str) -> bool:
    """Whether its script puts no space between words."""
    return bool(_unspaced_characters(fold(character)[:1]))


@functools.lru_cache(1024)
def is_word_character(character: str) -> bool:
    """Whether it is a letter, digit, accent or underscore, in a script that spaces its words."""
    folded = fold(character)
    return character == "_" or bool(_parts(folded)) or (bool(character) and not folded)


def spellings(text: str) -> set[str]:
    """Its words, folded. Unlike their terms, no two of these are alike by chance."""
    return set(_parts(fold(text))) - STOP_WORDS


def stem_of(term: int) -> int:
    return term >> FORM_BITS


def fragments(text: str) -> set[str]:
    """Folded text that shares a stem with `text` has one of these, which is quick to test."""
    words = spellings(text) | set(_unspaced_characters(fold(text)))
    # A stem's last letter may not be the word's: that of "pony" is "poni".
    return {_stemmer.stemWord(word)[:-1] if _is_english(word) else word for word in words}


def _is_english(word: str) -> bool:
    return word.isascii() and word.isalpha() and len(word) > 2


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest())


@functools.lru_cache(_CACHED_WORDS)
def _term(word: str) -> int:
    stem = _stemmer.stemWord(word) if _is_english(word) else word
    word_hash = _hash(word)
    stem_hash = word_hash if stem == word else _hash(stem)
    return stem_hash >> (32 - STEM_BITS) << FORM_BITS | word_hash % 2**FORM_BITS


def _is_code(span: str) -> bool:
    has_parts = _parts(span) != [span]
    return has_parts and len(span) <= LONGEST_WORD and bool(_MARK_OF_CODE.search(span))


@functools.cache
def common_terms() -> tuple[int, ...]:
    """The terms of `COMMON_WORDS`, in order of size."""
    return tuple(sorted(set(map(_term, COMMON_WORDS))))


def _token_terms(token: str) -> _Terms:
    if _unspaced_characters(token[0]):
        pairs = (token[start : start + 2] for start in range(len(token) - 1))
        return _Terms(tuple(map(_term, token)), tuple(map(_term, pairs)))
    parts = _parts(token)
    words = (part for part in parts if part not in STOP_WORDS and len(part) <= LONGEST_WORD)
    if len(parts) == 1:
        return _Terms(tuple(map(_term, words)), ())
    # "debs/zip_3.0-13_all" is a code, and so are "zip_3.0-13_all" and "3.0-13" inside it.
    spans = dict.fromkeys([token, *re.split("[/:@]", token), *re.split("[/:@_]", token)])
    return _Terms(tuple(map(_term, words)), tuple(map(_term, filter(_is_code, spans))))


def terms(text: str, compounds: bool = True) -> list[int]:
    """A term for each word of `text` but the stop words, with repeats.

    `compounds` adds one for each code, such as "1.9.5-4", and for each pair of Chinese characters.
    """
    found: list[int] = []
    folded = fold(text)
    for token in _patterns(folded.isascii()).token.findall(folded):
        own = _token_terms(token)
        found += own.words
        if compounds:
            found += own.compounds
    return found


def split_at_capitals(text: str) -> str:
    """`parseHTTPHeader` becomes `parse HTTP Header`."""
    return _CAPITAL.sub(r" \g<0>", text)


def respelt(text: str) -> str:
    """With its names split at their capitals, and its umlauts spelt out."""
    return split_at_capitals(text).lower().translate(_SPELT_OUT)


def variants(text: str) -> str:
    """Other words to find it by: the parts of `userAvatar`, and Mueller for Müller."""
    found = []
    if _CAPITAL.search(text):
        names = (x for x in _LETTERS.findall(text) if not x.islower() and len(x) <= LONGEST_WORD)
        found += [parts for name in names if (parts := split_at_capitals(name)) != name]
    if _UMLAUT.search(text):
        words = filter(_UMLAUT.search, text.lower().split())
        found += [word.translate(_SPELT_OUT) for word in words]
    return " ".join(found)


def definition_term(name: str) -> int:
    """The term of a passage that defines this name. No word has it, for none has a space."""
    return _term(f"def {fold(name).strip('_')}")


class _ChunkTerms(dict[str, tuple[int, ...]]):
    """The terms of what lies between white space. Most chunks recur, and cost only a look-up."""

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        word = chunk.strip(string.punctuation)
        if not (_is_english(word) and word[1:].islower()) or len(word) > LONGEST_WORD:
            found = tuple(terms(f"{chunk} {variants(chunk)}"))
        elif chunk != word.lower():
            found = self[word.lower()]
        else:
            found = () if word in STOP_WORDS else (_term(word),)
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= _LONGEST_CACHED and len(found) <= _MOST_CACHED_TERMS:
            self[chunk] = found
        return found


_CHUNK_TERMS = _ChunkTerms()


def listed_terms(heading: str, text: str) -> set[int]:
    """All that a passage is listed for."""
    by_chunk = map(_CHUNK_TERMS.__getitem__, f"{heading} {text}".split())
    return set(map(definition_term, defined_names(text))).union(*by_chunk)
