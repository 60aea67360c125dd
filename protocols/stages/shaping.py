"""Teach a naive bird the hopper and the ports, in four steps."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from protocols.keys import TypedPort
from protocols.plan import MAX_FEED_S, Plan, Verdict
from protocols.stages.base import Stage, StageSettings
from protocols.stimulus import Port
from protocols.trial import Trial

STEPS = 4
WAIT_RANGE_S = (10.0, 40.0)
AUTOSHAPING_LIGHT_S = 5.0
FeedSeconds = Annotated[float, Field(gt=0, le=MAX_FEED_S)]


class ShapingSettings(StageSettings):
    OPTIONAL = ("ports",)

    trials: int = Field(100, ge=1)
    """Each of steps 2 to 4 ends after this many trials with a confirmed feed."""
    feed_s: tuple[FeedSeconds, FeedSeconds, FeedSeconds, FeedSeconds] = (5.0, 4.0, 3.0, 2.5)
    """A reward lasts this many seconds in each of the four steps."""
    first_step: int = Field(1, ge=1, le=STEPS)
    """The bird begins with this step, from 1 to 4."""
    fall_back: bool = True
    """An idle bird goes back one step, whose count starts from zero."""
    inactivity_s: float = Field(10_800, ge=1)
    """The bird is idle after this many seconds without a trial. Night, pauses and free food stop
    that clock.
    """
    stall_trials: int = Field(2000, ge=1)
    """The lab is told after this many trials without progress. Winning back a lost step is no
    progress.
    """
    ports: tuple[TypedPort, ...] = ("left", "right")
    """The second peck is asked for on one of these ports. With none, step 3 is left out."""


@dataclass
class ShapingMemory:
    step: int = 0
    fed_trials: int = 0
    furthest: tuple[int, int] = (0, 0)
    """The best step and count so far. Winning back what a fall-back took is no progress."""


class Shaping(Stage):
    """A new bird learns to eat from the hopper and to peck the ports, in four steps.

    1. After 10 to 40 s, the start port blinks for up to 5 s. Food follows whether or not the bird
       pecks. The first peck ends this step.
    2. The start port blinks until it is pecked, and food follows.
    3. After that peck, another port blinks until it is pecked too.
    4. This is like step 3, but the start port is unlit.

    Pecks on other ports do nothing. The records gain `shaping_step`.
    """

    settings: ShapingSettings
    memory: ShapingMemory

    @property
    def step(self) -> int:
        return self.memory.step or self.settings.first_step

    def present(self) -> Plan:
        plan = Plan(None, None, "shaping", {"shaping_step": self.step})
        plan.feed_s = self.settings.feed_s[self.step - 1]
        plan.start_light = "unlit" if self.step == STEPS else "blinking"
        if self.step == 1:
            plan.delay_s = self.rng.uniform(*WAIT_RANGE_S)
            plan.start_limit_s = AUTOSHAPING_LIGHT_S
        if self.step >= 3 and (ports := self.settings.ports):
            plan.follow = ports[self.pick(len(ports))]
        return plan

    def judge(self, plan: Plan, trial: Trial) -> Verdict:
        return Verdict.FOOD

    def learn(self, trial: Trial) -> None:
        if trial.outcome != "answered" or trial.fed_s == 0:
            return
        self.memory.step = self.step
        self.memory.fed_trials += 1
        if (self.step, self.memory.fed_trials) > self.memory.furthest:
            self.memory.furthest = (self.step, self.memory.fed_trials)
            self.made_progress()
        needed = 1 if self.step == 1 else self.settings.trials
        if self.step < STEPS and self.memory.fed_trials >= needed:
            self._go_to(self.step + 1)
            self.note("shaping", f"Shaping moves on to step {self.step}.")

    def fall_back(self) -> None:
        self._go_to(self.step - 1)
        hours = self.settings.inactivity_s / 3600
        self.note("shaping", f"No trial in {hours:.2g} h: shaping falls back to step {self.step}.")

    def finished(self) -> bool:
        return self.step == STEPS and self.memory.fed_trials >= self.settings.trials

    def progress(self) -> str:
        if self.step == 1:
            return f"step 1 of {STEPS}, waiting for the first peck"
        done = min(self.memory.fed_trials, self.settings.trials)
        return f"step {self.step} of {STEPS}, {done} of {self.settings.trials} trials"

    @property
    def patience_s(self) -> float | None:
        return self.settings.inactivity_s if self.settings.fall_back and self.step > 1 else None

    @property
    def ports(self) -> frozenset[Port]:
        return frozenset([self.context.timing.start_port, *self.settings.ports])

    def _go_to(self, step: int) -> None:
        if step == 3 and not self.settings.ports:
            step += step - self.step
        self.memory.step, self.memory.fed_trials = step, 0
