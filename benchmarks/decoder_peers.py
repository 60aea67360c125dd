"""The plain scripts that a lab would write for the `stream` rows of the table of speeds.

They read the files that `benchmarks.features.stream` prepares, with librosa, torch and SciPy.
"""

import json
from pathlib import Path

import librosa
import numpy as np
import soundfile
import torch
from safetensors.torch import load_file
from torch import nn

RATE, HOP, LEAD_BINS = 30_000, 128, 5
MEL = {"sr": RATE, "n_fft": 512, "fmin": 300, "fmax": 12_000}


class Lstm(nn.Module):
    def __init__(self, units, first=96, second=96, dropout=0.0):
        super().__init__()
        self.lstm0 = nn.LSTM(units, first, batch_first=True)
        self.lstm1 = nn.LSTM(first, second, batch_first=True)
        self.head, self.dropout = nn.Linear(second, 64), nn.Dropout(dropout)

    def forward(self, counts):
        return self.head(self.dropout(self.lstm1(self.dropout(self.lstm0(counts)[0]))[0]))


def binned(samples, units, bins=0):
    counts = np.zeros((max(samples.max() // HOP + 1, bins), units.max() + 1), np.float32)
    np.add.at(counts, (samples // HOP, units), 1)
    return counts


def phy_counts(bins=0):
    return binned(np.load("phy/spike_times.npy"), np.load("phy/spike_clusters.npy"), bins)


def decode(counts):
    """Griffin-Lim with as few passes as the live vocoder makes, from a least-squares spectrum."""
    network, stored = Lstm(counts.shape[1]), load_file("bird.model")
    state = {name: weight for name, weight in stored.items() if name.startswith("head")}
    for layer in ("lstm0", "lstm1"):
        state[f"{layer}.weight_ih_l0"] = stored[f"{layer}.input"]
        state[f"{layer}.weight_hh_l0"] = stored[f"{layer}.recurrent"]
        state[f"{layer}.bias_ih_l0"] = state[f"{layer}.bias_hh_l0"] = stored[f"{layer}.bias"] / 2
    network.load_state_dict(state)
    with torch.no_grad():
        frames = network(torch.tensor(counts)[None])[0].clamp(0, 1).numpy()
    soundfile.write("out.wav", sound_of(frames, passes=5), RATE, "PCM_24")


def sound_of(frames, passes):
    unmix = np.linalg.pinv(librosa.filters.mel(n_mels=64, **MEL))
    spectrum = np.sqrt(np.maximum(unmix @ librosa.db_to_power(50 * frames.T - 60), 0))
    return librosa.griffinlim(spectrum, n_iter=passes, hop_length=HOP)


def crossing_counts():
    from scipy import signal

    stream = json.loads(next(Path("raw").rglob("structure.oebin")).read_text())["continuous"][0]
    stored = np.fromfile(next(Path("raw").rglob("continuous.dat")), "<i2")
    voltage = stored.reshape(-1, len(stream["channels"])).T.astype(np.float32)
    band = signal.butter(2, (300, 6000), "bp", fs=RATE, output="sos").astype(np.float32)
    voltage = signal.sosfilt(band, voltage)
    voltage -= np.median(voltage, axis=0)
    noise = np.median(np.abs(voltage[:, : 2 * RATE]), axis=1, keepdims=True) / 0.6745
    below = voltage < -4 * noise
    units, samples = np.nonzero(below[:, 1:] & ~below[:, :-1])
    return binned(samples, units)
