import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from conftest import CHROMIUM
from playwright.sync_api import expect, sync_playwright

from sentcomp import SentComp
from sentcomp.demo.answers import Answers
from sentcomp.evaluation.sample_text import LONG_SENTENCE

MARKUP = '<img src=x onerror="document.title=1"> **b** $x$ {{ 7*7 }} ${7*7}'


@pytest.fixture
def server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "sentcomp", "demo", "--port", str(port)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert f"127.0.0.1:{port}" in process.stdout.readline()
            assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_a_visit_in_a_real_browser(server):
    expect.set_options(timeout=60_000)
    outside = []

    def keep_local(route):
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            return route.continue_()
        outside.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.route("**/*", keep_local)
        page.goto(server)
        shown, hits = page.locator("#reconstruction"), page.locator("#hits")
        sentence = page.get_by_label("Sentence", exact=True)
        expect(shown).to_contain_text(LONG_SENTENCE)
        expect(page.get_by_alt_text("The sentence vector")).to_be_visible()
        expect(shown.locator("mark")).to_have_count(0)

        page.locator("input[type=range]").fill("0.8")
        expect(shown.locator("mark").first).to_be_visible()
        page.locator("input[type=range]").fill("0")
        for typed, answer in [
            (MARKUP, MARKUP),
            ("", "Type a sentence"),
            ("x " * 20_000, "40,000"),
            ("x " * 200, "limit"),
        ]:
            sentence.fill(typed)
            expect(shown).to_contain_text(answer)

        page.get_by_label("Query").fill("baking bread")
        expect(hits.locator("tr").first).to_contain_text("Knead the dough")
        page.get_by_label("Sentences, one per line").fill(MARKUP)
        expect(hits).to_contain_text(MARKUP)
        assert page.title() == "sentcomp" and not hits.locator("img").count()
    assert outside == []


def test_a_checkpoint_without_meaning_says_so(tiny_run):
    answers = Answers(SentComp.from_pretrained(tiny_run))
    assert "no meaning part" in answers.search("a dog", "the dog left\nthe river")
    assert "<img" in answers.reconstruct("the dog left", 0.1)[1]
    assert "at most" in answers.search("a dog", "a\n" * 1000)
