"""`sentcomp lm`: the language model's commands."""

import math
import sys
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ..runtime.bundled import LANGUAGE_MODEL
from ..runtime.hardware import core_count
from ..runtime.output import as_private_as, scratch_folder
from ..runtime.terminal import printable
from ..sources.options import SplitOptions
from ..training.language.options import LanguageModelOptions
from ..training.run.catalog import LM_RECIPES, choices_in
from .loading import load_codec, open_sentences, quiet_transformers
from .parsing import (
    DEFAULT_TEACHER,
    SOURCE_HELP,
    Commands,
    Parser,
    add_command,
    add_json,
    add_options,
    options_from,
    positive,
)
from .printing import show

if TYPE_CHECKING:
    from ..lm.modeling import SentenceLMModel

_TRAIN_EPILOG = """The model's fields (--variant, --context_sentences, --core_size,
--core_layers, --head_size, --head_layers ...) and those of TrainingArguments are also flags and
recipe keys. Under accelerate, this command is `accelerate launch train.py lm`."""


def add_commands(commands: Commands) -> None:
    summary = "a language model that steps over sentences"
    parser = commands.add_parser("lm", help=summary, description=summary)
    _add_subcommands(parser.add_subparsers(metavar="COMMAND", required=True))


def _add_subcommands(commands: Commands) -> None:
    parser = add_command(commands, train, "train one, or resume it", epilog=_TRAIN_EPILOG)
    parser.add_argument(
        "--recipe",
        help=f"{choices_in(LM_RECIPES)} (default: base-sentence, which made {LANGUAGE_MODEL})",
    )
    parser.add_argument(
        "--output_dir", metavar="DIR", help="default: runs/lm- and the recipe's name"
    )
    add_options(parser, LanguageModelOptions, underscores=True)

    parser = add_command(commands, evaluate, "score one in bits per byte")
    _add_language_model(parser)
    parser.add_argument(
        "sources", nargs="+", metavar="DIR_OR_SOURCE", help=f"a prepared dataset; or {SOURCE_HELP}"
    )
    parser.add_argument(
        "--split", choices=("test", "validation"), default="test", help="of a prepared dataset"
    )
    parser.add_argument("--limit", type=positive, metavar="N", help="score at most N sentences")
    parser.add_argument("--only-sources", nargs="+", metavar="NAME", help="score only these")
    add_json(parser)
    add_options(parser, SplitOptions)

    parser = add_command(
        commands, generate, "continue a text, printing each sentence as it is written"
    )
    _add_language_model(parser)
    parser.add_argument(
        "prompt", nargs="?", default="", help="whole sentences (default: start a new document)"
    )
    parser.add_argument(
        "--sentences", type=positive, default=5, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--temperature", type=float, default=0.8, help="0 is greedy (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--no-cache", action="store_true", help="read everything again at each step"
    )

    parser = add_command(
        commands, bench, "time long contexts, beside a token model of the core's size"
    )
    _add_language_model(parser)
    parser.add_argument("sources", nargs="+", metavar="DIR_OR_SOURCE", help="the text to read")
    parser.add_argument(
        "--repeats", type=positive, default=3, metavar="N", help="turns for each model"
    )
    add_json(parser)
    add_options(parser, SplitOptions)

    parser = add_command(commands, probe, "test whether an encoder's vectors show sentence order")
    parser.add_argument("dataset", metavar="DIR", help="a prepared dataset's folder or Hub id")
    parser.add_argument(
        "--model", default="sentcomp-small", help="the encoder (default: %(default)s)"
    )
    parser.add_argument("--teacher", default=DEFAULT_TEACHER, help="default: %(default)s")
    parser.add_argument(
        "--limit", type=positive, default=16_000, metavar="N", help="most pairs to train on"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add_json(parser)


def _add_language_model(parser: Parser) -> None:
    parser.add_argument(
        "--model", default=LANGUAGE_MODEL, help="a folder or Hub id (default: %(default)s)"
    )
    parser.add_argument("--encoder", help="where its encoder is, if that has moved")


def _load(arguments: Namespace) -> "SentenceLMModel":
    from ..lm.text import SentenceLM

    quiet_transformers()
    return SentenceLM.from_pretrained(arguments.model, encoder=arguments.encoder).model


def train(arguments: Namespace) -> None:
    from ..training.kinds import language_recipe
    from ..training.launch import run_recipe
    from ..training.run.recipe import parse_flags

    quiet_transformers()
    run_recipe(language_recipe(parse_flags(arguments.flags)), arguments.flags)


def evaluate(arguments: Namespace) -> None:
    from ..codec.devices import describe_hardware
    from ..data_prep.dataset import PreparedDataset
    from ..data_prep.inputs import open_data
    from ..data_prep.mapping import sentence_tables
    from ..lm.checkpoint import fingerprint
    from ..lm.scoring import as_split, format_scores, of_sources, score

    names, reading = arguments.sources, options_from(SplitOptions, arguments)
    with ExitStack() as stack:
        data = stack.enter_context(open_data(names, reading))
        model = _load(arguments)
        if isinstance(data, PreparedDataset):
            split = data.split(arguments.split)
        else:
            tables = sentence_tables(data, reading, core_count(), Counter())
            split = as_split(tables, stack.enter_context(scratch_folder()))
        scores = score(model, of_sources(split, arguments.only_sources), arguments.limit)
        del split  # unmaps its file, which is about to be deleted
    about = {"weights": fingerprint(model), "hardware": describe_hardware(model.device)}
    show(arguments, about | scores, format_scores(scores))


def generate(arguments: Namespace) -> None:
    if not 0 <= arguments.temperature < math.inf:
        raise ValueError(f"--temperature is {arguments.temperature}; it must be 0 or more")
    from ..lm import generation
    from ..records.checks import checked_texts

    (prompt,) = checked_texts(arguments.prompt)
    choose = generation.sampler(arguments.temperature, arguments.seed)
    for sentence in generation.generate(
        _load(arguments), prompt, arguments.sentences, choose, not arguments.no_cache
    ):
        sys.stdout.buffer.write(f"{printable(sentence)}\n".encode())
        sys.stdout.flush()


def bench(arguments: Namespace) -> None:
    from ..lm.bench import SENTENCES_NEEDED, bench, format_bench

    reading = options_from(SplitOptions, arguments)
    with open_sentences(arguments.sources, reading, limit=SENTENCES_NEEDED) as (batches, _):
        texts = [text for batch in batches for text in batch]
    results = bench(_load(arguments), texts, arguments.repeats)
    show(arguments, results, format_bench(results))


def probe(arguments: Namespace) -> None:
    from ..data_prep.dataset import PreparedDataset
    from ..lm.probe import format_probe, probe
    from ..training.run.teacher import Teacher

    dataset, teacher = PreparedDataset.require(arguments.dataset), Teacher(arguments.teacher)
    with as_private_as([arguments.dataset], teacher.cache):  # its vectors give the text away
        results = probe(load_codec(arguments), teacher, dataset, arguments.limit, arguments.seed)
    show(arguments, results, format_probe(results))
