"""Time and memory of `segment`, `texture` and `singers`, up to the size of the thesis's chapter 3.

python -m benchmarks.texture_scale [--per-singer 500] [--convergence-bouts 100] [COMMAND ...]

The song is synthetic. Memory is the peak over the command and all its workers together. At the
full size, 7,000 bouts and 7,000 syllables, about 7 GB are written to a temporary folder. Without
`segment` among the commands it is 2 GB, and the set-up takes seconds: `... texture_scale singers`.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import run_measured
from benchmarks.texture_songs import write_recordings, write_segments

CLIPS_PER_RECORDING = 10


def run(folder, *arguments):
    command = [sys.executable, "-m", "oscine", "analysis", *arguments]
    environment = {**os.environ, "OSCINE_CACHE": str(folder / "cache")}
    done = run_measured(command, env=environment)
    print(
        f"{arguments[0]}: {done.seconds:.0f} s, {done.cpu_s:.0f} s of CPU, "
        f"{done.peak_mb / 1000:.2f} GB\n{done.out}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["segment", "texture", "singers"])
    parser.add_argument("--singers", type=int, default=14)
    parser.add_argument("--per-singer", type=int, default=500, help="bouts, and syllables")
    parser.add_argument("--convergence-bouts", type=int, default=100, help="of each singer")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, jobs = Path(temporary), ("--jobs", options.jobs)
        recordings = -(-options.per_singer // CLIPS_PER_RECORDING)
        if "segment" in options.commands:
            write_recordings(folder / "recordings", options.singers, recordings, seconds=56)
            run(folder, "segment", folder / "recordings", "--out", folder / "segments", *jobs)
        else:
            write_segments(folder / "segments", options.singers, recordings, seconds=56)
        (settings := folder / "singers.toml").write_text(
            f"per_singer = {options.per_singer}\nconvergence_bouts = {options.convergence_bouts}\n"
        )
        for command in [name for name in options.commands if name != "segment"]:
            more = ("--settings", settings) if command == "singers" else ()
            run(folder, command, folder / "segments", "--out", folder / command, *jobs, *more)


if __name__ == "__main__":
    main()
