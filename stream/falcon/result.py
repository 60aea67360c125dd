"""FALCON's error for each trial, day and split, beside what no spikes at all would give."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from oscine.results.result import Result, TableData

_MEASURES = {"mse": "decoder", "mse_mean_spectrogram": "mean spectrogram", "mse_silence": "silence"}


class DayScores(NamedTuple):
    """`errors` has a row for each scored trial: the decoder's, then those of the two baselines."""

    day: str
    split: str
    scored_on: str
    learnt_trials: int
    errors: list[tuple[float, float, float]]


class FalconScores(Result):
    """The errors on FALCON's B1, from `score_falcon`. Lower is better.

    Its `summary` has `held_in` and `held_out`, each with FALCON's `mse` and `mse_sd`: the mean and
    the standard deviation over days of each day's mean error. Two baselines use no spikes: the
    mean spectrogram of the trials that were learnt from, and silence.

    Attributes
    ----------
    days
        Each day's errors, trial by trial.

    Examples
    --------
    >>> from stream.falcon.result import DayScores
    >>> day = DayScores("2021-06-26", "held_in", "evaluation file", 3, [(0.25, 0.5, 0.75)])
    >>> FalconScores(days=[day]).summary()["held_in"]["mse"]
    0.25
    """

    TITLE = "Scores on FALCON B1"
    FILES = ("days.csv", "trials.csv", "falcon.json")

    days: list[DayScores]

    def summary(self) -> dict[str, Any]:
        return {**self._splits(), "days": self._days(), **super().summary()}

    def _days(self) -> list[dict[str, Any]]:
        return [
            {name: value for name, value in day._asdict().items() if name != "errors"}
            | {"scored_trials": len(day.errors)}
            | dict(zip(_MEASURES, np.mean(day.errors, axis=0).tolist(), strict=True))
            for day in self.days
        ]

    def _splits(self) -> dict[str, dict[str, float]]:
        splits = {}
        for split in sorted({day.split for day in self.days}):
            days = [day for day in self._days() if day["split"] == split]
            means = {name: float(np.mean([day[name] for day in days])) for name in _MEASURES}
            splits[split] = means | {"mse_sd": float(np.std([day["mse"] for day in days]))}
        return splits

    def _text(self) -> str:
        def errors(row: Mapping[str, Any]) -> str:
            return ", ".join(f"{title} {row[name]:.2e}" for name, title in _MEASURES.items())

        lines = []
        for split, means in self._splits().items():
            title = split.replace("_", "-").capitalize()
            lines.append(f"{title} MSE: {means['mse']:.2e} (SD over days {means['mse_sd']:.1e})")
            lines += [
                f"  {day['day']}, {day['scored_trials']} scored: {errors(day)}"
                for day in self._days()
                if day["split"] == split
            ]
        return "\n".join(lines)

    def _tables(self) -> Mapping[str, Callable[[], TableData]]:
        def trials() -> TableData:
            return [
                {"day": day.day, "trial": trial, **dict(zip(_MEASURES, errors, strict=True))}
                for day in self.days
                for trial, errors in enumerate(day.errors)
            ]

        return {"days": self._days, "trials": trials}
