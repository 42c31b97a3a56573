"""Opening the model and the text that a command names."""

import itertools
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.batches import in_batches
from ..runtime.bundled import RECORD_MODEL
from ..runtime.hardware import core_count
from ..sources.options import SplitOptions

if TYPE_CHECKING:
    from ..codec import SentComp
    from ..data_prep.inputs import Data

_SENTENCES_PER_BATCH = 2048


def quiet_transformers() -> None:
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # it would show one for each load and save, however quick


def load_codec(arguments: Namespace) -> "SentComp":
    from ..codec import SentComp

    if arguments.model != RECORD_MODEL:  # which loads without transformers
        quiet_transformers()
    trusted = vars(arguments).get("trust_remote_code", False)
    return SentComp.from_pretrained(arguments.model, trust_remote_code=trusted)


def required_nearest_index() -> Path:
    from ..index import nearest_index

    if not (path := nearest_index()):
        raise FileNotFoundError(
            "there is no .sentcomp.index here or above; run `sentcomp index`, or name an index"
        )
    return path


@contextmanager
def open_sentences(
    names: list[str], options: SplitOptions, split: str = "test", limit: int | None = None
) -> Iterator[tuple[Iterator[list[str]], int | None]]:
    """Batches of a prepared split or of all the sources' sentences, and their number if known."""
    from ..data_prep.inputs import open_data

    with open_data(names, options) as data:
        yield sentences_of(data, options, split, limit)


def sentences_of(
    data: "Data", options: SplitOptions, split: str, limit: int | None
) -> tuple[Iterator[list[str]], int | None]:
    """`open_sentences`, for data that is already open."""
    from ..data_prep.dataset import PreparedDataset, sample_texts
    from ..data_prep.mapping import sentence_tables

    if isinstance(data, PreparedDataset):
        return sample_texts(data.split(split), limit)
    tables = sentence_tables(data, options, core_count(), Counter())
    texts = itertools.chain.from_iterable(table["text"].to_pylist() for table in tables)
    return in_batches(itertools.islice(texts, limit), _SENTENCES_PER_BATCH), None
