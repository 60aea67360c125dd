"""Spectrograms, filter banks and their inversion, in NumPy alone. Arrays are (frequency, time).

librosa is only the tests' reference, since the live node must start quickly and a box has no
numba.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from oscine.errors import OscineError

# Slaney's mel scale is linear up to 1 kHz and logarithmic above.
_HZ_PER_MEL = 200 / 3
_KNEE_HZ = 1000.0
_KNEE_MEL = _KNEE_HZ / _HZ_PER_MEL
_LOG_STEP_PER_MEL = np.log(6.4) / 27


def hann(size: int) -> NDArray[np.float64]:
    """The periodic Hann window."""
    return 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)


def rfft(values: NDArray[Any], size: int | None = None, axis: int = -1) -> NDArray[Any]:
    """NumPy's own, which takes single precision through double unless it is asked to scale."""
    spectrum = np.fft.rfft(values, size, axis, norm="forward")
    spectrum *= size or values.shape[axis]
    return spectrum


def stft(samples: ArrayLike, *, fft_size: int, hop: int) -> NDArray[Any]:
    """The complex Hann spectrogram, in the precision of `samples`.

    Frame t is centred on sample t * hop, with silence outside the clip, so that any clip has
    1 + length // hop frames. Leading axes are kept.
    """
    values = np.asarray(samples)
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    padded = np.zeros((*values.shape[:-1], values.shape[-1] + fft_size), values.dtype)
    padded[..., fft_size // 2 :][..., : values.shape[-1]] = values
    frames = sliding_window_view(padded, fft_size, axis=-1)[..., ::hop, :]
    return rfft(frames * _window(fft_size, values.dtype)).swapaxes(-1, -2)


def istft(spectrum: NDArray[Any], *, hop: int, length: int | None = None) -> NDArray[Any]:
    """The sound whose `stft` is nearest to `spectrum` by least squares (for even FFT sizes)."""
    frames = np.fft.irfft(spectrum.swapaxes(-1, -2))
    count, fft_size = frames.shape[-2:]
    window = _window(fft_size, frames.dtype)
    frames *= window
    samples = _overlap_add(frames, hop)
    samples /= np.maximum(_overlap_add(np.broadcast_to(window**2, (count, fft_size)), hop), 1e-8)
    length = (count - 1) * hop if length is None else length
    samples = samples[..., fft_size // 2 :][..., :length]
    missing = length - samples.shape[-1]
    return np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [(0, missing)]) if missing else samples


def griffin_lim(
    magnitude: NDArray[Any],
    *,
    hop: int,
    iterations: int = 32,
    length: int | None = None,
    momentum: float = 0.99,
    seed: int = 0,
) -> NDArray[np.float32]:
    """A sound with these `stft` magnitudes, by fast Griffin-Lim. Momentum 0 is the plain form."""
    # Laid out as `stft` gives its frames, which makes each round 1.7 times as fast.
    magnitude = np.ascontiguousarray(magnitude.swapaxes(-1, -2), np.float32).swapaxes(-1, -2)
    fft_size = 2 * (magnitude.shape[-2] - 1)
    turns = np.random.default_rng(seed).random(magnitude.shape[-2:], dtype=np.float32)
    spectrum = magnitude * np.exp(2j * np.pi * np.asfortranarray(turns))
    previous = np.zeros_like(spectrum)
    for _ in range(iterations):
        rebuilt = stft(istft(spectrum, hop=hop), fft_size=fft_size, hop=hop)
        previous *= -momentum / (1 + momentum)
        spectrum, previous = np.add(previous, rebuilt, out=previous), rebuilt
        spectrum *= magnitude / (np.abs(spectrum) + 1e-16)
    return istft(spectrum, hop=hop, length=length)


def hz_to_mel(frequency_hz: ArrayLike) -> NDArray[np.float64]:
    hz = np.asarray(frequency_hz, dtype=np.float64)
    above = _KNEE_MEL + np.log(np.maximum(hz, _KNEE_HZ) / _KNEE_HZ) / _LOG_STEP_PER_MEL
    return np.where(hz < _KNEE_HZ, hz / _HZ_PER_MEL, above)


def mel_to_hz(pitch_mel: ArrayLike) -> NDArray[np.float64]:
    mel = np.asarray(pitch_mel, dtype=np.float64)
    above = _KNEE_HZ * np.exp((mel - _KNEE_MEL) * _LOG_STEP_PER_MEL)
    return np.where(mel < _KNEE_MEL, mel * _HZ_PER_MEL, above)


def triangle_filters(edges_hz: ArrayLike, *, rate: float, fft_size: int) -> NDArray[np.float32]:
    """Triangles of unit area on n + 2 edges, as (n bands, FFT bins). An empty one is refused."""
    edges = np.asarray(edges_hz, dtype=np.float64)
    if len(edges) < 3 or not (np.diff(edges) > 0).all():
        raise OscineError("A filter bank needs at least one band, and edges that rise.")
    bins_hz = np.fft.rfftfreq(fft_size, 1 / rate)
    low, peak, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    heights = np.minimum((bins_hz - low) / (peak - low), (high - bins_hz) / (high - peak))
    empty = heights.max(axis=1) <= 0
    if empty.any():
        raise OscineError(
            f"{empty.sum()} of {len(empty)} filters hold no bin of a {fft_size}-point FFT at "
            f"{rate:g} Hz (the first is at {peak[empty][0, 0]:.0f} Hz). "
            "Use fewer bands, a longer FFT, or a top frequency below half the rate."
        )
    return np.asarray(np.maximum(heights, 0) * 2 / (high - low), dtype=np.float32)


def mel_filters(
    *, rate: float, fft_size: int, bands: int, low_hz: float, high_hz: float
) -> NDArray[np.float32]:
    """Slaney's mel filter bank, as (bands, FFT bins)."""
    edges_hz = mel_to_hz(np.linspace(hz_to_mel(low_hz), hz_to_mel(high_hz), bands + 2))
    return triangle_filters(edges_hz, rate=rate, fft_size=fft_size)


@lru_cache(maxsize=16)
def _window(size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return hann(size).astype(dtype)


def _overlap_add(frames: NDArray[Any], hop: int) -> NDArray[Any]:
    *leading, count, size = frames.shape
    pieces = -(-size // hop)
    total = np.zeros((*leading, count + pieces - 1, hop), dtype=frames.dtype)
    for index in range(pieces):
        piece = frames[..., index * hop : (index + 1) * hop]
        total[..., index : index + count, : piece.shape[-1]] += piece
    return total.reshape(*leading, -1)
