"""What went wrong during a run. Every fault is counted, and none ends the run.

The counts are in the view, the status messages and the closing report. After a fault, the node
decodes again from the next whole block.

- `late_starts`: The node joined a running sender, and started at the present.
- `gaps` and `restarts`: Sample numbers jumped forward, or back, and the decoder was reset. Files
  keep the length of a gap of up to 60 s. Any other jump becomes 1 s of silence.
- `lost_messages` and `counter_resets`: The message counter jumped forward, or back. A block that
  lacks a needed channel is a gap.
- `disconnects`: The sender closed, or sent a frame of over 16 MB. The node connects again.
- `malformed` and `oversized`: A message could not be read, or was over the limits. It is passed
  over.
- `not_finite`: A block held NaN or infinity. The node holds the channel's last value, and drops
  such rates. `record` marks the block as a gap.
- `late_spikes` and `unknown_spikes`: Spikes came after their bin was closed, or were of units
  outside the model. They are left out.
- `missing_units`: A unit has never fired, and a name outside the model has. The node decodes on
  without it.
- `other_streams`: Messages came from a stream that was not chosen. They are passed over.
- `unfamiliar_input`: The activity was unlike that of training. The node decodes on in silence.
- `stalls`: The node fell more than `--stall-s` behind, and dropped the backlog. `record` never
  drops it.
- `underruns`: Sound was ready too late, and was dropped.
- `resyncs`: Playback ran 4 ms early and paused, or stayed 20 ms late and skipped ahead.
- `device_lost`: The sound device failed, or stopped asking for sound. The node decodes on, and
  opens the device again when it is back. If a JACK server has died, restart the node.
"""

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
