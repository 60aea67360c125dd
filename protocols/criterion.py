"""A criterion looks only at the answered normal trials of the present visit to a stage.

The accuracy on each side must reach it, and each side must make up a tenth of the trials judged.

The window is judged after every trial, so luck alone meets it in the end. With `confirm_trials`,
which the templates write, that many fresh trials follow and are judged once, at their end. If they
fall short, the bird goes back to the window. `oscine rig status` shows how far a confirmation has
come, and the records hold its start and its result.

A criterion in `days` is judged at dawn. A day with too few trials breaks the run of days, but a day
with none at all is passed over.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from pydantic import Field, model_validator

from oscine.settings import Settings
from protocols.keys import Rule
from protocols.measures import Counts, share
from protocols.trial import Trial

MAX_WINDOW = 2000
MAX_DAYS = 30
# Each side must make up one in so many of the trials that a criterion judges.
RAREST_SIDE = 10
# One letter a trial keeps the saved state small. A capital is a correct answer.
_LETTERS = {"left": "l", "nogo": "l", "right": "r", "go": "r", "centre": "c"}
# The correct answers and the trials, for each side.
Sides: TypeAlias = list[tuple[int, int]]


@dataclass(slots=True)
class Score:
    """Answered normal trials only: corrections, remedial trials and probes are left out."""

    recent: str = ""
    count: int = 0
    """Scored trials since the criterion was last started afresh."""
    met_at: int | None = None
    """The `count` at which the window met the criterion, while that is being confirmed."""
    confirmed: bool = False
    has_centre: bool = False
    today: dict[str, int] = field(default_factory=dict)
    """How often each letter came."""
    days: list[dict[str, int]] = field(default_factory=list)
    """The same for the last whole days on which any did."""

    def add(self, trial: Trial, keep: int) -> None:
        if trial.kind == "normal" and trial.answer is not None and trial.correct is not None:
            if self.count == 0:
                self.met_at, self.confirmed, self.today, self.days = None, False, {}, []
            letter = _LETTERS[trial.answer].upper() if trial.correct else _LETTERS[trial.answer]
            self.recent = (self.recent + letter)[-keep:]
            self.today[letter] = self.today.get(letter, 0) + 1
            self.count += 1

    def end_day(self, keep: int) -> None:
        if self.today:
            self.days, self.today = [*self.days, self.today][-keep:], {}

    @property
    def fresh(self) -> int | None:
        """How many trials the confirmation has had, if one is under way."""
        return self.count - self.met_at if self.count and self.met_at is not None else None

    def last(self, trials: int) -> Counts:
        letters = self.recent[-trials:] if trials else ""
        return Counts(*map(letters.count, "LlRr"))

    def last_by_side(self, trials: int) -> Sides:
        return self.by_side(Counter(self.recent[-trials:] if trials else ""))

    def by_side(self, letters: Mapping[str, int]) -> Sides:
        correct = {side: letters.get(side.upper(), 0) for side in "lr" + "c" * self.has_centre}
        return [(count, count + letters.get(side, 0)) for side, count in correct.items()]

    def accuracy(self, trials: int) -> float:
        sides = self.last_by_side(trials)
        return share(sum(correct for correct, _ in sides), _trials(sides))


def _trials(sides: Sides) -> int:
    return sum(trials for _, trials in sides)


def _weakest(sides: Sides) -> float:
    return min(correct / trials for correct, trials in sides)


class Criterion(Rule):
    """A criterion is met when each side reaches `accuracy` over the last `window` scored trials.

    Parameters
    ----------
    accuracy : float
        Each side needs this share of correct answers, above 0.5 and at most 1.
    window : int
        This many of the latest scored trials are judged, up to 2,000.
    min_trials : int, optional
        Nothing is judged before this many scored trials. By default, it is one whole window.
    confirm_trials : int, optional
        Once the window has met the criterion, this many fresh trials must meet it too. Without
        this, a bird below `accuracy` passes by luck in the end.
    days : int, optional
        Whole days are judged in place of the window. This many in a row, up to 30, must each have
        `min_trials` and reach `accuracy`. It cannot go with `confirm_trials`.

    Examples
    --------
    >>> Criterion(accuracy=0.85, window=200).least_trials
    200
    """

    OPTIONAL = ("confirm_trials", "days")

    accuracy: float = 0.8
    window: int = Field(100, ge=2, le=MAX_WINDOW)
    min_trials: int | None = Field(None, ge=2)
    confirm_trials: int | None = Field(None, ge=2, le=MAX_WINDOW)
    days: int | None = Field(None, ge=1, le=MAX_DAYS)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.accuracy > 1:
            raise ValueError(
                f"an accuracy of {self.accuracy:g} can never be met. Write 80% as accuracy = 0.8"
            )
        if self.accuracy <= 0.5:
            raise ValueError(f"an accuracy of {self.accuracy:g} is met by guessing. Go above 0.5")
        if self.days and self.confirm_trials:
            raise ValueError("each day is judged once, so 'days' needs no 'confirm_trials'")
        return self

    @property
    def least_trials(self) -> int:
        return self.min_trials or self.window

    def is_met(self, score: Score) -> bool:
        if self.days:
            return self._good_days(score) >= self.days
        return (score.confirmed or not self.confirm_trials) and self._window_is_good(score)

    def confirm(self, score: Score) -> str:
        """Take the confirmation on by the trial that was just added. Gives any news of it."""
        if not self.confirm_trials:
            score.met_at, score.confirmed = None, False
        elif score.fresh is None:
            if not score.confirmed and self._window_is_good(score):
                score.met_at = score.count
                return f"The criterion is met, and {self.confirm_trials} fresh trials follow."
        elif score.fresh >= self.confirm_trials:
            counts = score.last_by_side(score.fresh)
            score.met_at, score.confirmed = None, self._is_good(counts)
            verdict = "confirm" if score.confirmed else "do not confirm"
            return f"The fresh trials {verdict} the criterion: {self._in_words(counts)}."
        return ""

    def progress(self, score: Score) -> str:
        if self.days:
            days = f"{self._good_days(score)} of {self.days} days running"
            today = self._in_words(score.by_side(score.today if score.count else {}))
            return days if self.is_met(score) else f"{days}; today {today}"
        if self.confirm_trials and score.fresh is not None:
            so_far = self._in_words(score.last_by_side(score.fresh))
            return f"confirming on fresh trials, {score.fresh} of {self.confirm_trials}: {so_far}"
        words = self._in_words(self._window(score))
        if self.confirm_trials and not (score.confirmed and score.count):
            words += f", and again in {self.confirm_trials} fresh trials"
        return words

    def _in_words(self, sides: Sides) -> str:
        if not all(trials for _, trials in sides):
            return f"needs {self.accuracy:.0%} on each side"
        weaker = f"weaker side {_weakest(sides):.0%}"
        return f"{weaker} in {_trials(sides)} trials, needs {self.accuracy:.0%}"

    def _good_days(self, score: Score) -> int:
        days = [score.by_side(day) for day in score.days] if score.count else []
        good = [_trials(day) >= self.least_trials and self._is_good(day) for day in days]
        return [*reversed(good), False].index(False)

    def _window(self, score: Score) -> Sides:
        return score.last_by_side(min(self.window, score.count))

    def _window_is_good(self, score: Score) -> bool:
        sides = self._window(score)
        # After an edit widens the window, the score holds fewer trials than it has counted.
        if score.count < self.least_trials or _trials(sides) < min(self.window, self.least_trials):
            return False
        return self._is_good(sides)

    def _is_good(self, sides: Sides) -> bool:
        # A side that was hardly asked for has shown nothing.
        if min(trials for _, trials in sides) < max(1, _trials(sides) // RAREST_SIDE):
            return False
        return _weakest(sides) >= self.accuracy


class BiasRemedy(Settings):
    """While the bird favours one side, it gets extra trials with familiar sounds of the other.

    These remedial trials stop when the bias is halfway back to even.
    """

    threshold: float = Field(0.7, gt=0.5, le=1)
    """The remedy starts when this share of answers, above 0.5, goes to one side."""
    window: int = Field(50, ge=10, le=MAX_WINDOW)
    """The bias is measured over this many scored trials, from 10 to 2,000."""
    share: float = Field(0.5, ge=0, le=0.9)
    """This share of trials becomes remedial, up to 0.9. Zero turns the remedy off."""
