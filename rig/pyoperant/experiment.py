"""A pyoperant config becomes `experiment.toml` and `pyoperant_stimuli.csv`.

The notes on every difference stand at the top of the first. As in pyoperant, the bird has the name
of its trial files or its folder, whatever `subject` says.

| pyoperant | Oscine |
|---|---|
| `classes` | `[sides]`, `feed_s` and `timeout_s`, for each class if they differ |
| `response_win`, `intertrial_min` | `response_window_s`, `intertrial_s` |
| `correction_trials` | `max_corrections` of 1,000 or 0 |
| `no_response_correction_trials` | `correct_no_response` |
| `reinforcement` | The schedule that really ran, so ratio 2.25 is VR2 and a misspelt one is FR1 |
| `secondary` | `flash_s = 1` |
| Queue `random` or `block` | `two_choice` with that order and weights, and no remedy for bias |
| A class on the `center` port | `three_choice` |
| Matching | `three_choice`, with each sequence of motifs made once in `pyoperant_sequences` |
| `cue`, `cue_duration`, `cuetostim_wait` | `cues`, `cue_s`, `cue_gap_s` |
| Several blocks | `blocks` |
| Queue `mixedDblStaircase` | `staircase`, with a continuum for each list |
| Further keys of a condition | Columns of the stimulus table |
| `shape`, `revert` | `shaping` from that step, after which the bird moves on by itself |
| The three schedules | `[day]`, where lights that went off during the day stay on |
| No `stims` or `classes` | `rest`, with free food by `free_food_schedule` or else all day |

Under `--stimuli`, each sound is looked for by ever shorter ends of its old path. Without that
option, it is looked for in the old folder and then at its old path. Matching and YAML configs need
their sounds at the time of the import, since it joins or lists them.
"""

from typing import Any

from oscine.errors import OscineError
from oscine.settings import parse_settings
from rig.experiment.schedule import DaySettings
from rig.experiment.settings import ExperimentFile
from rig.pyoperant.config import Config, NoEquivalent
from rig.pyoperant.designs.choice import choice_task, shaping
from rig.pyoperant.designs.equivalent import Equivalent, Row
from rig.pyoperant.designs.go_nogo import go_nogo_task, is_go_nogo
from rig.pyoperant.designs.hours import day_section
from rig.pyoperant.designs.yaml_config import yaml_task
from rig.pyoperant.folder import OldFolder, some
from rig.welfare.care import WelfareSettings

_DESCRIPTIONS = ("name", "description", "comments")
_ANY_BEHAVIOUR = {*_DESCRIPTIONS, "experimenter", "log_handlers", "panel_name", "debug"}
_REMEDIES = {
    "experimenter": "Alerts go to the addresses in alerts.urls_file.",
    "log_handlers": "Alerts go to the addresses in alerts.urls_file.",
    "panel_name": "Describe the wiring with: oscine rig panel",
    "add_fields_to_save": "Every key of a condition is recorded.",
    "session_days": "Trials run on every day of the week.",
    "free_day_off": "Food is free only in day.free_food, and in the top-up.",
    "stim_list": "That file was not found, so the config's own stims are used.",
}
# Each key shows a file that has no equivalent.
_OTHER_FILES = {
    "perch_sequence": (
        "it is a place preference, whose sounds play through three speakers for as long as a bird "
        "perches. Oscine's preference template plays one sound for each peck"
    ),
    "stimulus_root": "it is a stimulus set of decide, of which only the trial logs are read",
    "blocks": "it is a list of blocks. Name the config whose block_path points to it",
}


def resting(bird: str, config: Config | None, place: dict[str, Any]) -> Equivalent:
    """What a bird gets whose task is unknown: free food, under the lights that it is used to."""
    remark = "No task was carried over from pyoperant. This experiment gives lights and free food."
    made = Equivalent({"bird": bird, "stage": [{"kind": "rest"}]}, remarks=[remark])
    if config is None:
        _give_usual_day(made, place)
        return made
    lights_only = Config(light_schedule=config.light_schedule)
    try:
        made.settings["day"] = day_section(lights_only, place, made.notes)
    except OscineError:  # The bird gets the usual hours, which a note names.
        return resting(bird, None, place)
    return made


def equivalent(old: OldFolder, place: dict[str, Any]) -> Equivalent:
    """Raises `NoEquivalent` for a task that Oscine does not run."""
    if old.config_fault:
        raise NoEquivalent(old.config_fault)
    made = Equivalent({"bird": old.bird}, remarks=["Imported from pyoperant."])
    if config := old.config:
        made.remarks += [f"{k}: {config.others[k]}" for k in _DESCRIPTIONS if k in config.others]
        _refuse_other_files(config)
        stages = _task(old, config, made)
        day = day_section(config, place, made.notes)
        stages = stages or _lights(config, "free_food" in day, made.notes)
        made.settings |= {"stage": stages, "day": day}
        made.notes += _left_behind(config, old.bird)
    else:
        made.settings["stage"] = yaml_task(old, made)
        _give_usual_day(made, place)
    last = made.settings["stage"][-1]
    if last["kind"] not in ("rest", "playback") or "free_food" in last:
        made.notes.append(
            f"New: before dusk, the day's food is topped up to {WelfareSettings().daily_food_s:g} "
            "s of hopper time. Set welfare.daily_food_s to what your animal protocol asks."
        )
    parse_settings(made.settings, ExperimentFile, "a value is beyond Oscine's limits")
    return made


def _give_usual_day(made: Equivalent, place: dict[str, Any]) -> None:
    made.notes.append(f"The lights are on {DaySettings().lights}. Set the bird's own in [day].")
    if place["timezone"]:
        made.settings["day"] = {"timezone": place["timezone"]}


def _refuse_other_files(config: Config) -> None:
    for key in (key for key in _OTHER_FILES if key in config.others):
        raise NoEquivalent(_OTHER_FILES[key])
    own = config.model_fields_set - config.others.keys()
    if own == {"stims"}:
        raise NoEquivalent("it is a list of sounds. Name the config whose stim_list points to it")
    if not own and (unknown := sorted(config.others.keys() - _ANY_BEHAVIOUR)):
        raise NoEquivalent(f"it is no experiment's config, as it has only {some(unknown)}")


def _task(old: OldFolder, config: Config, made: Equivalent) -> list[Row]:
    if is_go_nogo(config):
        return go_nogo_task(old, config, made)
    has_task = config.stims or config.classes or config.block_design
    return choice_task(old, config, made) if has_task else []


def _lights(config: Config, has_feeding_hours: bool, notes: list[str]) -> list[Row]:
    food = "food in the hours of free_food_schedule" if has_feeding_hours else "free food"
    notes.append(f"There are no stims or classes, so the bird rests, with {food}.")
    rest = {"kind": "rest"} | ({"free_food": False} if has_feeding_hours else {})
    return [*shaping(config, notes, ["left", "right"]), rest]


def _left_behind(config: Config, bird: str) -> list[str]:
    keys = [key for key in config.others if key not in _DESCRIPTIONS]
    keys += [f"reinforcement.{key}" for key in config.reinforcement.others]
    keys += [f"classes.{name}.{key}" for name, c in config.classes.items() for key in c.others]
    by_remedy: dict[str, list[str]] = {}
    for key in keys:
        by_remedy.setdefault(_REMEDIES.get(key, ""), []).append(key)
    notes = [f"{', '.join(k)}: not carried over. {why}".strip() for why, k in by_remedy.items()]
    if config.subject not in ("", bird):
        notes.append(
            f"subject: '{config.subject}' is not carried over. As in pyoperant, the bird has the "
            f"name of its folder and trial files, {bird}."
        )
    return notes
