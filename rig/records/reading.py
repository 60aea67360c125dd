"""A bird's records as NumPy columns, ready for `pandas.DataFrame`. Safe while its box runs."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.coded import Coded, coded
from oscine.errors import OscineError
from oscine.files import PathLike
from rig.records.blocks import DTYPES, PECKS_IN_SOUND, Block, members_of
from rig.records.store import (
    EVENT_COLUMNS,
    RECORDS_FILE,
    TRIAL_COLUMNS,
    Records,
    has_records,
)

Columns = dict[str, NDArray[Any]]
Rows = list[tuple[Any, ...]]

# Few enough to stay in the processor's cache.
_PARSED_AT_ONCE = 500
_PECK_COLUMNS = {"time_s": "real", "port": "text", "phase": "text"}


def read_trials(folder: PathLike, *, pecks: bool = True, skip_damaged: bool = False) -> Columns:
    """A bird's trials, oldest first. It is safe while the box runs.

    Parameters
    ----------
    folder : path
        The bird's folder.
    pecks : bool
        Include each trial's pecks as JSON. Leaving them out saves most of the memory.
    skip_damaged : bool
        Leave out a row that no longer fits its hash, which is otherwise an error.

    Returns
    -------
    dict of ndarray, each of shape (trials,)
        Ready for `pandas.DataFrame`. `time` is UTC, names that end in `_s` are seconds, and a
        missing number is NaN. The stimulus table's further columns and the stages' own come last.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> _ = simulate("B1", days=1, seed=1)
    >>> trials = read_trials("B1")
    >>> trials["trial"][:3], trials["stage"][0]
    (array([1, 2, 3]), 'two_choice')
    """
    return trial_columns(Path(folder), ["pecks"] if pecks else [], skip_damaged)


def trial_columns(folder: Path, of_pecks: Sequence[str], skip_damaged: bool = False) -> Columns:
    """What `read_trials` gives, with "pecks" or `PECKS_IN_SOUND` if `of_pecks` names them."""
    kinds = {name: kind for name, kind in TRIAL_COLUMNS.items() if name != "extra"}
    kinds[PECKS_IN_SOUND] = "real"
    kinds = {n: kind for n, kind in kinds.items() if n in of_pecks or not n.startswith("pecks")}
    parts: dict[str, list[Coded]] = {name: [] for name in kinds}
    further: list[tuple[dict[str, Coded], Coded]] = []
    for block in _trial_blocks(folder, "pecks" in kinds, skip_damaged):
        for name in kinds:
            parts[name].append(_compact(block.column(name), kinds[name]))
        further.append((block.members(), Coded.constant(None, len(block))))
    trials = {name: _array(parts.pop(name), kind) for name, kind in kinds.items()}
    trials["time"] = _times(trials["time"])
    trials["local_time"] = trials["time"] + trials["utc_offset_s"].astype("timedelta64[s]")
    for name in dict.fromkeys(name for members, _ in further for name in members):
        column = Coded.joined([members.get(name, nothing) for members, nothing in further])
        trials[f"stimulus_{name}" if name in trials else name] = _typed(column)
    return trials


def read_pecks(folder: PathLike, *, skip_damaged: bool = False) -> Columns:
    """Every peck of a bird's trials.

    Parameters
    ----------
    folder : path
        The bird's folder.
    skip_damaged : bool
        Leave out a row that no longer fits its hash, which is otherwise an error.

    Returns
    -------
    dict of ndarray, each of shape (pecks,)
        `time_s` counts seconds from the start of the peck's `trial`.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> list(read_pecks("B1"))
    ['trial', 'time_s', 'port', 'phase']
    """
    blocks = _trial_blocks(Path(folder), True, skip_damaged)
    parts = [
        (each.column("trial").array(np.int64), each.column("pecks").array()) for each in blocks
    ]
    return pecks_in(
        *map(np.concatenate, zip((np.empty(0, np.int64), np.empty(0, object)), *parts, strict=True))
    )


def read_events(folder: PathLike, *, skip_damaged: bool = False) -> Columns:
    """All but the trials: starts, modes, alerts, edits, commands and each day's totals.

    Parameters
    ----------
    folder : path
        The bird's folder.
    skip_damaged : bool
        Leave out a row that no longer fits its hash, which is otherwise an error.

    Returns
    -------
    dict of ndarray, each of shape (events,)
        `time` in UTC, `kind`, `message`, and `details` as JSON.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> _ = send_command("B1", "weight", amount=78.5)
    >>> read_events("B1")["message"][0]
    'The bird weighs 78.5 g.'
    """
    rows: Rows = []
    if _has_records(Path(folder)):
        with closing(Records(Path(folder))) as records:
            rows = list(records.checked_rows("events", skip_damaged))
    events = _columns(rows, EVENT_COLUMNS)
    return events | {"time": _times(events["time"])}


def pecks_in(numbers: NDArray[Any], pecks: NDArray[Any]) -> Columns:
    """What `read_pecks` gives, from the columns `trial` and `pecks` of trials already read."""
    counts: list[int] = []
    parts = []
    for start in range(0, len(pecks) + 1, _PARSED_AT_ONCE):
        parsed = json.loads(f"[{','.join(pecks[start : start + _PARSED_AT_ONCE])}]")
        counts += map(len, parsed)
        parts.append(_columns(list(chain.from_iterable(parsed)), _PECK_COLUMNS))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in _PECK_COLUMNS}
    return {"trial": np.repeat(numbers, counts), **columns}


def further_columns(extra: NDArray[np.object_]) -> Columns:
    """The stimulus table's and the stages' own, from the records' column `extra`."""
    return {name: _typed(column) for name, column in members_of(coded(extra)).items()}


def _has_records(folder: Path) -> bool:
    if not (has_records(folder) or (folder / "experiment.toml").is_file()):
        raise OscineError(f"{folder} is not a bird's folder: it has no {RECORDS_FILE}.")
    return has_records(folder)


def _trial_blocks(folder: Path, pecks: bool, skip_damaged: bool) -> Iterator[Block]:
    if _has_records(folder):
        with closing(Records(folder)) as records:
            yield from records.trial_blocks(pecks, skip_damaged)


def _columns(rows: Rows, kinds: dict[str, str]) -> Columns:
    columns = zip(*rows, strict=True) if rows else [()] * len(kinds)
    return {
        name: coded(cells).array() if kind == "text" else np.array(cells, DTYPES[kind])
        for (name, kind), cells in zip(kinds.items(), columns, strict=True)
    }


def _compact(column: Coded, kind: str) -> Coded:
    return (
        column if kind == "text" else Coded(np.asarray(column.values, DTYPES[kind]), column.codes)
    )


def _array(parts: list[Coded], kind: str) -> NDArray[Any]:
    """Equal texts become one object, so that a column of hashes costs 8 bytes a trial."""
    if kind == "text":
        return Coded.joined(parts).merged().array()
    return np.concatenate([np.empty(0, DTYPES[kind]), *(p.values.take(p.codes) for p in parts)])


def _times(since_1970_s: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return np.round(since_1970_s * 1e6).astype(np.int64).view("datetime64[us]")


def _typed(column: Coded) -> NDArray[Any]:
    """What people typed stays text, so `007` is never 7."""
    types = set(map(type, column.values))
    if str in types:
        return column.map(lambda value: "" if value is None else str(value)).merged().array()
    return np.array(column.values, np.float64 if NoneType in types else None).take(column.codes, 0)
