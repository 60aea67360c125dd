"""`experiment.toml` as a box reads it: the protocol's settings, and the box's own sections."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, read_text
from oscine.settings import MAX_SETTINGS_BYTES, Settings, parse_settings, parse_toml
from protocols.experiment.settings import EXPERIMENT_VERSION, Experiment
from protocols.keys import ANY_CASE
from rig.experiment.schedule import SOLSTICES, DaySettings, Schedule
from rig.experiment.subject import Subject
from rig.experiment.year import refuse_early_top_up
from rig.hardware.sound.levels import CEILING_DB_SPL
from rig.records.store import read_state, stored_settings
from rig.simulation.bird import BirdSettings
from rig.welfare.care import TOP_UP_S_PER_FOOD_S, WelfareSettings

EXPERIMENT_FILE = "experiment.toml"
CARE_KEYS = ("bird", "cohort", "panel", "day", "sound", "welfare", "alerts")

BOX_SECTIONS = """\
[day]
lights = "07:00-19:00"    # or "sun", with latitude = 32.88 and longitude = -117.23
# trials = ["08:00-17:00"]       # by default, whenever the lights are on
# free_food = ["17:00-17:30"]

[sound]
# level_db_spl = 65       # once `oscine rig selftest` has calibrated the speaker
# levels = "relative"     # keeps the files' differences of level; or "equal", or "table"
# stereo = true           # for a box with two loudspeakers

[welfare]
daily_food_s = 300        # hopper time a day; any shortfall is given free before dusk
"""


class SoundSettings(Settings):
    """This section says how loud the stimuli are, and through which loudspeakers they play."""

    level_db_spl: float | None = Field(default=None, ge=0)
    """Stimuli play at this RMS level in dB SPL, silences included. It needs a calibrated speaker.
    Without it, files play as they are.
    """
    levels: Annotated[Literal["equal", "relative", "table"], ANY_CASE] | None = None
    """With `"equal"`, each stimulus plays at `level_db_spl`. With `"relative"`, the loudest does,
    and the others keep their distance below it. With `"table"`, each has its own in a
    `level_db_spl` column. Left out, it is `"equal"` unless levels seem to differ on purpose.
    """
    ceiling_db_spl: float = Field(default=CEILING_DB_SPL, gt=0, le=100)
    """No stimulus may pass this level in its loudest 125 ms. It can be up to 100 dB SPL."""
    stereo: bool = False
    """A file's first two channels play through a loudspeaker each, and mono files through both. The
    panel file must have `stereo` too.
    """
    allow_silent_channel: bool = False
    """In stereo, a file may have its sound on one side only."""
    allow_uncalibrated: bool = False
    """A real bird may work with an uncalibrated speaker. The level is then unknown, so no ceiling
    holds, and only clipping is refused.
    """

    @property
    def has_own_levels(self) -> bool:
        return self.levels in ("relative", "table")

    @model_validator(mode="after")
    def _has_its_level(self) -> Self:
        if self.levels in ("equal", "relative") and self.level_db_spl is None:
            raise ValueError(
                f"levels = '{self.levels}' needs level_db_spl. Without both, files play as they are"
            )
        return self

    @model_validator(mode="after")
    def _under_ceiling(self) -> Self:
        if self.level_db_spl is not None and self.level_db_spl > self.ceiling_db_spl:
            raise ValueError(
                f"level_db_spl {self.level_db_spl:g} is over the ceiling of "
                f"{self.ceiling_db_spl:g} dB SPL. Lower it"
            )
        return self


class AlertSettings(Settings):
    """This section names a file of addresses, so that no password is kept with the records."""

    urls_file: str = "~/.config/oscine/alerts.txt"
    """Alerts go to the apprise URLs in this file, which has one on each line."""
    allow_no_address: bool = False
    """A real bird may work in a box that can tell nobody of a fault."""

    @model_validator(mode="after")
    def _is_no_address(self) -> Self:
        if "://" in self.urls_file:
            raise ValueError("urls_file names a file that holds the URLs. Move them there")
        return self


class ExperimentFile(Experiment):
    version: int = EXPERIMENT_VERSION
    """This names the file's format. Any other value is refused."""
    panel: str = "panel.toml"
    """This file describes the wiring. Point all of a box's birds at one file, and they share its
    calibration too.
    """
    subject: Subject = Subject()
    day: DaySettings = DaySettings()
    sound: SoundSettings = SoundSettings()
    welfare: WelfareSettings = WelfareSettings()
    alerts: AlertSettings = AlertSettings()
    simulated_bird: BirdSettings = BirdSettings()

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, typed: Any) -> Any:
        """Before all else: another version's keys would be taken for typing mistakes."""
        for key, value in typed.items() if isinstance(typed, Mapping) else ():
            if str(key).strip().lower() == "version" and repr(value) != repr(EXPERIMENT_VERSION):
                raise ValueError(
                    f"it has version {value!r}, and this Oscine reads only version = "
                    f"{EXPERIMENT_VERSION}. That names the file's format, not your own revision. "
                    "Correct it, or use the Oscine that wrote the file"
                )
        return typed

    @model_validator(mode="after")
    def _no_setting_under_subject(self) -> Self:
        """`[subject]` takes any key, so a setting that strays into it would pass unheeded."""
        places = dict.fromkeys(WelfareSettings.model_fields, "under [welfare]") | {
            name: "above the first [section]"
            for name, value in self
            if not isinstance(value, Settings | tuple | dict)
        }
        for key in self.subject.model_extra or ():
            if place := places.get(key.strip().lower()):
                raise ValueError(
                    f"subject: '{key}' is a setting, which belongs {place}. If it is a field of "
                    "your own, give it another name"
                )
        return self

    @model_validator(mode="after")
    def _leaves_time_to_eat(self) -> Self:
        lead_min = self.welfare.top_up_before_dusk_min
        needed_min = TOP_UP_S_PER_FOOD_S * self.welfare.daily_food_s / 60
        if lead_min < needed_min:
            raise ValueError(
                f"welfare: a whole day's food takes up to {needed_min:.0f} minutes to give, so "
                "top_up_before_dusk_min must be at least that"
            )
        refuse_early_top_up(self.day, self.welfare, SOLSTICES)
        return self

    def bird_name(self, folder: PathLike) -> str:
        """A file that is copied for each bird of a cohort names none, so its folder does."""
        return self.bird or Path(folder).resolve().name

    def urls_path(self, folder: Path) -> Path:
        # Path.expanduser raises for an unknown user, and a slip here must not stop the box.
        return folder / os.path.expanduser(self.alerts.urls_file)  # noqa: PTH111


def experiment_path(folder: PathLike) -> Path:
    path = Path(folder) / EXPERIMENT_FILE
    if not path.is_file():
        raise MissingFile(f"There is no {path}. Make a bird's folder with: oscine rig init DIR")
    return path


def experiment_text(folder: PathLike) -> str:
    return read_text(experiment_path(folder), limit_bytes=MAX_SETTINGS_BYTES)


def load_experiment(folder: PathLike) -> ExperimentFile:
    return parse_experiment(experiment_text(folder), folder)


def parse_experiment(text: str, folder: PathLike) -> ExperimentFile:
    path = Path(folder) / EXPERIMENT_FILE
    return parse_settings(parse_toml(text, path), ExperimentFile, path)


def last_good_experiment(folder: Path) -> ExperimentFile:
    """The file, or if that is broken, the box's sections as it last ran with them."""
    try:
        return load_experiment(folder)
    except OscineError:
        if stored := stored_care_settings(folder):
            return stored
        raise


def stored_care_settings(folder: Path) -> ExperimentFile | None:
    """Without the stages, which may be what is broken: a lab's protocol can be uninstalled."""
    stored = stored_settings(folder, read_state(folder))
    if stored is None:
        return None
    return parse_settings({key: stored[key] for key in CARE_KEYS}, ExperimentFile)


def known_care_settings(folder: Path) -> ExperimentFile | None:
    """What the box last ran with, or else the file, from whichever of the two can be read."""
    for read in (stored_care_settings, load_experiment):
        with suppress(OscineError):
            if settings := read(folder):
                return settings
    return None


def panel_path(folder: PathLike) -> Path:
    return Path(folder) / last_good_experiment(Path(folder)).panel


def house_light_due(folder: PathLike) -> bool:
    """Whether the schedule has the light on now. If that is unknown, a bird needs it to eat."""
    settings = known_care_settings(Path(folder))
    if settings is None:
        return True
    wall_s = time.time()
    return Schedule(settings.day).day_at(wall_s).at(wall_s).lit
