"""Imported trials are records like any other, with the `stage` `pyoperant` or `decide`.

Trial files are read from the bird's folder and up to three levels below it. Files of other birds,
of perch visits or of playback alone are named and left out. So are a torn last row, empty files and
repeated rows. Any other bad row stops the import, with its file and line.

| Old column | Becomes |
|---|---|
| `type_` | `kind` |
| `class_` | `class`, and its side as `answer` |
| `response` | `response`, with the old spelling in `response_as_written` |
| `rt` | `rt_s` |
| `reward` | `reward`, where `error` is a reward with a `fed_s` of 0 |
| `time` | `local_time`, and `time` in UTC |
| Your own columns | The same, as text, with `pyoperant_` before a name that is taken |

`session`, `index`, `stimulus`, `correct` and `punish` are kept, and `source_file` names the file.
`visit` is 0. `fed_s` comes from the run's snapshot, and is empty without one. `day` turns at
midnight, or in the dark if the lights are on then. Staircase trials get `continuum` and `position`,
except for a sound that is in several lists. pyoperant recorded no pecks, onsets or free food.

Among imported trials, a sound is known by its whole path, so one that was moved is `novel` again.
In the box's later trials, a sound whose file name the bird has heard is not `novel`.

Until 2019, a response was written as a class, such as `L`. A class's side comes from the first of
these that shows it: the file's responses, the run's snapshot, `config.json`, and the name. A class
whose scores fit no one side gets no `answer`.

pyoperant writes `none` for a bird that held back. That becomes `nogo` if it was ever scored as
correct and there is one key for go. In arouse01's files, a skip is `nogo` too, probes have the kind
`probe`, and `ERR` is an `interrupted` trial. In theunissenlab's, a peck is `go`. A cell that gets
another meaning is also kept, as in `correct_as_written`.

| Files | Their `rt` starts at | `rt_s` counts from |
|---|---|---|
| pyoperant since 19 December 2014 | The sound's end | The end |
| pyoperant before that, or before `--rt-changed` | The onset | The end |
| Those with `early_rt` | 1 s after the onset | The end |
| arouse01's | `response_delay` after the onset | The onset |
| theunissenlab's | The onset | The onset |

The second and third rows need the sound's length. If the sound is not found, only `rt_from_onset_s`
is filled. `response_delay` comes from the run's file in `settings_files`, or else from the config.
Without either, `rt_s` is empty.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, tzinfo
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.audio import sound_info
from oscine.coded import Coded, coded
from oscine.files import PathLike, readable
from rig.pyoperant.config import Snapshot
from rig.pyoperant.decide import read_decide_log
from rig.pyoperant.designs.hours import day_starts_min
from rig.pyoperant.finding import DECIDE_SUFFIX
from rig.pyoperant.folder import OldFolder, file_name, old_path, open_folder, read_export_file, some
from rig.pyoperant.times import offsets_from_utc_s, utc_offsets_s
from rig.pyoperant.trial_file import TrialFile, read_trial_file
from rig.pyoperant.withholding import score_withholding
from rig.records.reading import Columns
from rig.records.store import TRIAL_COLUMNS

# The day on which pyoperant began to count reaction times from the end of the sound.
RT_CHANGED = date(2014, 12, 19)
OWN_COLUMNS = ("session", "index", "source_file", "rt_from_onset_s", "local_time")
_KINDS = {"normal", "correction", "remedial", "probe", "shaping", "preference", "playback"}


@dataclass
class History:
    bird: str
    trials: Columns = field(default_factory=dict)
    """Named as by `rig.read_trials`. Empty if there are none."""
    files: list[TrialFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Whatever was left out, or could not be read in full."""


def read_pyoperant(folder: PathLike, *, rt_changed: date = RT_CHANGED) -> History:
    r"""Read the trials of a pyoperant or decide folder without importing them.

    Parameters
    ----------
    folder : path
        A bird's folder, with pyoperant's trial CSVs or decide's logs.
    rt_changed : date
        The day from which the lab's pyoperant counted `rt` from the end of the sound.

    Returns
    -------
    History
        Its `trials` are columns, named as by `rig.read_trials`. Its `notes` say what was left out.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("old").mkdir()
    >>> _ = Path("old/B7_trialdata_20200302090000.csv").write_text(
    ...     "session,index,type_,stimulus,class_,response,correct,rt,reward,punish,time\n"
    ...     "1,0,normal,a.wav,L,left,True,0.5,True,False,2020-03-02 09:00:10\n"
    ... )
    >>> read_pyoperant("old").trials["rt_s"]
    array([0.5])
    """
    return read_history(open_folder(folder), None, rt_changed)


def read_history(old: OldFolder, zone: tzinfo | None, rt_changed: date) -> History:
    history = History(old.bird)
    files = [
        read_decide_log(path)
        if path.suffix.lower() == DECIDE_SUFFIX
        else read_trial_file(path, old.config or Snapshot())
        for path in old.trial_files
    ]
    history.notes += [note for file in files for note in file.notes]
    history.files = list(filter(len, files))
    if not history.files:
        return history
    score_withholding([file for file in history.files if file.program == "pyoperant"])
    length_s = cache(partial(_duration_s, old))
    for file in history.files:
        _complete(file, length_s, zone, rt_changed)
    trials = _joined(history.files)
    rows = _each_once(trials, history.notes)
    history.trials = trials = in_order(trials, rows)
    start = np.timedelta64(day_starts_min(old.config), "m")
    days = coded((trials["local_time"] - start).astype("M8[D]"))
    trials["day"] = Coded(np.array(days.values, "M8[D]").astype(str).tolist(), days.codes).array()
    trials["novel"] = first_hearings(trials["stimulus"], set())
    exported = read_export_file(old.path)
    simulated = exported is not None and exported.simulated
    alike = {"bird": old.bird, "visit": 0, "simulated": simulated}
    for name, value in alike.items():
        trials[name] = np.array([value], object if isinstance(value, str) else None).repeat(
            len(rows)
        )
    _place_on_continua(trials, old)
    history.notes += _remarks(trials, old)
    return history


def key_of(typed_name: str) -> str:
    """What a lab's own column is called in the records."""
    taken = typed_name in {*TRIAL_COLUMNS, *OWN_COLUMNS} or typed_name.endswith("_as_written")
    return f"pyoperant_{typed_name}" if taken else typed_name


def in_order(trials: Columns, rows: NDArray[np.intp]) -> Columns:
    """Those rows. The columns are taken out of `trials`, so that no two copies are held."""
    if np.array_equal(rows, np.arange(len(trials["kind"]))):
        return trials
    return {name: trials.pop(name)[rows] for name in list(trials)}


def first_hearings(stimuli: NDArray[np.object_], heard: set[str]) -> NDArray[np.bool_]:
    """Which entries are the first of their stimulus. `heard` gains them."""
    names = coded(stimuli)
    is_first = np.diff(np.maximum.accumulate(names.codes), prepend=-1) > 0
    is_new = names.map(lambda name: bool(name) and name not in heard)  # No name, no sound.
    heard.update(filter(None, names.values))
    return np.asarray(is_first & is_new.array(bool))


def _complete(
    file: TrialFile, length_s: Callable[[str], float], zone: tzinfo | None, rt_changed: date
) -> None:
    columns = file.columns
    if "time" in columns:
        columns["utc_offset_s"] = offsets_from_utc_s(columns["time"], zone)
        columns["local_time"] = columns["time"] + columns["utc_offset_s"].astype("m8[s]")
    else:
        columns["utc_offset_s"] = utc_offsets_s(columns["local_time"], zone)
        columns["time"] = columns["local_time"] - columns["utc_offset_s"].astype("m8[s]")
    columns["source_file"] = np.array([readable(file.path.name)], object).repeat(len(file))
    columns["stage"] = np.array([file.program], object).repeat(len(file))
    start_s = file.rt_after_onset_s
    # One file is one run of the program, so its first trial dates the code that wrote all of it.
    is_old = file.program == "pyoperant" and columns["local_time"][0] < np.datetime64(rt_changed)
    if start_s is None and is_old and "answers_from" not in {*columns, *file.further}:
        start_s = 0.0
    if start_s is not None:
        columns["rt_from_onset_s"] = columns["rt_s"] + start_s
        columns["rt_s"] = columns["rt_from_onset_s"] - coded(columns["stimulus"]).map(
            length_s
        ).array(float)
    for typed_name, cells in file.further.items():
        columns[key_of(typed_name)] = cells.array()


def _duration_s(old: OldFolder, stimulus: str) -> float:
    path = old.find(old_path(stimulus)) if file_name(stimulus) else None
    return sound_info(path).duration_s if path else np.nan


def _joined(files: list[TrialFile]) -> Columns:
    """A column that a file lacks is empty or NaN in its rows."""
    types = {name: column.dtype for file in files for name, column in file.columns.items()}
    return {
        name: np.concatenate(
            [
                file.columns[name]
                if name in file.columns
                else np.full(len(file), "" if dtype.kind == "O" else np.nan, dtype)
                for file in files
            ]
        )
        for name, dtype in types.items()
    }


def _each_once(trials: Columns, notes: list[str]) -> Any:
    """The rows in order of time, without those of a file that was copied within the folder."""
    if (np.diff(trials["time"]) > np.timedelta64(0)).all():
        return np.arange(len(trials["time"]))
    order = np.lexsort((trials["index"], trials["session"], trials["time"]))
    repeated = np.ones(len(order), bool)
    repeated[0] = False
    for name in ("time", "session", "index", "stimulus"):
        repeated[1:] &= trials[name][order[1:]] == trials[name][order[:-1]]
    for name, count in Counter(trials["source_file"][order[repeated]]).items():
        notes.append(f"{name}: {count} rows repeat other rows, and are left out.")
    return order[~repeated]


def _place_on_continua(trials: Columns, old: OldFolder) -> None:
    """Staircase trials are written like any other, but the config knows each sound's step."""
    if old.config is None or "continuum" in trials or "position" in trials:
        return
    places: dict[str, list[tuple[str, int, str]]] = {}
    for continuum, names in old.config.continua().items():
        for position, name in enumerate(names, 1):
            sound = str(old_path(old.config.stims.get(name, name)))
            places.setdefault(file_name(sound), []).append((continuum, position, sound))
    if not places:
        return
    found = {}
    for stimulus in set(trials["stimulus"]):
        whole = f"/{old_path(stimulus)}"
        fits = [p for p in places.get(file_name(stimulus), ()) if whole.endswith(f"/{p[2]}")]
        # An end that several continua share could have been played for any of them.
        found[stimulus] = fits[0][:2] if len(fits) == 1 else ("", np.nan)
    trials["continuum"] = np.array([found[name][0] for name in trials["stimulus"]], object)
    trials["position"] = np.array([found[name][1] for name in trials["stimulus"]], float)


def _remarks(trials: Columns, old: OldFolder) -> list[str]:
    remarks = []
    inside = {file.parent.relative_to(old.path).as_posix() for file in old.trial_files} - {"."}
    if inside:
        remarks.append(f"Trials were read from sub-folders: {some(sorted(inside))}.")
    if unknown := sorted(set(coded(trials["kind"]).values) - _KINDS):
        remarks.append(f"Trials of type {some(unknown)} keep that kind, and stay out of accuracy.")
    unsided = coded(trials["answer"]).map(lambda answer: not answer).array(bool)
    correct, response = trials["correct"][unsided], trials["response"][unsided]
    unsided[unsided] = (correct == 1) | ((correct == 0) & (response != "none"))
    if unsided.any():
        remarks.append(
            f"The scores of class {some(sorted(set(trials['class'][unsided])))} fit no one side in "
            f"{some(sorted(set(trials['source_file'][unsided])))}. Those {unsided.sum()} trials "
            "keep their `correct`, but have no `answer` and stay out of accuracy."
        )
    if "rt_from_onset_s" in trials:
        from_onset = ~np.isnan(trials["rt_from_onset_s"])
        lacking = int(np.isnan(trials["rt_s"][from_onset]).sum())
        remarks.append(
            f"{from_onset.sum()} reaction times were not counted from the sound's end, and are "
            "kept as rt_from_onset_s. Their rt_s takes off the sound's length, and is empty for "
            f"the {lacking} whose sound was not found."
        )
    if "answers_from" in trials and "rt_as_written" in trials:
        pecked = (trials["answers_from"] == "onset") & (trials["response"] == "go")
        if lacking := int(np.isnan(trials["rt_s"][pecked]).sum()):
            remarks.append(
                f"{lacking} pecks have no rt_s: their rt counts from response_delay, which neither "
                "the run's settings nor the config gives. It is kept as rt_as_written."
            )
    return remarks
