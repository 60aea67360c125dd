"""Each trial, peck and event becomes a row of the records.

A missing number is NaN, and missing text is empty. Times of a trial that end in `_s` count from its
start, which as a rule is a peck.

| Column of a trial | Meaning |
|---|---|
| `bird`, `cohort` | As in the experiment |
| `trial` | Its number, from 1 over the whole study |
| `time`, `local_time`, `utc_offset_s` | Its start, in UTC and on the lab's clock |
| `day` | The date of the last dawn |
| `stage` | The stage's name |
| `visit` | A number that goes up whenever a stage is entered |
| `kind` | `normal`, `correction`, `remedial`, `probe`, `shaping`, `preference` or `playback` |
| `schedule` | The reinforcement in force, such as `VR2.5` |
| `stimulus`, `stimulus_sha256`, `class` | The file, the hash of what was played, and its class |
| `answer` | The response that is correct, if one is |
| `novel` | Whether this was the bird's first hearing of the sound |
| `outcome` | `answered`, `no_response`, `sound_failed`, `interrupted`, `aborted` or `played` |
| `response` | `left`, `right`, `centre`, `go`, `nogo` or `none` |
| `correct` | 1 or 0, or NaN if the bird did not answer or no answer was correct |
| `onset_s`, `offset_s` | When the sound began and ended at the speaker |
| `rt_s` | From the sound's end to the answer, or from its onset if `answers_from` says so |
| `cut` | With answers from the onset, whether a peck ended the sound |
| `duration_s` | To the end of the feed or timeout |
| `reward`, `fed_s` | Whether food was earned, and how much was given (0 if the feed failed) |
| `punish` | Whether a timeout was earned, even one of 0 s |
| `after_free_food` | Whether there had been free food that day |
| `simulated` | Whether no bird was there |
| `clock_synchronised` | Whether a time server vouched for the time |
| `settings` | The hash of Oscine's version, the experiment, stimuli, calibration and seed |
| `pecks` | Every peck, as JSON |

The stages' own columns follow, and then those of the stimulus table. The latter stay text as typed,
so `007` is never 7. One whose name is taken gets `stimulus_` before it.

A peck has its `trial`, `time_s`, `port` and the trial's `phase`, such as `playing`. Pecks since the
last trial have negative times. While trials are suspended, pecks are only counted.

An event has a `time`, a `kind`, a `message`, and `details` as JSON. These are the kinds.

- `start`, `stop` and `unclean_stop` mark the box's runs. The last has `lost_trial` if one was known
  to be under way, and that number is used again.
- `mode` is a change of mode, `clock` a jump of the clock, and `settings` an edit.
- `day` has the day's trials, pecks, and earned and free food. It is written at the next dawn.
- `keeper` says why the keeper took over, and what food it gave on each date.
- `fed_by_hand` says how much of the food that people asked for the bird really had.
- `simulation` and `import` have the version, settings and input files of either.
- `alert`, `recovered`, `alert_sent`, `alert_failed`, `sound_failed` and `exception` mark trouble.
- `weight`, `food_check`, `water_check` and `note` are people's entries. `done_s` is when they were
  really done. A correction has `corrects` or `instead_of`, and `withdrawn` if nothing replaces it.
- `pause`, `resume`, `feed`, `stop_feed`, `acknowledge`, `reload` and `edit` are commands. Like
  entries, they say who gave them.
- `stage`, `shaping`, `edited` and others are the protocol's notes.
"""

import difflib
import json
from collections import deque
from collections.abc import Callable
from typing import Any

from protocols.trial import Trial
from rig.box.loop import Callback
from rig.box.timekeeper import Timekeeper
from rig.experiment.schedule import Schedule
from rig.experiment.setup import Setup
from rig.records.recorder import Recorder
from rig.records.store import Row, event_row
from rig.welfare.care import Tally

RECENT_LINES = 8


class Journal:
    def __init__(
        self,
        setup: Setup,
        recorder: Recorder,
        time: Timekeeper,
        schedule: Schedule,
        told: Callable[[str], object],
    ) -> None:
        self.recent: deque[str] = deque(maxlen=RECENT_LINES)
        self._setup = setup
        self._bird = setup.settings.bird_name(setup.folder)
        self._told = told
        self._recorder = recorder
        self._time = time
        self._local: Callable[[float], Any] = schedule.local

    def log(self, kind: str, message: str, **details: Any) -> None:
        wall_s = self._time.wall()
        self._recorder.add_event(event_row(round(wall_s, 6), kind, message, **details))
        self._tell(self._local(wall_s), f"ALERT: {message}" if kind == "alert" else message)

    def store_settings(self) -> None:
        """Store the settings that trials will point to, unless the records have them."""
        setup, batch = self._setup, self._recorder.batch
        if setup.design is None:
            return
        batch.documents.update(setup.documents)
        batch.state.update(
            settings=setup.settings_id, design=setup.design.fingerprint, seed=json.dumps(setup.seed)
        )
        self._recorder.save()

    def log_edits(self) -> None:
        setup = self._setup
        if setup.earlier_settings:
            old, new = map(json.loads, (setup.earlier_settings, setup.documents[setup.settings_id]))
            changed = [name for name in new if old[name] != new[name]]
            lines = difflib.unified_diff(old["file"].splitlines(), new["file"].splitlines(), n=0)
            edits = [line for line in list(lines)[2:] if not line.startswith("@@")]
            upgraded = "oscine_version" in changed
            if upgraded and not edits:  # A newer Oscine spells out more defaults.
                others = ("calibration", "design", "seed")
                changed = [name for name in others if not _is_kept(old[name], new[name])]
            message = f"The last run was with Oscine {old['oscine_version']}." * upgraded
            if edits or changed:
                message = f"{message} The settings changed. {' '.join(edits or changed)}".strip()
            self.log("settings", message, changed=changed, edits=edits, settings=setup.settings_id)

    def record(self, trial: Trial, state: str, today: Tally, then: Callback) -> None:
        """Store a trial and the study's state together, and call `then` once they are safe."""
        wall_s = round(self._time.wall_of(trial.started_s), 6)
        local = self._local(wall_s)
        row = _own_columns(trial) | {
            "bird": self._bird,
            "cohort": self._setup.settings.cohort,
            "time": wall_s,
            "day": today.date,
            "utc_offset_s": int(local.utcoffset().total_seconds()),
            "after_free_food": today.had_free_food,
            "simulated": self._setup.simulated,
            "clock_synchronised": self._time.synchronised,
            "settings": self._setup.settings_id,
        }
        self._recorder.batch.trials.append(row)
        self._recorder.batch.state.update(study=state, unfinished="", trials=str(trial.number))
        self.claim_folder()
        self._recorder.save(then)
        self._tell(local, _in_words(trial))

    def save_state(self, **state: str) -> None:
        self._recorder.batch.state.update(state)
        self._recorder.save()

    def claim_folder(self) -> None:
        self._recorder.batch.state["kind"] = "simulated" if self._setup.simulated else "real"

    def _tell(self, local: Any, message: str) -> None:
        line = f"{local.time().isoformat('seconds')} {message}"
        self.recent.append(line)
        self._told(line)


def _is_kept(old: Any, new: Any) -> bool:
    """Equal, but for keys that `new` adds."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_is_kept(value, new.get(key)) for key, value in old.items())
    return bool(old == new)


def _own_columns(trial: Trial) -> Row:
    stimulus = trial.stimulus
    return {
        "trial": trial.number,
        "stage": trial.stage,
        "visit": trial.visit,
        "kind": trial.kind,
        "schedule": trial.schedule,
        "stimulus": stimulus.name if stimulus else "",
        "class": stimulus.label if stimulus else "",
        "stimulus_sha256": stimulus.sha256 if stimulus else "",
        "answer": trial.answer or "",
        "novel": trial.novel,
        "outcome": trial.outcome,
        "response": trial.response,
        "correct": trial.correct,
        "rt_s": _microseconds(trial.rt_s),
        "onset_s": _microseconds(trial.onset_s),
        "offset_s": _microseconds(trial.offset_s),
        "duration_s": _microseconds(trial.duration_s),
        "reward": trial.reward,
        "fed_s": trial.fed_s,
        "punish": trial.punish,
        "pecks": json.dumps([(round(t, 6), port, phase) for t, port, phase in trial.pecks]),
        "extra": json.dumps(columns) if (columns := trial.columns) else "{}",
    }


def _microseconds(time_s: float | None) -> float | None:
    return None if time_s is None else round(time_s, 6)


def _in_words(trial: Trial) -> str:
    heard = f" {trial.stimulus.name}" if trial.stimulus else ""
    result = trial.response if trial.outcome == "answered" else trial.outcome.replace("_", " ")
    verdict = "" if trial.correct is None else ", correct" if trial.correct else ", wrong"
    food = f", {trial.fed_s:g} s of food" if trial.fed_s else ""
    return f"Trial {trial.number} ({trial.kind}){heard}: {result}{verdict}{food}"
