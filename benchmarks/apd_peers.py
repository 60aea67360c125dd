"""The plain scripts that a lab would write around the same models, for benchmarks.features."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

RATE, FFT_SIZE, HOP, BANDS = 48_000, 2048, 256, 186


@cache
def filters():
    import librosa

    return librosa.filters.mel(sr=RATE, n_fft=FFT_SIZE, n_mels=BANDS, fmin=850, fmax=10_000)


def image(path, onset_s=0.0, offset_s=None):
    import librosa

    samples, _ = librosa.load(
        path, sr=RATE, offset=onset_s, duration=offset_s and offset_s - onset_s
    )
    power = filters() @ np.abs(librosa.stft(samples, n_fft=FFT_SIZE, hop_length=HOP)) ** 2
    return 1 + librosa.power_to_db(power, ref=np.max, top_db=60) / 60


def syllables():
    table = pd.read_csv("syllables.csv")
    return table, [image(row.path, row.onset_s, row.offset_s) for row in table.itertuples()]


def network(kind="hearing"):
    import torch

    from analysis.perceptual.apd.embedder import Embedder
    from analysis.perceptual.settings import DEFAULT_SPECTROGRAM

    trunk = torch.no_grad()(Embedder(kind, DEFAULT_SPECTROGRAM).trunk)
    return lambda images: np.concatenate([trunk(torch.tensor(each)[None]) for each in images])


def pixels(images):
    frames = max(each.shape[1] for each in images)
    return np.array(
        [np.pad(each, [(0, 0), (0, frames - each.shape[1])]).ravel() for each in images]
    )


def save_plot(draw):
    from matplotlib.figure import Figure

    figure = Figure()
    draw(figure)
    figure.savefig("out.png")


def train(epochs):
    import torch
    from torch import nn

    from analysis.perceptual.apd.compact import CompactTrunk

    songs = [torch.tensor(image(path)) for path in sorted(Path("songs").rglob("*.wav"))]
    clips = torch.cat([song.unfold(1, 76, 76).transpose(0, 1) for song in songs])
    pieces = clips[:, :184].unflatten(1, (4, 46))[..., :45, :71]
    trunk, head = CompactTrunk(), nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 4))
    optimiser = torch.optim.Adam([*trunk.parameters(), *head.parameters()])
    for _ in range(epochs):
        for rows in torch.randperm(len(clips))[: len(clips) * 9 // 10].split(16):
            ranks = torch.rand(len(rows), 4).argsort()
            features = trunk.piece_features(pieces[rows[:, None], ranks].flatten(0, 1))
            optimiser.zero_grad()
            (head(features.reshape(len(rows), -1)) - ranks).square().mean().backward()
            optimiser.step()
    torch.save(trunk.state_dict(), "out.pt")


def distance():
    from scipy.spatial.distance import pdist, squareform

    matrix = squareform(pdist(network()(syllables()[1]), "cosine"))
    np.savetxt("out.csv", matrix, "%.6g", ",")


def shifts(max_shift):
    from scipy.spatial.distance import cdist, pdist

    images, costs = syllables()[1], {}
    methods = {"APD": network(), "untrained": network("compact"), "pixel": pixels}
    for name, embed in methods.items():
        metric = "sqeuclidean" if name == "pixel" else "cosine"
        typical = np.median(pdist(embed(images), metric))
        for axis, lines in np.ndindex(2, max_shift):
            margins = np.outer(np.eye(2, dtype=int)[axis], [lines + 1, 0])
            one, two = (embed([np.pad(x, m) for x in images]) for m in (margins, margins[:, ::-1]))
            costs[name, axis, lines + 1] = cdist(one, two, metric).diagonal().mean() / typical
    pd.Series(costs).to_csv("out.csv")
    save_plot(lambda figure: figure.gca().plot(pd.Series(costs).unstack().T))


def neighbours():
    from sklearn.metrics import pairwise_distances

    table, images = syllables()
    files, labels = table.path.factorize()[0], table.label.to_numpy()
    for embed, metric in (
        (network(), "cosine"),
        (network("compact"), "cosine"),
        (pixels, "euclidean"),
    ):
        distances = pairwise_distances(embed(images), metric=metric)
        distances[files[:, None] == files] = np.inf
        print((labels[distances.argmin(axis=1)] == labels).mean())


def listen():
    from analysis.perceptual.morphs.listener import Listener, acoustic_features

    def features(table):
        return np.array([acoustic_features(*soundfile.read(f"morphs/{p}")) for p in table.path])

    motifs, table = features(pd.read_csv("morphs/motifs.csv")), pd.read_csv("morphs/morphs.csv")
    table = table[(table["from"] < "E") & (table["to"] >= "E")]
    table.assign(p_right=Listener(motifs[:4], motifs[4:]).p_right(features(table))).to_csv(
        "out.csv"
    )
