"""The CPU time of a simulated trial, beside that of another copy of Oscine, such as a release.

    git archive d29e10d --prefix=release/ | tar x -C /tmp
    python -m benchmarks.box_simulation /tmp/release

Each copy simulates the experiment that its `rig init` writes, with the same seed. They take
turns, a day each, so that a busy machine slows both alike. Their trials are then compared.
"""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from rig.records.store import RECORDS_FILE

SIMULATOR = """
import sys, time
from contextlib import redirect_stdout
from oscine.cli import main
from rig import simulate

with redirect_stdout(sys.stderr):
    main(["rig", "init", sys.argv[1]])
trials = simulate(sys.argv[1], days=1, seed=1)["trials"]
for _ in sys.stdin:
    before, began_s = trials, time.process_time()
    trials = simulate(sys.argv[1], days=1, seed=1)["trials"]
    print((time.process_time() - began_s) / (trials - before), flush=True)
"""
COMPARED = "trial, time, kind, stimulus, outcome, response, rt_s, fed_s, duration_s, pecks"


def start(copy: Path, folder: Path) -> subprocess.Popen[str]:
    command, pipe = [sys.executable, "-c", SIMULATOR, folder], subprocess.PIPE
    return subprocess.Popen(
        command, cwd=copy, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    )


def trial_s(simulator: subprocess.Popen[str]) -> float:
    print(file=simulator.stdin, flush=True)
    return float(simulator.stdout.readline())


def trials_in(folder: Path) -> list[tuple]:
    with closing(sqlite3.connect(folder / RECORDS_FILE)) as records:
        return records.execute(f"SELECT {COMPARED} FROM trials ORDER BY seq").fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("others", type=Path, nargs="*", help="folders with other copies of Oscine")
    parser.add_argument("--days", type=int, default=9)
    options = parser.parse_args()
    copies = [Path(__file__).parents[1], *options.others]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number), "B1") for number in range(len(copies))]
        with ExitStack() as held:
            simulators = [held.enter_context(each) for each in map(start, copies, folders)]
            days = [[trial_s(each) for each in simulators] for _ in range(options.days)]
        ours = trials_in(folders[0])
        print(f"This copy: {1e3 * median(day[0] for day in days):.3f} ms a trial")
        for at, other in enumerate(options.others, 1):
            print(
                f"{other}: {1e3 * median(day[at] for day in days):.3f} ms, or "
                f"{median(day[at] / day[0] for day in days):.2f} times as long. The {len(ours):,} "
                f"trials {'are the same' if trials_in(folders[at]) == ours else 'differ'}."
            )


if __name__ == "__main__":
    main()
