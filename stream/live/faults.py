"""What went wrong during a run. Every fault is counted, and none ends the run."""

from typing import Any, Literal, get_args

Fault = Literal[
    "late_starts",
    "restarts",
    "counter_resets",
    "disconnects",
    "gaps",
    "lost_messages",
    "malformed",
    "oversized",
    "not_finite",
    "late_spikes",
    "unknown_spikes",
    "missing_units",
    "other_streams",
    "unfamiliar_input",
    "stalls",
    "underruns",
    "resyncs",
    "device_lost",
]


class BadMessage(ValueError):
    """A message that is counted and passed over."""

    def __init__(self, reason: str, fault: Fault = "malformed") -> None:
        super().__init__(reason)
        self.fault = fault


class Faults:
    def __init__(self) -> None:
        self.counts: dict[Fault, int] = dict.fromkeys(get_args(Fault), 0)
        self.latest = ""

    def add(self, fault: Fault, reason: str | None, count: int = 1) -> None:
        if count:
            self.counts[fault] += count
            self.latest = reason or self.latest

    def report(self) -> dict[str, Any]:
        return {"faults": dict(self.counts), "latest_fault": self.latest}
