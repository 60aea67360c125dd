"""The texture model in plain float64 NumPy: the tests' oracle and the benchmarks' baseline.

It shares no code with `analysis.texture`.
"""

from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly


def prepare(samples, rate):
    ratio = Fraction(20_000, rate)
    x = resample_poly(np.asarray(samples, float), ratio.numerator, ratio.denominator)
    x = np.append(x, np.zeros(x.size % 2))
    x = x[: x.size // 100 * 100]
    return x * 0.01 / np.sqrt(np.mean(x**2))


def erb(f):
    return 9.265 * np.log(1 + f / (24.7 * 9.265))


def half_cosine(x):
    return np.cos(np.pi / 2 * x, where=np.abs(x) < 1, out=np.zeros_like(x))


def analytic(half_spectrum):
    n = 2 * (half_spectrum.shape[-1] - 1)
    doubled = half_spectrum.copy()
    doubled[..., 1:-1] *= 2
    return np.fft.ifft(doubled, n)


def window_of(frames, window):
    if window == "flat":
        return np.ones(frames) / frames
    seconds = int(np.floor(frames / 400 + 0.5))
    ramp = frames // (seconds + 1)
    cosine = np.cos(np.pi * np.arange(1, ramp + 1) / ramp)
    w = np.concatenate([(1 - cosine) / 2, np.ones((seconds - 1) * ramp), (1 + cosine) / 2])
    return np.pad(w, (0, frames - w.size)) / w.sum()


def rho(x, w):
    x = x - x.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.mean(x**2, axis=1))
    return (x * w) @ x.T / np.outer(spread, spread)


@np.errstate(invalid="ignore", divide="ignore")
def measure(samples, rate, window="tapered"):
    x = prepare(samples, rate)
    u = 31 * (erb(np.fft.rfftfreq(x.size, 1 / 20_000)) - erb(20)) / (erb(10_000) - erb(20))
    subbands = analytic(np.fft.rfft(x) * half_cosine(np.maximum(u, 0) - np.arange(32)[:, None]))
    envelopes = np.maximum(resample_poly(np.abs(subbands) ** 0.3, 1, 50, axis=1), 0)
    frames = envelopes.shape[1]
    w = window_of(frames, window)
    mean = envelopes @ w
    d = envelopes - mean[:, None]
    variance = d**2 @ w

    f = 400 * np.arange(frames // 2 + 1) / frames
    centres = 0.5 * 400 ** (np.arange(20) / 19)
    bank = half_cosine(2 * (f - centres[:, None]) / centres[:, None])
    bank /= np.sqrt(np.mean(np.sum(bank**2, axis=0)[(f >= centres[3]) & (f <= centres[16])]))
    octaves = half_cosine(np.log2(f / (1.5625 * 2 ** np.arange(7))[:, None]))
    spectra = np.fft.rfft(envelopes)[:, None]
    z = analytic(spectra * octaves)
    q, y = (z[:, :-1] ** 2 / np.abs(z[:, :-1])).real, z[:, 1:]
    c2 = (q * y) @ w / np.sqrt((q**2 @ w) * (y.real**2 @ w))
    return {
        "env_mean": mean,
        "env_var": np.sqrt(variance) / mean,
        "env_skew": (d * d * d) @ w / variance**1.5,
        "env_kurt": (d**2) ** 2 @ w / variance**2,
        "env_C": rho(envelopes, w),
        "mod_power": np.fft.irfft(spectra * bank) ** 2 @ w / variance[:, None],
        "mod_C1": np.stack([rho(z[:, n].real, w) for n in range(1, 7)], axis=-1),
        "mod_C2": np.stack([c2.real, c2.imag], axis=-1),
        "subband_var": subbands.real.var(axis=1, ddof=1),
    }


def snr_db(target, measured):
    """The toolbox's score of each class: imposed entries of the significant bands."""
    significant = np.flatnonzero(target["subband_var"] > target["subband_var"].max() / 1000)
    distances = {"env_C": (1, 2, 3, 5, 8, 11, 16, 21), "mod_C1": (1, 2)}
    scores = {}
    for name, wanted in target.items():
        index = significant
        if name in distances:
            pairs = [(j, k) for j in index for k in range(32) if abs(j - k) in distances[name]]
            index = tuple(np.transpose(pairs))
        error = wanted[index] - measured[name][index]
        scores[name] = 10 * np.log10(np.nansum(wanted[index] ** 2) / np.nansum(error**2))
    return scores
