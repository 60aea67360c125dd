"""How good morphs are, beside a crossfade, by measures that the morphs' own code does not use.

python -m benchmarks.morphs [--autoencoder] [--even] [--pictures FOLDER]
python -m benchmarks.morphs --speed

The first takes about a minute of one core. --autoencoder adds the thesis's method and --even adds
steps that are even in APD; each takes a few minutes more. --speed times the command on eight
starling motifs, with an empty cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import librosa
import numpy as np

from analysis.perceptual import APD, MorphSettings, train_morpher
from analysis.perceptual.morphs.checks import Check
from analysis.perceptual.morphs.continua import pairs_for
from analysis.perceptual.morphs.pictures import sounds_plot
from analysis.perceptual.result import table_text
from benchmarks.recordings import DATA
from oscine.audio import Sound, read_sound, resample, sound_info
from oscine.tables import read_table

RATE, STEPS = 48_000, 128
STARLINGS = DATA / "starling_motifs"
TOLERANCE_DB = 0.5


def whistles():
    time_s = np.arange(round(0.4 * RATE)) / RATE
    gate = np.sin(np.pi / 2 * np.minimum(np.minimum(time_s, time_s[::-1]) / 0.02, 1)) ** 2
    return [Sound(gate * np.sin(2 * np.pi * hz * time_s), RATE) for hz in (2500, 5500)]


def starlings():
    names = ("ac4", "an2", "aq2", "ac8", "an3", "aq3")
    return [read_sound(STARLINGS / f"st15_{name}.wav") for name in names]


def stretch(path, onset_s, offset_s):
    rate = sound_info(path).rate
    return read_sound(path, start=round(onset_s * rate), stop=round(offset_s * rate))


def finches():
    """Two zebra finch motifs, and four syllables in a row from each of four Bengalese songs."""
    session, songs = DATA / "hvc_session" / "test", DATA / "bengalese_finch_songs"
    motifs, syllables = read_table(session / "motifs.csv"), read_table(songs / "annotations.csv")
    paths, found = syllables.paths("path"), []
    for side in range(2):
        span = motifs.numbers("onset_s")[side] - 0.01, motifs.numbers("offset_s")[side] + 0.01
        found.append(stretch(session / "song.flac", *span))
        for bird in ("bl26lb16", "koumura_Bird0"):
            file = sorted({path for path in paths if path.parent.name == bird})[side]
            row = paths.index(file) + 12 + 7 * side
            span = syllables.numbers("onset_s")[row], syllables.numbers("offset_s")[row + 3]
            found.append(stretch(file, span[0] - 0.01, span[1] + 0.01))
    return found


def padded(motifs):
    sounds = [resample(motif.samples, motif.rate, RATE) for motif in motifs]
    return [librosa.util.fix_length(each, size=max(map(len, sounds))) for each in sounds]


def crossfade(first, second):
    shares = np.linspace(0, 1, STEPS, dtype=np.float32)[:, None]
    sounds = (1 - shares) * first / first.std() + shares * second / second.std()
    return 0.03 * sounds / sounds.std(axis=1, keepdims=True)


def power(sound, size):
    return np.abs(librosa.stft(sound / sound.std(), n_fft=size, hop_length=size // 2)) ** 2


def decibels(sound, size=240):
    return librosa.power_to_db(power(sound, size), top_db=60)


MEL = librosa.filters.mel(sr=RATE, n_fft=2048, n_mels=96, fmin=300, fmax=12_000)


def mel_decibels(sound):
    return librosa.power_to_db(MEL @ power(sound, 2048), top_db=60)


def flatness_db(sound, size):
    """The mean Wiener entropy from 850 Hz to 10 kHz, of the frames within 20 dB of the loudest."""
    band = power(sound, size)[round(850 * size / RATE) : round(10_000 * size / RATE)]
    loud = band[:, band.sum(axis=0) > band.sum(axis=0).max() / 100]
    return 10 * np.log10(librosa.feature.spectral_flatness(S=loud, power=1)).mean()


def aperiodicity_db(sound):
    """The share of the power that does not repeat within 0.5 to 3.3 ms."""
    spectra = power(sound, 1024) * (np.arange(513) > 7)[:, None]
    correlations = np.fft.irfft(spectra, axis=0)
    periodic = correlations[24:160].max(axis=0).sum() / correlations[0].sum()
    return 10 * np.log10(1 - periodic)


def loudness_db(sound):
    return 10 / 0.3 * np.log10(np.sum((MEL @ power(sound, 2048)) ** 0.3))


CUES = {
    "flatness, 8 ms": partial(flatness_db, size=384),
    "flatness, 32 ms": partial(flatness_db, size=1536),
    "aperiodicity": aperiodicity_db,
    "loudness": loudness_db,
}


def measured(sounds, first, second):
    ends = zip(sounds[[0, -1]], (first, second), strict=True)
    found = {"end": max(np.std(decibels(made) - decibels(motif)) for made, motif in ends)}
    for name, view in (("5 ms", decibels), ("mel", mel_decibels)):
        steps = np.sqrt(np.square(np.diff(list(map(view, sounds)), axis=0)).mean(axis=(1, 2)))
        found[name] = steps.max() / np.median(steps)
    steps = np.linalg.norm(np.diff(APD().embed(list(sounds), RATE), axis=0), axis=1)
    found |= {"APD": steps.max() / np.median(steps), "spread": steps.std() / steps.mean()}
    for name, cue in CUES.items():
        start, middle, end = map(cue, sounds[[0, STEPS // 2, -1]])
        found[name] = middle - np.clip(middle, min(start, end), max(start, end))
    middles = sounds[STEPS // 2], crossfade(first, second)[STEPS // 2]
    found["r"] = np.corrcoef([np.sqrt(MEL @ power(each, 2048)).ravel() for each in middles])[0, 1]
    spectrum = np.abs(np.fft.rfft(middles[0])) ** 2
    between = np.abs(np.fft.rfftfreq(len(first), 1 / RATE) - 4000) < 800
    return found | {"between": spectrum[between].sum() / spectrum.sum()}


def summary(rows):
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    found = {"worst end error (dB)": column["end"].max()}
    found |= {f"largest step, {name}": column[name].max() for name in ("5 ms", "mel", "APD")}
    found["spread of steps in APD (median SD/mean)"] = np.median(column["spread"])
    found = {name: f"{value:.2f}" for name, value in found.items()}
    for name in CUES:
        inside, worst = np.abs(column[name]) <= TOLERANCE_DB, max(column[name], key=abs)
        found[f"{name}: between the ends (worst dB)"] = f"{inside.sum()}/{len(rows)} ({worst:+.1f})"
    found["median r with the crossfade"] = f"{np.median(column['r']):.2f}"
    found["median power from 3.2 to 4.8 kHz"] = f"{np.median(column['between']):.1%}"
    fit = column.get("fit")
    return found | {"passed its own checks": "" if fit is None else f"{fit.sum()}/{len(rows)}"}


def study(motifs, settings, pictures):
    originals, rows = padded(motifs), []
    morpher = settings and train_morpher(motifs, settings)
    for start, end in pairs_for(len(motifs)):
        places = [ord(name) - ord("A") for name in (start, end)]
        ends = [originals[place] for place in places]
        if morpher is None:
            rows.append(measured(crossfade(*ends), *ends))
            continue
        steps = morpher.steps(start, end)
        check = Check.of(steps, [morpher.errors_db[place] for place in places], RATE)
        ends = [librosa.util.fix_length(each, size=steps.sounds.shape[1]) for each in ends]
        rows.append(measured(steps.sounds, *ends) | {"fit": not check.problems})
        if pictures:
            shown = {f"{start}{end} {n + 1}": steps.sounds[n] for n in (0, 32, 64, 95, 127)}
            sounds_plot(shown, RATE, "").figure().savefig(f"{pictures}-{start}{end}.png")
    return summary(rows)


def speed():
    with tempfile.TemporaryDirectory() as folder:
        motifs = sorted(STARLINGS.glob("*.wav"))[:8]
        command = [sys.executable, "-m", "oscine", "analysis", "morph", *motifs]
        start_s = time.perf_counter()
        environment = os.environ | {"OSCINE_CACHE": f"{folder}/cache"}
        subprocess.run([*command, "--out", f"{folder}/out"], check=True, env=environment)
        wall_s, used = time.perf_counter() - start_s, os.times()
    processor_s = used.children_user + used.children_system
    print(f"3,072 morphs in {wall_s:.0f} s, and {processor_s:.0f} s of processor time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--autoencoder", "--even", "--speed"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--pictures", type=Path)
    chosen = parser.parse_args()
    if chosen.speed:
        return speed()
    methods = {"transport": MorphSettings(), "crossfade": None}
    methods |= {"even in APD": MorphSettings(spacing="apd")} if chosen.even else {}
    methods |= {"autoencoder": MorphSettings(method="autoencoder")} if chosen.autoencoder else {}
    if chosen.pictures:
        chosen.pictures.mkdir(parents=True, exist_ok=True)
    for source in (whistles, starlings, finches):
        name, motifs, found = source.__name__, source(), {}
        for method, settings in methods.items():
            pictures = chosen.pictures and chosen.pictures / f"{name}-{method}"
            found[method] = study(motifs, settings, pictures)
        rows = [{name: row} | {m: found[m][row] for m in methods} for row in found["transport"]]
        print(table_text(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
