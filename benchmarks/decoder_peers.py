"""The plain scripts that a lab would write for the `stream` rows of the performance table.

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

RATE, HOP, LEAD_BINS, WINDOW_BINS, RUN_BINS = 30_000, 128, 5, 10, 64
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


def counts_and_frames():
    song = librosa.load("song.wav", sr=RATE)[0]
    power = librosa.feature.melspectrogram(y=song, hop_length=HOP, n_mels=64, **MEL)
    frames = (librosa.power_to_db(power, ref=np.max, top_db=50).T / 50 + 1)[1 + LEAD_BINS :]
    return torch.tensor(phy_counts(len(frames))[: len(frames)]), torch.tensor(frames)


def fitted(network, inputs, targets, epochs, batch):
    """`targets` has a frame for each bin of an example, or for its last."""
    optimiser = torch.optim.Adam(network.parameters(), 0.008)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(batch):
            optimiser.zero_grad()
            frames = network(inputs[rows])[:, -targets.shape[1] :]
            nn.functional.mse_loss(frames, targets[rows]).backward()
            optimiser.step()
    return network.eval()


def fitted_on_runs(counts, frames, epochs):
    runs = (rows.unfold(0, RUN_BINS, RUN_BINS).transpose(1, 2) for rows in (counts, frames))
    return fitted(Lstm(counts.shape[1]), *runs, epochs, batch=16)


def train(epochs):
    counts, frames = counts_and_frames()
    border = len(counts) * 9 // 10
    network = fitted_on_runs(counts[:border], frames[:border], epochs)
    print((network(counts[None, border:])[0] - frames[border:]).square().mean().sqrt().item())
    torch.save(network.state_dict(), "out.pt")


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


def evaluate(folds, parts, epochs):
    """The seven sets of folds, their errors, a figure and sounds. It has no leak tests, time
    warping, intervals or scores as heard."""
    import matplotlib.pyplot as plt
    from sklearn.linear_model import RidgeCV

    counts, frames = counts_and_frames()
    motifs = (np.loadtxt("motifs.csv", delimiter=",", skiprows=1) * RATE / HOP).astype(int)
    rows = np.concatenate([np.arange(*motif) for motif in motifs]) - 1 - LEAD_BINS
    place = np.concatenate([np.arange(stop - start) for start, stop in motifs])
    song_wise, part_wise = rows * folds // len(counts), place * parts // (place.max() + 1)
    windows, sung = counts[rows[:, None] + np.arange(1 - WINDOW_BINS, 1)], frames[rows]
    units, width = counts.shape[1], windows[0].numel()

    def crossed(fold_of_row, make, inputs=windows, targets=sung):
        decoded = torch.zeros_like(targets)
        for test in (fold_of_row == fold for fold in np.unique(fold_of_row)):
            network = fitted(make(), inputs[~test], targets[~test, None], epochs, batch=256)
            decoded[test] = network(inputs[test])[:, -1].detach()
        return decoded

    def thesis():
        return Lstm(units, 30, 20, 0.2)

    def feedforward():
        hidden = nn.Linear(width, width // 2), nn.ReLU(), nn.Dropout(0.2)
        return nn.Sequential(*hidden, nn.Linear(width // 2, 64))

    order = torch.rand(place.max() + 1, 64).argsort()[place]
    shuffled = crossed(song_wise, thesis, targets=sung.gather(1, order))
    decoded = {
        "thesis": crossed(song_wise, thesis),
        "part-wise": crossed(part_wise, thesis),
        "feed-forward": crossed(song_wise, feedforward, windows.flatten(1)[:, None]),
        "shifted": crossed(song_wise, thesis, windows.roll(len(rows) // 3, 0)),
        "shuffled": shuffled.gather(1, order.argsort()),
        "ridge": torch.zeros_like(sung),
        "default": torch.zeros_like(sung),
    }
    for fold in range(folds):
        test, known = song_wise == fold, np.arange(len(counts)) * folds // len(counts) != fold
        ridge = RidgeCV(np.logspace(0, 6, 19)).fit(windows[~test].flatten(1), sung[~test])
        decoded["ridge"][test] = torch.tensor(ridge.predict(windows[test].flatten(1))).float()
        network = fitted_on_runs(counts[known], frames[known], epochs)
        decoded["default"][test] = network(counts[None])[0, rows[test]].detach()
    Path("out").mkdir()
    figure, axes = plt.subplots(len(decoded))
    for panel, (name, given) in zip(axes, decoded.items(), strict=True):
        first = given[: np.ptp(motifs[0])].clamp(0, 1).numpy()
        panel.imshow(first.T, origin="lower", aspect="auto")
        panel.set_title(f"{name}: {(given - sung).square().mean().sqrt():.3f}")
        soundfile.write(f"out/{name}.wav", sound_of(first, passes=32), RATE)
    figure.savefig("out/report.png")
