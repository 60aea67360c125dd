"""Frequency scales on which equal steps sound equally large.

Star is `f / 20` below 1600 Hz, and `80 + 150 ln(f / 1600) / ln 6.4` above. One Star is about two of
a starling's just-noticeable steps. A scale that is built from another species' thresholds also
counts two to a unit. It is linear below the measured range, and logarithmic above it.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.perceptual.result import RECORD, TableResult
from analysis.perceptual.settings import Scale, SpectrogramSettings, Thresholds
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.settings import parse_settings
from oscine.spectrogram import hz_to_mel, mel_to_hz
from oscine.tables import read_table

Floats = NDArray[np.float64]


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
    """The starling's scale: linear below 1600 Hz (80 Star) and logarithmic above.

    Parameters
    ----------
    hz
        Frequencies in Hz, of any shape. The result has that shape.

    Examples
    --------
    >>> hz_to_star([800, 1600]).tolist()
    [40.0, 80.0]
    """
    frequency = np.asarray(hz, dtype=float)
    linear = np.minimum(frequency, _KNEE_HZ) / _HZ_PER_STAR
    stars: Floats = linear + _STARS_PER_LOG * np.log(np.maximum(frequency / _KNEE_HZ, 1))
    return stars


def star_to_hz(star: ArrayLike) -> Floats:
    """The inverse of `hz_to_star`.

    Parameters
    ----------
    star
        Values in Star, of any shape. The result, in Hz, has that shape.

    Examples
    --------
    >>> star_to_hz([40, 80]).tolist()
    [800.0, 1600.0]
    """
    stars = np.asarray(star, dtype=float)
    growth = np.exp(np.maximum(stars - _KNEE_STAR, 0) / _STARS_PER_LOG)
    hz: Floats = np.minimum(stars, _KNEE_STAR) * _HZ_PER_STAR * growth
    return hz


def from_hz(scale: Scale, hz: ArrayLike) -> Floats:
    frequency = np.asarray(hz, dtype=float)
    if scale.name == "thresholds":
        return np.asarray(np.interp(frequency, *_counted(scale.thresholds)))
    if scale.name == "mel":
        return hz_to_mel(frequency)
    return hz_to_star(frequency) if scale.name == "star" else frequency


def edges_hz(settings: SpectrogramSettings) -> Floats:
    """The centres of the bands, with one more edge below and one above: shape (bands + 2,)."""
    scale = settings.scale
    low, high = from_hz(scale, [settings.low_hz, settings.high_hz])
    units = np.linspace(low, high, settings.bands + 2)
    if scale.name == "thresholds":
        return np.asarray(np.interp(units, *_counted(scale.thresholds)[::-1]))
    if scale.name == "mel":
        return mel_to_hz(units)
    return star_to_hz(units) if scale.name == "star" else units


def _counted(thresholds: Thresholds) -> tuple[Floats, Floats]:
    """A grid in Hz, and the units from 0 Hz up to each point of it.

    Like Star, the scale is linear below the measured range and logarithmic above it.
    """
    frequency, change = np.array(sorted(thresholds), dtype=float).T
    grid = np.concatenate([[0], np.geomspace(1, 500_000, 8000)])
    middle = (grid[1:] + grid[:-1]) / 2
    threshold = np.interp(middle, frequency, change) * np.maximum(middle / frequency[-1], 1)
    steps = np.diff(grid) / (threshold * _THRESHOLDS_PER_UNIT)
    return grid, np.concatenate([[0], np.cumsum(steps)])


def species_scale(thresholds: PathLike | None = None) -> Scale:
    """A species' scale from a table of its thresholds, or mel where there is none.

    Parameters
    ----------
    thresholds
        A table with `frequency_hz`, and either `threshold_hz` or `weber_fraction`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("finch.csv").write_text("frequency_hz,threshold_hz\\n1000,10\\n4000,30\\n")
    >>> species_scale("finch.csv").thresholds
    ((1000.0, 10.0), (4000.0, 30.0))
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


class Uniformity(TableResult):
    """How much the size of a threshold varies on each scale, from `compare_scales`.

    Attributes
    ----------
    rows : list of dict
        The table "scales": the `sd`, `min` and `max` of the sizes, as shares of their mean.

    Examples
    --------
    >>> compare_scales().table()["scale"].tolist()
    ['hz', 'mel', 'star']
    """

    FILES = ("scales.csv", RECORD)


def compare_scales(thresholds: PathLike | None = None) -> Uniformity:
    """Find how uniform each frequency scale is for a species.

    Parameters
    ----------
    thresholds
        A table as for `species_scale`. By default, the thresholds of starlings.

    Examples
    --------
    >>> compare_scales().table()["sd"].round(3).tolist()
    [0.745, 0.262, 0.06]
    """
    own, rows = [species_scale(thresholds)] if thresholds else [], []
    frequency, change = np.array(own[0].thresholds if own else STARLING_THRESHOLDS, dtype=float).T
    for scale in [Scale(name="hz"), Scale(name="mel"), Scale(name="star"), *own]:
        sizes = from_hz(scale, frequency + change) - from_hz(scale, frequency)
        sizes /= sizes.mean()
        spread = {"sd": sizes.std(ddof=1), "min": sizes.min(), "max": sizes.max()}
        rows.append({"scale": scale.name, **spread})
    return Uniformity(rows=rows, inputs=[thresholds] if thresholds else [])
