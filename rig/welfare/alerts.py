"""An alert is open until it is acknowledged and its cause is gone. It has one of three levels.

- **Urgent** alerts are `underfed` (still short at dusk), `not_eating`, `weight_loss` and `keeper`.
  They repeat every hour until acknowledged, and then every 6 hours while their cause lasts.
- **Food** alerts are `shortfall`, `no_pecks`, `hopper`, `panel`, a blocked port, `downtime`,
  `food_check`, `water_check` and `no_keeper`. They repeat every 2 hours until acknowledged, and
  then daily while their cause lasts.
- **Notices** are all the others, such as `restarted`, `weighing`, `hub` and those of the protocol.
  They repeat daily while their cause lasts, until acknowledged.

Whatever is due goes out in one message, and messages are at least 5 minutes apart. Each also holds
all open urgent alerts, and all food alerts that nobody has acknowledged, with the worst first.

An urgent or food alert that comes back after it cleared, or was acknowledged, goes out at once. So
that a fault that comes and goes sends no flood, its second return waits until 10 minutes after the
last message, and its third until 30 minutes after. Later ones keep to the hours above. The count
starts afresh when somebody acknowledges the alert, or when it has stayed away for those hours. A
notice is sent at most every 6 hours, unless it comes back after it was acknowledged.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from rig.experiment.schedule import HOUR_S

Level = Literal["notice", "food", "urgent"]
Log = Callable[..., None]
"""Records an event: `log(kind, message, **details)`."""

# Food and urgent alerts are sent this often until acknowledged, and a notice at most this often.
INTERVAL_S: dict[Level, float] = {"notice": 6 * HOUR_S, "food": 2 * HOUR_S, "urgent": HOUR_S}
# An alert whose cause lasts comes up again after this long.
REMINDER_S: dict[Level, float] = {"notice": 24 * HOUR_S, "food": 24 * HOUR_S, "urgent": 6 * HOUR_S}
# The wait before a food or urgent alert is sent as news for the first time, the second... After
# the last, a fault that comes and goes keeps to its interval.
NEWS_WAITS_S = (0.0, 0.0, 600.0, 1800.0)


@dataclass
class Alert:
    key: str
    message: str
    level: Level
    raised_s: float
    state: Literal["once", "ongoing", "over"]
    acknowledged: bool = False
    is_news: bool = True
    sent_s: float | None = None
    times_news: int = 0
    """How often it was sent as news since it was acknowledged, or stayed away for an interval."""

    @property
    def is_open(self) -> bool:
        if self.state == "ongoing":
            return True
        return not self.acknowledged and (self.state == "once" or self.level != "notice")

    @property
    def repeats(self) -> bool:
        return self.level != "notice" and not self.acknowledged

    @property
    def joins_every_message(self) -> bool:
        """Else each would keep its own hour, and a small matter could pass for the only one."""
        return self.repeats or (self.level == "urgent" and self.is_open)

    def is_due(self, wall_s: float) -> bool:
        if self.acknowledged:  # That fills no hopper, so a danger that lasts comes up again.
            lasts = self.state == "ongoing" and self.level != "notice"
            known_s = self.raised_s if self.is_news or self.sent_s is None else self.sent_s
            return lasts and abs(wall_s - known_s) >= REMINDER_S[self.level]
        if self.sent_s is None:
            return True
        waited_s = abs(wall_s - self.sent_s)  # The clock may have been set back.
        if self.is_news and self.repeats and self.times_news < len(NEWS_WAITS_S):
            return waited_s >= NEWS_WAITS_S[self.times_news]
        if self.is_news or self.repeats:
            return waited_s >= INTERVAL_S[self.level]
        return self.state == "ongoing" and waited_s >= REMINDER_S[self.level]

    @property
    def text(self) -> str:
        return self.message + (" (This has since cleared.)" if self.state == "over" else "")


class Alerts:
    """One alert for each key, so their number is bounded however long the box runs."""

    def __init__(self, saved: list[dict[str, Any]], wall: Callable[[], float], log: Log) -> None:
        self._alerts = {fields["key"]: Alert(**fields) for fields in saved}
        self._wall = wall
        self._log = log

    def saved(self) -> list[dict[str, Any]]:
        return [vars(alert) for alert in self._alerts.values()]

    def open(self) -> list[Alert]:
        return [alert for alert in self._alerts.values() if alert.is_open]

    def about_care(self) -> dict[str, str]:
        """The text of each open alert that is more than a notice, by its key."""
        if not self._alerts:
            return {}
        return {alert.key: alert.text for alert in self.open() if alert.level != "notice"}

    def ongoing(self, key: str) -> Alert | None:
        alert = self._alerts.get(key)
        return alert if alert and alert.state == "ongoing" else None

    def tell(self, key: str, message: str, level: Level = "notice") -> None:
        """Something happened that the lab must know."""
        self._raise(Alert(key, message, level, self._wall(), "once"))

    def track(self, key: str, problem: str | None, level: Level = "notice") -> None:
        """A condition holds, or with None no longer does. Saying so again changes nothing."""
        alert = self.ongoing(key)
        if alert and problem:
            alert.message = problem
        elif problem:
            self._raise(Alert(key, problem, level, self._wall(), "ongoing"))
        elif alert:
            self._clear(alert)

    def mention(self, key: str, problem: str | None) -> None:
        """Track a condition that is told when it begins or changes, and never as a reminder."""
        alert = self._alerts.get(key)
        if alert and alert.state == "over":
            alert = None
        if problem and not (alert and alert.message == problem):
            self.tell(key, problem)
        elif alert and not problem:
            self._clear(alert)

    def close(self, key: str) -> None:
        """A condition no longer holds, and nobody need acknowledge it."""
        if alert := self.ongoing(key):
            self._clear(alert)
            alert.acknowledged = True

    def acknowledge(self, key: str | None = None) -> list[str]:
        """Stop sending one open alert, or all. Gives their keys."""
        chosen = [alert for alert in self.open() if key in (None, alert.key)]
        for alert in chosen:
            alert.acknowledged, alert.times_news = True, 0
        return [alert.key for alert in chosen]

    def is_any_due(self) -> bool:
        wall_s = self._wall()
        return any(alert.is_due(wall_s) for alert in self._alerts.values())

    def for_a_message(self) -> list[Alert]:
        """What belongs in a message that goes out now, for whatever reason."""
        wall_s, alerts = self._wall(), self._alerts.values()
        return [alert for alert in alerts if alert.joins_every_message or alert.is_due(wall_s)]

    def due(self) -> list[Alert]:
        return self.for_a_message() if self.is_any_due() else []

    def mark_sent(self, alerts: list[Alert]) -> None:
        for sent in alerts:
            current = self._alerts[sent.key]  # It may have been raised anew in the meantime.
            current.sent_s = self._wall()
            current.times_news += sent.is_news
            sent.is_news = False

    def _raise(self, alert: Alert) -> None:
        if earlier := self._alerts.get(alert.key):
            is_forgotten = earlier.acknowledged and alert.level == "notice"
            alert.sent_s = None if is_forgotten else earlier.sent_s
            if abs(alert.raised_s - earlier.raised_s) < INTERVAL_S[alert.level]:
                alert.times_news = earlier.times_news
        self._alerts[alert.key] = alert
        self._log("alert", alert.message, key=alert.key, level=alert.level)

    def _clear(self, alert: Alert) -> None:
        alert.state = "over"
        self._log("recovered", f"Cleared: {alert.message}", key=alert.key)


def compose(subject: str, alerts: Iterable[tuple[str, Alert]], remedy: str) -> tuple[str, str]:
    """A message's title and body. Each alert comes with what is to stand before its text.

    The worst come first, since a phone shows only the first lines.
    """
    ranked = sorted(alerts, key=lambda pair: (INTERVAL_S[pair[1].level], pair[1].acknowledged))
    urgent = "URGENT: " if any(alert.level == "urgent" for _, alert in ranked) else ""
    lines = [
        label + alert.text + (" (Acknowledged, but not yet put right.)" * alert.acknowledged)
        for label, alert in ranked
    ]
    if any(alert.repeats for _, alert in ranked):
        lines.append(f"This repeats until someone {remedy}.")
    return " ".join(f"{urgent}{subject}".split()), "\n\n".join(lines)
