"""The manual is short, its links lead somewhere, its figures are current and its examples run."""

import importlib
import json
import re
import shlex
from urllib.parse import urlsplit

import numpy as np
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt
from transformers import AutoTokenizer

from support.commands import python
from support.index_kit import pdf_of, write_files
from support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SPECIAL_TEXT = "Put [SEP] after [CLS], and </s> after <s>; not [PAD], [MASK] or <pad>."


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parsed(page)
    titles = [tokens[n + 1].content for n, x in enumerate(tokens) if x.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link or picture that is inside the repository."""
    for token in parsed(page):
        for child in token.children or []:
            url = urlsplit(child.attrs.get("href") or child.attrs.get("src") or "none:")
            if not url.scheme:
                yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def examples(page, language="python"):
    return [x.content for x in parsed(ROOT / page) if x.type == "fence" and x.info == language]


def example(page, word):
    (code,) = (block for block in examples(page) if word in block)
    return code


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_manual_has_at_most_20_000_words():
    """They are counted as `wc -w` counts them."""
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 20_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_leads_to_every_page_and_a_page_to_every_picture():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
    assert set(ROOT.glob("docs/images/*")) <= {file for page in PAGES for file, _ in links(page)}


def test_tables_and_cards_agree_with_results(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend("scripts")
    with pytest.raises(SystemExit):
        importlib.import_module("refresh_docs").main(check=True)
    assert capsys.readouterr().out == "up to date\n"


def test_the_search_guides_commands_run_in_order(sentcomp, tmp_path, monkeypatch):
    files = {
        "boiler.pdf": pdf_of("Service the boiler each May.", "E-119 means low pressure."),
        "bills.txt": "Invoice 2041 is for the fire door inspection.",
        "tickets.csv": "text,team\nMy password is refused.,app\n",
    }
    monkeypatch.chdir(write_files(tmp_path / "notes", files | {"drafts/plan.md": "Move house."}))
    for line in "".join(examples("docs/search.md", "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "sentcomp":
            outcome = sentcomp(*arguments)
            assert outcome.code == 0 and (outcome.out or arguments[0] != "search"), line
    assert {path.name for path in (tmp_path / "restored").iterdir()} >= files.keys()
    assert not (tmp_path / "restored/drafts").exists()


@pytest.mark.parametrize("page", ["docs/search.md", "docs/integrations.md"])
def test_a_filtered_search_prints_what_its_comment_says(page, capsys):
    (code,) = examples(page)
    exec(code, {})
    assert f"  # {capsys.readouterr().out}" in code


def test_the_indexing_example_runs(tmp_path):
    write_files(tmp_path / "notes", {"a.txt": "A dog.", "b.log": "Started."})
    exec(example("docs/indexing.md", "update"), {})
    restored = {path.name for path in (tmp_path / "copy").rglob("*.*")}
    assert restored == {"a.txt", "records.jsonl"}


def test_the_examples_of_records_and_vectors_run():
    exec("".join(examples("README.md") + examples("docs/embeddings.md")), names := {"__name__": ""})
    assert names["ids"].shape == (1, 5) and names["output"].loss.isfinite()


def test_the_example_encodes_shards_in_parallel(base, tmp_path):
    texts = ["It rained.", "The ferry left.", "Knead the dough."]
    write_files(
        tmp_path / "shards", {f"{n}.jsonl": json.dumps({"text": x}) for n, x in enumerate(texts)}
    )
    python("-c", example("docs/embeddings.md", ".map("), cwd=tmp_path)
    assert base.from_bytes(pq.read_table("records.parquet")["record"].to_pylist()) == texts


def test_the_language_models_example_gains_from_its_context():
    exec(example("docs/language-model.md", "generate"), names := {})
    lm, documents = names["lm"], names["documents"]
    assert lm.bits_per_byte(documents) < lm.bits_per_byte(documents, context=False)


def run_on_published(word, folder):
    code = example("docs/hub.md", word).replace('"published', f'"{folder.as_posix()}')
    exec(code.replace("It rained.", SPECIAL_TEXT), names := {})
    return names


@pytest.fixture
def text_ids(codec, published):
    """The test would be idle if the text named none of this tokenizer's special tokens."""
    assert codec.tokenizer.sep_token in SPECIAL_TEXT
    return codec.tokens.tokenize([SPECIAL_TEXT])[0]


def test_the_onnx_example_gives_the_vector_of_encode(codec, published, text_ids):
    names = run_on_published("onnxruntime", published)
    assert names["ids"] == text_ids
    np.testing.assert_allclose(names["vectors"], codec.encode([SPECIAL_TEXT]), atol=1e-3)


def test_the_other_loaders_keep_special_tokens_as_text_too(codec, published, text_ids):
    assert AutoTokenizer.from_pretrained(published)(SPECIAL_TEXT)["input_ids"] == text_ids
    embeddings = run_on_published("SentenceTransformer", published)["embeddings"]
    np.testing.assert_allclose(embeddings, codec.embed([SPECIAL_TEXT]), atol=1e-3)
