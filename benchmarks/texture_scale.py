"""Time and peak memory of the commands on a synthetic corpus, up to the thesis's size.

python -m benchmarks.texture_scale [--per-singer 500] [--singers 14] [--jobs N] [COMMAND ...]

At 14 singers and 500 clips each, it writes about 7 GB to a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from oscine.synthetic import Singer

RATE = 20_000
CLIPS_PER_RECORDING = 10


def write_recordings(folder, singers, per_singer):
    """Each recording strings a singer's motifs together at random."""
    rng = np.random.default_rng(0)
    for seed in range(singers):
        singer = Singer(seed, rate=RATE)
        motifs = [np.pad(singer.motif(), (0, RATE // 4)) for _ in range(20)]
        (folder / f"singer{seed}").mkdir(parents=True)
        for number in range(-(-per_singer // CLIPS_PER_RECORDING)):
            song = np.concatenate([motifs[index] for index in rng.integers(20, size=100)])
            song = song[: 5 * CLIPS_PER_RECORDING * RATE]
            song += 2e-3 * rng.standard_normal(song.size, dtype=np.float32)
            soundfile.write(folder / f"singer{seed}/{number}.wav", song, RATE)


def run(folder, *arguments):
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "oscine", "analysis", *map(str, arguments)]
    environment = {**os.environ, "OSCINE_CACHE": str(folder / "cache")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        first_line = child.stdout.read().partition("\n")[0].strip()
        _, status, usage = os.wait4(child.pid, 0)
    print(
        f"{arguments[0]}: {time.perf_counter() - start_s:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, largest process "
        f"{usage.ru_maxrss / 1e6:.2f} GB, status {status} ({first_line})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["texture"], help="texture or singers")
    parser.add_argument("--singers", type=int, default=14)
    parser.add_argument("--per-singer", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, jobs = Path(temporary), ("--jobs", options.jobs)
        write_recordings(folder / "recordings", options.singers, options.per_singer)
        run(folder, "segment", folder / "recordings", "--out", folder / "segments", *jobs)
        for command in options.commands:
            run(folder, command, folder / "segments", "--out", folder / command, *jobs)


if __name__ == "__main__":
    main()
