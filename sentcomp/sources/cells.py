"""A table's cells as JSON values, with numbers and dates as people write them."""

import base64
import datetime
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from ..runtime.terminal import excerpt

_NOT_GIVEN = re.compile(r"|[-–—]|n/?a|nan|-?inf|null|none|#n/a|#name\?|#[a-z/0]+!")
_SURELY_TEXT = 20  # so many more cells without a type than with one
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_UNIT = re.compile(r" ?(?:[$€£¥₹%]|\b(?:usd|eur|gbp|chf)\b) ?")
# No leading zeros, and no more digits than a float holds: "007" and long ids are not amounts.
_NUMBERS = {
    point: re.compile(
        rf"(?:-|\+(?![\d ]{{8}}))?(?=[{point}]?\d)(?:0|[1-9]\d{{0,14}}"
        rf"|[1-9]\d{{0,2}}(?P<gap>[{group} '’])(?:\d\d(?P=gap))?(?:\d{{3}}(?P=gap)){{0,3}}\d{{3}})?"
        rf"(?P<rest>(?:[{point}]\d+)?(?:e[-+]?\d{{1,3}})?)",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}
_MONTHS = "january february march april may june july august september october november december"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"([-/. ]) ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[.,]?[-/. ] ?(\d{4}|\d\d?)"
    r"(?:(?:t|,? )(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?\d\d)?)?"
)


def _number(cell: str, point: str) -> float | None:
    cell = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", _UNIT.sub("", cell, 1).replace("−", "-"))
    if not (number := _NUMBERS[point].fullmatch(cell)):
        return None
    digits = cell.replace(number["gap"] or " ", "").replace(point, ".")
    return float(digits) if number["rest"] else int(digits)


def _date(cell: str, is_day_first: bool) -> str | None:
    if not (date := _DATE.fullmatch(cell)):
        return None
    first, gap, month, year, hour, minute, seconds, half, zone = date.groups()
    day = first
    if len(first) == 4 and first.isdigit():
        day, year = year, first
    elif len(year) < 2 or (gap == "." and len(first + month + year) < 6):  # a version, as 1.2.10
        return None
    elif first.isalpha() or not (is_day_first or month.isalpha() or gap == "."):
        day, month = month, first
    with suppress(ValueError, StopIteration):
        named = (n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(month))
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        month = next(named) if month.isalpha() else month
        text = str(datetime.date(century + int(year), int(month), int(day)))
        if hour:
            hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
            zone = re.sub("[a-z]+", "Z", zone or "")
            text += f"T{hours:02}:{minute}{seconds or ':00'}{zone}"
        return text
    return None


_DATES = {"day": partial(_date, is_day_first=True), "month": partial(_date, is_day_first=False)}
_AMOUNTS = {point: partial(_number, point=point) for point in ".,"}
_ALL: dict[str, Callable[[str], Any]] = {
    **_DATES,
    **_AMOUNTS,
    "bool": {"true": True, "false": False}.get,
}


class ColumnType:
    """The ways to read a column that fit all of its cells so far."""

    def __init__(self, delimiter: str | None) -> None:
        """Without a delimiter, the format has numbers of its own, and text can only be a date."""
        self._all: Mapping[str, Callable[[str], Any]] = _ALL if delimiter else _DATES
        self._ways, self._delimiter, self._units = self._all, delimiter, set[str]()
        self._lead = 0  # of the cells that have a type, over those that do not
        self._is_blank = True
        self._stray = ""  # the first cell that fitted none of the ways
        self._doubtful = ""  # a cell that two of the ways read differently

    def add(self, cell: str) -> None:
        if self._lead < -_SURELY_TEXT or _NOT_GIVEN.fullmatch(plain := _plain(cell)):
            return
        ways = (self._ways or self._all) if len(plain) < 60 else {}
        values = {name: x for name, way in ways.items() if (x := way(plain)) is not None}
        self._ways = {name: way for name, way in self._ways.items() if name in values}
        self._units.update(map(str.strip, _UNIT.findall(plain)) if values else ())
        self._lead += 1 if values else -1
        self._is_blank = False
        self._stray = self._stray or ("" if values else plain)
        self._doubtful = plain if len(set(values.values())) > 1 else self._doubtful

    def settle(self) -> str | None:
        """Choose one, after the last cell. If it stays text but does not look it, this says why."""
        if self._stray:
            is_code = re.fullmatch(r"0\d+", self._stray)  # such as a postcode
            cause = f"{excerpt(self._stray)} is unlike most of its cells; mend that, or empty it"
            return cause if self._lead > 0 and not is_code else None
        if len(self._units) > 1:
            self._ways = {}
            return f"it mixes {' and '.join(sorted(self._units))}; give each a column"
        # Those who write decimal commas part their columns with semicolons, or at least not commas.
        hints_at_commas = self._delimiter == ";" or (
            self._delimiter != "," and "," in self._doubtful
        )
        if len(self._ways) < 2 or not self._doubtful or ("." in self._ways and not hints_at_commas):
            return None
        values = " or ".join(str(way(self._doubtful)) for way in self._ways.values())
        cure = "save the table with commas" if "." in self._ways else "put the year first"
        self._ways = {}
        return f"{self._doubtful!r} could be {values}; {cure}"

    def value(self, cell: str) -> object:
        for way in () if self._is_blank else self._ways.values():
            return way(_plain(cell))
        return cell if cell.strip() or not self._delimiter else None


def _plain(cell: str) -> str:
    return " ".join(cell.translate(_FULL_WIDTH).lower().split())


def as_json(value: object) -> Any:
    match value:
        case None | bool() | int():
            return value
        case str():  # JSON can spell half of a surrogate pair, which UTF-8 cannot hold
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case Decimal() if value.is_finite() and value == value.to_integral_value():
            return int(value)
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case datetime.date() | datetime.time():
            return value.isoformat()
        case datetime.timedelta():
            return value.total_seconds()
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return base64.b64encode(value).decode()
        case dict():
            return {as_json(str(key)): as_json(inner) for key, inner in value.items()}
        case list() | tuple():
            return [as_json(inner) for inner in value]
    return str(value)
