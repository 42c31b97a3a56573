"""`Column`: one key's values for every document, arranged so that a comparison is quick."""

import functools
import itertools
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ]\d\d.*)?)?")  # ISO 8601, which sorts as text
# Values are compared only within a kind, so that true is not 1, and "3" is not 3.
_KINDS = {int: "number", float: "number", str: "string", bool: "bool", list: "list", dict: "object"}


class Values(NamedTuple):
    documents: np.ndarray  # the place of each one's document among those that can be found
    values: Sequence[Any]

    def where(self, chosen: Sequence[bool] | np.ndarray) -> "Values":
        return Values(self.documents[chosen], list(itertools.compress(self.values, chosen)))


NO_VALUES = Values(np.empty(0, np.int64), [])


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), "null")


class _Ranked:
    """Values of one kind, as their ranks. A comparison is then a search among the distinct ones."""

    def __init__(self, own: Values, are_dates: bool) -> None:
        self._documents, self._distinct = own.documents, sorted(set(own.values))
        rank_of = {value: rank for rank, value in enumerate(self._distinct)}
        self._ranks = np.fromiter(map(rank_of.__getitem__, own.values), np.int32, len(own.values))
        self._are_dates = are_dates

    def find(self, operator: str, operands: Sequence[Any]) -> np.ndarray:
        """The documents that equal any of the operands, or stand in this order to it."""
        wanted = np.zeros(len(self._distinct), bool)
        for operand in operands:
            # A day takes in all of its times, and a month all of its days.
            last = f"{operand}\uffff" if self._are_dates and DATE.fullmatch(operand) else operand
            low, high = bisect_left(self._distinct, operand), bisect_right(self._distinct, last)
            ranges = {"$gt": (high, None), "$gte": (low, None), "$lt": (0, low), "$lte": (0, high)}
            wanted[slice(*ranges.get(operator, (low, high)))] = True
        return self._documents[wanted[self._ranks]]


class Column:
    def __init__(self, own: Values) -> None:
        kinds = {_KINDS.get(each, "null") for each in set(map(type, own.values))}
        # One kind is the usual case, and needs no pass over the values. A null is no value.
        self._by_kind = {
            kind: own.where([kind_of(x) == kind for x in own.values]) if len(kinds) > 1 else own
            for kind in kinds - {"null"}
        }
        self._ranked: dict[str, _Ranked] = {}

    def __bool__(self) -> bool:
        return bool(self._by_kind)

    def of_kind(self, kind: str) -> Values:
        return self._by_kind.get(kind, NO_VALUES)

    @functools.cached_property
    def dates_and_others(self) -> tuple[Values, Values]:
        """Its strings, parted."""
        strings = self.of_kind("string")
        dates = set(filter(DATE.fullmatch, set(strings.values)))
        is_date = np.fromiter(map(dates.__contains__, strings.values), bool, len(strings.values))
        return strings.where(is_date), strings.where(~is_date)

    @functools.cached_property
    def items(self) -> "Column":
        """What its lists hold."""
        documents, lists = self.of_kind("list")
        values = list(itertools.chain.from_iterable(lists))
        return Column(Values(documents.repeat(list(map(len, lists))), values))

    def mask(self, operator: str, operands: Sequence[Any], count: int) -> np.ndarray:
        """Which of all `count` documents pass with any of the operands."""
        by_kind = defaultdict(list)
        for operand in operands:
            by_kind[kind_of(operand)].append(operand)
        mask = np.full(count, "null" in by_kind)
        for documents, _ in self._by_kind.values() if "null" in by_kind else ():
            mask[documents] = False
        for kind in by_kind.keys() & self._by_kind.keys():
            if kind not in self._ranked:
                are_dates = kind == "string" and bool(self.dates_and_others[0].values)
                self._ranked[kind] = _Ranked(self._by_kind[kind], are_dates)
            mask[self._ranked[kind].find(operator, by_kind[kind])] = True
        return mask
