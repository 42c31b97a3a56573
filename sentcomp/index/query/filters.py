"""`where`: Chroma's operators over metadata. A filter is only ever data, and never becomes SQL."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...runtime.terminal import excerpt
from ..store.metadata import checked_value
from .columns import DATE, NO_VALUES, Column, Values, kind_of

_JOINS = {"$and": np.logical_and, "$or": np.logical_or}
_ORDERS = ("$gt", "$gte", "$lt", "$lte")
_OPPOSITES = {"$ne": "$eq", "$nin": "$in", "$not_contains": "$contains"}
_COMPARISONS = ("$eq", "$ne", *_ORDERS, "$in", "$nin", "$contains", "$not_contains")
_CHROMAS_OWN_KEYS = ("#document", "#id", "#embedding", "#metadata", "#score")


class Documents(NamedTuple):
    """What a filter is put to."""

    columns: Mapping[str, Column]  # one for each of its keys
    wanted: np.ndarray  # a mask of those that are searched if they pass
    are_rows: Callable[[], np.ndarray]  # a mask of those that are rows of a table


class _Comparison(NamedTuple):
    key: str
    operator: str
    operands: list[Any]

    def keys(self) -> set[str]:
        return {self.key}

    def mask(self, documents: Documents) -> np.ndarray:
        operator, column = _OPPOSITES.get(self.operator, self.operator), documents.columns[self.key]
        if len(set(map(kind_of, self.operands))) == 1:
            self._check_comparable(operator, self.operands[0], documents)
        column = column.items if operator == "$contains" else column
        mask = column.mask(operator, self.operands, len(documents.wanted))
        return mask if operator == self.operator else ~mask

    def _check_comparable(self, operator: str, operand: object, documents: Documents) -> None:
        """Values of another kind never pass, and would look like an answer of "none".

        That is an error if the key has none of the right kind, or if a table's rows are missed.
        """
        right, wrong, cure = _comparable(documents.columns[self.key], operator, operand)
        is_missed = documents.wanted[wrong.documents]
        if is_missed.any() and right.values:
            is_missed &= operator in _ORDERS and documents.are_rows()[wrong.documents]
        if is_missed.any():
            example = wrong.values[is_missed.argmax()]
            raise ValueError(
                f"{excerpt(self.key)} holds values such as {_shown(example)}, which cannot be "
                f"compared with {_shown(operand)}; {cure}"
            )


def _comparable(column: Column, operator: str, operand: object) -> tuple[Values, Values, str]:
    """The values that can be compared so, those that only seem as if they could, and a cure."""
    strings, numbers = column.of_kind("string"), column.of_kind("number")
    if operator == "$contains":
        return column.of_kind("list"), strings, "$contains looks in lists only, so use $eq or $in"
    if kind_of(operand) == "number":
        return numbers, strings, "write those as plain numbers, or put the filter's value in quotes"
    if not isinstance(operand, str) or not (operator in _ORDERS or DATE.fullmatch(operand)):
        return NO_VALUES, NO_VALUES, ""
    if not strings.values:
        return strings, numbers, "give a number, without quotes"
    dates, others = column.dates_and_others
    if DATE.fullmatch(operand):
        return dates, others, "write those as dates such as 2024-11-15"
    is_year = len(operand) == 4 and operand.isdecimal()
    return others, NO_VALUES if is_year or others.values else dates, "give a date as 2024-11-15"


class Filter(NamedTuple):
    join: str
    parts: "list[Filter | _Comparison]"

    def keys(self) -> set[str]:
        return {key for part in self.parts for key in part.keys()}  # noqa: SIM118

    def mask(self, documents: Documents) -> np.ndarray:
        """Which of them pass. Raises `ValueError` if a key's values cannot be compared as asked."""
        masks = (part.mask(documents) for part in self.parts)
        start = np.full(len(documents.wanted), self.join == "$and")
        return functools.reduce(_JOINS[self.join], masks, start)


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
        elif key in _CHROMAS_OWN_KEYS:
            raise ValueError(f"a filter sees metadata only, not {key}; use exact, regex or ids")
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
