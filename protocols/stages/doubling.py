"""Double the stimulus set at each criterion, until accuracy on new stimuli levels off."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from oscine.errors import OscineError
from protocols.criterion import Criterion
from protocols.keys import Rule
from protocols.measures import interval
from protocols.plan import Plan
from protocols.stages.base import Context
from protocols.stages.two_choice import Order, TwoChoice, TwoChoiceSettings
from protocols.stimulus import Answer
from protocols.trial import Trial

_MOST_DOUBLINGS = 17  # No experiment has more stimuli than this gives.


@dataclass
class Batch:
    """The answers to the first presentations of the stimuli that one doubling added."""

    correct: int = 0
    trials: int = 0

    def __str__(self) -> str:
        return f"{self.correct / self.trials:.0%} of {self.trials}"


class Plateau(Rule):
    """Accuracy on new sounds has levelled off when it is above `floor` and has gained little.

    Only first presentations are judged, in whole batches of one doubling each. The newest batches
    are compared with those before them.
    """

    OPTIONAL = ("confidence",)

    floor: float = Field(0.7, gt=0.5, le=1)
    """The newest first presentations need at least this accuracy, above 0.5."""
    max_gain: float = Field(0.05, ge=0, le=1)
    """Their accuracy may have gained at most this much. A small set cannot rule out a small gain,
    so the templates write from 0.28 for 32 sounds a side to 0.1 for 256.
    """
    trials: int = Field(100, ge=2)
    """The newest batches must hold this many answers, and those before them half as many."""
    min_trials: int = Field(24, ge=2)
    """This many answers will do in place of `trials`, once the set has no new stimuli left."""
    confidence: float | None = Field(None, ge=0.5, lt=1)
    """With a level such as 0.95, both limits must hold for the whole interval of the accuracy
    (Wilson's) and of the gain (Newcombe's). Without it, they need only hold for the scores.
    """

    def compare(self, batches: list[Batch], can_grow: bool) -> tuple[Batch, Batch] | None:
        """The earlier and the newest answers, each from as few whole batches as suffice."""
        wanted = self._compare(batches, max(self.trials, self.min_trials))
        return wanted if wanted or can_grow else self._compare(batches, self.min_trials)

    def is_reached(self, batches: list[Batch], can_grow: bool) -> bool:
        compared = self.compare(batches, can_grow)
        if compared is None:
            return False
        least_accuracy, most_gain = self.bounds(*compared)
        return least_accuracy >= self.floor and round(most_gain, 9) <= self.max_gain

    def bounds(self, earlier: Batch, newest: Batch) -> tuple[float, float]:
        """The least that the newest accuracy may be, and the most that it may have gained."""
        before, now = (batch.correct / batch.trials for batch in (earlier, newest))
        if self.confidence is None:
            return now, now - before
        low_before = interval(earlier.correct, earlier.trials, self.confidence)[0]
        low, high = interval(newest.correct, newest.trials, self.confidence)
        return low, now - before + math.hypot(high - now, before - low_before)  # Newcombe's rule

    @staticmethod
    def _compare(batches: list[Batch], trials: int) -> tuple[Batch, Batch] | None:
        remaining, earlier, newest = list(batches), Batch(), Batch()
        for pooled, needed in ((newest, trials), (earlier, trials // 2)):
            while pooled.trials < needed:
                if not remaining:
                    return None
                batch = remaining.pop()
                pooled.correct += batch.correct
                pooled.trials += batch.trials
        return earlier, newest


class DoublingSettings(TwoChoiceSettings):
    criterion: Criterion = Criterion()
    """The set doubles each time that the bird meets this. The default is 80% over 100 trials."""
    order: Order = "shuffled"
    start: int = Field(2, ge=1)
    """The bird starts with this many stimuli on each side, drawn evenly from the side's classes."""
    plateau: Plateau = Plateau()


@dataclass
class DoublingMemory:
    size: int = 0
    batches: list[Batch] = field(default_factory=list)
    on_plateau: bool = False
    exhausted: bool = False


class Doubling(TwoChoice):
    """The set of sounds doubles again and again, until accuracy on new sounds levels off.

    The stage looks for a plateau once every sound in use has been heard, and the criterion is met
    on trials since the last doubling. If there is no plateau, the set doubles. The records gain
    `set_size`.

    The set needs at least 32 sounds a side. If it runs out before a plateau, the lab is told and
    training goes on. Add sounds, and doubling resumes. Later stages on the same set use only the
    sounds that were introduced here.
    """

    settings: DoublingSettings
    memory: DoublingMemory

    def __init__(self, settings: DoublingSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._pool_size = int(min(on_side.sum() for on_side in self.on_side.values()))
        self._check_pool()
        self.in_use = context.introduced[self.indices] > 0
        # Filling up here also replaces stimuli that an edit took away.
        self._grow_to(max(self.memory.size, settings.start, min(self._sizes())))

    def present(self) -> Plan:
        plan = super().present()
        plan.details["set_size"] = self.memory.size
        return plan

    def learn(self, trial: Trial) -> None:
        memory = self.memory
        if trial.novel and trial.correct is not None and memory.batches:
            memory.batches[-1].trials += 1
            memory.batches[-1].correct += trial.correct
        if memory.on_plateau or not self.criterion_is_met():
            return
        if (self.in_use & ~self.was_heard()).any():
            return
        if self.settings.plateau.is_reached(memory.batches, self._can_grow):
            memory.on_plateau = True
        elif self._can_grow:
            self._double()
        elif not memory.exhausted:
            memory.exhausted = True
            self.alert(
                "pool_exhausted",
                f"Set '{self.settings.stimuli}' has no new stimuli left, and accuracy on new ones "
                f"has not levelled off above {self.settings.plateau.floor:.0%}: {self.progress()}."
                " Add stimuli to the set, or move the bird on with start_at.",
            )

    def finished(self) -> bool:
        return self.memory.on_plateau

    def progress(self) -> str:
        plateau, novel = self.settings.plateau, ""
        if compared := plateau.compare(self.memory.batches, can_grow=False):
            novel = f"new stimuli {compared[0]} then {compared[1]}"
            if plateau.confidence:
                least, most = plateau.bounds(*compared)
                novel += f" (at least {least:.0%}, and a gain of at most {most:.0%})"
            novel += ", "
        return f"{self.memory.size} stimuli a side, {novel}{super().progress()}"

    def details(self) -> dict[str, Any]:
        batches = [vars(batch).copy() for batch in self.memory.batches]
        return {"set_size": self.memory.size, "first_presentations": batches}

    @property
    def _can_grow(self) -> bool:
        return self.memory.size < self._pool_size

    def _double(self) -> None:
        self._grow_to(2 * self.memory.size)
        self.memory.batches.append(Batch())
        self.memory.exhausted = False
        self.restart_criterion()
        self.tally("dealt")[:] = 0
        self.note("doubling", f"The set grows to {self.memory.size} stimuli a side.")

    def _sizes(self) -> list[int]:
        return [int((self.in_use & on_side).sum()) for on_side in self.on_side.values()]

    def _grow_to(self, size: int) -> None:
        self.memory.size = min(size, self._pool_size)
        for answer, present in zip(self.answers, self._sizes(), strict=True):
            if present < self.memory.size:
                self.in_use[self._newcomers(answer)[: self.memory.size - present]] = True
                self.context.introduced[self.indices[self.in_use]] = 1

    def _newcomers(self, answer: Answer) -> list[int]:
        """A side's unused stimuli in random order, arranged to keep its classes even."""
        on_side = self.on_side[answer]
        taken = Counter(self.stimuli[row].label for row in (on_side & self.in_use).nonzero()[0])
        turn = {}
        for row in self.rng.permutation((on_side & ~self.in_use).nonzero()[0]).tolist():
            taken[self.stimuli[row].label] += 1
            turn[row] = taken[self.stimuli[row].label]
        return sorted(turn, key=turn.__getitem__)

    def _check_pool(self) -> None:
        if self._can_level_off(self._pool_size):
            return
        sizes = (self.settings.start * 2**doublings for doublings in range(_MOST_DOUBLINGS))
        needed = next(filter(self._can_level_off, sizes), None)
        remedy = "lower plateau.min_trials"
        if self.settings.plateau.confidence:
            remedy += ", lower plateau.floor or raise plateau.max_gain"
        enough = f"{needed} would do. Add stimuli, or" if needed else "no number would do. So"
        raise OscineError(
            f"set '{self.settings.stimuli}' has {self._pool_size} stimuli on its smaller side, "
            f"too few ever to show a plateau on new ones; {enough} {remedy}."
        )

    def _can_level_off(self, pool_size: int) -> bool:
        """Whether a bird that makes no error would get through."""
        size, batches = self.settings.start, []
        while size < pool_size:
            added = min(size, pool_size - size)
            batches.append(Batch(2 * added, 2 * added))
            size += added
            if self.settings.plateau.is_reached(batches, can_grow=size < pool_size):
                return True
        return False
