"""What a finished `paper-quick` run gets wrong, and whether knowing English helps it.

Usage: python scripts/study_paper_quick.py RUN DATASET > results/paper-quick-study.json

Every score is told the length, and is on the test sentences that the run itself was scored on.
"""

import copy
import itertools
import json
import sys
from pathlib import Path
from typing import cast

import numpy as np
import torch

from sentcomp import SentComp
from sentcomp.data_prep.dataset import PreparedDataset, sample_texts
from sentcomp.evaluation.controls import shuffled_words
from sentcomp.hub.export import run_results
from sentcomp.modeling_pooled import PooledAutoencoder
from sentcomp.runtime.output import JsonObject
from sentcomp.runtime.provenance import provenance, recorded_command
from sentcomp.runtime.terminal import progress

SEED = 0
COUNTED_SENTENCES = 200_000  # of the training split, for each token's frequency
RANK_LIMITS = (100, 1_000, 10_000)

Returned = list[tuple[np.ndarray, np.ndarray]]  # each sentence's tokens, and those that came back


def reconstruct(codec: SentComp, texts: list[str]) -> Returned:
    tokens, returned = codec.tokens, []
    sentences = sorted(tokens.tokenize(texts), key=len)
    with progress("Decoding", len(texts), "sentences") as bar:
        for start in range(0, len(sentences), 200):
            batch = sentences[start : start + 200]
            decoded = tokens.decode(tokens.encode(batch), list(map(len, batch))).token_ids
            returned += [
                (np.array(ours[1:-1]), np.array(theirs[1:-1]))
                for ours, theirs in zip(batch, decoded, strict=True)
            ]
            bar.update(len(batch))
    return returned


def scores(returned: Returned) -> JsonObject:
    right = [original == guess for original, guess in returned]
    return {
        "mean_accuracy": float(np.mean([each.mean() for each in right])),
        "weighted_accuracy": float(np.concatenate(right).mean()),
        "exact_match": float(np.mean([each.all() for each in right])),
    }


def only_gated_blocks(codec: SentComp) -> SentComp:
    """A copy in which nothing acts but each side's first feed-forward block, and the pooling."""
    model = copy.deepcopy(codec.model)
    parts = cast(PooledAutoencoder, model.autoencoder)
    encoder, decoder = parts.encoder.in_order, parts.decoder.in_order
    with torch.no_grad():
        for layer in (*encoder[:-1], *decoder):
            layer.attention.output.dense.weight.zero_()
        for layer in (*encoder[1:], *decoder[1:]):
            layer.output.dense.weight.zero_()
    return SentComp(model, codec.tokenizer)


def by_frequency(returned: Returned, dataset: PreparedDataset, vocab_size: int) -> JsonObject:
    """Accuracy for common and rare tokens, and how often a wrong guess is the commoner token."""
    train = dataset.split("train")
    sample = train.select(range(0, len(train), len(train) // COUNTED_SENTENCES + 1))
    counts = np.bincount(np.concatenate(sample["input_ids"][:]), minlength=vocab_size)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    originals, guesses = (np.concatenate(side) for side in zip(*returned, strict=True))
    bands = []
    for low, high in itertools.pairwise((0, *RANK_LIMITS, vocab_size)):
        inside = (low <= ranks[originals]) & (ranks[originals] < high)
        accuracy = float((originals == guesses)[inside].mean())
        bands.append({"ranks": [low + 1, high], "tokens": int(inside.sum()), "accuracy": accuracy})
    wrong = originals != guesses
    commoner = float((ranks[guesses] < ranks[originals])[wrong].mean())
    return {"bands": bands, "wrong_guess_is_commoner": commoner}


def main(run: str, data: str) -> None:
    dataset = PreparedDataset.find(data)
    if dataset is None:
        sys.exit(f"{data} is not a prepared dataset")
    codec = SentComp.from_pretrained(run)
    batches, count = sample_texts(
        dataset.split("test"), run_results(Path(run))["test"]["sentences"]
    )
    texts = list(itertools.chain.from_iterable(batches))
    words = np.random.default_rng(SEED)
    english = reconstruct(codec, texts)
    results = {
        **provenance(recorded_command("python scripts/study_paper_quick.py", [run, data]), SEED),
        "weights": codec.tokens.fingerprint,
        "sentences": count,
        "english": scores(english),
        "shuffled_words": scores(reconstruct(codec, [shuffled_words(x, words) for x in texts])),
        "only_gated_blocks": scores(reconstruct(only_gated_blocks(codec), texts)),
        "frequency": by_frequency(english, dataset, codec.model.config.vocab_size),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
