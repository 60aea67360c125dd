"""What a protocol asks of a box. Actions are carried out in the order given."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from protocols.stimulus import Cue, Port, Stimulus
from protocols.trial import Trial

# Start a trial, follow a blinking light, choose a port, peck or hold back, hold back until a
# change comes, or pick a sound to hear.
Purpose: TypeAlias = Literal["start", "follow", "choose", "go", "wait", "prefer"]


# None is frozen, which would make each three times as slow to build.
@dataclass(slots=True)
class Prepare:
    """Load a trial's sounds. The box answers with one `SoundReady` or `SoundFailed`."""

    stimulus: Stimulus
    others: tuple[Stimulus, ...] = ()


@dataclass(slots=True)
class Play:
    """Play a prepared sound. `SoundStarted` follows, and then `SoundEnded` or `SoundFailed`.

    While a background repeats, the sound takes the place of the next repeat, and of every second
    one after that until it has played so many `times`.
    """

    stimulus: Stimulus
    trial_number: int
    times: int = 1


@dataclass(slots=True)
class Repeat:
    """Play a prepared sound every `period_s`, as a background. None ends it."""

    stimulus: Stimulus | None
    period_s: float = 0.0


@dataclass(slots=True)
class CutSound:
    """Fade the trial's sound out. Its `SoundEnded` then says where it really ended."""


@dataclass(slots=True)
class StopSound:
    """Cut the sound short. No answer is expected."""


@dataclass(slots=True)
class Light:
    """Switch a port's light or a cue. With `period_s` it blinks, lit first, until told again."""

    port: Port | Cue
    on: bool
    period_s: float | None = None


@dataclass(slots=True)
class Timeout:
    """Begin or end a timeout. When it ends, the house light goes back to its schedule."""

    on: bool


@dataclass(slots=True)
class Feed:
    """Raise the hopper. The box answers with `FeedEnded` or `FeedFailed`."""

    duration_s: float


@dataclass(slots=True)
class SetTimer:
    """Ask for `TimerFired` at `at_s`. There is one timer: this replaces it, and None clears it."""

    at_s: float | None


@dataclass(slots=True)
class Await:
    """It is the bird's turn. A real box need do nothing; a simulated bird acts on it."""

    time_s: float
    purpose: Purpose
    ports: tuple[Port, ...]
    lit: bool = True
    stimulus: Stimulus | None = None
    novel: bool = False


@dataclass(slots=True)
class Record:
    """Store the trial and the study's state in one transaction, then send `TrialSaved`."""

    trial: Trial
    state: str


@dataclass(slots=True)
class SaveState:
    """Store a state that changed between trials. No answer is expected."""

    state: str


@dataclass(slots=True)
class Note:
    """Something to keep with the records, such as a change of stage."""

    kind: str
    message: str


@dataclass(slots=True)
class Alert:
    """Something that the lab must be told."""

    kind: str
    message: str


@dataclass(slots=True)
class Rest:
    """No trials will run: keep the lights on schedule and give free food by day."""


Action: TypeAlias = (
    Prepare
    | Play
    | Repeat
    | CutSound
    | StopSound
    | Light
    | Timeout
    | Feed
    | SetTimer
    | Await
    | Record
    | SaveState
    | Note
    | Alert
    | Rest
)
