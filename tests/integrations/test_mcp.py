"""`sentcomp mcp` in a process of its own, through the SDK's client."""

import json
import random
import shutil
import subprocess
import sys

import psutil
import pytest
from mcp import Client, StdioServerParameters

from sentcomp import Index
from sentcomp.index.query.texts import Texts
from support.paths import ROOT
from support.text import make_sentences

pytestmark = pytest.mark.anyio

BOOK = "\r\n".join([*make_sentences(60), "Bake the loaf 🍞 until brown.", *make_sentences(60, 1)])


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def original(base, tmp_path_factory):
    path = tmp_path_factory.mktemp("mcp") / "original.index"
    texts = [BOOK, "The disk was full.", "No space is left on the drive."]
    metadata = [None, {"team": "ops", "log": "x" * 9000, "half": "\ud83e"}, {"team": "app"}]
    with Index(path, base) as index:
        index.add(texts, ["books/bread.txt", 7, "null"], metadata)
    return path


@pytest.fixture
def path(original):
    """What the server reads, as it was before any test changed it."""
    return shutil.copy(original, original.with_name("served.index"))


@pytest.fixture(scope="module")
async def client(original):
    served = shutil.copy(original, original.with_name("served.index"))
    arguments = ["-m", "sentcomp", "mcp", str(served)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def found(client, query, **arguments):
    return [hit["id"] for hit in (await call(client, "search", query=query, **arguments))["hits"]]


async def test_searching_and_reading_around_a_hit_change_nothing(client, path, original):
    tools = (await client.list_tools()).tools
    assert [x.name for x in tools if x.annotations.read_only_hint] == [
        "search",
        "read",
        "list_files",
    ]
    (hit,) = (await call(client, "search", query="a loaf in the oven", k=1))["hits"]
    assert hit["line"] == 61 and hit["text"] == BOOK[hit["start"] : hit["end"]]
    around = await call(client, "read", id=hit["id"], start=hit["start"], before=50, after=600)
    assert around["text"] == BOOK[hit["start"] - 50 : hit["start"] + 600]

    parts = [await call(client, "read", id=hit["id"])]
    while parts[-1]["has_more"]:
        parts.append(await call(client, "read", id=hit["id"], start=parts[-1]["end"], before=0))
    assert len(parts) > 2 and "".join(part["text"] for part in parts) == BOOK
    for key, text in [(7, "The disk"), ("7", "The disk"), ("null", "No space")]:
        assert (await call(client, "read", id=key, after=8))["text"] == text
    assert path.read_bytes() == original.read_bytes()


async def test_filters_and_bounds(client, path):
    assert await found(client, "full disk", where={"team": "app"}) == ["null"]
    assert await found(client, "full disk", path="*.txt", k=3) == ["books/bread.txt"] * 3
    assert len(await found(client, "full disk", per_document=1)) == 3
    disk = await call(client, "search", query="DISK was", exact=True)
    assert not disk["has_more"] and disk["hits"][0]["metadata"] == {"team": "ops", "half": "?"}
    assert disk["hits"][0]["metadata_keys_left_out"] == 1
    ferries = await call(client, "search", query="ferry", exact=True, k=2)
    assert len(ferries["hits"]) == 2 and ferries["has_more"]


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("search", {"query": " "}, "empty"),
        ("search", {"query": "a", "k": 1000}, "25"),
        ("search", {"query": "a", "where": {"week": {"$after": 3}}}, "$gte"),
        ("search", {"query": "a", "filter": {"team": "app"}}, "no argument 'filter'"),
        ("search", {"query": "(", "regex": True}, "regular expression"),
        ("read", {"id": 7, "offset": 20}, "it takes id, start, line"),
        ("read", {"id": 7, "line": 1, "start": 0}, "only one"),
        ("read", {"id": "bread"}, "no document"),
        ("read", {"id": 7, "after": 10**6}, "10000"),
        ("read", {"id": 7, "start": 5000}, "ends before"),
    ],
)
async def test_a_mistake_is_explained_to_the_assistant(tool, arguments, words, client, path):
    result = await client.call_tool(tool, arguments)
    assert result.is_error and words in result.content[0].text


async def test_it_follows_an_index_that_is_changed_removed_or_made_again(client, path, base):
    assert await found(client, "full disk", k=1) == [7]
    with Index(path, base) as index:
        index.add("Heavy snow closed the road.", "snow")
        index.remove(7)
    assert await found(client, "winter weather", k=1) == ["snow"]
    assert 7 not in await found(client, "full disk")
    path.unlink()
    result = await client.call_tool("search", {"query": "full disk"})
    assert result.is_error and "no such index" in result.content[0].text and not path.exists()
    with Index(path, base) as index:
        index.add("It rained.", "rain")
    assert await found(client, "full disk") == ["rain"]


async def test_a_folder_of_documents_gives_pages_lines_and_changes(
    client, path, sentcomp, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/documents/letter.pdf", "letter.pdf")
    page = tmp_path / "page.html"
    page.write_text("<style>" + "\n" * 40 + "</style>\n<p>Knead the <i>dough</i>.</p>")
    path.unlink()
    assert sentcomp("index", "letter.pdf", "page.html", "--out", path).code == 0
    answer = await call(client, "search", query="a letter", path="*.pdf", k=1)
    assert answer["hits"][0]["page"] >= 1 and "outdated" not in answer

    whole = await call(client, "read", id="letter.pdf", page=answer["hits"][0]["page"])
    assert answer["hits"][0]["text"] in whole["text"]

    page.write_text("<style>" + "\n" * 50 + "</style>\n<p>It <b>rained</b>.</p>")
    (hit,) = (await call(client, "search", query="wet weather", path="*.html"))["hits"]
    assert (hit["text"], hit["line"], hit["path"]) == ("It rained.", 52, str(page))
    for place in ({"start": hit["start"]}, {"line": 52}):
        around = await call(client, "read", id=hit["id"], **place)
        assert around["text"].strip() == "It rained." and around["line"] == 52
    listed = await call(client, "list_files", offset=1)
    assert listed["total"] == 2 and [x["path"] for x in listed["files"]] == [str(page)]
    page.unlink()
    answer = await call(client, "search", query="Knead", regex=True)
    assert answer["outdated"] == {"page.html": "has been moved or deleted"}


@pytest.mark.parametrize("is_terminated", [False, True])
def test_it_prints_only_the_protocol_holds_nothing_and_ends_when_told(is_terminated, original):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    search = {"name": "search", "arguments": {"query": "full disk"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": search},
    ]
    script = "import sys, sentcomp.cli; sentcomp.cli.main(); assert 'torch' not in sys.modules"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    folder = ROOT / "sentcomp/pretrained/sentcomp-base"
    script = f"import sys; sys.modules['transformers'] = None; {script}"  # as in the light install
    command = [sys.executable, "-c", script, "mcp", original, "--model", folder]
    with psutil.Popen(command, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                answer = json.loads(server.stdout.readline())
                assert answer["id"] == message["id"]
        assert answer["result"]["structuredContent"]["hits"][0]["id"] == 7
        assert str(original) not in [file.path for file in server.open_files()]
        if is_terminated:
            server.terminate()
            server.wait(timeout=120)
        else:
            assert server.communicate(timeout=120)[0] == "" and server.returncode == 0


def test_a_file_that_is_no_index_is_refused_at_the_start(sentcomp, tmp_path):
    sentcomp("mcp", tmp_path / "a.index").fails_with("no such index")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.txt").write_text("It rained. " * 100)
    sentcomp("mcp", tmp_path / "a.txt").fails_with("not an index")


@pytest.mark.parametrize("released", [None, "base.index"])
def test_an_excerpt_is_a_slice_of_the_text(released, original, base):
    path, rng = ROOT / "tests/released" / released if released else original, random.Random(0)
    with Index(path, base, read_only=True) as index:
        for key in list(index)[:3]:
            text = index[key]
            spans = [
                sorted([rng.randrange(len(text)), rng.randrange(len(text) + 9)]) for _ in range(4)
            ]
            for start, end in [(0, len(text)), (0, 1), *spans]:
                line = 1 + text.count("\n", 0, start)
                expected = (key, text[start:end], start, line, None, end < len(text))
                assert index.read(key, start=start, after=end - start)[:6] == expected


def test_an_excerpt_decodes_only_its_own_passages(original, base, monkeypatch):
    with Index(original, base, read_only=True) as index:
        decoded, of = [], Texts.of
        monkeypatch.setattr(Texts, "of", lambda self, x: decoded.extend(x) or of(self, x))
        assert index.read("books/bread.txt", start=3000, after=100).text == BOOK[3000:3100]
    assert 1 <= len(decoded) <= 2
