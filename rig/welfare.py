"""The bird's care: its food through the day, its weight, and people's checks of food and water."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from pydantic import Field

from oscine.errors import OscineError
from oscine.settings import Settings
from rig.alerts import Alerts, Log
from rig.commands import Command
from rig.schedule import DAY_S, HOUR_S, Day

# A heavier reading than this is a slip of the decimal point, and must not hide a later loss.
MAX_WEIGHT_GAIN = 1.5
SILENT_DAY_S = 2 * HOUR_S


class WelfareSettings(Settings):
    """The `[welfare]` section. None of it can be switched off."""

    daily_food_s: float = Field(default=300, ge=1, le=2 * HOUR_S)
    top_up_before_dusk_min: float = Field(default=90, ge=1, le=12 * 60)
    escalate_after_days: int = Field(default=3, ge=1, le=14)
    check_every_h: float = Field(default=36, gt=0, le=7 * 24)
    weigh_every_days: float = Field(default=7, gt=0, le=60)
    weight_loss_percent: float = Field(default=10, gt=0, le=30)
    normal_weight_g: float | None = Field(default=None, gt=0)

    def top_up_at_s(self, day: Day) -> float:
        return day.dusk_s - 60 * self.top_up_before_dusk_min


@dataclass
class Tally:
    """One day, from dawn to dawn. Food is counted in seconds that the sensor confirmed."""

    date: str = ""
    trials: int = 0
    scored: int = 0
    correct: int = 0
    pecks: int = 0
    earned_s: float = 0.0
    free_s: float = 0.0
    trials_opened_s: float | None = None
    had_free_food: bool = False
    was_short: bool = False
    was_closed: bool = False

    @property
    def food_s(self) -> float:
        return self.earned_s + self.free_s


@dataclass
class History:
    """What is remembered beyond the day. Times are seconds since 1970."""

    short_days: int = 0
    paused: bool = False
    started_s: float | None = None
    last_peck_s: float | None = None
    checked_s: dict[str, float] = field(default_factory=dict)
    first_weight_g: float | None = None
    weight_g: float | None = None
    weighed_s: float | None = None

    def forget_future(self, wall_s: float) -> None:
        """Times left by a clock that was ahead would put off every alert that counts from them."""
        self.started_s = self.started_s and min(self.started_s, wall_s)
        self.weighed_s = self.weighed_s and min(self.weighed_s, wall_s)
        self.checked_s = {supply: min(at_s, wall_s) for supply, at_s in self.checked_s.items()}


class Care:
    """Does no I/O, so a running box and a command to a stopped one apply the same rules."""

    def __init__(
        self, settings: WelfareSettings, saved: str | None, wall: Callable[[], float], log: Log
    ) -> None:
        state = json.loads(saved or "{}")
        self.settings = settings
        self.today = Tally(**state.get("today", {}))
        self.history = History(**state.get("history", {}))
        self.alerts = Alerts(state.get("alerts", []), wall, log)
        self._wall = wall
        self._log = log

    def saved(self) -> str:
        parts = {"today": vars(self.today), "history": vars(self.history)}
        return json.dumps({**parts, "alerts": self.alerts.saved()})

    def begin_day(self, day: Day) -> bool:
        """Start a new tally if `day` is not the one being counted, and say whether it did."""
        past = self.today
        if past.date == day.date.isoformat():
            return False
        if past.date:
            summary = f"{past.date}: {past.trials} trials and {past.food_s:.0f} s of food."
            self._log("day", summary, **asdict(past))
        if not past.was_short:
            self.history.short_days = 0
        self.today = Tally(day.date.isoformat())
        return True

    def shortfall_s(self, day: Day) -> float:
        """The food owed now. Only the hour makes it due, so giving up earns nothing sooner."""
        if self._wall() < self.settings.top_up_at_s(day):
            return 0.0
        return max(0.0, round(self.settings.daily_food_s - self.today.food_s, 3))

    def review_food(self, day: Day) -> None:
        wall_s, today = self._wall(), self.today
        if self.history.started_s is None:
            self.history.started_s = wall_s
        if today.was_closed or self.history.started_s >= day.dusk_s:
            return
        if wall_s >= day.dusk_s:
            self._close_day(day)
        elif not today.was_short and (shortfall_s := self.shortfall_s(day)):
            self._count_short_day()
            self.alerts.tell(
                "shortfall",
                f"The bird has had {today.food_s:.0f} s of its {self.settings.daily_food_s:g} s "
                f"of food today, so it gets {shortfall_s:.0f} s free before dusk.",
                "food",
            )

    def review_checks(self) -> None:
        wall_s, history = self._wall(), self.history
        history.forget_future(wall_s)
        for supply in ("food", "water"):
            last_s = history.checked_s.get(supply, history.started_s or wall_s)
            overdue = wall_s - last_s > self.settings.check_every_h * HOUR_S
            problem = (
                f"Nobody has checked the {supply} for over {self.settings.check_every_h:g} h. "
                f"Check it, then run: oscine rig log DIR --{supply}"
            )
            self._track_until_done(f"{supply}_check", problem if overdue else None)
        last_s = history.weighed_s or history.started_s or wall_s
        overdue = wall_s - last_s > self.settings.weigh_every_days * DAY_S
        problem = (
            f"The bird has not been weighed for over {self.settings.weigh_every_days:g} days. "
            "Weigh it, then run: oscine rig log DIR --weight GRAMS"
        )
        self.alerts.track("weighing", problem if overdue else None)

    def obey(self, command: Command) -> str:
        """Carry out and record a person's command. Gives the reply."""
        if command.kind in ("pause", "resume"):
            self.history.paused = command.kind == "pause"
            reply = "Paused: food is free by day." if self.history.paused else "No longer paused."
        elif command.kind == "weight":
            reply = self._weigh(command.amount)
        elif command.kind in ("food_check", "water_check"):
            supply = command.kind.removesuffix("_check")
            self.history.checked_s[supply] = self._wall()
            reply = f"The {supply} was checked."
        elif command.kind == "acknowledge":
            reply = self._acknowledge(command.text or None)
        else:
            reply = command.text
        self.record(command, reply)
        self.review_checks()
        return reply

    def record(self, command: Command, reply: str) -> None:
        self._log(
            command.kind, reply, **command.model_dump(exclude={"kind"}, exclude_defaults=True)
        )

    def _close_day(self, day: Day) -> None:
        today = self.today
        today.was_closed = True
        if self.shortfall_s(day):
            self._count_short_day()
            self.alerts.tell(
                "underfed",
                f"At dusk on {today.date} the bird had had only {today.food_s:.0f} s of its "
                f"{self.settings.daily_food_s:g} s of food. Feed it by hand.",
                "urgent",
            )
        had_time = day.dusk_s - (today.trials_opened_s or day.dusk_s) >= SILENT_DAY_S
        if had_time and not today.pecks and not today.was_short:
            # Free food hides a sick bird from the count of food.
            message = f"The bird did not peck once on {today.date}. See that it is eating."
            self.alerts.tell("no_pecks", message, "food")

    def _count_short_day(self) -> None:
        if self.today.was_short:
            return
        self.today.was_short = True
        self.history.short_days += 1
        if self.history.short_days >= self.settings.escalate_after_days:
            self.alerts.tell(
                "not_eating",
                f"The bird has earned too little food on {self.history.short_days} days in a row. "
                "Examine and weigh it.",
                "urgent",
            )

    def _weigh(self, weight_g: float) -> str:
        history = self.history
        normal_g = self.settings.normal_weight_g or history.first_weight_g or weight_g
        if weight_g > MAX_WEIGHT_GAIN * normal_g:
            raise OscineError(
                f"{weight_g:g} g is far above this bird's normal {normal_g:g} g. Check the number, "
                "or set normal_weight_g under [welfare]."
            )
        history.first_weight_g = history.first_weight_g or weight_g
        history.weight_g, history.weighed_s = weight_g, self._wall()
        loss_percent = round(100 * (1 - weight_g / normal_g), 6)
        reply = f"The bird weighs {weight_g:g} g"
        if loss_percent < self.settings.weight_loss_percent:
            return f"{reply}."
        reply += f", {loss_percent:.0f}% under its normal {normal_g:g} g."
        self.alerts.tell("weight_loss", reply, "urgent")
        return reply

    def _acknowledge(self, key: str | None) -> str:
        keys = self.alerts.acknowledge(key)
        if key and not keys:
            known = ", ".join(alert.key for alert in self.alerts.open()) or "none"
            raise OscineError(f"No alert '{key}' is open. The open ones are: {known}.")
        return f"Acknowledged: {', '.join(keys)}." if keys else "No alert is open."

    def _track_until_done(self, key: str, problem: str | None) -> None:
        was_open = self.alerts.ongoing(key)
        self.alerts.track(key, problem, "food")
        if was_open and not problem:  # Whoever logged the check has seen to it.
            self.alerts.acknowledge(key)
