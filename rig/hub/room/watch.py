"""The hub raises the alerts that a box cannot raise itself, in one message for the whole room.

- `quiet` is urgent. A box has been silent or stopped for the time of `--quiet-after`, or its loop
  hangs. A new key has an hour for its first report. The alert clears by itself when the box is
  back.
- `rewound` means that the box lacks trials that it once sent.
- `two_boxes` means that two boxes run with one bird's key. The hub follows the first.
- `backup` means that the hub cannot write its copy. It still watches the box.
- `address` means that a message from the hub reached only some of its recipients.

Alerts about simulated boxes are shown and never sent. A box sends its own alerts itself. It raises
the notice `hub` after an hour without an answer, or after a minute if the hub refuses it or its
`hub.toml` is broken.
"""

import json
import math
import os
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from oscine.errors import OscineError
from rig.hub.backup.copies import Copy, copy_folder
from rig.hub.backup.intake import Backup
from rig.hub.messages import HEARTBEAT_S, Receipt, Report, Rows
from rig.records.store import RecordsFault, event_row, has_records
from rig.welfare.alerts import Alerts

# A new session is a restart if the old one has been silent this long, or else a second box.
TAKE_OVER_S = 3 * HEARTBEAT_S
SAVE_STATUS_S = 30.0
# The time that a person has to carry a new key to its box.
FIRST_REPORT_S = 3600.0
_WELFARE = """SELECT json_extract(text, '$.settings.welfare') FROM documents
    WHERE sha256 = (SELECT value FROM state WHERE name = 'settings')"""


class Watch:
    """The room's lock guards it. `heard_s` is on the hub's monotonic clock."""

    def __init__(self, hub: Path, name: str) -> None:
        self.name = name
        self.status: dict[str, Any] = {}
        self.status_wall_s: float | None = None
        self.heard_s = time.monotonic()  # A hub that has just started gives each box its time.
        self.report: Report | None = None
        self.route = b""
        self.received_s = -math.inf
        self.stored_trials = self.stored_events = 0
        self.yesterday_food_s: float | None = None
        self.backed_up_s: float | None = None
        """When the copy last held all of the box's records."""
        self.welfare: dict[str, Any] = {}
        """That section of the experiment, as the box last ran it."""
        self.alerts = Alerts([], time.time, self.log)
        self._hub = hub
        self._backup: Backup | None = None
        self._events: Rows = []
        self._saved_alerts = "[]"
        self._saved_s = self._rival_s = -math.inf
        self._was_known = has_records(copy_folder(hub, name))
        if self._was_known:
            self._recall()

    @property
    def backup_progress(self) -> str:
        if not (self._backup and self.report):
            return "waiting for the box"
        return self._backup.progress if self.is_in_touch else "cut off from the box"

    @property
    def is_in_touch(self) -> bool:
        return time.monotonic() - self.received_s < TAKE_OVER_S

    @property
    def is_reachable(self) -> bool:
        return self.is_in_touch and bool(self.status.get("running"))

    @property
    def abilities(self) -> list[str]:
        return self.report.abilities if self.report else []

    def take(self, report: Report, rows: list[Rows], content: bytes, route: bytes) -> Receipt:
        is_running = report.status["running"]
        self._refuse_strays(report)
        self.report, self.route, self.received_s = report, route, time.monotonic()
        # A box reports before its loop turns. Its silence counts from then, and not from its key.
        if is_running or not (self.status or self._was_known):
            self.heard_s = self.received_s
        self.status, self.status_wall_s = report.status, time.time()
        try:
            backup = self._open()
            receipt = backup.take(report, rows, content)
            self.backed_up_s = backup.whole_s or self.backed_up_s
            self._read_totals(backup.copy)
        except (RecordsFault, OSError) as fault:
            self._backup_failed(fault)
            return Receipt(number=report.number)
        self.alerts.track("backup", None)
        if backup.newly_lacking:
            self.alerts.tell(
                "rewound",
                f"The box's records have gone back by {backup.newly_lacking} trials, as after "
                "a restored backup. The hub keeps those trials, and the study as it stood then.",
            )
        return receipt

    def review(self, quiet_after_s: float) -> None:
        """Raise or clear the alert for a box that has gone quiet."""
        if not (self.status or self._was_known):
            quiet_after_s = max(quiet_after_s, FIRST_REPORT_S)
        quiet = time.monotonic() - self.heard_s > quiet_after_s
        if quiet and not self.alerts.ongoing("quiet"):
            problem = f"The box {self._silence()}. The bird may have no light or food."
            self.alerts.track("quiet", problem, "urgent")
        elif self.is_reachable and not quiet:
            self.alerts.close("quiet")  # A box that was off says so itself.

    def log(self, kind: str, message: str, **details: Any) -> None:
        """Record one of the hub's own events with the bird's."""
        row = event_row(time.time(), kind, message, at="hub", **details)
        self._events.append([os.urandom(16).hex(), *row.values()])

    def save(self, now: bool = False) -> None:
        alerts = json.dumps(self.alerts.saved())
        may_wait = self.is_in_touch and not now
        recent = self.received_s <= self._saved_s + (SAVE_STATUS_S if may_wait else 0)
        if recent and alerts == self._saved_alerts and not self._events:
            return
        try:
            copy = self._open().copy
            with copy.transaction():
                copy.add("events", self._events)
                copy.set_note("alerts", self.alerts.saved())
                copy.set_note("status", [self.status, self.status_wall_s])
                copy.set_note("backed_up_s", self.backed_up_s)
            self._events, self._saved_alerts, self._saved_s = [], alerts, self.received_s
        except (RecordsFault, OSError) as fault:
            self._backup_failed(fault)

    def close(self) -> None:
        backup, self._backup = self._backup, None
        if backup:
            backup.copy.close()

    def _silence(self) -> str:
        if self.status_wall_s is None:
            return "has a key, but has not been heard from"
        since = datetime.fromtimestamp(self.status_wall_s).strftime("%H:%M on %d %B")
        what = "has not been heard from" if self.status.get("running") else "has been stopped"
        return f"{what} since {since}"

    def _refuse_strays(self, report: Report) -> None:
        last = self.report
        if last and last.session != report.session and self.is_reachable:
            self._rival_s = time.monotonic()
            raise OscineError(f"Another box is running as {self.name}. Stop one of them.")
        if last and last.session == report.session:
            if report.number <= last.number:
                raise OscineError("A report came after a later one, and was dropped.")
            if self._rival_s > self.received_s:  # Both are alive, so it was no restart.
                problem = f"Two boxes are running as {self.name}. The hub follows only the first."
                self.alerts.track("two_boxes", problem)
        if time.monotonic() - self._rival_s > TAKE_OVER_S:
            self.alerts.track("two_boxes", None)

    def _open(self) -> Backup:
        if self._backup is None:
            self._backup = Backup(self._hub, Copy(copy_folder(self._hub, self.name), write=True))
        return self._backup

    def _recall(self) -> None:
        try:
            copy = self._open().copy
            self.status, self.status_wall_s = copy.note("status", [{}, None])
            self.backed_up_s = copy.note("backed_up_s")
            self.alerts = Alerts(copy.note("alerts", []), time.time, self.log)
            self._saved_alerts = json.dumps(self.alerts.saved())
            self._read_totals(copy)
        except RecordsFault as fault:
            self._backup_failed(fault)
        self.close()

    def _read_totals(self, copy: Copy) -> None:
        self.stored_trials, self.stored_events = copy.count("trials"), copy.count("events")
        for (welfare,) in list(copy.select(_WELFARE)):
            self.welfare = json.loads(welfare or "{}")
        query = "SELECT details FROM events WHERE kind = 'day' ORDER BY seq DESC LIMIT 1"
        self.yesterday_food_s = None
        for (details,) in list(copy.select(query)):
            day, today = json.loads(details), self.status.get("today", {}).get("date")
            apart = today and datetime.fromisoformat(today) - datetime.fromisoformat(day["date"])
            if apart and apart.days == 1:
                self.yesterday_food_s = day["earned_s"] + day["free_s"]

    def _backup_failed(self, fault: Exception) -> None:
        self.close()
        self.alerts.track("backup", f"The hub cannot keep its copy of the records. {fault}")
