import json
import textwrap
from pathlib import Path

import nltk
import pytest

from sentcomp.sources.sentences import cut_at_sentences, load_splitter, split_sentences
from support.text import make_sentences

CASES = [json.loads(line) for line in (Path(__file__).parent / "splitting.jsonl").open()]
PROSE = [
    "The ferry left the harbour a little after six, and by the time it had rounded the point the "
    "rain had stopped.",
    "Nobody on the upper deck said a word to Captain Okoro or the well-known painter from Lisbon.",
    "A gull followed them for a mile.",
    "When the coast fell away at last, the engineer came up the ladder and asked for a cup of tea.",
]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_cases_that_other_tools_fail(case, tmp_path, sentcomp):
    (tmp_path / "case.txt").write_text(case["text"], "utf-8")
    assert sentcomp("split", tmp_path / "case.txt").out.splitlines() == case["sentences"]


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Amin met Prof. Li and Lt. Col. Ross on Jan. 5 at 3 p.m. in St. Louis.|They left.",
        "See Fig. 3, Eq. (2), vol. II, pp. 4-9 and ch. 7 for approx. 40.|He ate a fig.|Ann saw.",
        "She said no.|Tom agreed.|Gen. Park was ill.|Rev. Hale sat in the sun.|Ann came.",
        "Acme Inc. was sold to Bell Corp.|The U.S. Navy objected, i.e. Adm. Cole did.",
        "Bring pens, ink, etc.|We start at 9 a.m. on Friday.|It is Smith vs. Jones.",
        "J. R. Hale, Ph.D. and M.B.A., fought in World War I.|The rest is known.",
        "It cost $3.50 on example.com.|Add 2 tbsp. oil and 1 lb. flour.|Wait... is that all?",
        "“Who goes there?” Mara asked.|‘Nobody!’ he cried.|(It was late.)|“Halt!”|He halted.",
        "He joined Yahoo! in 1999.|It paid.",
        "1. Open the door.|Go in.",
        "It fell.[citation needed]|He said “no.”[12][a]|It stood.¹|Dr.[3] Li saw a[0] too.",
        "*Mind the step.*|Run `make.`|**Why?**|It is 3 * 4 at most.",
        "___Mind the step.___|_“Why?”_|Call __init__ first.|It is a_b.",
        "It held (9th Cir. 2004) and [Tex. Crim. App. 1987, 12].|(It sank.|40 people swam.)|So.",
        "So… I left.|“We tried…”|They ended . . . .|It was over.",
        "- 2. Stir.|(iv.) Rest.|10.3.1. Scope.|It rose to 4.2.|Then it fell.",
        "See 98 S. Ct. 2733 and 5 Cal. App. 4th 10.|He was 12 B.|The rest is known.",
        "هل أنت هنا؟|نعم۔|Բարեւ։|「行くぞ。」と言った。",
        "it rained.|we left.|why?|nobody knows.",
    ],
)
def test_english_punctuation(marked):
    assert list(split_sentences(marked.replace("|", " "))) == marked.split("|")


@pytest.mark.parametrize("width", [30, 40, 60, 72, 80, 100, 120])
@pytest.mark.parametrize("gap", ["\n", "\n\n"], ids=["single-spaced", "double-spaced"])
def test_hard_wrapping_is_undone(width, gap):
    paragraphs = ["Chapter One", " ".join(PROSE), " ".join(PROSE[:2]), PROSE[3]]
    text = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)
    expected = ["Chapter One", *PROSE, *PROSE[:2], PROSE[3]]
    assert list(split_sentences(text.replace("\n", gap))) == expected


@pytest.mark.parametrize(
    "lines",
    [
        PROSE,
        ["Early life", PROSE[0], "Later years", PROSE[1]],
        [sentence.lower().rstrip(".") for sentence in make_sentences(40)],
        ["Pack these things:", "- a warm coat for the deck", "- two maps of the north coast."],
        ["what time is the next train?", "turn off the kitchen lights", "set a timer for an hour"],
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_separate_lines_stay_separate(lines, gap):
    assert list(split_sentences(gap.join(lines))) == lines


def test_layout_can_be_stated():
    text = "It rained. We\nleft"
    assert list(split_sentences(text, "wrapped")) == ["It rained.", "We left"]
    assert list(split_sentences(text, "paragraphs")) == ["It rained.", "We", "left"]
    assert list(split_sentences(text, "sentences")) == ["It rained. We", "left"]


def test_a_paragraph_of_many_windows_loses_no_boundary():
    sentences = make_sentences(2000)
    assert list(split_sentences(" ".join(sentences))) == sentences


def test_cutting_keeps_white_space_with_its_sentence():
    pieces = ["  Title\r\n\r\n", "It rained.  ", "Dr. Li left.\n\n\n", "The end"]
    assert cut_at_sentences("".join(pieces)) == pieces


def test_pretrained_punkt_is_used_if_installed_and_named_if_not(tmp_path, sentcomp, monkeypatch):
    (tmp_path / "a.txt").write_text("Ask Zq. Smith now.")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    sentcomp("split", tmp_path / "a.txt", "--splitter", "pretrained").fails_with("punkt_tab")

    model = tmp_path / "tokenizers" / "punkt_tab" / "english"
    model.mkdir(parents=True)
    for name in ("collocations.tab", "sent_starters.txt", "ortho_context.tab"):
        (model / name).touch()
    (model / "abbrev_types.txt").write_text("zq\n")
    outcome = sentcomp("split", tmp_path / "a.txt", "--splitter", "pretrained")
    load_splitter.cache_clear()
    assert outcome.out == "Ask Zq. Smith now.\n"
    assert sentcomp("split", tmp_path / "a.txt").out == "Ask Zq.\nSmith now.\n"
