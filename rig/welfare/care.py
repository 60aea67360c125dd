"""A bird's food is counted in seconds for which the sensor saw the hopper up, from dawn to dawn.

A reward of under 1 s does not count, since the bird may get nothing from it.

Only the hour makes the top-up due, and it gives only the shortfall. So a bird that stops working
gets food no sooner, and no more of it. If the clock jumps past the top-up, the box first gives that
day's shortfall in the light, and only then follows the clock. A bird that first moves in after the
top-up's hour gets its food, and raises no alert on that day.

Free food would hide a sick bird from this count. So a day without a peck raises the alert
`no_pecks`, if trials were open for at least 2 hours. Playback is exempt.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import Field

from oscine.errors import OscineError
from oscine.settings import Settings
from rig.control.commands import ENTRY_KINDS, MAX_FEED_S, Command
from rig.experiment.schedule import DAY_S, HOUR_S, Day
from rig.welfare.alerts import Alerts, Log
from rig.welfare.weights import KEPT, Weighing, Weights

SILENT_DAY_S = 2 * HOUR_S
# A solenoid is up for at most half the time, and each bout takes some travel besides.
TOP_UP_S_PER_FOOD_S = 2.5
# Room for the trial under way to end before a top-up begins.
TOP_UP_START_S = 60.0
# Earlier checks of a supply, to fall back on when the last is withdrawn.
CHECKS_KEPT = 5
SHORTEST_FEED_S = 1.0
SHORT_FEEDS = (
    f"A feed of under {SHORTEST_FEED_S:g} s does not count towards the day's food, since the bird "
    "may get nothing from it."
)


class WelfareSettings(Settings):
    """This section sets the bird's least food, and when the lab is told. No rule can be turned
    off.
    """

    daily_food_s: float = Field(default=300, ge=1, le=2 * HOUR_S)
    """The bird gets at least this many seconds at the hopper each day, from 1 to 7,200. Set it for
    your species, feed and hopper, with your veterinarian.
    """
    top_up_before_dusk_min: float = Field(default=90, ge=1, le=12 * 60)
    """This many minutes before dusk, up to 720, any shortfall is given free and the lab is told."""
    escalate_after_days: int = Field(default=3, ge=1, le=14)
    """This many short days in a row, up to 14, raise an urgent alert."""
    check_every_h: float = Field(default=36, gt=0, le=7 * 24)
    """Somebody must log a check of food, and of water, within this many hours, up to 168."""
    weigh_every_days: float = Field(default=7, gt=0, le=60)
    """Somebody must log a weight within this many days, up to 60."""
    weight_loss_percent: float = Field(default=10, gt=0, le=30)
    """A loss of this many percent, up to 30, raises an urgent alert."""
    normal_weight_g: float | None = Field(default=None, gt=0)
    """This is the bird's normal weight in grams, or else the first weight logged is. Set it for a
    bird that arrives thin or is still growing.
    """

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
    keeper_s: float = 0.0
    """The part of the free food that the keeper gave."""
    trials_opened_s: float | None = None
    had_free_food: bool = False
    was_short: bool = False
    was_closed: bool = False
    was_passed_over: bool = False

    @property
    def food_s(self) -> float:
        return self.earned_s + self.free_s

    def count_keepers_food(self, by_date_s: Mapping[str, float]) -> None:
        """Being told of the same food again adds nothing."""
        if (more_s := by_date_s.get(self.date, 0.0) - self.keeper_s) > 0:
            self.keeper_s += more_s
            self.free_s += more_s
            self.had_free_food = True


@dataclass
class ByHand:
    """Seconds of food that people have asked for, since the last such feed ended."""

    asked_s: float = 0.0
    given_s: float = 0.0
    owed_s: float = 0.0


@dataclass
class History:
    """What is remembered beyond the day. Times are seconds since 1970."""

    short_days: int = 0
    paused: bool = False
    started_s: float | None = None
    last_peck_s: float | None = None
    checked_s: dict[str, float] = field(default_factory=dict)

    def forget_future(self, wall_s: float) -> None:
        """Times left by a clock that was ahead would put off every alert that counts from them."""
        self.started_s = self.started_s and min(self.started_s, wall_s)
        self.checked_s = {supply: min(at_s, wall_s) for supply, at_s in self.checked_s.items()}


class Care:
    """All that a box knows of its bird's welfare. Nothing else changes it.

    It does no I/O, so a running box and a command to a stopped one apply the same rules.
    """

    def __init__(
        self, settings: WelfareSettings, saved: str | None, wall: Callable[[], float], log: Log
    ) -> None:
        state = json.loads(saved or "{}")
        self.settings = settings
        self.today = Tally(**state.get("today", {}))
        self.by_hand = ByHand(**state.get("by_hand", {}))
        history = state.get("history", {})
        weighings = _first_and_last_weights(history) or state.get("weights", [])
        self.weights = Weights([Weighing(*each) for each in weighings], settings.normal_weight_g)
        self.history = History(**history)
        self.alerts = Alerts(state.get("alerts", []), wall, log)
        # What a correction needs: the checks before the last, and the entries already corrected.
        self._earlier_checks_s: dict[str, list[float]] = state.get("earlier_checks_s", {})
        self._corrected: list[str] = state.get("corrected", [])
        self._had_short_feed = False
        self._wall = wall
        self._log = log

    def saved(self) -> str:
        return json.dumps(
            {
                "today": vars(self.today),
                "by_hand": vars(self.by_hand),
                "history": vars(self.history),
                "weights": self.weights.weighings,
                "earlier_checks_s": self._earlier_checks_s,
                "corrected": self._corrected,
                "alerts": self.alerts.saved(),
            }
        )

    def count_peck(self, wall_s: float) -> None:
        self.today.pecks += 1
        self.history.last_peck_s = wall_s

    def count_trial(self, correct: bool | None) -> None:
        """`correct` is None for a trial that does not count towards accuracy."""
        self.today.trials += 1
        if correct is not None:
            self.today.scored += 1
            self.today.correct += correct

    def count_earned_food(self, seconds: float) -> None:
        if seconds >= SHORTEST_FEED_S:
            self.today.earned_s += seconds
        elif seconds:
            self._had_short_feed = True

    def count_free_food(self, seconds: float) -> None:
        self.today.free_s += seconds
        if (by_hand := self.by_hand).asked_s:
            by_hand.given_s = round(by_hand.given_s + seconds, 3)
            by_hand.owed_s = max(0.0, round(by_hand.owed_s - seconds, 3))

    def free_food_begins(self) -> bool:
        """Say whether it is the day's first. With a broken sensor the bird may eat unseen."""
        is_first, self.today.had_free_food = not self.today.had_free_food, True
        return is_first

    def trials_begin(self) -> None:
        self.today.trials_opened_s = self.today.trials_opened_s or self._wall()

    def end_food_by_hand(self) -> None:
        """Record what the bird really had. Whatever is still to come is dropped."""
        asked_s, given_s = self.by_hand.asked_s, self.by_hand.given_s
        if asked_s:
            message = f"The bird had {given_s:g} s of the {asked_s:g} s of food asked for."
            self._log("fed_by_hand", message, given_s=given_s, asked_s=asked_s)
            self.by_hand = ByHand()

    def begin_day(self, day: Day, keepers_food_s: Mapping[str, float], is_running: bool) -> bool:
        """Start a new tally if `day` is not the one being counted, and say whether it did."""
        past = self.today
        past.count_keepers_food(keepers_food_s)
        if past.date == day.date.isoformat():
            return False
        self.end_food_by_hand()
        if past.date and not past.was_passed_over:
            summary = f"{past.date}: {past.trials} trials and {past.food_s:.0f} s of food."
            self._log("day", summary, **asdict(past))
            if not past.was_short:
                self.history.short_days = 0
        self.today, self._had_short_feed = Tally(day.date.isoformat()), False
        self.today.count_keepers_food(keepers_food_s)
        # Only a jump of the clock or an edit leads this late into a day, and it was never lived.
        has_leapt = is_running or self.today.date < past.date
        self.today.was_closed = self.today.was_passed_over = (
            has_leapt and self._wall() >= day.dusk_s
        )
        return True

    def shortfall_s(self, day: Day) -> float:
        """The food owed now. Only the hour makes it due, so giving up earns nothing sooner."""
        if self._wall() < self.settings.top_up_at_s(day):
            return 0.0
        return self._lacking_s()

    def last_call_s(self, day: Day) -> float:
        """The latest time at which that day's food can still be given, if any is lacking."""
        is_today = day.date.isoformat() == self.today.date
        if not (lacking_s := self._lacking_s() if is_today else self.settings.daily_food_s):
            return math.inf
        latest_s = day.dusk_s - TOP_UP_S_PER_FOOD_S * lacking_s - TOP_UP_START_S
        return max(latest_s, self.settings.top_up_at_s(day))

    def redate(self, step_s: float) -> None:
        """All so far was noted by a clock that was behind by this much."""
        history = self.history
        history.started_s = history.started_s and history.started_s + step_s
        history.checked_s = {supply: at_s + step_s for supply, at_s in history.checked_s.items()}
        self.weights.weighings = [Weighing(at_s + step_s, g) for at_s, g in self.weights.weighings]

    def review_food(self, day: Day) -> None:
        wall_s, today = self._wall(), self.today
        if self.history.started_s is None:
            self.history.started_s = wall_s
        # A bird that moved in this late has had its day's food elsewhere, and is not judged.
        if today.was_closed or self.history.started_s >= self.settings.top_up_at_s(day):
            return
        if wall_s >= day.dusk_s:
            self._close_day(day)
        elif not today.was_short and (shortfall_s := self.shortfall_s(day)):
            self._count_short_day()
            why = f" {SHORT_FEEDS}" if self._had_short_feed else ""
            self.alerts.tell(
                "shortfall",
                f"The bird has had {today.food_s:.0f} s of its {self.settings.daily_food_s:g} s "
                f"of food today, so it gets {shortfall_s:.0f} s free before dusk.{why}",
                "food",
            )

    def review_checks(self) -> None:
        wall_s, history = self._wall(), self.history
        history.forget_future(wall_s)
        self.weights.forget_future(wall_s)
        for supply in ("food", "water"):
            last_s = history.checked_s.get(supply, history.started_s or wall_s)
            overdue = wall_s - last_s > self.settings.check_every_h * HOUR_S
            problem = (
                f"Nobody has checked the {supply} for over {self.settings.check_every_h:g} h. "
                f"Check it, then run: oscine rig log DIR --{supply}"
            )
            self._track_until_done(f"{supply}_check", problem if overdue else None)
        last_s = self.weights.last.wall_s if self.weights.last else history.started_s or wall_s
        overdue = wall_s - last_s > self.settings.weigh_every_days * DAY_S
        problem = (
            f"The bird has not been weighed for over {self.settings.weigh_every_days:g} days. "
            "Weigh it, then run: oscine rig log DIR --weight GRAMS"
        )
        self.alerts.track("weighing", problem if overdue else None)

    def obey(self, command: Command) -> str:
        """Carry out and record a person's command. Gives the reply."""
        details = command.model_dump(exclude={"kind", "ago_s"}, exclude_defaults=True)
        if command.kind in ("pause", "resume"):
            self.history.paused = command.kind == "pause"
            reply = "Paused: food is free by day." if self.history.paused else "No longer paused."
        elif command.kind in ENTRY_KINDS:
            reply, more = self._enter(command)
            details |= more
        elif command.kind == "feed":
            reply = self._ask_for_food(command.amount)
        elif command.kind == "stop_feed":
            reply = self._stop_food()
        elif command.kind == "reload":
            reply = "The box takes up the experiment as it now stands."
        elif command.kind == "acknowledge":
            reply = self._acknowledge(command.text or None)
        else:
            reply = command.text
        self._log(command.kind, reply, **details)
        self.review_checks()
        return reply

    def _lacking_s(self) -> float:
        return max(0.0, round(self.settings.daily_food_s - self.today.food_s, 3))

    def _ask_for_food(self, seconds: float) -> str:
        waiting_s = self.by_hand.owed_s
        if waiting_s + seconds > MAX_FEED_S:
            raise OscineError(
                f"{waiting_s:g} s of food are still to come, and at most {MAX_FEED_S} s can be. "
                "Ask for less, or wait."
            )
        self.by_hand.asked_s += seconds
        self.by_hand.owed_s += seconds
        after = f", after the {waiting_s:g} s still to come" if waiting_s else ""
        return f"The bird gets {seconds:g} s of food{after}."

    def _stop_food(self) -> str:
        if not self.by_hand.owed_s:
            raise OscineError("No food by hand is being given.")
        self.by_hand.owed_s = 0.0
        return "The food by hand is stopped."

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

    def _enter(self, command: Command) -> tuple[str, dict[str, float]]:
        """Gives the reply, and what the event needs beyond the command's own words."""
        wrong = command.corrects
        if wrong and wrong.id in self._corrected:
            raise OscineError("Somebody has just corrected that entry. Look at it again.")
        done_s = self._wall() - (command.ago_s or 0.0)
        if command.kind == "weight":
            reply, details = self._weigh(command, done_s)
        else:
            done_s = wrong.done_s if wrong and command.ago_s is None else done_s
            reply, details = command.text, {"done_s": done_s}
            if command.kind != "note":
                reply = self._check(command, done_s)
            elif command.withdrawn:
                reply = "The note is withdrawn, and stays on record."
        if wrong:
            self._corrected = [*self._corrected[-KEPT:], wrong.id]
        return reply, details

    def _check(self, command: Command, done_s: float) -> str:
        supply, checked_s = command.kind.removesuffix("_check"), self.history.checked_s
        times_s = self._earlier_checks_s.get(supply, [])
        times_s = [*times_s, checked_s.pop(supply)] if supply in checked_s else []
        if wrong := command.corrects:
            nearest_s = min(times_s, key=lambda at_s: abs(at_s - wrong.done_s), default=math.inf)
            if abs(nearest_s - wrong.done_s) < 1:
                times_s.remove(nearest_s)
        if not command.withdrawn:
            times_s.append(done_s)
        if times_s:
            *earlier_s, checked_s[supply] = sorted(min(at_s, self._wall()) for at_s in times_s)
            self._earlier_checks_s[supply] = earlier_s[-CHECKS_KEPT:]
        if command.withdrawn:
            return f"The check of the {supply} is withdrawn, and stays on record."
        return f"The {supply} was checked{' earlier' if command.amends else ''}."

    def _weigh(self, command: Command, done_s: float) -> tuple[str, dict[str, float]]:
        weights, percent = self.weights, self.settings.weight_loss_percent
        earlier_loss, grams = weights.loss(percent), command.amount
        wrong = weights.latest_of(command.instead_of) if command.instead_of else None
        if named := command.corrects:
            wrong = weights.as_kept(Weighing(named.done_s, named.grams or 0.0), named.is_first)
            if named.second:  # It may become the normal weight.
                weights.recall(Weighing(*named.second))
        new = Weighing(wrong.wall_s if wrong and command.ago_s is None else done_s, grams)
        details, told = {"done_s": new.wall_s}, ""
        if wrong and command.withdrawn:
            weights.withdraw(wrong)
            told = f"{wrong.grams:g} g is withdrawn, and stays on record."
        elif wrong := weights.add(new, wrong):
            told = f"{grams:g} g counts in place of {wrong.grams:g} g, which stays on record."
            details |= {} if named else {"instead_of": wrong.grams}
        elif weights.last != new:
            told = f"{grams:g} g is logged among the earlier weights."
        loss, last = weights.loss(percent), weights.last
        reply = f"The bird weighs {last.grams:g} g{f', {loss}' if loss else ''}." if last else ""
        if loss and (last == new or loss != earlier_loss):
            self.alerts.tell("weight_loss", reply, "urgent")
        elif wrong and earlier_loss and not loss:
            self.alerts.acknowledge("weight_loss")
        return f"{told} {reply}".strip(), details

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


def _first_and_last_weights(history: dict[str, Any]) -> list[tuple[float, float]]:
    """Takes out of `history` the two weights that version 0.1 kept there."""
    first_g, last_g = history.pop("first_weight_g", None), history.pop("weight_g", None)
    weighed_s = history.pop("weighed_s", None)
    if last_g is None:
        return []
    first = [(history["started_s"] or weighed_s, first_g)] if first_g != last_g else []
    return [*first, (weighed_s, last_g)]
