"""The commands that measure a model's accuracy, size, search and speed."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ..data_prep.options import BERT_TOKENIZER
from ..evaluation.options import Condition
from ..runtime.output import as_private_as, check_free
from ..runtime.terminal import logger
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

if TYPE_CHECKING:
    from ..evaluation.peer import Embed

_ONNX_TEACHER = "Xenova/all-MiniLM-L6-v2"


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
        "--guesses", type=positive, metavar="N", help="also have the teacher judge N best guesses"
    )
    parser.add_argument(
        "--index",
        action="store_true",
        help="also score each retrieval set through an Index, and short texts joined as notes",
    )
    parser.add_argument(
        "--reference",
        metavar="DIR",
        help="a prepared dataset whose training text gives zstd its dictionary (default: the one "
        "being scored, or else each half of the sources for the other)",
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
    parser.add_argument(
        "--onnx-teacher",
        help=f"the teacher in int8, for ONNX Runtime (default: {_ONNX_TEACHER}, if the teacher is "
        "the default)",
    )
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
    for flag in ("report", "guesses"):
        if getattr(arguments, flag) and not sources:
            raise ValueError(f"--{flag} needs sentences; name a dataset or a source")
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


def _int8_teacher(arguments: Namespace, texts: list[str]) -> "Embed | None":
    from ..evaluation.onnx_peer import onnx_embedding

    if not texts or (not arguments.onnx_teacher and arguments.teacher != DEFAULT_TEACHER):
        return None
    try:
        return onnx_embedding(arguments.onnx_teacher or _ONNX_TEACHER, texts)
    except (ModuleNotFoundError, FileNotFoundError) as error:
        if arguments.onnx_teacher:
            raise
        logger.warning(f"the teacher in int8 is left out: {error}")
        return None


def bench(arguments: Namespace) -> None:
    from ..data_prep.builtin_text import python_documentation

    with ExitStack() as stack:
        names = arguments.sources or [stack.enter_context(python_documentation())]
        reading = options_from(SplitOptions, arguments)
        batches, _ = stack.enter_context(open_sentences(names, reading, limit=arguments.limit))
        texts = [text for batch in batches for text in batch]
    from ..evaluation.speed import models as benchmark
    from ..evaluation.speed.index import bench_index, format_index_bench
    from ..evaluation.speed.models import format_bench

    if arguments.passages:
        results = bench_index(load_codec(arguments), texts, arguments.teacher, arguments.passages)
        show(arguments, results, format_index_bench(results))
        return
    codec = load_codec(arguments)
    results = benchmark.bench(
        codec,
        texts,
        arguments.teacher,
        arguments.paper_tokenizer,
        arguments.repeats,
        _int8_teacher(arguments, texts) if codec.writes_records else None,
    )
    show(arguments, results, format_bench(results))
