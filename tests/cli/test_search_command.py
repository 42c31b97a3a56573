"""`sentcomp search`: finding its index and its query, and what it prints."""

import functools
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sentcomp import Index, cli
from support.index_kit import SENTENCES, STORY, pdf_of, write_files

CODE = "".join(f"    step_{n}(state)\n" for n in range(12))
FILES = {
    "docs/proxy.md": "Socks proxies need a port.\nPass --track-origins to see why.\n",
    "docs/bill.pdf": pdf_of("Dear customer.", "Invoice INV-2041 is overdue."),
    "src/app.py": f"def run(state):\n{CODE}    if state.flamingo:\n        stop(state)\n",
    "src/story.txt": STORY,
    "t.csv": "text,team\nA walrus.,red\nTwo walrus.,blue\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("project"), FILES)
    cli.main(["index", str(folder), "--out", str(folder / ".sentcomp.index")])
    return folder


@pytest.fixture
def search(sentcomp, project, monkeypatch):
    monkeypatch.chdir(project / "src")
    return lambda *words: sentcomp("search", *words)


def test_words_and_flags_come_in_any_order_and_the_index_may_be_named(search):
    expected = "../docs/proxy.md:1: Socks proxies need a port. Pass --track-origins to see why.\n"
    for words in [
        ("socks", "proxies", "-k", 1),
        ("socks", "--exact", "proxies", "-k", 1, "need"),
        ("../.sentcomp.index", "-k", 1, "socks", "proxies"),
    ]:
        assert search(*words).out == expected
    assert "proxy.md:2:" in search("--exact", "--", "--track-origins").out
    assert "put -- before it" in search("../.sentcomp.index", "--track-origins").err
    assert search("app.py", "flamingo").out.startswith("app.py:")  # a file, but not an index
    search("typo.index", "socks").fails_with("no such index")
    search().fails_with("query is empty")


def test_without_an_index_it_says_how_to_make_one(sentcomp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sentcomp("search", "socks").fails_with("sentcomp index")
    assert not list(tmp_path.iterdir())


def test_every_path_opens_from_here(search):
    hits = [json.loads(line) for line in search("a customer", "--json").out.splitlines()]
    assert {hit["id"] for hit in hits} > {"docs/bill.pdf", "t.csv#1"}
    assert all(Path(x["path"]).samefile(Path("..", x["id"].partition("#")[0])) for x in hits)
    assert search("--regex", r"INV-\d+").out.endswith(": [page 2] Invoice INV-2041 is overdue.\n")
    assert search("--exact", "two", "walrus").out == "../t.csv#2:1: Two walrus.\n"
    assert search("-l", "--regex", "walrus|INV").out.split() == ["../docs/bill.pdf", "../t.csv"]
    assert sorted(search("-l", "the dog", "--path", ".").out.split()) == ["app.py", "story.txt"]
    assert search("-l", "port", "--path", "../docs/*.md").out == "../docs/proxy.md\n"
    assert search("--regex", "absent").code == 1


def test_json_keeps_to_documents_unless_told(search):
    def hits(*options):
        return [json.loads(x) for x in search("dog", "--json", *options).out.splitlines()]

    assert len(search("dog", "-k", 9).out.splitlines()) == 9 and len(hits()) == 6
    assert list(hits("--path", "story.txt")[0]) == ["id", "line", "text", "score", "path"]
    for globs in (["src/", "!*.py"], ["!docs", "!*.csv", "!app*"], [Path("story.txt").resolve()]):
        assert [x["id"] for x in hits(*(f"--path={glob}" for glob in globs))] == ["src/story.txt"]
    (hit,) = hits("--path", "src/*.txt", "-C", 1)
    assert STORY[hit["start"] : hit["end"]] == hit["text"]
    assert hit["before"] + hit["text"] + hit["after"] in STORY and hit["before"] + hit["after"]
    assert "no passage passes" in search("dog", "--min-score", 9).err
    search("dog", "--where", "team=red").fails_with("must be JSON")
    search("dog", "--where", '{"team": {"$is": 1}}').fails_with("unknown operator", "$nin")
    search("dog", "--path", "[x").fails_with("not a glob")


def test_context_is_printed_as_grep_prints_it(sentcomp, base, tmp_path):
    paragraphs = [f"Part {n} " + "goes on " * 40 + "here." for n in range(5)]
    with Index(tmp_path / "a.index", base) as index:
        index.add(["\n\n".join(paragraphs), "Part 2."], ["a", "b"])
    assert sentcomp("search", index.path, "part 2", "--exact", "-C", 1).out.splitlines() == [
        f"a-3- {paragraphs[1]}",
        f"a:5: {paragraphs[2]}",
        f"a-7- {paragraphs[3]}",
        "--",
        "b:1: Part 2.",
    ]


@pytest.fixture
def terminal(sentcomp, monkeypatch):
    def run(*words):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return sentcomp("search", *words).out

    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return run


@pytest.mark.usefixtures("search")
def test_on_a_terminal_code_keeps_its_lines_and_the_match_is_in_view(terminal, monkeypatch):
    marked = terminal("flamingo", "-k", 1)
    monkeypatch.setenv("NO_COLOR", "1")
    place, *rows = terminal("flamingo", "-k", 1).splitlines()
    assert "\x1b[1;31mflamingo\x1b[0m" in marked and re.fullmatch(r"app.py:\d+: \(.*\)", place)
    assert re.sub("\x1b.*?m", "", marked).splitlines() == [place, *rows]
    assert rows == [f"    {line}" for line in FILES["src/app.py"].splitlines()[-6:]]
    assert terminal("--regex", "flam") == "app.py:14: if state.flamingo:\n"


def test_on_a_terminal_prose_is_wrapped_and_stays_text(terminal, base, tmp_path):
    with Index(tmp_path / "a.index", base) as index:
        index.add(f"  {SENTENCES[0]} Two otters\nsang\x1b. {' '.join(SENTENCES[1:5])}", "a")
    marked = terminal(index.path, "otter")
    assert "\x1b[1;31motters\x1b[0m" in marked and "\x1b[1msang\\x1b.\x1b[0m" in marked
    assert max(map(len, re.sub("\x1b.*?m", "", marked).splitlines())) <= 64


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_watching_follows_a_folder_and_a_file_that_is_replaced(base, tmp_path):
    write_files(tmp_path, {"f/a.txt": "One.", "alone.txt": "Two."})

    def comes_to_hold(expected):
        for _ in range(1200):
            if (tmp_path / "a.index").exists() and (tmp_path / "a.index").stat().st_size:
                with Index(tmp_path / "a.index", base, read_only=True) as index:
                    if {key: index[key] for key in index} == expected:
                        return True
            time.sleep(0.1)

    command = [sys.executable, "-m", "sentcomp", "index", "f", "alone.txt", "--out", "a.index"]
    # Tests that run in the background ignore Ctrl-C, and the watcher would inherit that.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "preexec_fn": heed}
    with subprocess.Popen([*command, "--watch"], **options) as watcher:
        try:
            assert comes_to_hold({"f/a.txt": "One.", "alone.txt": "Two."})
            for text in ("Three.", "Four."):
                write_files(tmp_path, {"f/new/b.txt": f"{text}!", "draft": text})
                (tmp_path / "draft").replace(tmp_path / "alone.txt")
                (tmp_path / "f/a.txt").unlink(missing_ok=True)
                assert comes_to_hold({"f/new/b.txt": f"{text}!", "alone.txt": text})
        finally:
            watcher.send_signal(signal.SIGINT)
        assert b"rror" not in watcher.communicate(timeout=120)[1] and watcher.returncode == 0
