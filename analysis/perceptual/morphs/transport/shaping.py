"""Keeping a morph's loudness and noisiness between those of its motifs.

A plain blend is duller than either motif. Peaks with no partner are mixed with valleys, and loud
or pure moments with quiet or noisy ones. A bird could tell the middle by that alone.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from analysis.perceptual.morphs.transport.frames import (
    FINE_TIMES,
    ROOT,
    Floats,
    Framing,
    MotifSpectra,
    Series,
    flatness_of,
    level_of,
)

_LOUDNESS_EXPONENT = 0.5
_MOST_GAIN_DB = 6
_SMOOTHING_FRAMES = 2
_LOBE_BINS = 2
# Shares by which a frame's weaker peaks are taken further below its strongest, in decibels.
_DEEPENING, _CONTRASTS = (-0.15, 0.5), np.linspace(-0.2, 0.3, 101)[:, None]
_NUDGE = 0.15
_SOFTNESS_DB, _PULL_TO_LINE, _RESTRAINT = 0.25, 0.1, 3.0


def shaped_magnitude(
    roots: Floats,
    motifs: Sequence[MotifSpectra],
    times: Series,
    share: float,
    contrast: float,
    framing: Framing,
) -> Floats:
    """The magnitudes (frames, bins), with each frame's level and flatness put right."""
    parts = np.array([[1 - share], [share]])
    sources = list(zip(motifs, FINE_TIMES * times, strict=True))
    loudness = np.array([_at(each.level**_LOUDNESS_EXPONENT, rows) for each, rows in sources])
    flatness = np.array([_at(each.flatness, rows) for each, rows in sources])
    plain = (parts * loudness).sum(axis=0)
    gain_db = (
        20 * np.log10(_blend(loudness, parts, np.ones_like(loudness)) / plain) / _LOUDNESS_EXPONENT
    )
    gain_db = _smoothed(gain_db.clip(-_MOST_GAIN_DB, _MOST_GAIN_DB), plain)
    level = plain ** (1 / _LOUDNESS_EXPONENT) * 10 ** (gain_db / 20)

    logs = ROOT * np.log(roots)
    heard = logs[:, framing.rumble_bins :]
    heard -= heard.max(axis=1, keepdims=True)
    # A partial's own width is set by the window. Narrowing it would only make the tone unsteady.
    peaks = _local_peaks(heard)
    song, song_peaks = heard[:, : framing.song_bins], peaks[:, : framing.song_bins]
    now, deeper = flatness_of(song), flatness_of(song + _NUDGE * song_peaks)
    excess = now - _blend(flatness, parts, loudness**2)
    deepening = (_NUDGE * excess / (np.abs(now - deeper) + 1e-2)).clip(*_DEEPENING)
    heard += (_smoothed(deepening, level) + contrast).astype(np.float32)[:, None] * peaks
    magnitude: Floats = np.exp(logs)
    heard = magnitude[:, framing.rumble_bins :]
    heard *= (level / level_of(heard)).astype(np.float32)[:, None]
    return magnitude


def needed_contrast(noisiness: Callable[[float], Series], ends: Series, share: float) -> float:
    """The least contrast that keeps each measure of the sound between those of the `ends`.

    Not every spectrogram has a sound, and how noisy the nearest one is shows only once it is made.
    So `noisiness` makes the sound with a contrast, and measures it.
    """
    on_the_line, spread = np.array([1 - share, share]) @ ends, np.ptp(ends, axis=0)

    def best(expected: Series) -> float:
        astray = np.abs(expected - ends.mean(axis=0)) - 0.4 * spread
        costs = _SOFTNESS_DB * np.logaddexp(0, astray / _SOFTNESS_DB)
        costs += _PULL_TO_LINE * np.square((expected - on_the_line) / (1 + spread / 2))
        return float(_CONTRASTS[(costs + _RESTRAINT * _CONTRASTS**2).mean(axis=1).argmin(), 0])

    without = noisiness(0)
    slopes = (noisiness(_NUDGE) - without) / _NUDGE
    guess = best(without + _CONTRASTS * slopes)
    return best(noisiness(guess) + (_CONTRASTS - guess) * slopes)


def _local_peaks(logs: Floats) -> Floats:
    peaks = logs.copy()
    for away in range(1, _LOBE_BINS + 1):
        np.maximum(peaks[:, away:], logs[:, :-away], out=peaks[:, away:])
        np.maximum(peaks[:, :-away], logs[:, away:], out=peaks[:, :-away])
    return peaks


def _at(values: Floats, rows: Series) -> Series:
    return np.interp(rows, np.arange(len(values)), values)


def _smoothed(values: Series, weights: Series) -> Series:
    """A correction that changed from frame to frame would be heard as roughness."""
    total, count = gaussian_filter1d([values * weights, weights], _SMOOTHING_FRAMES, axis=1)
    return total / count  # type: ignore[no-any-return]


def _blend(values: Series, parts: Series, weights: Series) -> Series:
    """The mean of two series (2, frames), stretched to have a distribution between theirs.

    Series that rise and fall together keep their plain mean.
    """
    counts = (parts * weights / weights.sum(axis=1, keepdims=True)).sum(axis=0)
    wanted = _ranks((parts * values).sum(axis=0), counts)
    quantiles = [
        np.interp(wanted, np.sort(_ranks(series, own)), np.sort(series))
        for series, own in zip(values, weights, strict=True)
    ]
    return (parts * quantiles).sum(axis=0)  # type: ignore[no-any-return]


def _ranks(series: Series, counts: Series) -> Series:
    order, ranks = series.argsort(), np.empty(len(series))
    ranks[order] = (counts[order].cumsum() - counts[order] / 2) / counts.sum()
    return ranks
