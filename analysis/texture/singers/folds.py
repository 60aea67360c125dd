"""Folds that keep each day or recording on one side of the split."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import Corpus
from analysis.groups import NO_GROUPS, coarsest_groups, known_groups
from oscine.errors import OscineError
from oscine.tables import column_name

_NEVER_SPLIT = ("recording", "group", "subfolder")


def choose_groups(corpus: Corpus, group_by: str | None) -> tuple[list[str], dict[str, str]]:
    """Each sound's group, and for each singer the name of what it is grouped by.

    By default that is the coarsest column in which all of a singer's sounds have a value, and not
    all the same. With no such column, each file is taken for a recording.
    """
    singers = corpus.individuals
    if group_by is not None and column_name(group_by) == NO_GROUPS:
        return list(map(str, range(len(corpus)))), dict.fromkeys(singers, "nothing")
    if group_by is not None:
        corpus.column(group_by)  # refuses a missing column or cell
        return coarsest_groups(corpus, column_name(group_by)), dict.fromkeys(singers, group_by)
    known = known_groups(corpus)
    columns = known | {"file": list(map(str, corpus.paths))}
    rows_of, groups, used = defaultdict(list), [""] * len(corpus), {}
    for row, singer in enumerate(singers):
        rows_of[singer].append(row)
    for singer, rows in rows_of.items():
        used[singer] = _best_column(known, rows)
        for row in rows:
            groups[row] = f"{used[singer]} {columns[used[singer]][row]}"
    return groups, used


def _best_column(columns: dict[str, list[str]], rows: list[int]) -> str:
    values = {name: {cells[row] for row in rows} for name, cells in columns.items()}
    whole = [name for name in values if "" not in values[name]]
    varied = [name for name in whole if len(values[name]) > 1]
    return [*varied, *(name for name in _NEVER_SPLIT if name in whole), "file"][0]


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
