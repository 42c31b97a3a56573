import json

import pytest
from conftest import CHROMIUM, make_sentences
from playwright.sync_api import expect, sync_playwright

from sentcomp.evaluation.errors import Errors


def test_repeats_on_a_worked_example():
    errors = Errors(seed=0)
    errors.add([[1, 9, 8, 7, 6, 2]], [[1, 9, 8, 7, 6, 2]])
    # A later token, a new one that the sentence before has, an earlier one, and a right one.
    errors.add([[1, 13, 9, 10, 13, 2], []], [[1, 10, 11, 12, 13, 2], [1, 5, 2]])
    assert errors.counts == {"count": 3, "repeats": 2, "repeats_earlier": 1, "by_chance": 1}


def test_the_sample_is_of_wrong_sentences_of_any_length_from_all_over():
    errors = Errors(seed=0)
    references = [[1, *[number] * (1 + number % 60), 2] for number in range(4000)]
    errors.add([[1, 2] if n % 3 else ids for n, ids in enumerate(references)], references)
    drawn = [reference[1] for _, reference in errors.sample]
    assert len(drawn) == 30 and all(n % 3 for n in drawn)
    assert min(n % 60 for n in drawn) < 9 and max(n % 60 for n in drawn) > 30
    assert min(drawn) < 1000 and max(drawn) > 3000


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_the_report_opens_offline_and_keeps_markup_as_text(sentcomp, tmp_path):
    markup = "<img src=x> <b>{{ 7*7 }}</b>"
    (tmp_path / "a.txt").write_text("\n".join(f"{markup} {x}" for x in make_sentences(40)))
    command = ("evaluate", tmp_path / "a.txt", "--noise", 0.8, "--report", tmp_path / "report")
    assert "repeat another token" in sentcomp(*command, "--layout", "sentences").out
    sentcomp(*command).fails_with("exists")
    wrong = json.loads((tmp_path / "report/scores.json").read_text())["wrong_tokens"]["count"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        page.goto((tmp_path / "report/index.html").as_uri())
        assert page.locator("img").evaluate("image => image.naturalWidth") > 0
        expect(page.locator("body")).to_contain_text(f"Of {wrong:,} wrong")
        expect(page.locator(".original").first).to_contain_text(markup)
        expect(page.locator(".reconstruction mark").first).to_be_visible()
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
