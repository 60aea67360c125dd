"""Dates however they are spelt. `01/02/2024` is never guessed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from oscine.errors import OscineError

WRITE_DATES = "Write dates as 2024-01-31."
TIME_OF_DAY = re.compile(r"(?<=\d)(T|,? +)(?=\d\d?:\d\d)(.*)")

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_YEAR, _DAY, _GAP = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"[-/._, ]*"
_NAME, _WEEKDAY = r"(?P<month>[a-z]{3,9})", r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_IN_ONE_ORDER = [
    re.compile(_WEEKDAY + spelling, re.I | re.A)
    for spelling in (
        r"(?P<year>\d{4})([-/._ ])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        f"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        f"{_NAME}{_GAP}{_DAY}[-/._, ]+{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_DAY}",
    )
]
_IN_EITHER_ORDER = re.compile(rf"{_WEEKDAY}(\d\d?)([-/_])(\d\d?)\2{_YEAR}", re.I | re.A)
_DIGITS_ALONE = re.compile(r"(19\d\d|20\d\d)(\d\d)(\d\d)|[345]\d{4}", re.A)
_SPREADSHEETS_DAY_0 = date(1899, 12, 30)


class UnclearDate(OscineError):
    def __init__(self, cell: str) -> None:
        super().__init__(cell)
        self.cell = cell

    def __str__(self) -> str:
        return f"'{self.cell}' could be day-first or month-first. {WRITE_DATES}"


def possible_days(cells: Iterable[str]) -> dict[str, list[date]]:
    """What each distinct cell could mean: no day, one, or two if the others do not settle it."""
    days: dict[str, list[date]] = {}
    both: dict[str, tuple[date | None, date | None]] = {}
    for cell in dict.fromkeys(cells):
        days[cell] = []
        if parts := _IN_EITHER_ORDER.fullmatch(cell):
            first, _, second, year = parts.groups()
            both[cell] = _day(year, second, first), _day(year, first, second)
        elif parts := next(filter(None, (each.fullmatch(cell) for each in _IN_ONE_ORDER)), None):
            days[cell] = list(filter(None, [_day(*parts.group("year", "month", "day"))]))
    orders = {pair.index(None) for pair in both.values() if pair.count(None) == 1}
    for cell, pair in both.items():
        settled = [pair[1 - min(orders)]] if len(orders) == 1 else pair
        days[cell] = list(dict.fromkeys(filter(None, settled)))
    if any(days.values()):  # Among dates, a bare number is one that lost its format.
        for parts in filter(None, map(_DIGITS_ALONE.fullmatch, days)):
            counted = None if parts[1] else _SPREADSHEETS_DAY_0 + timedelta(int(parts[0]))
            days[parts[0]] = list(filter(None, [counted or _day(*parts.groups())]))
    return days


def one_spelling(cells: Sequence[str], *, are_days: bool = False) -> list[str]:
    """The cells with each date as 2024-01-31, before any time of day. Other text stays.

    Unless they `are_days`, half must be dates, or a label such as `1.2.10` would become one. An
    unclear date keeps its first spelling, and is refused only if it could be another cell's day.
    """
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    if not are_days and not any(possible_days(_without_times(distinct[:100])).values()):
        return list(cells)
    typed_days = _without_times(distinct)
    days = possible_days(typed_days)
    if not are_days and 2 * sum(map(bool, days.values())) < len(days):
        return list(cells)
    readings_with: dict[date, set[tuple[date, ...]]] = defaultdict(set)
    for possible in days.values():
        for day in possible:
            readings_with[day].add(tuple(possible))
    first: dict[tuple[date, ...], str] = {}
    spelt = {"": ""}
    for cell, typed in zip(distinct, typed_days, strict=True):
        possible, time = days[typed], TIME_OF_DAY.search(cell)
        if len(possible) > 1 and any((day,) in readings_with[day] for day in possible):
            raise UnclearDate(cell)
        if len(possible) == 1:
            spelt[cell] = possible[0].isoformat() + (time[0] if time else "")
        elif possible:
            spelt[cell] = first.setdefault(tuple(possible), typed) + (time[0] if time else "")
        else:
            spelt[cell] = cell
    return [spelt[cell] for cell in cells]


def _without_times(cells: Sequence[str]) -> list[str]:
    return [TIME_OF_DAY.sub("", cell) for cell in cells]


def _day(year: str, month: str, day: str) -> date | None:
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month.lower()))
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return date(
            century + int(year), int(month) if month.isdigit() else next(named, 0), int(day)
        )
    except ValueError:
        return None
