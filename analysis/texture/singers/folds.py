"""Folds that keep each day or recording on one side of the split."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import Corpus
from oscine.errors import OscineError

RANDOM = "none"
_DAY_COLUMNS = ("day", "date", "session")
_RECORDING_COLUMNS = ("recording", "group", "subfolder")


def choose_groups(corpus: Corpus, group_by: str | None) -> tuple[list[str], dict[str, str]]:
    """Each sound's group, and for each singer the name of what it is grouped by.

    By default that is the day, if all of a singer's sounds have one and they are not all the
    same, and otherwise the recording. With neither, each file is taken for a recording.
    """
    singers = corpus.individuals
    if group_by is not None:
        random = group_by.lower() == RANDOM
        groups = list(map(str, range(len(corpus)))) if random else corpus.column(group_by)
        return groups, dict.fromkeys(singers, "nothing" if random else group_by)
    groups, used = [str(path) for path in corpus.paths], dict.fromkeys(singers, "file")
    for singer in used:
        rows = [row for row, name in enumerate(singers) if name == singer]
        for column in (
            name for name in _DAY_COLUMNS + _RECORDING_COLUMNS if name in corpus.columns
        ):
            values = [corpus.columns[column][row] for row in rows]
            if all(values) and (len(set(values)) > 1 or column in _RECORDING_COLUMNS):
                used[singer] = column
                for row, value in zip(rows, values, strict=True):
                    groups[row] = f"{column} {value}"
                break
    return groups, used


def assign_folds(
    singers: Sequence[str], groups: Sequence[str], folds: int, seed: int
) -> NDArray[np.intp]:
    """Deal whole groups, largest first, each to the fold that has least of its singers."""
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for singer, group in zip(singers, groups, strict=True):
        members[group][singer] += 1
    names = list(members)
    shuffled = [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
    dealt: list[Counter[str]] = [Counter() for _ in range(folds)]
    fold_of = {}
    for group in sorted(shuffled, key=lambda name: -members[name].total()):
        loads = [(sum(fold[singer] for singer in members[group]), fold.total()) for fold in dealt]
        fold_of[group] = loads.index(min(loads))
        dealt[fold_of[group]] += members[group]
    for singer in dict.fromkeys(singers):
        if sum(singer in fold for fold in dealt) < 2:
            raise OscineError(
                f"All sounds of {singer} fall in one fold, so none could be tested fairly. Add "
                "another day or recording, or pass --group-by none for the thesis's random split."
            )
    return np.array([fold_of[group] for group in groups])
