"""The trial logs of decide have one JSON object on each line, and one file for each program.

The format follows melizalab/decide at 057bf49, and was tested on made-up logs.

Trials of `gng.js` become `normal` or `correction`, or `probe` if the stimulus has no right or wrong
answer. Those of `shape.js` and `zf-shape.js` become `shaping`, and those of `preftest.js` become
`preference`. Trials of other programs, and torn lines, are named and left out.

A `timeout` becomes `nogo` in a go/no-go run, and no response in a run with a choice. `time` is that
of the answer, and not of the trial's start. `rtime` becomes `rt_s`, from the end of the sound.
`category` and `trial` become `class` and `index`, and `session` counts the program's starts.
`result` becomes `reward` or `punish`, and `fed_s` is the run's `feed_duration`.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from oscine.coded import coded
from oscine.errors import OscineError
from oscine.files import read_text
from rig.pyoperant.trial_file import TrialFile

MAX_LOG_BYTES = 2_000_000_000
# Until May 2015 decide counted milliseconds, and since then microseconds.
_LEAST_MICROSECONDS = 1e14
_PORTS = {"peck_left": "left", "peck_center": "centre", "peck_right": "right", "timeout": "none"}
_READ = {"time", "subject", "trial", "stimulus", "category", "response", "correct", "rtime"}
_TYPES = {"time": int, "session": int, "index": int, "correct": float, "rt_s": float}
_TYPES |= {"fed_s": float, "reward": bool, "punish": bool}

Entry = dict[str, Any]


@dataclass
class _Run:
    """From one start of the program to the next."""

    start: Entry = field(default_factory=dict)
    trials: list[tuple[int, Entry]] = field(default_factory=list)


class _Task:
    """Which responses each stimulus allows, and which of them are correct."""

    def __init__(self, run: _Run) -> None:
        self.options: dict[str, dict[str, Any]] = {}
        for each in run.start.get("stimset") or ():
            scores = {key: rule.get("correct") for key, rule in each.get("responses", {}).items()}
            self.options.setdefault(_stimulus(each["name"]), {}).update(scores)
        self.listed = set(self.options)
        for _, trial in run.trials:
            seen = self.options.setdefault(_stimulus(trial.get("stimulus")), {})
            seen.setdefault(trial["response"], trial.get("correct"))
        rules = list(self.options.values())
        self.keys = {key for each in rules for key in each} - {"timeout"}
        # Go/no-go may watch several keys, as long as no stimulus tells them apart.
        hits = {frozenset(key for key in self.keys if each.get(key) is True) for each in rules}
        keys_differ = len(hits - {frozenset()}) > 1 or any(
            len({each[key] for key in self.keys & set(each)}) > 1 for each in rules
        )
        withholds = any(each.get("timeout") is True for each in rules)
        has_one_key = bool(self.listed) and len(self.keys) == 1
        self.is_go_nogo = has_one_key or (withholds and not keys_differ)

    def response(self, key: str) -> str:
        if self.is_go_nogo:
            return "nogo" if key == "timeout" else "go"
        return _PORTS[key]

    def is_probe(self, trial: Entry) -> bool:
        name = _stimulus(trial["stimulus"])
        has_no_wrong_or_right = name in self.listed and len(set(self.options[name].values())) == 1
        has_choice = len(self.options[name]) > 1
        return not isinstance(trial.get("correct"), bool) or (has_no_wrong_or_right and has_choice)

    def answer(self, trial: Entry) -> str:
        """By the trial's own score first, since cues may give one sound several answers."""
        given, scores = self.response(trial["response"]), self.options[_stimulus(trial["stimulus"])]
        right = {self.response(key) for key, correct in scores.items() if correct is True}
        if self.is_go_nogo:
            return given if trial["correct"] else ({"go", "nogo"} - {given}).pop()
        if trial["correct"] and right <= {given}:
            right = {given}
        elif len(self.keys) == 2 and given != "none" and "none" not in right and len(right) < 2:
            other = {self.response(key) for key in self.keys} - {given}
            right = {given} if trial["correct"] else other
        return right.pop() if len(right) == 1 and "none" not in right else ""


def read_decide_log(path: Path) -> TrialFile:
    file = TrialFile(path, program="decide", as_written=())
    rows, further, foreign = [], [], 0
    for session, run in enumerate(_runs(path, file.notes), 1):
        known = [(line, trial) for line, trial in run.trials if _kind(trial)]
        foreign += len(run.trials) - len(known)
        line = known[0][0] if known else 0
        try:
            task = _Task(_Run(run.start, known))
            for line, trial in known:  # noqa: B007 (the error names it)
                rows.append(_row(trial, task, run.start) | {"session": session})
                further.append({key: trial[key] for key in trial if key not in _READ})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise OscineError(
                f"{path}, line {line}, is not a trial as decide writes it ({error}). "
                "Mend the line, or move the file."
            ) from error
    if foreign:
        file.notes.append(
            f"{path.name}: {foreign} trials are left out, as they come from none of decide's gng, "
            "shape and preftest."
        )
    if not rows:
        return file
    file.columns = {
        name: np.array([row[name] for row in rows], _TYPES.get(name, object)) for name in rows[0]
    }
    file.columns["time"] = file.columns["time"].astype("datetime64[us]")
    for name in dict.fromkeys(key for each in further for key in each):
        file.further[name] = coded([_text(each.get(name)) for each in further])
    return file


def _runs(path: Path, notes: list[str]) -> list[_Run]:
    runs = [_Run()]
    lines = read_text(path, limit_bytes=MAX_LOG_BYTES).split("\n")
    for number, line in enumerate(lines, 1):
        if not (line := line.strip("\0 \r")):
            continue
        try:
            entry = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            # The next run adds to the same file, so a power cut may have torn any line.
            notes.append(f"{path.name}, line {number}, is torn, and is left out: {line[:80]!r}.")
            if '"starting"' in line:
                runs.append(_Run())
            continue
        if entry.get("comment") == "starting":
            runs.append(_Run(entry))
        elif "comment" not in entry:
            runs[-1].trials.append((number, entry))
    return [run for run in runs if run.start or run.trials]


def _kind(trial: Entry) -> str | None:
    """Each program writes its own fields, and labs rename the programs."""
    if "response" not in trial or "position" in trial:
        return None
    if "correction" in trial:
        return None if "rtime" not in trial else "correction" if trial["correction"] else "normal"
    if "block" in trial:
        return "shaping"
    return "preference" if "result" in trial and "correct" not in trial else None


def _row(trial: Entry, task: _Task, start: Entry) -> Entry:
    per_s = 1e6 if trial["time"] >= _LEAST_MICROSECONDS else 1e3
    kind, answer, correct = _kind(trial), "", np.nan
    if kind in ("shaping", "preference"):
        response = _PORTS.get(trial["response"], "none")
    elif task.is_probe(trial):
        kind, response = "probe", task.response(trial["response"])
    else:
        answer, response = task.answer(trial), task.response(trial["response"])
        correct = trial["correct"] if response != "none" or trial["correct"] else np.nan
    # preftest writes "feed" for a sound that it played.
    fed = trial.get("result") == "feed" and kind != "preference"
    feed_ms = start.get("params", {}).get("feed_duration") if kind != "shaping" else None
    has_rt = trial.get("rtime") is not None and kind != "preference"
    return {
        "time": round(trial["time"] * (1e6 / per_s)),
        "kind": kind,
        "stimulus": _stimulus(trial.get("stimulus")),
        "class": _text(trial.get("category")),
        "answer": answer,
        "outcome": "no_response" if response == "none" else "answered",
        "response": response,
        "correct": correct,
        "rt_s": trial["rtime"] / per_s if has_rt else np.nan,
        "reward": fed,
        "fed_s": (feed_ms or np.nan) / 1000 if fed else 0.0,
        "punish": trial.get("result") == "punish",
        "index": int(trial["trial"]),
        "response_as_written": str(trial["response"]),
    }


def _stimulus(name: Any) -> str:
    """A list of names is played as one sequence."""
    return "+".join(name) if isinstance(name, list) else _text(name)


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
