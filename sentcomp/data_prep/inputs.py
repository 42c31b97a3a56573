"""What a command's data arguments name: one prepared dataset, or sources of raw text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..sources.finding import Source, open_sources
from ..sources.options import ReadOptions
from .dataset import PreparedDataset

Data = PreparedDataset | list[Source]


@contextmanager
def open_data(names: Sequence[str], options: ReadOptions, **rules: object) -> Iterator[Data]:
    """Open a prepared dataset if `names` is just that, and otherwise each of them as a source.

    Args:
        names: folders, files, Hub ids, or `-` for standard input.
        options: how to read sources. A prepared dataset does not need them.
        rules: for folders, the keywords of `walk`.

    Raises:
        FileNotFoundError: a name is neither on disk nor on the Hub.
        ValueError: a source cannot be read as text, or the dataset is damaged or too new.
    """
    dataset = PreparedDataset.find(names[0]) if len(names) == 1 else None
    if dataset is not None:
        yield dataset
    else:
        with open_sources(names, options, **rules) as sources:
            yield sources
