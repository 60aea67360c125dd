"""The whole study through the command, on real Bengalese finch song, with simulated listeners.

python -m benchmarks.apd_study FOLDER [--small] [--seed N]

It takes about two minutes of one core, or one with --small, which has fewer steps and syllables.
The seed draws the motifs. Results stay in FOLDER, and finished steps are not redone.
"""

import argparse
import random
import shutil
import time
from pathlib import Path

from benchmarks.recordings import DATA
from oscine.cli import main as oscine
from oscine.tables import read_table, write_table

BIRDS = [(1, 0), (1, 1), (2, 0), (2, 1)]  # cohort, seed
DAYS = 8
FIRST_SYLLABLES = {"gy6or6": "adg", "bl26lb16": "bc", "koumura_Bird0": "157"}
MOTIF_S = 0.4
SMALL_STEPS = 32


def run(*arguments, unless=None):
    if unless is None or not unless.exists():
        start_s = time.process_time()
        if oscine([str(argument) for argument in arguments]):
            raise SystemExit(1)
        command = " ".join(map(str, arguments[:3]))
        print(f"-> {command}: {time.process_time() - start_s:.0f} s of CPU here\n", flush=True)


def analyse(*arguments, out):
    record = "morphs.json" if "morph" in arguments else "provenance.json"
    written_last = out if out.suffix else out / record
    run("analysis", *arguments, "--out", out, "--overwrite", unless=written_last)


def draw_motifs(annotations, table_path, seed):
    """Eight stretches of song, each starting at a syllable of another type, drawn at random."""
    table, rng = read_table(annotations), random.Random(seed)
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


def thin_out(annotations, table_path):
    """A table of every tenth syllable."""
    table = read_table(annotations)
    table = table.select(range(0, len(table), 10))
    columns = {name: table.text(name) for name in ("onset_s", "offset_s", "label")}
    write_table(table_path, {"path": [path.resolve() for path in table.paths("path")]} | columns)
    return table_path


def simulate_birds(folder, morphs):
    birds = []
    for cohort, seed in BIRDS:
        number = 10 * cohort + seed
        bird, listener = morphs / f"bird{number}", folder / f"listener{number}.csv"
        analyse("apd", "listen", morphs, "--cohort", cohort, "--seed", seed, out=listener)
        finished = folder / f"bird{number}.finished"
        if not finished.exists():
            if bird.exists():
                shutil.rmtree(bird)
            shutil.copytree(morphs / f"cohort{cohort}", bird)
            run("rig", "simulate", bird, "--days", DAYS, "--seed", number, "--listener", listener)
            finished.touch()
        birds.append(bird)
    return birds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    folder, syllables = chosen.folder, DATA / "bengalese_finch_songs" / "annotations.csv"
    morphs, steps = folder / "morphs", ("--steps", SMALL_STEPS) if chosen.small else ()

    draw_motifs(syllables, folder / "motifs.csv", chosen.seed)
    analyse("morph", folder / "motifs.csv", *steps, out=morphs)
    birds = simulate_birds(folder, morphs)
    analyse("apd", "fit", *birds, out=folder / "fits")
    for held in ("continuum", "motifs"):
        options = ("--morphs", morphs, "--hold-out", held)
        analyse("apd", "tune", *birds, *options, out=folder / f"tuned-{held}")
    if chosen.small:
        syllables = thin_out(syllables, folder / "syllables.csv")
    analyse("apd", "shifts", syllables, out=folder / "shifts")
    run("analysis", "apd", "neighbours", syllables)


if __name__ == "__main__":
    main()
