"""What each `sentcomp lm` subcommand does. As in `_commands`, each imports only what it needs."""

import math
import sys
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ._commands import _codec, _options, _print_json, _quiet_transformers, _sentences
from .data_prep.options import SplitOptions
from .runtime.hardware import core_count, describe_hardware
from .runtime.provenance import recorded_command
from .runtime.terminal import printable

if TYPE_CHECKING:
    from .lm.checkpoint import LanguageModel


def _load(arguments: Namespace) -> "LanguageModel":
    from .lm.checkpoint import LanguageModel

    _quiet_transformers()
    return LanguageModel.load(arguments.model, arguments.encoder)


def _show(arguments: Namespace, results: dict[str, Any], report: str) -> None:
    if arguments.json:
        _print_json(arguments, results)
    else:
        print(report)


def train(arguments: Namespace) -> None:
    from .lm.training import LanguageModelJob, load_recipe
    from .training import run
    from .training.recipe import parse_flags

    recipe = load_recipe(parse_flags(arguments.flags))
    _quiet_transformers()
    command = recorded_command("accelerate launch train.py lm", arguments.flags)
    run.train(LanguageModelJob, recipe, command)


def evaluate(arguments: Namespace) -> None:
    from .data_prep.dataset import PreparedDataset
    from .data_prep.mapping import sentence_tables
    from .data_prep.sources import open_sources
    from .lm.report import format_scores
    from .lm.scoring import as_split, score

    names, reading = arguments.sources, _options(SplitOptions, arguments)
    with ExitStack() as stack:
        dataset = PreparedDataset.find(names[0]) if len(names) == 1 else None
        sources = [] if dataset else stack.enter_context(open_sources(names, reading))
        loaded = _load(arguments)
        if dataset:
            split = dataset.split(arguments.split)
        else:
            tables = sentence_tables(sources, reading, core_count(), Counter())
            split = as_split(tables, stack.enter_context(TemporaryDirectory()))
        scores = score(loaded.model, loaded.encoder._backend, split, arguments.limit)
    about = {"weights": loaded.fingerprint(), "hardware": describe_hardware(loaded.model.device)}
    _show(arguments, about | scores, format_scores(scores))


def generate(arguments: Namespace) -> None:
    if not 0 <= arguments.temperature < math.inf:
        raise ValueError(f"--temperature is {arguments.temperature}; it must be 0 or more")
    from .codec import _checked_texts
    from .lm import generation

    (prompt,) = _checked_texts(arguments.prompt)
    choose = generation.sampler(arguments.temperature, arguments.seed)
    for sentence in generation.generate(
        _load(arguments), prompt, arguments.sentences, choose, not arguments.no_cache
    ):
        sys.stdout.buffer.write(f"{printable(sentence)}\n".encode())
        sys.stdout.flush()


def bench(arguments: Namespace) -> None:
    from .lm.bench import SENTENCES_NEEDED, bench, format_bench

    reading = _options(SplitOptions, arguments)
    with _sentences(arguments.sources, reading, limit=SENTENCES_NEEDED) as (batches, _):
        texts = [text for batch in batches for text in batch]
    results = bench(_load(arguments), texts, arguments.repeats)
    _show(arguments, results, format_bench(results))


def probe(arguments: Namespace) -> None:
    from .data_prep.dataset import PreparedDataset
    from .lm.probe import format_probe, probe
    from .training.teacher import Teacher

    dataset, teacher = PreparedDataset.require(arguments.dataset), Teacher(arguments.teacher)
    results = probe(_codec(arguments), teacher, dataset, arguments.limit, arguments.seed)
    _show(arguments, results, format_probe(results))
