"""Thin the reinforcement step by step, from FR1 to a variable ratio."""

from dataclasses import dataclass

from pydantic import Field, field_validator

from protocols.criterion import Criterion
from protocols.reinforcement import Schedule, ScheduleText, parse_schedule
from protocols.stages.two_choice import TwoChoice, TwoChoiceSettings
from protocols.trial import Trial


class RampSettings(TwoChoiceSettings):
    reinforcement: ScheduleText = "VR2.5"
    """The ramp ends at this variable ratio."""
    criterion: Criterion = Criterion()
    """The ratio rises each time that the bird meets this. The default is 80% over 100 trials."""
    step: float = Field(0.5, gt=0, multiple_of=0.5)
    """The ratio rises by this much at a time. It is a multiple of 0.5."""

    @field_validator("reinforcement")
    @classmethod
    def _is_variable(cls, text: str) -> str:
        if parse_schedule(text).kind != "VR":
            raise ValueError(f"a ramp leads to a variable ratio such as \"VR2.5\", not to '{text}'")
        return text


@dataclass
class RampMemory:
    ratio: float = 1.0


class Ramp(TwoChoice):
    """Food becomes rarer step by step, as in FR1, VR1.5, VR2 and VR2.5.

    Each ratio, including the last, is held until the criterion is met under it.
    """

    settings: RampSettings
    memory: RampMemory

    @property
    def _goal(self) -> float:
        return parse_schedule(self.settings.reinforcement).value

    @property
    def schedule(self) -> str:
        ratio = min(self.memory.ratio, self._goal)
        return "FR1" if ratio == 1 else str(Schedule("VR", ratio))

    def learn(self, trial: Trial) -> None:
        if self.memory.ratio < self._goal and self.criterion_is_met():
            self.memory.ratio = min(self.memory.ratio + self.settings.step, self._goal)
            self.restart_criterion()
            self.note("ramp", f"Reinforcement moves on to {self.schedule}.")

    def finished(self) -> bool:
        return self.memory.ratio >= self._goal and self.criterion_is_met()

    def progress(self) -> str:
        return f"{self.schedule} on the way to {self.settings.reinforcement}, {super().progress()}"
