"""Frequency scales on which equal steps sound equally large."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import PositiveFloat, model_validator

from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.settings import Settings, parse_settings
from oscine.spectrogram import hz_to_mel, mel_to_hz
from oscine.tables import read_table

Floats = NDArray[np.float64]
Thresholds = tuple[tuple[PositiveFloat, PositiveFloat], ...]

# (frequency, smallest audible change), both in Hz: Kuhn et al. (1980), as Chen (2022) used them.
STARLING_THRESHOLDS: Thresholds = (
    (400, 9.2),
    (800, 10.0),
    (1200, 8.4),
    (1600, 9.6),
    (3200, 19.2),
    (6400, 38.4),
)

_KNEE_HZ = 1600.0
_HZ_PER_STAR = 20.0
_KNEE_STAR = _KNEE_HZ / _HZ_PER_STAR
_STARS_PER_LOG = 150 / np.log(6.4)
_THRESHOLDS_PER_UNIT = 2.0  # about as on the Star scale, so that band counts are comparable


def hz_to_star(hz: ArrayLike) -> Floats:
    """The starling's scale: linear below 1600 Hz (80 Star) and logarithmic above."""
    frequency = np.asarray(hz, dtype=float)
    linear = np.minimum(frequency, _KNEE_HZ) / _HZ_PER_STAR
    stars: Floats = linear + _STARS_PER_LOG * np.log(np.maximum(frequency / _KNEE_HZ, 1))
    return stars


def star_to_hz(star: ArrayLike) -> Floats:
    """The inverse of `hz_to_star`."""
    stars = np.asarray(star, dtype=float)
    growth = np.exp(np.maximum(stars - _KNEE_STAR, 0) / _STARS_PER_LOG)
    hz: Floats = np.minimum(stars, _KNEE_STAR) * _HZ_PER_STAR * growth
    return hz


class Scale(Settings):
    """A frequency scale: Star, mel, plain Hz, or one built from a species' thresholds."""

    name: Literal["star", "mel", "hz", "thresholds"] = "star"
    thresholds: Thresholds = ()

    @model_validator(mode="before")
    @classmethod
    def _accept_a_name(cls, typed: Any) -> Any:
        return {"name": typed.strip().lower()} if isinstance(typed, str) else typed

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        frequencies = [frequency for frequency, _ in self.thresholds]
        if self.name != "thresholds":
            if frequencies:
                raise ValueError(f"the {self.name} scale takes no thresholds")
        elif len(frequencies) < 2 or len(set(frequencies)) < len(frequencies):
            raise ValueError("give one threshold for each of at least two different frequencies")
        if any(threshold >= frequency for frequency, threshold in self.thresholds):
            raise ValueError(
                "a threshold is as large as its frequency. Give it in Hz (threshold_hz) or as a "
                "share of the frequency (weber_fraction, 0.01 for 1%)"
            )
        return self

    def from_hz(self, hz: ArrayLike) -> Floats:
        frequency = np.asarray(hz, dtype=float)
        if self.name == "thresholds":
            return np.asarray(np.interp(frequency, *self._counted_thresholds()))
        if self.name == "mel":
            return hz_to_mel(frequency)
        return hz_to_star(frequency) if self.name == "star" else frequency

    def to_hz(self, units: ArrayLike) -> Floats:
        position = np.asarray(units, dtype=float)
        if self.name == "thresholds":
            return np.asarray(np.interp(position, *self._counted_thresholds()[::-1]))
        if self.name == "mel":
            return mel_to_hz(position)
        return star_to_hz(position) if self.name == "star" else position

    def threshold_sizes(self, thresholds: Thresholds = STARLING_THRESHOLDS) -> Floats:
        """Each threshold in this scale's units, over their mean. All ones is perfectly uniform."""
        frequency, change = np.array(thresholds, dtype=float).T
        sizes = self.from_hz(frequency + change) - self.from_hz(frequency)
        return np.asarray(sizes / sizes.mean())

    def _counted_thresholds(self) -> tuple[Floats, Floats]:
        """A grid in Hz, and the units from 0 Hz up to each point of it.

        Like Star, the scale is linear below the measured range and logarithmic above it.
        """
        frequency, change = np.array(sorted(self.thresholds), dtype=float).T
        grid = np.concatenate([[0], np.geomspace(1, 500_000, 8000)])
        middle = (grid[1:] + grid[:-1]) / 2
        threshold = np.interp(middle, frequency, change) * np.maximum(middle / frequency[-1], 1)
        steps = np.diff(grid) / (threshold * _THRESHOLDS_PER_UNIT)
        return grid, np.concatenate([[0], np.cumsum(steps)])


def species_scale(thresholds: PathLike | None = None) -> Scale:
    """A species' scale from a table of its thresholds, or mel where there is none.

    The table has `frequency_hz`, and either `threshold_hz` or `weber_fraction`.
    """
    if thresholds is None:
        return Scale(name="mel")
    table = read_table(thresholds, required=["frequency_hz"])
    given = [name for name in ("threshold_hz", "weber_fraction") if name in table.columns]
    if len(given) != 1:
        raise OscineError(f"{thresholds} needs one column of threshold_hz or weber_fraction.")
    frequency = table.numbers("frequency_hz")
    change = table.numbers(given[0]) * (frequency if given == ["weber_fraction"] else 1)
    pairs = sorted(np.column_stack([frequency, change]).tolist())
    return parse_settings({"name": "thresholds", "thresholds": pairs}, Scale, thresholds)


def chosen_scale(name: str | None, thresholds: PathLike | None) -> Scale | str | None:
    """The scale that two options ask for, of which at most one may be given."""
    if name and thresholds:
        raise OscineError("--thresholds builds the scale, so leave out --scale.")
    return species_scale(thresholds) if thresholds else name


def uniformity(species: Scale | None = None) -> list[dict[str, str | float]]:
    """How much a threshold's size varies on each scale, for starlings or for a species' own."""
    scales = [Scale(name="hz"), Scale(name="mel"), Scale(name="star"), *filter(None, [species])]
    rows: list[dict[str, str | float]] = []
    for scale in scales:
        sizes = scale.threshold_sizes(species.thresholds if species else STARLING_THRESHOLDS)
        rows.append(
            {"scale": scale.name, "sd": sizes.std(ddof=1), "min": sizes.min(), "max": sizes.max()}
        )
    return rows
