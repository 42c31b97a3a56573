import json

from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from sentcomp.hub.cards import Traits, dataset_card, model_card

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
    ):
        assert part in card.text
    assert (tiny_run / "accuracy_by_length.png").read_bytes().startswith(b"\x89PNG")
    assert str(tiny_run.parent) not in card.content


def test_users_text_stays_text_in_cards(tiny_run):
    results = json.loads((tiny_run / "results.json").read_text())
    results["data"] |= {"sources": [MARKUP], "license": MARKUP}
    results["examples"][0]["spans"] = [[MARKUP, True]]
    results |= {"command": MARKUP, "recipe": MARKUP, "settings": {"column": MARKUP}}
    for card in (model_card(results, "a/b", Traits()), dataset_card(results["data"], "a/b")):
        page = MarkdownIt("commonmark").enable("table").render(ModelCard(card).text)
        assert "&lt;script&gt;x&lt;/script&gt; | [a](b) ![c](d) **e** {{ 7*7 }}" in page
        assert not any(live in page for live in ("<script", "<a ", 'src="d"', "<h1>f", "\x1b"))
