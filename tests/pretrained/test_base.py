"""The bundled `sentcomp-base`, on sentences that were written for these tests."""

import json
import re
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer

from sentcomp import Index
from sentcomp.evaluation.sample_text import LONG_SENTENCE, SENTENCES
from support.commands import python
from support.models import CORE_ROUNDING
from support.paths import ROOT
from support.reference_reader import Reader

FOLDER, RELEASED = ROOT / "sentcomp/pretrained/sentcomp-base", ROOT / "tests/released"
FROZEN = [json.loads(line) for line in (RELEASED / "base-records.jsonl").read_bytes().splitlines()]
HARD_TEXTS = [
    json.loads(line)["text"]
    for line in (ROOT / "tests/support/roundtrip.jsonl").read_bytes().splitlines()
]
NOTES = {
    "my pet is scared of storms": "Our dog hides under the bed whenever there is thunder.",
    "baking bread": "Knead the dough for ten minutes, then leave it somewhere warm to rise.",
    "software failure": "The program crashed because the disk was full.",
    "cost of borrowing": "The central bank raised interest rates for the second time this year.",
    "learning an instrument": "She practised the violin every evening.",
    "when does the boat go": "The last ferry to the island leaves at six.",
    "QX-417": "Order QX-417 was sent on Monday.",
}


def test_the_bundle_is_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= 32_000_000


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(max_size=6) | st.sampled_from(SENTENCES), max_size=6), st.booleans())
def test_any_text_comes_back(base, parts, searchable):
    text = "".join(parts)
    record = base.to_bytes(text, searchable)
    assert base.from_bytes(record, searchable) == text
    assert len(record) <= len(text.encode()) + 1 + 32 * searchable


@pytest.mark.parametrize("searchable", [True, False])
def test_the_texts_that_other_tools_lose_come_back(searchable, base):
    assert base.from_bytes(base.to_bytes(HARD_TEXTS, searchable), searchable) == HARD_TEXTS


def test_english_shrinks_and_the_signs_help(base):
    raw = len("".join(SENTENCES).encode())
    alone = len(b"".join(base.to_bytes(SENTENCES, searchable=False)))
    given_signs = sum(len(record) - 32 for record in base.to_bytes(SENTENCES))
    assert given_signs < 0.9 * alone and alone < 0.3 * raw


def test_numpy_gives_the_frozen_records_with_an_old_processors_matrix_products():
    script = f"""if True:
        import json, sentcomp
        base = sentcomp.SentComp.from_pretrained("sentcomp-base")
        cases = [json.loads(line) for line in open({str(RELEASED / "base-records.jsonl")!r}, "rb")]
        assert [x.hex() for x in base.to_bytes(x["text"] for x in cases)] == [
            case["record"] for case in cases
        ]"""
    python("-c", script, env={"SENTCOMP_KERNEL": "numpy", "OPENBLAS_CORETYPE": "Nehalem"})


def test_a_reader_that_follows_the_specification_reads_the_frozen_records():
    reader = Reader(FOLDER)
    for case in FROZEN:
        assert reader.read(bytes.fromhex(case["record"]), searchable=True) == case["text"]
        assert reader.read(bytes.fromhex(case["alone"]), searchable=False) == case["text"]
    assert {"fe", "ff"} < {case["alone"][:2] for case in FROZEN}


def test_the_frozen_file_of_records_and_the_frozen_index_open(sentcomp, base, tmp_path):
    letter = (RELEASED / "text/letter.txt").read_bytes()
    sentcomp("decode", RELEASED / "base-letter.parquet", "--out", tmp_path / "letter.txt")
    assert (tmp_path / "letter.txt").read_bytes() == letter

    path = shutil.copy(RELEASED / "base.index", tmp_path)
    sentcomp("extract", path, "--out", tmp_path / "out")
    for name in ("letter.txt", "marked.txt"):
        assert (tmp_path / "out/text" / name).read_bytes() == (
            RELEASED / "text" / name
        ).read_bytes()
    with Index(path, base) as index:
        row = index["text/notes.jsonl#1"]
        assert (
            row == json.loads((RELEASED / "text/notes.jsonl").read_bytes().splitlines()[0])["text"]
        )
        assert index.search(row)[0].id == "text/notes.jsonl#1"
        assert index[index.add("A later note.")[0]] == "A later note."


def test_capitals_and_accents_keep_the_meaning_and_word_order_changes_it(base):
    plain = "The café is behind the station."
    same = [plain.upper(), unicodedata.normalize("NFD", plain)]
    cosines = base.embed([*same, "The station is behind the café."]) @ base.embed(plain)
    assert cosines[:2] == pytest.approx(1, abs=1e-5) and cosines[2] < 0.999
    assert base.from_bytes(base.to_bytes(same)) == same


def test_the_end_of_a_long_text_counts_towards_its_meaning(base):
    opening, query = " ".join([LONG_SENTENCE] * 6), "baking bread"
    ending = " ".join([NOTES[query]] * 8)
    without, with_it = base.embed([opening, f"{opening} {ending}"]) @ base.embed(query)
    assert with_it > without + 0.1


def test_guesses_are_plain_text_on_the_right_topic(base):
    vectors = base.embed(list(NOTES.values()))
    guesses = base.decode(vectors)
    assert not any(re.search(r"##|\[[A-Z]+\]|\[unused", guess) for guess in guesses)
    assert (base.embed(guesses) @ vectors.T).argmax(1).tolist() == list(range(len(NOTES)))


def test_its_published_folder_embeds_alike_in_sentence_transformers(sentcomp, base, tmp_path):
    assert sentcomp("push", "sentcomp-base", "--to-folder", tmp_path / "out").code == 0
    theirs = SentenceTransformer(str(tmp_path / "out"), device="cpu").encode(list(SENTENCES))
    np.testing.assert_allclose(theirs, base.embed(SENTENCES), atol=CORE_ROUNDING / 10)
    assert "Tatoeba" in (tmp_path / "out/README.md").read_text("utf-8")


@pytest.mark.parametrize("candidates", [30, 0])
def test_an_index_finds_each_note(candidates, base):
    """Only the long sentence has the word "when", which must not put it ahead of the ferry."""
    with Index(":memory:", base) as index:
        index.add(NOTES.values(), NOTES)
        index.add(["Order QX-418 was sent on Monday.", LONG_SENTENCE])
        found = index.search(list(NOTES), k=1, candidates=candidates)
    wanted = list(NOTES) if candidates else list(NOTES)[:-1]  # a code needs the words' help
    assert [hits[0].id for hits in found[: len(wanted)]] == wanted


def test_a_search_names_the_file_and_the_line(sentcomp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").mkdir()
    paragraphs = [LONG_SENTENCE, NOTES["baking bread"], NOTES["cost of borrowing"]]
    (tmp_path / "notes/a.md").write_text("\n\n".join(paragraphs))
    (tmp_path / "notes/b.txt").write_text(NOTES["software failure"])
    sentcomp("index", tmp_path / "notes", "--out", tmp_path / "a.index")
    found = sentcomp("search", tmp_path / "a.index", "baking bread", "-k", 1)
    assert found.out == f"notes/a.md:3: {paragraphs[1]}\n"


def test_the_faiss_example(sentcomp, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(NOTES.values()))
    out = tmp_path / "a.parquet"
    sentcomp("encode", tmp_path / "a.txt", "--lines", "--model", "sentcomp-base", "--out", out)
    lines = python(ROOT / "examples/faiss_search.py", out, "baking bread").stdout.splitlines()
    assert len(lines) == 3 and lines[0].endswith(f"row 1: {NOTES['baking bread']}")


def test_the_tour():
    shown = python(ROOT / "examples/tour.py").stdout
    assert shown.count("(exact)") == 3 and "baking bread\n  → Knead the dough" in shown
    assert shown.count("-k 1\ndocs/") == 2
