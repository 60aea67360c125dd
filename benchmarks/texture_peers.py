"""The plain scripts that a lab would write for segmenting and textures, on SciPy and scikit-learn.

Each reads `songs` and writes `out`, in the working folder.
"""

import csv
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from tests.analysis.texture import oracle


def joined(intervals, gap):
    apart = intervals[1:, 0] - intervals[:-1, 1] >= gap
    onsets, offsets = intervals[np.append(True, apart), 0], intervals[np.append(apart, True), 1]
    return np.column_stack([onsets, offsets])


def plain_otsu(samples, rate):
    """The usual recipe: band-pass, square, smooth over 2 ms, split the log level in two."""
    band = signal.butter(4, [500, 10_000], "band", fs=rate, output="sos")
    width = round(0.002 * rate)
    power = np.convolve(signal.sosfiltfilt(band, samples) ** 2, np.ones(width) / width, "same")
    level = np.log(power + 1e-14)
    counts, edges = np.histogram(level, 256)
    below, moment = counts.cumsum()[:-1], (counts * edges[1:]).cumsum()
    above = level.size - below
    between = below * above * (moment[:-1] / below - (moment[-1] - moment[:-1]) / above) ** 2
    changes = np.diff(level > edges[1 + between.argmax()], prepend=False, append=False)
    found = joined(np.flatnonzero(changes).reshape(-1, 2) / rate, 0.005)
    return found[found[:, 1] - found[:, 0] >= 0.02]


def song_paths():
    Path("out").mkdir()
    return sorted(Path("songs").rglob("*.wav"))


def save_rows(rows):
    with Path("out/table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def on_all_cores(function, items):
    from joblib import Parallel, delayed

    return Parallel(-1)(map(delayed(function), items))


def clips_of(bouts_s, clip_s=4.4):
    return [(at, at + clip_s) for on, off in bouts_s for at in np.arange(on, off - clip_s, clip_s)]


def segment():
    rows = []
    for path in song_paths():
        samples, rate = soundfile.read(path)
        bouts_s = joined(syllables_s := plain_otsu(samples, rate), 0.5)
        for onset_s, offset_s in [*syllables_s, *bouts_s, *clips_of(bouts_s)]:
            rows.append([name := f"out/{len(rows)}.wav", path, onset_s, offset_s])
            piece = samples[round(onset_s * rate) : round(offset_s * rate)]
            soundfile.write(name, piece, rate, "PCM_24")
    save_rows(rows)


def measured(path):
    return oracle.measure(*soundfile.read(path), "tapered")


def texture():
    found = on_all_cores(measured, [path.absolute() for path in song_paths()])
    np.savez("out/textures.npz", **{name: [each[name] for each in found] for name in found[0]})


def entries(sound):
    found, above = oracle.measure(sound, 20_000, "flat"), np.triu_indices(32, 1)
    found |= {"env_C": found["env_C"][above], "mod_C1": found["mod_C1"][above]}
    classes = {name: values.ravel() for name, values in found.items() if name != "subband_var"}
    return classes | {"all": np.concatenate(list(classes.values()))}


def described(path):
    """The texture, a spectrogram of 64 bands by 128 frames, the spectrum and its floor."""
    sound = oracle.prepare(*soundfile.read(path))
    power = signal.spectrogram(sound, window="hann", nperseg=256, noverlap=192)[2][1:]
    pooled = np.add.reduceat(power, np.linspace(0, power.shape[1], 129)[:-1].astype(int), axis=1)
    found = entries(sound)
    return found | {
        "M": found["all"][:128],
        "PCA": np.log(pooled[::2] + pooled[1::2] + 1e-20).ravel(),
        "floor": np.log(np.quantile(power, 0.2, axis=1) + 1e-20),
        "length": [sound.size],
        "power": power.mean(axis=1),
    }


def disguised(job):
    """The texture under the common colouring, a random echo and noise."""
    seed, path, gains = job
    sound, rng = oracle.prepare(*soundfile.read(path)), np.random.default_rng(seed)
    colouring = signal.firwin2(257, np.linspace(0, 1, gains.size), gains)
    echo = rng.standard_normal(864) * np.exp(-np.arange(864) / 144)
    sound = signal.fftconvolve(sound, np.convolve(colouring, echo), "same")
    return entries(sound + 0.3 * sound.std() * rng.standard_normal(sound.size))["all"]


def singers(folds, epochs):
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import cross_val_predict
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    paths = [path.absolute() for path in song_paths()]
    found = on_all_cores(described, paths)
    features = {name: np.array([each[name] for each in found], float) for name in found[0]}
    power = features.pop("power")
    gains = np.sqrt(power.mean(axis=0) / power).clip(0.1, 10)
    features["disguised"] = on_all_cores(disguised, zip(count(), paths, gains))
    features["length"] += np.random.default_rng(0).random((len(paths), 1))  # They may be equal.
    names, rows = [path.parent.name for path in paths], []
    network = MLPClassifier((256, 128, 64, 32), batch_size=64, max_iter=epochs, n_iter_no_change=5)
    for name, values in features.items():
        model = make_pipeline(PCA() if name == "PCA" else StandardScaler(), network)
        if name in ("floor", "length"):
            model = LinearDiscriminantAnalysis()
        predicted = cross_val_predict(model, np.nan_to_num(values), names, cv=folds, n_jobs=-1)
        rows.append([name, *predicted])
    save_rows(rows)
