"""A stage's `reinforcement` says which correct answers earn food.

- A fixed ratio such as `"FR3"` feeds after that many correct answers in a row.
- A variable ratio r, such as `"VR2.5"`, asks for 1 to 2r - 1 correct answers in a row. Each number
  is equally likely, and a new one is drawn after each reward.
- A percentage such as `"80%"` feeds each correct answer with that probability.

An error starts the run again, and keeps the number that was drawn. A trial without an answer leaves
the run as it was.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator

MAX_RATIO = 100
_SPELLING = re.compile(r"(?P<ratio_kind>FR|VR)(?P<ratio>\d+(\.\d+)?)|(?P<percent>\d+(\.\d+)?)%")


@dataclass(frozen=True)
class Schedule:
    """A fixed ratio, a variable ratio, or a percentage of correct answers."""

    kind: Literal["FR", "VR", "%"]
    value: float

    def __str__(self) -> str:
        return f"{self.value:g}%" if self.kind == "%" else f"{self.kind}{self.value:g}"

    @property
    def feeds_every_answer(self) -> bool:
        return self.value == (100 if self.kind == "%" else 1)

    def draw_run(self, rng: np.random.Generator) -> int:
        """How many correct answers the next reward takes."""
        if self.kind == "VR":
            return int(rng.integers(1, round(2 * self.value)))
        if self.kind == "%":
            return int(rng.geometric(self.value / 100))
        return round(self.value)


@lru_cache(maxsize=64)
def parse_schedule(text: str) -> Schedule:
    """Read "FR1", "VR2.5" or "80%"."""
    found = _SPELLING.fullmatch(text.upper().replace(" ", "").replace(",", "."))
    if found is None:
        raise ValueError(
            f"'{text}' is not a reinforcement schedule. Write a fixed ratio such as \"FR1\", "
            'a variable ratio such as "VR2.5", or a percentage such as "80%"'
        )
    if found["percent"]:
        if not 1 <= float(found["percent"]) <= 100:
            raise ValueError(f"'{text}' must lie between 1% and 100%")
        return Schedule("%", float(found["percent"]))
    ratio = float(found["ratio"])
    if not 1 <= ratio <= MAX_RATIO:
        raise ValueError(f"the ratio of '{text}' must lie between 1 and {MAX_RATIO}")
    if found["ratio_kind"] == "FR":
        if not ratio.is_integer():
            raise ValueError(f"a fixed ratio is a whole number. Did you mean 'VR{ratio:g}'?")
        return Schedule("FR", ratio)
    if not (2 * ratio).is_integer():
        raise ValueError(
            f"'{text}' cannot be drawn: VR r asks for 1 to 2r - 1 correct answers in a row, "
            "so r must be a multiple of 0.5"
        )
    return Schedule("VR", ratio)


ScheduleText = Annotated[str, AfterValidator(lambda text: str(parse_schedule(text)))]


@dataclass(slots=True)
class Chain:
    """The run of correct answers that leads to the next reward."""

    schedule: str = ""
    needed: int = 0
    """Zero until it is drawn."""
    run: int = 0
    just_fed: bool = False
    """A reward was eaten, and no trial has been planned since: the one place for a probe."""

    def advance(self, schedule: str, rng: np.random.Generator) -> bool:
        """Count one correct answer, and say whether it earns food."""
        if self.needed == 0 or schedule != self.schedule:
            self.schedule, self.needed = schedule, parse_schedule(schedule).draw_run(rng)
        self.run += 1
        return self.run >= self.needed

    def break_run(self) -> None:
        """An error starts the run again. Under a percentage, answers need not be in a row."""
        if not self.schedule.endswith("%"):
            self.run = 0

    def settle(self) -> None:
        """The food was delivered. Until then, the reward stays owed."""
        self.run, self.needed, self.just_fed = 0, 0, True
