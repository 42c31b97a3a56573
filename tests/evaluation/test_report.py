import json
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.evaluation.reconstruction import failures
from sentcomp.evaluation.reconstruction.places import placed_sentences
from sentcomp.evaluation.reconstruction.repeats import Repeats
from sentcomp.sources.finding import local_source
from sentcomp.sources.options import SplitOptions
from support.browsers import BROWSERS, launch
from support.index_kit import write_files
from support.text import make_sentences


def test_repeats_on_a_worked_example():
    errors = Repeats()
    errors.add([[1, 9, 8, 7, 6, 2]], [[1, 9, 8, 7, 6, 2]])
    # A later token, a new one that the sentence before has, an earlier one, and a right one.
    errors.add([[1, 13, 9, 10, 13, 2], []], [[1, 10, 11, 12, 13, 2], [1, 5, 2]])
    assert errors.counts == {"count": 3, "repeats": 2, "repeats_earlier": 1, "by_chance": 1}


def report(sentcomp, folder, *arguments):
    """Its failures and its page. The scores must be those of a run with no report."""
    plain = json.loads(sentcomp("evaluate", *arguments, "--json").out)
    scores = json.loads(sentcomp("evaluate", *arguments, "--json", "--report", folder).out)
    assert scores | {"command": ""} == plain | {"command": ""}
    rows = [json.loads(line) for line in (folder / "failures.jsonl").open(encoding="utf-8")]
    scored = [row for row in rows if row["cause"] not in ("too_long", "empty", "skipped")]
    assert len(scored) == round(scores["sentences"] * (1 - scores["exact_text"]))
    return rows, (folder / "index.html").read_text("utf-8")


def test_every_failure_has_its_cause_and_its_line(sentcomp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    too_long, over_limit = "Word" + " word" * 120 + ".", "A" + " b" * 200 + "."
    wrapped = "The  ferry left the harbour at six and the gulls\r\nfollowed it out. It rained.\r\n"
    (tmp_path / "a.txt").write_bytes(f"\r\n{wrapped}\r\n{too_long}\r\n\f\r\n{over_limit}".encode())
    (tmp_path / "b.csv").write_text('id,text\n1,"Up.\n\nDown."\n2,\n3,it rained.\n4,\n')
    (tmp_path / "c.txt").write_text("\n")
    sources = ("a.txt", "b.csv", "c.txt", "--model", "sentcomp-tiny")
    rows, page = report(sentcomp, tmp_path / "report", *sources)
    assert [(row["place"], row["cause"], row["original"][:10]) for row in rows] == [
        ("a.txt, line 2", "tokenizer", "The ferry "),
        ("a.txt, line 3", "tokenizer", "It rained."),
        ("a.txt, line 5", "too_long", "Word word "),
        ("a.txt, line 7", "over_limit", "A b b b b "),
        ("b.csv, line 2", "tokenizer", "Up."),
        ("b.csv, line 2", "tokenizer", "Down."),
        ("b.csv, line 5", "empty", ""),
        ("b.csv, line 7", "empty", ""),
        ("c.txt", "empty", ""),
    ]
    assert rows[1]["reconstruction"] == "it rained." and rows[2]["original"] == too_long
    assert all(row["place"] in page for row in rows)
    assert len(report(sentcomp, tmp_path / "few", *sources, "--limit", 3)[0]) == 4
    sentcomp("evaluate", "c.txt", "--report", "none").fails_with("no sentences")
    assert not (tmp_path / "none").exists()


def test_unread_files_are_listed_and_what_the_tokenizer_changed_is_marked(sentcomp, tmp_path):
    files = {"a.txt": "It rained.", "cut.pdf": "%PDF-1.7", "b.py": "pass", "prod.env": "KEY=1"}
    folder = write_files(tmp_path / "f", files | {"nul.txt": bytes(range(256))})
    rows, page = report(
        sentcomp, tmp_path / "report", folder, folder / "cut.pdf", "--model", "sentcomp-tiny"
    )
    reasons = {Path(row["place"]).name: row["reason"] for row in rows if row["cause"] == "skipped"}
    assert reasons.keys() == {"cut.pdf", "b.py", "prod.env", "nul.txt"} and len(rows) == 5
    assert "PDF" in reasons["cut.pdf"] and "private" in reasons["prod.env"] and "cut.pdf" in page
    assert "<mark>I</mark>t rained." in page and "<mark>i</mark>t rained." in page


def test_failures_that_the_page_has_no_room_for_are_in_the_file(
    sentcomp, dataset_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(failures, "MOST_SHOWN", 5)
    rows, page = report(sentcomp, tmp_path / "report", dataset_folder, "--noise", 9, "--limit", 40)
    assert len(rows) == 40 and page.count("<dl>") == 5 and "first 5" in page
    text_at = {
        f"stories, document {row['document']}, position {row['position']}": row["text"]
        for row in PreparedDataset.require(dataset_folder).split("test")
    }
    assert all(text_at[row["place"]] == row["original"] for row in rows)


@pytest.mark.parametrize("browser", BROWSERS)
def test_the_report_opens_offline_and_keeps_markup_as_text(browser, sentcomp, tmp_path):
    markup = "<img src=x> <b>{{ 7*7 }}</b>"
    (tmp_path / "a.txt").write_text("\n".join(f"{markup} {x}" for x in make_sentences(40)))
    command = ("evaluate", tmp_path / "a.txt", "--noise", 0.8, "--report", tmp_path / "report")
    assert "repeat another token" in sentcomp(*command, "--layout", "sentences").out
    sentcomp(*command).fails_with("exists")
    wrong = json.loads((tmp_path / "report/scores.json").read_text())["wrong_tokens"]["count"]
    with sync_playwright() as playwright:
        page = launch(playwright, browser).new_page(offline=True)
        page.goto((tmp_path / "report/index.html").as_uri())
        assert page.locator("img").evaluate("image => image.naturalWidth") > 0
        expect(page.locator("body")).to_contain_text(f"Of {wrong:,} wrong")
        expect(page.locator(".original").first).to_contain_text(markup)
        expect(page.locator(".place").first).to_have_text(f"{tmp_path / 'a.txt'}, line 1")
        expect(page.locator(".reconstruction mark").first).to_be_visible()
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("browser", BROWSERS)
def test_a_sentence_of_a_pdf_is_placed_by_its_page(browser, tmp_path):
    with sync_playwright() as playwright:
        page = launch(playwright, browser).new_page(offline=True)
        pages = ("It rained. It snowed.", "<br>", "It hailed.")
        page.set_content("".join(f'<p style="break-after: page">{text}</p>' for text in pages))
        page.pdf(path=tmp_path / "a.pdf")
    source = local_source(tmp_path / "a.pdf", "a.pdf", SplitOptions())
    assert [x[:2] for x in placed_sentences([source], SplitOptions(), "test", None)] == [
        ("a.pdf, page 1", "It rained."),
        ("a.pdf, page 1", "It snowed."),
        ("a.pdf, page 3", "It hailed."),
    ]
