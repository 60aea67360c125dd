"""The plain scripts that a lab would write for segmenting and textures, on SciPy and scikit-learn.

Each reads `songs` and writes `out`, in the working folder.
"""

import csv
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from tests.analysis.texture import oracle

# No other synthesis exists in Python. McDermott's toolbox measures once in each of up to 60 rounds.
MEASUREMENTS_PER_SYNTHESIS = 40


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
    return oracle.measure(*soundfile.read(path), "flat")


def texture():
    found = on_all_cores(measured, [path.absolute() for path in song_paths()])
    np.savez("out/textures.npz", **{name: [each[name] for each in found] for name in found[0]})


def synthesize(paths=None):
    paths = [path.absolute() for path in paths or song_paths()]
    on_all_cores(measured, paths * MEASUREMENTS_PER_SYNTHESIS)


def singers(folds, epochs):
    from sklearn.decomposition import PCA
    from sklearn.model_selection import cross_val_predict
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    paths = song_paths()
    found = on_all_cores(measured, [path.absolute() for path in paths])
    above = np.triu_indices(32, 1)
    for each in found:
        each |= {"env_C": each["env_C"][above], "mod_C1": each["mod_C1"][above]}
    features = {name: np.array([each[name].ravel() for each in found]) for name in found[0]}
    del features["subband_var"]
    classes = list(features.values())
    features |= {"M": np.hstack(classes[:4]), "all": np.hstack(classes)}
    spectrograms = [signal.spectrogram(soundfile.read(path)[0], nperseg=128)[2] for path in paths]
    features["PCA"] = np.log(np.reshape(spectrograms, (len(paths), -1)) + 1e-12)
    network = MLPClassifier((256, 128, 64, 32), batch_size=64, max_iter=epochs)
    names, rows = [path.parent.name for path in paths], []
    for name, values in features.items():
        model = make_pipeline(PCA() if name == "PCA" else StandardScaler(), network)
        predicted = cross_val_predict(model, np.nan_to_num(values), names, cv=folds, n_jobs=-1)
        rows.append([name, *predicted])
    save_rows(rows)


def stimuli(probes, syntheses):
    """Cut, filter, gate, mask, ramp and level every clip, and shuffle the first few of each."""
    rng, rows = np.random.default_rng(0), []
    band = signal.butter(8, [500, 9000], "band", fs=20_000, output="sos")

    def write(song, path):
        pink = np.fft.irfft(np.fft.rfft(rng.standard_normal(song.size)) * slope)
        sound = (song / song.std() + 0.03 * pink / pink.std()) * ramps
        rows.append([name := f"out/{len(rows)}.wav", path])
        soundfile.write(name, sound * 10 ** (-36 / 20) / sound.std(), 20_000, "PCM_24")

    slope = 1 / np.sqrt(np.fft.rfftfreq(88_000, 1 / 20_000).clip(50))
    ramps = signal.windows.tukey(88_000, 200 / 88_000)
    for path in song_paths():
        samples, rate = soundfile.read(path)
        syllables = (plain_otsu(samples, rate) * 20_000).astype(int)
        song = signal.sosfiltfilt(band, signal.resample_poly(samples, 20_000, rate))
        song *= np.searchsorted(syllables.ravel(), np.arange(song.size), "right") % 2
        for number, (start, _) in enumerate(clips_of(joined(syllables, 10_000), 88_000)):
            write(clip := song[start : start + 88_000], path)
            if path.stem == "0" and number < probes:
                onsets = syllables[:, 0] - start
                pieces = np.split(clip, onsets[(onsets > 0) & (onsets < clip.size)])
                write(np.concatenate([pieces[i] for i in rng.permutation(len(pieces))]), path)
    save_rows(rows)
    synthesize([Path(name) for name, _ in rows[:syntheses]])
