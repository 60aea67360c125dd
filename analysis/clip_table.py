"""The clips that a table's rows stand for: whole files, stretches, or sounds cut out already.

A table names stretches with `onset_s` and `offset_s`, or with names such as `start` and `end`. The
times are in seconds, or in milliseconds if the names end in `_ms`.

- Times that lie inside the file give that stretch.
- A file is taken to be cut already, and is read whole, if the times span exactly its length. The
  same holds if the file is listed once, the times start after its end, and they span its length to
  within 0.5 s. The table's other files that are as near to their spans are then read whole too.
- If the times are empty, or are times of day such as `08:00`, the file is read whole. An empty row
  among stretches of longer recordings is refused.
- Times are refused if they fit the file in no such way, lack an offset, count samples, or are whole
  numbers with no unit.

A column `channel` gives a row its own channel. It counts from 0, or from 1 in a selection table of
Raven or warbleR.
"""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from analysis.clip import END_SLACK_S, Clip, no_such_stretch
from oscine.audio import SoundInfo, sound_info
from oscine.errors import OscineError
from oscine.tables import Table

Floats = NDArray[np.float64]

_SECONDS, _MILLISECONDS = ("_s", "_sec", "_secs", "_seconds"), ("_ms", "_msec")
_OTHER_UNITS = ("_sample", "_samples", "_frame", "_frames", "_index", "_min", "_us")
_UNIT = f"(_time)?s?({'|'.join(_SECONDS + _MILLISECONDS + _OTHER_UNITS)})?"
_ONSET_COLUMN = re.compile(f"(onset|start|begin){_UNIT}")
_OFFSET_COLUMN = re.compile(f"(offset|stop|end){_UNIT}")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_EMPTY = {"", "na", "n/a", "nan", "-", "."}
_ROUNDING_S = 0.001
_MARGINS_S = 0.5  # As much as a cut clip may hold around its sound.
_OR_RENAME = "or rename the columns if they mean something else."


def clips_in(table: Table, paths: list[Path], *, whole: bool = False) -> list[Clip]:
    """A clip for each row. Times are passed over if the files are known to be wanted `whole`."""
    channels = channels_in(table)
    clips = [Clip(path, channel=channel) for path, channel in zip(paths, channels, strict=True)]
    if whole:
        return clips
    onset_column, onsets_s = _times_s(table, _ONSET_COLUMN)
    offset_column, offsets_s = _times_s(table, _OFFSET_COLUMN)
    if onset_column and offset_column:
        _refuse_unclear_unit(table, onset_column, np.append(onsets_s, offsets_s))
    else:
        _refuse_onsets_alone(table, paths)
    timed = np.flatnonzero(~np.isnan(onsets_s)).tolist()
    infos = _headers({paths[row] for row in timed})
    lengths_s = np.array([infos[path].duration_s if path in infos else np.nan for path in paths])
    is_cut = _cut_already(paths, lengths_s, onsets_s, offsets_s)
    for row in timed:
        path, span_s = paths[row], (float(onsets_s[row]), float(offsets_s[row]))
        if is_cut[row]:  # Its channel, like its times, may be that of the recording.
            clips[row] = Clip(path) if path in infos and infos[path].channels == 1 else clips[row]
        elif np.isnan(span_s[1]):
            problem = f"this onset in {path} has no offset. Give onset_s and offset_s,"
            raise table.error(row, onset_column, f"{problem} {_OR_RENAME}")
        elif path not in infos or 0 <= span_s[0] < span_s[1] <= lengths_s[row] + END_SLACK_S:
            clips[row] = Clip(path, *span_s, channels[row])
        else:
            problem = no_such_stretch(path, lengths_s[row], *span_s)
            raise table.error(row, offset_column, f"{problem} Give seconds in it, {_OR_RENAME}")
    untimed = np.flatnonzero(np.isnan(onsets_s)).tolist()
    if untimed and any(clip.is_stretch for clip in with_margins(clips)):
        problem = "other rows name stretches, and this one has no onset. Give it one, or delete it."
        raise table.error(untimed[0], onset_column, problem)
    return clips


def with_margins(clips: list[Clip]) -> list[Clip]:
    """A file that was cut around one sound stands for it, though the sound's times are given."""
    stretches = {clip for clip in clips if clip.is_stretch and not clip.is_final}
    counts = Counter(clip.path for clip in stretches)
    infos = _headers({path for path, count in counts.items() if path and count == 1})
    whole = {
        clip: Clip(clip.source, channel=clip.channel)
        for clip in stretches
        if clip.path in infos and infos[clip.path].duration_s <= clip.duration_s + _MARGINS_S
    }
    return [whole.get(clip, clip) for clip in clips] if whole else clips


def with_kept_margins(clips: list[Clip], margins_s: Floats) -> list[Clip]:
    """Stretches widened by the seconds that `segment` kept before and after each, shape (n, 2)."""
    widened = list(clips)
    for row, (before_s, after_s) in enumerate(margins_s.tolist()):
        if (clip := clips[row]).offset_s is not None and before_s + after_s > 0:
            onset_s, offset_s = max(clip.onset_s - before_s, 0), clip.offset_s + after_s
            widened[row] = Clip(clip.source, onset_s, offset_s, clip.channel, is_final=True)
    from_start = [row for row, clip in enumerate(widened) if clip.is_final and clip.onset_s < 1e-6]
    infos = _headers({path for row in from_start if (path := clips[row].path)})
    for row in from_start:
        clip = widened[row]
        if clip.path in infos and clip.duration_s > infos[clip.path].duration_s - _ROUNDING_S:
            widened[row] = Clip(clip.source, channel=clip.channel)
    return widened


def _cut_already(
    paths: list[Path], lengths_s: Floats, onsets_s: Floats, offsets_s: Floats
) -> NDArray[np.bool_]:
    """A cut clip may carry its times in the recording. It is listed once, and about that long.

    The times of an early one may also fit inside it, so the table's other rows settle that.
    """
    places = Counter(path for path, _ in set(zip(paths, map(repr, onsets_s.tolist()), strict=True)))
    is_alone = np.array([places[path] == 1 for path in paths], bool)
    excess_s = np.abs(lengths_s - (offsets_s - onsets_s))
    is_exact, is_near = is_alone & (excess_s < _ROUNDING_S), is_alone & ~(excess_s > _MARGINS_S)
    lies_outside = (is_near & (onsets_s >= lengths_s)) | (is_exact & (onsets_s > END_SLACK_S))
    return np.asarray(is_near if lies_outside.any() else is_exact)


def _headers(paths: set[Path]) -> dict[Path, SoundInfo]:
    infos = {}
    for path in paths:
        with suppress(OscineError):  # The job itself names each file that it cannot read.
            infos[path] = sound_info(path)
    return infos


def _filled(table: Table, column: str) -> tuple[list[int], Table]:
    rows = [row for row, cell in enumerate(table.cells[column]) if cell.lower() not in _EMPTY]
    return rows, table.select(rows)


def _times_s(table: Table, name: re.Pattern[str]) -> tuple[str, Floats]:
    """NaN without such a column. One with no unit may as well hold dates or times of day."""
    times_s, units = np.full(len(table), np.nan), _SECONDS + _MILLISECONDS
    for column in sorted(filter(name.fullmatch, table.columns), key=_unit_rank):
        rows, timed = _filled(table, column)
        if rows and (column.endswith(units) or all(map(_NUMBER.fullmatch, timed.cells[column]))):
            times_s[rows] = timed.numbers(column) / (1000 if column.endswith(_MILLISECONDS) else 1)
            return column, times_s
    return "", times_s


def _unit_rank(column: str) -> tuple[bool, bool]:
    """Of several columns of times, the plainest counts."""
    return column not in ("onset_s", "offset_s"), not column.endswith(_SECONDS + _MILLISECONDS)


def _refuse_unclear_unit(table: Table, column: str, times: Floats) -> None:
    """Whole numbers with no unit could as well be samples or milliseconds."""
    is_clear = column.endswith(_SECONDS + _MILLISECONDS) or (times % 1 > 0).any()
    if column.endswith(_OTHER_UNITS) or not is_clear:
        raise OscineError(
            f"{table.path}: '{column}' may not be in seconds. Give stretches as onset_s and "
            f"offset_s (or onset_ms and offset_ms), {_OR_RENAME}"
        )


def _refuse_onsets_alone(table: Table, paths: list[Path]) -> None:
    """Each row of a table of syllables would get the result of its whole recording."""
    for column in filter(_ONSET_COLUMN.fullmatch, table.columns):
        onset_of: dict[Path, str] = {}
        for row, (path, onset) in enumerate(zip(paths, table.cells[column], strict=True)):
            if onset and onset_of.setdefault(path, onset) != onset:
                problem = f"{path} is listed at several onsets. Give onset_s and offset_s in it,"
                raise table.error(row, column, f"{problem} {_OR_RENAME}")


def channels_in(table: Table) -> list[int | None]:
    """Each row's channel, counted from 0, or None."""
    channels: list[int | None] = [None] * len(table)
    if "channel" in table:
        first = int("selection" in table or "selec" in table)  # Raven and warbleR count from 1.
        rows, filled = _filled(table, "channel")
        for row, cell in zip(rows, filled.cells["channel"], strict=True):
            if not (number := re.fullmatch(r"(\d{1,4})([.,]0+)?", cell)) or int(number[1]) < first:
                problem = f"'{cell}' is no channel. Count from {first}, or rename the column."
                raise table.error(row, "channel", problem)
            channels[row] = int(number[1]) - first
    return channels
