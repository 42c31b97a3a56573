"""The passes that follow the storing of words: passages get their signs, and then become records.

They change only the form of what is stored. So they need no source and no turn, and may be stopped
at any time.
"""

import time
from collections.abc import Iterator
from typing import Literal

import numpy as np

from ...runtime.terminal import logger, progress
from . import coding
from .blocks import Member
from .database import FORMAT_VERSION
from .entries import Kind
from .index_file import IndexFile

StopAfter = Literal["words", "meaning"] | None

_PASSAGES_TO_TIME = 8
_WORTH_SAYING = 500  # passages; fewer are done in a few seconds


def check_stop_after(stop_after: object) -> None:
    if stop_after not in ("words", "meaning", None):
        raise ValueError(f"stop_after is {stop_after!r}; give 'words', 'meaning' or None")


def finish(file: IndexFile, stop_after: StopAfter = None) -> None:
    """Run the passes that are still to do."""
    if blocks := _waiting(file, Kind.BARE):
        _announce(file, blocks, "every file is stored, and can be found by its words")
    if blocks and stop_after != "words":
        _run(file, blocks, Kind.BARE, "Learning meanings")
    if stop_after != "words" and (blocks := _waiting(file, Kind.SIGNED)):
        _announce(file, blocks, "every passage can be found by its meaning")
        if stop_after != "meaning":
            _run(file, blocks, Kind.SIGNED, "Shrinking")


def shrink_for(file: IndexFile, seconds: float) -> bool:
    """Do about so much of the last pass, and say whether any of it may be left."""
    deadline = time.monotonic() + seconds
    steps = _steps(file, _waiting(file, Kind.SIGNED), Kind.SIGNED)
    return any(time.monotonic() > deadline for _ in steps)


def _waiting(file: IndexFile, kind: Kind) -> list[np.ndarray]:
    """The passages of each block that has any of this kind. Those with the newest files lead."""
    if file.database.format() != FORMAT_VERSION:
        return []  # an older format has no passes
    with file.reading() as snapshot:
        times = {number: origin.modified or 0 for number, origin in snapshot.origins.items()}
        outlines = [outline for outline in snapshot.outlines() if outline.awaits >= kind]
    outlines.sort(key=lambda x: -max(times.get(origin or 0, 0) for origin in x.origins()))
    return [outline.numbers() for outline in outlines]


def _members(file: IndexFile, numbers: list[int], kind: Kind) -> list[Member]:
    """Those of these passages that are of this kind. Another writer may have erased some."""
    with file.reading() as snapshot:
        present = (x for x in numbers if snapshot.has_passage(x))
        passages = ((number, snapshot.passage(number)) for number in present)
        return [
            Member(number, snapshot.document_of(number)[0], passage, None)
            for number, passage in passages
            if passage and passage.kind == kind
        ]


def _steps(file: IndexFile, blocks: list[np.ndarray], kind: Kind) -> Iterator[int]:
    """Take passages on from this kind, a transaction at a time. Yields how many each covered."""
    for batch in coding.in_passage_batches(blocks, len):
        numbers = np.concatenate(batch).tolist()
        members = _members(file, numbers, kind)
        old = [member.passage for member in members]
        if kind == Kind.BARE:
            new = file.coder.sign(old)
        else:
            new = file.coder.shrink(coding.grouped((each.document for each in members), old))
        forms = zip(members, new, strict=True)
        with file.changing() as change:
            change.recode({member.number: (member.passage, own) for member, own in forms})
        yield len(numbers)


def _run(file: IndexFile, blocks: list[np.ndarray], kind: Kind, title: str) -> None:
    with progress(title, sum(map(len, blocks)), "passages") as bar:
        for count in _steps(file, blocks, kind):
            bar.update(count)


def _announce(file: IndexFile, blocks: list[np.ndarray], achieved: str) -> None:
    """Say what now works, and how long the rest will take by the time that a sample does."""
    numbers = np.concatenate(blocks)
    if len(numbers) < _WORTH_SAYING:
        return
    with file.reading() as snapshot:
        spread = numbers[:: len(numbers) // _PASSAGES_TO_TIME].tolist()
        sample = [each for each in map(snapshot.passage, spread) if each]
    file.coder.shrink([file.coder.sign(sample[:1])])  # the model loads on its first use
    started = time.monotonic()
    file.coder.shrink([[passage] for passage in file.coder.sign(sample)])
    seconds = (time.monotonic() - started) * len(numbers) / len(spread)
    rest = f"{seconds:.0f} seconds" if seconds < 100 else f"{seconds / 60:.0f} minutes"
    logger.info(f"{achieved}; the rest takes about {rest}, and may be left for another run")
