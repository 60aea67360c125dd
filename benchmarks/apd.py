"""Speed of the perceptual distance: against VGG19, and through the command.

python -m benchmarks.apd

Weights do not change the speed, so the networks are untrained. The song is synthetic.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from analysis.perceptual import APD
from benchmarks.timing import duration_text, median_seconds, print_ratio
from oscine.audio import write_sound
from oscine.synthetic import Singer

RATE = 48_000


def against_vgg19(song):
    compact, vgg19 = APD.untrained(), APD.untrained(network="vgg19")
    for seconds in (0.4, 1.4):
        clip = compact.spectrogram(song[: round(seconds * RATE)], RATE)
        ours_s = median_seconds(partial(compact.embed, [clip] * 32)) / 32
        theirs_s = median_seconds(partial(vgg19.embed, [clip] * 4), repeats=2) / 4
        print_ratio(f"Embedding {seconds} s", ours_s, "VGG19", theirs_s)


def through_the_command(song, folder, count):
    clips = [np.roll(song, 977 * number)[: round(0.4 * RATE)] for number in range(count)]
    for number, clip in enumerate(clips):
        write_sound(folder / "clips" / f"{number}.wav", clip, RATE)
    apd = APD.untrained()
    apd.save(folder / "model")
    command = [sys.executable, "-m", "oscine", "analysis", "apd", "distance", folder / "clips"]
    command += ["--model", folder / "model", "--out", folder / "out", "--overwrite"]
    environment = {**os.environ, "OSCINE_CACHE": str(folder / "cache")}
    run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
    library, cold, warm = (
        duration_text(median_seconds(work, repeats=1, warm_up=0))
        for work in (partial(apd.distances, clips, RATE), run, run)
    )
    print(f"All pairs of {count} clips of 0.4 s: library {library}; command {cold}, cached {warm}")


def main():
    song = Singer(0, rate=RATE).sing(bouts=1, motifs_per_bout=8, pause_s=0).samples
    against_vgg19(song)
    for count in (2, 1000):
        with tempfile.TemporaryDirectory() as folder:
            through_the_command(song, Path(folder), count)


if __name__ == "__main__":
    main()
