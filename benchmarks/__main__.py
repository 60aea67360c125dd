"""Time each feature through the command and the library, beside its peer or baseline.

Prints the tables of docs/performance.md, which gives the method. Run it with nothing else running.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.features.feature import CACHE, clear_results
from benchmarks.processes import run_measured

ROOT = Path(__file__).parent.parent
AREAS = ["rig", "stream", "texture", "identity", "perceptual"]
SCALES = {"small": 1, "large": 10}
OSCINE = [sys.executable, "-m", "oscine"]
COLUMNS = [
    *["Feature", "Input", "Command", "Again", "MB", "Library, cold", "warm"],
    *["Peer, cold", "warm", "Ratio, cold", "warm", "Two cores"],
]


def run_in(folder, command):
    environment = {**os.environ, "OSCINE_CACHE": str(folder / CACHE), "PYTHONPATH": str(ROOT)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    environment["BENCHMARK_START_S"] = str(time.time())
    return run_measured(command, cwd=folder, env=environment)


def run_step(folder, area, feature, step, number):
    command = [sys.executable, "-m", "benchmarks.features._run", area, feature.name, step, number]
    return json.loads(run_in(folder, command).out.splitlines()[-1])


def measure(area, feature, size, warm_up):
    """One row of the table."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def run_command(*prefix, keep_cache=False):
            clear_results(folder, keep_cache)
            return run_in(folder, [*prefix, *OSCINE, *shlex.split(feature.command)])

        inputs = run_step(folder, area, feature, "prepare", SCALES[size])
        if warm_up:  # Compiling happens once after an install, and is no part of a job.
            for step in ("library", "peer"):
                run_step(folder, area, feature, step, 1)
        library_s = run_step(folder, area, feature, "library", 2)
        peer_s = run_step(folder, area, feature, "peer", 2)
        cold_s, by_command, two_cores = library_s[0], [None] * 3, None
        if feature.command:
            cold, again = run_command(), run_command(keep_cache=True)
            cold_s, by_command = cold.seconds, [cold.seconds, again.seconds, cold.peak_mb]
        if feature.parallel and size == "large":
            one_core = run_command("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
            two_cores = one_core.seconds / cold_s
    ratios = [peer_s[0] / cold_s, peer_s[1] / library_s[1], two_cores]
    return [feature.name, inputs, *map(short, by_command + library_s + peer_s + ratios)]


def short(number):
    if number is None:
        return ""
    return f"{number:.0f}" if number >= 10 else f"{number:.2g}"


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_start_up():
    commands = {"numpy": [sys.executable, "-c", "import numpy"]}
    for words in ["", "rig ", "stream ", "analysis "]:
        commands[f"oscine {words}--help"] = [*OSCINE, *words.split(), "--help"]
    with tempfile.TemporaryDirectory() as folder:
        times_s = {
            name: statistics.median(run_in(Path(folder), command).seconds for _ in range(7))
            for name, command in commands.items()
        }
    numpy_s = times_s.pop("numpy")
    for name, seconds in times_s.items():
        print(f"`{name}`: {seconds:.2f} s, {seconds / numpy_s:.1f} times `import numpy`")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"features, start-up, or any of {AREAS}")
    parser.add_argument("--size", choices=SCALES, help="only this size")
    options = parser.parse_args()
    features = [
        (area, feature)
        for area in AREAS
        if (ROOT / "benchmarks" / "features" / f"{area}.py").exists()
        for feature in import_module(f"benchmarks.features.{area}").FEATURES
    ]
    known = {"start-up", *AREAS, *(feature.name for _, feature in features)}
    if unknown := set(options.names) - known:
        parser.error(f"no feature {sorted(unknown)}; choose from {sorted(known)}")
    wanted = set(options.names) or known
    chosen = [(area, feature) for area, feature in features if {area, feature.name} & wanted]
    if chosen:
        print_row(COLUMNS)
        print("|---" * len(COLUMNS) + "|")
    for area, feature in chosen:
        for place, size in enumerate([options.size] if options.size else SCALES):
            print_row(measure(area, feature, size, warm_up=place == 0))
    for _, feature in chosen:
        command = f"`oscine {feature.command}`" if feature.command else "the library alone"
        print(f"- {feature.name}: {command}, beside {feature.peer_name}")
    if "start-up" in wanted:
        print_start_up()


if __name__ == "__main__":
    main()
