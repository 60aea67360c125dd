"""The plain scripts that a lab would write around the same models, for benchmarks.features."""

import tomllib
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


def morph(one_in):
    import librosa

    steps = tomllib.loads(Path("settings.toml").read_text())["morph"]["steps"]
    sounds = [librosa.load(path, sr=RATE)[0] for path in sorted(Path("motifs").iterdir())]
    powers = [np.abs(librosa.stft(sound, n_fft=512)) ** 2 + 1e-12 for sound in sounds]
    bins, ranks = np.arange(257), np.linspace(0, 1, 2048)
    Path("out").mkdir()
    for start, end in np.ndindex(2, 2):
        pair = powers[start], powers[2 + end]
        path = librosa.sequence.dtw(*(each.sum(axis=0)[None] ** 0.25 for each in pair))[1][::-1]
        frames = [each.T[rows] for each, rows in zip(pair, path.T, strict=True)]
        places = [[np.interp(ranks, f.cumsum() / f.sum(), bins) for f in each] for each in frames]
        for step, share in enumerate(np.linspace(0, 1, steps)[::one_in]):
            parts = [1 - share, share]
            rows = np.searchsorted(path @ parts, np.arange(pair[0].shape[1] - 1))
            moved = np.rint(np.tensordot(parts, places, 1)[rows]).astype(int)
            power = np.array([np.bincount(each, minlength=257) for each in moved]).T
            power = power * (parts @ np.sum(frames, axis=2))[rows]
            sound = librosa.griffinlim(np.sqrt(power))
            soundfile.write(f"out/{start}{end}{step}.wav", 0.03 * sound / sound.std(), RATE)


def listen():
    from analysis.perceptual.morphs.listener import Listener, acoustic_features

    def features(table):
        return np.array([acoustic_features(*soundfile.read(f"morphs/{p}")) for p in table.path])

    motifs, table = features(pd.read_csv("morphs/motifs.csv")), pd.read_csv("morphs/morphs.csv")
    table = table[(table["from"] < "E") & (table["to"] >= "E")]
    table.assign(p_right=Listener(motifs[:4], motifs[4:]).p_right(features(table))).to_csv(
        "out.csv"
    )


def logistic(x, lower, upper, steepness, midpoint):
    return lower + (upper - lower) * (0.5 + 0.5 * np.tanh(steepness * (x - midpoint) / 2))


def fit_curve(x, shares):
    from scipy.optimize import minimize

    def cost(parameters):
        p = logistic(x, *parameters)
        return -(shares * np.log(p) + (1 - shares) * np.log(1 - p)).sum()

    bounds = [(1e-4, 0.5), (0.5, 1 - 1e-4), (-5, 5), (x.min(), x.max())]
    return minimize(cost, [0.01, 0.99, 0.2, x.mean()], bounds=bounds).x


def fit(refits):
    random, found = np.random.default_rng(0), {}
    for key, own in pd.read_csv("trials.csv").groupby(["continuum", "bird"]):
        x, right = own.position.to_numpy(), own.response.to_numpy()
        drawn = [
            fit_curve(x[rows], right[rows]) for rows in random.choice(len(x), (refits, len(x)))
        ]
        found[key] = [*fit_curve(x, right), *np.std(drawn, axis=0)]
    table, x = pd.DataFrame(found).T, np.arange(1, 129)
    table.to_csv("out.csv")

    def draw(figure):
        for panel, (_, own) in zip(figure.subplots(4, 4).flat, table.groupby(level=0), strict=True):
            panel.plot(x, logistic(x[:, None], *own.to_numpy().T[:4]))

    save_plot(draw)


def tune():
    from scipy.spatial.distance import cdist
    from sklearn.kernel_ridge import KernelRidge
    from statsmodels.formula.api import mixedlm

    embed, vectors, untuned, rows = network(), {}, {}, []

    def curve(points, metric):
        start, end = cdist(points[[0, -1]], points, metric)
        return start / (start + end)

    for name, own in pd.read_csv("morphs/morphs.csv").groupby("continuum"):
        images, x = [image(f"morphs/{path}") for path in own.path], own.position.to_numpy()
        vectors[name] = embed(images)
        untuned[name] = {m: curve(pixels(images), m) for m in ("euclidean", "sqeuclidean")}
        untuned[name]["naive"] = curve(vectors[name], "cosine")
    for _, trials in pd.read_csv("trials.csv").groupby("bird"):
        truth = {
            name: fit_curve(x, own.p_right.to_numpy())[3]
            for name, own in trials.groupby("continuum")
        }
        for held in truth:
            kept = [name for name in truth if name != held]
            targets = np.concatenate([np.tanh((x - truth[name]) / 32) for name in kept])
            ridge = KernelRidge(0.1, kernel="rbf").fit(
                np.concatenate([vectors[n] for n in kept]), targets
            )
            output = logistic(ridge.predict(vectors[held]), 0, 1, 6, 0)
            tuned = curve(np.column_stack([vectors[held], output]), "cosine")
            for method, shares in (untuned[held] | {"tuned": tuned, "output": output}).items():
                rows.append((held, method, abs(fit_curve(x, shares)[3] - truth[held])))
    errors = pd.DataFrame(rows, columns=["continuum", "method", "error"])
    mixedlm("error ~ method", errors, groups="continuum").fit(method="powell").params.to_csv(
        "out.csv"
    )
    save_plot(lambda figure: errors.boxplot("error", "method", ax=figure.gca()))
