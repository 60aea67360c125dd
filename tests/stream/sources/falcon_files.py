"""Writes files in the layout of FALCON's B1, with synthetic song and simulated crossings."""

from datetime import UTC, datetime

import numpy as np
import pynwb
from numpy.lib.stride_tricks import sliding_window_view

from oscine.synthetic import Singer
from stream.simulated import simulate_hvc

SOUND_RATE, RATE, TRIAL = 25_000, 30_000, 22_500


def slow_spectrogram(sound):
    """FALCON's spectrogram, worked out from its definition with NumPy alone."""
    window = np.exp(-0.5 * ((np.arange(512) - 255.5) / 125) ** 2)
    frames = sliding_window_view(np.asarray(sound, float), 512)[::25]
    spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window)
    power = (np.abs(spectra) ** 2 / window.sum() ** 2).T
    power[1:-1] *= 2
    power[power < power.max() * 1e-4] = 1
    hz = np.arange(257) * SOUND_RATE / 512
    return (256 + 25 * np.arange(len(frames))) / SOUND_RATE, power[(hz > 250) & (hz < 8000)]


def write_falcon(path, trials, units=12, seed=0, first_trial=0, table=True):
    """Gives the crossings and the sound. Each trial has its motif at a time of its own."""
    random, singer = np.random.default_rng(seed), Singer(3, rate=SOUND_RATE)
    sound = random.normal(0, 3, (trials, TRIAL))
    for trial in sound:
        start = 2500 + random.integers(2000)
        motif = singer.motif()[: 20_000 - start]
        trial[start : start + len(motif)] += 8000 * motif
    spikes = simulate_hvc(sound.ravel() / 8000, SOUND_RATE, units, noise_seed=seed)
    crossings = np.zeros((trials * 27_000, units), np.uint8)
    inside = spikes.samples < len(crossings)
    crossings[spikes.samples[inside], spikes.units[inside]] = 1
    file = pynwb.NWBFile("simulated", path.stem, datetime(2021, 6, 26, tzinfo=UTC))
    for name, data, rate in ("tx", crossings, RATE), ("vocalizations", sound.ravel(), SOUND_RATE):
        times_s = 0.9 * first_trial + np.arange(len(data)) / rate
        file.add_acquisition(pynwb.TimeSeries(name=name, data=data, unit="int", timestamps=times_s))
    for name in ("spectrogram_values", "spectrogram_eval_mask") * table:
        file.add_trial_column(name, name)
    for number, trial in enumerate(sound if table else (), first_trial):
        times_s, values = slow_spectrogram(trial)
        mask = np.tile((times_s >= 0.1) & (times_s < 0.8), (len(values), 1))
        span_s = 0.9 * number, 0.9 * (number + 1) - 1 / RATE
        file.add_trial(*span_s, spectrogram_values=values, spectrogram_eval_mask=mask)
    path.parent.mkdir(parents=True, exist_ok=True)
    with pynwb.NWBHDF5IO(path, "w") as output:
        output.write(file)
    return crossings, sound
