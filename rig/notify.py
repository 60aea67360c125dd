"""Delivers alerts through apprise, in a process of its own.

Only that process reads the addresses, and all that it prints is thrown away, so their passwords
cannot reach a log or the records. It also takes apprise's 30 MB, and any hang, with it.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from enum import IntEnum
from functools import partial
from pathlib import Path

from oscine.errors import OscineError
from oscine.files import read_text
from rig.alerts import Alert, Alerts, Log
from rig.loop import Loop

TIMEOUT_S = 90.0
# Whatever is due goes out in one message, and messages are at least this far apart.
MESSAGE_GAP_S = 300.0

Send = Callable[[str, str], None]
"""Delivers a title and a body, or raises."""


class AlertFailed(OscineError):
    """No destination took the alert."""


class _Exit(IntEnum):
    SENT = 0
    NO_ADDRESS = 10
    BAD_ADDRESS = 11
    UNDELIVERED = 12


_CAUSES = {
    _Exit.NO_ADDRESS: "there is no address in {path}. Put apprise URLs there, one a line",
    _Exit.BAD_ADDRESS: "a line of {path} is not an apprise URL",
    _Exit.UNDELIVERED: "no address in {path} took it. Check them and the network",
}


def send_alert(urls_file: Path, title: str, body: str) -> None:
    """Send to every address in the file. It counts as sent if any one of them took it."""
    _run_child({"urls_file": str(urls_file), "title": title, "body": body})


def check_addresses(urls_file: Path) -> None:
    """Refuse a file with no address or a malformed one. Nothing is sent."""
    _run_child({"urls_file": str(urls_file)})


def message_of(bird: str, alerts: list[Alert]) -> tuple[str, str]:
    urgent = "URGENT: " if any(alert.level == "urgent" for alert in alerts) else ""
    title = f"{urgent}Oscine box {bird}: {', '.join(alert.key for alert in alerts)}"
    lines = [alert.text for alert in alerts]
    if any(alert.repeats for alert in alerts):
        lines.append("This repeats until someone runs `oscine rig acknowledge`.")
    return " ".join(title.split()), "\n\n".join(lines)


class Courier:
    """Carries due alerts off the loop. A failure is recorded, and tried again later."""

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

    def _finish(self, alerts: list[Alert], attempt: Future[None]) -> None:
        self.busy = False
        error = attempt.exception()
        if error is None:
            self.failure = None
            self._alerts.mark_sent(alerts)
            self._log("alert_sent", "An alert was sent.", keys=[alert.key for alert in alerts])
            return
        # Only our own messages are known to hold no address.
        self.failed(str(error) if isinstance(error, AlertFailed) else type(error).__name__)

    def failed(self, failure: str) -> None:
        if failure != self.failure:
            self.failure = failure
            self._log("alert_failed", failure)


def _run_child(request: dict[str, str]) -> None:
    try:
        status = subprocess.run(
            [sys.executable, "-P", "-m", "rig.notify"],
            input=json.dumps(request).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=TIMEOUT_S,
        ).returncode
    except subprocess.TimeoutExpired:
        status = _Exit.UNDELIVERED
    if status != _Exit.SENT:
        cause = _CAUSES[_Exit(status)] if status in _CAUSES else "{path} could not be used"
        raise AlertFailed(f"Alerts cannot be sent: {cause.format(path=request['urls_file'])}.")


def _child(urls_file: str, title: str | None = None, body: str = "") -> _Exit:
    path = Path(urls_file)
    lines = read_text(path, limit_bytes=100_000).splitlines() if path.exists() else []
    urls = [line.strip() for line in lines if line.strip() and not line.strip().startswith("#")]
    if not urls:
        return _Exit.NO_ADDRESS
    import apprise

    services = [apprise.Apprise(url) for url in urls]
    if title is None:
        return _Exit.SENT if all(map(len, services)) else _Exit.BAD_ADDRESS
    as_text = apprise.NotifyFormat.TEXT
    taken = [bool(service.notify(body, title, body_format=as_text)) for service in services]
    return _Exit.SENT if any(taken) else _Exit.UNDELIVERED


if __name__ == "__main__":
    sys.exit(_child(**json.load(sys.stdin)))
