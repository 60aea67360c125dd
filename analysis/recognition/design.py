"""Who made each clip, what is held out with it, and under what conditions it was recorded."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.corpus import RECORDING_COLUMNS, Corpus
from analysis.groups import Groups, coarsest_groups
from analysis.manifest import DAY_COLUMNS as DAY_COLUMNS
from analysis.recognition.accuracy import Accuracy, accuracy_of, numbered

Names = NDArray[np.str_]

FILE_COLUMNS = ("file", "path", *RECORDING_COLUMNS)
_EQUIPMENT = re.compile(r"(^|[\W_])(cage|box|chamber|room|mic|microphone|recorder)s?($|[\W\d_])")


@dataclass(frozen=True, eq=False)
class Design:
    """Each array has an entry for each clip. Index a design with rows to get that of fewer clips.

    `groups` are what is held out together, and `grouping` is their name, such as "day". A bird
    with no day or recording has one group. `conditions` are the columns that name a day or
    equipment (cage, box, chamber, room, microphone, recorder). Any column can be held out, by
    choosing it as the groups.
    """

    individuals: Names
    groups: Names
    grouping: str = "day"
    conditions: dict[str, Names] = field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus, groups: Groups) -> Self:
        """From `choose_groups`. Call it before drawing a sample, which thins the groups.

        Groups that mostly hold one clip, such as files, do not count unless they are known to be
        days or equipment: holding one out leaves its neighbours of the same minute in training.
        """
        conditions = {
            name: np.asarray(coarsest_groups(corpus, name))
            for name, cells in corpus.columns.items()
            if any(cells) and (name in DAY_COLUMNS or _EQUIPMENT.search(name))
        }
        individuals, values = np.asarray(corpus.individuals), np.asarray(groups.values)
        for bird in np.unique(individuals):
            own, name = individuals == bird, groups.name_for.get(bird, groups.name)
            alone = np.sum(np.unique(values[own], return_counts=True)[1] == 1)
            if not groups.are_known or (name not in conditions and alone > own.sum() / 2):
                values[own] = ""
        return cls(individuals, values, groups.name, conditions)

    def __getitem__(self, rows: Any) -> Self:
        conditions = {name: values[rows] for name, values in self.conditions.items()}
        return type(self)(self.individuals[rows], self.groups[rows], self.grouping, conditions)

    @cached_property
    def units(self) -> NDArray[np.intp]:
        """A number for each group of each bird."""
        return numbered(self.individuals, self.groups)

    @cached_property
    def holds_out(self) -> bool:
        """Whether at least two birds have a second group to be named from."""
        return len(set(self.individuals[self.divided_by(self.groups)])) > 1

    @cached_property
    def scored(self) -> NDArray[np.bool_]:
        """The clips of birds with several groups, or unless it `holds_out`, with several clips."""
        return self.divided_by(self.groups if self.holds_out else np.arange(len(self.groups)))

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing among the scored birds."""
        return 1 / len(set(self.individuals[self.scored]))

    def divided_by(self, values: ArrayLike) -> NDArray[np.bool_]:
        """For each clip, whether its bird has more than one of these values."""
        bird = numbered(self.individuals)
        firsts = np.unique(numbered(bird, values), return_index=True)[1]
        return np.asarray(np.bincount(bird[firsts])[bird] > 1)

    def accuracy(self, predicted: ArrayLike, *, balanced: bool = True) -> Accuracy:
        """Of the `scored` clips, given a name for every clip."""
        right, scored = self.individuals == np.asarray(predicted), self.scored
        groups = self.groups[scored] if self.holds_out else None
        return accuracy_of(right[scored], self.individuals[scored], groups, balanced=balanced)
