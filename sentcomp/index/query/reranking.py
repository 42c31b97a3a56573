"""The second step of a search: the candidates' text is embedded, and read beside the query."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...records.reranker import reranker
from ..text.outline import defined_names
from ..text.passages import sentences, with_heading
from ..text.words import (
    definition_term,
    listed_terms,
    respelt,
    spellings,
    split_at_capitals,
    stem_of,
    terms,
)
from .ranking import (
    PASSAGE_WORDS_WEIGHT,
    Candidate,
    Shortlist,
    complete_bonus,
    leaders,
    with_variety,
)

# Chosen on the tuning sets, as those of the first step are.
_CLOSE_CHARACTERS = 3600  # of the best candidates, with the query before each: the rest cost time
_SIGNS_WEIGHT, _BEST_SENTENCE_WEIGHT = 0.35, 0.5
_RERANKER_WEIGHT = 0.4
# These put a logit on the scale of a cosine with its words, which `min_score` depends on.
_SCORE_AT_ZERO, _SCORE_PER_LOGIT = 1.1, 0.085
# Across these, a shared word goes from chance, as in "new dog" and "new curtains", to evidence.
_RELATED_LOGITS, _RELATED_COSINES = (-10.5, -5.5), (0.15, 0.4)

# Guessed.
_LOOSELY_COMPLETE = 0.7  # of the bonus, if it needs a heading, part of a name or another spelling
_COMPLETE_IN_QUESTION = 0.2
_SENTENCE_WORDS_WEIGHT = 0.45
_LONGEST_QUERY = 300  # in characters: about as much as the reranker reads

_Vectors = dict[str, np.ndarray]  # of sentences


class Ranked(NamedTuple):
    number: int  # of the passage
    score: float
    best: slice  # its best sentence
    offset: int  # of the character whose line is the hit's


class _Sentence(NamedTuple):
    span: slice  # in its passage
    text: str


def rerank(shortlist: Shortlist) -> list[Ranked]:
    """The hits, best first."""
    candidates, query = shortlist.candidates, shortlist.query
    if not candidates:
        return []
    firsts = [each.first for each in candidates]
    listed = [listed_terms(f"{x.title}\n{x.heading}", x.text) for x in candidates]
    definitions = set(map(definition_term, query.names))
    tiers = [
        2 * query.has_phrases(each.text) + (not definitions.isdisjoint(own))
        for each, own in zip(candidates, listed, strict=True)
    ]
    bonuses = _complete_bonuses(shortlist, listed)

    def ordered(scores: np.ndarray) -> tuple[list[int], np.ndarray]:
        varied = with_variety(scores + bonuses, firsts)
        order = np.lexsort((-varied, np.negative(tiers)))
        # What comes first for a phrase or a definition scores as well as all that it passed.
        return order.tolist(), np.maximum.accumulate(varied[order][::-1])[::-1]

    # Unlike the first step, this counts the common words that a list leaves out.
    weights = np.array([_weight_of(own, shortlist) for own in listed])
    words = PASSAGE_WORDS_WEIGHT * weights / max(shortlist.words.full_match, weights.max())
    words += [each.document_words for each in candidates]
    meanings = np.array([each.cosine + each.surroundings for each in candidates])
    order, scores = ordered(meanings + words)

    vectors: _Vectors = {}
    if is_thorough := shortlist.limits.candidates != 0:
        close = _worth_reading(shortlist, order)
        _embed(shortlist, close, vectors)
        meanings[close] = [_meaning(candidates[x], vectors, shortlist.vector) for x in close]
        logits = _logits(shortlist, close)
        related = np.interp(logits, _RELATED_LOGITS, (0, 1))
        related *= np.interp(meanings, _RELATED_COSINES, (0, 1))
        share = weights / (sum(shortlist.words.weights.values()) or 1)
        own = meanings + words * np.maximum(related, 2 * share - 1)  # most of the words, or all
        theirs = _SCORE_AT_ZERO + _SCORE_PER_LOGIT * logits
        order, scores = ordered(own + _RERANKER_WEIGHT * (theirs - own))

    ranks = leaders((firsts[place] for place in order), shortlist.limits)
    if is_thorough:
        _embed(shortlist, [order[rank] for rank in ranks], vectors)
    hits = ((candidates[order[rank]], float(scores[rank])) for rank in ranks)
    return [Ranked(x.number, score, *_best_sentence(shortlist, x, vectors)) for x, score in hits]


def _worth_reading(shortlist: Shortlist, order: list[int]) -> list[int]:
    """The first few of these places. If the user said how many candidates to take, so many."""
    if shortlist.limits.candidates:
        return order[: shortlist.limits.candidates]
    query = min(len(shortlist.query.text), _LONGEST_QUERY)
    sizes = np.cumsum([query + len(shortlist.candidates[place].text) for place in order])
    return order[: sizes.searchsorted(_CLOSE_CHARACTERS) + 1]


def _logits(shortlist: Shortlist, close: list[int]) -> np.ndarray:
    """For every candidate. Those that the reranker does not read get the lowest of the others."""
    texts = [
        with_heading(" > ".join(filter(None, (each.title, each.heading))), each.text)
        for each in (shortlist.candidates[place] for place in close)
    ]
    own = reranker().logits(split_at_capitals(shortlist.query.text), texts)
    logits = np.full(len(shortlist.candidates), own.min(), float)
    logits[close] = own
    return logits


def _sentences(candidate: Candidate) -> list[_Sentence]:
    """A title is one more, in the place of the first, and so is a heading."""
    found = []
    for span in sentences(candidate.text):
        text = candidate.text[span]
        start = span.stop - len(text.lstrip())
        found.append(_Sentence(slice(start, start + len(text.strip())), text.strip()))
    return found + [_Sentence(found[0].span, x) for x in (candidate.title, candidate.heading) if x]


def _embed(shortlist: Shortlist, places: list[int], vectors: _Vectors) -> None:
    """Add those of these candidates' sentences that `vectors` lacks."""
    texts = {each.text for x in places for each in _sentences(shortlist.candidates[x])}
    new = list(texts - vectors.keys())
    rows = shortlist.codec.embed(list(map(split_at_capitals, new)), roughly=True)
    vectors.update(zip(new, rows, strict=True))


def _meaning(candidate: Candidate, vectors: _Vectors, query: np.ndarray) -> float:
    """The sentences' mean, by length, stands for the passage, and the best of them lifts it."""
    texts = [each.text for each in _sentences(candidate)]
    rows = np.array([vectors[text] for text in texts])
    total = np.array(list(map(len, texts))) @ rows
    whole = float(total @ query / np.linalg.norm(total))
    lifted = whole + _BEST_SENTENCE_WEIGHT * (float(np.vecdot(rows, query).max()) - whole)
    by_signs = candidate.cosine if candidate.has_signs else whole
    return lifted + _SIGNS_WEIGHT * (by_signs - lifted) + candidate.surroundings


def _weight_of(own: Iterable[int], shortlist: Shortlist) -> float:
    stems = set(map(stem_of, own))
    return sum((x for stem, x in shortlist.words.weights.items() if stem in stems), 0.0)


def _complete_bonuses(shortlist: Shortlist, listed: list[set[int]]) -> np.ndarray:
    """Terms are hashes, so the text may refute some of the passages that seemed to share it."""
    query, words = shortlist.query, shortlist.words

    def completeness(candidate: Candidate, own: set[int]) -> float:
        if not words.required <= own:
            return 0
        if query.spellings <= spellings(f"{candidate.title} {candidate.text}"):
            return 1
        whole = f"{candidate.title} {candidate.heading} {candidate.text}"
        loose = spellings(f"{whole} {respelt(whole)}")
        return _LOOSELY_COMPLETE * (query.spellings <= loose or query.other_spellings <= loose)

    shares = np.array(list(map(completeness, shortlist.candidates, listed)), float)
    numbers = np.array([each.number for each in shortlist.candidates])
    lacking = numbers[shares < max(shares.max(), 0.5)]
    refuted = int(np.isin(words.complete, lacking, assume_unique=True).sum())
    if query.is_question:
        shares *= _COMPLETE_IN_QUESTION
    return shares * complete_bonus(len(words.complete) - refuted)


def _best_sentence(
    shortlist: Shortlist, candidate: Candidate, vectors: _Vectors
) -> tuple[slice, int]:
    """Its place, and that of the query's very words, which may be on a later line of it."""
    query, own = shortlist.query, _sentences(candidate._replace(heading=""))
    names = set(map(definition_term, query.names))
    for name, start in defined_names(candidate.text).items() if names else ():
        if definition_term(name) in names:
            return next(each.span for each in own if each.span.stop > start), start
    if match := query.match_in(candidate.text):
        return next(each.span for each in own if each.span.stop > match.start), match.start
    total, wanted = sum(shortlist.words.weights.values()) or 1.0, set(terms(query.text))

    def score(sentence: _Sentence) -> float:
        cosine = float(vectors[sentence.text] @ shortlist.vector) if vectors else 0.0
        listed = listed_terms("", sentence.text)
        words = _SENTENCE_WORDS_WEIGHT * _weight_of(listed, shortlist) / total
        return cosine + words + (bool(wanted) and wanted <= listed)

    best = max(own, key=score).span
    return best, best.start
