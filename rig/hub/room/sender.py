"""Sends the hub's own alerts. A failed switch makes one message, however many boxes it cuts off."""

import threading
import time
from pathlib import Path

from rig.hub.room.room import Room
from rig.welfare.alerts import Alert, Alerts, compose
from rig.welfare.send import AlertFailed, check_addresses, send_alert
from rig.welfare.sender import MESSAGE_GAP_S

# Boxes that are cut off together go quiet within a heartbeat or two of each other.
GATHER_S = 10.0
LOOK_S = 1.0


class Sender:
    def __init__(self, room: Room, urls_file: Path) -> None:
        self._room = room
        self._urls_file = urls_file
        # About the hub's addresses. They belong to no bird, so no records take them.
        self._own_alerts = Alerts([], time.time, lambda *_, **__: None)
        self._checked_ns: int | None = None
        self._stopping = threading.Event()
        threading.Thread(target=self._run, name="sender", daemon=True).start()

    def close(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        wait, problems = self._stopping.wait, self._room.problems
        while not wait(LOOK_S):
            if self._room.has_real_birds():
                self._check_addresses()
            if not (self._own_alerts.due() or self._room.due_alerts()):
                problems.pop("alerts", None)
            elif not wait(GATHER_S):
                own = self._own_alerts.due()
                if (due := self._room.due_alerts(sending_anyway=bool(own))) or own:
                    self._send(due, own)
                    wait(MESSAGE_GAP_S)

    def _check_addresses(self) -> None:
        """At each change of the file, so that a mistake shows before an alert depends on it."""
        try:
            if (changed_ns := self._urls_file.stat().st_ctime_ns) != self._checked_ns:
                self._checked_ns = changed_ns
                self._room.problems.pop("recipients", None)  # It named lines of the old file.
                check_addresses(self._urls_file)
                self._room.problems.pop("addresses", None)
        except AlertFailed as failure:
            self._room.problems["addresses"] = f"You may not be told if a box goes quiet. {failure}"
        except OSError:
            self._room.problems["addresses"] = (
                f"Nobody will be told of a quiet box: the hub cannot read {self._urls_file}."
            )

    def _send(self, due: dict[str, list[Alert]], own: list[Alert]) -> None:
        problems = self._room.problems
        subject = f"Oscine hub: {', '.join([*sorted(due), *(alert.key for alert in own)])}"
        alerts = [(f"{bird}: ", alert) for bird in sorted(due) for alert in due[bird]]
        alerts += [("", alert) for alert in own]
        message = compose(subject, alerts, "acknowledges it on the hub's page")
        try:
            left_out = send_alert(self._urls_file, *message)
        except (AlertFailed, OSError) as failure:
            problems["alerts"] = str(failure)
            return
        problems.pop("alerts", None)
        if left_out:
            problems["recipients"] = left_out
        else:
            problems.pop("recipients", None)
        self._room.mark_sent(due)
        self._own_alerts.mark_sent(own)
        self._own_alerts.mention("address", left_out)
