"""Finds birds in Oscine and pyoperant folders, and gives their trials in one form."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field, fields
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.coded import Coded, coded, crossed
from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, visible_entries
from oscine.tables import column_name
from protocols.designs.trials import pecks_in_sound
from protocols.measures import Counts, ignored_share, performance, ports_of
from protocols.stimulus import GO_NOGO
from protocols.uncertainty import Answers
from rig.pyoperant.finding import trial_files_of
from rig.pyoperant.history import in_order, read_pyoperant
from rig.records.blocks import PECKS_IN_SOUND
from rig.records.exported import EXPORTED_FILES, is_export, read_export
from rig.records.identity import Identity, last_good_identity
from rig.records.reading import Columns, trial_columns
from rig.records.store import RECORDS_FILE, has_records

Rows = NDArray[np.intp]
_UNSCORED = len(fields(Counts))


@dataclass(frozen=True, eq=False)
class Bird:
    name: str
    trials: Columns
    """Named as by `rig.read_trials`, in order of time."""
    notes: list[str] = field(default_factory=list)
    subject: dict[str, Any] = field(default_factory=dict)
    """Its cohort, and the fields under `[subject]`."""
    _coded: dict[str, Rows] = field(default_factory=dict, init=False)
    _labels: dict[str, Coded] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.trials["kind"])

    def rows_of(self, kind: str) -> Rows:
        return self._rows_by_kind.get(kind, np.array([], np.intp))

    @cached_property
    def scored(self) -> Rows:
        """Answered normal trials that have a correct side."""
        rows = self.rows_of("normal")
        return np.asarray(rows[self._cells[rows] != _UNSCORED])

    def counts(self, rows: Rows) -> Counts:
        return Counts(*np.bincount(self._cells[rows], minlength=_UNSCORED)[:_UNSCORED].tolist())

    def answers(self, rows: Rows, *units: str) -> Answers:
        """Counts that allow for the trials that share a value of any of these columns."""
        return Answers.of(*(self.coded(name)[rows] for name in ("answer", "response", *units)))

    def coded(self, name: str) -> Rows:
        """A column as numbers, which compare far faster. Answers and responses are their ports."""
        if name not in self._coded:
            labels = self.labels(name)
            is_port = name in ("answer", "response")
            codes = labels.codes
            self._coded[name] = (
                ports_of(np.array(labels.values, object))[codes] if is_port else codes
            )
        return self._coded[name]

    def labels(self, name: str) -> Coded:
        """A column in whatever letter case. NaN, and a column that is not there, are empty text."""
        if name not in self._labels:
            column = self.column(name)
            found = Coded.constant("", len(self)) if column is None else coded(column)
            self._labels[name] = found.map(lambda value: "" if value != value else value).merged()
        return self._labels[name]

    def distinct(self, name: str, rows: Rows) -> int:
        return int(np.count_nonzero(np.bincount(self.labels(name).codes[rows])))

    def ignored_share(self, rows: Rows) -> float:
        outcomes = self.labels("outcome")
        counts = np.bincount(outcomes.codes[rows], minlength=len(outcomes.values))
        return ignored_share(outcomes.values, counts)

    def towards(self, rows: Rows) -> str:
        """The response that shares and biases count, in the task of the last of these trials."""
        responses = map(self.trials["response"].__getitem__, rows[::-1])
        last = next((each for each in responses if each not in ("none", "")), "")
        return "go" if last in GO_NOGO else "right"

    def timed_from(self, row: int) -> str:
        """Whether a reaction time counts from the sound's "onset" or its "end"."""
        return "onset" if self.from_onset[row] else "end"

    @cached_property
    def from_onset(self) -> NDArray[np.bool_]:
        return self.labels("answers_from").map(lambda origin: origin == "onset").array(bool)

    def column(self, typed: str) -> NDArray[Any] | None:
        """A column in whatever letter case, or None if this bird has no such column."""
        if typed in self.trials:
            return self.trials[typed]
        matches = (name for name in self.trials if column_name(name) == column_name(typed))
        return self.trials.get(next(matches, ""))

    def groups(self, rows: Rows, *names: str) -> Iterator[tuple[tuple[Any, ...], Rows]]:
        """Some rows divided by the values of columns, in order of first appearance."""
        columns = map(self.labels, names)
        keys = crossed(*(Coded(each.values, each.codes[rows]) for each in columns))
        return ((key, rows[members]) for key, members in keys.members())

    @cached_property
    def _rows_by_kind(self) -> dict[str, Rows]:
        return {kind: rows for (kind,), rows in self.groups(np.arange(len(self)), "kind")}

    @cached_property
    def _cells(self) -> Rows:
        """For each trial, the place of the field of `Counts` that it adds to."""
        pairs = crossed(self.labels("answer"), self.labels("response"))
        return pairs.map(lambda pair: _cell(*pair)).array(np.intp)


def _cell(answer: str, response: str) -> int:
    return (*astuple(performance(["normal"], [answer], [response])), 1).index(1)


def find_folders(inputs: Iterable[PathLike]) -> list[Path]:
    """Each input is a bird's folder, or a folder of those."""
    found: dict[Path, Path] = {}
    for given in map(Path, inputs):
        if not given.is_dir():
            raise MissingFile(f"There is no folder {given}. Name a bird's folder.")
        inside = [given] if _is_bird(given) else list(filter(_is_bird, visible_entries(given)))
        if not inside:
            raise OscineError(
                f"{given} holds no trials: neither it nor a folder in it has records.sqlite, "
                "an export's trials.csv, BIRD_trialdata_*.csv or a log of decide."
            )
        found |= {folder.resolve(): folder for folder in inside}
    if not found:
        raise OscineError("Name a bird's folder, or a folder of birds.")
    return list(found.values())


def read_bird(folder: PathLike, since: date | None = None, until: date | None = None) -> Bird:
    """The trials of the days from `since` to `until`, both included. There may be none."""
    folder = Path(folder)
    if has_records(folder):
        trials, (identity, notes) = (
            trial_columns(folder, [PECKS_IN_SOUND]),
            last_good_identity(folder),
        )
    elif is_export(folder):
        trials, identity, notes = read_export(folder)
    else:
        history = read_pyoperant(folder)
        trials, identity, notes = history.trials, Identity(), history.notes
    if "pecks" in trials:
        timing = trials["onset_s"], trials["offset_s"]
        trials[PECKS_IN_SOUND] = pecks_in_sound(trials.pop("pecks"), *timing)
    if not len(trials.get("kind", ())):
        return Bird(folder.resolve().name, {"kind": np.array([], object)}, notes)
    name = trials["bird"][-1] or folder.resolve().name
    cohort = identity.cohort or trials.get("cohort", [""])[-1]
    subject = {"cohort": cohort, **identity.subject_fields}
    rows = np.argsort(trials["time"], kind="stable")
    _number_returns(trials, rows)
    if since:
        rows = rows[trials["day"][rows] >= since.isoformat()]
    if until:
        rows = rows[trials["day"][rows] <= until.isoformat()]
    return Bird(name, in_order(trials, rows), notes, subject)


def files_of(folder: Path) -> list[Path]:
    """Where a bird's trials are read from."""
    if has_records(folder):
        return [folder / RECORDS_FILE]
    if is_export(folder):
        return [folder / name for name in EXPORTED_FILES if (folder / name).exists()]
    return [file for files in trial_files_of(folder).values() for file in files]


def _number_returns(trials: Columns, rows: Rows) -> None:
    """A return to a stage gets a name of its own, so that it is not pooled with the first visit."""
    stages, visit = coded(trials["stage"]), trials["visit"][rows]
    starts = np.flatnonzero(np.diff(stages.codes[rows]) | np.diff(visit)) + 1
    visits: dict[str, dict[int, int]] = defaultdict(dict)
    for start, own in zip([0, *starts], np.split(rows, starts), strict=True):
        seen = visits[stage := stages.values[stages.codes[own[0]]]]
        if (number := seen.setdefault(visit[start], len(seen) + 1)) > 1:
            trials["stage"][own] = f"{stage} (visit {number})"


def _is_bird(folder: Path) -> bool:
    return folder.is_dir() and (
        has_records(folder) or is_export(folder) or bool(trial_files_of(folder))
    )
