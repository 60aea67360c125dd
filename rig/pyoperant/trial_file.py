"""One trial CSV of pyoperant or a fork, as columns with Oscine's names and meanings."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.coded import Coded, coded, crossed
from oscine.tables import Table, column_name, read_table
from rig.pyoperant.config import PORTS, Snapshot, load_config
from rig.pyoperant.finding import snapshots_of
from rig.pyoperant.times import TIME, WHOLE_CLOCK, read_times
from rig.records.reading import Columns

HEADER = (
    "session", "index", "type_", "stimulus", "class_", "response",
    "correct", "rt", "reward", "punish", "time",
)  # fmt: skip
STANDARD = tuple(map(column_name, HEADER))
USUAL_SIDES = {"l": "left", "r": "right", "c": "centre", **PORTS}
_RESPONSES = {**PORTS, "go": "go", "nogo": "nogo", "none": "none", "": "none"}
_OPPOSITE = {"left": "right", "right": "left", "go": "nogo", "nogo": "go"}
_FLAGS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}
_SCORES = {**_FLAGS, "": np.nan, "none": np.nan, "nan": np.nan}
_FEED_ERROR = -1.0
# TwoAltChoice's variant for early responses starts its clock this long after the sound's onset.
_EARLY_CLOCK_S = 1.0
# arouse01's go/no-go. A response is written as the class that its key stands for.
FORK_ANSWERS = {"sPlus": "go", "sMinus": "nogo", "probePlus": "go", "probeMinus": "nogo"}
_FORK_RESPONSES = {"splus": "go", "sminus": "nogo", "none": "nogo", "err": "none"}
# theunissenlab's interrupt task.
_INTERRUPT = (
    "session", "index", "time", "stimulus_name", "condition_name",
    "response", "correct", "rt", "reward", "max_wait",
)  # fmt: skip
_KIND_OF_CONDITION = {"probe": "probe", "playback": "playback"}
_WITHOUT_ANSWERS = {
    "perch_strt": "visits to perches, and no trials",
    "intertrial_interval": "playbacks, and no answers",
}
_TIME_SPAN = re.compile(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)")

Seen = list[tuple[str, str, float]]
"""Each class, response as written and score that occur together."""


@dataclass
class TrialFile:
    path: Path
    columns: Columns = field(default_factory=dict)
    further: dict[str, Coded] = field(default_factory=dict)
    """The lab's own columns, under their names as typed."""
    snapshot: Snapshot = field(default_factory=Snapshot)
    notes: list[str] = field(default_factory=list)
    program: str = "pyoperant"
    as_written: tuple[str, ...] = ("response",)
    """The columns that an export takes from `NAME_as_written`."""
    rt_after_onset_s: float | None = None
    """When `rt` starts, if that is not at the end of the sound."""
    unscored: dict[str, Coded] = field(default_factory=dict)
    """The cells that `score` gives another meaning."""

    def __len__(self) -> int:
        return len(self.columns.get("kind", ()))

    def keep_as_written(self, name: str, cells: Coded) -> None:
        self.columns[f"{name}_as_written"] = _mapped(cells, str)
        self.as_written += (name,)

    def score(self, answer: Any, response: Any) -> None:
        """As go/no-go, where holding back is an answer."""
        answered = response != "none"
        self.columns |= {
            "answer": _mapped(answer, str),
            "response": _mapped(response, str),
            "outcome": _mapped(answered, lambda was: "answered" if was else "interrupted"),
            "correct": np.where(answered & (answer != ""), answer == response, np.nan),
        }
        for name, cells in self.unscored.items():
            self.keep_as_written(name, cells)


def read_trial_file(path: Path, config: Snapshot) -> TrialFile:
    """Today's `config` gives what the file and its snapshot do not show."""
    file = TrialFile(path)
    if _lacks_a_whole_header(path):
        file.notes.append(f"{path.name} is empty, or cut off in its header.")
        return file
    with path.open("rb") as opened:
        names = set(re.findall(r"\w+", opened.read(4096).decode("latin-1").lower()))
    for name in names & _WITHOUT_ANSWERS.keys() if "response" not in names else ():
        file.notes.append(f"{path.name} is left out, as it holds {_WITHOUT_ANSWERS[name]}.")
        return file
    layout = _INTERRUPT if "condition_name" in names and "class_" not in names else STANDARD
    table = _without_torn_row(read_table(path, layout, log=True), file.notes)
    if not len(table):
        return file
    if layout is _INTERRUPT:
        _read_interrupt(file, table)
    else:
        _read_standard(file, table, config)
    for name in (name for name in table.columns if name not in layout):
        file.further[table.typed_names[name]] = table.coded(name, allow_empty=True)
    return file


def _read_standard(file: TrialFile, table: Table, config: Snapshot) -> None:
    _read_snapshot(file)
    labels = table.coded("class", allow_empty=True)
    scores = _decoded(table, "correct", _SCORES)
    reward = _decoded(table, "reward", {**_FLAGS, "": 0.0, "error": _FEED_ERROR}).array(float)
    written = table.coded("response", allow_empty=True)
    file.unscored = {"correct": table.coded("correct", allow_empty=True)}
    file.columns = _places(table) | {
        "kind": _mapped(table.coded("type"), str.lower),
        "stimulus": _mapped(table.coded("stimulus", allow_empty=True), str),
        "class": _mapped(labels, str),
        "rt_s": table.numbers("rt", allow_empty=True),
        "reward": reward != 0,
        "fed_s": np.where(reward == 1, _feeds_s(labels, file.snapshot), 0.0),
        "punish": _decoded(table, "punish", {**_FLAGS, "": 0.0}).array(bool),
        "response_as_written": _mapped(written, str),
    }
    delay_s = file.snapshot.response_delay
    in_forks_words = set(labels.values) <= FORK_ANSWERS.keys() and not PORTS.keys() & written.values
    if in_forks_words and (("subject" in table and "block" in table) or delay_s is not None):
        _read_fork(file, table, config.response_delay if delay_s is None else delay_s)
        return
    seen = crossed(labels, written, scores).values
    sides = {**config.sides, **file.snapshot.sides, **_sides_shown(seen)}
    response = _responses(table, written, sides)
    answers = _answers(seen, dict(zip(written.values, response.values, strict=True)), sides)
    file.columns |= {
        "answer": _mapped(labels, answers.get),
        "outcome": _mapped(response, lambda word: "no_response" if word == "none" else "answered"),
        "response": _mapped(response, str),
        "correct": scores.array(float),
    }
    if "early_rt" in table:
        file.rt_after_onset_s = _EARLY_CLOCK_S
        file.keep_as_written("rt", table.coded("rt", allow_empty=True))


def _read_fork(file: TrialFile, table: Table, delay_s: float | None) -> None:
    """arouse01's go/no-go, whose clock starts `response_delay` after the sound's onset."""
    columns = file.columns
    response = _mapped(columns["response_as_written"], lambda w: _FORK_RESPONSES.get(w.lower(), ""))
    for row in np.flatnonzero(response == "")[:1].tolist():
        word = columns["response_as_written"][row]
        raise table.error(row, "response", f"'{word}' is none of sPlus, sMinus, none and ERR.")
    file.unscored |= {
        name: table.coded(name, allow_empty=True) for name in ("type", "rt", "punish")
    }
    file.score(_mapped(columns["class"], FORK_ANSWERS.get), response)
    columns["kind"][_mapped(columns["class"], lambda label: label.startswith("probe"), bool)] = (
        "probe"
    )
    columns["rt_s"] = np.where(response == "none", np.nan, columns["rt_s"])
    columns["rt_s"] += np.nan if delay_s is None else delay_s
    columns["answers_from"] = _mapped(response, lambda _: "onset")
    # The fork writes True even in a block whose timeouts are switched off.
    if "block" in table:
        columns["punish"] &= _mapped(
            table.coded("block", allow_empty=True), file.snapshot.punishes_in, bool
        )


def _read_interrupt(file: TrialFile, table: Table) -> None:
    labels = _mapped(table.coded("condition_name"), str)
    pecked = _decoded(table, "response", _SCORES).array(float)
    reward = _decoded(table, "reward", {**_FLAGS, "": 0.0}).array(float) == 1
    kind = _mapped(labels, lambda name: _KIND_OF_CONDITION.get(name.lower(), "normal"))
    correct = np.where(kind == "normal", _decoded(table, "correct", _SCORES).array(float), np.nan)
    file.as_written = ()
    file.further["answers_from"] = Coded.constant("onset", len(table))
    file.further["max_wait"] = table.coded("max_wait", allow_empty=True)
    file.columns = _places(table) | {
        "kind": kind,
        "stimulus": _mapped(table.coded("stimulus_name"), str),
        "class": labels,
        "rt_s": _time_spans_s(table, "rt"),
        "reward": reward,
        "fed_s": np.where(reward, np.nan, 0.0),
        "punish": np.zeros(len(table), bool),
        "response_as_written": _mapped(table.coded("response", allow_empty=True), str),
    }
    answer = np.where(np.isnan(correct), "", np.where(pecked == correct, "go", "nogo"))
    unasked = np.isnan(pecked) | (kind == "playback")
    file.score(answer, np.where(unasked, "none", np.where(pecked == 1, "go", "nogo")))
    file.columns["outcome"][kind == "playback"] = "played"


def _places(table: Table) -> Columns:
    return {
        "local_time": read_times(table),
        "session": table.integers("session"),
        "index": table.integers("index"),
    }


def _time_spans_s(table: Table, column: str) -> NDArray[np.float64]:
    """Python writes a span of time as 0:00:01.250000."""
    cells = []
    for cell in table.cells[column]:
        if span := _TIME_SPAN.fullmatch(cell):
            cell = str(3600 * int(span[1]) + 60 * int(span[2]) + float(span[3]))
        cells.append("" if cell.lower() == "nan" else cell)
    return replace(table, cells={column: cells}).numbers(column, allow_empty=True)


def _read_snapshot(file: TrialFile) -> None:
    path = next((each for each in snapshots_of(file.path) if each.is_file()), None)
    if path and path.stat().st_size:
        snapshot, fault = load_config(path, Snapshot)
        file.snapshot = snapshot or file.snapshot
        if fault:
            file.notes.append(
                f"{path.name}, the settings of one run, is not read in full: {fault}."
            )


def _lacks_a_whole_header(path: Path) -> bool:
    headers = [",".join(names).encode() for names in (HEADER, _INTERRUPT)]
    if path.stat().st_size > 4096:
        return False
    written = path.read_bytes().rstrip(b"\0").strip()
    return any(written != header and header.startswith(written) for header in headers)


def _without_torn_row(table: Table, notes: list[str]) -> Table:
    if not len(table):
        return table
    rows = list(map(table.row, range(max(0, len(table) - 5), len(table))))
    *earlier, last = (row["time"].partition(":")[2] for row in rows)
    whole_length = max(map(len, earlier), default=WHOLE_CLOCK)
    later = list(rows[-1].values())[table.columns.index("time") + 1 :]
    unread = [not TIME.fullmatch(row["time"]) for row in rows[-2:]]
    # A column that no row can read is a fault of the whole file, and is reported as one.
    torn = unread[-1] and (not unread[0] or table.ends_mid_line or not last)
    if table.ends_mid_line and not any(later):
        torn |= len(last) < whole_length
    if table.ends_mid_line and "max_wait" in table and not rows[-1]["max_wait"]:
        torn = True
    where = f"{table.path.name}, line {table.lines[-1]},"
    if torn:
        row = ",".join(rows[-1].values()).rstrip(",")
        notes.append(f"{where} is a torn last row, and is left out: {row!r}.")
        return table.select(range(len(table) - 1))
    if table.ends_mid_line and later:
        notes.append(f"{where} has no line ending, so its last cells may be cut short.")
    return table


def _mapped(cells: Any, change: Any, dtype: type = object) -> NDArray[Any]:
    """Work out each distinct cell once. Equal texts then share one object too."""
    changed = (cells if isinstance(cells, Coded) else coded(cells)).map(change)
    return (changed.map(sys.intern) if dtype is object else changed).array(dtype)


def _decoded(table: Table, column: str, codes: Mapping[str, float]) -> Coded:
    cells = table.coded(column, allow_empty=True)
    if (row := cells.first_row(lambda cell: cell.lower() not in codes)) is not None:
        raise table.error(row, column, f"'{table.row(row)[column]}' is neither True nor False.")
    return cells.map(lambda cell: codes[cell.lower()])


def _sides_shown(seen: Seen) -> dict[str, str]:
    """Responses that name a port show each class's side, whatever the config says today."""
    pecks = [(label, _RESPONSES.get(word.lower()), right) for label, word, right in seen]
    two_ports = all(port != "centre" for _, port, _ in pecks)
    shown = {}
    for label in {label for label, _, _ in seen}:
        hits = {port for each, port, right in pecks if each == label and right == 1}
        misses = {port for each, port, right in pecks if each == label and right == 0}
        ports = hits or {_OPPOSITE.get(port or "") for port in misses if two_ports}
        if len(ports) == 1 and (port := ports.pop()):
            shown[label] = port
    return shown


def _side_of(label: str, sides: Mapping[str, str]) -> str:
    return sides.get(label) or USUAL_SIDES.get(label.lower(), "")


def _responses(table: Table, written: Coded, sides: Mapping[str, str]) -> Coded:
    """Until 2019 a response was written as the class that its port stood for."""
    ports = written.map(lambda word: _RESPONSES.get(word.lower()) or _side_of(word, sides))
    if (row := ports.first_row(lambda port: not port)) is not None:
        remedy = "If it is a class, add a config.json that gives it a component."
        raise table.error(row, "response", f"'{written.tolist()[row]}' names no port. {remedy}")
    return ports


def _answers(seen: Seen, ports: Mapping[str, str], sides: Mapping[str, str]) -> dict[str, str]:
    """Each class's correct side. It is left empty where pyoperant scored the class otherwise."""
    answers = {label: _side_of(label, sides) for label, _, _ in seen}
    for label, word, correct in seen:
        is_scored = not np.isnan(correct) and ports[word] != "none"
        if is_scored and (answers[label] == ports[word]) != (correct == 1):
            answers[label] = ""
    return answers


def _feeds_s(labels: Any, snapshot: Snapshot) -> NDArray[np.float64]:
    """Today's config may not be the one that a trial ran under, so only a snapshot counts."""
    known = {label: each.reward_value for label, each in snapshot.classes.items()}
    return _mapped(labels, lambda label: known.get(label) or np.nan, float)
