"""Motifs whose middles are known, and measures that share no code with the morphs."""

import numpy as np
from scipy import signal

from analysis.perceptual import MorphSettings, train_morpher
from oscine.audio import Sound

RATE = 48_000
TIME_S = np.arange(round(0.3 * RATE)) / RATE


def gate(onset_s=0.02, offset_s=0.28):
    inside_s = np.minimum(TIME_S - onset_s, offset_s - TIME_S)
    return np.sin(np.pi / 2 * (inside_s / 0.008).clip(0, 1)) ** 2


def note(hz, *span_s, harmonics=(1,)):
    phase = 2 * np.pi * np.cumsum(hz + 0 * TIME_S) / RATE
    return gate(*span_s) * sum(a * np.sin(n * phase) for n, a in enumerate(harmonics, 1))


def hiss(low_hz, high_hz):
    band = signal.butter(6, [low_hz, high_hz], "bandpass", fs=RATE, output="sos")
    return gate() * signal.sosfilt(band, np.random.default_rng(low_hz).normal(size=len(TIME_S)))


def clicks(*times_s):
    since_s = TIME_S[:, None] - times_s
    return (np.exp(-((since_s / 2e-4) ** 2)) * np.cos(2 * np.pi * 4000 * since_s)).sum(axis=1)


def morpher_of(*motifs, **settings):
    return train_morpher([Sound(motif, RATE) for motif in motifs], MorphSettings(**settings))


def middle_of(first, second):
    return morpher_of(first, second).between("A", "B")(np.array([0.5]))[0]


def share_between(sound, low_hz, high_hz):
    hz, power = signal.periodogram(sound, RATE)
    return power[(hz > low_hz) & (hz < high_hz)].sum() / power.sum()


def power_of(sound, size):
    return signal.spectrogram(sound, RATE, "hann", size, 3 * size // 4, detrend=False)[2]


def decibels(sound, size):
    power = power_of(sound / sound.std(), size)
    return 10 * np.log10(power.clip(power.max() / 1e6))


def pitch_track_hz(sound, from_s=0.05, to_s=0.25):
    turns = np.diff(np.unwrap(np.angle(signal.hilbert(sound))))
    smooth = np.convolve(turns, np.ones(48) / 48, "same") * RATE / (2 * np.pi)
    return smooth[round(from_s * RATE) : round(to_s * RATE)]


def spans_s(sound, share_of_peak=0.25):
    """Where the envelope rises past a share of its peak, and falls again."""
    envelope = np.convolve(np.abs(signal.hilbert(sound)), np.ones(48), "same")
    return np.flatnonzero(np.diff(envelope > share_of_peak * envelope.max())).reshape(-1, 2) / RATE
