"""What each subcommand does: call, then print. Each imports only what it needs."""

import codecs
import dataclasses
import itertools
import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .data_prep.options import PrepareOptions, ReadOptions, SplitOptions
from .evaluation.options import Condition
from .runtime.hardware import core_count, describe_hardware
from .runtime.output import atomic_write, check_free
from .runtime.provenance import recorded_command
from .runtime.terminal import logger, printable, table

if TYPE_CHECKING:
    from .codec import SentComp

T = TypeVar("T", bound=Any)


def _options(kind: type[T], arguments: Namespace) -> T:
    return kind(
        **{field.name: getattr(arguments, field.name) for field in dataclasses.fields(kind)}
    )


def _quiet_transformers() -> None:
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # it would show one for each load and save, however quick


def _codec(arguments: Namespace) -> "SentComp":
    from .codec import SentComp

    _quiet_transformers()
    return SentComp.from_pretrained(arguments.model)


def _print_json(arguments: Namespace, results: dict[str, Any]) -> None:
    print(
        json.dumps({"command": recorded_command("sentcomp", arguments.argv), **results}, indent=2)
    )


@contextmanager
def _sentences(
    names: list[str], options: SplitOptions, split: str = "test", limit: int | None = None
) -> Iterator[tuple[Iterator[list[str]], int | None]]:
    """Batches of a prepared split or of all the sources' sentences, and their number if known."""
    from .data_prep.dataset import PreparedDataset, sample_texts
    from .data_prep.mapping import sentence_tables
    from .data_prep.sources import open_sources

    if len(names) == 1 and (dataset := PreparedDataset.find(names[0])):
        yield sample_texts(dataset.split(split), limit)
        return
    with open_sources(names, options) as sources:
        tables = sentence_tables(sources, options, core_count(), Counter())
        texts = itertools.islice((x for table in tables for x in table["text"].to_pylist()), limit)
        yield iter(lambda: list(itertools.islice(texts, 2048)), []), None


def split(arguments: Namespace) -> None:
    with _sentences(arguments.sources, _options(SplitOptions, arguments)) as (batches, _):
        for texts in batches:
            sys.stdout.buffer.write("".join(f"{printable(text)}\n" for text in texts).encode())


def prepare(arguments: Namespace) -> None:
    from .data_prep.sources import open_sources

    options = _options(PrepareOptions, arguments)
    check_free(arguments.out)
    with open_sources(arguments.sources, options) as sources:
        from .data_prep import prepare as preparation
        from .data_prep.mapping import describe_left_out

        manifest = preparation.prepare(sources, arguments.out, options)
    counts = manifest["counts"]
    print(
        f"{counts['documents']:,} documents, {counts['sentences']:,} sentences, "
        f"split by {manifest['split_by']}"
    )
    for name, size in manifest["splits"].items():
        print(f"{name:<10} {size['sentences']:>13,} sentences {size['tokens']:>15,} tokens")
    print(f"Left out: {describe_left_out(Counter(counts)) or 'nothing'}")


def stats(arguments: Namespace) -> None:
    from .data_prep import statistics
    from .data_prep.dataset import PreparedDataset

    if arguments.plot:
        check_free(arguments.plot)
        if arguments.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot {arguments.plot}: end the name in .png, .svg or .pdf")
    dataset = PreparedDataset.require(arguments.dataset)
    from .evaluation import corpus_tables, plots

    results = statistics.describe(dataset, core_count())
    if arguments.json:
        _print_json(arguments, results)
    else:
        print(corpus_tables.format_statistics(results))
    if arguments.plot:
        with atomic_write(arguments.plot) as draft:
            plots.length_histograms(results).savefig(draft, format=arguments.plot.suffix[1:])


def sizes(arguments: Namespace) -> None:
    from .evaluation.sizes import count_parameters, size_rows

    if arguments.json:
        _print_json(arguments, count_parameters())
    else:
        print(table(size_rows(count_parameters())))


def train(arguments: Namespace) -> None:
    from .training.recipe import load_recipe, parse_flags

    recipe = load_recipe(parse_flags(arguments.flags))
    from .training import autoencoder, run

    _quiet_transformers()
    command = recorded_command("accelerate launch train.py", arguments.flags)
    run.train(autoencoder.AutoencoderJob, recipe, command)


def sweep(arguments: Namespace) -> None:
    from .sweeps.grid import load_grid
    from .training.recipe import parse_flags

    grid = load_grid(arguments.grid, parse_flags(arguments.flags))
    cells = grid.choose(arguments.cell)
    from .sweeps import estimate, run, tables

    _quiet_transformers()
    if arguments.dry_run:
        results = estimate.estimate(grid, cells)
        report = estimate.format_estimate(results)
    else:
        command = recorded_command("sentcomp", arguments.argv)
        results = run.sweep(grid, cells, arguments.jobs, command)
        report = tables.format_sweep(results)
    if arguments.json:
        _print_json(arguments, results)
    else:
        print(report)
    if failed := [cell for cell in results["cells"] if "error" in cell]:
        raise ValueError(
            f"{len(failed)} cell(s) failed, first {failed[0]['name']}: {failed[0]['error']}"
        )


def evaluate(arguments: Namespace) -> None:
    condition = _options(Condition, arguments)
    if not arguments.sources and not arguments.pairs:
        raise ValueError("nothing to score; name a dataset or a source, or pass --pairs")
    if arguments.report:
        if not arguments.sources:
            raise ValueError("--report needs sentences; name a dataset or a source")
        check_free(arguments.report)
    with ExitStack() as stack:
        if arguments.sources:
            reading = _options(SplitOptions, arguments)
            texts = stack.enter_context(
                _sentences(arguments.sources, reading, arguments.split, arguments.limit)
            )
        from .evaluation import errors, report, scoring, similarity, text

        pairs = similarity.read_pairs(arguments.pairs) if arguments.pairs else None
        codec = _codec(arguments)
        results = {"weights": codec._fingerprint, "hardware": describe_hardware(codec.model.device)}
        results |= {"seed": arguments.seed, **dataclasses.asdict(condition)}
        reports = []
        if arguments.sources:
            seen = errors.Errors(arguments.seed)
            results |= scoring.score(codec, *texts, condition, seed=arguments.seed, errors=seen)
            if arguments.report:
                report.write_report(codec, results, seen, arguments.report)
            reports.append(text.format_scores(results, {}))
    if pairs:
        results |= similarity.score_pairs(codec, pairs, condition, arguments.seed)
        reports.append(text.format_pairs(results))
    if arguments.json:
        _print_json(arguments, results)
    else:
        print("\n\n".join(reports))


def roundtrip(arguments: Namespace) -> None:
    noise = Condition(noise=arguments.noise).noise
    from .evaluation.examples import round_trip
    from .evaluation.text import format_round_trip

    print(format_round_trip(round_trip(_codec(arguments), arguments.text, noise)))


def encode(arguments: Namespace) -> None:
    from .data_prep.sources import open_sources

    _check_output_file(arguments)
    with open_sources([arguments.source], _options(ReadOptions, arguments)) as sources:
        if len(sources) > 1:
            raise ValueError(f"{arguments.source}: is a folder; encode takes one file at a time")
        from .vector_file import encode_file

        settings = {
            key: getattr(arguments, key) for key in ("dtype", "lines", "column", "overwrite")
        }
        rows = encode_file(_codec(arguments), sources[0], arguments.out, **settings)
    logger.info(f"wrote {rows:,} vector(s) to {arguments.out}")


def _check_output_file(arguments: Namespace) -> None:
    out = arguments.out
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder; --out names a file")
    if out.exists() and not out.is_file():
        raise FileExistsError(f"{out} is not an ordinary file; --out names one to create")
    if out.exists() and not arguments.overwrite:
        raise FileExistsError(f"{out} already exists; choose another name, or pass --overwrite")


def decode(arguments: Namespace) -> None:
    if arguments.out:
        _check_output_file(arguments)
    from .vector_file import VectorFile

    file = VectorFile(arguments.vectors)
    blocks = file.decode(_codec(arguments), arguments.out.suffix.lower() if arguments.out else "")
    if arguments.out:
        with atomic_write(arguments.out, arguments.overwrite) as draft, draft.open("wb") as out:
            out.writelines(blocks)
    elif sys.stdout.isatty():
        for text in codecs.iterdecode(blocks, file.encoding, "replace"):
            print("\n".join(map(printable, text.replace("\r\n", "\n").split("\n"))), end="")
    else:
        sys.stdout.buffer.writelines(blocks)


def bench(arguments: Namespace) -> None:
    from .data_prep.builtin_text import python_documentation

    with ExitStack() as stack:
        names = arguments.sources or [stack.enter_context(python_documentation())]
        reading = _options(SplitOptions, arguments)
        batches, _ = stack.enter_context(_sentences(names, reading, limit=arguments.limit))
        texts = [text for batch in batches for text in batch]
    from .evaluation import bench as benchmark

    results = benchmark.bench(
        _codec(arguments), texts, arguments.teacher, arguments.paper_tokenizer, arguments.repeats
    )
    if arguments.json:
        _print_json(arguments, results)
    else:
        print(benchmark.format_bench(results))


def push(arguments: Namespace) -> None:
    if not arguments.repo_id and not arguments.to_folder:
        raise ValueError("name a Hub repository as OWNER/NAME, or pass --to-folder")
    from .hub import publish
    from .lm import checkpoint

    def subject(linked: bool) -> publish.Subject:
        if checkpoint.is_language_model(Path(arguments.name)):
            return checkpoint.find_subject(Path(arguments.name))
        return publish.find_subject(arguments.name, linked)

    _quiet_transformers()
    if arguments.to_folder:
        check_free(arguments.to_folder)
        publish.write_published_form(subject(linked=False), arguments.to_folder, arguments.repo_id)
        logger.info(f"wrote {arguments.to_folder}, and uploaded nothing")
    else:
        destination = publish.Destination(arguments.repo_id, arguments.private or None)
        publish.push(subject(linked=True), destination)


def demo(arguments: Namespace) -> None:
    from .demo import serve

    serve(_codec(arguments), arguments.port)
