"""The commands that measure an autoencoder's accuracy and speed."""

import dataclasses
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from ..data_prep.options import BERT_TOKENIZER, SplitOptions
from ..evaluation.options import Condition
from ..runtime.hardware import describe_hardware
from ..runtime.output import JsonObject, check_free
from .loading import load_codec, open_sentences
from .parsing import (
    DEFAULT_TEACHER,
    SOURCE_HELP,
    Commands,
    add_command,
    add_json,
    add_model,
    add_options,
    options_from,
    positive,
)
from .printing import show


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, evaluate, "score a model, beside a random-token control")
    add_model(parser)
    parser.add_argument(
        "sources", nargs="*", metavar="DIR_OR_SOURCE", help=f"a prepared dataset; or {SOURCE_HELP}"
    )
    parser.add_argument(
        "--split", choices=("test", "validation"), default="test", help="of a prepared dataset"
    )
    parser.add_argument("--limit", type=positive, metavar="N", help="score at most N sentences")
    parser.add_argument(
        "--pairs", metavar="FILE", help="rows of two sentences and a similarity score"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the noise and the control")
    parser.add_argument(
        "--report", type=Path, metavar="DIR", help="also write a page of plots and errors there"
    )
    add_json(parser)
    add_options(parser, Condition)
    add_options(parser, SplitOptions)

    parser = add_command(
        commands, bench, "time a model beside the paper's best shape and the teacher"
    )
    add_model(parser)
    parser.add_argument(
        "sources", nargs="*", metavar="DIR_OR_SOURCE", help="default: Python's documentation"
    )
    parser.add_argument(
        "--limit", type=positive, default=2000, metavar="N", help="sentences to time"
    )
    parser.add_argument(
        "--repeats", type=positive, default=3, metavar="N", help="turns for each model"
    )
    parser.add_argument("--teacher", default=DEFAULT_TEACHER, help="default: %(default)s")
    parser.add_argument("--paper-tokenizer", default=BERT_TOKENIZER, help="default: %(default)s")
    add_json(parser)
    add_options(parser, SplitOptions)


def evaluate(arguments: Namespace) -> None:
    condition = options_from(Condition, arguments)
    if not arguments.sources and not arguments.pairs:
        raise ValueError("nothing to score; name a dataset or a source, or pass --pairs")
    if arguments.report:
        if not arguments.sources:
            raise ValueError("--report needs sentences; name a dataset or a source")
        check_free(arguments.report)
    with ExitStack() as stack:
        if arguments.sources:
            reading = options_from(SplitOptions, arguments)
            texts = stack.enter_context(
                open_sentences(arguments.sources, reading, arguments.split, arguments.limit)
            )
        from ..evaluation import errors, scoring, similarity
        from ..reporting.page import write_report
        from ..reporting.scores import format_pairs, format_scores

        pairs = similarity.read_pairs(arguments.pairs) if arguments.pairs else None
        codec = load_codec(arguments)
        results: JsonObject = {
            "weights": codec.tokens.fingerprint,
            "hardware": describe_hardware(codec.model.device),
        }
        results |= {"seed": arguments.seed, **dataclasses.asdict(condition)}
        reports = []
        if arguments.sources:
            mistakes = errors.Errors(arguments.seed)
            results |= scoring.score(codec, *texts, condition, seed=arguments.seed, errors=mistakes)
            if arguments.report:
                write_report(codec, results, mistakes, arguments.report)
            reports.append(format_scores(results, {}))
    if pairs:
        pair_scores = similarity.score_pairs(codec, pairs, condition, arguments.seed)
        results |= pair_scores
        reports.append(format_pairs(pair_scores))
    show(arguments, results, "\n\n".join(reports))


def bench(arguments: Namespace) -> None:
    from ..data_prep.builtin_text import python_documentation

    with ExitStack() as stack:
        names = arguments.sources or [stack.enter_context(python_documentation())]
        reading = options_from(SplitOptions, arguments)
        batches, _ = stack.enter_context(open_sentences(names, reading, limit=arguments.limit))
        texts = [text for batch in batches for text in batch]
    from ..evaluation import bench as benchmark
    from ..reporting.speed import format_bench

    results = benchmark.bench(
        load_codec(arguments),
        texts,
        arguments.teacher,
        arguments.paper_tokenizer,
        arguments.repeats,
    )
    show(arguments, results, format_bench(results))
