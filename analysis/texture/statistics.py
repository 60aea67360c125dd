"""McDermott & Simoncelli's sound-texture statistics: M, C0, P, C1 and C2.

A sound of 20 ms to 10 minutes is resampled to 20 kHz, cut to a multiple of 100 samples, and scaled
to an RMS of 0.01. It is measured whole, while the authors' toolbox takes at most 7 s. It passes
through 32 half-cosine filters, equally spaced in ERB from 20 Hz to 10 kHz. Each band's Hilbert
envelope is raised to the power 0.3, and resampled to 400 Hz. Filtering is circular.
`tests/analysis/texture/oracle.py` states every formula in plain NumPy.

- **M** is the mean, the SD over the mean, the skew and the kurtosis of each envelope. A Gaussian's
  kurtosis is 3.
- **C0** is the correlations between envelopes.
- **P** is the share of an envelope's variance in 20 filters with a Q of 2, from 0.5 to 200 Hz.
- **C1** is the correlations between envelopes, within octaves from 3.125 to 100 Hz.
- **C2** is the real and imaginary correlation of an octave, with its phase doubled, and the next
  octave up.

The `flat` window weighs all parts of a sound alike. The `tapered` window is the toolbox's for a
target, and does not exist under 0.5 s. For a sound of S whole seconds, it has raised-cosine ends
that each take 1 / (S + 1) of the sound. Only the numerator of a correlation is tapered, so values
can exceed 1. The two windows give different values, and `feature_matrix` refuses a mixture.

In a sound of up to 1.33 s, the slowest modulation filters may hold no DFT bin. `vector` and
`feature_matrix` leave out any entry that one of the sounds lacks. Of a correlation matrix they keep
the part above the diagonal. At 110 ms, 12 filters of P, 5 octaves of C1 and 4 pairs of C2 remain,
and these describe the cut as well as the sound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from analysis.texture import kernels
from analysis.texture.components import CLASSES, statistics_of
from analysis.texture.entries import distinct_entries, scored_entries
from analysis.texture.envelopes import (
    cochlear_envelopes,
    model_spectrum,
    subband_variances,
    to_model_rate,
)
from analysis.texture.filters import (
    BANDS,
    ENVELOPE_RATE_HZ,
    SHORTEST_TAPERED_FRAMES,
    Band,
    Floats,
    Singles,
    Window,
    modulation_bank,
    octave_bands,
    one_sided_weights,
    window_weights,
)
from analysis.texture.kernels import Complexes
from oscine.errors import OscineError

_LEAST_GRID = 64  # samples for a rough C2


@dataclass(frozen=True, eq=False)
class Texture:
    """The statistics of one sound, under the names and shapes of McDermott's toolbox.

    A short sound leaves the slowest modulation filters without a DFT bin. As in the toolbox,
    their `mod_power` is then 0 and their `mod_C1` and `mod_C2` are NaN; `defined` marks both.

    Attributes
    ----------
    env_mean, env_var, env_skew, env_kurt : ndarray of shape (32,)
        M, the moments of each band's envelope. `env_var` is its standard deviation over its mean.
    env_C : ndarray of shape (32, 32)
        C0, the correlations between envelopes.
    mod_power : ndarray of shape (32, 20)
        P, the share of each envelope's variance in modulation filters from 0.5 to 200 Hz.
    mod_C1, mod_C2 : ndarray of shape (32, 32, 6) and (32, 6, 2)
        Correlations within modulation octaves between bands, and between octaves within a band.
    subband_var : ndarray of shape (32,)
        Each band's variance.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> measure(song.samples, song.rate).vector("M").shape
    (128,)
    """

    env_mean: Floats  # (32,)
    env_var: Floats  # (32,) standard deviation over mean
    env_skew: Floats  # (32,)
    env_kurt: Floats  # (32,) 3 for a Gaussian
    env_C: Floats  # (32, 32)
    mod_power: Floats  # (32, 20)
    mod_C1: Floats  # (32, 32, 6)
    mod_C2: Floats  # (32, 6, 2) real, imaginary
    subband_var: Floats  # (32,)
    window: Window
    duration_s: float

    def __getitem__(self, statistic: str) -> Floats:
        if statistic not in CLASSES:
            raise KeyError(statistic)
        values: Floats = getattr(self, statistic)
        return values

    def defined(self, statistic: str) -> NDArray[np.bool_]:
        """Which entries of a statistic exist at this sound's length."""
        values = self[statistic]
        return values != 0 if statistic == "mod_power" else np.isfinite(values)

    def entries(self, statistic: str) -> Floats:
        """A statistic's distinct values, equally many at every length, with NaN if undefined."""
        marked = np.where(self.defined(statistic), self[statistic], np.nan)
        return np.asarray(marked[distinct_entries(statistic)])

    def vector(self, components: str = "MC0PC1C2") -> Floats:
        """The distinct, defined values of some components. See also `feature_matrix`."""
        values = np.concatenate([self.entries(name) for name in statistics_of(components)])
        return np.asarray(values[np.isfinite(values)])


def measure(samples: ArrayLike, rate: float, window: Window = "tapered") -> Texture:
    """Measure the texture of a whole mono clip.

    The tapered window does not exist under 0.5 s. The flat one is used there, and the result's
    `window` says so. Compare only textures that were measured with the same window.

    Parameters
    ----------
    samples : array of shape (n,)
        One channel, with full scale at 1.
    rate : int
        Samples a second.
    window : {"tapered", "flat"}
        How the moments of the sound are weighed.

    Returns
    -------
    Texture

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> measure(song.samples, song.rate).mod_power.shape
    (32, 20)
    """
    if window not in ("tapered", "flat"):
        raise OscineError(f"There is no window {window!r}. Use 'tapered' or 'flat'.")
    spectrum = model_spectrum(to_model_rate(samples, rate))
    return texture_of(cochlear_envelopes(spectrum), subband_variances(spectrum), window)


def snr_db(target: Texture, other: Texture, statistics: tuple[str, ...]) -> dict[str, float]:
    """Target power over error power for each class, over the entries that synthesis scores."""
    with np.errstate(divide="ignore"):
        return {
            name: float(-10 * np.log10(band_errors(target, other, name).sum()))
            for name in statistics
        }


def band_errors(target: Texture, other: Texture, statistic: str) -> Floats:
    """Each band's part of a class's error power over its target power."""
    entries = scored_entries(statistic, target.subband_var) & target.defined(statistic)
    errors = np.where(entries, target[statistic] - other[statistic], 0).reshape(BANDS, -1)
    return np.asarray(np.vecdot(errors, errors) / np.sum(target[statistic][entries] ** 2))


def texture_of(
    envelopes: Floats | Singles, subband_var: Floats, window: Window, *, rough: bool = False
) -> Texture:
    """The statistics of (32, frames) cochlear envelopes.

    `rough`, for the flat window, sums C2 on coarse grids. That moves it by a few per cent.
    """
    frames = envelopes.shape[1]
    if frames < SHORTEST_TAPERED_FRAMES:
        window = "flat"
    filters = _filters(frames, window)
    envelopes = np.require(envelopes, requirements="C")
    mean, variance, third, fourth = kernels.moments(envelopes, filters.weights)
    plain_mean = mean if window == "flat" else envelopes.mean(axis=1)
    centred = envelopes - plain_mean.astype(envelopes.dtype)[:, None]
    modulations = fft.rfft(centred, norm="forward").astype(np.complex64, copy=False)
    in_octaves = octave_bins(modulations, filters.octaves)
    if rough:
        sums = np.stack([own for _, own in octave_pairs(in_octaves, filters.octaves)], axis=1)
    else:
        octaves = analytic_octaves(in_octaves, filters.octaves, frames)
        sums = kernels.all_phase_sums(octaves.view(np.float32), filters.weights.astype(np.float32))
    with np.errstate(invalid="ignore"):  # 0 / 0 marks the filters that hold no bin
        mod_c2 = phase_correlations(sums)
        if window == "flat":  # By Parseval's theorem, bins serve as well as samples.
            env_c = _cosines([centred])[0]
            mod_c1 = _cosines([bins.view(np.float32) for bins in in_octaves[1:]])
        else:
            env_c = _correlations(centred, filters.weights)
            waves = np.ascontiguousarray(octaves[1:].real)
            mod_c1 = _correlations(waves, filters.weights.astype(np.float32))
    return Texture(
        env_mean=mean,
        env_var=np.sqrt(variance) / mean,
        env_skew=third / variance**1.5,
        env_kurt=fourth / variance**2,
        env_C=env_c,
        mod_power=_modulation_power(modulations, filters) / variance[:, None],
        mod_C1=mod_c1.transpose(1, 2, 0),
        mod_C2=mod_c2,
        subband_var=subband_var,
        window=window,
        duration_s=frames / ENVELOPE_RATE_HZ,
    )


class _ModulationBank(NamedTuple):
    weights: Floats
    bank: Singles
    power_weights: Singles  # as (real and imaginary part of each bin, filter)
    octaves: list[Band]
    grids: list[Singles] | None  # the window on each filter's own time grid; None if it is flat


@lru_cache(maxsize=128)  # a convergence curve meets the same 80 lengths in every bout
def _filters(frames: int, window: Window) -> _ModulationBank:
    weights, bank = window_weights(frames, window), modulation_bank(frames).astype(np.float32)
    grids = None if window == "flat" else _window_grids(weights, bank)
    power_weights = np.repeat((bank**2 * one_sided_weights(frames)).T.astype(np.float32), 2, axis=0)
    return _ModulationBank(weights, bank, power_weights, octave_bands(frames), grids)


def _window_grids(weights: Floats, bank: Singles) -> list[Singles]:
    """The window on the coarsest grid that still sums each filter's squared output exactly.

    An output that ends at bin J has a square that ends at 2 J, so 4 J samples are enough.
    """
    transform, grids = fft.rfft(weights), []
    for gains in bank:
        top = int(np.flatnonzero(gains).max(initial=0))
        size = 1 << (4 * top + 1).bit_length()
        grid = weights if size >= weights.size else fft.irfft(transform[: 2 * top + 1], size)
        grids.append(grid.astype(np.float32))
    return grids


def _modulation_power(modulations: Complexes, filters: _ModulationBank) -> Floats:
    if filters.grids is None:  # Parseval's theorem
        power = np.square(modulations.view(np.float32)) @ filters.power_weights
        return np.asarray(power, dtype=np.float64)
    columns = []
    for gains, grid in zip(filters.bank, filters.grids, strict=True):
        bins = grid.size // 2 + 1
        output = fft.irfft(modulations[:, :bins] * gains[:bins], norm="forward", overwrite_x=True)
        columns.append(np.square(output, out=output) @ grid)
    return np.stack(columns, axis=1, dtype=np.float64)


def octave_bins(modulations: Complexes, octaves: list[Band]) -> list[Complexes]:
    """Each octave's own filtered bins, as (band, bin)."""
    return [modulations[:, bins] * gain.astype(np.float32) for bins, gain in octaves]


def analytic_octaves(in_octaves: list[Complexes], octaves: list[Band], size: int) -> Complexes:
    """Half the analytic signal of each envelope in each octave, as (octave, band, `size`)."""
    spectra = np.zeros((len(octaves), BANDS, size), dtype=np.complex64)
    for rows, values, octave in zip(spectra, in_octaves, octaves, strict=True):
        rows[:, octave.bins] = values
    return np.asarray(fft.ifft(spectra, norm="forward", overwrite_x=True))


def octave_pairs(
    in_octaves: list[Complexes], octaves: list[Band]
) -> Iterator[tuple[Singles, Floats]]:
    """For a rough C2: each two neighbouring octaves, interleaved, and their phase sums.

    A pair lies on a grid that just holds its faster octave, and that suits the FFT.
    """
    for pair in range(len(octaves) - 1):
        both, needed = slice(pair, pair + 2), max(octaves[pair + 1].bins.stop, _LEAST_GRID)
        size = fft.next_fast_len(needed, real=True)
        signals = analytic_octaves(in_octaves[both], octaves[both], size).view(np.float32)
        yield signals, kernels.rough_phase_sums(signals[0], signals[1])


def phase_correlations(sums: Floats) -> Floats:
    """C2 from `kernels.all_phase_sums`."""
    return np.asarray(sums[..., :2] / np.sqrt(sums[..., 2:3] * sums[..., 3:]))


def _cosines(matrices: Sequence[Floats | Singles]) -> Floats:
    """Between the rows of each matrix."""
    products = np.array([rows @ rows.T for rows in matrices], dtype=np.float64)
    norms = np.sqrt(np.einsum("nkk->nk", products))
    return np.asarray(products / (norms[:, :, None] * norms[:, None, :]))


def _correlations(centred: Floats | Singles, weights: Floats | Singles) -> Floats:
    """Between the rows of each matrix. As in the toolbox, only the numerator is windowed."""
    spread = np.sqrt(np.vecdot(centred, centred) / centred.shape[-1])
    products = (centred * weights) @ centred.swapaxes(-1, -2)
    return np.asarray(products / (spread[..., None] * spread[..., None, :]), dtype=np.float64)
