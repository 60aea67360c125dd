"""A new weight is judged against three earlier ones, and a loss from any raises the alert.

They are the normal weight, the highest of the last 14 days, and the weight before it. A correction
counts in place of the weight that it names, and both stay in the records.

A weight over 1.5 times the bird's highest is refused as a slip. But if the only earlier weight is
under 10 g, that one is taken for the slip.
"""

from typing import NamedTuple

from oscine.errors import OscineError
from rig.experiment.schedule import DAY_S

RECENT_DAYS = 14
# The records keep every weight. These many, with the first, are kept at hand to judge by.
KEPT = 30
# A heavier reading than this is a slip of the decimal point, and would raise false alarms later.
MAX_GAIN = 1.5
# Few birds in a lab weigh less, so a lone weight under this does not outvote the next one.
LIGHTEST_G = 10.0


class Weighing(NamedTuple):
    wall_s: float
    grams: float


class Weights:
    """`normal_g` is the lab's own figure. Without one, the first weight stands in for it."""

    def __init__(self, weighings: list[Weighing], normal_g: float | None) -> None:
        self.weighings = weighings
        self._normal_g = normal_g

    @property
    def last(self) -> Weighing | None:
        return self.weighings[-1] if self.weighings else None

    @property
    def normal_g(self) -> float | None:
        return self._normal_g or (self.weighings[0].grams if self.weighings else None)

    def add(self, new: Weighing, wrong: Weighing | None = None) -> Weighing | None:
        """Put `new` in its place in time. Gives the weighing that it replaces, if any: `wrong`,
        or a lone one that it shows to have been a slip."""
        others = self._without(wrong)
        lone = others[0] if len(others) == 1 and not wrong else None
        if lone and lone.grams < min(LIGHTEST_G, new.grams / MAX_GAIN):
            wrong, others = lone, []
        self._refuse_slip(new.grams, others)
        first, *later = sorted([*others, new], key=lambda each: each.wall_s)
        self.weighings = [first, *later[-KEPT - 1 :]]
        return wrong

    def withdraw(self, wrong: Weighing) -> None:
        self.weighings = self._without(wrong)

    def recall(self, logged: Weighing) -> None:
        """Have a weighing from the records at hand again, if it is too old to be."""
        if self._is_too_old(logged):
            self.weighings.insert(1, logged)

    def latest_of(self, grams: float) -> Weighing:
        for weighing in reversed(self.weighings):
            if weighing.grams == grams:
                return weighing
        known = ", ".join(f"{each.grams:g}" for each in self.weighings[-5:]) or "none"
        raise OscineError(f"No weight of {grams:g} g is logged. The latest are: {known}.")

    def as_kept(self, logged: Weighing, is_first: bool) -> Weighing:
        """A clock that was put right has moved the times here, and not those in the records."""
        kept = self.weighings
        if is_first and kept and kept[0].grams == logged.grams:
            return kept[0]  # Release 0.1.0 kept no time with it.
        if self._is_too_old(logged):
            return logged
        alike = [each for each in kept if each.grams == logged.grams]
        return min(alike, key=lambda each: abs(each.wall_s - logged.wall_s), default=logged)

    def loss(self, percent: float) -> str | None:
        """In words, how far the last weight has fallen, if by `percent` or more."""
        if self.last is None or self.normal_g is None:
            return None
        references = {"normal": self.normal_g, "recent": _recent_peak_g(self.weighings)}
        name = max(references, key=references.__getitem__)
        lost_percent = round(100 * (1 - self.last.grams / references[name]), 6)
        if lost_percent < percent:
            return None
        return f"{lost_percent:.0f}% under its {name} {references[name]:g} g"

    def forget_future(self, wall_s: float) -> None:
        if self.last and self.last.wall_s > wall_s:
            self.weighings = [Weighing(min(at_s, wall_s), grams) for at_s, grams in self.weighings]

    def _is_too_old(self, logged: Weighing) -> bool:
        """To be at hand: it lies between the first weighing and the latest ones."""
        kept = self.weighings
        return len(kept) > 1 and kept[0].wall_s + 1 < logged.wall_s < kept[1].wall_s - 1

    def _without(self, wrong: Weighing | None) -> list[Weighing]:
        others = self.weighings.copy()
        if wrong and wrong in others:
            others.remove(wrong)
        return others

    def _refuse_slip(self, grams: float, others: list[Weighing]) -> None:
        usual_g = max([self._normal_g or 0.0, *(other.grams for other in others)])
        if usual_g and grams > MAX_GAIN * usual_g:
            remedy = (
                "correct normal_weight_g under [welfare]"
                if usual_g == self._normal_g
                else f"correct it on the hub, or run: "
                f"oscine rig log DIR --weight {grams:g} --instead-of {usual_g:g}"
            )
            raise OscineError(
                f"{grams:g} g is far above this bird's {usual_g:g} g. Check the number. "
                f"If {usual_g:g} g was the slip, {remedy}"
            )


def _recent_peak_g(weighings: list[Weighing]) -> float:
    """The weighing before the last always counts, however long ago it was."""
    since_s = weighings[-1].wall_s - RECENT_DAYS * DAY_S
    recent = [each for each in weighings if each.wall_s >= since_s] + weighings[-2:]
    return max(each.grams for each in recent)
