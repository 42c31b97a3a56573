"""Write model_cards/ and the docs' tables and plots from results/. With --check, only compare.

A table goes between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
import sys
from pathlib import Path

from figures import claims, language_model, plots, records, reproduction, search, speed, vectors
from figures.results import load

from sentcomp.hub.cards import PLOT, Traits, card_plot, model_card
from sentcomp.lm import card as lm_card
from sentcomp.lm.configuration import SentenceLMConfig
from sentcomp.runtime.bundled import LANGUAGE_MODEL

CARDS = Path("model_cards")
TRAITS = {
    "base": Traits(writes_records=True, has_meaning=True),
    "small": Traits(has_meaning=True),
    "tiny": Traits(is_uncased=True),
}
MODULES = (claims, language_model, records, reproduction, search, speed, vectors)
TABLES = {table.__name__: table for module in MODULES for table in module.TABLES}


def markdown(match: re.Match[str]) -> str:
    header, *body = TABLES[match[1]]()
    # A column with a word in it goes to the left, and one of numbers to the right.
    rule = ["---" if re.search("[a-z]{2}", "".join(x)) else "---:" for x in zip(*body, strict=True)]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
    return f"<!-- table: {match[1]} -->\n{lines}<!-- end -->"


def pages() -> dict[Path, str]:
    pattern = re.compile(r"<!-- table: (\w+) -->.*?<!-- end -->", re.DOTALL)
    docs = (Path("README.md"), *Path("docs").glob("*.md"))
    cards = {
        f"sentcomp-{size}": model_card(load(size), f"path/to/sentcomp-{size}", traits)
        for size, traits in TRAITS.items()
    }
    config = SentenceLMConfig.from_pretrained(Path("sentcomp/pretrained", LANGUAGE_MODEL))
    cards[LANGUAGE_MODEL] = lm_card.model_card(config, load("lm-base-sentence"), LANGUAGE_MODEL)
    texts = {page: pattern.sub(markdown, page.read_text("utf-8")) for page in docs}
    return texts | {CARDS / name / "README.md": card for name, card in cards.items()}


def main(check: bool) -> None:
    if check:
        stale = [str(page) for page, text in pages().items() if page.read_text("utf-8") != text]
        print(f"stale: {', '.join(stale)}" if stale else "up to date")
        sys.exit(bool(stale))
    for page, text in pages().items():
        page.write_text(text, "utf-8")
    for size in ("small", "tiny"):
        card_plot(load(size)).savefig(CARDS / f"sentcomp-{size}" / PLOT)
    for plot in plots.PLOTS:
        plot().savefig(f"docs/images/{plot.__name__.replace('_', '-')}.png")


if __name__ == "__main__":
    main(check=sys.argv[1:] == ["--check"])
