"""Unreinforced probe trials, slipped in at the start of reinforcement chains."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from oscine.errors import OscineError, did_you_mean
from oscine.tables import column_name
from protocols.criterion import Criterion
from protocols.plan import Plan
from protocols.reinforcement import ScheduleText, parse_schedule
from protocols.stages.base import Context
from protocols.stages.two_choice import GoNoGoSettings, TwoChoice, TwoChoiceSettings
from protocols.state import Tally
from protocols.stimulus import GO_NOGO, PORTS, Port, Stimulus
from protocols.trial import Trial

Quota = Annotated[int, Field(ge=1, le=10_000)]


class ProbeSettings(TwoChoiceSettings):
    reinforcement: ScheduleText = "VR2.5"
    probes: tuple[str, ...] = Field(min_length=1)
    """These stimulus sets are probed, one after another."""
    quota: Quota = 1
    """Each probe stimulus needs this many answers, up to 10,000."""
    quotas: dict[str, Quota] = Field(default_factory=dict)
    """These replace `quota` for single sets, as in `{ novel = 3 }`."""
    probability: float = Field(0.5, gt=0, le=1)
    """This is the chance of a probe straight after a reward. No probe comes at any other time."""
    balance: tuple[str, ...] | None = None
    """These columns are balanced together with the class. By default, `condition` is, if the table
    has it.
    """
    criterion: Criterion = Criterion(accuracy=0.7)
    """Probes start once the normal trials meet this, and pause while they do not. The default is
    70% over 100 trials. Only the start waits for `confirm_trials`.
    """
    max_ignored: int = Field(10, ge=1)
    """The lab is told when the bird has ignored a probe this many times in a row."""
    break_trials: int = Field(100, ge=1)
    """The bird then gets this many trials without probes."""

    @model_validator(mode="after")
    def _can_hide_probes(self) -> Self:
        if parse_schedule(self.reinforcement).feeds_every_answer:
            raise ValueError(
                f"probes cannot run under {self.reinforcement}: where every correct answer is fed, "
                'an unfed probe stands out. Use a variable ratio such as "VR2.5"'
            )
        if len(set(self.probes)) < len(self.probes):
            raise ValueError("a set is listed twice in 'probes'. Raise its quota instead")
        for name in self.quotas.keys() - set(self.probes):
            raise ValueError(f"'quotas' names '{name}', which is not in 'probes'")
        return self


@dataclass
class ProbeMemory:
    started: bool = False
    paused: bool = False
    break_left: int = 0


class ProbeSet:
    """One set's stimuli, in the groups that are kept in step with each other."""

    def __init__(self, stimuli: tuple[Stimulus, ...], quota: int, balance: tuple[str, ...]) -> None:
        self.name, self.stimuli, self.quota = stimuli[0].set_name, stimuli, quota
        self.indices = np.array([stimulus.index for stimulus in stimuli])
        numbers: dict[tuple[str, ...], int] = defaultdict(lambda: len(numbers))
        self._groups = np.array(
            [numbers[each.label, *(each.columns[name] for name in balance)] for each in stimuli]
        )
        self.wanted = quota * len(stimuli)

    def answered(self, tally: Tally) -> int:
        return int(tally[self.indices].clip(max=self.quota).sum())

    def draw(self, tally: Tally, rng: np.random.Generator) -> Stimulus:
        """From the group that is furthest behind, a stimulus with the fewest answers."""
        counts = tally[self.indices].clip(max=self.quota)
        done = np.bincount(self._groups, counts) / np.bincount(self._groups)
        rows = (self._groups == rng.choice((done == done.min()).nonzero()[0])).nonzero()[0]
        return self.stimuli[int(rng.choice(rows[counts[rows] == counts[rows].min()]))]


class Probes(TwoChoice):
    """Test sounds are slipped in among the training sounds, and earn neither food nor a timeout.

    Each probe comes from the group of class and condition that is furthest behind its quota, and is
    one of that group's sounds with the fewest answers. An ignored probe is repeated. The records
    gain `probe_set`.

    The task is that of the training sounds. Go/no-go keeps the keys of the last `go_nogo` stage, or
    else uses the centre port, and holding back is then an answer. A probe of the class `neither`
    has no correct answer, and is not scored.
    """

    settings: ProbeSettings
    memory: ProbeMemory

    def __init__(self, settings: ProbeSettings, context: Context) -> None:
        self._go_nogo: GoNoGoSettings | None = None
        answers = {each.answer for each in context.sets.get(settings.stimuli, ())}
        if answers & set(GO_NOGO):
            tasks = [each for each in context.earlier if isinstance(each, GoNoGoSettings)]
            self.answers = GO_NOGO
            self._go_nogo = tasks[-1] if tasks else GoNoGoSettings(kind="go_nogo")
            self.go_share = self._go_nogo.go_share
        elif "centre" in answers:
            self.answers = PORTS
        super().__init__(settings, context)
        self._answers = self.tally("probe_answers")
        self._sets = [self._probe_set(name) for name in settings.probes]
        self._current = self._first_open_set()

    def present(self) -> Plan:
        plan = self._probe_or_normal()
        return self._go_nogo.applied_to(plan) if self._go_nogo else plan

    @property
    def ports(self) -> frozenset[Port]:
        return super().ports.union(self._go_nogo.answer_ports if self._go_nogo else ())

    @property
    def all_stimuli(self) -> tuple[Stimulus, ...]:
        return sum((each.stimuli for each in self._sets), self.stimuli)

    def _probe_or_normal(self) -> Plan:
        allowed = self.visit.chain.just_fed and self.memory.break_left == 0
        if self._current is None or not allowed or not self._baseline_holds():
            return super().present()
        if not self.chance(self.settings.probability):
            return super().present()
        return self.plan_for(self._current.draw(self._answers, self.rng), "probe")

    def learn(self, trial: Trial) -> None:
        self.memory.break_left = max(self.memory.break_left - 1, 0)
        if trial.kind != "probe" or trial.outcome != "answered" or trial.stimulus is None:
            return
        self._answers[trial.stimulus.index] += 1
        self.made_progress()
        before, self._current = self._current, self._first_open_set()
        if before is not None and before is not self._current:
            self.note("probes", f"Probe set '{before.name}' is complete.")

    def repeat(self, plan: Plan, trial: Trial) -> Plan | None:
        if plan.kind != "probe" or trial.outcome == "answered" or plan.stimulus is None:
            return super().repeat(plan, trial)
        if plan.repeats + 1 < self.settings.max_ignored:
            return replace(plan, repeats=plan.repeats + 1)
        self.memory.break_left = self.settings.break_trials
        self.alert(
            "probe_ignored",
            f"The bird ignored probe {plan.stimulus.name} {plan.repeats + 1} times in a row. "
            f"It gets {self.settings.break_trials} normal trials before probes go on.",
        )
        return None

    def finished(self) -> bool:
        return self._current is None

    def progress(self) -> str:
        shown = self._current or self._sets[-1]
        counted = f"{shown.name}: {shown.answered(self._answers)} of {shown.wanted} probes"
        held = self._current and (self.memory.paused or not self.memory.started)
        return f"{counted}, waiting for the baseline ({super().progress()})" if held else counted

    def details(self) -> dict[str, Any]:
        sets = [
            {"set": each.name, "answered": each.answered(self._answers), "wanted": each.wanted}
            for each in self._sets
        ]
        return {"probes": sets, "paused": self.memory.paused}

    def _baseline_holds(self) -> bool:
        holds = self.criterion_is_met()
        if self.memory.started and holds == self.memory.paused:
            self.memory.paused = not holds
            change = "go on" if holds else "pause"
            self.note("probes", f"Probes {change}: on baseline trials, {super().progress()}.")
        self.memory.started |= holds
        return holds

    def _first_open_set(self) -> ProbeSet | None:
        unfinished = (each for each in self._sets if each.answered(self._answers) < each.wanted)
        return next(unfinished, None)

    def _probe_set(self, name: str) -> ProbeSet:
        stimuli = self.stimulus_set(name)
        for stimulus in (each for each in stimuli if each.answer not in (*self.answers, None)):
            raise OscineError(
                f"{stimulus.name} of probe set '{name}' calls for {stimulus.answer}, but the "
                f"training sounds call for {' or '.join(self.answers)}."
            )
        self.check_columns(stimuli)
        columns = stimuli[0].columns
        if self.settings.balance is None:
            balance = tuple(columns.keys() & {"condition"})
        else:
            balance = tuple(map(column_name, self.settings.balance))
        for column in set(balance) - columns.keys():
            hint = did_you_mean(column, columns)
            raise OscineError(f"probe set '{name}' has no column '{column}' to balance.{hint}")
        return ProbeSet(stimuli, self.settings.quotas.get(name, self.settings.quota), balance)
