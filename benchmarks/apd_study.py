"""The whole study through the command, on real Bengalese finch song, with simulated listeners.

python -m benchmarks.apd_study FOLDER

It takes about ten minutes of one core. Results stay in FOLDER, and finished steps are not redone.
"""

import argparse
import os
import random
import shutil
import time
from pathlib import Path

from oscine.cli import main as oscine
from oscine.tables import read_table, write_table

BIRDS = [(1, 0), (1, 1), (2, 0), (2, 1)]  # cohort, seed
DAYS = 8
FIRST_SYLLABLES = {"gy6or6": "adg", "bl26lb16": "bc", "koumura_Bird0": "157"}
MOTIF_S = 0.4


def run(*arguments, unless=None):
    if unless is None or not unless.exists():
        start_s = time.process_time()
        if oscine([str(argument) for argument in arguments]):
            raise SystemExit(1)
        command = " ".join(map(str, arguments[:3]))
        print(f"-> {command}: {time.process_time() - start_s:.0f} s of CPU here\n", flush=True)


def analyse(*arguments, out):
    run("analysis", *arguments, "--out", out, unless=out)


def draw_motifs(annotations, table_path):
    """Eight stretches of song, each starting at a syllable of another type, drawn at random."""
    table, rng = read_table(annotations), random.Random(0)
    paths, labels = table.paths("path"), table.text("label")
    types = [(path.parent.name, label) for path, label in zip(paths, labels, strict=True)]
    rows = [
        rng.choice([row for row, kind in enumerate(types) if kind == (bird, label)])
        for bird, wanted in FIRST_SYLLABLES.items()
        for label in wanted
    ]
    onsets_s = (table.numbers("onset_s")[rows] - 0.01).round(4)
    columns = {"path": [paths[row].resolve() for row in rows], "onset_s": onsets_s}
    write_table(table_path, columns | {"offset_s": onsets_s + MOTIF_S})


def simulate_birds(folder, morphs):
    birds = []
    for cohort, seed in BIRDS:
        number = 10 * cohort + seed
        bird, listener = morphs / f"bird{number}", folder / f"listener{number}.csv"
        analyse("apd", "listen", morphs, "--cohort", cohort, "--seed", seed, out=listener)
        if not bird.exists():
            shutil.copytree(morphs / f"cohort{cohort}", bird)
            run("rig", "simulate", bird, "--days", DAYS, "--seed", number, "--listener", listener)
        birds.append(bird)
    return birds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    songs = Path(os.environ.get("OSCINE_TEST_DATA", "../shared/data")) / "bengalese_finch_songs"
    syllables, morphs = songs / "annotations.csv", folder / "morphs"
    model, mel = ("--model", folder / "star.apd"), ("--compare", folder / "mel.apd")

    analyse("apd", "train", songs, out=folder / "star.apd")
    draw_motifs(syllables, folder / "motifs.csv")
    analyse("morph", folder / "motifs.csv", "--songs", songs, out=morphs)
    birds = simulate_birds(folder, morphs)
    analyse("apd", "fit", *birds, out=folder / "fits")
    for held in ("continuum", "motifs"):
        options = ("--morphs", morphs, "--hold-out", held, *model)
        analyse("apd", "tune", *birds, *options, out=folder / f"tuned-{held}")
    analyse("apd", "train", songs, "--scale", "mel", out=folder / "mel.apd")
    analyse("apd", "shifts", syllables, *model, *mel, out=folder / "shifts")
    run("analysis", "apd", "neighbours", syllables, *model, *mel)


if __name__ == "__main__":
    main()
