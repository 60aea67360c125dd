"""Which alerts are open, and which are due to be sent. No floods, and none forgotten."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from rig.schedule import HOUR_S

Level = Literal["notice", "food", "urgent"]
Log = Callable[..., None]
"""Records an event: `log(kind, message, **details)`."""

# An alert is sent at most this often, however often it is raised. Those about food are also
# sent this often, until they are acknowledged.
INTERVAL_S: dict[Level, float] = {"notice": 6 * HOUR_S, "food": 2 * HOUR_S, "urgent": HOUR_S}
REMINDER_S = 24 * HOUR_S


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

    @property
    def is_open(self) -> bool:
        if self.state == "ongoing":
            return True
        return not self.acknowledged and (self.state == "once" or self.level != "notice")

    @property
    def repeats(self) -> bool:
        return self.level != "notice" and not self.acknowledged

    def is_due(self, wall_s: float) -> bool:
        waited_s = abs(wall_s - (self.sent_s or self.raised_s))  # The clock may have been set back.
        if self.acknowledged:  # That fills no hopper, so a danger that lasts comes up again.
            return self.state == "ongoing" and self.level == "food" and waited_s >= REMINDER_S
        if self.sent_s is None:
            return True
        if self.is_news or self.repeats:
            return waited_s >= INTERVAL_S[self.level]
        return self.state == "ongoing" and waited_s >= REMINDER_S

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
            alert.state = "over"
            self._log("recovered", f"Cleared: {alert.message}", key=key)

    def acknowledge(self, key: str | None = None) -> list[str]:
        """Stop sending one open alert, or all. Gives their keys."""
        chosen = [alert for alert in self.open() if key in (None, alert.key)]
        for alert in chosen:
            alert.acknowledged = True
        return [alert.key for alert in chosen]

    def due(self) -> list[Alert]:
        """Repeating alerts join any message that goes out, or each would keep its own hour."""
        wall_s, alerts = self._wall(), self._alerts.values()
        if not any(alert.is_due(wall_s) for alert in alerts):
            return []
        return [alert for alert in alerts if alert.repeats or alert.is_due(wall_s)]

    def mark_sent(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            alert.is_news = False
            self._alerts[alert.key].sent_s = self._wall()

    def _raise(self, alert: Alert) -> None:
        if earlier := self._alerts.get(alert.key):
            alert.sent_s = earlier.sent_s
        self._alerts[alert.key] = alert
        self._log("alert", alert.message, key=alert.key, level=alert.level)
