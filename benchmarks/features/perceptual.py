"""The perceptual distance, morphs and tuning, on synthetic song at 32 kHz and simulated listeners.

`model` is the default distance. It needs no training, so `apd train` times the compact network.
"""

from functools import partial
from importlib import import_module

from benchmarks.features.feature import Feature

RATE = 32_000
EPOCHS = 2
MAX_SHIFT = 5


def write_songs(count, motifs, birds=1):
    """Also `model`, and `syllables.csv` with a row for each syllable. Gives the number of rows."""
    from analysis.perceptual import APD
    from oscine.audio import write_sound
    from oscine.synthetic import Singer
    from oscine.tables import write_rows

    singer, rows = Singer(41, rate=RATE), []
    for path in (f"songs/{number % birds}/{number:03d}.wav" for number in range(count)):
        song = singer.sing(bouts=1, motifs_per_bout=motifs, pause_s=0.1)
        write_sound(path, song.samples, RATE, "PCM_16")
        rows += [
            (path, *span, kind) for span, kind in zip(song.syllables_s, song.labels, strict=True)
        ]
    write_rows("syllables.csv", ["path", "onset_s", "offset_s", "label"], rows)
    APD().save("model")
    return len(rows)


def write_motifs(count):
    from oscine.audio import write_sound
    from oscine.synthetic import Singer

    for seed in range(count):
        motif = Singer(50 + seed, rate=RATE).motif()[: round(0.4 * RATE)]
        write_sound(f"motifs/{seed}.wav", motif, RATE)


def prepare_songs(scale):
    write_songs(3 * scale, motifs=10)
    return f"{3 * scale} synthetic songs of 6 s, {EPOCHS} epochs"


def prepare_syllables(scale, files=2, motifs=20, note=""):
    return f"{write_songs(files * scale, motifs)} synthetic syllables{note}"


def prepare_motifs(scale):
    from oscine.files import write_text

    write_motifs(4)
    write_text("settings.toml", f"[morph]\nsteps = {8 * scale}\n")
    return f"{32 * scale} morphs of 0.4 s"


def write_coarse_morphs(motifs, steps):
    from analysis.perceptual import MorphSettings, make_morphs

    write_motifs(motifs)
    make_morphs(["motifs"], "morphs", MorphSettings(steps=steps))


def prepare_morphs(scale):
    write_coarse_morphs(8, steps=8 * scale)
    return f"{24 * 8 * scale} morphs of 0.4 s"


def prepare_listeners(scale):
    return write_listeners(scale, motifs=4, steps=16 * scale)


def write_listeners(count, motifs, steps):
    import pandas as pd

    from analysis.perceptual import APD, make_listener

    write_coarse_morphs(motifs, steps)
    APD().save("model")
    for seed in range(count):
        make_listener("morphs", f"listeners/{seed}.csv", seed=seed)
    tables = [pd.read_csv(f"listeners/{seed}.csv") for seed in range(count)]
    (trials := pd.concat(tables).dropna()).to_csv("trials.csv", index=False)
    continua = trials.continuum.nunique()
    return f"{count} simulated listener(s) on {continua} continua of {steps} morphs"


def prepare_trials(scale):
    import numpy as np

    from oscine.tables import write_rows

    random, rows = np.random.default_rng(9), []
    for bird, continuum in np.ndindex(scale, 16):
        positions = random.integers(1, 129, 500)
        chances = 0.05 + 0.9 / (1 + np.exp(-0.2 * (positions - random.normal(64, 12))))
        trials = zip(positions, random.binomial(1, chances), strict=True)
        rows += [(f"b{bird}", f"c{continuum}", *trial) for trial in trials]
    write_rows("trials.csv", ["bird", "continuum", "position", "response"], rows)
    return f"{16 * scale} curves of 500 simulated trials"


def prepare_ratings(scale):
    from itertools import combinations

    from oscine.audio import write_sound
    from oscine.synthetic import Singer
    from oscine.tables import write_rows

    rows = []
    for study in range(2 * scale):
        singer, pitches = Singer(60 + study, syllable_count=12, rate=RATE), {}
        for number, syllable in enumerate(singer.syllables):
            write_sound(path := f"sounds/{study}-{number}.wav", syllable.render(RATE), RATE)
            pitches[path] = syllable.start_hz
        rows += [(study, a, b, abs(pitches[a] - pitches[b])) for a, b in combinations(pitches, 2)]
    write_rows("ratings.csv", ["study", "first", "second", "dissimilarity"], rows)
    return f"{len(rows):,} simulated ratings"


def library(function, *arguments):
    return getattr(import_module("analysis.perceptual"), function)(*arguments)


def train():
    from analysis.perceptual import JigsawSettings, train_model

    train_model(["songs"], "out.apd", jigsaw=JigsawSettings(epochs=EPOCHS))


def shifts():
    from analysis.perceptual import ShiftSettings, measure_shifts

    measure_shifts(
        ["syllables.csv"], "model", "out", ShiftSettings(count=1000, max_shift=MAX_SHIFT)
    )


def morph():
    from analysis.perceptual import MorphSettings, make_morphs
    from analysis.perceptual.settings import from_file

    make_morphs(["motifs"], "out", from_file(MorphSettings(), "settings.toml", "morph"))


def peer(function, *arguments):
    return getattr(import_module("benchmarks.apd_peers"), function)(*arguments)


FEATURES = [
    Feature(
        "apd train",
        prepare_songs,
        f"analysis apd train songs --network compact --epochs {EPOCHS} --out out.apd",
        train,
        "librosa and a plain torch loop on the same network",
        partial(peer, "train", EPOCHS),
    ),
    Feature(
        "apd distance",
        prepare_syllables,
        "analysis apd distance syllables.csv --model model --out out",
        partial(library, "measure_distances", ["syllables.csv"], "model", "out"),
        "librosa, the same model clip by clip, and SciPy",
        partial(peer, "distance"),
    ),
    Feature(
        "apd shifts",
        partial(prepare_syllables, files=1, motifs=2, note=f", {MAX_SHIFT} shifts"),
        "analysis apd shifts syllables.csv --model model --out out "
        f"--count 1000 --max-shift {MAX_SHIFT}",
        shifts,
        "librosa, the same models clip by clip, and SciPy",
        partial(peer, "shifts", MAX_SHIFT),
    ),
    Feature(
        "apd neighbours",
        partial(prepare_syllables, motifs=15),
        "analysis apd neighbours syllables.csv --model model",
        partial(library, "score_neighbours", ["syllables.csv"], "model"),
        "librosa, the same models clip by clip, and scikit-learn",
        partial(peer, "neighbours"),
    ),
    Feature(
        "morph",
        prepare_motifs,
        "analysis morph motifs --settings settings.toml --out out",
        morph,
    ),
    Feature(
        "apd listen",
        prepare_morphs,
        "analysis apd listen morphs --out out.csv",
        partial(library, "make_listener", "morphs", "out.csv"),
        "the same listener in a plain loop over the files",
        partial(peer, "listen"),
    ),
    Feature(
        "apd fit",
        prepare_trials,
        "analysis apd fit trials.csv --out out",
        partial(library, "fit_curves", ["trials.csv"], "out"),
    ),
    Feature(
        "apd tune",
        prepare_listeners,
        "analysis apd tune trials.csv --morphs morphs --model model --out out",
        partial(library, "tune_model", ["trials.csv"], "morphs", "model", "out"),
    ),
    Feature(
        "apd tune-ratings",
        prepare_ratings,
        "analysis apd tune ratings.csv --out out",
        lambda: library("tune_on_likeness", "ratings.csv").save("out"),
    ),
]
