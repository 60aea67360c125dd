"""Which calls are held out together, and how the answers are scored.

One group of one individual is held out at a time, and is named from all the other calls.
Leave-one-out is shown beside that. As a check, the names are also dealt at random among whole
groups five times, which should bring the balanced accuracy down to chance.

- With no groups, or one for each individual, there is only leave-one-out. It is labelled
  *within-recording only*.
- An individual with a single group is scored apart, by leave-one-out. It stays in as a rival for
  the others. An individual with one call is a rival too, and is never scored.
- Groups that mostly hold one call are close to leave-one-out. The finding does not count them as
  groups, unless they are days or equipment.
- The same recording counts once, at any gain or margin. Copies that went through lossy compression
  are not noticed.
- Mixed sample rates all go to the lowest, since bandwidth would give a bird away.

A validation has at most 100 fits, or 30 with over 500 calls. Beyond that, several groups are held
out at once.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from analysis.identity.arrays import Floats, Indices, Mask, Names
from analysis.recognition.accuracy import Accuracy, accuracy_of
from analysis.recognition.design import Design
from oscine.errors import OscineError

OTHER_GROUPS = "other groups"
LEAVE_ONE_OUT = "leave one out"
SINGLE_GROUP = "single group"


@dataclass(frozen=True)
class Score:
    """`balanced_accuracy` is the mean over individuals, and `low` and `high` end a 95% interval.
    `majority_rate` is the accuracy of always naming the individual with the most scored calls."""

    calls: int
    individuals: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    balanced_accuracy: float
    balanced_accuracy_low: float
    balanced_accuracy_high: float
    majority_rate: float

    @property
    def plain(self) -> Accuracy:
        return Accuracy(self.accuracy, self.accuracy_low, self.accuracy_high)

    @property
    def balanced(self) -> Accuracy:
        ends = self.balanced_accuracy_low, self.balanced_accuracy_high
        return Accuracy(self.balanced_accuracy, *ends)


@dataclass(frozen=True)
class Validation:
    """Calls that share a number in `folds` are held out together; `scored` ones are counted.

    `groups` are the days or recordings that an interval counts. Without them it counts birds.
    """

    name: str
    folds: Indices
    scored: Mask
    groups: Names | None = None

    def share(self, holds: Mask, individuals: Names, *, balanced: bool = False) -> Accuracy:
        """Of the scored calls, the share of which something `holds`."""
        groups = None if self.groups is None else self.groups[self.scored]
        return accuracy_of(holds[self.scored], individuals[self.scored], groups, balanced=balanced)

    def score(self, individuals: Names, predicted: Names) -> Score:
        right = individuals == predicted
        counts = np.unique(individuals[self.scored], return_counts=True)[1]
        return Score(
            int(counts.sum()),
            len(counts),
            *self.share(right, individuals),
            *self.share(right, individuals, balanced=True),
            majority_rate=float(counts.max() / counts.sum()),
        )


def validations(individuals: ArrayLike, groups: ArrayLike | None = None) -> list[Validation]:
    """The validations that the calls allow, the most honest first.

    Across groups, one group of one individual is held out at a time. An individual with a
    single group stays in as a rival; its calls are left out one by one, and are not scored.
    """
    names = np.asarray(individuals, dtype=str)
    _, labels, counts = np.unique(names, return_inverse=True, return_counts=True)
    if np.sum(counts > 1) < 2:
        raise OscineError(
            "Telling callers apart needs two individuals or more with at least two different "
            f"calls each, and there {'is one' if np.any(counts > 1) else 'are none'}. Add calls."
        )
    singly = Validation(LEAVE_ONE_OUT, np.arange(len(names)), counts[labels] > 1)
    if groups is None:
        return [singly]
    known = np.asarray(groups, dtype=str)
    if known.shape != names.shape:
        raise OscineError(f"Give one group for each of the {len(names)} calls.")
    design = Design(names, known)
    if not (several := design.divided_by(known)).any():
        return [singly]
    folds = np.where(several, design.units, len(names) + singly.folds)
    return [Validation(OTHER_GROUPS, folds, several, known), replace(singly, groups=known)]


def confusion_matrix(individuals: Names, predicted: Names, scored: Mask) -> Indices:
    """Counts as (true, predicted), with the individuals in sorted order."""
    names, labels = np.unique(individuals, return_inverse=True)
    counts = np.zeros((len(names), len(names)), np.intp)
    np.add.at(counts, (labels[scored], np.searchsorted(names, predicted[scored])), 1)
    return counts


def nearest_neighbours(
    distances: Floats, individuals: Names, folds: Indices, neighbours: int = 3
) -> Names:
    """Each call's name by a vote of its nearest calls in other folds. The nearest breaks ties."""
    allowed = np.where(folds[:, None] == folds, np.inf, distances)
    calls = np.arange(len(allowed))
    nearest, may_vote = (np.empty((len(calls), neighbours), kind) for kind in (np.intp, bool))
    for rank in range(neighbours):  # Far quicker than sorting whole rows.
        nearest[:, rank] = found = allowed.argmin(axis=1)
        may_vote[:, rank] = np.isfinite(allowed[calls, found])
        allowed[calls, found] = np.inf
    voters = individuals[nearest]
    votes = np.sum((voters[:, :, None] == voters[:, None]) & may_vote[:, None], axis=2)
    return np.asarray(voters[calls, votes.argmax(axis=1)])
