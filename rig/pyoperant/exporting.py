"""An export for pyoperant's scripts has trial files, a `.summaryDAT` and `oscine_export.json`.

Imported trials go back into files of their old names, with their old spellings and columns. Those
of decide and of theunissenlab's fork get pyoperant's columns, with Oscine's spellings.

The box's own trials get a file for each day, with `session` 1 and the responses `left` and `right`.
`class_` is `L`, `C`, `R` or the config's own class, and any other class goes into `stimulus_class`.
Shaping, and trials that failed or were cut short, have no row.

The summary covers the last day with trials. Every failed feed counts under `Hopper failures today`,
and the three lines after that are 0. Text that starts like a formula gets a leading apostrophe,
which an import takes off again. An export of a simulation still counts as simulated when it is
imported or analysed. `--overwrite` removes only the files of an earlier export.
"""

import json
import re
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from oscine.errors import OscineError
from oscine.files import PathLike, visible_entries, write_json, write_text
from oscine.files.outputs import claim_folder
from oscine.results.folder import result_folder
from oscine.tables import column_name, write_rows
from rig.pyoperant.finding import EXPORT_FILE, TRIAL_FILE
from rig.pyoperant.folder import EXPORT_VERSION, read_export_file
from rig.pyoperant.trial_file import HEADER, STANDARD
from rig.records.export import made_by
from rig.records.store import Records, has_records

_CLASS_OF_ANSWER = {"left": "L", "right": "R", "centre": "C"}
_EPOCH = datetime(1970, 1, 1)


class _Trial(NamedTuple):
    bird: str
    time: float
    utc_offset_s: int
    day: str
    visit: int
    kind: str
    stimulus: str
    label: str
    answer: str
    outcome: str
    response: str
    correct: float | None
    rt_s: float | None
    reward: bool
    fed_s: float | None
    punish: bool
    settings: str
    extra: str

    @property
    def local_time(self) -> datetime:
        return _EPOCH + timedelta(seconds=self.utc_offset_s, microseconds=round(self.time * 1e6))

    @property
    def feed_failed(self) -> bool:
        return bool(self.reward) and self.fed_s == 0


_COLUMNS = ", ".join('"class"' if name == "label" else name for name in _Trial._fields)
# pyoperant writes no row in shaping, and would pass off a failed trial as an ignored one.
_HAS_A_ROW = "(visit = 0 OR kind != 'shaping' AND outcome IN ('answered', 'no_response'))"
_FILE = "CASE visit WHEN 0 THEN json_extract(extra, '$.source_file') ELSE day END"


def export_pyoperant(folder: PathLike, out: PathLike, *, overwrite: bool = False) -> dict[str, Any]:
    r"""Write a bird's trials as pyoperant's trial CSVs and summaryDAT.

    Parameters
    ----------
    folder : path
        The bird's folder.
    out : path
        The folder to write.
    overwrite : bool
        Replace an earlier export there.

    Returns
    -------
    dict
        What was written, and what was left out.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("old").mkdir()
    >>> _ = Path("old/B7_trialdata_20200302090000.csv").write_text(
    ...     "session,index,type_,stimulus,class_,response,correct,rt,reward,punish,time\n"
    ...     "1,0,normal,a.wav,L,left,True,0.5,True,False,2020-03-02 09:00:10\n"
    ... )
    >>> _ = import_pyoperant("old", "B7", timezone="UTC")
    >>> export_pyoperant("B7", "back")["trials"]
    1
    """
    folder, out = Path(folder), claim_folder(out, overwrite, [folder])
    if not has_records(folder):
        raise OscineError(f"{folder} has no records. Name a bird's folder that has trials.")
    with closing(Records(folder)) as records:
        next(records.select("BEGIN"), None)  # One view throughout, though the box runs on.
        records.verify()
        last = _last_day(records)
        if not last:
            raise OscineError(f"{folder} has no trials yet.")
        # A name that people typed must not lead out of the folder.
        bird = re.sub(r"[^\w .+-]|^\.", "_", last[-1].bird or folder.resolve().name)
        names, summary = _file_names(records, bird), f"{bird[1:] or bird}.summaryDAT"
        # What an earlier export left must not pass for part of this one.
        entries = dict.fromkeys([*_exported_before(out), *names, summary, EXPORT_FILE])
        with result_folder(out, list(entries), [folder], overwrite) as fresh:
            trials = _write_trials(records, [fresh / name for name in names])
            write_text(fresh / summary, _summary(last))
            omitted = "SELECT iif(kind = 'shaping', kind, outcome), count(*) FROM trials WHERE NOT "
            left_out = dict(records.select(f"{omitted} {_HAS_A_ROW} GROUP BY 1"))
            result = {"trials": trials, "files": len(names), "left_out": left_out}
            simulated = records.state().get("kind") == "simulated"
            about = {"version": EXPORT_VERSION, "simulated": simulated, "names": [*names, summary]}
            ids = (row[0] for row in records.select("SELECT DISTINCT settings FROM trials"))
            write_json(fresh / EXPORT_FILE, about | result | made_by(folder, ids))
    return result


def _exported_before(out: Path) -> list[str]:
    made = read_export_file(out)
    return (
        [entry.name for entry in visible_entries(out) if entry.name in made.names] if made else []
    )


def _file_names(records: Records, bird: str) -> list[str]:
    """Imported trials go back to the file they came from, and the box's own to one for each day."""
    # Beside min(), SQLite gives the other columns of that same row.
    firsts = f"SELECT {_FILE}, min(seq), {_COLUMNS} FROM trials WHERE {_HAS_A_ROW}"
    stamps: dict[str, None] = {}
    for source, _, *row in records.select(f"{firsts} GROUP BY visit > 0, 1 ORDER BY visit > 0, 1"):
        first, named = _Trial(*row), TRIAL_FILE.fullmatch(source)
        stamp = Path(named["stamp"]).name if named else f"{first.local_time:%Y%m%d%H%M%S}"
        while stamp in stamps:
            stamp += "_"
        stamps[stamp] = None
    return [f"{bird}_trialdata_{stamp}.csv" for stamp in stamps]


def _write_trials(records: Records, paths: list[Path]) -> int:
    query = f"SELECT {_FILE}, {_COLUMNS} FROM trials WHERE {_HAS_A_ROW} ORDER BY visit > 0, 1, seq"
    files, count = groupby(records.select(query), key=lambda row: row[0]), 0
    for path, (_, rows) in zip(paths, files, strict=True):
        trials = [_Trial(*row[1:]) for row in rows]
        extras = [json.loads(trial.extra) for trial in trials]
        if trials[0].visit:
            further = _own_further_columns(trials, extras)
            cells = map(_own_cells, trials, extras, range(len(trials)))
        else:
            described = json.loads(records.document(trials[-1].settings))
            further = {_free_name(name): key for name, key in described["further_columns"].items()}
            as_written = described.get("as_written", ["response"])
            cells = map(partial(_imported_cells, as_written), trials, extras)
        keys = further.values()
        table = ([*row, *map(extra.get, keys)] for row, extra in zip(cells, extras, strict=True))
        write_rows(path, [*HEADER, *further], table)
        count += len(trials)
    return count


def _own_further_columns(trials: list[_Trial], extras: list[dict[str, Any]]) -> dict[str, str]:
    for trial, extra in zip(trials, extras, strict=True):
        if "stim_name" not in extra and trial.label not in (trial.answer, _class_of(trial, extra)):
            extra["stimulus_class"] = trial.label
    keys = dict.fromkeys(key for extra in extras for key in extra)
    return {_free_name(key): key for key in keys}


def _free_name(name: str) -> str:
    return f"stimulus_{name}" if column_name(name) in STANDARD else name


def _imported_cells(as_written: list[str], trial: _Trial, extra: dict[str, Any]) -> list[Any]:
    rt_s = trial.rt_s if extra.get("rt_from_onset_s") is None else extra["rt_from_onset_s"]
    cells = _cells(trial, [extra["session"], extra["index"]], trial.label, trial.response, rt_s)
    return [
        extra.get(f"{name}_as_written", cell) if name in as_written else cell
        for name, cell in zip(STANDARD, cells, strict=True)
    ]


def _own_cells(trial: _Trial, extra: dict[str, Any], index: int) -> list[Any]:
    return _cells(trial, [1, index], _class_of(trial, extra), trial.response, trial.rt_s)


def _class_of(trial: _Trial, extra: dict[str, Any]) -> str:
    """Old scripts expect L and R, unless the classes came from their own config."""
    if "stim_name" in extra and "right_is_high" not in extra:
        return trial.label
    if "stim_name" in extra and trial.answer and "to" in extra:  # A staircase asks for either end.
        return str(extra["to" if (trial.answer == "right") == extra["right_is_high"] else "from"])
    return _CLASS_OF_ANSWER.get(trial.answer, trial.answer or "none")


def _cells(
    trial: _Trial, place: list[int], label: str, response: str, rt_s: float | None
) -> list[Any]:
    correct = None if trial.correct is None else bool(trial.correct)
    reward = "error" if trial.feed_failed else bool(trial.reward)
    outcome = [
        "center" if response == "centre" else response,
        correct,
        rt_s,
        reward,
        bool(trial.punish),
    ]
    # pyoperant omits a fraction of zero, which stops pandas from reading the column as times.
    time = trial.local_time.isoformat(" ", "microseconds" if trial.visit else "auto")
    return [*place, trial.kind, trial.stimulus, label, *outcome, time]


def _last_day(records: Records) -> list[_Trial]:
    query = f"SELECT {_COLUMNS} FROM trials WHERE day = (SELECT max(day) FROM trials) ORDER BY time"
    return [_Trial(*row) for row in records.select(query)]


def _summary(day: list[_Trial]) -> str:
    """Scripts take the first line that says "failures today", so the order is fixed."""
    lines = {
        "Trials this session": len(day),
        "Last trial run @": day[-1].local_time.ctime(),
        "Feeder ops today": sum(trial.reward for trial in day),
        "Hopper failures today": sum(trial.feed_failed for trial in day),
        "Hopper won't go down failures today": 0,
        "Hopper already up failures today": 0,
        "Responses during feed": 0,
        "Rf'd responses": sum(trial.outcome == "answered" for trial in day),
    }
    return "".join(f"{label}: {value}\n" for label, value in lines.items())
