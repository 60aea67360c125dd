"""How well the perceptual distance agrees with people and finds finches' syllables, and its speed.

python -m benchmarks.apd [--no-jigsaw]

People's ratings are real, and so is the finches' song. Its onsets, pitches and rooms are disturbed
by simulation. Most of the time goes on training the jigsaw network, which --no-jigsaw leaves out.
"""

import argparse
import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from analysis.perceptual import (
    APD,
    JigsawSettings,
    SpectrogramSettings,
    spectrogram,
    train_distance,
    tune_on_likeness,
)
from analysis.perceptual.apd.controls import pixel_errors
from analysis.perceptual.apd.neighbours import nearest_hits
from analysis.perceptual.result import table_text
from benchmarks.recordings import DATA
from benchmarks.timing import median_seconds, print_ratio
from oscine.audio import read_sound
from oscine.synthetic import Singer
from oscine.tables import read_table, write_table

PEOPLE = SpectrogramSettings(scale="mel", bands=128, low_hz=60, high_hz=16_000)
SET_ASIDE_AUTHOR, SET_ASIDE_BIRD = "Patil", "bl26lb16"  # They played no part in the design.
SYLLABLES_A_BIRD = 600
ONSET_S, PITCH = 0.015, 0.03
# The ranges of the reverberation time, of direct sound over echo and of sound over noise (dB), and
# the largest tilt of the spectrum (dB an octave).
ROOMS = {
    "mild": ((0.05, 0.2), (3, 12), (25, 40), 1),
    "harsh": ((0.1, 0.4), (-3, 6), (12, 30), 3),
}


def by_model(model):
    return lambda sounds: model.distances([model.spectrogram(*sound) for sound in sounds])


def by_pixels(view):
    return lambda sounds: pixel_errors([spectrogram(*sound, view).values for sound in sounds])


def agreements(distances, ratings):
    """For each sound, the share of pairs rated over 0.1 apart from it that are put in order."""
    for sound in range(len(ratings)):
        rated, found = np.delete([ratings[sound], distances[sound]], sound, axis=1)
        yield (found[:, None] > found)[rated[:, None] - rated > 0.1].mean()


def read_studies(table):
    """For each study, its sounds and the matrix of its ratings."""
    names, studies = np.array(table.text("study")), {}
    for name in dict.fromkeys(names.tolist()):
        own = table.select(np.flatnonzero(names == name))
        paths, places = np.unique([own.paths("first"), own.paths("second")], return_inverse=True)
        ratings = np.zeros((len(paths), len(paths)))
        ratings[tuple(places.reshape(2, -1))] = own.numbers("dissimilarity")
        studies[name] = [read_sound(path)[:2] for path in paths], ratings + ratings.T
    return studies


def score_people(jigsaw):
    table = read_table(DATA / "timbre_ratings" / "ratings.csv")
    studies = read_studies(table)
    methods = {"default APD": by_model(APD.default(PEOPLE)), "pixels": by_pixels(PEOPLE)}
    if jigsaw:
        sounds = sorted({*table.paths("first"), *table.paths("second")})
        methods["jigsaw APD"] = by_model(train_distance(sounds, JigsawSettings(), PEOPLE).model)
    found = {
        method: {name: [*agreements(measure(own), rated)] for name, (own, rated) in studies.items()}
        for method, measure in methods.items()
    }
    aside = [name for name in studies if name.startswith(SET_ASIDE_AUTHOR)]
    parts = {name: [name] for name in studies} | {
        "Used in the design": [name for name in studies if name not in aside],
        "Set aside": aside,
        f"All {len(studies)} studies": list(studies),
    }
    rows = [
        {"triplet agreement": part}
        | {m: f"{np.concatenate([own[n] for n in names]).mean():.3f}" for m, own in found.items()}
        for part, names in parts.items()
    ]
    print(table_text(rows), end="\n\n")

    columns = {name: [path.resolve() for path in table.paths(name)] for name in ("first", "second")}
    columns |= {name: table.text(name) for name in ("study", "dissimilarity")}
    columns["group"] = [re.match(r"\D+", name)[0] for name in columns["study"]]
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder) / "ratings.csv", columns)
        finding = tune_on_likeness(path, APD.default(PEOPLE)).finding
    print(f"With each author's studies held out. {finding}\n")


def disturbed(song, rate, onset_s, offset_s, room, random):
    """A syllable in a room of its own, cut wrongly, and played at another rate."""
    reverberation_s, direct_db, over_noise_db = (random.uniform(*each) for each in room[:3])
    time_s = np.arange(round(0.3 * rate)) / rate
    echo = random.normal(size=len(time_s)) * 10 ** (-3 * time_s / reverberation_s)
    echo *= 10 ** (-direct_db / 20) / np.linalg.norm(echo)
    echo[0] = 1
    onset_s += random.uniform(-ONSET_S, ONSET_S)
    offset_s = max(offset_s + random.uniform(-ONSET_S, ONSET_S), onset_s + 0.01)
    start, stop = max(0, round(onset_s * rate)), round(offset_s * rate)
    before = song[max(0, start - len(echo)) : stop]
    sound = fftconvolve(before, echo)[min(start, len(echo)) : len(before)]
    octaves = np.log2(np.fft.rfftfreq(len(sound), 1 / rate).clip(500) / 3000)
    tilt = 10 ** (random.uniform(-room[3], room[3]) * octaves / 20)
    sound = np.fft.irfft(np.fft.rfft(sound) * tilt, len(sound))
    sound += random.normal(0, sound.std() * 10 ** (-over_noise_db / 20), len(sound))
    return sound, round(rate * random.uniform(1 - PITCH, 1 + PITCH) / 50) * 50


def score_birds():
    table = read_table(DATA / "bengalese_finch_songs" / "annotations.csv")
    birds = np.array([path.parent.name for path in table.paths("path")])
    methods = {
        "default APD": by_model(APD()),
        "pixels": by_pixels(SpectrogramSettings()),
        "untrained network": by_model(APD.untrained()),
    }
    random, rows = np.random.default_rng(0), []
    for bird in dict.fromkeys(birds.tolist()):
        drawn = random.choice(np.flatnonzero(birds == bird), SYLLABLES_A_BIRD, replace=False)
        own = table.select(np.sort(drawn))
        songs = {path: read_sound(path)[:2] for path in own.paths("path")}
        spans = zip(own.paths("path"), own.numbers("onset_s"), own.numbers("offset_s"), strict=True)
        cuts = [(*songs[path], onset_s, offset_s) for path, onset_s, offset_s in spans]
        sets = {"none": [(x[round(a * rate) : round(b * rate)], rate) for x, rate, a, b in cuts]}
        sets |= {name: [disturbed(*c, room, random) for c in cuts] for name, room in ROOMS.items()}
        labels, files = np.array(own.text("label")), np.array(own.text("path"))
        rows += [
            {"wrong nearest neighbours": bird + " (set aside)" * (bird == SET_ASIDE_BIRD)}
            | {"disturbance": name}
            | {
                method: f"{1 - nearest_hits(measure(sounds), labels, files).mean():.1%}"
                for method, measure in methods.items()
            }
            for name, sounds in sets.items()
        ]
    print(table_text(rows), end="\n\n")


def time_embedding(rate=48_000):
    """Weights do not change the speed, so the network is untrained. The song is synthetic."""
    song = Singer(0, rate=rate).sing(bouts=1, motifs_per_bout=8, pause_s=0).samples
    for seconds in (0.08, 0.4, 1.4):
        sound = song[: round(seconds * rate)]
        ours_s, theirs_s = (
            median_seconds(partial(model.embed, [model.spectrogram(sound, rate)] * 32)) / 32
            for model in (APD(), APD.untrained())
        )
        print_ratio(f"Embedding {seconds} s", ours_s, "the compact network", theirs_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-jigsaw", action="store_true")
    score_people(jigsaw=not parser.parse_args().no_jigsaw)
    score_birds()
    time_embedding()


if __name__ == "__main__":
    main()
