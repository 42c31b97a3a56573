import importlib
import json

from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from sentcomp import SentComp, modeling_registry
from sentcomp.data_prep.tokenization import load_tokenizer
from sentcomp.hub.cards import Traits, dataset_card, model_card
from sentcomp.hub.export import write_model
from support.models import build

MARKUP = "<script>x</script> | [a](b) ![c](d) **e** {{ 7*7 }} ```\n# f \x1b[2J"


def test_a_run_writes_a_card_with_its_own_results(tiny_run):
    card = ModelCard.load(tiny_run / "README.md")
    test = json.loads((tiny_run / "results.json").read_text())["test"]
    indexed = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert indexed["weighted_accuracy"] == round(test["weighted_accuracy"], 4)
    for part in (
        f"{test['mean_accuracy']:.2%}",
        "98.54%",
        "cc0-1.0",
        "max_steps: 12",
        "<b>",
        "@misc",
        "It is uncased",
        "needs only `torch` and `transformers`",
    ):
        assert part in card.text
    assert (tiny_run / "accuracy_by_length.png").read_bytes().startswith(b"\x89PNG")
    assert str(tiny_run.parent) not in card.content


def test_the_card_of_a_users_own_design_asks_for_sentcomp(tokenizer_folder, tmp_path, monkeypatch):
    (tmp_path / "plain_design.py").write_text(
        "import sentcomp\n@sentcomp.register_design('plain')\n"
        "class Plain(sentcomp.PaperAutoencoder): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(modeling_registry, "_REGISTERED", {})
    importlib.import_module("plain_design")
    codec = SentComp(build(design="plain"), load_tokenizer(tokenizer_folder))
    write_model(codec, None, tmp_path / "saved", "a/b")
    card = (tmp_path / "saved/README.md").read_text()
    assert "needs the sentcomp package" in card and "needs only" not in card


def test_users_text_stays_text_in_cards(tiny_run):
    results = json.loads((tiny_run / "results.json").read_text())
    results["data"] |= {"sources": [MARKUP], "license": MARKUP}
    results["examples"][0]["spans"] = [[MARKUP, True]]
    results |= {"command": MARKUP, "recipe": MARKUP, "settings": {"column": MARKUP}}
    for card in (model_card(results, "a/b", Traits()), dataset_card(results["data"], "a/b")):
        page = MarkdownIt("commonmark").enable("table").render(ModelCard(card).text)
        assert "&lt;script&gt;x&lt;/script&gt; | [a](b) ![c](d) **e** {{ 7*7 }}" in page
        assert not any(live in page for live in ("<script", "<a ", 'src="d"', "<h1>f", "\x1b"))
