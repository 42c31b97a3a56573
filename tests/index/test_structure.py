"""Cutting by a document's structure, and the words that a passage is listed for."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentcomp.index.text.cutting import Landmarks, cut
from sentcomp.index.text.outline import defined_names
from sentcomp.index.text.words import definition_term, listed_terms, split_at_capitals, terms

FILLER = "The valve should be checked each spring, and the valve's seal replaced when worn. " * 9
PIECES = ["# A\n", "## B\n", "C\n===\n", "```\n", "| a | b |\n", "def f(x):\n", "    y\n", "\n"]


def cuts(text):
    return list(cut(text, Landmarks()))


def holding(text, words):
    (passage,) = (each for each in cuts(text) if words in each.text)
    return passage


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, FILLER, "\r", "int g() {\n"]) | st.text(max_size=5)))
def test_any_structure_is_cut_without_loss(parts):
    text = "".join(parts)
    assert "".join(each.text for each in cuts(text)) == text
    assert all(text.startswith(x.text, x.start) and (x.text or not text) for x in cuts(text))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "titles", [("# Boiler", "## Faults", "## Cost"), ("Boiler\n===", "Faults\n---", "Cost\n---")]
)
def test_a_passage_knows_the_headings_above_it(titles, line_end):
    boiler, faults, cost = titles
    text = f"---\nstatus: final\n---\n\n{boiler}\n\n{faults}\n\n{FILLER}\n\n```\n# comment\n```\n\n"
    text = f"{text}{FILLER}Open the tap.\n\n{cost}\n\nNinety pounds.\n".replace("\n", line_end)
    assert holding(text, "Open the tap").heading == "Boiler > Faults"
    assert holding(text, "Ninety").heading == "Boiler"
    assert holding(text, "Ninety").text.startswith(cost[:4])
    assert "The valve" in holding(text, "Boiler").text


@pytest.mark.parametrize("edge", ["", "| "])
@pytest.mark.parametrize("repeats", [1, 4, 16])
def test_a_tables_rows_stay_whole_and_know_its_header(edge, repeats):
    note = "It fits the old pump. Order it early. " * repeats
    rows = [f"{edge}Part {number} | {note}| {number}.50\n" for number in range(20)]
    text = f"Spares.\n\n{edge}Name | Note | Price\n" + "".join(rows)
    assert all(holding(text, row) for row in rows)
    assert holding(text, rows[-1]).heading == "Name | Note | Price"


@pytest.mark.parametrize(
    "form",
    [
        "@cache\ndef step_{}(rows):\n{}\n\n",
        "// One step.\nexport const step_{} = async (rows) => {{\n{}}};\n\n",
        "/* One step. */\nstatic int step_{}(const char *rows)\n{{\n{}}}\n\n",
        "func (s *Store) step_{}(rows []Row) error {{\n{}}}\n\n",
    ],
)
def test_short_functions_stay_whole_and_long_ones_name_their_parts(form):
    line = "    total = add(total, rows)\n\n"
    functions = [form.format(size, line * size) for size in (4, 25, 9, 20)]
    text = "".join(functions) + form.format("long", line * 60 + "    finish()\n")
    assert [each.text for each in cuts(text)[:4]] == functions
    assert holding(text, "finish").heading == "step_long"
    assert defined_names(functions[0]) == {"step_4": functions[0].index("step_4")}


def test_uses_and_prose_define_nothing():
    text = "from a import load\nx.load(y)\nif (load(y)) {\nclass of its own, and a\ntype of dog.\n"
    assert not defined_names(text)
    assert definition_term("load") in listed_terms("", "def _load(path):") - listed_terms("", text)


@pytest.mark.parametrize("between", ["\n", "\n\n", "\r\n\r\n"])
def test_unrelated_paragraphs_are_cut_apart_and_related_ones_are_not(between):
    notes = ["The dentist moved my visit to Friday.", "Our tomatoes have blight again."] * 4
    assert [each.text.strip() for each in cuts(between.join(notes))] == notes
    assert len(cuts(between.join(notes[:2]))) == 1  # a short note is about one thing
    for sequel in ("Copper spray may save some tomatoes.", "It spread in the wet weather."):
        assert sequel in cuts(between.join([notes[1], sequel, *notes]))[0].text
    assert len(cuts(between.join(['"Will the ferry wait?" asked Ann.', *notes]))) == 1


def test_names_are_listed_by_their_parts_and_other_spellings():
    assert split_at_capitals("parseHTTPHeader utf8Text IDs") == "parse HTTP Header utf8 Text IDs"
    listed = listed_terms("Faults", "resizeUserAvatar, by Müller and Go\u0308del")
    assert listed >= set(terms("faults avatar resizeuseravatar Mueller Muller Goedel"))


def test_a_word_document_has_headings_and_rows_without_markup():
    rows = [f"Part {number}\tIt fits. Order it early.\t{number}.50\n\n" for number in range(40)]
    text = "Boiler\n\nSpares\n\nName\tNote\tPrice\n\n" + "".join(rows) + "Cost\n\nNinety pounds."
    own = list(cut(text, Landmarks(headings=((0, 1), (8, 2), (text.index("Cost"), 2)))))
    assert all(any(row.strip() in each.text for each in own) for row in rows) and len(own) < 9
    assert [x.heading for x in own[-2:]] == ["Boiler > Spares > Name Note Price", "Boiler"]
