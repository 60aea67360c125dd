"""The bird's day: when the lights are on, when trials run and when food is free.

A day runs from one dawn to the next, so a reversed light cycle is one day like any other.
All instants are seconds since 1970, UTC; local hours are turned into them a day at a time.
"""

import re
from collections import deque
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from oscine.settings import Settings

HOUR_S = 3600.0
DAY_S = 24 * HOUR_S
DAY_MIN = 24 * 60
ONE_DAY = timedelta(days=1)
# Trials close this long before dusk, so that the last one ends in the light.
CLOSING_S = 30.0
# Nearer the poles there are days on which a bird could not eat, or could not sleep.
MAX_LATITUDE = 65.0
# No country's clocks are further than this from its sun.
MAX_FROM_SUN_H = 4.0
PLACE_REMEDY = (
    "Longitudes west of Greenwich are negative. If the longitude is right, set timezone under "
    "[day] to that of the same place"
)
SOLSTICES = (date(2025, 6, 21), date(2025, 12, 21))

# After hours such as 07:00-06:00, these words say that no pm is missing.
NEXT_DAY = "next day"
_HOURS = re.compile(
    rf"(\d\d?)[:.](\d\d)\s*(?:-|\u2013|to)\s*(\d\d?)[:.](\d\d)(\s+{NEXT_DAY})?", re.IGNORECASE
)

Span = tuple[float, float]


def minutes_of(hours: str) -> tuple[int, int]:
    """Minutes after midnight of the start and the end. The end may fall on the next date."""
    match = _HOURS.fullmatch(hours)
    if not match:
        raise ValueError(f"'{hours}' is not a span of hours such as '07:00-19:00'")
    start_h, start_min, end_h, end_min = map(int, match.groups()[:4])
    start, end = start_h * 60 + start_min, end_h * 60 + end_min
    if max(start_min, end_min) > 59 or start >= DAY_MIN or end > DAY_MIN:
        raise ValueError(f"'{hours}' holds a time that is not between 00:00 and 24:00")
    if start == end:
        raise ValueError(f"'{hours}' ends when it starts. The whole day is '00:00-24:00'")
    if match[5] and end > start:
        raise ValueError(f"'{hours}' lasts more than a day. The whole day is '00:00-24:00'")
    return start, end if end > start else end + DAY_MIN


def pm_reading(hours: str) -> str | None:
    """The hours as they are if their end is a time after noon, unless they cannot be read so."""
    start, end = minutes_of(hours)
    pm_end = end % DAY_MIN + DAY_MIN // 2
    if hours.lower().endswith(NEXT_DAY) or not 60 <= start < 13 * 60 <= pm_end < DAY_MIN:
        return None
    return hours_text(start, pm_end)


def hours_text(start_min: int, end_min: int) -> str:
    minutes = start_min % DAY_MIN, (end_min - 1) % DAY_MIN + 1
    return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in minutes)


def _checked_hours(hours: str) -> str:
    minutes_of(hours)
    return hours


def _listed(typed: Any) -> Any:
    return [typed] if isinstance(typed, str) else typed


HourSpans = Annotated[
    tuple[Annotated[str, AfterValidator(_checked_hours)], ...], BeforeValidator(_listed)
]


# All that a box ever stored must still parse, so new rules go in `year`.
class DaySettings(Settings):
    """This section sets the bird's day. Hours are local, on the 24-hour clock."""

    lights: str = "07:00-19:00"
    """The house light is on in these hours, which may pass midnight or end at `24:00`. With
    `"sun"`, it follows sunrise and sunset.
    """
    latitude: float | None = Field(default=None, ge=-MAX_LATITUDE, le=MAX_LATITUDE)
    """For `"sun"`, the lab lies this many degrees north, from -65 to 65."""
    longitude: float | None = Field(default=None, ge=-180, le=180)
    """For `"sun"`, the lab lies this many degrees east. West of Greenwich is negative."""
    timezone: str | None = None
    """Hours follow this time zone and its daylight saving, as in `"America/Los_Angeles"`. By
    default, it is the computer's.
    """
    trials: HourSpans = ()
    """Trials run in these hours, as in `["08:00-17:00"]`, or else whenever the light is on. They
    always close 30 s before dusk.
    """
    free_food: HourSpans = ()
    """Food is free in these hours, and no trials run."""

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for the computer's own, as it does in `datetime`."""
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def ahead_of_sun_h(self) -> float:
        """How far the lab's clocks are ahead of solar time, on one fixed day."""
        clock_noon = datetime.combine(SOLSTICES[0], time(12), self.zone)
        offset_s = clock_noon.replace(tzinfo=UTC).timestamp() - clock_noon.timestamp()
        return offset_s / HOUR_S - (self.longitude or 0) / 15

    @field_validator("lights")
    @classmethod
    def _sun_or_hours(cls, lights: str) -> str:
        return "sun" if lights.lower() == "sun" else _checked_hours(lights)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"'{name}' is not a time zone such as 'Europe/London'") from None

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if self.lights == "sun":
            self._check_position()
        self.refuse_dark_hours(SOLSTICES)
        return self

    def refuse_dark_hours(self, dates: Sequence[date]) -> None:
        for day in map(Schedule(self).day_of, dates):
            for name in ("trials", "free_food"):
                for hours in getattr(self, name):
                    if not _lit_spans(self, (hours,), day.date, (day.dawn_s, day.dusk_s)):
                        raise ValueError(
                            f"{name} '{hours}' falls in the dark on {day.date.day} {day.date:%B}. "
                            "Move it to daytime, on the 24-hour clock"
                        )

    def _check_position(self) -> None:
        if self.latitude is None or self.longitude is None:
            raise ValueError("lights = 'sun' needs the lab's latitude and longitude")
        if self.timezone:
            self.refuse_far_longitude()

    def refuse_far_longitude(self, most_behind_h: float = MAX_FROM_SUN_H) -> None:
        if not -most_behind_h <= (self.ahead_of_sun_h + 12) % 24 - 12 <= MAX_FROM_SUN_H:
            zone = self.timezone or "this computer's time zone"
            raise ValueError(f"longitude {self.longitude:g} is far from {zone}. {PLACE_REMEDY}")


class Moment(NamedTuple):
    """What the schedule asks for at one instant, and until when that holds."""

    lit: bool
    trials: bool
    free_food: bool
    until_s: float


class Day(NamedTuple):
    date: date
    dawn_s: float
    dusk_s: float
    next_dawn_s: float
    trials: tuple[Span, ...]
    free_food: tuple[Span, ...]

    def at(self, wall_s: float) -> Moment:
        lit = wall_s < self.dusk_s
        trials, until_s = _within(self.trials, wall_s, self.dusk_s if lit else self.next_dawn_s)
        free_food, until_s = _within(self.free_food, wall_s, until_s)
        return Moment(lit, trials, free_food, until_s)


def _within(spans: tuple[Span, ...], wall_s: float, until_s: float) -> tuple[bool, float]:
    """Whether a span holds `wall_s`, and the next edge of any, or `until_s` if that is sooner."""
    is_inside = False
    for start_s, end_s in spans:
        if wall_s < end_s:
            is_inside = is_inside or start_s <= wall_s
            until_s = min(until_s, end_s if start_s <= wall_s else start_s)
    return is_inside, until_s


class Schedule:
    """Holds no memory of the past, so a jump of the clock cannot put it out of step."""

    def __init__(self, settings: DaySettings) -> None:
        self._settings = settings
        self._zone = settings.zone
        self._known: deque[Day] = deque(maxlen=2)  # At night, a box also asks about tomorrow.

    def day_at(self, wall_s: float) -> Day:
        """The day whose dawn was the last one at or before `wall_s`."""
        for day in tuple(self._known):
            if day.dawn_s <= wall_s < day.next_dawn_s:
                return day
        day = self.day_of(self.local(wall_s).date() + ONE_DAY)
        while day.dawn_s > wall_s:
            day = self.day_of(day.date - ONE_DAY)
        self._known.append(day)
        return day

    def day_of(self, when: date) -> Day:
        settings = self._settings
        dawn_s, dusk_s = self._lights(when)
        next_dawn_s = self._lights(when + ONE_DAY)[0]
        # The hour that daylight saving skips can swallow a short night, or a short day.
        dusk_s = min(max(dawn_s, dusk_s), next_dawn_s)
        open_span = (dawn_s, dusk_s - CLOSING_S)
        trials = _lit_spans(settings, settings.trials, when, open_span)
        return Day(
            when,
            dawn_s,
            dusk_s,
            next_dawn_s,
            trials=trials if settings.trials else (open_span,),
            free_food=_lit_spans(settings, settings.free_food, when, (dawn_s, dusk_s)),
        )

    def local(self, wall_s: float) -> datetime:
        """The lab's own date and hour, with its offset from UTC."""
        return datetime.fromtimestamp(wall_s).astimezone(self._zone)

    def _lights(self, when: date) -> Span:
        settings = self._settings
        if settings.lights != "sun":
            return _span(settings, settings.lights, when)
        from rig.experiment.sun import sunrise_and_sunset

        assert settings.latitude is not None and settings.longitude is not None
        # Samoa's clocks are a whole day ahead of its sun, and a day has the lab's own date.
        solar_date = when - round(settings.ahead_of_sun_h / 24) * ONE_DAY
        return sunrise_and_sunset(settings.latitude, settings.longitude, solar_date)


def _span(settings: DaySettings, hours: str, when: date) -> Span:
    midnight = datetime.combine(when, time(), settings.zone)
    # Adding to a datetime moves its hour hand, which is what keeps 07:00 at 07:00 in summer.
    start, end = ((midnight + timedelta(minutes=n)).timestamp() for n in minutes_of(hours))
    return start, end


def _lit_spans(
    settings: DaySettings, all_hours: tuple[str, ...], when: date, lit: Span
) -> tuple[Span, ...]:
    dates = (when - ONE_DAY, when, when + ONE_DAY)
    spans = (_span(settings, hours, near) for hours in all_hours for near in dates)
    clipped = ((max(start, lit[0]), min(end, lit[1])) for start, end in spans)
    return tuple(sorted((start, end) for start, end in clipped if start < end))
