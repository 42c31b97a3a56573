"""A search sees its sources as they now are, and never writes."""

import os
import random
import re
import shutil
from datetime import datetime

import pytest

from sentcomp import Index
from sentcomp.index.query import fresh_passages, patterns
from sentcomp.index.query import search as searching
from support.index_kit import SENTENCES, STORY, contents, pdf_of, write_files
from support.text import make_sentences

NOTES = {
    "boiler.md": "# Boiler\n\nThe engineer services it in March.\n",
    "garden.txt": "Prune the roses in winter.\n",
    "deep/story.txt": STORY,
    "bill.pdf": pdf_of("Dear customer.", "Invoice INV-2041 is overdue."),
    "tickets.csv": "text,week\nThe printer jams.,1\nThe screen flickers.,2\n",
}
KINDS = [{}, {"exact": True}, {"regex": True}]


@pytest.fixture(autouse=True)
def time_enough(monkeypatch):
    """So that a busy machine changes no result."""
    monkeypatch.setattr(searching, "_FRESH_SECONDS", 600)
    monkeypatch.setattr(searching, "_MOST_READING_SECONDS", 600)


@pytest.fixture(scope="module")
def original(base, tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("notes"), NOTES)
    with Index(folder / ".sentcomp.index", base) as index:
        index.update(folder)
    return folder


@pytest.fixture
def notes(original, tmp_path):
    folder = shutil.copytree(original, tmp_path / "notes")
    hidden = original.rename(original.with_name("away"))  # so that the copy counts as a move
    yield folder
    hidden.rename(original)


@pytest.fixture
def index(notes, base):
    with Index(notes / ".sentcomp.index", base, read_only=True) as opened:
        yield opened


def ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize("kind", KINDS)
def test_new_text_is_found_and_old_text_is_not(kind, index, notes):
    changes = {"garden.txt": "\nSow the zucchini.\n", "new/a.pdf": pdf_of("", "A xylophone.")}
    write_files(notes, changes | {"tickets.csv": "text,week\nThe kettle leaks.,3\n"})
    before = contents(notes)
    for word, key in [("zucchini", "garden.txt"), ("xylophone", "new/a.pdf")]:
        hit = index.search(word, **kind)[0]
        assert (hit.id, hit.path) == (key, notes / key)
        assert index.searched_text(key)[hit.start : hit.end] == hit.text
    assert hit.page == 2 and index.search("zucchini", **kind)[0].line == 2
    assert ids(index.search("kettle", where={"week": 3}, **kind)) == ["tickets.csv#1"]
    for word in ("roses", "printer"):
        assert not any(word in hit.text for hit in index.search(word, None, **kind))
        stored = index.search(word, fresh=False, **kind)
        assert word in stored[0].text and "has changed" in stored.outdated.values()
    assert contents(notes) == before


def test_a_changed_file_scores_as_it_will_once_it_is_indexed(index, notes, base):
    write_files(notes, {"pets.md": "Our puppy chews every shoe.", "garden.txt": "Water the lawn."})
    fresh = index.search("a young dog", 3)
    with Index(index.path, base) as writer:
        writer.update()
    stored = index.search("a young dog", 3)
    assert ids(fresh) == ids(stored) and "pets.md" in ids(fresh) and not fresh.notes
    assert [x.score for x in fresh] == pytest.approx([x.score for x in stored], abs=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_files_that_are_missing_renamed_emptied_or_left_out(kind, index, notes):
    (notes / "garden.txt").unlink()
    (notes / "boiler.md").rename(notes / "heating.md")
    secrets = {"prod.env": "KEY=quokka", ".gitignore": "*.log", "a.log": "quokka", ".a": "quokka"}
    write_files(notes, secrets | {"bill.pdf": b"", "x.bin": b"\0quokka\0" * 9})
    hits = index.search("roses", 1, **kind)
    assert hits[0].path is None and hits.outdated == {"garden.txt": "has been moved or deleted"}
    hits = [hit for hit in index.search("engineer", **kind) if "engineer" in hit.text]
    assert [(hit.id, hit.path) for hit in hits] == [("heating.md", notes / "heating.md")]
    assert index.read("heating.md").text == NOTES["boiler.md"]
    for word in ("quokka", "overdue"):
        assert not any(word in hit.text for hit in index.search(word, None, **kind))


def test_a_removed_file_stays_out_until_it_changes(notes, base):
    with Index(notes / ".sentcomp.index", base) as index:
        index.remove("garden.txt")
        assert not index.search("roses", exact=True)
        write_files(notes, {"garden.txt": "More roses."})
        assert index.search("roses", exact=True)


def test_what_there_is_no_time_to_embed_is_matched_by_words_and_counted(index, notes, monkeypatch):
    monkeypatch.setattr(searching, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(fresh_passages, "_LEAST_TO_SIGN", 0)
    monkeypatch.setattr(fresh_passages, "_MOST_IN_STRETCHES", 5000)
    book = f"{STORY}\n{STORY}\nThe dog met a quokka.\n{STORY}"
    write_files(notes, {f"{n}.txt": STORY[n:] for n in range(20)} | {"book.txt": book})
    hits = index.search("the dog and the quokka", context=1)
    hit = hits[0]
    assert hit.id == "book.txt" and book.split("\n")[hit.line - 1] == "The dog met a quokka."
    assert book.startswith(hit.before + hit.text + hit.after, hit.start - len(hit.before))
    assert len(hits.notes) == 1 and hits.notes[0].startswith("21 new or changed file(s)")
    monkeypatch.setattr(searching, "_MOST_READING_SECONDS", -1)
    assert "21 new or changed file(s) were not" in index.search("quokka").notes[0]
    assert ids(index.search("quokka", exact=True)) == ["book.txt"]


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_long_changed_file_is_cut_only_near_its_matches(kind, index, notes, monkeypatch):
    monkeypatch.setattr(fresh_passages, "_MOST_WHOLE", 5000)
    lines = [f"{n}: {'a quokka' if n % 97 == 0 else SENTENCES[n % 400]}" for n in range(1, 971)]
    write_files(notes, {"log.txt": (text := "\n".join(lines))})
    hits = index.search("a quokka", **kind)
    assert [hit.line for hit in hits] == list(range(97, 971, 97))
    assert all(text[hit.start : hit.end] == hit.text for hit in hits)
    assert index.read("log.txt", line=500).text == "\n".join(lines[499:])


def test_a_long_file_keeps_its_signs_through_an_edit(base, tmp_path, monkeypatch):
    paragraphs = [" ".join(make_sentences(5, seed)) for seed in range(60)]
    paragraphs[40] = "The oven must be very hot before the loaves go in. " * 5
    folder = write_files(tmp_path / "f", {"diary.txt": "\n\n".join(paragraphs)})
    with Index(tmp_path / "a.index", base) as index:
        index.update(folder, stop_after="meaning")
        write_files(folder, {"diary.txt": "\n\n".join(["It rained. " * 30, *paragraphs])})
        signed, signs = [], index.codec.signs
        monkeypatch.setattr(index.codec, "signs", lambda x, **y: signed.extend(x) or signs(x, **y))
        hits = index.search("baking bread")
    assert "oven" in hits[0].text and not hits.notes and 1 <= len(signed) <= 5


def test_a_search_says_what_share_of_the_index_has_its_meaning(base, tmp_path):
    with Index(tmp_path / "a.index", base) as index:
        index.update(write_files(tmp_path / "f", NOTES), stop_after="words")
        hits = index.search("roses")
    assert hits[0].id == "f/garden.txt" and hits.notes[0].startswith("0% of the index")


@pytest.mark.parametrize("kind", KINDS)
def test_an_unchanged_file_is_read_and_not_decoded(kind, index, notes, monkeypatch):
    asked = {"path": "story.txt", "per_document": None, "context": 1} | kind
    with monkeypatch.context() as patch:
        patch.setattr(index.codec, "from_records", None)
        from_disk = index.search("dog", **asked)
    # Other text, with the same size and time.
    status = (path := notes / "deep/story.txt").stat()
    path.write_text(STORY.replace("dog", "god"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not any("dog" in hit.text for hit in index.search("dog", **asked))
    assert "dog" not in index.read("deep/story.txt").text
    decoded = index.search("dog", fresh=False, **asked)
    assert decoded == from_disk != [] and [x.after for x in decoded] == [x.after for x in from_disk]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_pattern_finds_the_lines_that_python_finds(line_end, tiny_base, tmp_path):
    rng = random.Random(0)
    lines = [rng.choice(["", "  ", "\t"]) + x * rng.choice([0, 1, 1, 30]) for x in SENTENCES[:60]]
    text = line_end.join(lines) + line_end
    folder = write_files(tmp_path / "f", {"kept.txt": text, "lost.txt": text + line_end})
    with Index(tmp_path / "a.index", tiny_base) as index:
        index.update(folder)
        (folder / "lost.txt").unlink()
        write_files(folder, {"new.txt": text + "-"})
        for pattern in [r"^\s+The", r"dog\.$", r"(?i)\Athe \w+ ", r"\.[A-Z]", r"\.\s"]:
            expected = [(n, x.strip()) for n, x in enumerate(lines, 1) if re.search(pattern, x)]
            for name in ("kept.txt", "lost.txt", "new.txt"):
                hits = index.search(pattern, regex=True, path=name)
                assert [(hit.line, hit.text) for hit in hits] == expected
                assert all(text[hit.start : hit.end] == hit.text for hit in hits)
        with pytest.raises(ValueError, match="not a regular expression"):
            index.search("(", regex=True)


def test_a_pattern_that_would_backtrack_for_ever_is_refused(tiny_base, monkeypatch):
    monkeypatch.setattr(patterns, "_MOST_SECONDS_PER_LINE", 0.05)
    with Index(":memory:", tiny_base) as index:
        index.add(["a" * 80 + "!", "b" + "a" * 80 + "!"])
        with pytest.raises(ValueError, match="takes too long on the line 'aaa"):
            index.search("(a|aa)+$", regex=True)
        assert index.search("b|(a|aa)+$", regex=True, ids=1)[0].matches == [slice(0, 1)]


def test_exact_search_gives_every_match_whatever_the_batches(tiny_base, monkeypatch):
    with Index(":memory:", tiny_base) as index:
        index.add([STORY, *SENTENCES[:15]])
        phrase = " ".join(STORY.split()[300:500])
        whole = index.search(["the", phrase], exact=True)
        monkeypatch.setattr("sentcomp.index.query.exact._PASSAGES_PER_BATCH", 1)
        assert index.search(["the", phrase], exact=True) == whole
        assert len(whole[0]) > 10 and len(whole[1]) == 1


def test_front_matter_senders_and_dates_can_be_filtered_on(notes, base):
    mail = "From: Ann <{}>\nDate: {} Nov 2024 09:30:00 +0000\nSubject: Rent\n\nThe rent is due.\n"
    files = {
        "final.md": "---\nstatus: final\ntags: [a, b]\n---\nThe rent is set.\n",
        "draft.md": "---\nstatus: draft\n---\nThe rent may rise.\n",
        "1.eml": mail.format("ann@example.org", 15),
        "2.eml": mail.format("other@example.org", 16),
    }
    write_files(notes, files)
    os.utime(notes / "draft.md", (0, datetime(2001, 2, 3, 23, 59).timestamp()))
    filters = [
        ({"status": "final"}, "final.md"),
        ({"tags": {"$contains": "b"}}, "final.md"),
        ({"from": "ann@example.org"}, "1.eml"),
        ({"date": {"$lte": "2024-11-15"}}, "1.eml"),
        ({"date": {"$gt": "2024-11-15"}}, "2.eml"),
        ({"modified": "2001-02-03"}, "draft.md"),
        ({"modified": {"$lt": "2002"}}, "draft.md"),
    ]
    with Index(notes / ".sentcomp.index", base) as index:
        for _ in ("fresh", "stored"):
            for where, key in filters:
                assert ids(index.search("rent", where=where)) == [key], where
            index.update(stop_after="meaning")


@pytest.mark.parametrize(
    ("where", "phrase"),
    [
        ({"price": {"$gt": 3}}, "'price' holds values such as '\"about 4\"'"),
        ({"day": {"$lt": "2024-11-15"}}, "dates such as"),
        ({"modified": {"$gt": "15/11/2024"}}, "give a date as"),
        ({"modified": {"$gt": 2024}}, "in quotes"),
        ({"week": {"$gte": "2"}}, "without quotes"),
        ({"day": {"$not_contains": "soon"}}, "lists only"),
        ({"#document": {"$not_contains": "invoice"}}, "metadata only"),
    ],
)
def test_a_comparison_that_could_never_hold_is_an_error(where, phrase, index, notes):
    tables = {"a.csv": "text,price,day\nA hat.,about 4,soon\n", "b.csv": "text,price\nA cap.,5\n"}
    write_files(notes, tables)
    with pytest.raises(ValueError, match=phrase):
        index.search("hat", where=where)
    assert ids(index.search("hat", where={"price": {"$gt": 3}}, path="b.csv")) == ["b.csv#1"]


def test_reading_by_line_and_by_page(index, notes):
    write_files(notes, {"new.txt": STORY, "a.html": "<style>\n\n</style>\n<p>It rained."})
    lines = STORY.splitlines(keepends=True)
    for key in ("deep/story.txt", "new.txt"):
        for line in range(1, len(lines) + 1):
            part = index.read(key, line=line, after=30)
            assert (part.text, part.line) == ("".join(lines[line - 1 :])[:30], line)
    first, second = index.read("bill.pdf", page=1), index.read("bill.pdf", page=2)
    assert first.text + second.text == index["bill.pdf"] and second.text.startswith("Invoice")
    assert first.has_more and not second.has_more and second.path == notes / "bill.pdf"
    assert index.read("a.html", line=2)[1:4] == (index.searched_text("a.html"), 0, 4)
    for key, place in [
        ("new.txt", {"line": 40}),
        ("bill.pdf", {"page": 3}),
        ("a.html", {"page": 1}),
    ]:
        with pytest.raises(ValueError, match=r"line|page"):
            index.read(key, **place)
    assert [x.id for x in index.files("*.txt")] == ["deep/story.txt", "garden.txt", "new.txt"]
