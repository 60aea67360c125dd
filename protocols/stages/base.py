"""A stage says what to present, what a response earns, and when to move on.

To write your own, subclass `TwoChoice`, `GoNoGo` or `Stage`, and register it under the entry-point
group `oscine.protocols`. The entry's name becomes a `kind`. The folder `examples/reversal` is a
whole package, which swaps the sides each time that the bird meets the criterion.

- Annotate `settings` with a class for the stage's keys, and `memory` with a dataclass.
- Override `present` to give the next `Plan`, and `judge` to give each response a `Verdict`.
- Override `repeat` for any trial that must follow, such as a correction.
- Override `learn`, `begin_day` and `finished` to say when to move on.

Keep all that changes in `self.memory`. Draw only from `self.rng`, or with `self.draw`,
`self.chance` and `self.pick`. Oscine then sees to saving, resuming, faults and welfare.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, get_type_hints

import numpy as np
from pydantic import Field, model_validator

from oscine.errors import OscineError, did_you_mean
from protocols.actions import Alert, Note
from protocols.criterion import Criterion
from protocols.keys import Rule
from protocols.plan import Plan, TrialSettings, Verdict
from protocols.state import Tally, Visit, adapter
from protocols.stimulus import PORTS, SIDES, Answer, Cue, Port, Stimulus
from protocols.trial import Trial

STATUS_WINDOW = 100


class StageSettings(Rule):
    """The keys of a `[[stage]]`. Subclass it to add your own.

    Parameters
    ----------
    kind : str
        This is one of the built-in kinds of stage, or a lab's own.
    name : str
        The stage has this name in the records, and no other stage may share it. By default, it is
        the kind.
    stall_trials : int
        The lab is told after this many trials without progress.

    Examples
    --------
    >>> class MySettings(StageSettings):
    ...     meals: int = 20
    >>> MySettings(kind="mine").name
    'mine'
    """

    kind: str
    name: str = ""
    stall_trials: int = Field(5000, ge=1)

    @model_validator(mode="after")
    def _name_after_kind(self) -> Self:
        object.__setattr__(self, "name", self.name or self.kind)
        return self


@dataclass
class Context:
    """What the study lends to a stage."""

    sets: Mapping[str, tuple[Stimulus, ...]]
    timing: TrialSettings
    earlier: tuple[StageSettings, ...]
    """The stages listed before this one."""
    rng: np.random.Generator
    visit: Visit
    heard: Tally
    introduced: Tally
    """The stimuli that a doubling stage has brought into use."""
    tallies: dict[str, Tally] = field(default_factory=dict)
    messages: list[Note | Alert] = field(default_factory=list)


class Stage:
    """Base of all stages.

    A subclass declares the types of `settings` and `memory` by annotating them. `memory` is a
    dataclass with defaults, saved with every trial. A stage keeps all that changes there or in
    a `tally`, and draws only from `rng`: that is what makes a restart invisible to the bird.
    `__init__` raises `OscineError` if the stage could never work with its stimuli.

    Examples
    --------
    >>> class CentreForFood(Stage):
    ...     def present(self):
    ...         return Plan(None, None, "shaping", start_light="blinking")
    ...
    ...     def judge(self, plan, trial):
    ...         return Verdict.FOOD
    """

    settings: StageSettings
    memory: Any
    answers: tuple[Answer, ...] = SIDES
    """The answers that its trials call for. Of two, a bias counts the second."""
    feeds_freely = False
    """The bird earns nothing here, so the box gives it free food while the trials run."""

    def __init__(self, settings: StageSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.rng, self.visit = context.rng, context.visit
        memory_type = get_type_hints(type(self))["memory"]
        self.memory = adapter(memory_type).validate_python(self.visit.memory or {})
        self.visit.memory = self.memory
        self.visit.score.has_centre = "centre" in self.answers

    def present(self) -> Plan | None:
        """The next trial, or None to let the bird rest."""
        raise NotImplementedError

    def judge(self, plan: Plan, trial: Trial) -> Verdict:
        """What the response earns. The bird is waiting, so this must be quick."""
        raise NotImplementedError

    def learn(self, trial: Trial) -> None:
        """Take in a completed trial. One that failed or was cut short never comes here."""

    def repeat(self, plan: Plan, trial: Trial) -> Plan | None:
        """The trial that must follow this one, such as a correction."""
        return None

    def fall_back(self) -> None:
        """The bird has been idle for `patience_s`."""

    def begin_day(self) -> None:
        """A day has ended, and another begins."""
        criterion = getattr(self.settings, "criterion", None)
        self.visit.score.end_day(keep=getattr(criterion, "days", None) or 1)

    def finished(self) -> bool:
        """Whether to move on. The last stage still presents trials after that."""
        return False

    def progress(self) -> str:
        """One line on how far the bird has come."""
        return ""

    def details(self) -> dict[str, Any]:
        """More on the same, in JSON's types."""
        return {}

    @property
    def has_end(self) -> bool:
        return type(self).finished is not Stage.finished

    @property
    def could_have_ended(self) -> bool:
        """No number of trials meets a criterion in days before those days are over."""
        days = getattr(getattr(self.settings, "criterion", None), "days", None)
        return self.has_end and len(self.visit.score.days) >= (days or 0)

    @property
    def rests(self) -> bool:
        """No trials run for now, and the bird gets free food."""
        return False

    @property
    def ports(self) -> frozenset[Port]:
        """The ports that the bird needs here."""
        sides = (port for port in PORTS if port in self.answers)
        return frozenset([self.context.timing.start_port, *sides])

    def check_length(self, stimulus: Stimulus, duration_s: float) -> None:
        """Refuse a sound that is too long or too short for this stage."""

    @property
    def cues(self) -> frozenset[Cue]:
        """The cue lights that its trials may use."""
        return frozenset()

    @property
    def schedule(self) -> str:
        return "FR1"

    @property
    def patience_s(self) -> float | None:
        return None

    @property
    def score_window(self) -> int:
        """How many scored trials `visit.score` must hold."""
        return STATUS_WINDOW

    def add_to_score(self, trial: Trial) -> None:
        """Score a completed trial, and go on with confirming the settings' `criterion`."""
        score, criterion = self.visit.score, getattr(self.settings, "criterion", None)
        if not isinstance(criterion, Criterion):
            score.add(trial, self.score_window)
            return
        score.add(trial, max(self.score_window, criterion.confirm_trials or 0))
        if news := criterion.confirm(score):
            self.note("criterion", news)

    def stimulus_set(self, name: str) -> tuple[Stimulus, ...]:
        if name not in self.context.sets:
            hint = did_you_mean(name, self.context.sets) or f" Add a [stimuli.{name}] section."
            raise OscineError(f"there is no stimulus set '{name}'.{hint}")
        return self.context.sets[name]

    def tally(self, name: str) -> Tally:
        """A count for each stimulus that lasts for this visit, and follows edits of the sets."""
        if name not in self.context.tallies:
            size = sum(map(len, self.context.sets.values()))
            self.context.tallies[name] = Tally(size, self.visit.tallies.get(name))
        return self.context.tallies[name]

    def note(self, kind: str, message: str) -> None:
        """Write an event in the bird's records."""
        self.context.messages.append(Note(kind, message))

    def alert(self, kind: str, message: str) -> None:
        """Tell the lab."""
        self.context.messages.append(Alert(kind, message))

    def restart_criterion(self) -> None:
        """Judge the criterion on new trials only, as after a reversal. This counts as progress."""
        self.visit.score.count = 0
        self.made_progress()

    def made_progress(self) -> None:
        """Put off the alert that the bird has stalled."""
        self.visit.trials_without_progress = 0

    def chance(self, probability: float) -> bool:
        """True with that probability."""
        return self.rng.random() < probability

    def pick(self, count: int) -> int:
        """One of 0 to `count` - 1, each as likely."""
        return int(self.rng.random() * count)


class RestSettings(StageSettings):
    OPTIONAL = ("free_food",)

    free_food: bool = True
    """Food is free all day. If this is false, it comes only in the hours of `free_food` under
    `[day]`, and in the top-up.
    """


class Resting(Stage):
    """The bird gets light and food, and no trials. This stage never ends, so it comes last."""

    settings: RestSettings

    def present(self) -> None:
        return None

    @property
    def rests(self) -> bool:
        return True

    @property
    def ports(self) -> frozenset[Port]:
        return frozenset()

    def progress(self) -> str:
        return f"resting, with {'free' if self.settings.free_food else 'scheduled'} food"
