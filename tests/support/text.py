"""Made-up text in the words of the tests' small tokenizer."""

import json
import random

WORDS = """
the a old young red quiet ferry dog river doctor garden storm window letter horse market
left saw crossed found opened watched followed carried near under after before with and
slowly again today never north south home away
""".split()


def make_sentences(count, seed=0):
    rng = random.Random(seed)
    drawn = (rng.choices(WORDS, k=rng.randint(4, 12)) for _ in range(count))
    return [" ".join(words).capitalize() + "." for words in drawn]


def write_documents(path, documents, sentences_each, seed=0):
    texts = (" ".join(make_sentences(sentences_each, seed + n)) for n in range(documents))
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path
