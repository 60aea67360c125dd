"""Checks a bird's folder from end to end, before a bird depends on it. Nothing is written."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from oscine.audio import Sound
from oscine.console import progress
from oscine.errors import OscineError
from oscine.files import PathLike, plain
from protocols.actions import Alert, Note
from protocols.events import Resumed
from protocols.experiment.design import Design
from protocols.experiment.edits import differences
from protocols.stages.odds import CUE_COLUMNS, ODDS_COLUMNS
from protocols.stages.shaping import ShapingSettings
from protocols.stages.two_choice import TwoChoiceSettings
from protocols.stimulus import Stimulus
from rig.experiment.schedule import Schedule
from rig.experiment.settings import ExperimentFile
from rig.experiment.setup import Setup, load_setup
from rig.hardware.panel.base import MAX_HEAT_S
from rig.hardware.panel.wiring import Wiring, load_wiring
from rig.records.store import Records, has_records
from rig.simulation.bird_tables import load_bird
from rig.welfare.care import SHORT_FEEDS, SHORTEST_FEED_S
from rig.welfare.send import AlertFailed, check_addresses

STAND_INS = "The stimuli are synthetic stand-ins. Name your own in experiment.toml."
UNCALIBRATED = "The speaker is not calibrated, so nothing limits how loud the sounds are."
UNTESTED_SYNC = (
    "The sync channel stays silent until it is known that the bird cannot hear it. "
    "Run: oscine rig selftest DIR --only speaker"
)


def check_folder(folder: PathLike) -> dict[str, Any]:
    """Check a bird's experiment, stimuli and records, and raise for whatever would stop trials.

    Parameters
    ----------
    folder : path
        The bird's folder.

    Returns
    -------
    dict
        The `stages`, the number of `stimuli` with their `shortest_s` and `longest_s`, and `notes`.
        What only a wired box lacks, such as its calibration, is under `before_a_real_run`.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> check_folder("B1")["stages"][0]
    'two_choice'
    """
    return check_text(Path(folder), None, simulated=None)[1]


def check_text(
    folder: Path, text: str | None, simulated: bool | None
) -> tuple[Setup, dict[str, Any]]:
    """The setup and the report, if the experiment's file held `text`."""
    durations_s: list[float] = []
    with_channels: list[str] = []
    with progress("Decoding stimuli", None) as advance:

        def decoded(stimulus: Stimulus, sound: Sound) -> None:
            advance()
            durations_s.append(sound.duration_s)
            if sound.channels > sound.samples.ndim:
                with_channels.append(stimulus.name)

        setup = load_setup(folder, simulated=simulated, decoded=decoded, decode_all=True, text=text)
    assert setup.design
    load_bird(setup.stimulus_root, setup.settings.simulated_bird, seed=0).check(
        setup.design.stimuli
    )
    if has_records(folder):
        with closing(Records(folder)) as records:
            records.verify()
    notes = _changes(setup) + _idle_columns(setup.design) + _short_feeds(setup)
    if with_channels:
        played = "two channels are" if setup.settings.sound.stereo else "channel is"
        notes.append(
            f"Only the first {played} played of {len(with_channels)} files that have several, "
            f"such as {min(with_channels)}."
        )
    return setup, {
        "bird": setup.settings.bird_name(folder),
        "stages": list(setup.settings.stage_names),
        "stimuli": len(durations_s),
        "shortest_s": min(durations_s, default=None),
        "longest_s": max(durations_s, default=None),
        "lights_today": _lights_today(setup),
        "notes": notes,
        "before_a_real_run": _lacking(setup),
    }


def refuse_for_a_bird(setup: Setup) -> None:
    """Raise for what is harmless in a simulation, and a risk to an animal."""
    _refuse_unfit_panel(setup, load_wiring(setup.folder / setup.settings.panel))
    if risks := _risks(setup):
        advice = "To try the box without a bird, use --pecks."
        raise OscineError("\n  ".join(["This box is not ready for a bird.", *risks, advice]))


def _refuse_unfit_panel(setup: Setup, wiring: Wiring) -> None:
    """A part that is not wired would stay dark or dumb, and nothing else would tell."""
    if wiring.hopper_facts().solenoid:
        _refuse_long_feeds(setup)
    if design := setup.design:
        parts = [f"{port} port" for port in sorted(design.ports) if port not in wiring.ports]
        parts += [f"{cue} light" for cue in sorted(design.cues) if cue not in wiring.light_names()]
        if parts:
            raise OscineError(
                f"The experiment needs the {' and the '.join(parts)}, which {setup.settings.panel} "
                "does not have. Add what is wired to that file, or change the experiment."
            )
    if setup.settings.sound.stereo and not wiring.speaker.stereo:
        raise OscineError(
            "The experiment is in stereo. If the box has two loudspeakers, set stereo = true under "
            f"[speaker] in {setup.settings.panel}, and run: oscine rig selftest DIR --only speaker"
        )


def feeds_s(settings: ExperimentFile, design: Design | None) -> dict[str, float]:
    """Each length of a reward, by where it is set."""
    feeds = {"trial.feed_s": settings.trial.feed_s}
    for stage in (each for each in settings.stage if isinstance(each, ShapingSettings)):
        for step, seconds in enumerate(stage.feed_s, start=1):
            feeds[f"feed_s of step {step} in stage '{stage.name}'"] = seconds
    for name, stimuli in design.sets.items() if design else ():
        feeds |= {f"feed_s of {s.name} in set '{name}'": s.feed_s for s in stimuli if s.feed_s}
    return feeds


def _refuse_long_feeds(setup: Setup) -> None:
    """For a box with a solenoid, which would cut such a feed short."""
    longest_s = max(feeds_s(setup.settings, setup.design).values())
    if longest_s > MAX_HEAT_S:
        raise OscineError(
            f"A feed of {longest_s:g} s would overheat the hopper's solenoid. "
            f"Set feed_s to {MAX_HEAT_S:g} or less."
        )


def _short_feeds(setup: Setup) -> list[str]:
    name, seconds = min(feeds_s(setup.settings, setup.design).items(), key=lambda feed: feed[1])
    return [f"{name} is only {seconds:g} s. {SHORT_FEEDS}"] if seconds < SHORTEST_FEED_S else []


def _changes(setup: Setup) -> list[str]:
    """What the next start would record about edits and replaced files."""
    if not (setup.study and setup.earlier_settings):
        return []
    told = setup.study.handle(Resumed(0.0))
    messages = [action.message for action in told if isinstance(action, Note | Alert)]
    earlier, defaults = json.loads(setup.earlier_settings)["settings"], plain(ExperimentFile())
    for name in ("day", "sound", "welfare"):
        before = defaults[name] | earlier[name]  # An earlier Oscine had fewer keys.
        changes = differences(before, plain(getattr(setup.settings, name)), name)
        messages += [f"This changes {change}." for change in changes]
    return messages or ["The settings or Oscine changed since the last run. No progress is lost."]


def _idle_columns(design: Design) -> list[str]:
    """A stage must ask for cues and odds, since a lab may keep such columns for its own use."""
    return [
        f"Stage '{stage.name}' only records the column {min(found)}. To use it, set {key} = true."
        for stage in design.experiment.stage
        if isinstance(stage, TwoChoiceSettings)
        for key, columns in (("cues", CUE_COLUMNS), ("odds", ODDS_COLUMNS))
        if not getattr(stage, key)
        and (found := design.sets[stage.stimuli][0].columns.keys() & columns)
    ]


def _lights_today(setup: Setup) -> str:
    schedule = Schedule(setup.settings.day)
    day = schedule.day_at(time.time())
    return f"{schedule.local(day.dawn_s):%H:%M} to {schedule.local(day.dusk_s):%H:%M %Z}"


def _lacking(setup: Setup) -> list[str]:
    settings, lacking = setup.settings, []
    panel_file = setup.stimulus_root / settings.panel
    if not panel_file.exists():
        lacking.append(f"There is no {panel_file}. Write one with: oscine rig panel")
    else:
        wiring = load_wiring(panel_file)
        _refuse_unfit_panel(setup, wiring)
        if not wiring.hopper.has_sensor:
            lacking.append("The hopper has no sensor, so a jam would go unnoticed. Fit one.")
    if settings.sound.allow_uncalibrated and _plays_uncalibrated(setup):
        lacking.append(f"{UNCALIBRATED} allow_uncalibrated accepts that.")
    if settings.alerts.allow_no_address and (silence := _silence(setup)):
        lacking.append(f"{silence} allow_no_address accepts that.")
    return lacking + _risks(setup)


def _risks(setup: Setup) -> list[str]:
    """Those that the settings have not accepted."""
    settings, risks = setup.settings, []
    if setup.design and setup.design.has_stand_ins:
        risks.append(STAND_INS)
    if not settings.sound.allow_uncalibrated and _plays_uncalibrated(setup):
        risks.append(
            f"{UNCALIBRATED} Run: oscine rig selftest DIR --only speaker. Or, to do without, "
            "set allow_uncalibrated = true under [sound]."
        )
    panel_file = setup.stimulus_root / settings.panel
    speaker = load_wiring(panel_file).speaker if panel_file.exists() else None
    if speaker and speaker.sync_channel and _plays_uncalibrated(setup):
        risks.append(UNTESTED_SYNC)
    if not settings.alerts.allow_no_address and (silence := _silence(setup)):
        risks.append(
            f"{silence} Or, to do without alerts, set allow_no_address = true under [alerts]."
        )
    return risks


def _plays_uncalibrated(setup: Setup) -> bool:
    has_sounds = bool(setup.design and setup.design.stimuli) and not setup.settings.rest
    return has_sounds and setup.calibration is None


def _silence(setup: Setup) -> str | None:
    """Why no alert could leave the box, if none could."""
    try:
        check_addresses(setup.settings.urls_path(setup.folder))
    except AlertFailed as problem:
        return str(problem)
    return None
