"""What a box tells a protocol. Every time is in seconds on one monotonic clock.

An event that makes no sense in the present state, such as a timer that was already replaced,
is ignored.
"""

from dataclasses import dataclass
from typing import TypeAlias

from protocols.stimulus import Port


# None is frozen, which would make each three times as slow to build.
@dataclass(slots=True)
class Peck:
    """A beam was newly broken. A beam that stays blocked is not a peck."""

    time_s: float
    port: Port


@dataclass(slots=True)
class TimerFired:
    """The time given in the last `SetTimer` has come."""

    time_s: float


@dataclass(slots=True)
class SoundReady:
    """The stimulus of the last `Prepare` is in memory."""

    time_s: float


@dataclass(slots=True)
class SoundStarted:
    """The stimulus begins at `onset_s`, which may lie a moment ahead."""

    time_s: float
    onset_s: float


@dataclass(slots=True)
class SoundEnded:
    """The stimulus played without a gap, from `onset_s` to its end or a `CutSound`."""

    time_s: float
    onset_s: float
    offset_s: float


@dataclass(slots=True)
class SoundFailed:
    """The stimulus could not be prepared or played, or it dropped out."""

    time_s: float
    reason: str = ""


@dataclass(slots=True)
class FeedEnded:
    """The food was offered for the time asked, and the hopper is down again."""

    time_s: float


@dataclass(slots=True)
class FeedFailed:
    """The bird could not reach the food."""

    time_s: float
    reason: str = ""


@dataclass(slots=True)
class TrialSaved:
    """The last `Record` is safely stored."""

    time_s: float


@dataclass(slots=True)
class Suspended:
    """Trials must stop: for night, a pause, free food, a fault or shutdown."""

    time_s: float
    reason: str = ""


@dataclass(slots=True)
class Resumed:
    """Trials may run. A study starts out suspended, so this is also its first event."""

    time_s: float


@dataclass(slots=True)
class NewDay:
    """The box's day, as an ISO date. It comes at each start and each dawn, in any state."""

    time_s: float
    date: str


Event: TypeAlias = (
    Peck
    | TimerFired
    | SoundReady
    | SoundStarted
    | SoundEnded
    | SoundFailed
    | FeedEnded
    | FeedFailed
    | TrialSaved
    | Suspended
    | Resumed
    | NewDay
)
