"""Import, export and the behaviour analysis, beside a pandas script that does less.

    python -m benchmarks.behavior [--trials 10000 100000]

The trials are simulated, and written as pyoperant writes them.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from analysis.behavior import analyse_behavior
from benchmarks.timing import duration_text, median_seconds, print_ratio
from oscine.tables import write_rows
from rig.pyoperant.trial_file import HEADER

TRIALS_IN_A_FILE = 5000
# What a lab would write: load, then accuracy with its interval by day and by block, and bias.
PANDAS_SCRIPT = """
import sys, pathlib, numpy as np, pandas as pd
from scipy import stats

def analyse(folder):
    files = sorted(pathlib.Path(folder).glob("*_trialdata_*.csv"))
    frames = [pd.read_csv(file, index_col="time", parse_dates=["time"]) for file in files]
    trials = pd.concat(frames).sort_index()
    done = trials[(trials.type_ == "normal") & (trials.response != "none")]
    done = done.assign(correct=done.correct.astype(bool), right=done.response == "right")
    for groups in (done.index.date, np.arange(len(done)) // 100):
        counts = done.groupby(groups).correct.agg(["sum", "count"])
        stats.beta.ppf([[0.025], [0.975]], counts["sum"] + 0.5, counts["count"] - counts["sum"])
        stats.norm.ppf(done.groupby([groups, "class_"]).right.mean())
    return done.correct.mean(), done.rt.median()

analyse(sys.argv[1])
"""


def write_bird(folder: Path, trials: int) -> None:
    rng, now = np.random.default_rng(0), datetime(2020, 1, 1, 9, 0, 0, 1)
    for start in range(0, trials, TRIALS_IN_A_FILE):
        path, rows = folder / f"B1_trialdata_{now:%Y%m%d%H%M%S}.csv", []
        for index in range(min(TRIALS_IN_A_FILE, trials - start)):
            now += timedelta(seconds=rng.exponential(60))
            side, correct = int(rng.integers(2)), bool(rng.random() < 0.8)
            sound = f"/home/bird/opdat/B1/Stimuli/{side}_{rng.integers(200)}.wav"
            response = ("left", "right")[side if correct else 1 - side]
            result = [response, correct, round(rng.gamma(2, 0.4), 6), correct, not correct]
            rows.append([1, index, "normal", sound, "LR"[side], *result, now])
        write_rows(path, HEADER, rows)


def run(*arguments: object) -> tuple[float, float]:
    """The seconds and peak megabytes of one Python process."""
    began_s = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began_s, usage.ru_maxrss / 1024


def time_commands(work: Path) -> None:
    old, new = work / "B1", work / "new"
    commands = {
        "import": ("rig", "import", old, new),
        "import again": ("rig", "import", old, new),
        "export": ("rig", "export", new, "--format", "pyoperant", "--out", work / "out"),
        "behavior, pyoperant folder": ("analysis", "behavior", old),
        "behavior, Oscine folder": ("analysis", "behavior", new),
        "behavior with its report": ("analysis", "behavior", new, "--out", work / "report"),
    }
    pandas_s, pandas_mb = min(run("-c", PANDAS_SCRIPT, old) for _ in range(2))
    print(f"  pandas script: {duration_text(pandas_s)}, {pandas_mb:.0f} MB")
    for name, command in commands.items():
        seconds, megabytes = run("-m", "oscine", *command)
        if name.startswith("behavior,"):
            print_ratio(f"  {name} ({megabytes:.0f} MB)", seconds, "pandas script", pandas_s)
        else:
            print(f"  {name}: {duration_text(seconds)}, {megabytes:.0f} MB")


def time_library(work: Path) -> None:
    timed = (
        "import time; t = time.perf_counter(); analyse(sys.argv[1]); print(time.perf_counter()-t)"
    )
    command = [sys.executable, "-c", PANDAS_SCRIPT + timed, str(work / "B1")]
    ours_s = median_seconds(lambda: analyse_behavior(work / "B1"), repeats=1)
    print_ratio(
        "  analyse_behavior", ours_s, "pandas, warm", float(subprocess.check_output(command))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[10_000, 100_000])
    with tempfile.TemporaryDirectory() as scratch:
        for trials in parser.parse_args().trials:
            work = Path(scratch) / str(trials)
            write_bird(work / "B1", trials)
            print(f"{trials:,} trials")
            time_commands(work)
            time_library(work)
            shutil.rmtree(work)


if __name__ == "__main__":
    main()
