import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from sentcomp import SentComp
from sentcomp.demo.library import MOST_CHARACTERS, Library
from sentcomp.demo.noise import reconstruct
from sentcomp.evaluation.sample_text import LONG_SENTENCE, SENTENCES
from support.browsers import BROWSERS, launch
from support.text import make_sentences

MARKUP = '<img src=x onerror="document.title=1"> **b** $x$ {{ 7*7 }} ${7*7}'
# Notes the file search's requests, and holds back those for hits if a test asks it to. This is done
# in the page because Firefox does not show Playwright what a request holds.
WATCH_REQUESTS = """
    Object.assign(window, {asked: [], held: [], holdsHits: false});
    const send = window.fetch;
    window.fetch = async (url, options) => {
        if (String(url).includes("component_server")) {
            const body = JSON.parse(options.body);
            asked.push({url, body});
            if (holdsHits && body.fn_name === "hits") {
                await new Promise((pass, fail) => held.push({data: body.data, pass, fail}));
            }
        }
        return send(url, options);
    };"""


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module", params=BROWSERS)
def window(request):
    """Its tabs share a cache, so that only the first loads slowly."""
    with sync_playwright() as playwright, launch(playwright, request.param) as browser:
        yield browser.new_context()


@pytest.fixture
def page(window, server):
    """Fails the test if the page asks another host for anything, or either side has an error."""
    expect.set_options(timeout=120_000)
    faults, hosts = [], set()
    with window.new_page() as page:
        page.set_default_timeout(120_000)
        page.on("request", lambda each: hosts.add(urlsplit(each.url).hostname))
        page.on("response", lambda each: each.status >= 500 and faults.append(each.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.add_init_script(WATCH_REQUESTS)
        page.goto(server)
        expect(page.locator("#hits .hits")).to_be_visible()
        yield page
        assert page.title() == "sentcomp"
    assert faults == [] and hosts == {"127.0.0.1"}


def drop(page, name, content):
    """As if it were dragged from a folder."""
    make = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    content = content.encode() if isinstance(content, str) else content
    transfer = page.evaluate_handle(make, [name, list(content)])
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})


def best_hit(page, query):
    page.get_by_label("Query").fill(query)
    return page.locator("#hits tr").first


def test_storing_and_searching_typed_text(page, base):
    sizes, hits = page.locator("#sizes"), page.locator("#hits")
    expect(sizes).to_contain_text(f"{len(b''.join(base.to_bytes(SENTENCES))):,}")
    expect(best_hit(page, "baking bread")).to_have_text(re.compile("line 4.*Knead the dough"))

    text = page.get_by_label("Your text")
    text.fill(f"\n\n{MARKUP}")
    expect(hits).to_contain_text(f"line 3{MARKUP}")
    assert not hits.locator("img").count()
    page.reload()
    expect(text).to_have_value(f"\n\n{MARKUP}")
    expect(hits).to_contain_text(MARKUP)
    text.fill("w" * (MOST_CHARACTERS + 1))
    expect(sizes).to_contain_text(f"takes {MOST_CHARACTERS:,}")


def test_each_file_is_added_and_the_samples_make_way(page, tmp_path):
    sizes, listed = page.locator("#sizes"), page.locator("#files li")
    (tmp_path / "a.txt").write_text("\r\nThe café sells warm loaves.", "utf-16")
    page.locator("#drop input").set_input_files(tmp_path / "a.txt")
    expect(best_hit(page, "bread")).to_have_text("a.txt:2The café sells warm loaves.")
    expect(sizes).to_contain_text("Bytes for 1 passage(s).")

    drop(page, f"{MARKUP}.txt", f"The goalkeeper saved a penalty. {MARKUP}")
    drop(page, "copy.txt", f"The goalkeeper saved a penalty. {MARKUP}")
    drop(page, "a.txt", "To practise:\n- the violin\n- the flute")
    expect(best_hit(page, "music")).to_contain_text("the violin")
    assert "the violin\n- the flute" in page.locator(".hit").first.inner_text()
    expect(listed).to_have_text([re.compile("a.txtreplaces"), f"{MARKUP}.txt×", "copy.txt×"])
    expect(page.locator("#hits")).not_to_contain_text("warm loaves")

    last = page.evaluate("asked.at(-1)")
    for tab in range(20):  # so that the server lets this tab's files go
        request = {"tab": str(tab), "query": "", "text": "", "keys": []}
        assert page.request.post(last["url"], data=last["body"] | {"data": request}).ok
    expect(best_hit(page, "goalkeeper")).to_contain_text(".txt:1The goalkeeper")
    expect(page.locator("#hits")).to_contain_text(f"{MARKUP}.txt:1The goalkeeper")
    assert not page.locator(".file-search img").count()

    remove = listed.first.get_by_role("button")
    if page.context.browser.browser_type.name == "chromium":
        remove.dblclick()
    else:  # where Playwright's double click is two single ones
        remove.click()
        remove.dispatch_event("click", {"detail": 2})
    expect(listed).to_have_count(2)
    for _ in range(2):
        remove.click()
    expect(sizes).to_contain_text(f"Bytes for {len(SENTENCES)} sentence(s)")
    page.get_by_label("Your text").fill("It rained.")
    drop(page, "b.txt", "It snowed.")
    expect(sizes).to_contain_text("Bytes for 1 sentence(s) and 1 passage(s).")

    drop(page, "cut.pdf", b"%PDF-1.7")
    drop(page, "empty.txt", b"")
    drop(page, "binary.txt", bytes(range(256)))
    expect(page.locator("#files .refused")).to_have_count(3)
    expect(listed.filter(has_text="empty.txt")).to_contain_text("has no text")
    assert not re.search("--|/tmp", page.locator("#files").inner_text())
    page.evaluate("document.body.classList.add('dark')")
    colours = listed.locator(".name").evaluate_all("all => all.map(x => getComputedStyle(x).color)")
    assert colours[0] != colours[1]
    expect(best_hit(page, "snow")).to_contain_text("b.txt:1")


def test_indexing_shows_and_a_late_answer_about_old_text_never_does(page):
    hits = page.locator("#hits")

    def next_request():
        return page.wait_for_function("held[0]?.data").json_value()

    page.evaluate("holdsHits = true")
    for add, take_away in [
        (lambda: drop(page, "a.txt", "A secret."), page.get_by_label("Remove a.txt").click),
        (lambda: page.fill("#typed", "A secret."), lambda: page.fill("#typed", "It rained.")),
    ]:
        add()
        late = next_request()
        assert late["text"] == "A secret." or late["keys"]
        expect(hits.get_by_role("status")).to_have_text("Indexing…")
        spinner = "note => getComputedStyle(note, '::before').borderLeftWidth"
        assert hits.get_by_role("status").evaluate(spinner) == "2px"
        take_away()
        page.evaluate("held.shift().pass()")
        next_request()  # which is sent only once the late answer has come
        assert hits.inner_text().strip() == "Indexing…"
        page.evaluate("held.shift().pass()")
        expect(hits.locator(".hits")).to_be_visible()
        assert "secret" not in hits.inner_text()

    page.fill("#typed", "It snowed.")
    next_request()
    page.evaluate("held.shift().fail()")
    expect(hits).to_contain_text("did not answer")


def test_documents_give_passages_with_pages_marks_and_context(page, window):
    filler = " ".join(make_sentences(30))
    with window.new_page() as printed:
        overleaf = f'<p style="break-before: page">Bake the loaves until brown. {filler}'
        printed.set_content(f"<p>{filler[:300]}</p>{overleaf}")
        drop(page, "book.pdf", printed.pdf())
    drop(page, "page.html", "<style>p { color: red }</style>\n\n<p>A <i>penalty</i> was saved.")
    hit = best_hit(page, "baking loaves")
    expect(hit.locator(".place")).to_contain_text("book.pdf, page 2")
    expect(hit.locator("mark")).to_have_text(["Bake", "loaves"])
    assert "".join(hit.locator("b").all_text_contents()) == "Bake the loaves until brown."
    assert page.locator("#hits tr", has_text="book.pdf").count() > 1
    expect(hit.locator(".context").last).to_be_hidden()
    hit.get_by_label("Context").check()
    expect(hit.locator(".context").last).to_be_visible()
    expect(best_hit(page, "football")).to_have_text("page.html:3A penalty was saved.")


def test_a_library_codes_only_what_is_new(base, monkeypatch):
    library, text = Library(base), "The disk was full.\nKnead the dough."
    assert [each.line for each in library.search("baking bread", text, [])] == [2, 1]
    monkeypatch.setattr(base.records, "signs", None)  # so that coding again would fail
    assert [each.line for each in library.search("no room for files", f"\n{text}", [])] == [2, 3]


def test_a_files_name_is_searched_too(base):
    library = Library(base)
    keys = [library.add_file(name, b"It is due in May.")[0] for name in ("rent.txt", "dentist.txt")]
    for query in ("dentist", "rent"):
        assert library.search(query, "", keys)[0].name == f"{query}.txt"
    assert [each.name for each in library.search("rent", "", keys[1:])] == ["dentist.txt"]


def test_sliding_between_two_sentences(page, base):
    start, end = base.decode(base.embed([SENTENCES[4], SENTENCES[9]]))
    expect(page.locator("#guess")).to_contain_text(f"{start}A best guess")
    page.locator("#share input[type=number]").fill("7")
    expect(page.locator("#guess")).to_contain_text(end)


def test_the_noise_view(page):
    shown, box = page.locator("#reconstruction"), page.locator("#noise input[type=number]")
    expect(shown).to_contain_text(LONG_SENTENCE)
    expect(page.get_by_alt_text("The sentence vector")).to_be_visible()
    for typed, is_noisy in [("0.8", True), ("", False), ("99", True), ("-1", False)]:
        box.fill(typed)
        expect(shown.locator("mark").first).to_be_visible(visible=is_noisy)
    paragraph = " ".join([LONG_SENTENCE] * 4)
    answers = {MARKUP: MARKUP, "": "Type a sentence", "x " * 20_000: "40,000", paragraph: paragraph}
    for typed, answer in answers.items():
        page.get_by_label("Sentence", exact=True).fill(typed)
        expect(shown).to_contain_text(answer)
    half_an_emoji = """box => {
        box.value = "A " + "🦆"[0];
        box.dispatchEvent(new Event("input", {bubbles: true}));
    }"""
    page.get_by_label("Sentence", exact=True).evaluate(half_an_emoji)
    expect(shown).to_contain_text("surrogate")

    page.wait_for_timeout(2500)
    expect(shown.locator(".note")).to_be_visible()
    page.route("**", lambda route: route.abort())
    page.get_by_label("Sentence", exact=True).fill("It rained.")
    page.get_by_label("From", exact=True).fill("It rained.")
    for view in (shown, page.locator("#guess")):
        expect(view.locator(".note")).to_be_hidden()
        assert "Waiting" in view.evaluate("view => getComputedStyle(view, '::before').content")


def test_long_words_and_other_scripts_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    address, hebrew = "https://example.invalid/" + "a1" * 100, "שלום עולם."
    for typed in (address, hebrew):
        for label in ("Your text", "Sentence"):
            page.get_by_label(label, exact=True).fill(typed)
        for shown in (page.locator(".hit"), page.locator(".reconstruction")):
            expect(shown).to_have_text([typed])
            expect(shown).to_have_css("direction", "rtl" if typed == hebrew else "ltr")
            box = shown.bounding_box()
            assert box["x"] + box["width"] <= 390
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for name in ("n" * 30, "n" * 33, "n" * 36, "n" * 39):  # one of them ends near a line's end
        drop(page, f"{name}.txt", "\n" * 12_344 + "It rained.")
    numbers = page.locator(".place .number", has_text=":12345")
    expect(numbers).to_have_count(4)
    assert numbers.evaluate_all("all => all.map(x => x.getClientRects().length)") == [1] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_any_checkpoint_has_a_noise_view(tiny_run):
    codec = SentComp.from_pretrained(tiny_run)
    assert "<img" in reconstruct(codec, "the dog left", 0.1)[1]
    assert "100 token(s)" in reconstruct(codec, "dog " * 100, None)[0]


@pytest.mark.parametrize("sentences", [1, 40])
def test_a_text_that_the_tokenizer_changed_is_not_called_right(sentences):
    codec = SentComp.from_pretrained("sentcomp-tiny")
    shown, _ = reconstruct(codec, "The ferry left. " * sentences, 0)
    assert "the ferry left. " * sentences in shown
    assert "Not exact" in shown and "tokenizer changed" in shown and "wrong" not in shown


def test_a_message_and_a_result_count_tokens_alike(sentcomp):
    assert "124 token(s)" in sentcomp("roundtrip", " ".join(["the"] * 124)).out
    sentcomp("roundtrip", " ".join(["the"] * 125)).fails_with("125 and 2 special")
