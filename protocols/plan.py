"""What a stage hands to the trial machine: the next trial, and what a response earns."""

import enum
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from protocols.keys import ANY_CASE, Rule, TypedPort
from protocols.stimulus import Answer, Cue, Detail, Port, Stimulus
from protocols.trial import Kind, Response

MAX_FEED_S = 60
MAX_TIMEOUT_S = 600


class TrialSettings(Rule):
    """This section sets the timing of a trial, and its corrections."""

    OPTIONAL = ("answers_from", "min_listen_s", "start_port")

    response_window_s: float = Field(5.0, ge=0, le=600)
    """The bird has this many seconds to answer, up to 600, counted from the end of the sound. It
    can be 0 only with `answers_from = "onset"`.
    """
    intertrial_s: float = Field(2.0, ge=0, le=3600)
    """The next trial can start this many seconds after the feed or timeout ends, up to 3,600."""
    feed_s: float = Field(2.0, gt=0, le=MAX_FEED_S)
    """A reward lasts this many seconds, up to 60, or 30 with a solenoid. A feed of under 1 s does
    not count towards the day's food.
    """
    timeout_s: float = Field(5.0, ge=0, le=MAX_TIMEOUT_S)
    """The house light is off for this many seconds after a wrong answer, up to 600."""
    flash_s: float = Field(0.0, ge=0, le=10)
    """The start port flashes for this many seconds after each correct answer, up to 10."""
    max_corrections: int = Field(3, ge=0, le=1000)
    """After an error, the trial is repeated until the bird is right, but at most this many times.
    It can be from 0 to 1,000.
    """
    correct_no_response: bool = False
    """A normal trial that the bird ignores is repeated as a correction too."""
    answers_from: Annotated[Literal["offset", "onset"], ANY_CASE] = "offset"
    """Pecks count as answers from the sound's end, or from its onset. In the second case, an answer
    cuts the sound short, and `rt_s` counts from the onset.
    """
    min_listen_s: float = Field(0.0, ge=0, le=600)
    """With answers from the onset, a peck counts only once this many seconds have passed. The
    answer ports light up at that moment.
    """
    start_port: TypedPort = "centre"
    """A peck on this port starts a trial."""

    @model_validator(mode="after")
    def _leaves_time_to_answer(self) -> Self:
        if self.answers_from == "offset" and not self.response_window_s:
            raise ValueError('response_window_s must be above 0, unless answers_from = "onset"')
        if self.answers_from == "offset" and self.min_listen_s:
            raise ValueError('min_listen_s needs answers_from = "onset"')
        return self


@dataclass(slots=True)
class Plan:
    """One trial, before it starts. A trial that is cut short runs again from the same plan.

    Examples
    --------
    >>> plan = Plan(stimulus=None, answer="left", details={"reversal": 2})
    >>> plan.kind
    'normal'
    """

    stimulus: Stimulus | None
    answer: Answer | None
    kind: Kind = "normal"
    details: dict[str, Detail] = field(default_factory=dict)
    """Further columns for the trial's record."""
    repeats: int = 0
    """How many times in a row the stimulus has just been played."""
    go_port: Port | None = None
    """Makes it a go/no-go trial, answered on this port."""
    start_light: Literal["lit", "blinking", "unlit"] = "lit"
    delay_s: float = 0.0
    """A wait before the start port is armed, if longer than the intertrial interval."""
    start_limit_s: float | None = None
    """After this long without a peck to start it, the trial counts as not answered."""
    follow: Port | None = None
    """In a trial without sound, the port that blinks until it is pecked."""
    feed_s: float | None = None
    ports: tuple[Port, ...] = ("left", "right")
    """The ports to choose from, unless it is a go/no-go trial."""
    nogo_port: Port | None = None
    """A peck here is no-go at once, with no need to wait."""
    rewarded: Literal["go", "nogo", "both"] = "go"
    peck_starts_next: bool = False
    """An answering peck that brings neither food nor a timeout also starts the next trial."""
    cue: tuple[Cue, ...] = ()
    """Lit during the sound, or else for `cue_s` before it."""
    cue_s: float = 0.0
    answer_cue: tuple[Cue, ...] = ()
    wait_s: float = 0.0
    """Between the start, or the cue, and the sound."""
    background: Stimulus | None = None
    """Repeats every `period_s`. The stimulus alternates with it so many `times`."""
    period_s: float = 0.0
    times: int = 1
    window_s: float | None = None
    """A response window of its own, counted from the onset."""
    choices: dict[Port, Stimulus] = field(default_factory=dict)
    """In place of `stimulus`: a peck on one of these ports plays its sound."""
    starts_itself: bool = False
    asks: bool = True
    """Whether the sound calls for an answer."""

    @property
    def sounds(self) -> tuple[Stimulus, ...]:
        """All that must be in memory."""
        return tuple(filter(None, (self.stimulus, self.background, *self.choices.values())))

    @property
    def answer_ports(self) -> tuple[Port, ...]:
        if not (self.go_port or self.nogo_port):
            return self.ports
        return tuple(filter(None, (self.go_port, self.nogo_port)))

    def response_to(self, port: Port | None) -> Response:
        """What a peck on one of the `answer_ports` means, or no peck."""
        if self.go_port is None:
            return port or "none"
        return "go" if port == self.go_port else "nogo"


class Verdict(enum.Enum):
    """What a response earns.

    Examples
    --------
    >>> class Lenient(TwoChoice):
    ...     def judge(self, plan, trial):
    ...         verdict = super().judge(plan, trial)
    ...         return Verdict.NOTHING if verdict is Verdict.TIMEOUT else verdict
    """

    CREDIT = enum.auto()
    """A step towards food under the schedule, and the flash."""
    FLASH = enum.auto()
    FOOD = enum.auto()
    """Food, whatever the schedule."""
    TIMEOUT = enum.auto()
    """A timeout, and the run of correct answers starts again."""
    NOTHING = enum.auto()
