"""The commands that measure a model's accuracy, size, search and speed."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from ..data_prep.options import BERT_TOKENIZER
from ..evaluation.options import Condition
from ..runtime.output import as_private_as, check_free
from ..sources.options import SplitOptions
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
    parser = add_command(commands, evaluate, "score a model, beside its controls and its peers")
    add_model(parser)
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="DIR_OR_SOURCE",
        help=f"a prepared dataset; a folder of retrieval sets in BEIR's layout; or {SOURCE_HELP}",
    )
    parser.add_argument(
        "--split", choices=("test", "validation"), default="test", help="of a prepared dataset"
    )
    parser.add_argument(
        "--limit",
        type=positive,
        metavar="N",
        help="score at most N sentences, or N queries of a set",
    )
    parser.add_argument(
        "--pairs", metavar="FILE", help="rows of two sentences and a similarity score"
    )
    parser.add_argument(
        "--index",
        action="store_true",
        help="also score each retrieval set through an Index, and short texts joined as notes",
    )
    parser.add_argument(
        "--teacher",
        help=f"the model to compare with; --pairs does so only if it is named (default: "
        f"{DEFAULT_TEACHER})",
    )
    parser.add_argument("--seed", type=int, default=0, help="for the noise and the control")
    parser.add_argument(
        "--report",
        type=Path,
        metavar="DIR",
        help="also write a page there, and a list of every sentence that failed",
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
    parser.add_argument(
        "--passages",
        type=positive,
        metavar="N",
        help="measure an Index of N passages instead, beside the teacher and FAISS",
    )
    parser.add_argument("--teacher", default=DEFAULT_TEACHER, help="default: %(default)s")
    parser.add_argument("--paper-tokenizer", default=BERT_TOKENIZER, help="default: %(default)s")
    add_json(parser)
    add_options(parser, SplitOptions)


def evaluate(arguments: Namespace) -> None:
    condition = options_from(Condition, arguments)
    if not arguments.sources and not arguments.pairs:
        raise ValueError("nothing to score; name a dataset or a source, or pass --pairs")
    from ..data_prep.inputs import open_data
    from ..evaluation.beir import find_sets

    sets = {name: find_sets(name) for name in arguments.sources}
    sources = [name for name in arguments.sources if not sets[name]]
    if arguments.report and not sources:
        raise ValueError("--report needs sentences; name a dataset or a source")
    if arguments.index and not any(sets.values()):
        raise ValueError("--index needs a retrieval set; name a folder in BEIR's layout")
    with ExitStack() as stack:
        if arguments.report:
            check_free(arguments.report)
            stack.enter_context(as_private_as(sources, arguments.report))
        if sources:
            data = stack.enter_context(open_data(sources, options_from(SplitOptions, arguments)))
        from ..evaluation.similarity import read_pairs
        from .evaluation import Evaluation

        pairs = read_pairs(arguments.pairs) if arguments.pairs else None
        evaluation = Evaluation(arguments, load_codec(arguments), condition)
        if sources:
            evaluation.score_sentences(data)
    if pairs:
        evaluation.score_pairs(pairs)
    if folders := [folder for found in sets.values() for folder in found]:
        evaluation.score_retrieval(folders)
    show(arguments, evaluation.results, "\n\n".join(evaluation.reports))


def bench(arguments: Namespace) -> None:
    from ..data_prep.builtin_text import python_documentation

    with ExitStack() as stack:
        names = arguments.sources or [stack.enter_context(python_documentation())]
        reading = options_from(SplitOptions, arguments)
        batches, _ = stack.enter_context(open_sentences(names, reading, limit=arguments.limit))
        texts = [text for batch in batches for text in batch]
    from ..evaluation.speed import index, models

    codec, teacher = load_codec(arguments), arguments.teacher
    if arguments.passages:
        results = index.bench_index(codec, texts, teacher, arguments.passages)
        show(arguments, results, index.format_index_bench(results))
    else:
        results = models.bench(codec, texts, teacher, arguments.paper_tokenizer, arguments.repeats)
        show(arguments, results, models.format_bench(results))
