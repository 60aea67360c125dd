"""pyoperant writes the hour on the wall, with no time zone."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from oscine.coded import coded
from oscine.tables import Table
from oscine.tables.packed import shapes_of

Times = NDArray[np.datetime64]

_AS_WRITTEN = re.compile(rb"0000-00-00 00:00:00(\.0{1,6})?")
WHOLE_CLOCK = len("43:21.543028")
TIME = re.compile(
    r"(?P<date>.{6,}?)[ T]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(:(?P<second>[0-5]\d([.,]\d+)?))? ?(?P<half>[AP]M)?",
    re.I,
)
_QUARTER_HOUR = "datetime64[15m]"


def read_times(table: Table) -> Times:
    """The `time` column as pyoperant writes it, or as a spreadsheet saves it again."""
    cells = table.as_bytes("time")
    if cells is not None and shapes_of(cells, _AS_WRITTEN) is not None:
        with suppress(ValueError):  # The slow way finds the row with the impossible date.
            return cells.astype("datetime64[us]")
    return _spelled_times(table, table.text("time"))


def utc_offsets_s(local: Times, zone: tzinfo | None) -> NDArray[np.int64]:
    """For times in the order written. A step back shows where autumn's repeated hour begins."""
    first, second = _both_offsets_s(local, zone).T
    offsets_s: NDArray[np.int64] = first.copy()
    repeated = False
    for row in np.flatnonzero(first > second).tolist():
        still_inside = row > 0 and local[row] - local[row - 1] < np.timedelta64(1, "h")
        repeated = still_inside and (repeated or local[row] < local[row - 1])
        if repeated:
            offsets_s[row] = second[row]
    return offsets_s


def offsets_from_utc_s(utc: Times, zone: tzinfo | None) -> NDArray[np.int64]:
    """For times that are known in UTC, as decide's are."""
    quarters, of_row = np.unique(utc.astype(_QUARTER_HOUR), return_inverse=True)
    local = (each.replace(tzinfo=UTC).astimezone(zone) for each in quarters.tolist())
    return np.array([each.utcoffset().total_seconds() for each in local], np.int64)[of_row]


def _both_offsets_s(local: Times, zone: tzinfo | None) -> NDArray[np.int64]:
    """As (time, fold). Clocks change seldom, so only those days are looked at closely."""
    found = coded(local.astype("datetime64[D]"))
    days = np.array(found.values, "datetime64[D]")
    before, after = (_at((days + step).astype(local.dtype), zone) for step in (-1, 2))
    offsets_s = before.take(found.codes, axis=0)
    if (near := (before[:, 0] != after[:, 1])[found.codes]).any():
        quarters, of_near = np.unique(local[near].astype(_QUARTER_HOUR), return_inverse=True)
        offsets_s[near] = _at(quarters, zone)[of_near]
    return offsets_s


def _at(times: Times, zone: tzinfo | None) -> NDArray[np.int64]:
    both = [[_offset_s(time, zone, fold) for fold in (0, 1)] for time in times.tolist()]
    return np.array(both, np.int64).reshape(-1, 2)


def _offset_s(local: datetime, zone: tzinfo | None, fold: int) -> float:
    since_1970_s = (local - datetime(1970, 1, 1)).total_seconds()
    return since_1970_s - local.replace(tzinfo=zone, fold=fold).timestamp()


def _spelled_times(table: Table, cells: list[str]) -> Times:
    dates, seconds = [], []
    for row, cell in enumerate(cells):
        parts = TIME.fullmatch(cell)
        if parts is None:
            problem = f"'{cell}' is not a date and time such as 2018-05-11 11:43:21."
            raise table.error(row, "time", f"{problem} Use the file as pyoperant wrote it.")
        hour = int(parts["hour"])
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
        second = float((parts["second"] or "0").replace(",", "."))
        dates.append(parts["date"])
        seconds.append(3600 * hour + 60 * int(parts["minute"]) + second)
    days = np.array(replace(table, cells={"time": dates}).dates("time"), "datetime64[us]")
    return np.asarray(days + np.round(np.array(seconds) * 1e6).astype("timedelta64[us]"))
