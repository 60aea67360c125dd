"""The default method beside MFCCs with LDA, on real calls under given cuts and automatic ones.

python -m benchmarks.identity_field

The recordings are found through OSCINE_TEST_DATA. Rows marked "outdoors" or "short and soft" are
real calls in simulated conditions. The MFCCs always get the given cut, and the band that was found
or the whole one, whichever serves them better.
"""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import signal

from analysis.identity import CallSettings, load_calls
from analysis.identity.classifier.held_out import best_matches, held_out_similarities
from analysis.identity.validation import validations
from benchmarks.identity_accuracy import bengalese_rows, syllables, zebra_finch_rows
from benchmarks.recordings import DATA
from oscine.audio import write_sound
from oscine.parallel import use_workers

MARGIN_S = 0.1


def accuracy(calls):
    way, (rows, sizes, _) = validations(calls.individuals, calls.groups)[0], calls.views
    found = held_out_similarities(rows, calls.individuals, way.folds, way.scored, view_sizes=sizes)
    return way.score(calls.individuals, best_matches(found, calls.individuals)).accuracy


def mfcc_accuracy(calls):
    """The mean and SD of 20 MFCCs, and LDA with Ledoit and Wolf's shrinkage, on the same folds."""
    bands_hz = (0, calls.rate / 2), calls.settings.band_hz(calls.rate)
    with warnings.catch_warnings(action="ignore"):  # Of empty filters, and classes of one call.
        return max(_lda_accuracy(calls, _mfccs(calls, *band_hz)) for band_hz in bands_hz)


def _mfccs(calls, low_hz, high_hz):
    import librosa

    frame = 512 if calls.rate > 30_000 else 256
    how = {"n_fft": frame, "hop_length": frame // 4, "n_mels": 40, "fmin": low_hz, "fmax": high_hz}
    found = (librosa.feature.mfcc(y=sound, sr=calls.rate, **how) for sound in calls.sounds)
    return np.array([[*each.mean(axis=1), *each.std(axis=1)] for each in found])


def _lda_accuracy(calls, features):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    names, way = calls.individuals, validations(calls.individuals, calls.groups)[0]
    predicted, model = names.copy(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    for held in (way.folds == fold for fold in np.unique(way.folds[way.scored])):
        predicted[held] = model.fit(features[~held], names[~held]).predict(features[held])
    return way.score(names, predicted).accuracy


def field_calls(data, name, recut):
    table = data / "field_sounds" / name / "calls.csv"
    return load_calls(table, settings=CallSettings(recut=recut))


def outdoors(call, rate, rng):
    """With margins, an echo 3 to 15 dB down, and wavering noise 8 to 25 dB down."""
    times_s, margin = np.arange(round(0.3 * rate)) / rate, round(MARGIN_S * rate)
    echo = rng.normal(size=len(times_s)) * np.exp(-times_s / rng.uniform(0.02, 0.08))
    echo *= 10 ** (rng.uniform(-15, -3) / 20) / np.linalg.norm(echo)
    echo[0] = 1
    clip = signal.fftconvolve(np.pad(call / call.std(), margin), echo)[: len(call) + 2 * margin]
    noise = signal.lfilter([1], [1, -rng.uniform(0.3, 0.95)], rng.normal(size=len(clip)))
    noise *= np.exp(np.interp(np.linspace(0, 5, len(clip)), range(6), rng.normal(0, 0.25, 6)))
    return clip + noise / noise.std() * 10 ** (-rng.uniform(8, 25) / 20), margin, margin + len(call)


def short_and_soft(call, rate, rng):
    """60 to 90 ms from early in the call, 10 to 25 dB above noise, with margins of up to 20 ms."""
    part = call[len(call) // 10 :][: round(rng.uniform(0.06, 0.09) * rate)]
    part = part * signal.windows.tukey(len(part), 0.5)
    before, after = rng.integers(0.02 * rate, size=2)
    clip = np.pad(part / part.std(), (before, after))
    noise = signal.lfilter([1], [1, -0.95], rng.normal(size=len(clip)))
    return (
        clip + noise / noise.std() * 10 ** (-rng.uniform(10, 25) / 20),
        before,
        before + len(part),
    )


def simulated(calls, change, folder):
    """The calls after a `change`: under their true cuts, and under automatic ones."""
    rng, rows = np.random.default_rng(0), []
    for number, sound in enumerate(calls.sounds):
        clip, start, stop = change(sound, calls.rate, rng)
        write_sound(path := folder / f"{number}.wav", 0.5 * clip / np.abs(clip).max(), calls.rate)
        rows.append({"path": path, "onset_s": start / calls.rate, "offset_s": stop / calls.rate})
    table = pd.DataFrame(rows).assign(individual=calls.individuals)
    table = table if calls.groups is None else table.assign(day=calls.groups)
    return [load_calls(table, settings=CallSettings(recut=recut)) for recut in (False, True)]


def sets(data, folder):
    """Each name, with the calls under any given cuts, and under automatic ones."""
    for name in ("bats", "hermits"):
        yield name, *(field_calls(data, name, recut) for recut in (False, True))
    yield "great tits", None, load_calls(data / "field_sounds" / "great_tits")
    yield "hermits outdoors", *simulated(field_calls(data, "hermits", False), outdoors, folder)
    for channel in (0, 1):
        finches = load_calls(data / "zebra_finch_calls", channel=channel)
        yield f"zebra finches, channel {channel}", None, finches
        yield "the same outdoors", *simulated(finches, outdoors, folder)
        yield "the same, short and soft", *simulated(finches, short_and_soft, folder)
    for name, rows in (
        ("Bengalese finch syllables", bengalese_rows(data / "bengalese_finch_songs")),
        ("zebra finch syllables", zebra_finch_rows(data / "hvc_session" / "train")),
    ):
        yield name, None, (calls := syllables(rows, in_rooms=False))
        yield "the same outdoors", *simulated(calls, outdoors, folder)


def main():
    print("| Sounds | Calls | MFCCs with LDA | Given cuts | Automatic cuts |\n" + "|---" * 5 + "|")
    with TemporaryDirectory() as folder:
        for name, marked, cut in sets(DATA, Path(folder)):
            scored = validations(cut.individuals, cut.groups)[0].scored.sum()
            given = f"{accuracy(marked):.1%}" if marked else ""
            cells = (
                name,
                scored,
                f"{mfcc_accuracy(marked or cut):.1%}",
                given,
                f"{accuracy(cut):.1%}",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    with use_workers(jobs=1):
        main()
