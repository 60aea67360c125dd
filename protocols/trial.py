"""The record of one trial."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from protocols.stimulus import Answer, Detail, Port, Stimulus

Kind: TypeAlias = Literal[
    "normal", "correction", "remedial", "probe", "shaping", "preference", "playback"
]
Outcome: TypeAlias = Literal[
    "answered", "no_response", "sound_failed", "interrupted", "aborted", "played"
]
Response: TypeAlias = Literal["left", "centre", "right", "go", "nogo", "none"]


class TrialPeck(NamedTuple):
    """A peck, timed from the start of its trial (negative if it came before)."""

    time_s: float
    port: Port
    phase: str


@dataclass(slots=True)
class Trial:
    """What happened. `started_s` is on the box's clock; other times are counted from it.

    Examples
    --------
    >>> trial = Trial(1, "two_choice", 1, "normal", started_s=12.5, details={"reversal": 2})
    >>> trial.response, trial.columns
    ('none', {'reversal': 2})
    """

    number: int
    """From 1, over the whole study."""
    stage: str
    visit: int
    """From 1; goes up whenever the study enters a stage."""
    kind: Kind
    started_s: float
    stimulus: Stimulus | None = None
    answer: Answer | None = None
    """The response that counts as correct, or None where none does."""
    novel: bool = False
    """True at the bird's first hearing of this stimulus."""
    schedule: str = ""
    """The reinforcement in force, such as "VR2.5"."""
    outcome: Outcome = "interrupted"
    response: Response = "none"
    correct: bool | None = None
    """None unless the bird answered and there was a correct answer."""
    onset_s: float | None = None
    offset_s: float | None = None
    rt_s: float | None = None
    """To the answering peck, from the sound's end or onset as `answers_from` says, or the light."""
    reward: bool = False
    """The bird earned food."""
    fed_s: float = 0.0
    """The food that it got. Zero with `reward` means that the feed failed or was cut short."""
    punish: bool = False
    duration_s: float = 0.0
    pecks: list[TrialPeck] = field(default_factory=list)
    details: dict[str, Detail] = field(default_factory=dict)
    """The stage's own columns, such as a staircase's edges."""

    @property
    def columns(self) -> dict[str, Detail]:
        """The stimulus table's further columns together with the stage's own."""
        table = self.stimulus.columns if self.stimulus else {}
        if not table:
            return dict(self.details)
        # A search takes these two from the table.
        taken = self.details.keys() - {"continuum", "position"}
        kept = {f"stimulus_{name}" if name in taken else name: table[name] for name in table}
        return {**kept, **self.details}
