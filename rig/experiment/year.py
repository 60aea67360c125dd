"""`check`, a start and a reload try the `[day]` section on every day of the coming year.

They refuse hours of trials or free food that lie wholly in the dark on some day, and a day too
short for the top-up. With `"sun"`, they refuse a dawn after noon, and a longitude that is hours
away from the time zone.

They also refuse hours that seem to lack a "pm". If you do mean them, write them as follows.

| Refused | Why | Write |
|---|---|---|
| `"7:00-6:00"` | It lasts over 18 hours, from morning to morning. | `"07:00-06:00 next day"` |
| `"6:00-8:00"` | It is under 6 hours of light, all before noon. | `"06:00-08:00"` |
| `"11:30-1:00"` | Trials or free food would outlast the light. | `"11:30-01:00 next day"` |

A reversed cycle such as `"19:00-07:00"` is allowed, and so is constant light. These rules stop
trials and nothing else. A bird that already lives in the box keeps its light and gets free food, by
the schedule that the box last ran with.
"""

from collections.abc import Iterator, Sequence
from datetime import date

from oscine.errors import OscineError
from rig.experiment.schedule import (
    DAY_MIN,
    NEXT_DAY,
    ONE_DAY,
    PLACE_REMEDY,
    DaySettings,
    Schedule,
    hours_text,
    minutes_of,
    pm_reading,
)
from rig.welfare.care import WelfareSettings

YEAR_DAYS = 366
# No country's clocks lag its sun so far. Sydney's would, with its longitude's sign reversed.
MAX_BEHIND_SUN_H = 3.0
# Labs do keep birds on 18 hours of light, and on 6. Beyond these, a missing pm is the likelier.
LONGEST_USUAL_MIN, SHORTEST_USUAL_MIN = 18 * 60, 6 * 60


def coming_year() -> list[date]:
    today = date.today()
    return [today + days * ONE_DAY for days in range(YEAR_DAYS)]


def check_year(day: DaySettings, welfare: WelfareSettings) -> None:
    dates = coming_year()
    try:
        _refuse_missing_pm(day)
        if day.lights == "sun":
            _refuse_late_dawn(day, dates)
            day.refuse_far_longitude(MAX_BEHIND_SUN_H)
        day.refuse_dark_hours(dates)
        refuse_early_top_up(day, welfare, dates)
    except ValueError as problem:
        raise OscineError(f"[day]: {problem}.") from problem


def refuse_early_top_up(day: DaySettings, welfare: WelfareSettings, dates: Sequence[date]) -> None:
    for each in map(Schedule(day).day_of, dates):
        if welfare.top_up_at_s(each) <= each.dawn_s:
            raise ValueError(
                f"the top-up would start before dawn on {each.date.day} {each.date:%B}. Lengthen "
                "the day, or lower top_up_before_dusk_min under [welfare]"
            )


def may_lack_pm(name: str, hours: str, lights: str) -> bool:
    """Whether the hours of the setting `name` read better on a 12-hour clock."""
    if pm_reading(hours) is None:
        return False
    start, end = minutes_of(hours)
    if end <= DAY_MIN:
        # Whoever writes 07:00 has a 24-hour clock in mind.
        is_padded = hours[:2].isdigit()
        return name == "lights" and end - start < SHORTEST_USUAL_MIN and not is_padded
    ends_in_the_light = lights != "sun" and end <= minutes_of(lights)[1]
    return end - start > LONGEST_USUAL_MIN or not ends_in_the_light


def _all_hours(day: DaySettings) -> Iterator[tuple[str, str]]:
    if day.lights != "sun":
        yield "lights", day.lights
    for name in ("trials", "free_food"):
        yield from ((name, hours) for hours in getattr(day, name))


def _refuse_missing_pm(day: DaySettings) -> None:
    for name, hours in _all_hours(day):
        if may_lack_pm(name, hours, day.lights):
            start, end = minutes_of(hours)
            typed = hours_text(start, end) + f" {NEXT_DAY}" * (end > DAY_MIN)
            raise ValueError(
                f"{name} '{hours}' lasts {(end - start) / 60:.3g} hours, because hours are on the "
                f"24-hour clock. If it ends after noon, write '{pm_reading(hours)}'. If it is "
                f"right as it is, write '{typed}'"
            )


def _refuse_late_dawn(day: DaySettings, dates: list[date]) -> None:
    schedule = Schedule(day)
    for when in dates:
        dawn = schedule.local(schedule.day_of(when).dawn_s)
        if dawn.hour >= 12:
            zone = day.timezone or f"this computer's time zone ({dawn:%Z})"
            raise ValueError(
                f"at longitude {day.longitude:g}, dawn on {dawn.day} {dawn:%B} falls at "
                f"{dawn:%H:%M} in {zone}. {PLACE_REMEDY}"
            )
