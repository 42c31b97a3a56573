"""Which split each sentence goes to. This takes a few bytes a sentence, and never the text.

Splits are made of units. A unit is a document, or a block of consecutive sentences if there are
too few documents.
"""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from .options import SPLITS

TRAIN, VALIDATION, TEST, LEFT_OUT = range(4)

_SHARES = {TEST: 0.02, VALIDATION: 0.01}
# Where those shares are too few sentences to score, a held-out split gets the lesser of these.
_SMALL_CORPUS_SHARE, _SMALL_CORPUS_SENTENCES = 0.1, 300
_FEWEST_DOCUMENTS = 10
_FEWEST_DOCUMENTS_FOR_A_STRATUM = 50
_BLOCKS = 100
_KEYS_PER_READ = 2**18


def sentence_key(sentence: str) -> int:
    """Equal for sentences that differ only in case, accents or spacing, as BERT's tokens do."""
    if not sentence.isascii():
        decomposed = unicodedata.normalize("NFKD", sentence)
        sentence = "".join(c for c in decomposed if unicodedata.category(c) not in ("Mn", "Cf"))
    normalised = sentence.casefold().replace(" ", "")
    digest = hashlib.blake2b(normalised.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _hold_out(
    units: np.ndarray, sizes: np.ndarray, targets: Mapping[int, float], split_of: np.ndarray
) -> bool:
    """Give each held-out split the next of `units` until it has its target number of sentences.

    Writes the choices into `split_of`. If no unit would be left for training, it writes nothing
    and returns `False`.
    """
    ends = [0]
    for target in targets.values():
        running_total = sizes[units[ends[-1] :]].cumsum()
        units_needed = int(np.searchsorted(running_total, target)) + 1
        ends.append(ends[-1] + units_needed)
    if ends[-1] >= len(units):
        return False
    for split, start, end in zip(targets, ends, ends[1:], strict=False):
        split_of[units[start:end]] = split
    return True


def _split_documents(
    sizes: np.ndarray, sources: np.ndarray, order: np.ndarray, targets: Mapping[int, float]
) -> np.ndarray | None:
    """Each document's split, with every large source in all three. `None` if they are too few."""
    is_large = np.bincount(sources) >= _FEWEST_DOCUMENTS_FOR_A_STRATUM
    strata = np.where(is_large[sources], sources, -1)  # the small sources share one stratum
    split_of = np.full(len(sizes), TRAIN, np.uint8)
    covered = 0
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        total = sizes[members].sum()
        scaled = {split: target * total / sizes.sum() for split, target in targets.items()}
        modest = members[sizes[members] <= total / 4]  # never hold out most of a source
        if len(members) >= _FEWEST_DOCUMENTS and _hold_out(modest, sizes, scaled, split_of):
            covered += total
    return split_of if 2 * covered >= sizes.sum() else None


def _key_chunks(keys_file: Path, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The sentences' keys a chunk at a time, each with a writable view of their labels."""
    with keys_file.open("rb") as file:
        for start in range(0, len(labels), _KEYS_PER_READ):
            keys = np.fromfile(file, np.int64, _KEYS_PER_READ)
            yield keys, labels[start : start + _KEYS_PER_READ]


def _leave_out_repeats(
    labels: np.ndarray, split: int, held_out_keys: np.ndarray, keys_file: Path
) -> int:
    """Leave out the split's sentences whose keys are in a sorted array, and count them."""
    left_out = 0
    for keys, chunk_labels in _key_chunks(keys_file, labels):
        nearest = np.searchsorted(held_out_keys, keys).clip(max=len(held_out_keys) - 1)
        is_repeat = (chunk_labels == split) & (held_out_keys[nearest] == keys)
        chunk_labels[is_repeat] = LEFT_OUT
        left_out += int(is_repeat.sum())
    return left_out


def _target_sizes(total: int, caps: Mapping[int, int | None]) -> dict[int, float]:
    """How many of `total` sentences each held-out split should get."""
    fewest = min(_SMALL_CORPUS_SENTENCES, _SMALL_CORPUS_SHARE * total)
    targets = {}
    for split, share in _SHARES.items():
        wanted = max(share * total, fewest)
        targets[split] = min(wanted, caps[split] or total)
    return targets


def _block_sizes(total: int) -> np.ndarray:
    edges = np.linspace(0, total, min(_BLOCKS, total) + 1)
    return np.diff(edges.round().astype(np.int64))


def _apply_cap(
    labels: np.ndarray, split: int, cap: int, starts: np.ndarray, ends: np.ndarray
) -> int:
    """Keep the first `cap` sentences of these units, and return how many that leaves out."""
    left_out = 0
    for start, end in zip(starts, ends, strict=True):
        members = start + np.flatnonzero(labels[start:end] == split)
        labels[members[cap:]] = LEFT_OUT
        left_out += len(members[cap:])
        cap = max(cap - len(members), 0)
    return left_out


def assign_splits(
    sizes: np.ndarray,
    sources: np.ndarray,
    keys_file: Path,
    seed: int,
    caps: Mapping[int, int | None],
    counts: Counter[str],
) -> tuple[np.ndarray, str]:
    """Each sentence's split, and whether the splits go by "document" or by "block".

    A sentence in a held-out split is removed from the others, so that held-out documents stay
    whole.

    Args:
        sizes: each document's number of sentences.
        sources: the number of each document's source.
        keys_file: each sentence's `sentence_key`, as int64.
        seed: decides which units are held out.
        caps: the most sentences in `TRAIN`, `VALIDATION` and `TEST`, or `None` for no limit.
        counts: gains the number of `duplicates`, and of sentences `over_cap`.

    Raises:
        ValueError: a split would be empty.
    """
    total = int(sizes.sum())
    targets = _target_sizes(total, caps)
    random = np.random.default_rng(seed)
    unit, order = "document", random.permutation(len(sizes))
    split_of = _split_documents(sizes, sources, order, targets)
    if split_of is None:
        sizes = _block_sizes(total)
        unit, order = "block", random.permutation(len(sizes))
        split_of = np.full(len(sizes), TRAIN, np.uint8)
        _hold_out(order, sizes, targets, split_of)

    labels = np.repeat(split_of, sizes)
    ends = sizes.cumsum()
    starts = ends - sizes
    held_out_keys = np.empty(0, np.int64)  # sorted
    for split in (TEST, VALIDATION, TRAIN):
        if len(held_out_keys):
            counts["duplicates"] += _leave_out_repeats(labels, split, held_out_keys, keys_file)
        if cap := caps[split]:
            units = order[split_of[order] == split]
            counts["over_cap"] += _apply_cap(labels, split, cap, starts[units], ends[units])
        if not (labels == split).any():
            raise ValueError(
                f"the text has too few different sentences ({total:,} in all) to fill the "
                f"{SPLITS[split]} split; add more text"
            )
        if split != TRAIN:
            chunks = _key_chunks(keys_file, labels)
            split_keys = [keys[chunk_labels == split] for keys, chunk_labels in chunks]
            held_out_keys = np.unique(np.concatenate([held_out_keys, *split_keys]))
    return labels, unit
