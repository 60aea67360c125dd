"""Carries a box's due alerts to the lab, off the loop."""

from functools import partial

from rig.box.loop import Done, Loop
from rig.welfare.alerts import Alert, Alerts, Log, compose
from rig.welfare.send import AlertFailed, Send

# Whatever is due goes out in one message, and messages are at least this far apart.
MESSAGE_GAP_S = 300.0


def message_of(bird: str, alerts: list[Alert]) -> tuple[str, str]:
    subject = f"Oscine box {bird}: {', '.join(alert.key for alert in alerts)}"
    return compose(subject, [("", alert) for alert in alerts], "runs `oscine rig acknowledge`")


class Sender:
    """A message that reached nobody is tried again. One that reached somebody never is."""

    def __init__(self, bird: str, alerts: Alerts, send: Send, loop: Loop, log: Log) -> None:
        self.failure: str | None = None
        self.busy = False
        self._bird = bird
        self._alerts = alerts
        self._send = send
        self._loop = loop
        self._log = log
        self._not_before_s = loop.clock.now()

    def deliver(self) -> None:
        now_s = self._loop.clock.now()
        if self.busy or now_s < self._not_before_s or not (due := self._alerts.due()):
            return
        self.busy, self._not_before_s = True, now_s + MESSAGE_GAP_S
        job = partial(self._send, *message_of(self._bird, due))
        self._loop.in_background("alerts", job, partial(self._finish, due))

    def _finish(self, alerts: list[Alert], attempt: Done[str | None]) -> None:
        self.busy = False
        if error := attempt.exception():
            # Only our own messages are known to hold no address.
            failure = str(error) if isinstance(error, AlertFailed) else type(error).__name__
            if failure != self.failure:
                self.failure = failure
                self._log("alert_failed", failure)
            return
        self.failure = attempt.result()
        self._alerts.mark_sent(alerts)
        self._log("alert_sent", "An alert was sent.", keys=[alert.key for alert in alerts])
        self._alerts.mention("address", self.failure)
