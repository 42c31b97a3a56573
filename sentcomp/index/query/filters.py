"""`where`: Chroma's operators over metadata. A filter is only ever data, and never becomes SQL."""

import functools
import itertools
import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime.terminal import excerpt
from ..store.metadata import checked_value

_JOINS = {"$and": np.logical_and, "$or": np.logical_or}
_ORDERS = ("$gt", "$gte", "$lt", "$lte")
_OPPOSITES = {"$ne": "$eq", "$nin": "$in", "$not_contains": "$contains"}
_COMPARISONS = ("$eq", "$ne", *_ORDERS, "$in", "$nin", "$contains", "$not_contains")
# Values are compared only within a kind, so that true is not 1, and "3" is not 3.
_KINDS = {int: "number", float: "number", str: "string", bool: "bool", list: "list", dict: "object"}


class _Ranked:
    """Values of one kind, as their ranks. A comparison is then a search among the distinct ones."""

    def __init__(self, documents: np.ndarray, values: Sequence[Any]) -> None:
        self._documents, self._distinct = documents, sorted(set(values))
        rank_of = {value: rank for rank, value in enumerate(self._distinct)}
        self._ranks = np.fromiter(map(rank_of.__getitem__, values), np.int32, len(values))

    def find(self, operator: str, operands: Sequence[Any]) -> np.ndarray:
        """The documents that equal any of the operands, or stand in this order to it."""
        wanted = np.zeros(len(self._distinct), bool)
        for operand in operands:
            low, high = bisect_left(self._distinct, operand), bisect_right(self._distinct, operand)
            ranges = {"$gt": (high, None), "$gte": (low, None), "$lt": (0, low), "$lte": (0, high)}
            wanted[slice(*ranges.get(operator, (low, high)))] = True
        return self._documents[wanted[self._ranks]]


class Column:
    """One key's values, each with the place of its document among those that can be found."""

    def __init__(self, documents: np.ndarray, values: Sequence[Any]) -> None:
        kinds = {_KINDS.get(each) for each in set(map(type, values))}
        self._by_kind: dict[str | None, tuple[np.ndarray, Sequence[Any]]] = {}
        if len(kinds) == 1:  # the usual case, which needs no pass over the values
            self._by_kind[kinds.pop()] = documents, values
        for kind in kinds:
            chosen = [_KINDS.get(type(value)) == kind for value in values]
            self._by_kind[kind] = documents[chosen], list(itertools.compress(values, chosen))
        self._by_kind.pop(None, None)  # a null counts as no value
        self._ranked: dict[str, _Ranked] = {}

    @functools.cached_property
    def items(self) -> "Column":
        """What its lists hold."""
        documents, lists = self._by_kind.get("list", (np.empty(0, int), []))
        values = list(itertools.chain.from_iterable(lists))
        return Column(documents.repeat(list(map(len, lists))), values)

    def mask(self, operator: str, operands: Sequence[Any], count: int) -> np.ndarray:
        """Which of all `count` documents pass with any of the operands."""
        by_kind = defaultdict(list)
        for operand in operands:
            by_kind[_KINDS.get(type(operand), "null")].append(operand)
        mask = np.full(count, "null" in by_kind)
        for documents, _ in self._by_kind.values() if "null" in by_kind else ():
            mask[documents] = False
        for kind in by_kind.keys() & self._by_kind.keys():
            if kind not in self._ranked:
                self._ranked[kind] = _Ranked(*self._by_kind[kind])
            mask[self._ranked[kind].find(operator, by_kind[kind])] = True
        return mask


class _Comparison(NamedTuple):
    key: str
    operator: str
    operands: list[Any]

    def keys(self) -> set[str]:
        return {self.key}

    def mask(self, columns: Mapping[str, Column], count: int) -> np.ndarray:
        operator, column = _OPPOSITES.get(self.operator, self.operator), columns[self.key]
        column = column.items if operator == "$contains" else column
        mask = column.mask(operator, self.operands, count)
        return mask if operator == self.operator else ~mask


class Filter(NamedTuple):
    join: str
    parts: "list[Filter | _Comparison]"

    def keys(self) -> set[str]:
        return {key for part in self.parts for key in part.keys()}  # noqa: SIM118

    def mask(self, columns: Mapping[str, Column], count: int) -> np.ndarray:
        """Which of `count` documents pass, given the column of each of its `keys`."""
        masks = (part.mask(columns, count) for part in self.parts)
        return functools.reduce(_JOINS[self.join], masks, np.full(count, self.join == "$and"))


def parse_filter(where: object) -> Filter:
    """Raises `TypeError` unless it is a dict of JSON values, or `ValueError` if it is no filter."""
    if not isinstance(where, Mapping):
        raise TypeError(f'where is a dict, such as {{"team": "app"}}, not {type(where).__name__}')
    return _filter(checked_value(where))


def _filter(where: dict[str, Any]) -> Filter:
    parts: list[Filter | _Comparison] = []
    for key, value in where.items():
        if key in _JOINS:
            if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
                raise ValueError(f"{key} takes a list of filters, not {_shown(value)}")
            parts.append(Filter(key, list(map(_filter, value))))
        elif key in _COMPARISONS:
            raise ValueError(f'{key} goes under a key, as in {{"week": {{"{key}": ...}}}}')
        elif key.startswith("$"):
            raise _unknown(key)
        else:
            parts += _comparisons(key, value if isinstance(value, dict) else {"$eq": value})
    return Filter("$and", parts)


def _comparisons(key: str, operators: dict[str, Any]) -> Iterator[_Comparison]:
    if not operators:
        raise ValueError(f"the filter on {excerpt(key)} is empty; give a value or an operator")
    for operator, operand in operators.items():
        if operator in _JOINS:
            raise ValueError(f"{operator} joins whole filters, so it cannot go under a key")
        if operator not in _COMPARISONS:
            raise _unknown(operator)
        takes_list = operator in ("$in", "$nin")
        operands = operand if takes_list and isinstance(operand, list) else [operand]
        if takes_list and not isinstance(operand, list):
            raise ValueError(f"{operator} takes a list of values, not {_shown(operand)}")
        if operator in _ORDERS and type(operand) not in (int, float, str):
            raise ValueError(f"{operator} takes a number or a string, not {_shown(operand)}")
        if operand is None and operator in ("$contains", "$not_contains"):
            raise ValueError(f"{operator} takes a number, a string or a bool, not null")
        if any(isinstance(each, list | dict) for each in operands):
            raise ValueError(
                f"{excerpt(key)} cannot be compared with {_shown(operand)}; use $in for any of "
                "several values, or $contains for an item of a list"
            )
        yield _Comparison(key, operator, operands)


def _unknown(operator: str) -> ValueError:
    known = ", ".join([*_COMPARISONS, *_JOINS])
    return ValueError(f"the filter has an unknown operator, {excerpt(operator)}; use {known}")


def _shown(value: object) -> str:
    return excerpt(json.dumps(value, ensure_ascii=False))
