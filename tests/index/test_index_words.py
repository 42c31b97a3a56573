"""Passages, words and exact search. `test_base.py` tests what is found by meaning."""

import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentcomp import Index
from sentcomp.index.store import word_lists
from sentcomp.index.store.entries import digest_of
from sentcomp.index.store.packing import pack_series, unpack_series
from sentcomp.index.store.word_lists import Contents, Pairs, WordList
from sentcomp.index.text.outline import defined_names
from sentcomp.index.text.passages import LONGEST_WHOLE, passages, sentences
from sentcomp.index.text.words import (
    TERM_BITS,
    common_terms,
    definition_term,
    fold,
    listed_terms,
    stem_of,
    terms,
    variants,
)
from support.index_kit import SENTENCES, STORY

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)
_AWKWARD = [*"  \n.,(_-", "The", "Dogs", "dogs", "userAvatar", "Müller", "東京", "v1.2", "x" * 65]


@quick
@given(st.lists(st.text(max_size=9) | st.sampled_from([STORY[:300], "\n", " " * 99, "x" * 900])))
def test_passages_join_to_give_the_text_and_know_their_places(parts):
    text = "".join(parts) + "\n"
    cut = list(passages(text))
    assert "".join(passage.text for passage in cut) == text
    assert all(0 < len(passage.text) <= LONGEST_WHOLE for passage in cut)
    for own, start, line in cut:
        assert text.startswith(own, start) and line == 1 + text.count("\n", 0, start)
        assert "".join(own[span] for span in sentences(own)).split() == own.split()
        assert bool(sentences(own)) == bool(own.strip())


@quick
@given(st.lists(st.text(max_size=4) | st.sampled_from(_AWKWARD), max_size=30).map("".join))
def test_a_passage_is_listed_for_the_terms_of_its_words_and_their_variants(text):
    defined = map(definition_term, defined_names(text))
    expected = {*terms(text), *terms(variants(text)), *defined}
    for _ in ("worked out", "remembered"):
        assert listed_terms("", text) == expected


def test_passages_are_whole_sentences():
    texts = [passage.text for passage in passages(" ".join(SENTENCES))]
    assert all(text.endswith(". ") and len(text) >= 300 for text in texts[:-1])


@pytest.mark.parametrize(
    "expected",
    [
        ["Mr. Lee met J. Doe at 3.5 knots. ", '"Why?" she said.\n\n', "A heading\n", "An item"],
        ["This line is long enough to have been wrapped by\nan editor. ", "So it goes on."],
        ["12:00 the disk was full on the seventh node again\n", "job stopped\n"],
        ["狗过了河。", "猫在睡觉。"],
    ],
)
def test_sentences(expected):
    text = "".join(expected)
    assert [text[span] for span in sentences(text)] == expected


def test_terms_fold_case_and_accents_and_share_stems():
    assert terms("MALMÖ Straße ﬁord Łódź") == terms("malmo strasse fiord lodz")
    assert terms("Malmo\u0308") == terms("Malmo") and terms("the of and") == []
    running, runs = terms("running runs")
    assert running != runs and stem_of(running) == stem_of(runs)
    assert set(terms("zip_1.9.5-4_all.deb")) > set(terms("1.9.5-4")) > set(terms("1 9 5 4"))
    assert set(terms("北京大学")) > set(terms("大学")) > set(terms("大 学"))


def test_terms_never_change():
    """Users' indexes hold them, so no new Python, Unicode or stemmer may give other values."""
    text = "Generously relational ponies agreed; Zoë's WRK-7890, not_found, 北京, Ελλάδα, ½"
    assert digest_of([repr(terms(text)).encode()]) == "ThRAiGEPqZZypdlc"
    assert digest_of([repr(common_terms()).encode()]) == "FUNaAJcatwp/89Zo"
    everything = "".join(map(chr, range(0x20000)))
    assert digest_of([fold(everything).encode()]) == "yNeTxAiGtvcHFIou"


@quick
@given(st.lists(st.integers(0, 2**40) | st.integers(0, 3)), st.integers(0, 5))
def test_a_series_comes_back(numbers, start):
    assert unpack_series(pack_series(numbers), start).tolist() == numbers[start:]


def test_a_word_list_has_every_pair_but_those_that_it_counts(monkeypatch):
    monkeypatch.setattr(word_lists, "_PAIRS_PER_BUCKET", 100)
    rng, (frequent, scarce, *_) = np.random.default_rng(0), common_terms()
    vocabulary = [0, 2**TERM_BITS - 1, *rng.integers(2**TERM_BITS, size=300).tolist()]
    rare = {(rng.choice(vocabulary), rng.integers(50, 650)) for _ in range(2000)} | {(scarce, 60)}
    pairs = Pairs(*np.array([*rare, *((frequent, number) for number in range(50, 60))]).T)
    stored = WordList(50, Contents(50, 600, pairs).pack())
    assert set(zip(*stored.contents().pairs, strict=True)) == rare
    counts = [word_lists.unlisted_counts([stored], x, x + 1).tolist() for x in (frequent, scarce)]
    assert counts == [[10], [0]]
    for term in vocabulary[:20]:
        expected = {pair for pair in rare if stem_of(pair[0]) == stem_of(term)}
        assert set(zip(*stored.with_stem(stem_of(term)), strict=True)) == expected


@pytest.mark.parametrize("candidates", [None, 0])
def test_a_word_or_code_that_occurs_once_comes_first(candidates, base, monkeypatch):
    monkeypatch.setattr(word_lists, "_PASSAGES_TO_THIN", 20)
    index = Index(":memory:", base)
    codes = [f"WRK-{7000 + 3 * number}" for number in range(300)]
    others = ["1.9.5-4", "1.9.4-1", "1.9.4-5", "not_filed", "filed", "i18n", "Malmö", "governs"]
    others += ["governed", "government", "water"]
    index.add([f"{text} {word}" for text, word in zip(SENTENCES, codes + others, strict=False)])
    found = index.search(codes[::15] + others, k=1, candidates=candidates)
    assert [hits[0].id for hits in found] == [*range(0, 300, 15), *range(300, 311)]


def test_accents_change_no_score(base):
    with Index(":memory:", base) as index:
        index.add(["We flew to Malmö.", "We flew to Oslo."])
        assert index.search("Malmo") == index.search("Malmö")


def test_chinese_is_found_by_its_words(index):
    notes = {
        "天气": "今天天气很好",
        "火车": "火车晚点了一个小时",
        "猫": "我的猫在睡觉",
        "小时候": "小时候住在北京",
    }
    index.add(notes.values(), notes)
    for exact in (False, True):
        assert [hits[0].id for hits in index.search(list(notes), exact=exact)] == list(notes)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_hit_has_the_line_of_its_best_sentence(line_end, base):
    index = Index(":memory:", base)
    lines = [*SENTENCES[:43], "The walrus sang.", *SENTENCES[43:60]]
    index.add(line_end.join(lines))
    for query, exact in [("singing walrus", False), ("walrus", False), ("walrus", True)]:
        (hit,) = index.search(query, exact=exact)
        assert hit.line == 44 and not hit.text.startswith("The walrus")


def test_exact_search_agrees_with_a_regular_expression(index, monkeypatch):
    monkeypatch.setattr(word_lists, "_PASSAGES_TO_THIN", 20)
    rng = random.Random(0)
    words = "the dog Dogs old river x_y x y 1.9 1.9.5 é E zebra, (okapi) 7 water".split()
    spaces = [*[" "] * 30, "\n", ". ", "\r\n\r\n", "-"]
    texts = ["".join(rng.choice(words) + rng.choice(spaces) for _ in range(400)) for _ in range(8)]
    texts += ["dog" + " " * 2000 + "old", "x-" * 600 + "zebra", ""]
    for text in texts:
        index.add(text)
    cuts = [(text, passage.start) for text in texts for passage in list(passages(text))[1:]]
    across = [" ".join(text[:at].split()[-2:] + text[at:].split()[:2]) for text, at in cuts]
    for query in [*words, "dog old", "DOG  the", "x-zebra", "absent", *filter(None, across[::2])]:
        pattern = r"(?<!\w)(?={}(?!\w))".format(r"\s+".join(map(re.escape, query.split())))
        expected = {}
        for key, text in enumerate(texts):
            starts = [passage.start for passage in passages(text)]
            for match in re.finditer(pattern, text, re.IGNORECASE):
                passage = sum(start <= match.start() for start in starts)
                expected.setdefault((key, passage), (key, 1 + text.count("\n", 0, match.start())))
        hits = index.search(query, k=None, exact=True)
        assert [(hit.id, hit.line) for hit in hits] == list(expected.values()), query


def test_exact_search_from_the_shell_lists_all_and_exits_as_grep_does(run, index):
    index.add([f"Error E-4012 on node {number}." for number in range(12)] + ["E-40123"])
    assert len(run("search", "e-4012", "--exact").out.splitlines()) == 12
    assert run("search", "e-4012", "--exact", "-k", 1).out == "0:1: Error E-4012 on node 0.\n"
    assert run("search", "E-401", "--exact") == (1, "", "")
