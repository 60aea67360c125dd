"""A bird's psychometric curves: the share of answers to the right along each continuum."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.behavior.birds import Bird
from analysis.behavior.psychometric import PARAMETERS, Floats, PsychometricFit, fit_psychometric
from oscine.errors import OscineError


@dataclass(frozen=True, eq=False)
class Curve:
    bird: str
    kind: str
    continuum: str
    positions: Floats
    trials: Floats
    right_share: Floats
    fit: PsychometricFit

    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {
            "bird": self.bird,
            "kind": self.kind,
            "continuum": self.continuum,
            "answers": int(self.trials.sum()),
        }
        for name in PARAMETERS:
            low, high = self.fit.intervals[name]
            row |= {name: getattr(self.fit, name), f"{name}_low": low, f"{name}_high": high}
        return row | {"problem": self.fit.problem or ""}


def curves(bird: Bird, continuum_column: str, position_column: str) -> Iterator[Curve]:
    """Normal trials and probes are fitted apart, as only the former are reinforced."""
    column = bird.column(position_column)
    if column is None:
        return
    response = bird.trials["response"]
    right = (response == "right") | (response == "go")
    answered = right | (response == "left") | (response == "nogo")
    positions = _numbers(column, f"{bird.name}'s column '{position_column}'")
    for kind in ("normal", "probe"):
        rows = bird.rows_of(kind)
        rows = rows[answered[rows] & np.isfinite(positions[rows])]
        for (continuum,), own in bird.groups(rows, continuum_column):
            levels, level_of = np.unique(positions[own], return_inverse=True)
            trials = np.bincount(level_of).astype(float)
            shares = np.bincount(level_of, right[own]) / trials
            fit = fit_psychometric(levels, shares, trials=trials)
            yield Curve(bird.name, kind, str(continuum), levels, trials, shares, fit)


def _numbers(column: Any, what: str) -> Floats:
    try:
        cells = np.where(column == "", "nan", column) if column.dtype == object else column
        return np.asarray(cells, float)
    except ValueError as error:
        raise OscineError(
            f"{what} is not all numbers ({error}). Name the stimulus axis with --position."
        ) from error
