"""The parts of `sentcomp evaluate`. This file is slow to import, so only that command does."""

import dataclasses
import functools
import itertools
from argparse import Namespace
from collections import Counter
from pathlib import Path

from ..codec import SentComp
from ..codec.devices import describe_hardware
from ..data_prep.dataset import PreparedDataset, spread_evenly
from ..data_prep.inputs import Data
from ..data_prep.mapping import describe_left_out
from ..evaluation import beir, record_sizes, retrieval, similarity
from ..evaluation.options import CLEAN, Condition
from ..evaluation.peer import Embed, peer_embedding
from ..evaluation.reconstruction import scoring
from ..evaluation.reconstruction.places import placed_sentences, skipped_files
from ..evaluation.reconstruction.report import writing_report
from ..evaluation.reconstruction.tables import format_scores
from ..runtime.batches import in_batches
from ..runtime.output import JsonObject
from ..runtime.provenance import provenance, recorded_command
from ..runtime.terminal import logger
from ..sources.options import SplitOptions
from .loading import sentences_of
from .parsing import DEFAULT_TEACHER, options_from


class Evaluation:
    """Each `score_` method adds to `results`, for JSON, and to `reports`, for a terminal."""

    def __init__(self, arguments: Namespace, codec: SentComp, condition: Condition) -> None:
        self._arguments, self._codec, self._condition = arguments, codec, condition
        self.reports: list[str] = []
        self.results: JsonObject = {
            **provenance(recorded_command("sentcomp", arguments.argv), arguments.seed),
            "weights": codec.tokens.fingerprint,
            "hardware": describe_hardware(codec.model.device),
            **dataclasses.asdict(condition),
        }

    @functools.cached_property
    def _teacher(self) -> Embed:
        return peer_embedding(self._arguments.teacher or DEFAULT_TEACHER)

    def score_sentences(self, data: Data) -> None:
        arguments = self._arguments
        if self._codec.writes_records:
            self._score_records(data)
            return
        reading = options_from(SplitOptions, arguments)
        if arguments.report:
            self._score_with_report(data, reading)
        else:
            texts = sentences_of(data, reading, arguments.split, arguments.limit)
            self.results |= scoring.score(self._codec, *texts, self._condition, seed=arguments.seed)
        self.reports.append(format_scores(self.results, {}))

    def _score_with_report(self, data: Data, reading: SplitOptions) -> None:
        arguments = self._arguments
        total, left_out_before = None, ""
        if isinstance(data, PreparedDataset):
            total = len(spread_evenly(data.split(arguments.split), arguments.limit))
            left_out_before = describe_left_out(Counter(data.manifest["counts"]))
        with writing_report(
            self._codec, self.results, arguments.report, left_out_before
        ) as failures:
            sentences = itertools.chain(
                skipped_files(arguments.sources, data, reading),
                placed_sentences(data, reading, arguments.split, arguments.limit),
            )
            batches = in_batches(failures.texts_to_score(sentences), scoring.SENTENCES_PER_CHUNK)
            if not (first := next(batches, None)):
                raise ValueError("no sentences found; check the files, --column and --layout")
            self.results |= scoring.score(
                self._codec,
                itertools.chain([first], batches),
                total,
                self._condition,
                seed=arguments.seed,
                observe=failures.observe,
            )
        if left_out := failures.counts["too_long"] + failures.counts["empty"]:
            logger.warning(f"left out {left_out:,} empty or overlong text(s); see the report")

    def _score_records(self, data: Data) -> None:
        arguments = self._arguments
        self._refuse_conditions("records")
        if arguments.report:
            raise ValueError("--report shows wrong tokens, and records have none; leave it out")
        if isinstance(data, PreparedDataset):
            sample = record_sizes.Sample.of(data, arguments.split, arguments.limit)
        else:
            reading = options_from(SplitOptions, arguments)
            batches, _ = sentences_of(data, reading, arguments.split, arguments.limit)
            sample = record_sizes.Sample([text for batch in batches for text in batch])
        self.results |= record_sizes.score_records(self._codec, sample, arguments.seed)
        self.reports.append(record_sizes.format_sizes(self.results))

    def score_pairs(self, pairs: similarity.Pairs) -> None:
        scores = similarity.score_pairs(self._codec, pairs, self._condition, self._arguments.seed)
        self.results |= scores
        report = similarity.format_pairs(scores)
        if self._arguments.teacher:
            first, second = self._teacher(pairs.first), self._teacher(pairs.second)
            theirs = similarity.spearman(first, second, pairs.scores)
            self.results["teacher_spearman"] = theirs
            report += f" (the teacher: {100 * theirs:.1f})"
        self.reports.append(report)

    def score_retrieval(self, folders: list[Path]) -> None:
        self._refuse_conditions("retrieval")
        try:
            teacher = self._teacher
        except (ModuleNotFoundError, FileNotFoundError) as error:
            if self._arguments.teacher:
                raise
            logger.warning(f"the teacher is left out: {error}")
            teacher = None
        sets: JsonObject = {}
        with_index = self._arguments.index
        for folder in folders:
            data = beir.read_set(folder).with_at_most(self._arguments.limit)
            name = str(folder) if data.name in sets else data.name
            sets[name] = retrieval.score_retrieval(self._codec, data, teacher, with_index)
        self.results["retrieval"] = sets
        self.reports.append(retrieval.format_retrieval(sets))

    def _refuse_conditions(self, subject: str) -> None:
        if self._condition != CLEAN:
            raise ValueError(
                f"--noise, --dtype, --passes and --without-layers do not apply to {subject}; "
                "leave them out"
            )
