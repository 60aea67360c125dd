"""What `live` and `record` share: listening to one sender until told to stop."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from oscine.errors import OscineError
from stream.live.faults import Faults
from stream.live.network import link

Status = dict[str, Any]
StatusCallback = Callable[[Status], None]

SILENT_AFTER_S = 0.5
REPORT_EVERY_S = 0.25
RECEIVING = "receiving"


class Listener:
    def __init__(
        self,
        address: str,
        faults: Faults,
        application: str | None,
        seconds: float | None,
        stop: threading.Event | None,
    ) -> None:
        self._address, self._faults = address, faults
        self.subscription = link.Subscription(address, faults)
        self._heartbeat = link.Heartbeat(address, application) if application else None
        self._stop = stop or threading.Event()
        self._deadline_s = time.perf_counter() + (math.inf if seconds is None else seconds)
        self._report_due_s, self._explain_from_s = 0.0, math.inf
        self.last_block_s: float | None = None

    @property
    def running(self) -> bool:
        return not self._stop.is_set() and time.perf_counter() < self._deadline_s

    def report_due(self, just_after_block: bool) -> bool:
        """Chores are done just after a block, when the next is furthest off, or else in silence."""
        now_s = time.perf_counter()
        if now_s < self._report_due_s + (0 if just_after_block else REPORT_EVERY_S):
            return False
        self._report_due_s = now_s + REPORT_EVERY_S
        if self._heartbeat:
            self._heartbeat.beat_if_due()
        return True

    def state(self, hint: str = "") -> str:
        if self.last_block_s is not None:
            silent = time.perf_counter() - self.last_block_s > SILENT_AFTER_S
            return f"no data from {self._address} any more" if silent else RECEIVING
        cause, now_s = hint or self._faults.latest, time.perf_counter()
        # Half-way through its first block, a healthy sender also seems to lack channels.
        if cause:
            self._explain_from_s = min(self._explain_from_s, now_s + SILENT_AFTER_S)
        lasting = cause and now_s >= self._explain_from_s
        return f"no data from {self._address} yet" + (f" ({cause})" if lasting else "")

    def require_data(self, hint: str = "") -> None:
        if self.last_block_s is None:
            cause = hint or self._faults.latest or "check the address, and that the sender runs"
            raise OscineError(f"There was no data from {self._address}: {cause}.")

    def close(self) -> None:
        self.subscription.close()
        if self._heartbeat:
            self._heartbeat.close()
