"""What comes first. All the text here was written for these tests."""

import numpy as np
import pytest

from sentcomp import Index
from sentcomp.index.query.parsing import Query
from sentcomp.index.query.ranking import Corpus, Limits, shortlist
from sentcomp.index.query.reranking import rerank
from sentcomp.index.store.entries import Searchable
from support.index_kit import SENTENCES

EVERYDAY = [
    "We brought home a puppy from the shelter on Saturday.",
    "I hung the new curtains in the living room.",
    "The car would not start because the battery was flat.",
    "The dentist said I need two fillings.",
    "Our flight to Lisbon was delayed by three hours.",
    "The landlord is raising the rent in January.",
    "The kitchen tap has been dripping all week.",
    "She ran her first marathon in under four hours.",
]
MEETING = (
    "The committee met at nine and approved the minutes. The treasurer read out the accounts, "
    "which show a small surplus. {} The hall will be repainted in May, if the grant arrives. "
    "Two members asked for more parking, and the chair promised to write to the council."
)


@pytest.fixture
def index(base):
    with Index(":memory:", base) as index:
        index.add(EVERYDAY)
        yield index


def ids(index, query, **options):
    return [hit.id for hit in index.search(query, **options)]


def test_a_word_that_is_shared_by_chance_does_not_outweigh_the_meaning(index):
    assert ids(index, "new dog")[0] == 0 and ids(index, "new curtains")[0] == 1


def test_scores_keep_their_scale(index):
    assert ids(index, "late plane", min_score=0.3) == [4]
    assert ids(index, "quantum chromodynamics", min_score=0.25) == []
    assert 1.4 < index.search("marathon")[0].score < 2.3


def test_one_sentence_on_the_topic_lifts_its_passage(index):
    index.add(MEETING.format("A swarm of wasps has nested under the roof."), ids="minutes")
    (hit,) = index.search("stinging insects", k=1)
    assert hit.id == "minutes"


def test_a_note_that_answers_beats_a_long_text_that_shares_a_word(index):
    story = " ".join(SENTENCES[:200]) + " The old road was all rubbish and weeds."
    note = "Bins\nRecycling and waste are collected on Tuesday night."
    index.add([story, note], ids=["story", "note"])
    assert ids(index, "what day is the rubbish taken")[0] == "note"
    assert ids(index, "rubbish")[0] == "story"


@pytest.mark.parametrize("candidates", [None, 0])
def test_names_are_found_by_their_parts_and_other_spellings(index, candidates):
    texts = {
        "camel": "await resizeUserAvatar(file, 64);",
        "snake": "rows = load_price_list(path)",
        "umlaut": "Ask Frau Müller about the invoice.",
        "spelt": "Herr Schroeder has the contract.",
        "other": "Ask Mr Miller for a profile picture.",
    }
    index.add(texts.values(), texts)
    queries = ["avatar", "loadPriceList", "Mueller", "Schröder"]
    assert [ids(index, x, candidates=candidates)[0] for x in queries] == list(texts)[:4]


@pytest.mark.parametrize("query", ["parse_header", "parse_header()", "where is parse_header"])
def test_a_definition_comes_before_its_uses(index, query):
    index.add(f"from mail import parse_header\nparse_header(line_{x})\n" for x in range(60))
    index.add("import re\n\n# See parse_header.\ndef parse_header(raw):\n    pass\n", ids="mail")
    hit, *uses = index.search(query)
    assert (hit.id, hit.line) == ("mail", 4) and hit.score >= uses[0].score


@pytest.mark.parametrize("query", ['"fire door"', "“Fire door” rules"])
def test_quotes_ask_for_a_phrase(index, query):
    index.add(f"Rules: in a fire, leave by door {number}." for number in range(70))
    index.add(MEETING.format("The fire\ndoor sticks."), ids="minutes")
    hits = index.search(query, k=3)
    assert hits[0].id == "minutes" and len(hits) == 3
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert "minutes" not in ids(index, query, ids=range(40))


@pytest.mark.parametrize("typed", ['a 2" by 4" plank', 'say "', '""', '" - "'])
def test_other_quotes_are_only_text(index, typed):
    assert not Query.of(typed).phrases and len(index.search(typed, k=2)) == 2


def test_other_files_come_in_where_they_are_nearly_as_good(index):
    case = "## Case {}\n\nThe upload is retried after a timeout, and then gives up.\n\n"
    index.add("".join(map(case.format, range(40))), ids="tests")
    index.add("After a timeout we retry an upload, up to five times.", ids="guide")
    found = ids(index, "retry upload after timeout", k=5, per_document=None)
    assert "guide" in found[:3] and found.count("tests") == 4


def test_passages_without_signs_are_scored_alike_and_dropped_ones_are_replaced(index, base):
    with index.file.reading() as reader:
        signed, lists, names = reader.searchable, reader.word_lists, reader.file_names
    text_of = dict(zip(signed.numbers.tolist(), EVERYDAY, strict=True))

    def search(searchable, candidates=None):
        def read(numbers):
            return [("", text_of[x]) if x in text_of else None for x in numbers]

        corpus, limits = Corpus(searchable, lists, names), Limits(candidates, 2, 1, None)
        return rerank(shortlist("a leaking tap", base.records, corpus, limits, read))

    best = search(signed)[0]
    unsigned = search(Searchable(signed.numbers, signed.firsts, np.zeros_like(signed.signs)))[0]
    assert unsigned.number == best.number and unsigned.score == pytest.approx(best.score, abs=0.05)
    del text_of[best.number]
    assert len(hits := search(signed, 2)) == 2 and best.number not in [x.number for x in hits]


def test_an_answer_is_found_under_the_heading_that_names_its_subject(index):
    section = "## {}\n\n" + MEETING + "\n\n" + "It is serviced every {}, by a firm in town. " * 5
    subjects = {"Lift": "spring", "Boiler": "autumn", "Alarm": "winter"}
    index.add("\n\n".join(section.format(x, "", *[y] * 5) for x, y in subjects.items()), ids="hall")
    assert "autumn" in index.search("when is the boiler serviced")[0].text
