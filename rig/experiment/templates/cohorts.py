"""Classes and sides are shared out among birds, so that neither is confounded with the other.

Each bird gets a pair of classes, and the next gets the same pair with the sides swapped. Every
class is used before any is used again. With three choices, six birds get the six ways to place
three classes. Where two assignments are equally due, a bird gets the one that fewer of its sex
have.

Birds that are already in the room's folder count towards the balance. Each `cohort` that you name
is balanced in itself. If you name none, the assignment, such as `A|B`, becomes the cohort.

`chapter2` divides all its classes between the sides, and eight classes in the thesis's three ways.
For each bird to get its 16 continua, `morphs.csv` then needs all 24 pairs that these ways oppose.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from oscine.files.paths import folded

_MOST_PAIRS = 1000  # More than any room has birds. 3,000 classes make millions.


class Assignment(NamedTuple):
    """The classes on each side. In go/no-go, left is go."""

    left: tuple[str, ...]
    right: tuple[str, ...]

    @property
    def mirrored(self) -> "Assignment":
        return Assignment(self.right, self.left)

    @property
    def plain(self) -> "Assignment":
        """Equal for any order and letter case of the classes."""
        return Assignment(*(tuple(sorted(map(folded, side))) for side in self))

    def __str__(self) -> str:
        return f"{'+'.join(self.left)}|{'+'.join(self.right)}"


class Placed(NamedTuple):
    """A bird that has its sides. `cohort` is the lab's own label, or empty."""

    sides: Assignment
    cohort: str
    sex: str | None


def next_sides(
    choices: Sequence[Assignment], placed: Sequence[Placed], cohort: str, sex: str | None
) -> Assignment:
    """Balance the bird's cohort first, then the room, and then the birds of its sex."""
    in_room = Counter(bird.sides.plain for bird in placed)
    in_cohort = Counter(bird.sides.plain for bird in placed if bird.cohort == cohort)
    in_sex = Counter(bird.sides.plain for bird in placed if bird.sex == sex)
    owed = [each for each in choices if in_cohort[each.plain] < in_cohort[each.mirrored.plain]]
    return min(owed or choices, key=lambda each: (in_room[each.plain], in_sex[each.plain]))


def pairs(classes: Sequence[str]) -> list[Assignment]:
    """Every pair of classes, each followed by its mirror image, using all before any again."""
    pairings = islice(_round_robin(classes), _MOST_PAIRS)
    return _mirrored([Assignment((first,), (second,)) for first, second in pairings])


def halves(classes: Sequence[str]) -> list[Assignment]:
    """All classes, half on each side. Eight are divided in the thesis's three ways."""
    if len(classes) != 8:  # `oscine analysis morph` makes the continua of these same divisions.
        middle = len(classes) // 2
        return _mirrored([Assignment(tuple(classes[:middle]), tuple(classes[middle:]))])
    a, b, c, d = (tuple(classes[start : start + 2]) for start in range(0, 8, 2))
    return _mirrored([Assignment(a + b, c + d), Assignment(a + d, b + c), Assignment(a + c, b + d)])


def _mirrored(assignments: Sequence[Assignment]) -> list[Assignment]:
    return [each for one in assignments for each in (one, one.mirrored)]


def _round_robin(classes: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The pairings of a tournament: in each round, every class appears at most once."""
    seats: list[str | None] = [*classes, *[None] * (len(classes) % 2)]
    seats = seats[::2] + seats[1::2][::-1]  # The first round then pairs neighbours.
    for _ in range(len(seats) - 1):
        for first, second in zip(seats[: len(seats) // 2], reversed(seats), strict=False):
            if first is not None and second is not None:
                yield first, second
        seats = [seats[0], seats[-1], *seats[1:-1]]
