"""The sentences that `evaluate` scores or leaves out, each with the place where it is found."""

import bisect
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...data_prep.dataset import PreparedDataset, spread_evenly
from ...data_prep.inputs import Data
from ...data_prep.options import MAX_SENTENCE_CHARACTERS
from ...runtime.terminal import describe_error, logger
from ...sources.finding import LocalSource, Source, local_source, read_passages
from ...sources.options import SplitOptions
from ...sources.sentences import split_sentences
from ...sources.walking import walk

# What splitting takes out or changes. Every other character is in one sentence, in order.
_CLEANED_AWAY = re.compile("[\\s\ufeff\x00\x1a]+")


class Placed(NamedTuple):
    place: str  # such as "notes.txt, line 7"
    text: str  # empty for a row or a file that has no text that can be read
    why_skipped: str = ""  # if it is a file that was not read

    @property
    def is_scored(self) -> bool:
        return 0 < len(self.text) <= MAX_SENTENCE_CHARACTERS


def _kept_characters(text: str) -> int:
    return len(_CLEANED_AWAY.sub("", text))


def _in_file(source: LocalSource, options: SplitOptions) -> Iterator[Placed]:
    """The lines of a document such as a PDF are those of its words, so it gives pages if it can."""
    page_starts = []  # in kept characters
    if source.is_document:
        try:
            document = source.document()
        except ValueError as error:
            logger.warning(str(error))
            yield Placed(source.name, "", str(error).removeprefix(f"{source.name}: "))
            return
        words, starts = document.text, document.page_starts
        pages = (words[start:end] for start, end in itertools.pairwise([0, *starts]))
        page_starts = list(itertools.accumulate(map(_kept_characters, pages)))
    first_line, start = 1, 0
    for passage in read_passages([source], options.column, Counter()):
        lines = io.StringIO(passage.text, newline="")
        line_starts = list(itertools.accumulate(map(_kept_characters, lines), initial=start))
        for sentence in split_sentences(passage.text, options.layout, options.splitter):
            if page_starts:
                place = f"page {bisect.bisect_right(page_starts, start)}"
            else:
                line = first_line + bisect.bisect_right(line_starts, start) - 1
                place = f"line {line} of its words" if source.is_document else f"line {line}"
            yield Placed(f"{source.name}, {place}", sentence)
            start += _kept_characters(sentence)
        first_line += len(line_starts) - 1


def _in_source(source: Source, options: SplitOptions) -> Iterator[Placed]:
    if isinstance(source, LocalSource) and source.format == "text":
        sentences = _in_file(source, options)
        yield next(sentences, Placed(source.name, ""))
        yield from sentences
        return
    for row in source.text_rows(options.column):
        own = list(split_sentences(row.text or "", options.layout, options.splitter))
        yield from (Placed(row.place, sentence) for sentence in own or [""])


def _in_dataset(dataset: PreparedDataset, split: str, limit: int | None) -> Iterator[Placed]:
    rows = dataset.split(split).select_columns(["text", "source", "document", "position"])
    for row in spread_evenly(rows, limit):
        place = f"{row['source']}, document {row['document']}, position {row['position']}"
        yield Placed(place, row["text"])


def _why_skipped(path: Path, options: SplitOptions) -> str:
    try:
        local_source(path, str(path), options)
    except (ValueError, OSError) as error:
        return describe_error(error).removeprefix(f"{path}: ")
    return "is not taken from a folder; name it to read it"


def skipped_files(names: Sequence[str], data: Data, options: SplitOptions) -> Iterator[Placed]:
    """The files of these folders that are not among the sources, but for hidden ones."""
    if isinstance(data, PreparedDataset):
        return
    taken = {source.name for source in data}
    for folder in filter(Path.is_dir, map(Path, names)):
        listing = walk(folder)
        unread = (name for name in listing.files if str(folder / name) not in taken)
        reasons = {name: _why_skipped(folder / name, options) for name in unread}
        reasons |= {x: f"is left out ({y})" for x, y in listing.left_out.items() if y != "hidden"}
        reasons |= {name: error.strerror or str(error) for name, error in listing.errors.items()}
        yield from (Placed(str(folder / name), "", why) for name, why in sorted(reasons.items()))


def placed_sentences(
    data: Data, options: SplitOptions, split: str, limit: int | None
) -> Iterator[Placed]:
    """In order, until `limit` are to be scored. A dataset gives that many at even steps."""
    if isinstance(data, PreparedDataset):
        yield from _in_dataset(data, split, limit)
        return
    scored = 0
    for source in data:
        for sentence in _in_source(source, options):
            yield sentence
            scored += sentence.is_scored
            if scored == limit:
                return
